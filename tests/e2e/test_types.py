"""Every type is stored without loss or refused by name, and columns evolve by field id."""

import pytest

from harness.column_types import REFUSED_TYPES, REFUSED_VALUES, STORED

pytestmark = pytest.mark.tables


@pytest.mark.parametrize("stored", STORED, ids=lambda stored: stored.name)
def test_a_type_is_stored_without_loss(lochan, stored):
    lochan.write("bronze.t", stored.query)
    assert lochan.column_types("bronze.t")["v"].startswith(stored.iceberg_type)
    # As text, since a comparison in SQL could round both sides alike.
    as_text = "SELECT v::VARCHAR FROM {} ORDER BY id"
    assert lochan.column(as_text.format("bronze.t")) == lochan.column(as_text.format(f"({stored.query})"))
    # A filter on each value also tries the file's bounds.
    for row, literal in enumerate(stored.samples):
        assert lochan.column(f"SELECT id FROM bronze.t WHERE v = CAST({literal} AS {stored.sql_type})") == [row]


def test_a_sum_of_big_integers_stays_exact(lochan):
    lochan.write("bronze.t", f"SELECT sum({2**63 - 1}::BIGINT) AS total FROM range(3)")
    assert lochan.value("FROM bronze.t") == str(3 * (2**63 - 1))


def test_nan_and_negative_zero_are_kept(lochan):
    lochan.write("bronze.t", "SELECT 'nan'::DOUBLE AS a, '-0.0'::DOUBLE AS b")
    assert lochan.rows("SELECT isnan(a), signbit(b) FROM bronze.t") == [(True, True)]


@pytest.mark.parametrize(("expression", "name"), REFUSED_TYPES.items())
def test_a_type_that_iceberg_lacks_is_refused_by_name(lochan, expression, name):
    message = lochan.sql_error(f"SELECT {expression} AS odd", "--into", "bronze.t", "--mode", "create")
    assert name in message and "odd" in message
    assert lochan.table_names("bronze") == []
    assert len(lochan.sql(f"SELECT {expression} AS odd")) == 1


@pytest.mark.parametrize("expression", REFUSED_VALUES)
def test_a_value_that_its_type_would_lose_is_refused(lochan, expression):
    query = f"SELECT CASE WHEN range = 9999 THEN {expression} END AS odd FROM range(10000)"
    assert "odd" in lochan.sql_error(query, "--into", "bronze.t", "--mode", "create")
    assert lochan.table_names("bronze") == []


@pytest.mark.parametrize(
    ("column", "value"),
    [("int", "1.5"), ("int", "3000000000"), ("decimal(5,1)", "1.25"), ("date", "TIMESTAMP '2031-05-05 10:00'")],
)
def test_an_append_never_rounds(lochan, column, value):
    lochan.run("table", "create", "bronze.t", "--column", f"odd:{column}")
    assert "odd" in lochan.sql_error(f"SELECT {value} AS odd", "--into", "bronze.t", "--mode", "append")
    assert lochan.rows("FROM bronze.t") == []


def evolve(lochan, query):
    return lochan.write("bronze.t", query, "append", "--evolve-schema")


def test_a_column_dropped_and_added_again_is_null_in_old_rows(lochan):
    lochan.write("bronze.t", "SELECT 1 AS id, 'old' AS note")
    assert evolve(lochan, "SELECT 2 AS id")["schema_diff"]["dropped"] == ["note"]
    assert evolve(lochan, "SELECT 3 AS id, 'new' AS note")["schema_diff"]["added"] == ["note"]
    assert lochan.rows("FROM bronze.t ORDER BY id") == [(1, None), (2, None), (3, "new")]
    assert lochan.rows("FROM bronze.t WHERE note = 'old'") == []
    assert lochan.column("SELECT id FROM bronze.t WHERE note IS NULL ORDER BY id") == [1, 2]


def test_a_widened_column_keeps_its_values(lochan):
    lochan.write("bronze.t", "SELECT -7 AS n, 1.5::FLOAT AS x, 1.25::DECIMAL(4,2) AS d")
    evolve(lochan, f"SELECT {2**40} AS n, 0.1::DOUBLE AS x, 1e15::DECIMAL(30,2) AS d")
    assert lochan.column_types("bronze.t") == {"n": "long", "x": "double", "d": "decimal(30,2)"}
    assert lochan.rows("FROM bronze.t ORDER BY n") == [(-7, 1.5, "1.25"), (2**40, 0.1, f"{10**15}.00")]
    assert lochan.value("SELECT count(*) FROM bronze.t WHERE n = -7 AND x = 1.5 AND d = 1.25") == 1


def test_a_column_of_another_type_is_a_new_column(lochan):
    lochan.write("bronze.t", "SELECT 1 AS id, 5 AS v")
    evolve(lochan, "SELECT 2 AS id, DATE '2031-05-05' AS v")
    assert lochan.rows("SELECT id, v FROM bronze.t ORDER BY id") == [(1, None), (2, "2031-05-05")]


def test_fields_of_a_struct_evolve_too(lochan):
    lochan.write("bronze.t", "SELECT 1 AS id, {'a': 1, 'b': 2} AS s")
    evolve(lochan, "SELECT 2 AS id, {'c': 3, 'a': 4} AS s")
    assert lochan.column("SELECT s FROM bronze.t ORDER BY id") == [{"a": 1, "c": None}, {"a": 4, "c": 3}]


def test_columns_are_matched_by_name(lochan):
    lochan.write("bronze.t", "SELECT 1 AS a, 2 AS b")
    lochan.write("bronze.t", "SELECT 4 AS B, 3 AS A", "append")
    assert lochan.sql("FROM bronze.t ORDER BY a") == [{"a": 1, "b": 2}, {"a": 3, "b": 4}]


def test_a_replace_that_loses_a_column_needs_evolve_schema(lochan):
    lochan.write("bronze.t", "SELECT 1 AS id, 'x' AS note")
    assert "note" in lochan.sql_error("SELECT 2 AS id", "--into", "bronze.t", "--mode", "replace")
    assert lochan.rows("FROM bronze.t") == [(1, "x")]
    lochan.write("bronze.t", "SELECT 2 AS id", "replace", "--evolve-schema")
    assert lochan.rows("FROM bronze.t") == [(2,)]
