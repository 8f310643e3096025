"""Filters skip files by their bounds, and never a file that has a matching row."""

import os
import random
import re

import duckdb
import pytest

pytestmark = pytest.mark.tables

ROUNDS = int(os.environ.get("LOCHAN_FUZZ_ROUNDS", "100"))
LONG = "k" * 15  # Bounds of strings are cut after 16 characters.

# Each list is in order, so that a slice of it gives a file with narrow bounds.
LITERALS = {
    "BIGINT": [str(n) for n in (-(2**63) + 1, -300, -1, 0, 1, 127, 128, 256, 2**31, 2**63 - 1)],
    "DOUBLE": ["-inf", "-1e300", "-1.5", "-0.0", "0.0", "5e-324", "0.1", "2.5", "inf", "nan"],
    "FLOAT": ["-inf", "-1.5", "0", "0.1", "0.3", "16777216", "inf", "nan"],
    "DECIMAL(9,2)": ["-9999999.99", "-1.29", "-1.28", "-0.01", "0", "1.27", "1.28", "327.68", "9999999.99"],
    "DECIMAL(38,4)": ["-" + "9" * 34, "-1e20", "-0.0001", "0", "0.0128", "1e19", "9" * 34],
    "VARCHAR": ["", "A", "a", LONG, f"{LONG}k", f"{LONG}kk", f"{LONG}kz", f"{LONG}ñandú", "z" * 300, "\U0010ffff" * 20],
    "BLOB": ["", r"\x00", r"\x7F", r"\x80", r"\xFF" * 16, r"\xFF" * 20],
    "DATE": ["0001-01-01", "1969-12-31", "1970-01-01", "2031-05-05", "9999-12-31"],
    "TIMESTAMP": ["1969-12-31 23:59:59.999999", "1970-01-01", "2031-05-05", "2031-05-05 00:00:00.000001"],
    "UUID": [f"{first}0000000-0000-0000-0000-000000000001" for first in "0178f"],
    "BOOLEAN": ["false", "true"],
}
COLUMNS = {f"c{number}": kind for number, kind in enumerate(LITERALS)}


def files_read(lochan, condition):
    plan = "\n".join(str(row) for row in lochan.rows(f"EXPLAIN ANALYZE SELECT * FROM bronze.t WHERE {condition}"))
    return sum(int(count) for count in re.findall(r"Total Files Read: (\d+)", plan))


def test_filters_skip_files(lochan):
    for part in range(10):
        query = f"""SELECT range AS id, DATE '2031-01-01' + {part} AS day, 'shop {part}' AS shop,
                           {part}.5::DECIMAL(9,2) AS price, nullif({part}, 7) AS gap
                    FROM range({part * 100}, {part * 100 + 100})"""
        lochan.write("bronze.t", query, "append" if part else "create")
    assert lochan.table("bronze.t")["file_count"] == 10
    expected = {
        "id % 2 = 0": 10,
        "id = 250": 1,
        "id >= 800": 2,
        "id BETWEEN 199 AND 300": 3,
        "id IN (5, 905)": 2,
        "id > 5000": 0,
        "day < DATE '2031-01-03'": 2,
        "shop = 'shop 4'": 1,
        "price > 8.5": 1,
        "gap IS NULL": 1,
        "id < 500 AND shop >= 'shop 3'": 2,
    }
    assert {condition: files_read(lochan, condition) for condition in expected} == expected


def test_bounds_cover_every_row_group(lochan):
    rows = "SELECT range AS id, CASE range WHEN 0 THEN 10 WHEN 1500000 THEN 900 WHEN 2999999 THEN 50 ELSE 1 END AS v"
    lochan.write("bronze.t", f"{rows} FROM range(3000000)")
    assert lochan.column("SELECT id FROM bronze.t WHERE v = 900") == [1_500_000]
    assert files_read(lochan, "v > 900") == 0


def test_a_bound_cut_at_a_wide_character_still_finds_its_row(lochan):
    lochan.write("bronze.t", f"SELECT '{LONG}ñandú' AS word")
    for operator in ("=", ">=", "<="):
        assert lochan.value(f"SELECT count(*) FROM bronze.t WHERE word {operator} '{LONG}ñandú'") == 1


def test_bytes_that_are_not_text_are_found(lochan):
    # Repeated values get a Bloom filter in the Parquet file, which must not rule them out.
    lochan.write("bronze.t", r"SELECT '\x00'::BLOB AS v FROM range(6)")
    assert lochan.value(r"SELECT count(*) FROM bronze.t WHERE v = '\x00'::BLOB") == 6


def literal(kind, text):
    return f"NULL::{kind}" if text is None else f"'{text}'::{kind}"


def random_file(chance, first_id):
    """A query for six rows, each column drawn from a few neighbouring values."""
    pools = {}
    for kind, texts in LITERALS.items():
        start = chance.randrange(len(texts))
        near = texts[start : start + chance.randint(1, 3)]
        pools[kind] = chance.choice([near, near, [*near, None], [*near, texts[-1]], [None]])
    rows = (", ".join(literal(kind, chance.choice(pool)) for kind, pool in pools.items()) for _ in range(6))
    values = ", ".join(f"({first_id + number}, {row})" for number, row in enumerate(rows))
    return f"SELECT * FROM (VALUES {values}) AS file(id, {', '.join(COLUMNS)})"


def random_filter(chance, depth=2):
    if depth and chance.random() < 0.3:
        joined = chance.choice([" AND ", " OR "]).join(random_filter(chance, depth - 1) for _ in range(2))
        return f"{chance.choice(['', 'NOT '])}({joined})"
    column, kind = chance.choice(list(COLUMNS.items()))
    a, b = (literal(kind, chance.choice(LITERALS[kind])) for _ in range(2))
    tests = [f"{operator} {a}" for operator in ("=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM")]
    tests += ["IS NULL", "IS NOT NULL", f"BETWEEN {a} AND {b}", f"IN ({a}, {b})", f"NOT IN ({a}, {b})"]
    if kind == "VARCHAR":
        tests += [f"LIKE '{chance.choice(LITERALS[kind])}%'"] * 3
    return f"({column} {chance.choice(tests)})"


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_random_filters_give_the_rows_that_a_plain_table_gives(lochan, seed):
    chance = random.Random(seed)
    files = [random_file(chance, 6 * number) for number in range(20)]
    for number, file in enumerate(files):
        lochan.write("bronze.t", file, "append" if number else "create")
    # Without its optimiser DuckDB skips nothing: it tries the filter on every row.
    with duckdb.connect() as plain:
        plain.execute(f"CREATE TABLE t AS {' UNION ALL '.join(files)}; PRAGMA disable_optimizer")
        for _ in range(ROUNDS):
            condition = random_filter(chance)
            expected = [row for (row,) in plain.execute(f"SELECT id FROM t WHERE {condition} ORDER BY id").fetchall()]
            assert lochan.column(f"SELECT id FROM bronze.t WHERE {condition} ORDER BY id") == expected, condition
