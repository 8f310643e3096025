"""PostgreSQL's own clients on Lochan: psql, psycopg, SQLAlchemy and the JDBC driver."""

import os
import subprocess
import threading
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import psycopg
import pytest
import sqlalchemy

from harness import Instance, databases, wait_until
from harness.certificates import OTHER_LOOPBACK, make_certificate

ENDLESS = "SELECT count(*) FROM range(1000000000000) WHERE range % 7 = 8"


@pytest.fixture
def trips(lochan):
    lochan.write(
        "bronze.trips",
        "SELECT 1::BIGINT AS id, 12.5::DECIMAL(9,2) AS fare, DATE '2031-05-05' AS day, ['a'] AS tags, {'x': 1} AS more",
    )
    lochan.write("bronze.fares", "SELECT fare FROM bronze.trips", "view")
    lochan.run("table", "describe", "bronze.trips", "--text", "Every trip")
    lochan.run("table", "describe", "bronze.trips", "--column", "fare", "--text", "In euros")


def psql(url, *commands):
    words = [word for command in commands for word in ("-c", command)]
    done = subprocess.run([databases.program("psql"), "-XAt", url, *words], capture_output=True, text=True, check=False)
    assert not done.returncode, done.stderr
    assert not done.stderr, done.stderr
    return done.stdout.splitlines()


@pytest.mark.usefixtures("trips")
def test_psql_browses(port_url, lochan):
    assert psql(port_url(), r"\dt *.*") == ["bronze|trips|table|admin"]
    assert psql(port_url(), r"\dv bronze.f*") == ["bronze|fares|view|admin"]
    assert [line.split("|")[:2] for line in psql(port_url(), r"\d bronze.trips")] == [
        ["id", "bigint"],
        ["fare", "numeric(9,2)"],
        ["day", "date"],
        ["tags", "text[]"],
        ["more", "json"],
    ]
    assert psql(port_url(), r"\d+ bronze.trips")[1].endswith("In euros")
    assert psql(port_url(), "SET search_path = bronze", r"\dt+")[1].endswith("Every trip")
    assert psql(port_url(), r"\d bronze.fares")[0].startswith("fare|")
    assert "bronze|admin" in psql(port_url(), r"\dn")
    assert psql(port_url(), r"\l")[0].startswith(f"{lochan.environment}|")
    assert psql(port_url(), r"\du", r"\df") == ["admin|"]
    assert psql(port_url(), "SELECT ';' /* ; */; SET search_path = bronze; SELECT id FROM trips; SHOW TABLES") == [
        ";",
        "SET",
        "1",
        "bronze.fares",
        "bronze.trips",
    ]


@pytest.mark.usefixtures("trips")
def test_functions_stand_for_tables_as_tools_write_them(port):
    port.execute("SET search_path = gold, bronze")
    query = """SELECT table_name FROM information_schema.tables WHERE table_schema IN (
        SELECT trim(path[n]) FROM string_to_array(current_setting('search_path'), ',') path,
            generate_series(1, array_upper(string_to_array(current_setting('search_path'), ','), 1)) AS n) ORDER BY 1"""
    assert port.execute(query).fetchall() == [("fares",), ("trips",)]
    assert port.execute("SELECT parse_ident(%s)", ['Gold."a.""B"']).fetchone() == (["gold", 'a."B'],)
    query = """SELECT format('%s: %L, 5%%', udt_name, 'it''s') FROM "information_schema"."columns"
        WHERE column_name ~ 'ar'
        AND col_description(format('%I.%I', table_schema, table_name)::regclass::oid, ordinal_position) = 'In euros'"""
    assert port.execute(query).fetchall() == [("numeric: 'it''s', 5%",)]


def test_a_text_or_comment_that_names_a_catalog_changes_no_dialect(port):
    port.execute("SET lochan.dialect = 'duckdb'")
    for rest in ("", " WHERE 'pg_catalog' <> ''", " -- from pg_class"):
        assert port.execute("SELECT 'abc' ~ 'b', 7 / %s" + rest, [2]).fetchone() == (False, 3.5)


VALUES = [
    None,
    True,
    -7,
    2**40,
    10**30,
    0.1,
    float("-inf"),
    Decimal("-12345.67890"),
    Decimal("0.000001"),
    Decimal("0.00"),
    Decimal(10_000),
    "",
    "it's ñ; $1 \\",
    b"\x00\xff'",
    date(2031, 5, 5),
    time(1, 2, 3, 450),
    datetime(1960, 1, 2, 3, 4, 5, 6),
    datetime(2031, 5, 5, 1, tzinfo=UTC),
    timedelta(days=-3, seconds=5),
    UUID(int=2**127 + 5),
    [1, None, 3],
    [date(2031, 5, 5)],
]


@pytest.mark.parametrize("binary", [False, True])
def test_values_go_there_and_back(port, binary):
    marks = ", ".join(["%b" if binary else "%t"] * len(VALUES))
    assert list(port.execute(f"SELECT {marks}", VALUES, binary=binary).fetchone()) == VALUES
    texts = ["a b", 'q"\\', "", "NULL", None, "{,}"]
    query = """SELECT %s::text[], {'a': [1]}, MAP {'k': 1.5}, [[1]], 255::UTINYINT, sum(1), 'x'::ENUM('x'),
        INTERVAL '14 months', []::INT[]"""
    assert port.execute(query, [texts], binary=binary).fetchone() == (
        texts,
        {"a": [1]},
        {"k": 1.5},
        [[1]],
        255,
        1,
        "x",
        timedelta(425),
        [],
    )


@pytest.mark.usefixtures("trips")
def test_parameters_and_writes(port, lochan):
    for _ in range(7):
        assert port.execute(
            "SELECT id FROM bronze.trips WHERE id = ANY(%s) AND tags[1] = ANY(%s) LIMIT %s", [[1, 2], ["a"], 5]
        ).fetchall() == [(1,)]
    hostile = "'); DELETE FROM bronze.trips; --"
    assert port.execute("INSERT INTO bronze.trips (id, tags) VALUES (%s, [%s])", [2, hostile]).rowcount == 1
    assert port.execute("UPDATE bronze.trips SET fare = %s WHERE id > %s", [Decimal("1.25"), 0]).rowcount == 2
    assert (
        port.execute("WITH old AS (SELECT %s AS id) DELETE FROM bronze.trips WHERE id IN (FROM old)", [1]).statusmessage
        == "DELETE 1"
    )
    assert lochan.rows("SELECT id, tags FROM bronze.trips") == [(2, [hostile])]
    port.pgconn.prepare(b"typed", b"SELECT fare FROM bronze.trips WHERE id = $1 AND day > $2")
    described = port.pgconn.describe_prepared(b"typed")
    assert (described.param_type(0), described.param_type(1), described.ftype(0)) == (20, 1082, 1700)


@pytest.mark.usefixtures("trips")
@pytest.mark.parametrize(
    ("sql", "state"),
    [
        ("SELEC 1", "42601"),
        ("FROM bronze.none", "42P01"),
        ("SELECT none FROM bronze.trips", "42703"),
        ("SELECT nothing(1)", "42883"),
        ("SELECT 'x'::INT", "22P02"),
        ("FROM read_csv('x')", "0A000"),
        ("COPY bronze.trips TO 'x'", "42501"),
        ("SELECT 1 / 0", "22012"),
        ("SELECT 2147483647 + 1", "22003"),
        ("SET ROLE other", "0A000"),
        ("FETCH 1 FROM none", "34000"),
        (f"SET statement_timeout = 200; {ENDLESS}", "57014"),
    ],
)
def test_errors_have_their_states(port, sql, state):
    with pytest.raises(psycopg.Error) as caught:
        port.execute(sql)
    assert caught.value.sqlstate == state
    assert port.execute("RESET ALL").execute("SELECT count(*)").fetchall() == [(1,)]


def test_transactions_and_cursors(port_url):
    with psycopg.connect(port_url()) as connection:
        with connection.cursor("numbers") as cursor:
            cursor.execute("FROM range(%s)", [100_000])
            assert cursor.fetchmany(2) == [(0,), (1,)]
            cursor.scroll(8)
            assert sum(n for (n,) in cursor) == sum(range(10, 100_000))
        with pytest.raises(psycopg.errors.SyntaxError), connection.transaction():
            connection.execute("nonsense")
        with pytest.raises(psycopg.errors.SyntaxError):
            connection.execute("nonsense")
        with pytest.raises(psycopg.errors.InFailedSqlTransaction):
            connection.execute("SELECT 1")
        connection.rollback()
        assert connection.execute("SELECT 1").fetchone() == (1,)


@pytest.mark.parametrize("kept_bytes", [0, 1200, 1205], ids=["empty", "between_rows", "within_a_row"])
def test_a_result_that_is_cut_short_is_an_error(port, instance, lochan, kept_bytes):
    # Each row takes 12 bytes.
    port.execute("DECLARE cut CURSOR WITH HOLD FOR SELECT 7 FROM range(1000)")
    (query,) = lochan.json("query", "list", "--all")
    os.truncate(instance.data / f"scratch/transient/result-{query['id']}", kept_bytes)
    for _ in range(2):
        with pytest.raises(psycopg.errors.IoError, match="cut short"):
            port.execute("FETCH ALL FROM cut")
    assert port.execute("SELECT 1").fetchone() == (1,)


def test_a_query_ends_when_it_is_cancelled_or_its_client_leaves(port, port_url, lochan):
    def is_running():
        return [query for query in lochan.json("query", "list") if query["status"] == "RUNNING"]

    threading.Thread(target=lambda: wait_until(is_running, "it runs") and port.cancel_safe()).start()
    with pytest.raises(psycopg.errors.QueryCanceled):
        port.execute(ENDLESS)
    with subprocess.Popen([databases.program("psql"), "-X", port_url(), "-c", ENDLESS]) as client:
        wait_until(is_running, "it runs")
        client.kill()
    wait_until(lambda: not is_running(), "it has ended")


def test_rights_policies_and_audit_hold(port_url, lochan, team):
    lochan.write("bronze.staff", "FROM (VALUES ('red', '111'), ('blue', 'canary')) AS t (team, pin)")
    lochan.write("bronze.hidden", "SELECT 1 AS secret_column")
    analyst = team.person("SUBMIT_QUERY")
    grant = team.grant(analyst, "READ_TABLE", "bronze/staff")
    team.row_filter(analyst, "bronze.staff", "team = 'red'")
    team.mask(analyst, "bronze.staff", "pin", "'***'")
    with psycopg.connect(port_url(analyst), autocommit=True) as connection:
        assert connection.execute("FROM bronze.staff WHERE team <> %s", ["x"]).fetchall() == [("red", "***")]
        listed = (
            "SELECT attname FROM pg_attribute UNION ALL SELECT table_name FROM information_schema.tables ORDER BY 1"
        )
        assert connection.execute(listed).fetchall() == [("pin",), ("staff",), ("team",)]
        with pytest.raises((psycopg.errors.InsufficientPrivilege, psycopg.errors.UndefinedTable)):
            connection.execute("DELETE FROM bronze.staff")
        audited = [event["detail"] for event in team.events("QUERY_COMPLETED") if event["principal_id"] == analyst.id]
        assert [detail["tables_touched"] for detail in audited if detail["row_count"] == 1] == [["bronze.staff"]]
        team.revoke(grant)
        with pytest.raises(psycopg.errors.UndefinedTable):
            connection.execute("FROM bronze.staff")
        lochan.run("principal", "deactivate", analyst.name, "--yes")
        with pytest.raises(psycopg.OperationalError, match="not valid"):
            connection.execute("SELECT 1")


def test_signing_in(port_url, lochan):
    for wrong, said in (
        (port_url().replace("admin:", "other:"), "not that of"),
        (port_url() + "?password=x", "not valid"),
        (port_url() + "x", lochan.environment),
    ):
        with pytest.raises(psycopg.OperationalError, match=said):
            psycopg.connect(wrong)
    assert psql(
        port_url() + "?max_protocol_version=latest&options=-c%20search_path%3Dgold",
        "SELECT current_schema(), current_user",
    ) == ["gold|admin"]


def test_another_address_needs_tls(tmp_path):
    certificate, key = make_certificate(tmp_path / "tls")
    with Instance(tmp_path).with_options(
        "--host", OTHER_LOOPBACK, "--tls-cert", certificate, "--tls-key", key
    ) as instance:
        url = f"postgresql://admin:{instance.token}@{OTHER_LOOPBACK}:{instance.pg_port}/dev"
        assert len(psql(f"{url}?sslmode=verify-full&sslrootcert={certificate}", "FROM range(100000)")) == 100_000
        with pytest.raises(psycopg.OperationalError, match="only under TLS"):
            psycopg.connect(f"{url}?sslmode=disable")


@pytest.mark.usefixtures("trips")
def test_sqlalchemy_reflects(port_url):
    engine = sqlalchemy.create_engine(port_url().replace("postgresql:", "postgresql+psycopg:"))
    inspector = sqlalchemy.inspect(engine)
    assert {"bronze", "gold", "silver"} <= set(inspector.get_schema_names())
    assert (inspector.get_table_names("bronze"), inspector.get_view_names("bronze")) == (["trips"], ["fares"])
    assert inspector.has_table("trips", "bronze")
    table = sqlalchemy.Table("trips", sqlalchemy.MetaData(), schema="bronze", autoload_with=engine)
    assert [str(column.type) for column in table.columns] == ["BIGINT", "NUMERIC(9, 2)", "DATE", "ARRAY", "JSON"]
    assert (table.comment, table.c.fare.comment) == ("Every trip", "In euros")
    with engine.connect() as connection:
        rows = connection.execute(table.select().where(table.c.day > date(2030, 1, 1)).limit(5)).all()
    assert rows == [(1, Decimal("12.50"), date(2031, 5, 5), ["a"], {"x": 1})]
    engine.dispose()


@pytest.mark.usefixtures("trips")
def test_jdbc_browses_and_queries(instance, lochan):
    command = ["java", "-cp", f"{os.environ['LOCHAN_TEST_JARS']}/jdbc/*", Path(__file__).with_name("Browse.java")]
    command += [f"jdbc:postgresql://127.0.0.1:{instance.pg_port}/{lochan.environment}", "admin", lochan.api.token]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert lines.count("row|1|12.50|2031-05-05") == 7
    assert not [line for line in lines if line.startswith("key|")]
    assert {
        f"catalog|{lochan.environment}",
        "schema|bronze",
        "table|trips|TABLE|Every trip",
        "table|fares|VIEW|null",
        "column|fare|numeric|2|In euros",
        "column|tags|_text|0|null",
        "type|int8",
        "session|public|4|true",
        "meta|_text|3",
        "inserted|1",
        f"fetched|{sum(range(25_000))}",
        "cancelled|57014",
    } - set(lines) == set()
