"""200 small assets with a check each: `lochan build` beside `dbt build` with dbt-duckdb.

Both rebuild existing tables, with as many threads as slots. An untimed first build fills dbt's parse cache.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.measure import Figure, Options, Program, interleaved_medians, require_equal
from harness import PROGRAMS, Instance, asset

ASSETS = 200
LAYER_WIDTH = 20
ROWS = 1000
SLOTS = 4
ROUNDS = 3


def query(number: int, reference: Callable[[str], str]) -> str:
    """The first layer makes rows. Each later asset joins two of the layer before it."""
    if number < LAYER_WIDTH:
        return f"SELECT range AS id, range * {number + 1} AS amount FROM range({ROWS})"
    layer_start = number - number % LAYER_WIDTH - LAYER_WIDTH
    left, right = (reference(f"t{layer_start + (number + step) % LAYER_WIDTH}") for step in (0, 1))
    return f"SELECT id, a.amount + b.amount AS amount FROM {left} AS a JOIN {right} AS b USING (id)"


def write_files(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def write_lochan_project(folder: Path) -> Path:
    files = {
        f"assets/silver/t{number}.sql": asset(query(number, "silver.{}".format), tests=[{"not_null": "id"}])
        for number in range(ASSETS)
    }
    return write_files(folder, files | {"lochan.yaml": "repo: assets\n"})


def write_dbt_project(folder: Path, database: Path) -> Path:
    target = {"type": "duckdb", "path": str(database), "schema": "silver", "threads": SLOTS}
    models = [{"name": f"t{n}", "columns": [{"name": "id", "data_tests": ["not_null"]}]} for n in range(ASSETS)]
    settings = {
        "dbt_project.yml": {"name": "assets", "profile": "assets", "models": {"+materialized": "table"}},
        "profiles.yml": {"assets": {"target": "dev", "outputs": {"dev": target}}},
        "models/schema.yml": {"version": 2, "models": models},
    }
    files = {
        f"models/t{number}.sql": query(number, lambda name: f"{{{{ ref('{name}') }}}}") for number in range(ASSETS)
    }
    return write_files(folder, files | {name: json.dumps(content) for name, content in settings.items()})


def checks_passed_by_dbt(folder: Path) -> int:
    results = json.loads((folder / "target/run_results.json").read_text())["results"]
    return sum(result["status"] == "pass" for result in results)


def totals_query() -> str:
    totals = (
        f"SELECT {n} AS n, count(*) AS size, sum(amount)::BIGINT AS total FROM silver.t{n}" for n in range(ASSETS)
    )
    return " UNION ALL ".join(totals) + " ORDER BY n"


def run(options: Options) -> list[Figure]:
    database = options.scratch / "peer.duckdb"
    our_project = write_lochan_project(options.scratch / "lochan")
    peer_project = write_dbt_project(options.scratch / "dbt", database)
    with Instance(options.scratch, WORKER__SLOTS=SLOTS) as instance:
        client = instance.client
        ours = partial(Program(PROGRAMS / "lochan", client), "build", our_project)
        peer = partial(Program("dbt", client), "build", "--project-dir", peer_project, "--profiles-dir", peer_project)
        ours()
        peer()
        our_seconds, peer_seconds = interleaved_medians(ours, peer, ROUNDS)

        peer_totals = json.loads(Program("duckdb", client)("-json", database, "-c", totals_query()))
        require_equal("the tables", client.sql(totals_query()), peer_totals)
        checks = client.json("check", "list", "--run", client.json("runs", "list")[0]["id"], "--limit", 1000)
        passed = sum(check["outcome"] == "passed" for check in checks)
        require_equal("the numbers of checks passed", (passed, checks_passed_by_dbt(peer_project)), (ASSETS, ASSETS))
    return [Figure(f"{ASSETS} assets with a check each", our_seconds, "`dbt build`", peer_seconds, ratio_max=0.2)]
