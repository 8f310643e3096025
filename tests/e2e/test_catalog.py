"""Environments, namespaces and the life of a table."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import unique_name


def namespaces(lochan, *options):
    return sorted(namespace["path"] for namespace in lochan.json("ns", "list", *options))


def test_an_environment_keeps_its_tables_under_its_root(lochan, tmp_path):
    environment = lochan.json("env", "get", lochan.environment)
    assert environment["storage_root"].rstrip("/") == f"file://{tmp_path}/lake"
    assert environment in lochan.json("env", "list")
    assert namespaces(lochan) == ["bronze", "gold", "silver"]

    lochan.write("bronze.mine", "SELECT 1 AS n")
    assert lochan.table("bronze.mine")["metadata_location"].startswith(f"file://{tmp_path}/lake/managed/")
    lochan.run("table", "get", "bronze.mine", "--env", "dev", code=6)
    lochan.run("env", "create", lochan.environment, "--storage-root", f"file://{tmp_path}/other", code=7)


@pytest.mark.parametrize(
    "spelling", ["{}/a", "FILE://{}/a", "file:{}/a", "file://localhost{}/a", "file://{}//a", "file://{}/b/../a"]
)
def test_a_root_that_is_not_canonical_is_refused_with_the_right_spelling(lochan, tmp_path, spelling):
    name = unique_name("env")
    refusal = lochan.run("env", "create", name, "--storage-root", spelling.format(tmp_path), code=8)
    assert f"file://{tmp_path}/a" in refusal.stderr
    lochan.run("env", "get", name, code=6)


@pytest.mark.parametrize("ending", ["a%20b", "a*", "a?", "a[1]", "lake", "lake/managed/inner"])
def test_an_ambiguous_or_overlapping_root_is_refused(lochan, tmp_path, ending):
    root = f"file://{tmp_path}/{ending}"
    assert "Error:" in lochan.run("env", "create", unique_name("env"), "--storage-root", root, code=(7, 8)).stderr


def test_namespaces_nest_and_go_only_when_empty(lochan):
    lochan.run("ns", "create", "sales", "--property", "team=east")
    lochan.run("ns", "create", "sales.eu")
    assert lochan.json("ns", "get", "sales")["properties"] == {"team": "east"}
    assert namespaces(lochan, "--parent", "sales") == ["sales.eu"]
    lochan.write("sales.eu.orders", "SELECT 1 AS n")

    lochan.run("ns", "delete", "sales.eu", "--yes", code=7)
    lochan.run("table", "delete", "sales.eu.orders", "--yes")
    lochan.run("ns", "delete", "sales", "--yes", code=7)
    lochan.run("ns", "delete", "sales.eu", code=2)
    lochan.run("ns", "delete", "sales.eu", "--yes")
    lochan.run("ns", "get", "sales.eu", code=6)


def test_a_new_table_is_empty_and_has_its_columns(lochan, make_file):
    columns = [("id", "long", False), ("price", "decimal(9,2)", True)]
    schema = make_file("schema.json", json.dumps([{"name": n, "type": t, "nullable": null} for n, t, null in columns]))
    lochan.run("table", "create", "bronze.by_file", "--schema", schema)
    lochan.run("table", "create", "bronze.by_options", "--column", "id:long", "--column", "price:decimal(9,2)?")
    assert lochan.table_names("bronze") == ["by_file", "by_options"]
    for name in ("bronze.by_file", "bronze.by_options"):
        table = lochan.table(name)
        assert (table["kind"], table["state"], table["row_count"]) == ("TABLE", "published", 0)
        assert [(c["name"], c["type"].replace(" ", ""), c["nullable"]) for c in table["columns"]] == columns
        assert lochan.rows(f"SELECT id, price FROM {name}") == []
    lochan.run("table", "create", "BRONZE.BY_FILE", "--column", "id:long", code=7)


@pytest.mark.parametrize("columns", [["n:bignumber"], ["n:decimal(39,0)"], ["n:int", "N:int"]], ids=" ".join)
def test_a_bad_schema_is_refused(lochan, columns):
    lochan.run("table", "create", "bronze.t", *(f"--column={column}" for column in columns), code=(2, 8))
    assert lochan.table_names("bronze") == []


def test_a_deleted_table_does_not_return_under_its_name(lochan):
    lochan.write("bronze.t", "SELECT 1 AS n")
    first = lochan.table("bronze.t")["uuid"]
    lochan.run("table", "delete", "bronze.t", code=2)
    assert lochan.value("FROM bronze.t") == 1
    lochan.run("table", "delete", "bronze.t", "--yes")
    lochan.sql_error("FROM bronze.t")
    lochan.write("bronze.t", "SELECT 'new' AS word")
    assert lochan.table("bronze.t")["uuid"] != first
    assert lochan.sql("FROM bronze.t") == [{"word": "new"}]


def test_names_with_spaces_and_letters_of_any_script(lochan):
    lochan.write("bronze.Größe der Bäume", 'SELECT 1 AS "höhe in m", 2 AS "select"')
    assert lochan.table_names("bronze") == ["Größe der Bäume"]
    assert lochan.sql('FROM bronze."Größe der Bäume"') == [{"höhe in m": 1, "select": 2}]


def test_concurrent_appends_all_land(lochan, make_file):
    lochan.run("table", "create", "bronze.events", "--column", "writer:long")

    def append(writer):
        if writer % 2:
            lochan.write("bronze.events", f"SELECT {writer} AS writer FROM range(10)", "append")
        else:
            lochan.run("table", "append", "bronze.events", make_file(f"{writer}.csv", "writer\n" + f"{writer}\n" * 10))

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(append, range(60)))
    landed = lochan.rows("SELECT writer, count(*) FROM bronze.events GROUP BY ALL ORDER BY writer")
    assert landed == [(writer, 10) for writer in range(60)]
    assert lochan.table("bronze.events")["row_count"] == 600


def test_of_concurrent_creates_one_wins(lochan):
    def create(writer):
        return lochan.run("sql", f"SELECT {writer} AS w", "--into", "bronze.t", "--mode", "create", code=(0, 7, 9)).code

    with ThreadPoolExecutor(6) as pool:
        codes = list(pool.map(create, range(6)))
    assert codes.count(0) == 1
    assert lochan.column("FROM bronze.t") == [codes.index(0)]


def test_concurrent_incremental_appends_add_each_row_once(lochan):
    lochan.write("bronze.t", "SELECT 0::BIGINT AS id")

    def append(_):
        words = ("--into", "bronze.t", "--mode", "append", "--incremental-key", "id")
        return lochan.run("sql", "SELECT range AS id FROM range(100000)", *words, code=(0, 9)).code

    with ThreadPoolExecutor(4) as pool:
        assert 0 in list(pool.map(append, range(4)))
    assert lochan.rows("SELECT count(*), count(DISTINCT id) FROM bronze.t") == [(100_000, 100_000)]
