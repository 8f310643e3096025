"""After `kill -9`, every table is whole and no work is stuck."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ENDLESS_QUERY, Project, asset, wait_until

ROWS = 100_000


def kill_worker(instance):
    worker = instance.worker_pid()
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: instance.worker_pid() != worker, "there is a new worker")


def kill_instance(instance):
    instance.kill()
    instance.start()


each_crash = pytest.mark.parametrize("crash", [kill_worker, kill_instance])


def test_a_killed_worker_is_replaced(own_instance):
    for number in range(3):
        kill_worker(own_instance)
        assert own_instance.client.value(f"SELECT {number}") == number


@each_crash
def test_a_query_that_was_running_fails_and_writes_nothing(own_instance, crash):
    lochan = own_instance.client
    submission = {"sql": ENDLESS_QUERY, "target": {"table": "bronze.never", "mode": "create"}}
    query = lochan.api.call("POST", "/queries", submission)["query_id"]
    lochan.wait_for_query(query, "running")
    crash(own_instance)
    assert "worker" in lochan.run("query", "wait", query, code=9).stderr.lower()
    assert lochan.table_names("bronze") == []


@each_crash
def test_a_run_in_mid_task_ends_and_the_next_one_succeeds(own_instance, tmp_path, crash):
    lochan = own_instance.client
    lochan.write("bronze.work", "SELECT 10::BIGINT AS n")
    project = Project(lochan, tmp_path / "project")
    counting = "SELECT count(*) AS total, max(hash(i)) AS digest FROM bronze.work, range(n) AS numbers(i)"
    project.deploy(
        {
            "assets/silver/slow.sql": asset(counting, timeout="3s", retries=1, retry_delay="1s"),
            "assets/gold/after.sql": "SELECT total FROM silver.slow",
        }
    )
    project.run()

    lochan.write("bronze.work", f"SELECT {10**15} AS n", "replace")
    run = project.start_run()
    lochan.wait_for_tasks(run, "running", "silver.slow")
    crash(own_instance)
    assert lochan.value("SELECT total FROM silver.slow") == lochan.value("SELECT total FROM gold.after") == 10

    lochan.write("bronze.work", "SELECT 20::BIGINT AS n", "replace")
    succeeded = lochan.wait_for_run(run)["status"] == "succeeded"
    assert lochan.value("SELECT total FROM gold.after") == (20 if succeeded else 10)
    project.run()
    assert lochan.value("SELECT total FROM gold.after") == 20


def test_kills_among_commits_leave_each_table_old_or_new(own_instance, tmp_path):
    lochan = own_instance.client
    lochan.write("bronze.generation", "SELECT 0 AS generation")
    names = [f"silver.t{number}" for number in range(12)]
    query = f"SELECT generation, generation * {ROWS} + range AS id FROM bronze.generation, range({ROWS})"
    common = {"retry_delay": "1s", "tests": [{"unique": "id"}]}
    files = {f"assets/{name.replace('.', '/')}.sql": asset(query, **common) for name in names}
    files["assets/silver/log.sql"] = asset(query, write="append", watermark="id", **common)
    project = Project(lochan, tmp_path / "project")
    project.deploy(files)
    project.run()
    contents = " UNION ALL ".join(f"SELECT generation, count(*) FROM {name} GROUP BY ALL" for name in names)

    for generation, tasks_before_kill in enumerate([1, 5, 9], start=1):
        lochan.write("bronze.generation", f"SELECT {generation} AS generation", "replace")
        run = project.start_run()
        wait_until(
            lambda run=run, wanted=tasks_before_kill: (
                [*lochan.task_statuses(run).values()].count("succeeded") >= wanted
            ),
            "some tasks are done",
        )
        kill_instance(own_instance)
        tables = lochan.rows(contents)
        assert len(tables) == len(names)
        assert set(tables) <= {(generation - 1, ROWS), (generation, ROWS)}

        assert lochan.wait_for_run(run)["status"] == "succeeded"
        assert lochan.rows(contents) == [(generation, ROWS)] * len(names)
        appended = (generation + 1) * ROWS
        assert lochan.rows("SELECT count(*), count(DISTINCT id) FROM silver.log") == [(appended, appended)]


def test_acknowledged_appends_outlive_a_kill(own_instance):
    lochan = own_instance.client
    lochan.run("table", "create", "bronze.events", "--column", "batch:long")
    acknowledged = []

    def append_until_refused():
        for batch in range(10_000):
            words = ("sql", f"SELECT {batch} AS batch FROM range(100)", "--into", "bronze.events", "--mode", "append")
            if lochan.run(*words, code=(0, 11)).code:
                return
            acknowledged.append(batch)

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(append_until_refused)
        wait_until(lambda: len(acknowledged) >= 10 or writer.done(), "ten appends have landed")
        own_instance.kill()
        writer.result()
    own_instance.start()

    batches = lochan.rows("SELECT batch, count(*) FROM bronze.events GROUP BY ALL ORDER BY batch")
    # The append in flight may have landed too, but only whole.
    assert len(batches) - len(acknowledged) in (0, 1)
    assert batches == [(batch, 100) for batch in range(len(batches))]
