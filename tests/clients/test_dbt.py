"""dbt's adapter for PostgreSQL, on the project in the folder dbt."""

import json
import os
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest


@pytest.fixture
def folder(url, tmp_path):
    project, parts = shutil.copytree(Path(__file__).with_name("dbt"), tmp_path / "dbt"), urlsplit(url)
    output = {"type": "postgres", "host": parts.hostname, "port": parts.port, "dbname": parts.path[1:]}
    output |= {"user": parts.username, "password": parts.password, "schema": "analytics"}
    (project / "profiles.yml").write_text(json.dumps({"shop": {"target": "test", "outputs": {"test": output}}}))
    return project


def dbt(folder, *words, build=1):
    """Gives the status of each step."""
    command = [Path(sys.executable).with_name("dbt"), *words, "--vars", f"build: {build}"]
    variables = os.environ | {"HOME": str(folder), "DO_NOT_TRACK": "1"}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return sorted(step["status"] for step in json.loads((folder / "target/run_results.json").read_text())["results"])


def rows(url, query):
    with psycopg.connect(url, autocommit=True) as connection:
        return connection.execute(query).fetchall()


def test_dbt_builds_a_project_twice_and_documents_it(url, folder):
    totals, ledger = "SELECT * FROM analytics.totals ORDER BY 1", "SELECT id, build FROM analytics.ledger ORDER BY 1"
    assert dbt(folder, "build") == ["pass"] * 3 + ["success"] * 4
    assert rows(url, totals) == [("O'Neil", 1, Decimal("3.25")), ("Zoë", 1, Decimal("12.50"))]
    assert rows(url, ledger) == [(1, 1), (2, 1)]

    with (folder / "seeds/orders.csv").open("a") as seed:
        seed.write("4,Zoë,0.75,2031-06-02,true\n")
    assert dbt(folder, "build", build=2) == ["pass"] * 3 + ["success"] * 4
    assert rows(url, totals) == [("O'Neil", 1, Decimal("3.25")), ("Zoë", 2, Decimal("13.25"))]
    assert rows(url, ledger) == [(1, 1), (2, 2), (4, 2)]
    listed = "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'analytics' ORDER BY 1"
    assert rows(url, listed) == [
        ("ledger", "BASE TABLE"),
        ("orders", "BASE TABLE"),
        ("paid", "VIEW"),
        ("totals", "BASE TABLE"),
    ]

    dbt(folder, "docs", "generate")
    paid = json.loads((folder / "target/catalog.json").read_text())["nodes"]["model.shop.paid"]
    assert {name: column["type"] for name, column in paid["columns"].items()} == {
        "id": "integer",
        "customer": "text",
        "amount": "numeric(9,2)",
        "placed": "date",
    }


def test_dbt_refreshes_in_full(url, folder):
    """It drops the seed with CASCADE, and has asked pg_depend which views go with it."""
    (folder / "models/large.sql").write_text("select id from {{ ref('paid') }} where amount > 10")
    dbt(folder, "build")
    dbt(folder, "build", build=2)
    assert rows(url, "SELECT * FROM analytics.large") == [(1,)]
    dbt(folder, "build", "--full-refresh", build=3)
    assert rows(url, "SELECT * FROM analytics.large") == [(1,)]
    assert rows(url, "SELECT id, build FROM analytics.ledger ORDER BY 1") == [(1, 3), (2, 3)]


@pytest.mark.parametrize("kind", ["table", "view"])
def test_dbt_stores_descriptions(url, folder, kind):
    (folder / "models/one.sql").write_text("select 1 as id")
    model = {"name": "one", "description": "It's one", "columns": [{"name": "id", "description": "The key"}]}
    model["config"] = {"materialized": kind, "persist_docs": {"relation": True, "columns": True}}
    (folder / "models/one.yml").write_text(json.dumps({"models": [model]}))
    dbt(folder, "run", "--select", "one")
    query = "SELECT obj_description(oid, 'pg_class'), col_description(oid, 1) FROM pg_class WHERE relname = 'one'"
    assert rows(url, query) == [("It's one", "The key")]


def test_dbt_follows_a_change_of_columns(url, folder):
    settings = "{{ config(materialized='incremental', on_schema_change='sync_all_columns') }}"
    for columns in ("1 as id, true as former", "2 as id, 'b'::text as later"):
        (folder / "models/changing.sql").write_text(f"{settings} select {columns}")
        dbt(folder, "run", "--select", "changing")
    assert rows(url, "SELECT * FROM analytics.changing ORDER BY 1") == [(1, None), (2, "b")]


def test_dbt_merges_and_keeps_snapshots(url, folder):
    (folder / "snapshots").mkdir()
    (folder / "snapshots/history.sql").write_text("""{% snapshot history %}
        {{ config(unique_key='id', strategy='check', check_cols='all') }} select * from {{ ref('prices') }}
        {% endsnapshot %}""")
    settings = "{{ config(materialized='incremental', incremental_strategy='merge', unique_key='id') }}"
    for values in ("(1, 10), (2, 20)", "(2, 21), (3, 30)"):
        (folder / "models/prices.sql").write_text(f"{settings} select * from (values {values}) as given (id, price)")
        dbt(folder, "build", "--select", "prices+")
    history = rows(url, "SELECT id, price, dbt_valid_to IS NULL FROM analytics.history ORDER BY 1, 2")
    assert history == [(1, 10, True), (2, 20, False), (2, 21, True), (3, 30, True)]
