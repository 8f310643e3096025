"""Jobs: schedules, manual starts, and starts that wait."""

from datetime import UTC, datetime, timedelta

import pytest

from harness import Project, asset, wait_until

LEAP_DAY = {"cron": "30 2 29 2 *", "timezone": "Europe/Berlin"}
GATED = "SELECT max(hash(i)) AS digest FROM bronze.gate, range(n) AS numbers(i)"


def deploy_jobs(project, **jobs):
    files = {
        "assets/silver/a.sql": "SELECT 1 AS n",
        "assets/gold/b.sql": "FROM silver.a",
        "assets/gold/slow.sql": GATED,
    }
    return project.deploy(files | project.settings(jobs=jobs))


@pytest.fixture(autouse=True)
def gate(lochan):
    lochan.write("bronze.gate", f"SELECT {10**15} AS n")


@pytest.fixture
def robot(lochan, project, team):
    """Binds a service account, once the project is deployed."""
    account = team.person("DATA_ENGINEER", kind="SERVICE_ACCOUNT")

    def bind():
        lochan.run("deployments", "set-run-as", project.name, "--principal", account.name)
        return account

    return bind


@pytest.fixture
def make_due(instance, project):
    def edit(moment):
        instance.edit_metastore(
            f"UPDATE jobs SET next_run_at = '{moment}' WHERE repository = '{project.name}' AND next_run_at IS NOT NULL"
        )
        wait_until(
            lambda: all(job["next_run_at"] != moment for job in project.client.json("job", "list")), "it has fired"
        )

    return edit


def runs_of(lochan, job):
    return lochan.json("runs", "list", "--job", job)


def test_a_job_runs_its_selection(lochan, project, team):
    deploy_jobs(project, refresh={"select": ["gold.b"], "upstream": True})
    run = lochan.json("job", "run", "refresh")
    assert (run["job"], run["trigger"], run["status"]) == ("refresh", "manual", "succeeded")
    assert [task["asset"] for task in run["tasks"]] == ["silver.a", "gold.b"]
    job = lochan.json("job", "show", "refresh")
    assert (job["state"], job["last_run_id"], job["next_run_at"]) == ("no schedule", run["id"], None)
    assert team.person("ADMIN", kind="SERVICE_ACCOUNT").cli.json("job", "run", "refresh")["trigger"] == "api"
    assert "refresh" in lochan.run("job", "run", "refrsh", code=6).stderr
    lochan.run("job", "pause", "refresh", code=7)
    lochan.run("job", "notify-test", "refresh", code=7)


@pytest.mark.parametrize(
    ("schedule", "problem"),
    [
        ({"cron": "0 0 0 * * *"}, "five fields"),
        ({"cron": "0 0 30 2 *"}, "never comes"),
        ({"cron": "0 24 * * *"}, "hour"),
        ({"cron": "@daily", "timezone": "europe/berlin"}, "time zone"),
    ],
)
def test_a_bad_schedule_fails_the_deploy(lochan, project, schedule, problem):
    project.commit(
        {"assets/silver/a.sql": "SELECT 1 AS n"} | project.settings(jobs={"j": {"select": ["*"], "schedule": schedule}})
    )
    assert problem in lochan.run("deploy", project.name, code=1).stderr


def test_a_schedule_runs_only_as_a_usable_service_account(lochan, project, team, robot, make_due):
    deployed = deploy_jobs(project, leap={"select": ["silver.a"], "schedule": LEAP_DAY})
    assert "set-run-as" in deployed["warnings"][0]
    job = lochan.json("job", "show", "leap")
    assert (job["state"], job["waiting_for"]["code"]) == ("no run principal", "no_run_principal")
    assert job["next_run_local"].endswith("-02-29T02:30:00+01:00")
    assert job["next_run_at"].endswith("-02-29T01:30:00.000000Z")
    assert job["waiting_for"]["message"] in lochan.run("job", "list").stdout
    make_due("2024-02-29T01:30:00.000000Z")
    assert runs_of(lochan, "leap") == []

    account = robot()
    assert lochan.json("job", "show", "leap")["state"] == "scheduled"
    make_due("2016-02-29T01:30:00.000000Z")
    (run,) = runs_of(lochan, "leap")
    assert (run["trigger"], run["run_as"]) == ("schedule", account.name)
    assert run["missed"] == (int(run["scheduled_for"][:4]) - 2016) // 4 >= 2
    assert lochan.wait_for_run(run["id"])["status"] == "succeeded"

    lochan.run("principal", "deactivate", account.name, "--yes")
    assert lochan.json("job", "show", "leap")["waiting_for"]["code"] == "run_principal_unusable"
    make_due("2024-02-29T01:30:00.000000Z")
    assert len(runs_of(lochan, "leap")) == 1
    assert len(team.events("JOB_START_DROPPED", environment=lochan.environment)) == 1


def test_a_pause_outlives_a_deploy_and_a_resume_counts_from_now(lochan, project):
    deploy_jobs(project, nightly={"select": ["silver.a"], "schedule": LEAP_DAY})
    assert lochan.json("job", "pause", "nightly")["state"] == "paused"
    changed = deploy_jobs(project, nightly={"select": ["silver.a"], "schedule": {"cron": "0 1 * * *"}})
    assert changed["diff"]["jobs_changed"] == ["nightly"]
    assert lochan.json("job", "show", "nightly")["next_run_at"] is None
    assert lochan.json("job", "run", "nightly")["status"] == "succeeded"
    before = datetime.now(UTC)
    next_run = datetime.fromisoformat(lochan.json("job", "resume", "nightly")["next_run_at"])
    assert next_run.hour == 1
    assert before < next_run <= datetime.now(UTC) + timedelta(days=1)


def test_starts_wait_for_the_active_run_and_merge(lochan, project, team, robot, make_due):
    deploy_jobs(
        project,
        first={"select": ["silver.a"], "schedule": LEAP_DAY},
        second={"select": ["silver.a"]},
        third={"select": ["silver.a"]},
    )
    account = robot()
    blocker = project.start_run("--select", "gold.slow")
    assert blocker in lochan.run("job", "run", "second").stdout
    make_due("2024-02-29T01:30:00.000000Z")
    waiting = lochan.json("job", "run", "first")["waiting"]
    assert (waiting["trigger"], waiting["merged"], waiting["waits_for_run_id"]) == ("schedule", 1, blocker)
    leaver = team.person("ADMIN")
    leaver.cli.run("job", "run", "third")
    lochan.run("principal", "deactivate", leaver.name, "--yes")
    paused = lochan.json("job", "pause", "first")
    assert (paused["state"], paused["paused"], paused["waiting_for"]["code"]) == ("waiting", True, "job_waits")

    lochan.run("runs", "cancel", blocker)
    (dropped,) = wait_until(
        lambda: team.events("JOB_START_DROPPED", environment=lochan.environment), "the last has had its turn"
    )
    assert dropped["detail"]["job"] == "third"
    runs = [(run["job"], run["trigger"], run["triggered_by"]) for run in reversed(lochan.json("runs", "list"))]
    assert runs[1:] == [("second", "manual", "admin"), ("first", "schedule", account.name)]


def test_removing_a_job_warns_of_its_waiting_start(lochan, project):
    deploy_jobs(project, gone={"select": ["silver.a"]})
    project.start_run("--select", "gold.slow")
    lochan.run("job", "run", "gone")
    assert "waiting" in deploy_jobs(project)["warnings"][0]
    assert lochan.json("job", "list") == []


def test_a_job_can_start_on_deploy(lochan, project):
    deploy_jobs(project, fresh={"select": ["silver.a"], "on_deploy": True})
    (run,) = wait_until(lambda: runs_of(lochan, "fresh"), "the job has started")
    assert lochan.wait_for_run(run["id"])["trigger"] == "deploy"


def test_two_repositories_may_share_a_job_name(lochan, project, tmp_path):
    deploy_jobs(project, nightly={"select": ["silver.a"]})
    other = Project(lochan, tmp_path / "other")
    other.deploy({"assets/gold/c.sql": asset("FROM silver.a")} | other.settings(jobs={"nightly": {"select": ["*"]}}))
    assert "--repo" in lochan.run("job", "show", "nightly", code=7).stderr
    lochan.run("job", "run", "nightly", cwd=project.folder)
    assert lochan.json("job", "run", "nightly", "--repo", other.name)["tasks"][0]["asset"] == "gold.c"
    lochan.run("undeploy", other.name, "--yes")
    assert [job["repository"] for job in lochan.json("job", "list")] == [project.name]
