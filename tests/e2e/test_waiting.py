"""The queue: kinds of work, slots, the limit for one user, and the reason given to whoever waits."""

import pytest

from harness import ENDLESS_QUERY, Project, Team, asset, wait_until


@pytest.fixture
def lochan(cluster):
    cluster.add_server(RUN__LEASE_SECONDS=60)
    return cluster.client


def numbers(reason):
    return {key: value for key, value in reason.items() if key != "message"}


def reason_of(client, query):
    return client.json("query", "status", query)["waiting_for"]


def hold_slot(client):
    query = client.submit(ENDLESS_QUERY)
    client.wait_for_query(query, "running")
    return query


def test_work_waits_for_a_worker_of_its_kind(cluster, lochan, tmp_path):
    query = lochan.submit("SELECT 1")
    assert numbers(reason_of(lochan, query)) == {"code": "no_worker", "workers": 0}
    with lochan.background("query", "wait", query) as waiting:
        assert waiting.stderr.readline().startswith("Waiting: No worker is running")
        builder = cluster.add_worker(WORKER__TAKES="pipeline")
        assert "1 worker takes only pipeline work" in waiting.stderr.readline()
        assert numbers(reason_of(lochan, query)) == {"code": "no_worker_of_kind", "workers": 0, "other_workers": 1}
        project = Project(lochan, tmp_path / "project")
        project.deploy({"assets/silver/a.sql": "SELECT 1 AS n", "assets/gold/b.sql": "FROM silver.a"})
        cluster.add_worker(WORKER__TAKES="interactive")
        assert waiting.wait() == 0

    builder.process.terminate()
    builder.wait()
    deploy = lochan.json("deploy", project.name, "--no-wait")["id"]
    assert "the deploy cannot start" in lochan.json("deploys", "show", deploy)["waiting_for"]["message"]
    tasks = lochan.tasks(project.start_run())
    assert tasks["silver.a"]["waiting_for"]["code"] == "no_worker_of_kind"
    assert numbers(tasks["gold.b"]["waiting_for"]) == {
        "code": "upstream",
        "upstream": ["silver.a"],
        "upstream_count": 1,
    }
    status = lochan.json("scheduler", "status")
    assert [status[key] for key in ("active_runs", "pending", "ready", "running")] == [1, 1, 1, 0]
    assert lochan.value("SELECT 42") == 42


def test_one_user_cannot_take_every_slot(cluster, lochan):
    cluster.add_worker(WORKER__SLOTS=3)
    team = Team(lochan)
    eager, other = team.person("ANALYST").cli, team.person("ANALYST").cli
    running = [hold_slot(eager), hold_slot(eager)]
    held = eager.submit("SELECT 1")
    assert numbers(reason_of(eager, held)) == {"code": "user_limit", "running": 2, "limit": 2}
    seen_by_manager = lochan.json("query", "list", "--status", "queued")[0]["waiting_for"]
    assert numbers(seen_by_manager) == {"code": "user_limit", "limit": 2}
    assert other.value("SELECT 42") == 42

    hold_slot(other)
    last = other.submit("SELECT 2")
    assert numbers(reason_of(eager, held)) == {"code": "workers_busy", "workers": 1, "slots": 3, "ahead": 0}
    assert (
        reason_of(other, last)["message"]
        == "Every slot is busy (3 slots on 1 worker); 1 query or deploy is ahead of it."
    )
    eager.run("query", "cancel", running[0])
    eager.wait_for_query(held, "succeeded")
    other.wait_for_query(last, "succeeded")


def test_the_limit_moves_with_the_workers(cluster, lochan):
    cluster.add_worker(WORKER__SLOTS=3)
    hold_slot(lochan)
    hold_slot(lochan)
    held = lochan.submit("SELECT 1")
    assert reason_of(lochan, held)["code"] == "user_limit"
    cluster.add_worker(WORKER__SLOTS=1)
    lochan.wait_for_query(held, "succeeded")


def test_a_slot_is_kept_from_pipeline_work(cluster, lochan, tmp_path):
    cluster.add_worker(WORKER__SLOTS=3)
    project = Project(lochan, tmp_path / "project")
    project.deploy({f"assets/silver/t{number}.sql": asset(ENDLESS_QUERY) for number in range(3)})
    run = project.start_run()
    wait_until(lambda: [*lochan.task_statuses(run).values()].count("running") == 2, "two tasks run")
    assert lochan.value("SELECT 42") == 42
    (left,) = [task for task in lochan.tasks(run).values() if task["status"] == "ready"]
    assert numbers(left["waiting_for"]) == {"code": "workers_busy", "workers": 1, "slots": 2}
    (worker,) = lochan.json("worker", "list")
    assert (worker["status"], worker["takes"], len(worker["work"]), worker["query_run_id"]) == ("alive", "all", 2, None)
    assert "2/3" in lochan.run("worker", "list").stdout
