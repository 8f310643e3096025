"""A dbt project with every feature, beside dbt-duckdb."""

import random
import shutil
from pathlib import Path

import duckdb
import pytest

from harness import Project, asset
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
    everything = {"tables": 24, "tests": 13}
    assert same() == everything
    assert lochan.value("SELECT region FROM main_marts.about") == "west"

    for statement in CHANGES:
        beside.sql(statement)
    with (beside.folder / "seeds/products.csv").open("a") as seed:
        seed.write("4,011,Oatcake,0.90,true,2026-01-01,0.02\n")
    assert same(variables={"is_later": True, "tax_rate": 0.2}) == everything
    assert "phone" in lochan.column_types("main_marts.by_channel")
    assert same("--full-refresh", "--select", "path:models/increments")["tables"] == 8


def random_statement(draw):
    rows = f"id % {draw.randint(2, 5)} = {draw.randint(0, 1)}"
    new = f"SELECT range + {draw.randrange(50)} AS id, {draw.randrange(9)} AS n FROM range({draw.randrange(8)})"
    return draw.choice(
        [
            f"INSERT INTO main.t {new}",
            f"INSERT INTO main.t SELECT id + 1, n FROM main.t WHERE {rows} AND id < 9",
            f"DELETE FROM main.t WHERE {rows}",
            f"DELETE FROM main.t WHERE n = {draw.randrange(9)}",
            f"UPDATE main.t SET n = n + 1 WHERE {rows}",
            f"MERGE INTO main.t USING ({new}) AS s USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
            f"CREATE OR REPLACE TABLE main.t AS FROM main.t WHERE NOT {rows}",
        ]
    )


@pytest.mark.tables
def test_any_statements_on_a_draft_become_one_right_snapshot(lochan, api, project, catalog, tmp_path):
    draw, peer = random.Random(24), duckdb.connect()
    first = "SELECT range AS id, 0 AS n FROM range(40)"
    peer.execute(f"CREATE TABLE main.t AS {first}")
    totals = "SELECT id % 3 AS kind, count(*) AS size, sum(n)::BIGINT AS total FROM main.t GROUP BY ALL"
    project.write({"dbt_project.yml": f"name: {project.name}"})
    follower = Project(lochan, tmp_path / "follower")
    follower.write({"assets/main/totals.sql": asset(totals, refresh="incremental")})
    for builds in range(1, 13):
        hooks = [random_statement(draw) for _ in range(5)]
        model = f"{{{{ config(materialized='incremental', post_hook={hooks}) }}}} {first}"
        project.write({"models/t.sql": model + "{% if is_incremental() %} LIMIT 0 {% endif %}"})
        lochan.run("build", project.folder)
        lochan.run("build", follower.folder)
        peer.execute(";".join(hooks))
        expected = sorted(peer.sql("FROM main.t").fetchall())
        assert sorted(api.rows("FROM main.t")) == expected, hooks
        seen = catalog.load_table("main.t").scan().to_arrow().to_pylist()
        assert sorted((row["id"], row["n"]) for row in seen) == expected, hooks
        assert sorted(api.rows("FROM main.totals")) == sorted(peer.sql(totals).fetchall()), hooks
        assert len(lochan.snapshots("main.t")) <= builds
    api.maintain("main.t")
    assert sorted(api.rows("FROM main.t")) == expected
