"""One dbt project of 200 models and 400 tests, built by Lochan and by `dbt build` with dbt-duckdb.

It has 20 sources of 1,000 rows. Each has a view that uses a macro, and above those are nine layers of tables that join
two of the layer below. Ten of the last layer are incremental. dbt has as many threads as Lochan has slots. For a first
build Lochan gets a new instance and dbt an empty folder; only the Python environments exist. Later dbt has its parse
cache. Neither is timed while its sources are changed.
"""

import itertools
import json
import statistics
from pathlib import Path

from bench.assets import SLOTS, checks_passed_by_dbt, write_files
from bench.measure import Figure, Options, Program, require_equal, seconds_of
from harness import PROGRAMS, Instance, Project

WIDTH, MODELS, ROWS, ROUNDS = 20, 200, 1000, 3
INCREMENTAL = """{{ config(materialized='incremental', unique_key='id') }}
select * from (%s)
{%% if is_incremental() %%} where version > (select max(version) from {{ this }}) {%% endif %%}"""


def model(number: int, extra: int = 0) -> str:
    if number < WIDTH:
        source = f"{{{{ source('raw', 's{number}') }}}}"
        return "{{ config(materialized='view') }} select id, {{ whole('cents') }} as amount, version from " + source
    below = number - number % WIDTH - WIDTH
    left, right = (f"{{{{ ref('m{below + (number + step) % WIDTH}') }}}}" for step in (0, 1))
    query = (
        f"select id, a.amount + b.amount + {extra} as amount, a.version from {left} as a join {right} as b using (id)"
    )
    return INCREMENTAL % query if number >= MODELS - 10 else query


def project_files(name: str) -> dict[str, str]:
    columns = [{"name": "id", "data_tests": ["unique", "not_null"]}]
    properties = {
        "sources": [{"name": "raw", "tables": [{"name": f"s{number}"} for number in range(WIDTH)]}],
        "models": [{"name": f"m{number}", "columns": columns} for number in range(MODELS)],
    }
    return {f"models/m{number}.sql": model(number) for number in range(MODELS)} | {
        "dbt_project.yml": json.dumps({"name": name, "profile": "bench", "models": {"+materialized": "table"}}),
        "models/properties.yml": json.dumps(properties),
        "macros/whole.sql": "{% macro whole(cents) %}({{ cents }} // 100){% endmacro %}",
    }


class Both:
    def __init__(self, instance: Instance, folder: Path) -> None:
        self.client = instance.client
        self.project = Project(self.client, folder / "project")
        self.project.commit(project_files(self.project.name))
        self.database = folder / "peer.duckdb"
        target = {"type": "duckdb", "path": str(self.database), "threads": SLOTS}
        profile = {"profiles.yml": json.dumps({"bench": {"target": "dev", "outputs": {"dev": target}}})}
        self.peer_folder = write_files(folder / "peer", project_files(self.project.name) | profile)
        self.lochan = Program(PROGRAMS / "lochan", self.client)
        self.numbers = itertools.count(1)
        self.sql("CREATE SCHEMA raw")
        self.change_sources()

    def sql(self, *statements: str) -> None:
        for statement in statements:
            self.client.api.execute(statement)
        Program("duckdb", self.client)(self.database, "-c", ";".join(statements))

    def change_sources(self) -> None:
        version = next(self.numbers)
        rows = f"SELECT range AS id, range * {100 * version} AS cents, {version} AS version FROM range({ROWS})"
        self.sql(*(f"CREATE OR REPLACE TABLE raw.s{number} AS {rows}" for number in range(WIDTH)))

    def edit_model(self) -> None:
        edit = {f"models/m{MODELS // 2}.sql": model(MODELS // 2, next(self.numbers))}
        for folder in (self.project.folder, self.peer_folder):
            write_files(folder, edit)

    def timed(self, *words: str | Path) -> tuple[float, float]:
        where = ("--project-dir", self.peer_folder, "--profiles-dir", self.peer_folder)
        seconds = (
            seconds_of(lambda: self.lochan(*words)),
            seconds_of(lambda: Program("dbt", self.client)("build", *where)),
        )
        totals = (
            f"SELECT {n} AS n, count(*) AS size, sum(amount)::BIGINT AS total FROM main.m{n}" for n in range(MODELS)
        )
        query = " UNION ALL ".join(totals) + " ORDER BY n"
        peer_totals = json.loads(Program("duckdb", self.client)("-json", self.database, "-c", query))
        require_equal("the tables", [each for each in self.client.sql(query) if each not in peer_totals], [])
        tasks = self.client.tasks(self.client.json("runs", "list")[0]["id"]).values()
        passed = sum(check["outcome"] == "passed" for task in tasks for check in task["checks"])
        require_equal(
            "the numbers of tests passed", (passed, checks_passed_by_dbt(self.peer_folder)), (2 * MODELS,) * 2
        )
        return seconds


def figure(name: str, rounds: list[tuple[float, float]], times_faster: int) -> Figure:
    ours, peer = map(statistics.median, zip(*rounds, strict=True))
    return Figure(name, ours, "`dbt build`", peer, ratio_max=1 / times_faster)


def run(options: Options) -> list[Figure]:
    environments = str(options.scratch / "environments")
    first, changed, unchanged, edited = ([] for _ in range(4))
    for number in range(ROUNDS + 1):
        folder = options.scratch / str(number)
        folder.mkdir()
        with Instance(folder, WORKER__SLOTS=SLOTS, WORKER__KEPT_SLOTS=0, RUN__VENV_DIR=environments) as instance:
            both = Both(instance, folder)
            if number == 0:
                both.lochan("test", both.project.folder)  # It builds the environment.
                continue
            first.append(both.timed("build", both.project.folder))
            both.project.deploy()
            both.change_sources()
            changed.append(both.timed("run", both.project.name))
            unchanged.append(both.timed("run", both.project.name))
            both.edit_model()
            edited.append(both.timed("build", both.project.folder))
    return [
        figure("A first build", first, 3),
        figure("A run with all inputs changed", changed, 10),
        figure("The same with nothing changed", unchanged, 50),
        figure("A build after one model is edited", edited, 10),
    ]
