"""Where tables, columns and rows come from, and what depends on them."""

import pytest

from harness import Project, asset

PAID = """
SELECT id, upper(region) AS region, amount * rate AS net, 'EUR' AS currency
FROM bronze.orders JOIN bronze.customers USING (customer) WHERE is_paid
"""


@pytest.fixture(autouse=True)
def shop(api, project):
    api.write("bronze.orders", "SELECT range AS id, range % 2 AS customer, 10 AS amount, true AS is_paid FROM range(4)")
    api.write(
        "bronze.customers", "FROM (VALUES (0, 'north', 2, 'a'), (1, 'south', 3, 'b')) t(customer, region, rate, x)"
    )
    project.deploy(
        {
            "assets/silver/paid.sql": asset(PAID, refresh="incremental"),
            "assets/silver/shown.sql": asset("SELECT * EXCLUDE (currency) FROM silver.paid", materialize="view"),
        }
    )
    project.run()


@pytest.fixture
def reports(lochan, tmp_path, shop):
    """A second repository, which reads the first."""
    other = Project(lochan, tmp_path / "reports")
    other.deploy({"assets/gold/totals.sql": "SELECT region, sum(net)::INT AS total FROM silver.shown GROUP BY 1"})
    other.run()
    return other


def effects(client, subject):
    found = client.json("impact", subject)["dependents"]
    return {each["table"]: (each["effect"], each["columns"]) for each in found}


def names(origins):
    return origins if isinstance(origins, str) else [f"{each['ref']}.{each['column']}" for each in origins]


def test_table_lineage_goes_both_ways_and_hides_what_may_not_be_read(lochan, api, team, reports):
    api.write("gold.copy", "FROM gold.totals")
    tree = lochan.run("table", "lineage", "gold.copy").stdout
    assert tree.startswith("gold.copy\n└")
    assert all(name in tree for name in ("gold.totals", "silver.paid", "bronze.orders", "bronze.customers"))
    below = lochan.json("table", "lineage", "bronze.orders", "--downstream", "--depth", 1)
    assert [node["name"] for node in below["nodes"]] == ["bronze.orders", "silver.paid"]
    assert below["edges"][0]["source_snapshot_id"] == lochan.snapshots("bronze.orders")[-1]
    lochan.run("table", "delete", "gold.copy", "--yes")
    assert "gold.copy (dropped)" in lochan.run("table", "lineage", "gold.totals", "--downstream").stdout

    reader = team.person("READ_TABLE", on="silver/paid")
    assert reader.cli.run("table", "lineage", "silver.paid").stdout == (
        "silver.paid\nNot shown: 2 tables that you may not read.\n"
    )


def test_columns_are_followed_across_views_and_repositories(lochan, project, reports):
    (own,) = lochan.json("data", "lineage", project.name, "--columns")["ponds"]
    assert {column: names(origins) for column, origins in own["columns"]["silver.paid"].items()} == {
        "id": ["bronze.orders.id"],
        "region": ["bronze.customers.region"],
        "net": ["bronze.customers.rate", "bronze.orders.amount"],
        "currency": "constant",
    }
    (other,) = lochan.json("data", "lineage", "--table", "totals", "--columns")["ponds"]
    assert other["ripples"][0]["reads"] == [{"source": project.name, "table": "silver.shown"}]
    assert names(other["parents"]["gold.totals"]["total"]) == ["silver.shown.net"]
    assert names(other["columns"]["gold.totals"]["total"]) == ["bronze.customers.rate", "bronze.orders.amount"]
    assert "total ← silver.shown.net ← bronze.customers.rate" in lochan.run("data", "lineage", "--columns").stdout
    assert "No lineage" in lochan.run("data", "lineage", "-t", "absent").stdout


def test_columns_are_known_from_the_deploy_or_opaque(lochan, project, sqlite):
    sqlite.run("CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT)")
    lochan.run("secret", "create", "crm", "--value", f"url={sqlite.url}", "--connection")
    files = {
        "assets/gold/names.sql": "SELECT name FROM bronze.people",
        "assets/gold/nets.sql": "SELECT net FROM silver.paid",
    }
    project.deploy(
        files | project.settings(sources={"crm": {"secret": "crm", "into": "bronze", "tables": {"people": None}}})
    )

    def columns():
        return lochan.json("data", "lineage", project.name, "--columns")["ponds"][0]["parents"]

    assert names(columns()["gold.nets"]["net"]) == ["silver.paid.net"]
    assert columns()["gold.names"] == "opaque"
    assert effects(lochan, "bronze.people") == {"gold.names": ("rows", [])}
    project.run()
    assert names(columns()["gold.names"]["name"]) == ["bronze.people.name"]


def test_impact_tells_columns_from_rows(lochan, team, reports):
    assert effects(lochan, "bronze.customers.RATE") == {
        "silver.paid": ("columns", ["net"]),
        "silver.shown": ("columns", ["net"]),
        "gold.totals": ("columns", ["total"]),
    }
    assert effects(lochan, "bronze.customers.region")["gold.totals"][0] == "rows"
    for subject in ("bronze.orders.is_paid", "bronze.orders.customer", "bronze.orders"):
        assert [effect for effect, _ in effects(lochan, subject).values()] == ["rows"] * 3
    assert "Nothing depends" in lochan.run("impact", "bronze.customers.x").stdout
    assert reports.name in lochan.run("impact", "silver.paid").stdout
    assert "region" in lochan.run("impact", "bronze.customers.regoin", code=6).stderr

    reader = team.person("READ_ENVIRONMENT")
    team.grant(reader, "READ_TABLE", "bronze")
    assert reader.cli.json("impact", "bronze.orders")["hidden"] == 3
    reader.cli.run("impact", "silver.paid", code=6)
    assert reader.cli.json("data", "lineage", "--columns") == {"ponds": []}


def test_a_deploy_that_breaks_another_repository_says_so_first(lochan, project, reports):
    project.commit({"assets/silver/paid.sql": PAID.replace("id,", "")})
    assert lochan.json("deploy", project.name, "--dry-run")["warnings"] == []
    project.commit({"assets/silver/paid.sql": PAID.replace("AS net", "AS gross")})
    (warning,) = lochan.json("deploy", project.name, "--dry-run")["warnings"]
    assert f"breaks gold.totals of the repository '{reports.name}': it reads silver.shown.net" in warning


def test_a_trace_names_the_run_that_wrote_a_row_also_after_compaction(lochan, api, project):
    api.execute("INSERT INTO bronze.orders VALUES (7, 1, 10, true)")
    read = lochan.snapshots("bronze.orders")[-1]
    second = project.run()
    api.execute("INSERT INTO bronze.orders VALUES (8, 1, 10, true)")
    third = project.run()

    for _ in range(2):
        trace = lochan.json("data", "trace", f"{project.name}.paid", "--where", "id = 7")
        assert (trace["matched"], trace["run"]["id"]) == (1, second["id"])
        assert trace["run"]["commit_sha"] == project.git("rev-parse", "HEAD")
        assert {"table": "bronze.orders", "snapshot_id": read} in trace["writes"][0]["inputs"]
        assert trace["window"]["previous_f"] < trace["row_f"] <= second["finished_at"]
        whole = lochan.json("data", "trace", "silver.paid")
        assert (whole["run"]["id"], [write["rows"] for write in whole["writes"]]) == (third["id"], [1, 1, 4])
        api.maintain("silver.paid", keep_days=0, keep_last=1)
    assert lochan.table("silver.paid")["file_count"] == 1

    assert "(NEVER," in lochan.run("data", "trace", "silver.paid", "-w", "id = 1").stdout
    assert "No row" in lochan.run("data", "trace", "silver.paid", "-w", "id = 99").stdout
    assert "no dot" in lochan.run("data", "trace", "paid", code=1).stderr
    assert "no rows of its own" in lochan.run("data", "trace", "silver.shown", code=1).stderr
    for condition in ("absent = 1", "true; DROP TABLE silver.paid", "true) GROUP BY ALL UNION ALL SELECT (1"):
        lochan.run("data", "trace", "silver.paid", "-w", condition, code=1)


def test_a_trace_goes_upstream_to_the_load(lochan, project, reports, make_file):
    lochan.run(
        "load", make_file("more.csv", "id,customer,amount,is_paid\n9,1,5,true\n"), "bronze.orders", "--mode", "append"
    )
    project.run()
    reports.run()
    trace = lochan.json("data", "trace", "gold.totals", "-w", "region = 'SOUTH'", "--upstream")
    (paid,) = trace["writes"][0]["inputs"]
    (write,) = paid["writes"]
    orders = next(each for each in write["inputs"] if each["table"] == "bronze.orders")
    assert [each["query"]["kind"].lower() for each in orders["writes"]] == ["load"]
    assert "read bronze.orders at snapshot" in lochan.run("data", "trace", "gold.totals", "--upstream").stdout


def test_a_trace_obeys_grants_and_policies(team, project):
    reader = team.person("READ_ENVIRONMENT", "SUBMIT_QUERY")
    reader.cli.run("data", "trace", "silver.paid", code=1)
    team.grant(reader, "READ_TABLE", "silver/paid")
    team.row_filter(reader, "silver.paid", "id < 3")
    team.mask(reader, "silver.paid", "net", "0")
    trace = reader.cli.json("data", "trace", "silver.paid", "--upstream")
    assert (trace["matched"], trace["sources"], trace["writes"][0]["hidden_inputs"]) == (3, [], 2)
    assert reader.cli.json("data", "trace", "silver.paid", "-w", "net > 0")["matched"] == 0
    reader.cli.run("data", "trace", "silver.paid", "-w", "id IN (SELECT id FROM bronze.orders)", code=1)
