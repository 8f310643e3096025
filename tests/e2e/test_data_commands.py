"""`lochan data`: watching, querying and deleting what repositories publish."""

import json

import pyarrow.parquet as pq
import pytest

from harness import ENDLESS_QUERY, Project, asset


@pytest.fixture(autouse=True)
def fleet(project):
    files = {
        "assets/silver/trips.sql": "SELECT range AS id, nullif('van ' || range % 3, 'van 2') AS van FROM range(30)",
        "assets/silver/vans.sql": "SELECT van, count(*) AS trips FROM silver.trips GROUP BY 1",
        "assets/gold/vans.sql": asset("FROM silver.vans WHERE van IS NOT NULL", write="merge", key="van"),
    }
    project.deploy(files | project.settings(version="1.2.0"))
    project.run()


@pytest.fixture
def sink(lochan, tmp_path, fleet):
    other = Project(lochan, tmp_path / "sink")
    jobs = {"follow": {"select": ["*"], "freshness": "10m"}}
    other.deploy({"assets/gold/size.sql": "SELECT count(*) AS n FROM silver.trips"} | other.settings(jobs=jobs))
    return other


def states(lochan, *words):
    return [(pond["name"], pond["kind"], pond["status"]) for pond in lochan.json("data", "status", *words)["ponds"]]


def test_status_shows_lines_in_order_with_their_states(lochan, project, sink):
    assert (
        states(lochan) == states(lochan, sink.name) == [(project.name, "inlet", "idle"), (sink.name, "outlet", "idle")]
    )
    assert len(states(lochan, project.name, "-v", "1.2.0")) == 1
    board = lochan.json("data", "status")
    assert board["edges"] == [[f"{project.name}@1", f"{sink.name}@1"]]
    assert [(pond["gen"], pond["end_f"] is None) for pond in board["ponds"]] == [(1, False), (0, True)]
    assert "10m" in lochan.run("data", "status", "--once").stdout
    lochan.run("data", "status", "absent", "--once", code=1)
    lochan.run("data", "status", "-m", 1, code=2)

    project.deploy({"assets/gold/slow.sql": ENDLESS_QUERY})
    run = project.start_run()
    lochan.wait_for_tasks(run, "running", "gold.slow")
    assert states(lochan)[0][2] == "running"
    assert "run" in lochan.run("data", "delete-table", project.name, "trips", "--yes", code=1).stderr
    lochan.run("runs", "cancel", run)
    lochan.wait_for_run(run)
    assert [state for _, _, state in states(lochan)] == ["killed", "blocked"]


def test_status_redraws_a_terminal_until_it_is_interrupted(lochan, project):
    output = lochan.run_on_terminal("data", "status", until=lambda drawn: drawn.count(b"\x1b[H") > 1)
    assert output.code == 0
    assert output.stdout.count(project.name) > 1


def test_a_table_alone_gives_ten_rows(lochan, project):
    assert len(lochan.json("data", "query", project.name, "trips")) == 10
    assert len(lochan.json("data", "query", project.name, "silver.vans", "-c", "default", "-m", 1, "-v", "1.2.0")) == 3
    assert "gold.vans or silver.vans" in lochan.run("data", "query", project.name, "vans", code=1).stderr
    assert "silver.trips" in lochan.run("data", "query", project.name, "tirps", code=1).stderr
    assert "1.2.0" in lochan.run("data", "query", project.name, "trips", "-v", "1.1.0", code=1).stderr
    assert "other" in lochan.run("data", "query", project.name, "trips", "-c", "other", code=3).stderr


def test_sql_names_tables_in_three_ways_and_only_reads(lochan, api, project, make_file):
    def query(sql, **options):
        return lochan.json("data", "query", project.name, "--sql", sql, **options)

    for name in ("trips", f"{project.name}.trips", "silver.trips"):
        assert query(f"SELECT max(trips.id) AS n FROM {name}") == [{"n": 29}]
    assert query("WITH trips AS (SELECT 1 AS id) FROM trips") == [{"id": 1}]
    assert len(query(f"@{make_file('all.sql', 'FROM trips;')}")) == 30
    for sql in ("@absent.sql", "DELETE FROM silver.trips", "SELECT nonsense"):
        lochan.run("data", "query", project.name, "--sql", sql, code=1)
    assert len(api.rows("FROM silver.trips")) == 30
    assert len(lochan.json("data", "serve", "query", f"FROM {project.name}_v1.trips, gold.vans")) == 60


def test_files_go_where_duckstring_puts_them(lochan, project, tmp_path):
    folder = lochan.home / "ponds" / project.name
    lochan.run("data", "query", project.name, "trips", "--csv", "t.csv", "--parquet", "t.parquet")
    assert [file.name for file in (folder / "trips").iterdir()] == ["t.csv"]
    assert (folder / "trips/t.csv").read_text().splitlines()[:4] == ["id,van", "0,van 0", "1,van 1", "2,"]
    lochan.run("data", "query", project.name, "--sql", "FROM trips WHERE id > 27", "--json", "t.json")
    rows = [json.loads(line) for line in (folder / "t.json").read_text().splitlines()]
    assert rows == [{"id": 28, "van": "van 1"}, {"id": 29, "van": None}]
    lochan.run("data", "get", project.name, "trips")
    assert pq.read_table(folder / "trips/trips.parquet").num_rows == 30
    lochan.run("data", "get", project.name, "gold.vans", "--path", tmp_path / "new/folder")
    assert pq.read_table(tmp_path / "new/folder").num_rows == 2


def test_grants_and_policies_hold(project, team):
    reader = team.person("READ_ENVIRONMENT", "SUBMIT_QUERY")
    assert "silver" not in reader.cli.run("data", "query", project.name, "trips", code=1).stderr
    team.grant(reader, "READ_TABLE", "silver/trips")
    team.row_filter(reader, "silver.trips", "id < 2")
    team.mask(reader, "silver.trips", "van", "'?'")
    reader.cli.run("data", "get", project.name, "trips", "--path", ".")
    assert pq.read_table(reader.home / "trips.parquet").to_pydict() == {"id": [0, 1], "van": ["?", "?"]}
    reader.cli.run("data", "query", project.name, "--sql", "FROM silver.vans", code=1)
    reader.cli.run("data", "delete-table", project.name, "trips", "--yes", code=1)


def test_a_deleted_table_returns_in_full(lochan, project):
    lochan.run("data", "delete-table", project.name, "silver.vans", code=2)
    assert "earlier runs" in lochan.run("data", "delete-table", project.name, "gold.vans", "-y").stderr
    lochan.run("data", "delete-table", project.name, "vans", "--yes")
    assert lochan.table_names("silver") == ["trips"]
    assert len(lochan.json("runs", "list")) == 1
    assert [task["refresh"]["way"] for task in project.run()["tasks"][:2]] == ["skipped", "full"]
    assert len(lochan.rows("FROM gold.vans")) == 2
