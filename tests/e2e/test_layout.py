"""Partitions and sort orders."""

import pytest

from harness import Instance, asset

pytestmark = pytest.mark.tables

EVENTS = (
    "SELECT range AS id, TIMESTAMP '1969-12-30' + INTERVAL (range * 7) HOUR AS ts, 'k' || range % 5 AS kind, "
    "(range - 20)::DECIMAL(9, 2) AS amount FROM range(40) UNION ALL SELECT 40, NULL, NULL, NULL"
)


@pytest.mark.parametrize(
    ("term", "file_count", "condition"),
    [
        ("kind", 6, "kind = 'k3'"),
        ("kind", 6, "kind IS NULL"),
        ("year(ts)", 3, "ts < '1970-01-01'"),
        ("month(ts)", 3, "ts >= '1970-01-01'"),
        ("day(ts)", 13, "ts BETWEEN '1969-12-31' AND '1969-12-31 23:59:59.999999'"),
        ("hour(ts)", 41, "ts = '1969-12-30 07:00'"),
        ("bucket(4, id)", 4, "id = 20"),
        ("bucket(3, amount)", 4, "amount = -1"),
        ("truncate(10, id)", 5, "id IN (11, 19)"),
        ("truncate(1, kind)", 2, "kind = 'k1'"),
    ],
)
def test_each_transform_splits_and_prunes(lochan, api, term, file_count, condition):
    api.execute(f"CREATE TABLE bronze.t PARTITIONED BY ({term}) AS {EVENTS}")
    table = lochan.table("bronze.t")
    assert (table["partition_by"], table["file_count"]) == ([term], file_count)
    query = f"SELECT * FROM {{}} WHERE {condition} ORDER BY id"
    assert api.rows(query.format("bronze.t")) == api.rows(query.format(f"({EVENTS})")) != []
    assert api.files_read(query.format("bronze.t")) == 1


def test_loaded_rows_follow_the_layout(lochan, api, make_file):
    columns = ("--column", "id:long", "--column", "zone:string?", "--column", "x:double")
    lochan.run("table", "create", "bronze.t", *columns, "--partition-by", "zone", "--sort-by", "x desc, id")
    lochan.run("table", "append", "bronze.t", make_file("rows.csv", "id,zone,x\n1,a,-0.0\n2,b,2\n3,a,5\n4,,1\n"))
    assert lochan.table("bronze.t")["sort_by"] == ["x desc", "id"]
    assert api.rows("SELECT id, x::VARCHAR FROM bronze.t WHERE zone = 'a'") == [(3, "5.0"), (1, "-0.0")]


def test_a_new_partitioning_holds_for_new_rows_until_maintenance(lochan, api):
    api.execute(f"CREATE TABLE bronze.t PARTITIONED BY (kind) AS {EVENTS}")
    assert "partitioned" in api.failure("ALTER TABLE bronze.t DROP kind")["error_message"]
    api.execute("ALTER TABLE bronze.t SET PARTITIONED BY (bucket(2, id))")
    api.execute("ALTER TABLE bronze.t SET SORTED BY (id DESC NULLS FIRST)")
    api.execute("ALTER TABLE bronze.t DROP kind")
    api.execute("UPDATE bronze.t SET id = id + 100 WHERE id % 4 = 0")
    summary = api.rows("SELECT count(*), sum(id) FROM bronze.t")
    assert summary == [(41, 820 + 1100)]
    api.maintain("bronze.t")
    assert (lochan.table("bronze.t")["file_count"], api.rows("SELECT count(*), sum(id) FROM bronze.t")) == (2, summary)
    api.execute("ALTER TABLE bronze.t RESET PARTITIONED BY")
    assert lochan.table("bronze.t")["partition_by"] == []


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("dya(ts)", "not a way to partition"),
        ("day(id)", "does not take"),
        ("tss", "Did you mean 'ts'"),
        ("day(ts), hour(ts)", "twice"),
        ("day(ts", "not closed"),
    ],
)
def test_a_bad_term_names_its_fault(lochan, term, words):
    columns = ("--column", "id:long", "--column", "ts:timestamp")
    assert words in lochan.run("table", "create", "bronze.t", *columns, "--partition-by", term, code=8).stderr


def test_an_assets_header_sets_and_changes_the_layout(lochan, project):
    header = "/* lochan\npartition_by: [year(ts), bucket(2, id)]\nsort_by: id desc\n*/\n"
    project.deploy({"assets/silver/t.sql": header + EVENTS})
    project.run()
    table = lochan.table("silver.t")
    assert (table["partition_by"], table["sort_by"]) == (["year(ts)", "bucket(2, id)"], ["id desc"])
    project.deploy({"assets/silver/t.sql": asset(EVENTS)})
    project.run()
    assert (lochan.table("silver.t")["partition_by"], lochan.table("silver.t")["file_count"]) == ([], 1)
    project.commit({"assets/silver/t.sql": asset("SELECT 1 AS id", partition_by="day(at)")})
    assert "no column 'at'" in lochan.run("deploy", project.name, code=1).text


def test_a_sort_larger_than_memory_spills(tmp_path, bucket):
    with Instance(tmp_path, QUERY_LIMITS__MEMORY_LIMIT="150MB") as small:
        api = small.new_environment("small", tmp_path, bucket).api
        rows = "SELECT hash(range) % 1000000007 AS h, repeat('x', 100) || range AS text FROM range(2000000)"
        api.execute(f"CREATE TABLE bronze.t SORTED BY (h) AS {rows}")
        assert api.rows(
            "SELECT count(*), count(*) FILTER (h < before) FROM (SELECT h, lag(h) OVER () AS before FROM bronze.t)"
        ) == [(2_000_000, 0)]
