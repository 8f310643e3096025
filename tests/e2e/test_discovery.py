"""`table describe`, `search`, `table health`, and listings on a narrow terminal."""

import re

import pytest

from harness import asset, table_path, unique_name

TRIPS = "SELECT 1 AS id, 2 AS fare"


def descriptions(lochan, name="silver.trips"):
    table = lochan.table(name)
    described = {"table": table} | {column["name"]: column for column in table["columns"]}
    return {name: (each["description"], each["description_source"]) for name, each in described.items()}


def found(client, text, *options):
    results = client.json("search", text, *options)["results"]
    return [".".join(filter(None, (each["table"], each["column"]))) or each["name"] for each in results]


def test_an_edit_hides_the_projects_text_and_outlives_deploys(lochan, project):
    def deploy(version):
        header = {"description": f"Trips {version}.", "columns": {"fare": f"Fare {version}."}}
        project.deploy({"assets/silver/trips.sql": asset(TRIPS, **header)})

    deploy(1)
    project.run()
    assert descriptions(lochan) == {
        "table": ("Trips 1.", "project"),
        "id": (None, None),
        "fare": ("Fare 1.", "project"),
    }
    lochan.run("table", "describe", "silver.trips", "--text", "Mine.")
    lochan.run("table", "describe", "silver.trips", "--column", "id", "--text", "The key.")
    deploy(2)
    edited = {"table": ("Mine.", "edited"), "id": ("The key.", "edited"), "fare": ("Fare 2.", "project")}
    assert descriptions(lochan) == edited
    project.run()
    assert descriptions(lochan) == edited
    assert (found(lochan, "mine."), found(lochan, "trips 2"), found(lochan, "fare 2")) == (
        ["trips"],
        [],
        ["trips.fare"],
    )

    lochan.run("table", "describe", "silver.trips", "--reset")
    lochan.run("table", "describe", "silver.trips", "--column", "id", "--reset")
    assert descriptions(lochan) == {
        "table": ("Trips 2.", "project"),
        "id": (None, None),
        "fare": ("Fare 2.", "project"),
    }
    assert (found(lochan, "mine."), found(lochan, "trips 2")) == ([], ["trips"])


def test_the_text_of_a_dropped_column_returns_with_it(lochan, team):
    team.api.write("silver.trips", TRIPS)
    lochan.run("table", "describe", "silver.trips", "--column", "fare", "--text", "In cents.")
    team.api.write("silver.trips", "SELECT 1 AS id", "replace", evolve_schema=True)
    assert found(lochan, "cents") == found(lochan, "fare") == []
    team.api.write("silver.trips", TRIPS, "replace")
    assert descriptions(lochan)["fare"] == ("In cents.", "edited")


def test_a_description_has_limits_and_stays_out_of_the_audit_log(lochan, team):
    team.api.write("silver.trips", TRIPS)
    describe = ("table", "describe", "silver.trips")
    lochan.run(*describe, "--text", " \n", code=8)
    assert "4,000" in lochan.run(*describe, "--text", "é" * 4001, code=8).stderr
    assert "fare" in lochan.run(*describe, "--column", "absent", "--text", "x", code=6).stderr
    lochan.run(*describe, "--text", "x", "--reset", code=2)
    lochan.run(*describe, "--text", "é" * 4000)
    lochan.run(*describe, "--reset")
    details = [event["detail"] for event in team.events("TABLE_DESCRIBED", environment=team.environment)]
    assert [(each["old_length"], each["new_length"], each["reset"]) for each in details] == [
        (4000, 0, True),
        (0, 4000, False),
    ]
    assert "é" not in str(details)


def test_only_the_owner_or_one_who_may_drop_it_describes_a_table(team):
    owner, colleague, engineer = (
        team.person("SUBMIT_QUERY"),
        team.person("DATA_SCIENTIST"),
        team.person("DATA_ENGINEER"),
    )
    grant = team.grant(owner, "DATA_SCIENTIST")
    owner.api.write("silver.trips", TRIPS)

    def describe(person):
        return person.api.status("PATCH", table_path("silver.trips"), {"description": "Trips."})

    assert [describe(person) for person in (owner, colleague, engineer)] == [200, 403, 200]
    assert len(team.events("AUTHORIZATION_DENIED", principal_id=colleague.id)) == 1
    team.revoke(grant)
    assert [describe(person) for person in (owner, team.person("DROP_TABLE"))] == [404, 404]


def test_search_ranks_exact_names_then_prefixes_then_parts_then_descriptions(lochan, team):
    for name in ("about", "taxi_fare", "fares", "Fare", "unrelated"):
        team.api.write(f"bronze.{name}", "SELECT 1 AS n")
    text = "Nothing here. " * 30 + "The FARE in cents." + " Nor here." * 30
    lochan.run("table", "describe", "bronze.about", "--text", text)
    ranked = ["Fare", "fares", "taxi_fare", "about"]
    assert found(lochan, "fARE") == ranked
    results = lochan.json("search", "fare")["results"]
    assert [result["matched"] for result in results] == ["name"] * 3 + ["description"]
    assert "FARE in cents" in results[-1]["snippet"] and len(results[-1]["snippet"]) <= 160

    pages = [lochan.json("search", "fare", "--limit", 3, "--offset", offset) for offset in (0, 3)]
    assert [(page["results"], page["has_more"]) for page in pages] == [(results[:3], True), (results[3:], False)]
    assert "--offset 3" in lochan.run("search", "fare", "--limit", 3).stdout

    team.api.write("bronze.trips", "SELECT 1 AS base_fare, 2.5::DOUBLE AS fare")
    assert found(lochan, "fare", "--kind", "table") == ranked
    assert found(lochan, "fare", "--kind", "column") == ["trips.fare", "trips.base_fare"]
    assert set(found(lochan, "fare")[:2]) == {"Fare", "trips.fare"}
    assert lochan.json("search", "fare", "--kind", "column")["results"][0]["column_type"] == "double"
    team.api.call("DELETE", table_path("bronze.fares"))
    assert found(lochan, "fares") == []


def test_search_takes_its_text_literally(lochan, team):
    team.api.write("bronze.Größe", 'SELECT 1 AS "100%", 2 AS a_b, 3 AS axb')
    assert found(lochan, "GRÖ") == ["Größe"]
    assert found(lochan, "%") == ["Größe.100%"]
    assert found(lochan, "a_b", "--kind", "column") == ["Größe.a_b"]
    assert found(lochan, "' OR 1=1 --") == []
    assert "one line" in lochan.run("search", "a_b\naxb", code=8).stderr
    for parameters in ("q=", "q=" + "x" * 201, "q=x&kind=other", "q=x&limit=101", "q=x&offset=-1"):
        assert team.api.status("GET", f"/search?{parameters}") == 422, parameters


def test_search_finds_runs_and_principals(lochan, team, project):
    project.deploy({"assets/silver/t.sql": "SELECT 1 AS n"})
    run, person = project.run()["id"], team.person()
    for text, matched in ((run[:4], "id"), (project.name, "repository")):
        (result,) = lochan.json("search", text, "--kind", "run")["results"]
        assert (result["run_id"], result["matched"], result["status"]) == (run, matched, "succeeded")
    assert all(each["matched"] != "id" for each in lochan.json("search", run[:3], "--kind", "run")["results"])
    (result,) = lochan.json("search", person.name)["results"]
    assert (result["kind"], result["principal"], result["principal_type"]) == ("principal", person.name, "USER")
    assert found(team.person("DATA_ENGINEER").cli, person.name) == []


def test_search_pages_over_only_what_one_may_read(team):
    for number in range(6):
        team.api.write(f"bronze.fare{number}", "SELECT 1 AS n")
    person = team.person("READ_ENVIRONMENT")
    for number in (2, 4):
        team.grant(person, "READ_TABLE", f"bronze/fare{number}")
    pages = [person.api.call("GET", f"/search?q=fare&limit=1&offset={offset}") for offset in range(3)]
    assert [([each["table"] for each in page["results"]], page["has_more"]) for page in pages] == [
        (["fare2"], True),
        (["fare4"], False),
        ([], False),
    ]
    assert sorted(found(person.cli, "n", "--kind", "column")) == ["fare2.n", "fare4.n"]


def test_health_shows_the_newest_result_of_each_check(lochan, project):
    tests = [{"not_null": "n", "on_failure": "warn"}, {"unique": "n"}]
    for value in ("1", "NULL::INT"):
        project.deploy({"assets/silver/t.sql": asset(f"SELECT {value} AS n", tests=tests)})
        run = project.run()["id"]
    health = lochan.json("table", "health", "silver.t")
    assert (health["days"], health["last_maintenance"]) == (30, None)
    checks = sorted((check["name"], check["outcome"], check["run_id"]) for check in health["checks"])
    assert checks == [("not_null_n", "warned", run), ("unique_n", "passed", run)]
    assert "not_null_n" in lochan.run("table", "health", "silver.t").stdout


def test_health_counts_the_queries_that_succeeded_and_shows_them_to_administrators(lochan, team):
    team.api.write("bronze.t", "SELECT 'x' AS word")
    team.api.write("bronze.v", "FROM bronze.t", "view")
    often, once, never = (team.person("DATA_ENGINEER") for _ in range(3))
    for query in ("FROM bronze.t", "FROM bronze.t AS a, bronze.t AS b", "FROM bronze.v"):
        often.api.rows(query)
    once.api.write("silver.copy", "FROM bronze.t")
    never.api.failure("SELECT word::INT FROM bronze.t")
    readers = lochan.json("table", "health", "bronze.t", "--days", 1)["readers"]
    counts = {reader["principal"]: reader["read_count"] for reader in readers if reader["principal"] != "admin"}
    assert counts == {often.name: 3, once.name: 1}
    assert often.cli.json("table", "health", "bronze.t")["readers"] is None
    assert team.api.status("GET", table_path("bronze.t") + "/health?days=91") == 422


def drawn(lochan, columns, *words):
    """The titles of the columns that a terminal of this width shows, and all of its text."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", lochan.run_on_terminal(*words, columns=columns).stdout)
    rows = [line for line in text.splitlines() if line.startswith("│")]
    return [title.strip() for title in rows[0].split("│")[1:-1]], text


def order_of_dropping(lochan, whole, *words):
    """Narrows the terminal step by step. `whole` must stay in one piece throughout."""
    everything, gone = drawn(lochan, 300, *words)[0], []
    for columns in range(190, 39, -5):
        titles, text = drawn(lochan, columns, *words)
        gone += [title for title in everything if title not in titles + gone]
        assert all(title in text.partition("┘")[2] for title in gone), text
        assert all(part in text.partition("┘")[0] for part in whole), text
    return gone


@pytest.fixture
def wordy(team):
    """A table and a person whose names are long enough for each column to need a step of its own."""
    namespace, table = unique_name("namespace"), unique_name("table")
    team.api.call("POST", "/namespaces", {"path": namespace})
    team.api.write(f"{namespace}.{table}", "SELECT 1 AS n")
    return team.person(), namespace, table


def test_a_narrow_list_of_grants_drops_columns_in_order_and_keeps_the_id(lochan, team, wordy):
    person, namespace, table = wordy
    grant = team.grant(person, "READ_TABLE", f"{namespace}/{table}").rpartition("/")[2]
    words = ("grant", "list", "--principal", person.name)
    titles, text = drawn(lochan, 300, *words)
    assert "role" not in titles and "note" not in titles and "grant revoke" in text
    assert order_of_dropping(lochan, [grant], *words) == ["kind", "namespace", "table", "environment", "action"]

    inert = team.grant(person, "MANAGE_GRANT", "instance").rpartition("/")[2]
    dropped = order_of_dropping(lochan, [grant, inert, "no effect"], *words)
    assert dropped == ["kind", "namespace", "environment", "action", "table"]
    text = drawn(lochan, 300, *words)[1]
    assert "ADMIN" in text and f"grant revoke {inert}" in text


@pytest.mark.parametrize("noun", ["row-filter", "column-mask"])
def test_a_narrow_list_of_policies_drops_columns_in_order(lochan, team, wordy, noun):
    person, namespace, table = wordy
    team.row_filter(person, f"{namespace}.{table}", "n > 0")
    team.mask(person, f"{namespace}.{table}", "n", "0")
    assert order_of_dropping(lochan, [], noun, "list", "--principal", person.name) == ["environment", "id", "namespace"]
