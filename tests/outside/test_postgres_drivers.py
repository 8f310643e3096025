"""Drivers and tools made for PostgreSQL, each with its default settings.

Most tests run on PostgreSQL too, which shows that what they expect is what it does.
"""

import asyncio
import json
import os
import subprocess
import sys
import textwrap
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlsplit
from uuid import UUID

import adbc_driver_postgresql.dbapi as adbc
import asyncpg
import connectorx
import psycopg
import pyarrow as pa
import pyodbc
import pytest
from pgcli.pgexecute import PGExecute

from harness.duck import duck
from harness.processes import PATIENCE_SECONDS

COLUMNS = ["id", "rider", "fare", "km", "paid", "day", "began"]
TRIPS = [
    (1, "Zoë's", Decimal("12.50"), 1.5, True, date(2031, 5, 5), datetime(2031, 5, 5, 1, 2, 3, 450_000)),
    (2**40, "a\tb\\", Decimal("-0.05"), -0.25, False, date(1969, 12, 31), datetime(1969, 12, 31, 23, 59, 59)),
    (2**41, None, None, None, None, None, None),
]
ALL_TRIPS = "SELECT * FROM shop.trips ORDER BY id"


@pytest.fixture(params=["lochan", "postgres"])
def url(request):
    """A database with the table shop.trips and the view shop.fares."""
    is_lochan = request.param == "lochan"
    address = request.getfixturevalue("port_url")() if is_lochan else request.getfixturevalue("postgres").url
    with psycopg.connect(address, autocommit=True) as connection:
        connection.execute("CREATE SCHEMA shop")
        connection.execute("""CREATE TABLE shop.trips (
            id bigint NOT NULL, rider text, fare numeric(9,2), km float8, paid boolean, day date, began timestamp)""")
        with connection.cursor().copy("COPY shop.trips FROM STDIN") as copy:
            for trip in TRIPS:
                copy.write_row(trip)
        connection.execute("CREATE VIEW shop.fares AS SELECT id, fare FROM shop.trips")
    return address


def stored(url, query):
    """What another session sees."""
    with psycopg.connect(url, autocommit=True) as connection:
        return connection.execute(query).fetchall()


def rows_of(table):
    return [tuple(row.values()) for row in table.to_pylist()]


def output_of(*command, stdin="", **variables):
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, env=os.environ | variables, timeout=PATIENCE_SECONDS
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_adbc_queries(url):
    with adbc.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(ALL_TRIPS)
        # The driver gives numerics as texts.
        assert cursor.fetchall() == [(*trip[:2], trip[2] and str(trip[2]), *trip[3:]) for trip in TRIPS]
        cursor.execute("SELECT rider FROM shop.trips WHERE id = $1 AND day > $2", (1, date(2030, 1, 1)))
        assert cursor.fetchall() == [("Zoë's",)]


def test_adbc_ingests(url):
    table = pa.table(
        {
            "id": pa.array(range(3000), pa.int32()),
            "name": [f"n{n}" if n % 7 else None for n in range(3000)],
            "share": [n / 8 for n in range(3000)],
            "seen": pa.array([datetime(2031, 5, 5, 1, tzinfo=UTC)] * 3000, pa.timestamp("us", "UTC")),
            "raw": [b"\x00\xff"] * 3000,
            "marks": [[n, None] for n in range(3000)],
        }
    )
    with adbc.connect(url) as connection, connection.cursor() as cursor:
        assert cursor.adbc_ingest("loaded", table[:1000]) == 1000
        assert cursor.adbc_ingest("loaded", table[1000:], mode="create_append") == 2000
        connection.commit()
        assert stored(url, "SELECT * FROM public.loaded ORDER BY id") == rows_of(table)
        cursor.adbc_ingest("loaded", table[:5], mode="replace")
        connection.commit()
        cursor.execute("SELECT * FROM loaded ORDER BY id")
        assert rows_of(cursor.fetch_arrow_table()) == rows_of(table[:5])


def test_adbc_browses(url):
    with adbc.connect(url) as connection:
        catalogs = connection.adbc_get_objects(db_schema_filter="shop").read_all().to_pylist()
        (schema,) = (schema for catalog in catalogs for schema in catalog["catalog_db_schemas"] or [])
        assert {
            table["table_name"]: (table["table_type"], [column["column_name"] for column in table["table_columns"]])
            for table in schema["db_schema_tables"]
        } == {"trips": ("table", COLUMNS), "fares": ("view", ["id", "fare"])}
        fields = connection.adbc_get_table_schema("trips", db_schema_filter="shop")
        assert (fields.names, fields.field("began").type) == (COLUMNS, pa.timestamp("us"))


def with_pool(url, work):
    async def run():
        async with asyncpg.create_pool(url) as pool:
            await work(pool)

    asyncio.run(asyncio.wait_for(run(), PATIENCE_SECONDS))


def test_asyncpg_queries(url):
    async def work(pool):
        assert list(map(tuple, await pool.fetch(ALL_TRIPS))) == TRIPS
        query = "SELECT rider FROM shop.trips WHERE id = ANY($1) AND fare > $2 AND day >= $3 LIMIT $4"
        assert await pool.fetchval(query, [1, 2], Decimal("1.5"), date(2031, 5, 5), 3) == "Zoë's"
        values = (UUID(int=5), b"\x00", ["a", None], '{"a": 1}')
        assert tuple(await pool.fetchrow("SELECT $1::uuid, $2::bytea, $3::text[], $4::jsonb", *values)) == values
        counts = (pool.fetchval("SELECT count(*) FROM shop.trips WHERE id > $1", n) for n in range(12))
        assert await asyncio.gather(*counts) == [3] + [2] * 11

    with_pool(url, work)


def test_asyncpg_writes(url):
    insert = "INSERT INTO shop.trips (id, rider) VALUES ($1, $2)"

    async def work(pool):
        await pool.executemany(insert, [(n, f"r{n}") for n in range(10, 60)])
        with pytest.raises(asyncpg.NotNullViolationError):
            await pool.executemany(insert, [(70, "lost"), (None, "wrong"), (71, "lost")])
        records = [(100 + n, *trip[1:]) for n, trip in enumerate(TRIPS)]
        assert await pool.copy_records_to_table("trips", schema_name="shop", records=records) == "COPY 3"
        assert stored(url, "SELECT * FROM shop.trips WHERE id BETWEEN 60 AND 200 ORDER BY id") == records
        async with pool.acquire() as connection, connection.transaction():
            assert await connection.execute("DELETE FROM shop.trips WHERE id >= $1", 12) == "DELETE 53"
            with pytest.raises(asyncpg.DivisionByZeroError):
                async with connection.transaction():
                    await connection.execute(insert, 80, "lost")
                    await connection.execute("SELECT 1 / 0")
            assert [row["id"] async for row in connection.cursor(ALL_TRIPS)] == [1, 10, 11]
            assert stored(url, "SELECT count(*) FROM shop.trips") == [(56,)]

    with_pool(url, work)
    assert stored(url, "SELECT rider FROM shop.trips ORDER BY id") == [("Zoë's",), ("r10",), ("r11",)]


def test_asyncpg_resets_a_connection_for_its_next_user(url):
    async def work(pool):
        async with pool.acquire() as connection:
            first, path = connection.get_server_pid(), await connection.fetchval("SHOW search_path")
            await connection.execute("SET search_path = shop")
            assert await connection.fetchval("SELECT count(*) FROM trips") == 3
        async with pool.acquire() as connection:
            assert (connection.get_server_pid(), await connection.fetchval("SHOW search_path")) == (first, path)
            with pytest.raises(asyncpg.UndefinedTableError):
                await connection.fetchval("SELECT count(*) FROM trips")

    with_pool(url, work)


NODE_PROGRAM = """
const client = new (require("pg").Client)(process.argv[1]);
const show = async (...query) => console.log(JSON.stringify((await client.query(...query)).rows));
const insert = "INSERT INTO shop.trips (id, rider, fare, paid, began) VALUES ($1, $2, $3, $4, $5)";
client.connect().then(async () => {
  await show("SELECT * FROM shop.trips WHERE id = ANY($1) AND rider = $2 LIMIT $3", [[1, 2], "Zoë's", 5]);
  await show("SELECT $1::int + 1 AS n, $2::jsonb AS doc, $3::text[] AS tags", [1, { a: [1] }, ["x y", null]]);
  for (const [id, ending] of [[5, "ROLLBACK"], [6, "COMMIT"]]) {
    await client.query("BEGIN");
    await client.query({ name: "add", text: insert, values: [id, null, 1.25, true, new Date(0)] });
    await show("SELECT count(*) FROM shop.trips");
    await client.query(ending);
  }
  await client.query("SELECT * FROM shop.none").catch((error) => console.log(JSON.stringify(error.code)));
  await client.end();
});
"""


def test_node(url):
    packages = f"{os.environ['LOCHAN_TEST_JARS']}/node_modules"
    lines = output_of("node", "-e", NODE_PROGRAM, url, NODE_PATH=packages, TZ="UTC").splitlines()
    first = ["1", "Zoë's", "12.50", 1.5, True, "2031-05-05T00:00:00.000Z", "2031-05-05T01:02:03.450Z"]
    assert list(map(json.loads, lines)) == [
        [dict(zip(COLUMNS, first, strict=True))],
        [{"n": 2, "doc": {"a": [1]}, "tags": ["x y", None]}],
        [{"count": "4"}],
        [{"count": "4"}],
        "42P01",
    ]
    added = stored(url, "SELECT id, fare, paid, began FROM shop.trips WHERE id IN (5, 6)")
    assert added == [(6, Decimal("1.25"), True, datetime(1970, 1, 1))]


@pytest.mark.filterwarnings("ignore:make_block is deprecated")
def test_connectorx(url):
    assert rows_of(connectorx.read_sql(url, ALL_TRIPS, return_type="arrow")) == TRIPS
    frame = connectorx.read_sql(url, "SELECT id, km FROM shop.trips", partition_on="id", partition_num=2)
    assert (sorted(frame["id"]), frame["km"].sum()) == ([1, 2**40, 2**41], 1.25)


@contextmanager
def attached(url):
    with duck("postgres_scanner") as connection:
        yield connection.execute(f"ATTACH '{url}' AS remote (TYPE postgres)")


def test_duckdb_reads(url):
    with attached(url) as connection:
        assert connection.execute("FROM remote.shop.trips ORDER BY id").fetchall() == TRIPS
        assert connection.execute("SELECT count(*) FROM remote.shop.trips").fetchall() == [(3,)]
        assert connection.execute("SELECT id FROM remote.shop.trips WHERE rider = 'Zoë''s'").fetchall() == [(1,)]
        assert connection.execute("FROM remote.shop.fares WHERE fare > 0").fetchall() == [(1, Decimal("12.50"))]


def test_duckdb_writes(url):
    with attached(url) as connection:
        connection.execute("CREATE TABLE remote.shop.squares AS SELECT n, n * n AS square FROM range(1000) t (n)")
        connection.execute("INSERT INTO remote.shop.squares VALUES (-1, NULL)")
    assert stored(url, "SELECT count(*), sum(square) FROM shop.squares") == [(1001, 332_833_500)]


def with_pandas(url, script):
    """In a process of its own: pandas needs SQLite, which cannot load once PyArrow has the system's C++ library."""
    start = "import sqlite3, sys, pandas as pd, sqlalchemy\nengine = sqlalchemy.create_engine(sys.argv[1])\n"
    return output_of(sys.executable, "-c", start + textwrap.dedent(script), url)


def test_pandas(url):
    script = """
        numbers = range(3000)
        frame = pd.DataFrame({
            "id": numbers,
            "Rider name": [f"it's {n}%" if n % 7 else None for n in numbers],
            "km": [n / 8 if n % 5 else None for n in numbers],
            "paid": [n % 2 == 0 for n in numbers],
            "began": pd.date_range("2031-05-05", periods=len(numbers), freq="min", unit="us"),
        })
        frame[:10].to_sql("rides", engine, index=False)
        frame[:2000].to_sql("rides", engine, index=False, if_exists="replace")
        frame[2000:].to_sql("rides", engine, index=False, if_exists="append", method="multi")
        pd.testing.assert_frame_equal(pd.read_sql("rides", engine).sort_values("id", ignore_index=True), frame)
        query = "SELECT paid, sum(km) AS km FROM rides WHERE id < %(end)s GROUP BY paid ORDER BY paid"
        print(pd.read_sql(query, engine, params={"end": 10}).to_json(orient="values"))
    """
    assert json.loads(with_pandas(url, script)) == [[False, 2.5], [True, 2.5]]
    assert stored(url, 'SELECT count(*), count("Rider name"), count(km) FROM rides') == [(3000, 2571, 2400)]


def test_pandas_writes_a_frame_with_its_index(url):
    with_pandas(url, 'pd.DataFrame({"km": [1.5, 2.5]}).to_sql("rides", engine)')
    assert stored(url, "SELECT * FROM rides ORDER BY 1") == [(0, 1.5), (1, 2.5)]


def test_pgcli_finds_what_it_completes(url):
    executor = PGExecute(dsn=url)
    with closing(executor.conn):
        assert "pg_catalog" in executor.search_path()
        assert "shop" in executor.schemata()
        assert urlsplit(url).path[1:] in executor.databases()
        assert ("shop", "trips") in list(executor.tables())
        assert ("shop", "fares") in list(executor.views())
        types = ["bigint", "text", "numeric", "double precision", "boolean", "date", "timestamp without time zone"]
        columns = [row[2:4] for row in executor.table_columns() if row[0] == "shop"]
        assert columns == list(zip(COLUMNS, types, strict=True))
        assert [row[2] for row in executor.view_columns() if row[0] == "shop"] == ["id", "fare"]
        assert list(executor.foreignkeys()) == []
        assert [each for each in executor.functions() if each.schema_name == "shop"] == []
        assert [each for each in executor.datatypes() if each[0] == "shop"] == []


@pytest.mark.parametrize("url", ["lochan"], indirect=True)
def test_pgcli_runs_its_commands(url, tmp_path):
    expected = {
        r"\dn": "| shop ",
        r"\dt shop.*": "| trips | table ",
        r"\dv shop.*": "| fares | view ",
        r"\d shop.trips": "| numeric(9,2) ",
        r"\d+ shop.fares": "| fare ",
        r"\l": f"| {urlsplit(url).path[1:]} ",
        "SELECT max(fare) FROM shop.trips": "| 12.50 |",
    }
    words = [word for command in expected for word in ("-c", command)]
    home = {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    shown = output_of(Path(sys.executable).with_name("pgcli"), url, *words, **home)
    assert [command for command, text in expected.items() if text not in shown] == [], shown


def odbc(url):
    parts = urlsplit(url)
    where = f"Server={parts.hostname};Port={parts.port};Database={parts.path[1:]}"
    driver = f"{os.environ['LOCHAN_TEST_ODBC']}/lib/psqlodbcw.so"
    return closing(pyodbc.connect(f"Driver={driver};{where};UID={parts.username};PWD={parts.password}"))


def test_odbc_queries_and_writes(url):
    with odbc(url) as connection:
        query = "SELECT id, rider, fare, km, day, began FROM shop.trips WHERE id > ? ORDER BY id"
        assert list(map(tuple, connection.execute(query, 0))) == [(*trip[:4], *trip[5:]) for trip in TRIPS]
        insert = "INSERT INTO shop.trips VALUES (?, ?, ?, ?, ?, ?, ?)"
        connection.execute(insert, 5, *TRIPS[0][1:])
        connection.rollback()
        added = [(6 + n, *trip[1:]) for n, trip in enumerate(TRIPS)]
        connection.cursor().executemany(insert, added)
        # The driver undoes only the statement that fails, by a savepoint.
        with pytest.raises(pyodbc.ProgrammingError, match="42P01"):
            connection.execute("SELECT * FROM shop.none")
        connection.commit()
    assert stored(url, "SELECT * FROM shop.trips WHERE id BETWEEN 5 AND 9 ORDER BY id") == added


def test_odbc_browses(url):
    with odbc(url) as connection:
        cursor = connection.cursor()
        tables = {row.table_name: row.table_type for row in cursor.tables(schema="shop")}
        assert tables == {"trips": "TABLE", "fares": "VIEW"}
        columns = cursor.columns("trips", schema="shop").fetchall()
        assert [column.column_name for column in columns] == COLUMNS
        assert [column.nullable for column in columns[:2]] == [0, 1]
        assert (columns[2].type_name, columns[2].column_size, columns[2].decimal_digits) == ("numeric", 9, 2)
        assert cursor.primaryKeys("trips", schema="shop").fetchall() == []
        assert cursor.foreignKeys(foreignTable="trips", foreignSchema="shop").fetchall() == []
        assert cursor.statistics("trips", schema="shop").fetchall() == []


@contextmanager
def mcp_server(url):
    """Gives a function that sends a request and returns its reply."""
    pipe = subprocess.PIPE
    with subprocess.Popen(["mcp-server-postgres", url], stdin=pipe, stdout=pipe, text=True) as process:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)

        def ask(method, **parameters):
            send(id=method, method=method, params=parameters)
            return json.loads(process.stdout.readline())

        try:
            ask(
                "initialize", protocolVersion="2024-11-05", capabilities={}, clientInfo={"name": "test", "version": "1"}
            )
            send(method="notifications/initialized")
            yield ask
        finally:
            process.kill()


def test_the_mcp_server_sees_all_namespaces(port_url, lochan):
    lochan.write("bronze.trips", "SELECT 1::BIGINT AS id, 12.5::DECIMAL(9,2) AS fare")
    lochan.write("gold.totals", "SELECT 7 AS total")
    with mcp_server(port_url()) as ask:
        resources = {each["name"].split('"')[1]: each["uri"] for each in ask("resources/list")["result"]["resources"]}
        assert sorted(resources) == ["bronze.trips", "gold.totals"]
        (content,) = ask("resources/read", uri=resources["bronze.trips"])["result"]["contents"]
        assert json.loads(content["text"]) == [
            {"column_name": "id", "data_type": "bigint"},
            {"column_name": "fare", "data_type": "numeric"},
        ]
        for name in ("bronze.trips", '"bronze.trips"'):
            reply = ask("tools/call", name="query", arguments={"sql": f"SELECT * FROM {name}"})
            assert "result" in reply, reply
            assert json.loads(reply["result"]["content"][0]["text"]) == [{"id": "1", "fare": "12.50"}]
        refused = ask("tools/call", name="query", arguments={"sql": "DELETE FROM bronze.trips"})
        assert "read-only" in refused["error"]["message"]
    assert lochan.value("SELECT count(*) FROM bronze.trips") == 1


def test_types_load_as_npgsql_4_loads_them(port, postgres):
    """Power BI's driver knows an array by the function that receives it, and cannot read a type that is missing."""
    query = """/*** types ***/ SELECT t.typname, space.nspname, t.oid, t.typrelid, t.typbasetype,
            CASE WHEN pg_proc.proname = 'array_recv' THEN 'a' ELSE t.typtype END AS kind,
            CASE WHEN pg_proc.proname = 'array_recv' THEN t.typelem WHEN t.typtype = 'r' THEN rngsubtype ELSE 0 END,
            CASE WHEN pg_proc.proname IN ('array_recv', 'oidvectorrecv') THEN 2 WHEN t.typtype = 'r' THEN 1 ELSE 0 END
                AS turn
        FROM pg_type t
        JOIN pg_proc ON pg_proc.oid = t.typreceive
        JOIN pg_namespace space ON space.oid = t.typnamespace
        LEFT JOIN pg_range ON rngtypid = t.oid
        LEFT JOIN pg_type element ON element.oid = t.typelem
        LEFT JOIN pg_class own ON own.oid = t.typrelid
        WHERE t.typtype IN ('b', 'd', 'e', 'r') AND (element.typtype IS NULL OR element.typtype <> 'c')
            OR t.typtype = 'c' AND own.relkind = 'c'
            OR t.typtype = 'p' AND t.typname IN ('record', 'void')
        ORDER BY turn"""
    ours, theirs = port.execute(query).fetchall(), stored(postgres.url, query)
    assert set(ours) - set(theirs) == set()
    scalars = ["bool", "int2", "int4", "int8", "float4", "float8", "numeric", "text", "varchar", "bytea", "uuid"]
    scalars += ["date", "time", "timestamp", "timestamptz", "interval", "json", "jsonb", "oid", "name"]
    assert {*scalars, *(f"_{name}" for name in scalars), "char", "void"} - {row[0] for row in ours} == set()
    assert {row[6] for row in ours if row[5] == "a"} <= {row[2] for row in ours}
    fields = """SELECT t.oid, attname, atttypid FROM pg_type t JOIN pg_class c ON c.oid = t.typrelid
        JOIN pg_attribute ON attrelid = t.typrelid
        WHERE t.typtype = 'c' AND c.relkind = 'c' AND attnum > 0 AND NOT attisdropped ORDER BY t.oid, attnum"""
    labels = (
        "SELECT pg_type.oid, enumlabel FROM pg_enum JOIN pg_type ON pg_type.oid = enumtypid ORDER BY oid, enumsortorder"
    )
    assert (port.execute(fields).fetchall(), port.execute(labels).fetchall()) == ([], [])
