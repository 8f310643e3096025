"""A dbt project with every feature, beside dbt-duckdb."""

import shutil
from pathlib import Path

import pytest

from outside.dbt_beside import Beside

PROJECT = Path(__file__).parent / "dbt_project"
FIRST_ROWS = [
    "CREATE SCHEMA raw",
    "CREATE TABLE raw.customers AS FROM (VALUES (1, 'Ada'), (2, 'Bo'), (3, 'Cy')) AS t (id, name)",
    """CREATE TABLE raw.orders AS
       SELECT range::INT AS id, (range % 4)::INT AS customer_id, (range % 3 + 1)::INT AS product_id,
         (range % 5)::INT AS quantity, ['shop', 'web'][range % 2 + 1] AS channel,
         TIMESTAMP '2025-12-25' + to_days(range::INT) AS ordered_at, TIMESTAMP '2026-02-01' AS updated_at
       FROM range(1, 21)""",
]
CHANGES = [
    "UPDATE raw.orders SET quantity = 7, channel = 'phone', updated_at = '2026-02-02' WHERE id IN (3, 4)",
    "INSERT INTO raw.orders VALUES (30, 1, 2, 2, 'web', '2026-03-01', '2026-03-01')",
    "DELETE FROM raw.orders WHERE id = 7",
    "UPDATE raw.customers SET name = 'Bob' WHERE id = 2",
    "DELETE FROM raw.customers WHERE id = 3",
]


@pytest.fixture
def beside(lochan, tmp_path):
    folder = shutil.copytree(PROJECT, tmp_path / "bakery")
    client = lochan.with_variables(BAKERY_REGION="west")
    both = Beside(client, folder, tmp_path / "dbt", ignored=("seen_from", "seen_to", "seen_at", "version"))
    for statement in FIRST_ROWS:
        both.sql(statement)
    return both


@pytest.mark.tables
def test_each_table_and_test_comes_out_the_same(beside, lochan):
    def same(*options, **more):
        tally = beside.build(*options, **more)
        assert not tally.differences, "\n".join(tally.differences)
        return dict(tally.same)

    beside.dbt("deps")
    # dbt wants the table of an incremental model before it runs the model's unit test.
    beside.dbt("run", "--select", "+appended")
    everything = {"tables": 20, "tests": 13}
    assert same() == everything
    assert lochan.value("SELECT region FROM main_marts.about") == "west"

    for statement in CHANGES:
        beside.sql(statement)
    with (beside.folder / "seeds/products.csv").open("a") as seed:
        seed.write("4,011,Oatcake,0.90,true,2026-01-01,0.02\n")
    assert same(variables={"is_later": True, "tax_rate": 0.2}) == everything
    assert "phone" in lochan.column_types("main_marts.by_channel")
    assert same("--full-refresh", "--select", "path:models/increments")["tables"] == 7
