"""Graphs of small assets with a check each: `lochan build` beside `dbt build` with dbt-duckdb.

dbt has as many threads as Lochan has slots, and a filled parse cache. Lochan's tables exist from an untimed build,
and `--full-refresh` keeps it from skipping them. With nothing changed, the peer is the shorter `dbt run`.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.measure import Figure, Options, Program, interleaved_medians, require_equal
from harness import PROGRAMS, Instance, asset

ROWS = 1000
SLOTS = 4
ROUNDS = 3


@dataclass(frozen=True)
class Graph:
    name: str
    assets: int
    width: int
    rounds: int = ROUNDS


USUAL = Graph("A graph of 200 assets", 200, 20)
OTHERS = (Graph("A chain of 200", 200, 1), Graph("A graph of 2,000", 2000, 200, rounds=1))


def query(graph: Graph, number: int, reference: Callable[[str], str]) -> str:
    """The first layer makes rows. Each later asset joins two of the layer before it."""
    if number < graph.width:
        return f"SELECT range AS id, range * {number + 1} AS amount FROM range({ROWS})"
    if graph.width == 1:
        return f"SELECT id, amount + 1 AS amount FROM {reference(f't{number - 1}')}"
    layer_start = number - number % graph.width - graph.width
    left, right = (reference(f"t{layer_start + (number + step) % graph.width}") for step in (0, 1))
    return f"SELECT id, a.amount + b.amount AS amount FROM {left} AS a JOIN {right} AS b USING (id)"


def write_files(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def write_lochan_project(graph: Graph, folder: Path) -> Path:
    files = {
        f"assets/silver/t{number}.sql": asset(query(graph, number, "silver.{}".format), tests=[{"not_null": "id"}])
        for number in range(graph.assets)
    }
    return write_files(folder, files | {"lochan.yaml": "repo: assets\n"})


def write_dbt_project(graph: Graph, folder: Path, database: Path) -> Path:
    target = {"type": "duckdb", "path": str(database), "schema": "silver", "threads": SLOTS}
    models = [{"name": f"t{n}", "columns": [{"name": "id", "data_tests": ["not_null"]}]} for n in range(graph.assets)]
    settings = {
        "dbt_project.yml": {"name": "assets", "profile": "assets", "models": {"+materialized": "table"}},
        "profiles.yml": {"assets": {"target": "dev", "outputs": {"dev": target}}},
        "models/schema.yml": {"version": 2, "models": models},
    }
    files = {
        f"models/t{number}.sql": query(graph, number, lambda name: f"{{{{ ref('{name}') }}}}")
        for number in range(graph.assets)
    }
    return write_files(folder, files | {name: json.dumps(content) for name, content in settings.items()})


def checks_passed_by_dbt(folder: Path) -> int:
    results = json.loads((folder / "target/run_results.json").read_text())["results"]
    return sum(result["status"] == "pass" for result in results)


def totals_query(graph: Graph) -> str:
    totals = (
        f"SELECT {n} AS n, count(*) AS size, sum(amount)::BIGINT AS total FROM silver.t{n}"
        for n in range(graph.assets - 200, graph.assets)
    )
    return " UNION ALL ".join(totals) + " ORDER BY n"


def figures_for(graph: Graph, folder: Path) -> list[Figure]:
    database = folder / "peer.duckdb"
    our_project = write_lochan_project(graph, folder / "lochan")
    peer_project = write_dbt_project(graph, folder / "dbt", database)
    with Instance(folder, WORKER__SLOTS=SLOTS, WORKER__KEPT_SLOTS=0) as instance:
        client = instance.client
        ours = partial(Program(PROGRAMS / "lochan", client), "build", our_project)
        where = ("--project-dir", peer_project, "--profiles-dir", peer_project)
        peer = partial(Program("dbt", client), "build", *where)
        Program("dbt", client)("parse", *where)
        ours()
        seconds, peer_seconds = interleaved_medians(partial(ours, "--full-refresh"), peer, graph.rounds)
        figures = [Figure(graph.name, seconds, "`dbt build`", peer_seconds, ratio_max=0.1)]

        peer_totals = json.loads(Program("duckdb", client)("-json", database, "-c", totals_query(graph)))
        require_equal("the tables", client.sql(totals_query(graph)), peer_totals)
        tasks = client.tasks(client.json("runs", "list")[0]["id"]).values()
        passed = sum(check["outcome"] == "passed" for task in tasks for check in task["checks"])
        require_equal("the numbers of checks passed", (passed, checks_passed_by_dbt(peer_project)), (graph.assets,) * 2)
        if graph is USUAL:
            seconds, peer_seconds = interleaved_medians(ours, partial(Program("dbt", client), "run", *where), ROUNDS)
            figures.append(Figure("The same with nothing changed", seconds, "`dbt run`", peer_seconds, ratio_max=0.02))
    return figures


def run(options: Options) -> list[Figure]:
    figures = figures_for(USUAL, options.scratch / "usual")
    usual = figures[0].ours / USUAL.assets
    for number, graph in enumerate(OTHERS):
        (whole,) = figures_for(graph, options.scratch / str(number))
        figures += [whole, Figure("Its time for each asset", whole.ours / graph.assets, "The graph of 200", usual, 1.5)]
    return figures
