"""`lochan ingest` and `sources`, from SQLite files. tests/outside has the database servers."""

import json
from datetime import UTC, date, datetime

import pytest

from harness import asset
from harness.databases import SqliteFile

pytestmark = pytest.mark.tables

ORDERS = """CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT, changed DATETIME);
INSERT INTO orders VALUES (1, 'tea', '2020-01-01 10:00:00'), (2, 'jam', '2020-01-02T10:00:00');"""


def items(lochan, table="bronze.orders"):
    return lochan.rows(f"SELECT id, item FROM {table} ORDER BY ALL")


def test_a_database_is_copied_and_copied_again(lochan, sqlite, ingest):
    sqlite.run(ORDERS + "CREATE TABLE empty (n INT); CREATE VIEW cheap AS SELECT id, item FROM orders WHERE id = 1")
    assert {name: table["rows"] for name, table in ingest(sqlite, "--verify").items()} == {
        "orders": 2,
        "empty": 0,
        "cheap": 1,
    }
    assert lochan.column_types("bronze.empty") == {"n": "long"}
    sqlite.run("DELETE FROM orders WHERE id = 1")
    shown = lochan.run("ingest", sqlite.url, "--into", "bronze", "--include", "ord%, none", "--exclude", "cheap").stdout
    assert "bronze.orders" in shown
    assert items(lochan) == [(2, "jam")]
    assert items(lochan, "bronze.cheap") == [(1, "tea")]


def test_a_column_gets_a_type_that_holds_all_its_values(syncing, sqlite, exported):
    sqlite.run("""
        CREATE TABLE t (id INT, mixed INT, wide NUMERIC, real REAL, flag BOOLEAN, day DATE, zoned TIMESTAMP,
        odd DATE, bytes TEXT, price DECIMAL(8, 2));
        INSERT INTO t VALUES (1, 7, 9007199254740993, 0.1, 1, '1969-12-31', '2020-01-01 05:30:00+05:30',
        '01/02/2020', 'a', 2),
                             (2, 'x', 0.30000000000000004, 1e300, 0, NULL, '2020-01-01T00:00:00.25Z',
                             '2020-01-01', x'ff00', 2.5)""")
    syncing.create(sqlite.entry, "--verify")
    syncing.run()
    midnight = datetime(2020, 1, 1, tzinfo=UTC)
    assert exported("t") == [
        (1, "7", "9007199254740993", 0.1, True, date(1969, 12, 31), midnight, "01/02/2020", b"a", 2.0),
        (
            2,
            "x",
            "0.30000000000000004",
            1e300,
            False,
            None,
            midnight.replace(microsecond=250000),
            "2020-01-01",
            b"\xff\0",
            2.5,
        ),
    ]


def test_any_name_gets_a_table_of_its_own(lochan, sqlite, ingest):
    names = ["a.b", "a/b", 'x""; DROP TABLE y', "größe"]
    sqlite.run(
        "".join(
            f'CREATE TABLE "{name}" ("select", "a ""b"); INSERT INTO "{name}" VALUES ({i}, 0);'
            for i, name in enumerate(names)
        )
    )
    tables = ingest(sqlite)
    for number, name in enumerate(names):
        stored = tables[name.replace('""', '"')]["table"].partition(".")[2]
        assert lochan.rows(f'SELECT "select", "a ""b" FROM bronze."{stored}"') == [(number, 0)]


def test_an_append_takes_ties_and_rows_without_a_cursor_once(lochan, sqlite, ingest):
    sqlite.run(ORDERS)
    spec = ("--incremental", "orders:changed")
    assert ingest(sqlite, *spec)["orders"]["mode"] == "baseline"
    sqlite.run(
        "INSERT INTO orders VALUES (3, 'tie', '2020-01-02 10:00:00'), (4, 'none', NULL); "
        "DELETE FROM orders WHERE id = 1"
    )
    report = ingest(sqlite, *spec, "--verify")["orders"]
    assert (report["mode"], report["rows_read"], report["rows"], report["null_cursors"]) == ("incremental", 3, 2, 1)
    snapshots = lochan.snapshots("bronze.orders")
    assert "NULL cursor" in lochan.run("ingest", sqlite.url, "--into", "bronze", *spec).stderr
    assert lochan.snapshots("bronze.orders") == snapshots
    assert items(lochan) == [(1, "tea"), (2, "jam"), (3, "tie"), (4, "none")]


def test_equal_rows_without_a_key_are_counted(lochan, sqlite, ingest):
    sqlite.run("CREATE TABLE log (day DATE, what TEXT)")
    for count in range(1, 4):
        sqlite.run("INSERT INTO log (day, what) VALUES ('2020-01-01', 'same')")
        if count == 2:
            sqlite.run("ALTER TABLE log ADD COLUMN later INT DEFAULT 5")
        ingest(sqlite, "--incremental", "log:day")
        assert lochan.value("SELECT count(*) FROM bronze.log") == count


def test_an_upsert_sees_a_second_change_at_the_watermark(lochan, sqlite, ingest):
    sqlite.run(ORDERS)
    spec = ("--incremental", "main.orders:changed:datetime:e!upsert")
    ingest(sqlite, *spec)
    sqlite.run("UPDATE orders SET item = 'honey' WHERE id = 2; INSERT INTO orders VALUES (3, 'oats', '2020-01-03')")
    assert ingest(sqlite, *spec)["orders"]["rows"] == 2
    assert ingest(sqlite, *spec)["orders"]["rows"] == 0
    assert items(lochan) == [(1, "tea"), (2, "honey"), (3, "oats")]


def test_a_date_far_ahead_does_not_move_the_watermark(lochan, sqlite, ingest):
    sqlite.run(ORDERS + "INSERT INTO orders VALUES (3, 'typo', '2999-01-01')")
    ingest(sqlite, "--incremental", "orders:changed")
    sqlite.run("INSERT INTO orders VALUES (4, 'next', '2020-01-03')")
    ingest(sqlite, "--incremental", "orders:changed")
    assert [row[0] for row in items(lochan)] == [1, 2, 3, 4]


def test_a_source_whose_numbers_went_back_is_read_whole(lochan, sqlite, ingest):
    sqlite.run(ORDERS)
    ingest(sqlite, "--incremental", "orders:id!upsert")
    sqlite.run("DELETE FROM orders; INSERT INTO orders (id, item) VALUES (1, 'anew')")
    ingest(sqlite, "--incremental", "orders:id!upsert")
    assert items(lochan) == [(1, "anew"), (2, "jam")]


def test_many_small_tables_commit_together_and_fail_alone(lochan, sqlite, ingest):
    sqlite.run("BEGIN;" + "".join(f"CREATE TABLE t{n} AS SELECT {n} AS n;" for n in range(130)) + "COMMIT")
    lochan.write("bronze.t7", "SELECT 1 AS n", "view")
    assert [name for name, table in ingest(sqlite, code=9).items() if table["status"] == "failed"] == ["t7"]
    assert lochan.rows("FROM bronze.t0, bronze.t129") == [(0, 129)]


def test_restoring_a_table_restores_its_watermark(lochan, sqlite, ingest):
    sqlite.run(ORDERS)
    ingest(sqlite, "--incremental", "orders:id")
    (first,) = lochan.snapshots("bronze.orders")
    sqlite.run("INSERT INTO orders (id) VALUES (3), (4)")
    ingest(sqlite, "--incremental", "orders:id")
    lochan.run("table", "restore", "bronze.orders", "--to", first)
    assert ingest(sqlite, "--incremental", "orders:id")["orders"]["rows"] == 2


def test_rows_that_would_be_lost_stop_only_their_table(lochan, sqlite, ingest):
    sqlite.run(ORDERS + "CREATE TABLE taken (n); CREATE TABLE fine (n)")
    lochan.write("bronze.taken", "SELECT 'mine' AS whose")
    assert "did not come from" in ingest(sqlite, "--incremental", "orders:id", code=9)["taken"]["error"]
    tables = ingest(sqlite, code=9)
    assert "incrementally" in tables["orders"]["error"]
    assert tables["fine"]["status"] == "completed"
    assert lochan.column("FROM bronze.taken") == ["mine"]
    ingest(sqlite, "--full-refresh")
    assert lochan.column_types("bronze.taken") == {"n": "string"}


def test_a_partitioned_table_keeps_its_layout(lochan, sqlite, ingest):
    sqlite.run(ORDERS)
    lochan.run(
        "sql", "CREATE TABLE bronze.orders (id BIGINT, item VARCHAR, changed TIMESTAMP) PARTITIONED BY (day(changed))"
    )
    ingest(sqlite)
    assert lochan.table("bronze.orders")["file_count"] == 2


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        (["postgresql://u:hunter2@127.0.0.1:99999/db"], 8, "port"),
        (["postgresql://u:hunter2@127.0.0.1/db?passfile=/etc/passwd"], 8, "parameter"),
        (["mssql://u:hunter2@127.0.0.1/db?driver=/tmp/x.so"], 8, "driver"),
        (["hunter2"], 8, "scheme"),
        (["{url}", "--include", "nothing"], 6, "No table"),
        (["{url}", "--incremental", "order:id"], 8, "not among"),
        (["{url}", "--incremental", "orders:item"], 9, "cursor"),
        (["{url}", "--incremental", "orders:id@1 OR 1=1"], 8, "start"),
        (["{url}", "--split", "orders:Ntile::2"], 8, "needs a key"),
        (["{url}.missing"], 11, "Cannot connect"),
        ([], 2, "URL"),
    ],
)
def test_bad_input_names_its_cause(lochan, sqlite, words, code, cause):
    sqlite.run(ORDERS)
    said = lochan.run("ingest", *(word.format(url=sqlite.url) for word in words), "--into", "bronze", code=code).text
    assert cause in said
    assert "hunter2" not in said
    assert lochan.table_names("bronze") == []


def test_an_ingest_needs_its_rights(lochan, sqlite, team, instance):
    sqlite.run(ORDERS)
    team.person("DATA_SCIENTIST").cli.run("ingest", sqlite.url, "--into", "bronze", code=5)
    connector = team.person("MANAGE_CONNECTION", "ANALYST").cli
    assert "CREATE_TABLE" in connector.run("ingest", sqlite.url, "--into", "bronze", code=9).text
    engineer = team.person("DATA_ENGINEER").cli
    assert "REPO_ROOTS" in engineer.run("ingest", "sqlite:///var/lib/other.db", "--into", "bronze", code=5).text
    lochan.run("ingest", SqliteFile(instance.data / "lochan.db").url, "--into", "bronze", code=5)
    engineer.run("ingest", sqlite.url, "--into", "raw.shop")
    assert items(lochan, "raw.shop.orders") == [(1, "tea"), (2, "jam")]
    assert sqlite.url in [event["detail"]["source"] for event in team.events("INGEST_FINISHED")]
    lochan.run("env", "protect", lochan.environment)
    assert "protected" in engineer.run("ingest", sqlite.url, "--into", "bronze", code=(5, 7)).text


def test_a_secret_must_be_bound_and_keeps_its_url(lochan, sqlite):
    sqlite.run(ORDERS)
    lochan.run("secret", "create", "shop", "--values-stdin", stdin=json.dumps({"url": sqlite.url}))
    assert "secret bind shop --connection" in lochan.run("ingest", "--secret", "shop", "--into", "bronze", code=7).text
    lochan.run("secret", "bind", "shop", "--connection")
    assert "of its own" in lochan.run("ingest", sqlite.url, "--secret", "shop", "--into", "bronze", code=8).text
    lochan.run("ingest", "--secret", "shop", "--into", "bronze")
    assert len(items(lochan)) == 2


SETTINGS = """repo: {repo}
sources:
  shop:
    secret: shop
    into: bronze
    tables:
      sales:
        table: orders
        incremental: changed
        strategy: upsert
        description: What was sold.
        tests:
          - not_null: item
"""


def test_a_source_is_a_checked_task_of_the_graph(lochan, project, sqlite):
    sqlite.run(ORDERS)
    lochan.run("secret", "create", "shop", "--connection", "--value", f"url={sqlite.url}")
    total = asset("SELECT count(*) AS n FROM bronze.sales")
    project.deploy({"lochan.yaml": SETTINGS.format(repo=project.name), "assets/gold/total.sql": total})
    project.run()
    assert lochan.table("bronze.sales")["description"] == "What was sold."

    sqlite.run("INSERT INTO orders VALUES (3, NULL, '2020-02-01'), (4, 'oats', '2020-02-02')")
    run = project.run(code=1)
    assert lochan.task_statuses(run["id"]) == {"bronze.sales": "failed", "gold.total": "upstream_failed"}
    assert len(items(lochan, "bronze.sales")) == 2
    # The watermark stayed behind with the rows.
    sqlite.run("UPDATE orders SET item = 'rye' WHERE id = 3")
    project.run()
    project.run()
    assert lochan.value("FROM gold.total") == 4

    sqlite.run("DROP TABLE orders")
    assert lochan.tasks(project.run(code=1)["id"])["bronze.sales"]["failure"]["code"] == "source_failed"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("secret: shop", "secret: postgresql://u:p@h/d", "not the URL"),
        ("    into: bronze\n", "", "needs 'secret', 'into'"),
        ("incremental:", "incremantal:", "Did you mean 'incremental'"),
        ("sales:", "taken:", "already builds bronze.taken"),
    ],
)
def test_a_mistake_in_sources_fails_the_deploy(lochan, project, old, new, cause):
    project.commit(
        {
            "lochan.yaml": SETTINGS.format(repo=project.name).replace(old, new),
            "assets/bronze/taken.sql": "SELECT 1 AS n",
        }
    )
    assert cause in lochan.run("deploy", project.name, code=1).text
