"""`run`, `runs` and `build`."""

import shutil
import signal

import pytest

from harness import ENDLESS_QUERY, ROOT, asset, wait_until

CHAIN = {
    "assets/bronze/a.sql": "SELECT 1 AS n",
    "assets/silver/b.sql": "SELECT n + 1 AS n FROM bronze.a",
    "assets/silver/eu/c.sql": "SELECT n + 1 AS n FROM silver.b",
    "assets/gold/d.sql": "SELECT n + 1 AS n FROM silver.eu.c",
    "assets/gold/apart.sql": "SELECT 0 AS n",
}


def statuses(run):
    return {task["asset"]: task["status"] for task in run["tasks"]}


def test_a_run_builds_in_order_and_is_recorded(lochan, project):
    commit = project.deploy(CHAIN)["resolved_sha"]
    run = project.run()
    assert (run["status"], run["kind"], run["commit_sha"]) == ("succeeded", "full", commit)
    assert [(task["status"], task["rows_written"]) for task in run["tasks"]] == [("succeeded", 1)] * 5
    assert lochan.value("FROM gold.d") == 4

    shown = lochan.run("run", project.name)
    assert "silver.eu.c" in shown.stdout
    second, first = (each["id"] for each in lochan.json("runs", "list", "--repo", project.name))
    assert first == run["id"] and second in shown.stderr
    assert lochan.json("runs", "list", "--status", "failed,cancelled") == []
    assert "More results" in lochan.run("runs", "list", "--limit", 1).stdout
    assert "silver.eu.c" in lochan.run("runs", "show", first).stdout
    assert lochan.value("SELECT count(*) FROM gold.d") == 1
    lochan.run("runs", "cancel", first, code=7)


def test_a_run_needs_a_deployment(lochan, project):
    project.commit(CHAIN)
    assert "deploy" in lochan.run("run", project.name, code=(6, 7)).stderr


def test_selection(lochan, project):
    project.deploy(CHAIN)
    assert project.run("--select", "gold.d", code=1)["tasks"][0]["failure"]["code"] == "upstream_missing"
    project.run()
    selections = {
        "--select silver.*": {"silver.b", "silver.eu.c"},
        "--select gold.? --select bronze.[a-c]": {"gold.d", "bronze.a"},
        "--select silver.b --upstream": {"bronze.a", "silver.b"},
        "--select silver.b --downstream": {"silver.b", "silver.eu.c", "gold.d"},
    }
    assert {options: set(statuses(project.run(*options.split()))) for options in selections} == selections
    assert "Gold.*" in lochan.run("run", project.name, "--select", "Gold.*", code=8).stderr


def test_a_failure_stops_only_what_depends_on_it(lochan, project):
    project.deploy(CHAIN | {"assets/silver/b.sql": "SELECT if(n > 0, error('on purpose'), n) AS n FROM bronze.a"})
    run = project.run(code=1)
    assert statuses(run) == {
        "bronze.a": "succeeded",
        "silver.b": "failed",
        "silver.eu.c": "upstream_failed",
        "gold.d": "upstream_failed",
        "gold.apart": "succeeded",
    }
    task = lochan.tasks(run["id"])["silver.b"]
    assert (task["attempt"], task["failure"]["code"]) == (1, "query_invalid")
    assert "on purpose" in lochan.run("runs", "show", run["id"]).text
    assert "on purpose" in lochan.run("runs", "logs", run["id"], "--follow").stdout
    assert "on purpose" not in lochan.run("runs", "logs", run["id"], "--task", "bronze.a").stdout


def test_independent_tasks_run_at_once_until_cancelled(lochan, project):
    endless = {"assets/silver/x.sql": ENDLESS_QUERY, "assets/silver/y.sql": ENDLESS_QUERY}
    project.deploy(endless | {"assets/gold/z.sql": "SELECT * FROM silver.x"})
    run = project.start_run()
    lochan.wait_for_tasks(run, "running", "silver.x", "silver.y")
    assert run in lochan.run("run", project.name, code=7).stderr

    lochan.run("runs", "cancel", run)
    ended = lochan.wait_for_run(run)
    assert {ended["status"], *statuses(ended).values()} == {"cancelled"}


def test_a_task_that_times_out_is_tried_again(project):
    project.deploy({"assets/silver/slow.sql": asset(ENDLESS_QUERY, timeout="1s", retries=1, retry_delay="1s")})
    (task,) = project.run(code=1)["tasks"]
    assert (task["attempt"], task["max_attempts"], task["failure"]["code"]) == (2, 2, "timeout")


@pytest.mark.parametrize(
    "header", [{"write": "append", "watermark": "id"}, {"materialize": "incremental", "incremental_key": "id"}], ids=str
)
def test_an_appending_asset_adds_rows_above_its_watermark(lochan, project, header):
    lochan.write("bronze.events", "SELECT range AS id, 'first' AS batch FROM range(3)")
    project.deploy({"assets/silver/events.sql": asset("SELECT * FROM bronze.events", **header)})
    written = [project.run()["tasks"][0]["rows_written"]]
    lochan.write("bronze.events", "SELECT range AS id, 'second' AS batch FROM range(5)", "replace")
    written += [project.run()["tasks"][0]["rows_written"] for _ in range(2)]
    assert written == [3, 2, 0]
    assert lochan.column("SELECT batch FROM silver.events ORDER BY id") == ["first"] * 3 + ["second"] * 2


def test_a_view_asset_follows_its_table_and_keeps_its_descriptions(lochan, project):
    lochan.write("bronze.a", "SELECT 1 AS n")
    header = {"materialize": "view", "description": "Twice a.", "columns": {"n": "Doubled."}}
    project.deploy({"assets/silver/v.sql": asset("SELECT n * 2 AS n FROM bronze.a", **header)})
    project.run()
    lochan.write("bronze.a", "SELECT 21 AS n", "replace")
    assert lochan.value("FROM silver.v") == 42
    view = lochan.table("silver.v")
    assert (view["kind"], view["description"], view["columns"][0]["description"]) == ("VIEW", "Twice a.", "Doubled.")


def test_a_run_adds_columns_but_loses_none_unasked(lochan, project):
    def rebuild(text, code=0):
        project.deploy({"assets/silver/t.sql": text})
        project.run(code=code)
        return lochan.sql("FROM silver.t")

    assert rebuild("SELECT 1 AS a WHERE false") == []
    assert rebuild("SELECT 1 AS a, 2 AS b") == [{"a": 1, "b": 2}]
    assert rebuild("SELECT 3 AS a", code=1) == [{"a": 1, "b": 2}]
    assert rebuild("SELECT 'three' AS a, 4 AS b", code=1) == [{"a": 1, "b": 2}]
    assert rebuild(asset("SELECT 3 AS a", evolve_schema=True)) == [{"a": 3}]


def test_build_runs_a_folder_that_is_in_no_repository(lochan, project):
    shutil.rmtree(project.folder / ".git")
    project.write(CHAIN)
    lochan.run("build", cwd=project.folder)
    assert lochan.value("FROM gold.d") == 4

    project.write({"assets/silver/b.sql": "SELECT n + 100 AS n FROM bronze.a"})
    assert statuses(lochan.json("build", project.folder, "--select", "silver.b")) == {"silver.b": "succeeded"}
    assert lochan.rows("FROM silver.b AS b, gold.d AS d") == [(101, 4)]
    assert lochan.json("deployments", "list") == []


def test_build_leaves_the_deployed_version_alone(lochan, project):
    project.deploy(CHAIN)
    deployments = lochan.json("deployments", "list")
    project.write({"assets/bronze/a.sql": "SELECT 100 AS n"})
    lochan.run("build", project.folder)
    assert lochan.value("FROM gold.d") == 103
    assert lochan.json("deployments", "list") == deployments
    project.run()
    assert lochan.value("FROM gold.d") == 4


def test_ctrl_c_cancels_a_build(lochan, project):
    project.write({"assets/silver/slow.sql": ENDLESS_QUERY})
    with lochan.background("build", project.folder) as client:
        (run,) = wait_until(lambda: lochan.json("runs", "list", "--status", "running"), "the build runs")
        client.send_signal(signal.SIGINT)
        assert lochan.wait_for_run(run["id"])["status"] == "cancelled"
        assert client.wait() == 130


def test_the_example_project_runs(lochan, project):
    shutil.copytree(ROOT / "examples/bike_share", project.folder, dirs_exist_ok=True)
    project.deploy()
    for _ in range(2):
        assert set(statuses(project.run()).values()) == {"succeeded"}
    rides = lochan.value("SELECT count(*) FROM silver.rides")
    assert lochan.value("SELECT sum(rides) FROM gold.busiest_stations") == rides > 0
