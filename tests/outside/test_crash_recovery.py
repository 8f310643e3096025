"""Loads, a scheduled pipeline and readers, while workers, servers and PostgreSQL are killed, paused and restarted."""

import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from http.client import HTTPException
from itertools import count

from harness import Project, Team, asset, wait_until
from harness.havoc import havoc

FAULTS = int(os.environ.get("LOCHAN_FAULTS", 30))
SEED = int(os.environ.get("LOCHAN_FAULT_SEED", 1))
ROWS = 50
QUICK = {"retries": 3, "retry_delay": "1s"}
ASSETS = {
    # One row for each task that succeeds.
    "assets/silver/stamps.sql": asset("SELECT epoch_us(now()) AS stamp", write="append", watermark="stamp", **QUICK),
    "assets/silver/copy.sql": asset("FROM bronze.events", write="append", watermark="batch", **QUICK),
    # About every third build is bad, and must never be seen.
    "assets/silver/checked.sql": asset(
        "SELECT CASE WHEN epoch_ms(now()) % 3 > 0 THEN stamp END AS stamp FROM silver.stamps",
        tests=[{"not_null": "stamp"}],
        **QUICK,
    ),
    "assets/gold/after.sql": asset("FROM silver.checked", **QUICK),
}
LOOK = f"""SELECT (SELECT count(*) FROM (FROM silver.checked UNION ALL FROM gold.after) WHERE stamp IS NULL),
  (SELECT count(*) FROM (SELECT batch FROM bronze.events GROUP BY ALL HAVING count(*) <> {ROWS})),
  (SELECT count(DISTINCT batch) FROM bronze.events), (SELECT list(n) FROM bronze.counter)"""


class Users:
    def __init__(self, world):
        self.world, self.api = world, world.cluster.client.api
        self.is_over = threading.Event()
        self.loads, self.updates, self.looks = {}, Counter(), 0

    def ask(self, path, body):
        """A query's last status. Without one, it may or may not have run."""
        api = replace(self.api, url=random.choice(self.world.servers).url)
        with suppress(OSError, HTTPException):
            if (reply := api.send("POST", path, body)).status == 202:
                return reply.json
        time.sleep(0.05)
        return {"status": "unknown"}

    def load(self):
        for batch in count(1):
            rows = "batch,n\n" + "".join(f"{batch},{n}\n" for n in range(ROWS))
            self.loads[batch] = self.ask("/namespaces/bronze/tables/events/load?mode=append&wait=30", rows.encode())[
                "status"
            ]
            if self.is_over.wait(0.05):
                return

    def update(self):
        while not self.is_over.wait(0.1):
            self.updates[self.ask("/queries?wait=30", {"sql": "UPDATE bronze.counter SET n = n + 1"})["status"]] += 1

    def read(self):
        while not self.is_over.wait(0.2):
            loaded, updated = [*self.loads.copy().values()].count("SUCCEEDED"), self.updates["SUCCEEDED"]
            status = self.ask("/queries?wait=30", {"sql": LOOK, "result": {"format": "json"}})
            if status.get("result_text"):
                ((unchecked, torn, batches, (counter,)),) = self.api.result(status)
                assert (unchecked, torn) == (0, 0)
                assert batches >= loaded
                assert counter >= updated
                self.looks += 1

    def hasten_schedule(self):
        while not self.is_over.wait(1):
            moment = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            with suppress(RuntimeError):
                self.world.cluster.edit_metastore(f"UPDATE jobs SET next_run_at = '{moment}'")


def prepare(lochan, folder):
    lochan.sql("CREATE TABLE bronze.events (batch BIGINT, n BIGINT)")
    lochan.sql("CREATE TABLE bronze.counter AS SELECT 0 AS n")
    project = Project(lochan, folder / "project")
    project.deploy(ASSETS | project.settings(jobs={"often": {"select": ["*"], "schedule": {"cron": "* * * * *"}}}))
    wait_until(lambda: project.run(code=(0, 1))["status"] == "succeeded", "every table has been built")
    lochan.run(
        "deployments",
        "set-run-as",
        project.name,
        "--principal",
        Team(lochan).person("DATA_ENGINEER", kind="SERVICE_ACCOUNT").name,
    )


def test_no_write_is_lost_or_repeated_and_nothing_is_left_running(tmp_path):
    with havoc(tmp_path, SEED) as world:
        lochan = world.cluster.client
        prepare(lochan, tmp_path)
        users = Users(world)
        with ThreadPoolExecutor() as pool:
            doings = [pool.submit(each) for each in (users.load, users.update, users.read, users.hasten_schedule)]
            try:
                world.wreak(FAULTS)
            finally:
                users.is_over.set()
        for doing in doings:
            doing.result()

        def ask(sql):
            return world.cluster.database.run(f"SET search_path = lochan; {sql}")

        wait_until(lambda: lochan.run("job", "pause", "often", code=(0, 11)).code == 0, "the job is paused")
        unfinished = " + ".join(
            f"(SELECT count(*) FROM {name} WHERE finished_at IS NULL)" for name in ("queries", "runs", "tasks")
        )
        waiting = "(SELECT count(*) FROM work) + (SELECT count(waiting_since) FROM jobs)"
        wait_until(lambda: ask(f"SELECT {unfinished} + {waiting}") == [["0"]], "nothing runs or waits")
        wait_until(lambda: lochan.run("sql", "SELECT 1", code=(0, 9, 11)).code == 0, "it answers")

        batches = dict(lochan.rows("SELECT batch, count(*) FROM bronze.events GROUP BY ALL"))
        assert set(batches.values()) == {ROWS}
        assert {batch for batch, status in users.loads.items() if status == "SUCCEEDED"} <= set(batches)
        assert not {batch for batch, status in users.loads.items() if status == "FAILED"} & set(batches)
        # Even where the client heard nothing, the record and the table agree.
        succeeded = dict(ask("SELECT kind, count(*) FROM queries WHERE status = 'SUCCEEDED' GROUP BY kind"))
        assert len(batches) == int(succeeded["load"])
        counter = lochan.value("FROM bronze.counter")
        assert users.updates["SUCCEEDED"] <= counter == int(succeeded["write"]) - 2
        ((stamped,),) = ask("SELECT count(*) FROM tasks WHERE asset = 'silver.stamps' AND status = 'succeeded'")
        assert lochan.value("SELECT count(*) FROM silver.stamps") == int(stamped)
        assert set(lochan.column("SELECT count(*) FROM silver.copy GROUP BY batch")) == {ROWS}
        ((blocked,),) = ask("SELECT count(*) FROM check_results WHERE outcome = 'failed'")
        assert world.crashes == []
        assert users.looks > 0
        print(
            f"\n{world.done.total()} faults, {len(world.done)} kinds. Loads: {Counter(users.loads.values())}."
            f" Updates: {users.updates}."
        )
        print(f"{users.looks} reads, {stamped} builds of one asset, {blocked} blocked by a check.")
