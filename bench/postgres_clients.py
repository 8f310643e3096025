"""psycopg on Lochan's PostgreSQL port, beside PostgreSQL itself with the same rows: a large fetch, and dashboards."""

import random
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from functools import partial
from typing import Any

import psycopg

from bench import lineitem
from bench.measure import Figure, Options, interleaved_medians, require_equal, seconds_of
from harness import Instance, databases

CONNECTIONS, FETCH_ROUNDS, FETCHED_ROWS = 32, 7, 1_000_000
# All rows stay in PostgreSQL's own memory. With 32 connections on few cores, JIT and parallel plans only cost it time.
SETTINGS = ["shared_buffers=2GB", "work_mem=64MB", "jit=off", "max_parallel_workers_per_gather=0"]
FETCH = "SELECT l_orderkey, l_partkey, l_extendedprice, l_shipdate, l_shipmode, l_comment FROM first_lines"
DASHBOARD = [
    (
        "SELECT l_returnflag, l_linestatus, count(*), sum(l_quantity), sum(l_extendedprice) FROM lineitem "
        "WHERE l_shipdate >= %s GROUP BY 1, 2 ORDER BY 1, 2"
    ),
    (
        "SELECT extract(year FROM l_shipdate)::int, sum(l_extendedprice * (1 - l_discount)) FROM lineitem "
        "WHERE l_shipdate >= %s GROUP BY 1 ORDER BY 1"
    ),
    (
        "SELECT l_suppkey, sum(l_extendedprice) FROM lineitem WHERE l_shipdate >= %s "
        "GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10"
    ),
    "SELECT l_shipmode, count(*) FROM lineitem WHERE l_commitdate < l_receiptdate AND l_shipdate >= %s "
    "GROUP BY 1 ORDER BY 1",
]

Rows = list[tuple[Any, ...]]


def fetch(url: str, is_binary: bool) -> Rows:
    with psycopg.connect(url, autocommit=True) as connection:
        return connection.execute(FETCH, binary=is_binary).fetchall()


def view_dashboard(url: str, viewer: int) -> list[Rows]:
    """Each viewer has a date of their own, so no answer could be reused."""
    since = date(1992, 1, 1) + timedelta(random.Random(viewer).randrange(6 * 365))
    with psycopg.connect(url, autocommit=True) as connection:
        return [connection.execute(query, [since]).fetchall() for query in DASHBOARD]


def view_dashboards(url: str) -> tuple[float, list[list[Rows]]]:
    answers: list[list[Rows]] = []
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        seconds = seconds_of(lambda: answers.extend(pool.map(partial(view_dashboard, url), range(CONNECTIONS))))
    return seconds / (CONNECTIONS * len(DASHBOARD)), answers


def run(options: Options) -> Iterator[Figure]:
    # Each round has the same dates, and must not be answered from kept results.
    with (
        databases.postgres(SETTINGS, options.scratch) as database,
        Instance(options.scratch / "lake", HOT_TIER__RESULTS="false") as instance,
    ):
        lineitem.load(database, 1, options.scratch)
        database.run(f"CREATE TABLE first_lines AS SELECT * FROM lineitem LIMIT {FETCHED_ROWS}; VACUUM ANALYZE")
        lineitem.ingest_call(instance, database)()
        url = f"postgresql://admin:{instance.token}@127.0.0.1:{instance.pg_port}/dev?options=-csearch_path%3Dbronze"

        for form in ("text", "binary"):
            ours, peer = (partial(fetch, each, form == "binary") for each in (url, database.url))
            require_equal("the fetched rows", sorted(ours()) == sorted(peer()), True)
            our_seconds, peer_seconds = interleaved_medians(ours, peer, FETCH_ROUNDS)
            yield Figure(f"Fetching 1M rows as {form}", our_seconds, "PostgreSQL", peer_seconds, ratio_max=1)

        peer_each, expected = view_dashboards(database.url)
        rounds = [view_dashboards(url) for _ in range(options.rounds)]
        require_equal("the dashboards", rounds[0][1], expected)
        our_each = statistics.median(seconds for seconds, _ in rounds)
    yield Figure("32 dashboards: time for each query", our_each, "PostgreSQL", peer_each, ratio_max=0.2)
