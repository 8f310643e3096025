"""Transactions and DDL on the PostgreSQL port."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg import errors

from harness import wait_until


@pytest.fixture
def accounts(port):
    port.execute("CREATE TABLE a (id int, balance numeric(9,2)); INSERT INTO a VALUES (1, 100), (2, 100)")
    port.execute("CREATE TABLE b AS SELECT * FROM a")


@pytest.fixture
def other(port_url):
    """A connection as psycopg makes it by default, with a transaction from its first statement on."""
    with psycopg.connect(port_url()) as opened:
        yield opened


def total(connection, table="a"):
    return connection.execute(f"SELECT sum(balance) FROM {table}").fetchone()[0]


def tables(connection):
    query = (
        "SELECT table_schema || '.' || table_name FROM information_schema.tables WHERE table_schema !~ '^(pg_c|info)'"
    )
    return sorted(name for (name,) in connection.execute(query))


@pytest.mark.usefixtures("accounts")
def test_all_reads_see_one_moment_and_the_own_writes(port, other, lochan):
    assert total(other) == 200
    port.execute("UPDATE b SET balance = 0; CREATE TABLE later (n int)")
    other.execute("INSERT INTO a VALUES (3, 5)")
    other.execute("CREATE SCHEMA own; CREATE TABLE own.c AS SELECT * FROM a")
    assert (total(other), total(other, "b"), total(other, "own.c")) == (205, 200, 205)
    assert tables(other) == ["own.c", "public.a", "public.b"]
    assert (total(port), tables(port)) == (200, ["public.a", "public.b", "public.later"])
    assert "own" not in lochan.run("ns", "list").stdout
    assert not lochan.json("query", "list")
    other.commit()
    assert (total(port), total(port, "b"), total(port, "own.c")) == (205, 0, 205)


@pytest.mark.usefixtures("accounts")
def test_a_message_or_a_batch_is_all_or_nothing(port):
    with pytest.raises(errors.InvalidTextRepresentation):
        port.execute("DELETE FROM a; INSERT INTO a VALUES ('oops', 1)")
    with pytest.raises(errors.InvalidTextRepresentation):
        port.cursor().executemany("INSERT INTO a VALUES (%s, 1)", [["3"], ["4"], ["oops"]])
    with pytest.raises(errors.DivisionByZero):
        port.execute("SET TIME ZONE 'Asia/Tokyo'; DROP TABLE a; SELECT 1 / 0")
    assert (total(port), port.execute("SHOW timezone").fetchone()) == (200, ("UTC",))
    port.cursor().executemany("INSERT INTO a VALUES (%s, 1)", [["3"], ["4"]])
    assert total(port) == 202


@pytest.mark.usefixtures("accounts")
@pytest.mark.parametrize("change", ["UPDATE a SET balance = 7", "DROP TABLE a", "ALTER TABLE a RENAME TO c"])
def test_the_second_to_change_a_table_fails_whole(port, other, change):
    other.execute("UPDATE b SET balance = 1; UPDATE a SET balance = 1")
    port.execute(change)
    with pytest.raises(errors.SerializationFailure, match=r"public\.a"):
        other.commit()
    assert total(other, "b") == 200


@pytest.mark.usefixtures("accounts")
def test_transactions_that_only_insert_do_not_conflict(port, other, lochan):
    other.execute("INSERT INTO a VALUES (3, 1); INSERT INTO a VALUES (4, 2); UPDATE b SET balance = 0")
    port.execute("UPDATE a SET balance = 10")
    lochan.run("table", "maintain", "public.a")
    other.commit()
    lochan.run("table", "maintain", "public.a", "--keep-days", 0, "--keep-last", 1)
    assert (total(port), total(port, "b")) == (23, 0)
    other.execute("INSERT INTO a VALUES (5, 1)")
    port.execute("ALTER TABLE a DROP COLUMN balance")
    with pytest.raises(errors.SerializationFailure):
        other.commit()


@pytest.mark.usefixtures("accounts")
@pytest.mark.parametrize(
    ("reading", "conflicts"),
    [
        ("SELECT * FROM a", False),
        ("SELECT * FROM a FOR UPDATE", True),
        ("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; SELECT * FROM a", True),
    ],
)
def test_what_was_read_is_checked_where_that_was_asked(port, other, reading, conflicts):
    other.execute(reading)
    other.execute("DELETE FROM b")
    port.execute("DELETE FROM a")
    assert bool(other.pgconn.exec_(b"COMMIT").error_message) == conflicts
    assert total(port, "b") == (200 if conflicts else None)


@pytest.mark.usefixtures("accounts")
def test_many_clients_insert_at_once(port_url, port):
    def insert(in_transactions):
        with psycopg.connect(port_url(), autocommit=not in_transactions) as own:
            for _ in range(10):
                own.execute("INSERT INTO a VALUES (0, 1)")
                own.commit()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(insert, [True] * 5 + [False]))
    assert total(port) == 260


@pytest.mark.usefixtures("accounts")
def test_transfers_keep_the_total(port_url, port):
    def transfer():
        with psycopg.connect(port_url(), autocommit=True) as own:
            done = 0
            while done < 5:
                result = own.pgconn.exec_(b"UPDATE a SET balance = balance - 1; UPDATE b SET balance = balance + 1")
                assert not result.error_message or result.error_field(psycopg.pq.DiagnosticField.SQLSTATE) == b"40001"
                done += not result.error_message

    writers = [threading.Thread(target=transfer) for _ in range(3)]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        with port.transaction():
            assert total(port) + total(port, "b") == 400
    assert (total(port), total(port, "b")) == (170, 230)


STEPS = [
    *(
        "BEGIN",
        "BEGIN",
        "COMMIT",
        "ROLLBACK",
        "SAVEPOINT {s}",
        "SAVEPOINT {s}",
        "ROLLBACK TO {s}",
        "ROLLBACK TO {s}",
        "RELEASE {s}",
    ),
    *("CREATE TABLE {t} (n int)", "CREATE TABLE IF NOT EXISTS {t} AS SELECT {n} AS n", "DROP TABLE IF EXISTS {t}"),
    *("INSERT INTO {t} VALUES ({n})", "INSERT INTO {t} VALUES ({n}); INSERT INTO {u} SELECT {n}", "TRUNCATE {t}"),
    *("UPDATE {t} SET n = n + {n}", "DELETE FROM {t} WHERE n % 2 = 0", "ALTER TABLE {t} RENAME TO {name}"),
    *(
        "DROP TABLE IF EXISTS x, y CASCADE",
        "TRUNCATE x, side.x",
        "ALTER TABLE {t} ADD m int, DROP IF EXISTS m",
        "COMMENT ON TABLE {t} IS '{n}'",
    ),
    *("CREATE SCHEMA side", "DROP SCHEMA side CASCADE", "SET application_name = '{n}'", "SELECT 1 / {n}"),
]


@pytest.mark.parametrize("seed", [1, 2])
def test_random_transactions_leave_what_postgres_has(port, postgres, seed):
    def state(connection):
        if connection.info.transaction_status == psycopg.pq.TransactionStatus.INERROR:
            return "failed"
        query = "SELECT array_agg(n ORDER BY n), obj_description('{0}'::regclass) FROM {0}"
        rows = {name: connection.execute(query.format(name)).fetchall() for name in tables(connection)}
        return connection.info.transaction_status, connection.execute("SHOW application_name").fetchone(), rows

    rng = random.Random(seed)
    names = ["x", "y", "side.x"]
    done = []
    with psycopg.connect(postgres.url, autocommit=True, prepare_threshold=None) as theirs:
        port.prepare_threshold = None
        for _ in range(200):
            step = "ROLLBACK TO s" if state(theirs) == "failed" and rng.random() < 0.4 else rng.choice(STEPS)
            step = "ROLLBACK" if state(theirs) == "failed" and rng.random() < 0.3 else step
            table = rng.choice(names)
            words = {"t": table, "u": rng.choice(names), "name": "x" if table == "y" else "y", "s": rng.choice("ssp")}
            done.append(step.format(n=rng.randrange(9), **words))
            failures = [bool(each.pgconn.exec_(done[-1].encode()).error_message) for each in (port, theirs)]
            assert (failures[0], state(port)) == (failures[1], state(theirs)), "\n".join(done[-20:])


@pytest.mark.usefixtures("accounts")
def test_a_savepoint_outlasts_maintenance(other, lochan):
    other.execute("INSERT INTO a VALUES (3, 1); SAVEPOINT s; DELETE FROM a; INSERT INTO a VALUES (4, 50)")
    erasing = lochan.run("table", "maintain", "public.a", "--keep-days", 0, "--keep-last", 1, code=1)
    assert "Not erased" in erasing.stdout + erasing.stderr
    other.execute("ROLLBACK TO s")
    other.commit()
    other.execute("INSERT INTO a VALUES (5, 7); UPDATE a SET balance = 0")
    other.rollback()
    lochan.run("table", "maintain", "public.a", "--keep-days", 0, "--keep-last", 1)
    assert total(other) == 201


@pytest.mark.usefixtures("accounts")
def test_a_lost_connection_leaves_nothing(port, port_url, team):
    lost = psycopg.connect(port_url())
    lost.execute("DELETE FROM a; CREATE SCHEMA gone; CREATE TABLE gone.t (n int)")
    lost.pgconn.finish()
    wait_until(lambda: team.events("TRANSACTION_ROLLED_BACK"), "it is rolled back")
    assert (total(port), tables(port)) == (200, ["public.a", "public.b"])
    port.execute("CREATE SCHEMA gone")


@pytest.mark.usefixtures("accounts")
def test_a_transaction_on_a_branch_stays_there(port, port_url, lochan):
    lochan.run("branch", "create", "trial")
    with (
        psycopg.connect(port_url() + "%40trial", autocommit=True) as first,
        psycopg.connect(port_url() + "%40trial") as second,
    ):
        assert total(second) == 200
        first.execute("DELETE FROM a; DROP TABLE b")
        assert (total(second), total(second, "b"), tables(second)) == (200, 200, ["public.a", "public.b"])
        second.execute("CREATE TABLE c AS SELECT * FROM b")
        second.commit()
        assert (total(first), tables(first)) == (None, ["public.a", "public.c"])
    assert (total(port), tables(port)) == (200, ["public.a", "public.b"])


@pytest.mark.usefixtures("accounts")
def test_a_temporary_table_never_means_a_lasting_one(port, other):
    with pytest.raises(errors.FeatureNotSupported, match="BEGIN"):
        port.execute("CREATE TEMP TABLE a (n int)")
    other.execute("CREATE TEMP TABLE a AS SELECT 9 AS id, 1 AS balance; INSERT INTO b SELECT * FROM a")
    other.commit()
    with pytest.raises(errors.UndefinedTable):
        other.execute("DELETE FROM a")
    assert (total(port), total(port, "b"), tables(port)) == (200, 201, ["public.a", "public.b"])


@pytest.mark.usefixtures("accounts")
def test_rights_policies_and_protection_hold_in_a_transaction(port, port_url, lochan, team):
    analyst = team.person("SUBMIT_QUERY")
    team.grant(analyst, "READ_TABLE", "public")
    with psycopg.connect(port_url(analyst)) as theirs:
        assert total(theirs) == 200
        team.row_filter(analyst, "public.a", "id = 1")
        assert total(theirs) == 100
        for change in (
            "DROP TABLE a",
            "DELETE FROM a",
            "DROP SCHEMA public CASCADE",
            "CREATE SCHEMA s",
            "CREATE VIEW v AS SELECT 1",
        ):
            with pytest.raises((errors.InsufficientPrivilege, errors.UndefinedTable)), theirs.transaction():
                theirs.execute(change)
        port.execute("ALTER TABLE b ADD COLUMN secret text")
        team.mask(analyst, "public.b", "secret", "'***'")
        with pytest.raises(errors.InsufficientPrivilege, match="newer than this transaction"):
            total(theirs, "b")
    with pytest.raises(errors.InsufficientPrivilege, match="row filters"):
        port.execute("DROP TABLE a; CREATE TABLE a AS SELECT * FROM b")
    port.execute("BEGIN; DELETE FROM b")
    lochan.run("env", "protect", lochan.environment)
    with pytest.raises(errors.InsufficientPrivilege, match="protected"):
        port.execute("COMMIT")
    assert (total(port), total(port, "b")) == (200, 200)


@pytest.mark.usefixtures("accounts")
def test_a_view_keeps_its_dialect(port, lochan):
    query = "SELECT 7 / 2 AS half, sum(balance) / 3 AS third, 'ab' ~ 'a' AS found FROM public.a"
    port.execute(f"CREATE VIEW theirs AS {query}")
    lochan.run("sql", f"CREATE VIEW public.ours AS {query}")
    for read in (lochan.rows, lambda sql: port.execute(sql).fetchall()):
        assert read("SELECT half, round(third, 2)::float8, found FROM public.theirs") == [(3, 66.67, True)]
        assert read("SELECT half, found FROM public.ours") == [(3.5, False)]
