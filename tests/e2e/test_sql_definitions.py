"""CREATE, DROP and COMMENT in `lochan sql`."""


def names(lochan):
    return [name for (name,) in lochan.rows("SHOW TABLES")]


def test_schemas_views_and_tables_come_and_go(lochan):
    for statement in (
        "CREATE SCHEMA shop",
        "CREATE SCHEMA IF NOT EXISTS shop",
        "CREATE TABLE shop.t AS SELECT 7 AS n",
        "CREATE VIEW shop.v (half) AS SELECT n / 2 FROM shop.t -- as written",
        "CREATE VIEW IF NOT EXISTS shop.v AS SELECT 1",
        "CREATE VIEW gold.w AS FROM shop.v",
        "CREATE VIEW gold.apart AS FROM shop.t",
        "CREATE OR REPLACE VIEW gold.apart AS SELECT 1 AS one",
        "COMMENT ON COLUMN shop.t.n IS 'Seven'",
        "DROP TABLE IF EXISTS shop.none",
    ):
        lochan.run("sql", statement)
    assert lochan.rows("SELECT half FROM gold.w") == [(3.5,)]
    assert "Seven" in lochan.run("table", "get", "shop.t").stdout
    for statement, cause in {
        "CREATE SCHEMA shop": "already exists",
        "CREATE VIEW shop.v AS SELECT 1": "OR REPLACE",
        "CREATE VIEW shop.x AS FROM read_csv('x')": "not allowed",
        "DROP VIEW shop.t": "Use DROP TABLE",
        "DROP TABLE shop.none": "no table",
        "DROP SCHEMA shop": "not empty",
    }.items():
        assert cause in lochan.run("sql", statement, code=9).stderr
    lochan.run("sql", "DROP TABLE shop.t")
    lochan.run("table", "undrop", "shop.t")
    assert lochan.value("FROM gold.w") == 3.5
    lochan.run("sql", "DROP SCHEMA shop CASCADE")
    assert names(lochan) == ["gold.apart"]


def test_a_cascade_takes_the_right_to_drop_all_of_it(lochan, team):
    lochan.write("bronze.t", "SELECT 1 AS n")
    lochan.write("gold.v", "FROM bronze.t", "view")
    person = team.person("SUBMIT_QUERY", "READ_TABLE")
    team.grant(person, "DROP_TABLE", "bronze")
    assert "DROP_TABLE" in person.cli.run("sql", "DROP TABLE bronze.t CASCADE", code=9).stderr
    assert names(lochan) == ["bronze.t", "gold.v"]
    lochan.run("env", "protect", lochan.environment)
    assert "protected" in lochan.run("sql", "DROP VIEW gold.v", code=9).stderr
