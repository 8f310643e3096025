"""1M rows out of and into the PostgreSQL port by COPY and ADBC, beside PostgreSQL, and what translating SQL costs."""

import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import adbc_driver_postgresql.dbapi as adbc
import psycopg
import pyarrow as pa

from bench import lineitem
from bench.measure import Figure, Options, interleaved_medians, require_equal
from bench.postgres_clients import FETCH, FETCHED_ROWS, SETTINGS
from harness import Instance, databases

ROUNDS, SMALL_ROUNDS = 7, 2000
TOTALS = """SELECT count(*), sum(l_orderkey), sum(l_extendedprice::numeric(15,2)), max(l_shipdate),
    sum(length(l_comment)) FROM {}"""
SMALL_QUERIES = {
    "`select 42`": "SELECT 42",
    "A filter and totals of 1,000 rows": "SELECT l_shipmode, count(*), sum(l_extendedprice * (1 - l_discount)) "
    "FROM few_lines WHERE l_shipdate >= DATE '1995-01-01' AND l_comment LIKE '%the%' GROUP BY 1 ORDER BY 1",
}


def psql(url: str, *commands: str) -> str:
    words = [word for command in commands for word in ("-c", command)]
    command = [databases.program("psql"), "-XqAt", "-v", "ON_ERROR_STOP=1", url, *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def copy_out(url: str, form: str, file: Path) -> None:
    psql(url, rf"\copy ({FETCH}) TO '{file}' (FORMAT {form})")


def copy_in(url: str, form: str, file: Path) -> None:
    psql(
        url,
        "DROP TABLE IF EXISTS copied",
        f"CREATE TABLE copied AS {FETCH} LIMIT 0",
        rf"\copy copied FROM '{file}' (FORMAT {form})",
    )


def adbc_fetch(url: str) -> pa.Table:
    with adbc.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(FETCH)
        return cursor.fetch_arrow_table()


def adbc_ingest(url: str, rows: pa.Table) -> None:
    with adbc.connect(url) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("ingested", rows, mode="replace")
        connection.commit()


def translation_figures(url: str) -> Iterator[Figure]:
    with psycopg.connect(url, autocommit=True) as translated, psycopg.connect(url, autocommit=True) as plain:
        plain.execute("SET lochan.dialect = 'duckdb'")
        for work, query in SMALL_QUERIES.items():
            ours, peer = (partial(each.pgconn.exec_, query.encode()) for each in (translated, plain))
            require_equal("the rows", translated.execute(query).fetchall(), plain.execute(query).fetchall())
            our_seconds, peer_seconds = interleaved_medians(ours, peer, SMALL_ROUNDS)
            yield Figure(
                work, our_seconds, "In DuckDB's dialect", peer_seconds, 1.05, lambda seconds: f"{seconds * 1000:.2f} ms"
            )


def run(options: Options) -> Iterator[Figure]:
    # Lochan's commits are flushed too, and it may not answer a repeated query from a kept result.
    with (
        databases.postgres([*SETTINGS, "fsync=on", "max_wal_size=8GB"], options.scratch) as database,
        Instance(options.scratch / "lake", HOT_TIER__RESULTS="false") as instance,
    ):
        lineitem.load(database, 1, options.scratch)
        database.run(f"""CREATE TABLE first_lines AS SELECT * FROM lineitem LIMIT {FETCHED_ROWS};
            CREATE TABLE few_lines AS SELECT * FROM lineitem LIMIT 1000; DROP TABLE lineitem; VACUUM ANALYZE""")
        instance.client.run("ingest", database.url, "--into", "bronze")
        url = f"postgresql://admin:{instance.token}@127.0.0.1:{instance.pg_port}/dev?options=-csearch_path%3Dbronze"
        expected = psql(database.url, TOTALS.format("first_lines"))

        def beside(work: str, action: Callable[[str], object]) -> Figure:
            our_seconds, peer_seconds = interleaved_medians(partial(action, url), partial(action, database.url), ROUNDS)
            return Figure(work, our_seconds, "PostgreSQL", peer_seconds, ratio_max=0.5)

        for form in ("text", "csv", "binary"):
            file = options.scratch / f"rows.{form}"
            yield beside(f"`COPY TO` as {form}", partial(copy_out, form=form, file=Path("/dev/null")))
            copy_out(url, form, file)
            yield beside(f"`COPY FROM` as {form}", partial(copy_in, form=form, file=file))
            require_equal(
                "the copied rows", [psql(each, TOTALS.format("copied")) for each in (url, database.url)], [expected] * 2
            )
        yield beside("Fetching by ADBC", adbc_fetch)
        yield beside("Ingesting by ADBC", partial(adbc_ingest, rows=adbc_fetch(url)))
        require_equal("the ingested rows", psql(url, TOTALS.format("ingested")), expected)
        yield from translation_figures(url)
