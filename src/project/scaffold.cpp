#include "project/scaffold.h"

#include <format>

#include "base/names.h"

namespace lochan::project {
namespace {

constexpr std::string_view settings_file =
    R"(# The name that `lochan deploy` and `lochan run` use when they are given none.
repo: "{}"

# Header values for every asset that does not set its own.
defaults:
  materialize: table

# Header keys that every asset must have.
requirements:
  fields: [description]
)";

constexpr const char* python_project = R"(# Only for the tests in tests/. Lochan needs no Python to build SQL assets.
[project]
name = "lochan-project"
version = "0.1.0"
requires-python = ">=3.11"

[dependency-groups]
dev = ["pytest>=8"]

[tool.pytest.ini_options]
testpaths = ["tests"]
)";

constexpr const char* project_with_packages =
    R"(# The packages of the Python assets. After a change, run `uv lock` and commit uv.lock. Workers add `lochan` themselves.
[project]
name = "lochan-project"
version = "0.1.0"
requires-python = ">=3.11"
dependencies = ["polars>=1", "pyarrow>=16"]

[dependency-groups]
dev = ["pytest>=8"]

[tool.pytest.ini_options]
testpaths = ["tests"]
)";

constexpr const char* squares = R"(/* lochan
description: The first squares. Generated, to stand in for your own data.
*/
SELECT range AS n, range * range AS square FROM range(1, 11)
)";

constexpr const char* square_steps = R"(import polars as pl
from lochan import asset


@asset(inputs={"squares": "bronze.squares"}, tests=[{"not_null": "step"}])
def square_steps(squares: pl.DataFrame) -> pl.DataFrame:
    """How much each square exceeds the one before it."""
    return squares.sort("n").with_columns(step=pl.col("square").diff().fill_null(1))
)";

constexpr const char* example_test = R"("""House rules for the project's files. Run them with `pytest`.

Rules about data are checks: see checks/ and `tests:` in an asset's header.
"""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def test_table_names_are_lower_case() -> None:
    paths = [path.relative_to(ROOT).as_posix() for path in ROOT.glob("assets/**/*.sql")]
    assert [path for path in paths if path != path.lower()] == []
)";

constexpr const char* github_workflow =
    R"(# Deploys each push to main. The job is skipped until the variable LOCHAN_URL is set. It also needs:
# - the variable LOCHAN_ENV and the secret LOCHAN_TOKEN;
# - a runner of your own with `lochan` on its PATH;
# - the pushed commit in the repository that the instance reads (`lochan repo show`).
name: Lochan deploy
on:
  push:
    branches: [main]
permissions:
  contents: read
concurrency: lochan-deploy
jobs:
  deploy:
    if: vars.LOCHAN_URL != ''
    runs-on: self-hosted
    env:
      LOCHAN_URL: ${{ vars.LOCHAN_URL }}
      LOCHAN_ENV: ${{ vars.LOCHAN_ENV }}
      LOCHAN_TOKEN: ${{ secrets.LOCHAN_TOKEN }}
    steps:
      - uses: actions/checkout@v4
      - run: lochan deploy --env "$LOCHAN_ENV" --ref "$GITHUB_SHA"
)";

constexpr const char* gitlab_pipeline =
    R"(# Deploys each push to the default branch. The job is skipped until the variable LOCHAN_URL is set. It also needs:
# - the variables LOCHAN_ENV and LOCHAN_TOKEN (masked);
# - a runner of your own with `lochan` on its PATH;
# - the pushed commit in the repository that the instance reads (`lochan repo show`).
lochan-deploy:
  stage: deploy
  resource_group: lochan-deploy
  rules:
    - if: $LOCHAN_URL && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - lochan deploy --env "$LOCHAN_ENV" --ref "$CI_COMMIT_SHA"
)";

constexpr const char* readings = R"(/* lochan
description: A week of hourly readings from four weather stations. Generated, to stand in for your own data.
*/
SELECT
  station,
  TIMESTAMP '2025-06-01' + to_hours(hour) AS read_at,
  round(usual + 9 * sin((hour - 9) * pi() / 12), 1) AS fahrenheit
FROM range(7 * 24) AS hours(hour)
CROSS JOIN (VALUES ('Harbour', 61), ('Airfield', 66), ('Summit', 43), ('Valley', 70)) AS stations(station, usual)
)";

constexpr const char* station_temperatures = R"(/* lochan
description: Each station's temperatures by day.
columns:
  mean_celsius: The mean of the day's hourly readings.
*/
SELECT
  station,
  read_at::DATE AS day,
  round((avg(fahrenheit) - 32) / 1.8, 1) AS mean_celsius
FROM bronze.readings
GROUP BY ALL
)";

constexpr const char* station_ranking = R"(/* lochan
description: The stations from warmest to coldest.
*/
SELECT
  rank() OVER (ORDER BY avg(mean_celsius) DESC) AS rank,
  station,
  round(avg(mean_celsius), 1) AS mean_celsius
FROM silver.station_temperatures
GROUP BY station
ORDER BY rank
)";

constexpr const char* plausible_range = R"(/* lochan
description: No day is colder or hotter than any ever measured on Earth.
*/
-- A check returns the bad rows. If there are any, the new version of the table is not published.
SELECT * FROM silver.station_temperatures WHERE mean_celsius NOT BETWEEN -90 AND 60
)";

}  // namespace

std::vector<SourceFile> scaffold(std::string_view repository, bool with_sample, bool with_python) {
  check_repository_name(repository);
  std::vector<SourceFile> files{
      {.path = "lochan.yaml", .content = std::format(settings_file, repository)},
      {.path = "pyproject.toml", .content = with_python ? project_with_packages : python_project},
      {.path = "tests/test_example.py", .content = example_test},
      {.path = ".github/workflows/lochan-deploy.yml", .content = github_workflow},
      {.path = ".gitlab-ci.yml", .content = gitlab_pipeline}};
  if (with_python) {
    files.insert(files.end(), {{.path = "assets/bronze/squares.sql", .content = squares},
                               {.path = "assets/silver/square_steps.py", .content = square_steps},
                               {.path = ".gitignore", .content = ".venv/\n__pycache__/\n"}});
  }
  if (with_sample) {
    files.insert(files.end(),
                 {{.path = "assets/bronze/readings.sql", .content = readings},
                  {.path = "assets/silver/station_temperatures.sql", .content = station_temperatures},
                  {.path = "assets/gold/station_ranking.sql", .content = station_ranking},
                  {.path = "checks/silver/station_temperatures/plausible_range.sql", .content = plausible_range}});
  }
  return files;
}

}  // namespace lochan::project
