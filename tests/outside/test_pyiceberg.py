"""PyIceberg reads Lochan's tables from their `metadata_location` alone."""

from decimal import Decimal
from pathlib import Path
from uuid import UUID

import fastavro
import pyarrow.parquet as pq
import pytest
from pyiceberg.conversions import from_bytes
from pyiceberg.manifest import MANIFEST_ENTRY_SCHEMAS, MANIFEST_LIST_FILE_SCHEMAS
from pyiceberg.schema import index_by_name
from pyiceberg.table import StaticTable

from harness import asset
from harness.column_types import STORED


def opened(lochan, name="bronze.t"):
    return StaticTable.from_metadata(lochan.table(name)["metadata_location"])


def rows(table, **scan):
    return sorted(table.scan(**scan).to_arrow().to_pylist(), key=lambda row: row["id"])


def local(uri):
    return Path(uri.removeprefix("file://"))


def bounds(table, column):
    """The lower and upper bound of each file."""
    field = table.schema().find_field(column)
    files = [task.file for task in table.scan().plan_files()]
    return [
        tuple(from_bytes(field.field_type, side[field.field_id]) for side in (file.lower_bounds, file.upper_bounds))
        for file in files
    ]


@pytest.mark.parametrize("stored", STORED, ids=lambda stored: stored.name)
def test_every_type_reads_back(lochan, stored):
    lochan.write("bronze.t", stored.query)
    table = opened(lochan)
    assert table.metadata.format_version == 2
    assert str(table.schema().find_type("v")).replace(" ", "").startswith(stored.iceberg_type)
    assert [row["v"] for row in rows(table)] == stored.values


def test_a_loaded_file_reads_back_from_zstd_parquet(lochan, make_file):
    lochan.run("load", make_file("data.csv", "id,price in €,2nd\n1,2.50,a\n"), "bronze.t", "--column", "id:long")
    table = opened(lochan)
    assert [list(row) for row in rows(table)] == [["id", "price in €", "2nd"]]
    (task,) = table.scan().plan_files()
    path = local(task.file.file_path)
    assert (task.file.record_count, task.file.file_size_in_bytes) == (1, path.stat().st_size)
    assert pq.read_metadata(path).row_group(0).column(0).compression == "ZSTD"


def test_required_columns_and_an_empty_table(lochan):
    lochan.run("table", "create", "bronze.t", "--column", "id:long", "--column", "note:string?")
    assert [field.required for field in opened(lochan).schema().fields] == [True, False]
    assert rows(opened(lochan)) == []
    lochan.write("bronze.t", "SELECT 1 AS id, NULL::VARCHAR AS note", "append")
    assert rows(opened(lochan)) == [{"id": 1, "note": None}]


def test_an_evolved_schema(lochan):
    lochan.write("bronze.t", "SELECT 1 AS id, 'old' AS note, {'a': 1} AS s")
    lochan.write("bronze.t", f"SELECT {2**40} AS id, {{'a': 2, 'b': 3}} AS s", "append", "--evolve-schema")
    last = f"SELECT {2**41} AS id, {{'a': 4, 'b': 5}} AS s, 'new' AS note"
    lochan.write("bronze.t", last, "append", "--evolve-schema")
    assert rows(opened(lochan)) == [
        {"id": 1, "s": {"a": 1, "b": None}, "note": None},
        {"id": 2**40, "s": {"a": 2, "b": 3}, "note": None},
        {"id": 2**41, "s": {"a": 4, "b": 5}, "note": "new"},
    ]


def test_a_replace_leaves_the_earlier_snapshot_readable(lochan):
    first = lochan.write("bronze.t", "SELECT 1 AS id")["snapshot_id"]
    lochan.write("bronze.t", "SELECT 2 AS id", "replace")
    table = opened(lochan)
    assert rows(table) == [{"id": 2}]
    assert rows(table, snapshot_id=int(first)) == [{"id": 1}]
    assert table.current_snapshot().summary["total-records"] == "1"
    lochan.write("bronze.t", "SELECT 3 AS id WHERE false", "replace")
    assert rows(opened(lochan)) == []


def test_manifests_do_not_pile_up(lochan):
    for number in range(150):
        lochan.write("bronze.t", f"SELECT {number} AS id", "append" if number else "create")
    table = opened(lochan)
    assert [row["id"] for row in rows(table)] == list(range(150))
    assert len(table.current_snapshot().manifests(table.io)) <= 30
    assert len(list(table.scan(row_filter="id = 77").plan_files())) == 1


def test_our_bounds_let_it_skip_files(lochan):
    for part in range(-2, 3):
        query = f"""SELECT range AS id, (range / 100)::DECIMAL(20,2) AS price, (range / 4)::DOUBLE AS ratio,
                           DATE '1970-01-01' + range::INT AS day, 'shop {part + 2}' AS shop, nullif({part}, 0) AS gap
                    FROM range({part * 100}, {part * 100 + 100})"""
        lochan.write("bronze.t", query, "create" if part == -2 else "append")
    table = opened(lochan)
    files_and_rows = {
        "id = -101": (1, 1),
        "id >= 199": (2, 101),
        "price < -1.28": (1, 72),
        "ratio > 74.5": (1, 1),
        "day < '1970-01-01'": (2, 200),
        "shop = 'shop 3'": (1, 100),
        "gap IS NULL": (1, 100),
        "id > 299": (0, 0),
    }
    scans = {condition: table.scan(row_filter=condition) for condition in files_and_rows}
    assert {
        text: (len(list(scan.plan_files())), len(scan.to_arrow())) for text, scan in scans.items()
    } == files_and_rows


def test_bounds_are_exact_across_row_groups(lochan):
    value = "CASE range WHEN 0 THEN 10 WHEN 1500000 THEN 900 WHEN 2999999 THEN 50 ELSE 1 END"
    lochan.write("bronze.t", f"SELECT range AS id, {value} AS v FROM range(3000000)")
    table = opened(lochan)
    assert sum(pq.read_metadata(local(task.file.file_path)).num_row_groups for task in table.scan().plan_files()) >= 3
    assert max(upper for _, upper in bounds(table, "v")) == 900
    assert rows(table, row_filter="v = 900") == [{"id": 1_500_000, "v": 900}]


def test_bounds_leave_out_nan_and_order_as_the_specification_says(lochan):
    low, high = UUID(int=1), UUID(int=2**128 - 1)
    values = f"('nan'::DOUBLE, -1.28, '{high}'::UUID), (1.5, 1.28, '{low}'), (-2, NULL, NULL)"
    lochan.write("bronze.t", f"SELECT * FROM (VALUES {values}) AS v(x, d, u)")
    table = opened(lochan)
    assert bounds(table, "x") == [(-2, 1.5)]
    assert bounds(table, "d") == [(Decimal("-1.28"), Decimal("1.28"))]
    assert bounds(table, "u") == [(low.bytes, high.bytes)]
    assert len(table.scan(row_filter="x IS NAN").to_arrow()) == 1


@pytest.mark.parametrize("word", ["k" * 15 + "ñandú", "k" * 15 + "\ud7ffz", "🦤" * 300], ids=["ñ", "U+D7FF", "emoji"])
def test_bounds_of_long_strings_are_utf8_and_enclose_them(lochan, word):
    lochan.write("bronze.t", f"SELECT 1 AS id, '{word}' AS word")
    table = opened(lochan)
    ((lower, upper),) = bounds(table, "word")
    assert lower <= word <= upper
    assert len(rows(table, row_filter=f"word = '{word}'")) == 1


def avro_field_ids(kind, path=""):
    """The id of every field in an Avro schema, by its dotted name as PyIceberg spells it."""
    if isinstance(kind, list):
        return {name: number for branch in kind for name, number in avro_field_ids(branch, path).items()}
    if isinstance(kind, str):
        return {}
    if kind.get("logicalType") == "map":
        return avro_field_ids(kind["items"], path)
    if kind["type"] == "array":
        return {f"{path}element": kind["element-id"], **avro_field_ids(kind["items"], f"{path}element.")}
    ids = {}
    for field in kind.get("fields", []):
        ids |= {path + field["name"]: field["field-id"], **avro_field_ids(field["type"], f"{path}{field['name']}.")}
    return ids


def test_every_avro_field_carries_its_specified_id(lochan):
    lochan.write("bronze.t", "SELECT 1::BIGINT AS id, ['a', 'b'] AS tags")
    table = opened(lochan)
    assert rows(table) == [{"id": 1, "tags": ["a", "b"]}]
    snapshot = table.current_snapshot()
    (manifest,) = snapshot.manifests(table.io)
    files = {snapshot.manifest_list: MANIFEST_LIST_FILE_SCHEMAS[2], manifest.manifest_path: MANIFEST_ENTRY_SCHEMAS[2]}
    for uri, specified in files.items():
        with local(uri).open("rb") as file:
            reader = fastavro.reader(file)
            assert len(list(reader)) == 1
        assert reader.metadata["format-version"] == "2"
        ours, theirs = avro_field_ids(reader.writer_schema), index_by_name(specified)
        assert {field.name for field in specified.fields if field.required} <= set(ours)
        # PyIceberg does not know every optional field of the specification.
        assert {name: ours[name] for name in ours if name in theirs}.items() <= theirs.items()


def test_rows_that_failed_a_check_are_not_in_the_table(lochan, project):
    def build(query, code):
        project.write({"assets/bronze/t.sql": asset(query, tests=[{"not_null": "id"}])})
        lochan.run("build", project.folder, code=code)

    build("SELECT 1 AS id", code=0)
    build("SELECT NULL::INT AS id, 'bad' AS extra", code=1)
    table = opened(lochan)
    assert rows(table) == [{"id": 1}]
    assert [entry.snapshot_id for entry in table.history()] == [table.current_snapshot().snapshot_id]
