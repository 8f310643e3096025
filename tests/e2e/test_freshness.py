"""Jobs that start when an input changes, or to keep their tables fresh."""

import pytest

from harness import Project, asset, wait_until


@pytest.fixture
def deploy(lochan, team):
    robot = team.person("DATA_ENGINEER", kind="SERVICE_ACCOUNT")

    def as_robot(project, files, **jobs):
        project.deploy(files | project.settings(jobs=jobs))
        lochan.run("deployments", "set-run-as", project.name, "--principal", robot.name)

    return as_robot


def ended_runs(lochan, project):
    runs = lochan.json("runs", "list")
    return [run for run in runs if run["repository"] == project.name and run["finished_at"]]


def test_a_change_starts_a_job_and_compaction_does_not(lochan, api, project, deploy):
    api.write("bronze.events", "SELECT 1 AS n")
    api.write("bronze.other", "SELECT 1 AS n")
    files = {
        "assets/silver/events.sql": asset("FROM bronze.events", materialize="view"),
        "assets/gold/total.sql": "SELECT sum(n)::INT AS n FROM silver.events",
    }
    deploy(project, files, follow={"select": ["*"], "on_change": True})
    wait_until(lambda: ended_runs(lochan, project), "the tables are built")
    api.execute("INSERT INTO bronze.events VALUES (2)")
    wait_until(lambda: len(ended_runs(lochan, project)) == 2, "the job has followed")
    assert api.column("FROM gold.total") == [3]

    api.execute("INSERT INTO bronze.other VALUES (2)")
    assert api.maintain("bronze.events")["files_compacted"] == 2
    lochan.run("job", "pause", "follow")
    api.execute("INSERT INTO bronze.events VALUES (4)")
    api.execute("INSERT INTO bronze.events VALUES (8)")
    lochan.run("job", "resume", "follow")
    wait_until(lambda: api.column("FROM gold.total") == [15], "the job has caught up")
    assert [run["trigger"] for run in lochan.json("runs", "list")] == ["change"] * 3


def test_freshness_runs_what_it_needs_upstream(lochan, api, project, deploy, tmp_path):
    source = Project(lochan, tmp_path / "source")
    deploy(source, {"assets/silver/clock.sql": "SELECT now() AS at", "assets/silver/unneeded.sql": "SELECT 1 AS n"})
    source.run("--select", "silver.clock")
    deploy(project, {"assets/gold/clock.sql": "FROM silver.clock"}, fresh={"select": ["gold.clock"], "freshness": "4s"})
    wait_until(lambda: len(ended_runs(lochan, project)) > 1 and len(ended_runs(lochan, source)) > 2, "rounds have run")
    lochan.run("job", "pause", "fresh")
    assert len(lochan.snapshots("gold.clock")) > 1
    assert lochan.table_names("silver") == ["clock"]
    assert {run["trigger"] for run in ended_runs(lochan, project)} == {"freshness"}
    assert ended_runs(lochan, source)[0]["trigger"] == "freshness"


def test_what_is_fresh_is_left_alone(lochan, project, deploy, tmp_path):
    deploy(project, {"assets/gold/a.sql": "SELECT now() AS at"}, fresh={"select": ["*"], "freshness": "10m"})
    ticker = Project(lochan, tmp_path / "ticker")
    deploy(ticker, {"assets/gold/b.sql": "SELECT now() AS at"}, fresh={"select": ["*"], "freshness": "1s"})
    wait_until(lambda: len(ended_runs(lochan, ticker)) > 2, "the scheduler has looked several times")
    lochan.run("job", "pause", "fresh", "--repo", ticker.name)
    assert len(ended_runs(lochan, project)) == 1


@pytest.mark.parametrize(
    ("keys", "problem"),
    [({"freshness": "soon"}, "duration"), ({"freshness": "1h", "schedule": {"cron": "@daily"}}, "not both")],
)
def test_a_bad_trigger_fails_the_deploy(lochan, project, keys, problem):
    project.commit({"assets/gold/a.sql": "SELECT 1 AS n"} | project.settings(jobs={"j": {"select": ["*"]} | keys}))
    assert problem in lochan.run("deploy", project.name, code=1).stderr
