"""INSERT, UPDATE, DELETE, MERGE, CREATE TABLE and ALTER TABLE."""

import random
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from harness import table_path

pytestmark = pytest.mark.tables

STOCK = "CREATE TABLE bronze.t (id BIGINT NOT NULL, name VARCHAR, price DECIMAL(8, 2))"
ROWS = "INSERT INTO bronze.t VALUES (1, 'nail', 0.10), (2, 'bolt', 0.25), (3, NULL, DEFAULT)"
NEWS = "CREATE TABLE silver.t AS FROM (VALUES (2, 'big bolt', 0.5), (4, 'nut', 0.05)) AS v (id, name, price)"


@pytest.fixture
def stock(api):
    for statement in (STOCK, ROWS, NEWS):
        api.execute(statement)


def reference(*statements):
    connection = duckdb.connect()
    for statement in ("CREATE SCHEMA bronze", "CREATE SCHEMA silver", *statements):
        connection.execute(statement)
    return connection


STATEMENTS = [
    "INSERT INTO bronze.t (name, id) VALUES ('a', '7'), (8, 8)",
    "INSERT INTO bronze.t BY NAME SELECT 'x' AS name, 9 AS id",
    "WITH more AS (FROM silver.t) INSERT INTO bronze.t SELECT id + 10, name, price / 3 FROM more",
    "INSERT INTO bronze.t FROM bronze.t",
    "UPDATE bronze.t SET price = price * 1.17, name = upper(name) WHERE id < 3",
    "UPDATE bronze.t SET id = id + 1, name = id::VARCHAR",
    "UPDATE bronze.t AS old SET name = new.name FROM silver.t AS new WHERE new.id = old.id",
    "UPDATE bronze.t SET price = (SELECT max(price) FROM bronze.t) WHERE price IS NULL",
    "UPDATE bronze.t SET name = 'none' WHERE false",
    "DELETE FROM bronze.t WHERE name LIKE 'n%'",
    "DELETE FROM bronze.t USING silver.t AS s, range(3) WHERE s.id = bronze.t.id",
    "DELETE FROM bronze.t WHERE id NOT IN (SELECT id FROM silver.t)",
    "TRUNCATE bronze.t",
    "MERGE INTO bronze.t USING silver.t AS s USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
    "MERGE INTO bronze.t AS t USING silver.t AS s ON t.id = s.id WHEN MATCHED AND s.price > 1 THEN DELETE "
    "WHEN MATCHED THEN UPDATE SET price = t.price + s.price "
    "WHEN NOT MATCHED THEN INSERT (id, name) VALUES (s.id, s.name)",
    "MERGE INTO bronze.t AS t USING (SELECT 2 AS id) AS s ON t.id = s.id WHEN MATCHED THEN DO NOTHING "
    "WHEN NOT MATCHED BY SOURCE AND t.id = 1 THEN DELETE WHEN NOT MATCHED BY SOURCE THEN UPDATE SET name = 'gone'",
    "MERGE INTO bronze.t AS t USING (SELECT 5 AS id, 'pin' AS name) AS s ON t.id = s.id "
    "WHEN NOT MATCHED THEN INSERT BY NAME WHEN NOT MATCHED BY SOURCE THEN DELETE",
    "MERGE INTO bronze.t USING silver.t AS s USING (id) WHEN MATCHED AND s.name <> 'random()' THEN DELETE",
    'MERGE INTO bronze.t USING (SELECT 1 AS id, true AS "uuid()") AS s USING (id) '
    'WHEN MATCHED AND s."uuid()" THEN DELETE',
    "CREATE OR REPLACE TABLE bronze.t AS SELECT id * 2 AS twice FROM bronze.t",
    "CREATE TABLE IF NOT EXISTS bronze.t AS SELECT 1 AS n",
    "ALTER TABLE bronze.t ADD COLUMN tags VARCHAR[]",
    "ALTER TABLE bronze.t DROP COLUMN name",
    "ALTER TABLE bronze.t RENAME COLUMN name TO label",
    "ALTER TABLE bronze.t ALTER price TYPE DECIMAL(20, 2)",
    "ALTER TABLE bronze.t ADD COLUMN IF NOT EXISTS name INTEGER",
    "ALTER TABLE IF EXISTS bronze.absent DROP COLUMN n",
]


@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_statement_does_what_it_does_in_duckdb(api, stock, statement):
    api.execute(statement)
    everything = "SELECT t::VARCHAR FROM bronze.t AS t ORDER BY ALL"
    expected = reference(STOCK, ROWS, NEWS, statement).sql(everything).fetchall()
    assert api.rows(everything) == expected
    assert api.column("SELECT count(*) FROM bronze.t") == [len(expected)]
    assert api.call("GET", table_path("bronze.t"))["row_count"] == len(expected)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("INSERT INTO bronze.t VALUES (NULL, 'a', 1)", "required"),
        ("INSERT INTO bronze.t VALUES (1)", "1 value for 3 columns"),
        ("INSERT INTO bronze.t (id, nme) VALUES (1, 'a')", "no column 'nme'"),
        ("INSERT INTO bronze.t SELECT range, '', 1 / (range < 5000)::INT FROM range(6000)", "Conversion"),
        ("INSERT INTO bronze.t FROM read_csv('x.csv')", "not allowed"),
        ("INSERT INTO bronze.absent VALUES (1)", "no table"),
        ("INSERT INTO t VALUES (1)", "no namespace"),
        ("INSERT INTO bronze.t (id) VALUES (1) ON CONFLICT DO NOTHING", "ON CONFLICT"),
        ("UPDATE bronze.t SET name = current_setting('threads')", "not allowed"),
        ("UPDATE bronze.t SET name = range::VARCHAR FROM range(2)", "more than one row"),
        ("DELETE FROM bronze.t RETURNING id", "RETURNING"),
        (
            "MERGE INTO bronze.t USING (SELECT 1 AS id FROM range(2)) USING (id) WHEN MATCHED THEN UPDATE SET id = 1",
            "more than one",
        ),
        ("MERGE INTO bronze.t USING silver.t AS s USING (id) WHEN MATCHED THEN ERROR 'twice'", "twice"),
        ("MERGE INTO bronze.t USING silver.t AS s USING (id) WHEN MATCHED AND random() < 0.5 THEN DELETE", "random"),
        ("MERGE INTO bronze.t USING silver.t USING (id) WHEN MATCHED AND (SELECT uuid()) > '' THEN DELETE", "random"),
        (
            "MERGE INTO bronze.t USING silver.t AS s USING (id) "
            "WHEN MATCHED AND s.id IN (FROM range(9) USING SAMPLE 1) THEN DELETE",
            "random",
        ),
        ("CREATE TABLE bronze.t AS SELECT 1 AS n", "already exists"),
        ("CREATE TABLE bronze.u (id INT PRIMARY KEY)", "constraint"),
        ("ALTER TABLE bronze.t ALTER id TYPE INTEGER", "cannot change from long to int"),
        ("ALTER TABLE bronze.t ALTER price TYPE DECIMAL(20, 2) USING price * 2", "USING"),
        ("ALTER TABLE bronze.t ADD COLUMN n INT DEFAULT 1", "default"),
        ("ALTER TABLE bronze.t RENAME COLUMN name TO ID", "twice"),
        ("EXPLAIN ANALYZE DELETE FROM bronze.t", "not allowed"),
        ("DROP VIEW bronze.t", "not a view"),
    ],
)
def test_a_statement_that_fails_leaves_nothing(api, files, stock, statement, words):
    before = files.below(files.root)
    assert words in api.failure(statement)["error_message"]
    assert files.below(files.root) == before


def test_a_bare_name_in_a_merge_means_the_side_that_has_a_row(api, stock):
    api.execute(
        "MERGE INTO bronze.t AS t USING silver.t AS s ON t.id = s.id WHEN NOT MATCHED THEN INSERT (id) VALUES (id) "
        "WHEN NOT MATCHED BY SOURCE AND id = 1 THEN DELETE"
    )
    assert api.column("SELECT id FROM bronze.t ORDER BY id") == [2, 3, 4]


def test_the_command_reports_what_changed(lochan, stock):
    merge = "MERGE INTO bronze.t USING silver.t AS s USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"
    assert "1 inserted, 1 updated, 0 deleted" in lochan.run("sql", merge).stdout
    status = lochan.sql("DELETE FROM bronze.t WHERE id > 2")
    assert (status["write_mode"], status["target"], status["rows_written"]) == ("delete", "bronze.t", 2)
    assert status["snapshot_id"] == lochan.table("bronze.t")["snapshot_id"]
    assert "not allowed" in lochan.sql_error("DELETE FROM bronze.t", "--into", "gold.t", "--mode", "create")


def test_a_column_made_anew_does_not_show_the_old_ones_values(api, stock):
    api.execute("ALTER TABLE bronze.t DROP COLUMN name")
    api.execute("ALTER TABLE bronze.t ADD COLUMN name STRUCT(first VARCHAR)")
    api.execute("UPDATE bronze.t SET name = {first: 'a'} WHERE id = 1")
    api.execute("ALTER TABLE bronze.t ADD COLUMN name.last VARCHAR")
    api.execute("ALTER TABLE bronze.t RENAME name.first TO given")
    api.execute("ALTER TABLE bronze.t RENAME TO u")
    assert api.column("SELECT name FROM bronze.u ORDER BY id") == [{"given": "a", "last": None}, None, None]


@pytest.mark.parametrize("layout", ["", "PARTITIONED BY (bucket(3, k)) SORTED BY (v)"])
def test_random_changes_over_many_row_groups_match_duckdb(api, layout):
    chance, start = random.Random(4), "AS SELECT range AS k, range % 1000 AS v FROM range(300000)"
    expected = reference(f"CREATE TABLE bronze.t {start}")
    api.execute(f"CREATE TABLE bronze.t {layout} {start}")
    for step in range(12):
        low, modulus = chance.randrange(300_000), chance.randrange(2, 50)
        rows = f"k BETWEEN {low} AND {low + chance.choice([10, 5000, 150_000])} AND k % {modulus} = 0"
        source = f"(SELECT range AS k, {step} AS v FROM range({low}, 310000, {modulus * 20})) AS s"
        statement = chance.choice(
            [
                f"DELETE FROM bronze.t WHERE {rows}",
                f"UPDATE bronze.t SET v = v + {step} WHERE {rows}",
                f"MERGE INTO bronze.t USING {source} USING (k) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
            ]
        )
        api.execute(statement)
        expected.execute(statement)
        if step % 5 == 4:
            api.maintain("bronze.t")
        for query in (
            "SELECT count(*), sum(hash(k, v) % 1000003) FROM bronze.t",
            f"SELECT count(*), max(v) FROM bronze.t WHERE k >= {low}",
            "SELECT k, v FROM bronze.t ORDER BY k DESC LIMIT 3",
        ):
            assert api.rows(query) == expected.sql(query).fetchall(), statement


def test_no_update_is_lost_among_many_writers(api):
    api.execute("CREATE TABLE bronze.t AS SELECT 0 AS id, 0 AS n")
    statements = ["UPDATE bronze.t SET n = n + 1 WHERE id = 0", "INSERT INTO bronze.t VALUES (1, 0)"] * 20
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(api.execute, statements))
    assert api.rows("SELECT id, count(*), sum(n) FROM bronze.t GROUP BY id ORDER BY id") == [(0, 1, 20), (1, 20, 0)]


def test_a_merge_casts_only_the_rows_that_it_adds(api, stock):
    """The name has the table's type, and the price does not."""
    api.execute(
        "MERGE INTO bronze.t USING (VALUES (1, 'gone', 'none'), (2, 'big bolt', '0.5'), (4, 'nut', '2')) "
        "AS s (id, name, price) USING (id) "
        "WHEN MATCHED AND s.name = 'gone' THEN DELETE WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"
    )
    found = api.rows("SELECT id, name, price::VARCHAR FROM bronze.t ORDER BY id")
    assert found == [(2, "big bolt", "0.50"), (3, None, None), (4, "nut", "2.00")]


def test_racing_merges_insert_a_key_once(api):
    api.execute("CREATE TABLE bronze.t (id INT)")
    merge = "MERGE INTO bronze.t USING (SELECT 1 AS id) AS s USING (id) WHEN NOT MATCHED THEN INSERT"
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(api.execute, [merge] * 8))
    assert api.column("FROM bronze.t") == [1]


def test_changes_obey_grants_policies_and_protection(team, stock):
    person = team.person("SUBMIT_QUERY")
    assert "no table" in person.api.failure("DELETE FROM bronze.t")["error_message"]
    team.grant(person, "WRITE_TABLE", "bronze/t")
    person.api.execute("INSERT INTO bronze.t (id) VALUES (5)")
    assert "no table" in person.api.failure("DELETE FROM bronze.t")["error_message"]
    team.grant(person, "READ_TABLE", "bronze")
    assert "CREATE_TABLE" in person.api.failure("CREATE TABLE bronze.u (n INT)")["error_message"]
    assert "DROP_TABLE" in person.api.failure("ALTER TABLE bronze.t RENAME TO u")["error_message"]

    mask = team.mask(person, "bronze.t", "name", "'***'")
    for statement in ("UPDATE bronze.t SET price = 1", "DELETE FROM bronze.t", "ALTER TABLE bronze.t DROP name"):
        assert "applies to the writer" in person.api.failure(statement)["error_message"]
    team.api.execute("ALTER TABLE bronze.t RENAME name TO label")
    assert set(person.api.column("SELECT label FROM bronze.t")) == {"***"}
    team.revoke(mask)

    team.api.call("PATCH", "", {"is_protected": True})
    assert "protected" in team.api.failure("DELETE FROM bronze.t")["error_message"]
    team.admin.run("sql", "DELETE FROM bronze.t", "--break-glass", "--reason", "Removing a bad load")
    assert len(team.events("BREAK_GLASS_WRITE", environment=team.environment)) == 1
    assert team.events("TABLE_WRITE", environment=team.environment)[0]["detail"]["operation"] == "delete"
