"""`lochan query`, cancelling, and the limits on a query."""

import re
import shlex
import signal

import pytest

from harness import ENDLESS_QUERY, Instance, wait_until


def test_submit_wait_status_and_result(lochan, tmp_path):
    lochan.write("bronze.t", "SELECT range AS n FROM range(3)")
    query = lochan.run("query", "submit", "FROM bronze.t ORDER BY n").stdout.strip()
    lochan.run("query", "wait", query)
    status = lochan.json("query", "status", query)
    assert (status["id"], status["status"], status["lineage"]) == (query, "SUCCEEDED", ["bronze.t"])

    lochan.write("bronze.t", "SELECT 9 AS n", "replace")
    assert lochan.json("query", "result", query) == [{"n": 0}, {"n": 1}, {"n": 2}]
    lochan.run("query", "result", query, "--out", tmp_path / "result.csv")
    assert (tmp_path / "result.csv").read_text() == "n\n0\n1\n2\n"
    assert lochan.json("query", "cancel", query)["status"] == "SUCCEEDED"


def test_a_failed_query_has_a_message_and_no_result(lochan):
    query = lochan.submit("SELECT error('on purpose')")
    assert "on purpose" in lochan.run("query", "wait", query, code=9).stderr
    assert "on purpose" in lochan.json("query", "status", query)["error_message"]
    lochan.run("query", "result", query, code=7)
    listing = lochan.run("--output", "json", "query", "list", "--status", "failed,cancelled")
    assert [entry["id"] for entry in listing.json] == [query]
    assert "on purpose" not in listing.text


def test_a_timeout_ends_the_waiting_and_cancel_ends_the_work(lochan):
    query = lochan.submit(ENDLESS_QUERY)
    lochan.wait_for_query(query, "running")
    lochan.run("query", "wait", query, "--timeout", "0.1", code=9)
    assert [(entry["id"], entry["status"]) for entry in lochan.json("query", "list")] == [(query, "RUNNING")]
    assert lochan.value("SELECT 'others go on'") == "others go on"

    lochan.run("query", "cancel", query)
    lochan.run("query", "wait", query, code=9)
    assert lochan.query_status(query) == "cancelled"
    assert lochan.json("query", "list") == []


@pytest.mark.parametrize("options", [[], ["--into", "bronze.t", "--mode", "create"]], ids=["read", "write"])
def test_ctrl_c_cancels(lochan, options):
    with lochan.background("sql", ENDLESS_QUERY, *options) as client:
        (query,) = wait_until(lambda: lochan.json("query", "list", "--status", "running"), "the query runs")
        client.send_signal(signal.SIGINT)
        wait_until(lambda: client.poll() is not None, "the client has ended")
        assert client.returncode == 130
    lochan.wait_for_query(query["id"], "cancelled")
    assert lochan.table_names("bronze") == []


@pytest.mark.parametrize("output", ["table", "json"])
def test_each_page_ends_with_the_command_for_the_next(lochan, output):
    queries = [lochan.submit(f"SELECT {number}") for number in range(7)]
    for query in queries:
        lochan.run("query", "wait", query)
    pages, words = [], ["--output", output, "query", "list", "--all", "--limit", "3"]
    while words:
        page = lochan.run(*words)
        pages.append({query for query in queries if query in page.stdout.partition("More results")[0]})
        more = re.search("More results: lochan (.*)", page.stderr if output == "json" else page.stdout)
        words = more and shlex.split(more[1])
    assert pages == [set(queries[4:]), set(queries[1:4]), set(queries[:1])]


def test_a_query_waits_for_a_free_slot_and_says_so(tmp_path):
    with Instance(tmp_path, WORKER__SLOTS=1) as instance:
        lochan = instance.client
        first = lochan.submit(ENDLESS_QUERY)
        lochan.wait_for_query(first, "running")
        second, third = lochan.submit("SELECT 2 AS n"), lochan.submit("SELECT 3 AS n")
        assert lochan.json("query", "status", second)["waiting_for"]["message"]
        assert lochan.json("query", "cancel", third)["status"] == "CANCELLED"
        lochan.run("query", "cancel", first)
        lochan.run("query", "wait", second)
        assert lochan.json("query", "result", second) == [{"n": 2}]


def test_the_time_and_row_limits_hold(tmp_path):
    with Instance(tmp_path, QUERY_LIMITS__TIMEOUT_SECONDS=1, QUERY_LIMITS__MAX_RESULT_ROWS=100) as instance:
        lochan = instance.client
        assert "time limit" in lochan.sql_error(ENDLESS_QUERY)
        assert "100" in lochan.sql_error("FROM range(101)")
        assert len(lochan.sql("FROM range(100)")) == 100
        assert lochan.write("bronze.t", "SELECT range AS n FROM range(101)")["rows_written"] == 101


@pytest.fixture(scope="module")
def small_instance(tmp_path_factory):
    settings = {"QUERY_LIMITS__MEMORY_LIMIT": "200MB", "QUERY_LIMITS__THREADS": 2}
    with Instance(tmp_path_factory.mktemp("small"), **settings) as instance:
        yield instance


def test_the_memory_limit_ends_the_query_and_not_the_worker(small_instance):
    lochan, worker = small_instance.client, small_instance.worker_pid()
    assert "memory" in lochan.sql_error("SELECT len(list(range)) FROM range(200000000)").lower()
    assert lochan.value("SELECT 42") == 42
    assert small_instance.worker_pid() == worker


def test_a_sort_five_times_the_memory_limit_spills_and_files_stay_closed(small_instance, make_file):
    lochan, rows = small_instance.client, 10_000_000
    # The multiplier shuffles the numbers below `rows`, as it shares no factor with it.
    shuffled = f"SELECT range * 7919 % {rows} AS n, repeat('x', 90) || range AS filler FROM range({rows})"
    lochan.write("bronze.sorted", f"{shuffled} ORDER BY n")
    assert lochan.rows("SELECT sum(n), min(len(filler)) FROM bronze.sorted") == [(rows * (rows - 1) // 2, 91)]
    assert lochan.column("SELECT n FROM bronze.sorted LIMIT 3") == [0, 1, 2]
    canary = make_file("canary.csv", "secret\n")
    assert "secret" not in lochan.sql_error(f"FROM read_csv('{canary}')")


def test_wide_rows_stream_within_the_memory_limit(small_instance):
    lochan = small_instance.client
    lochan.write("bronze.wide", "SELECT repeat('x', 1000) || range AS filler FROM range(500000)")
    assert lochan.rows("SELECT count(*), min(len(filler)) FROM bronze.wide") == [(500_000, 1001)]
