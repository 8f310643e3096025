"""Row filters and column masks, on every path by which a row or a value could get out."""

import hashlib

import pytest

from harness import asset, table_path

CANARY = "canary"
STAFF = f"FROM (VALUES (1, 'red', '111'), (2, 'blue', '{CANARY}')) AS staff(id, team, pin)"


@pytest.fixture
def staff(team):
    team.api.write("bronze.staff", STAFF)


@pytest.fixture
def analyst(team, staff):
    """Under no policy yet."""
    return team.person("DATA_SCIENTIST")


@pytest.fixture
def reader(team, analyst):
    """May see only the red team."""
    team.row_filter(analyst, "bronze.staff", "team = 'red'")
    return analyst


def ids(person):
    return person.api.column("SELECT id FROM bronze.staff ORDER BY id")


def pins(person):
    return person.api.column("SELECT pin FROM bronze.staff ORDER BY id")


def test_policies_are_created_listed_and_revoked(lochan, team, analyst):
    who, here = ("--principal", analyst.name), ("--env", team.environment)
    row_filter = lochan.json("row-filter", "create", "bronze.staff", "--expression", "TEAM = 'red'", *who)
    mask = lochan.json(
        "column-mask", "create", "bronze.staff", "pin", "--expression", "substr(pin, 1, 1) || '**'", *who
    )
    assert (mask["subject"], mask["table"], mask["column"]) == (f"user {analyst.name}", "staff", "pin")
    assert lochan.json("row-filter", "list", *here) == [row_filter]
    assert lochan.json("column-mask", "list", *who) == [mask]
    assert lochan.json("column-mask", "list", *here, "--principal", "admin") == []
    assert analyst.cli.rows("FROM bronze.staff") == [(1, "red", "1**")]
    assert pins(team) == pins(team.person("ANALYST")) == ["111", CANARY]

    analyst.cli.run("row-filter", "revoke", row_filter["id"], "--yes", code=5)
    lochan.run("row-filter", "revoke", mask["id"], "--yes", code=6)
    lochan.run("row-filter", "revoke", row_filter["id"], "--yes")
    assert pins(analyst) == ["1**", "c**"]
    lochan.run("column-mask", "revoke", mask["id"], "--yes")
    assert pins(analyst) == ["111", CANARY]
    assert lochan.json("row-filter", "list", *here) == []


def test_a_groups_policy_binds_its_members_even_administrators(team, staff):
    admin = team.person("ADMIN", on="instance")
    group = team.group(admin)
    team.row_filter(group, "bronze.staff", "team = 'red'")
    assert ids(admin) == [1]
    team.revoke(f"/groups/{group.name}/members/{admin.name}")
    assert ids(admin) == [1, 2]


def test_filters_must_all_hold_and_two_masks_give_null(team, analyst):
    group = team.group(analyst)
    team.row_filter(analyst, "bronze.staff", "id >= 1")
    team.mask(analyst, "bronze.staff", "pin", "md5(pin)")
    assert pins(analyst) == [hashlib.md5(pin.encode()).hexdigest() for pin in ("111", CANARY)]
    team.row_filter(group, "bronze.staff", "id <= 1")
    team.mask(group, "bronze.staff", "pin", "'hidden'")
    assert analyst.api.rows("FROM bronze.staff") == [(1, "red", None)]


def test_policies_see_stored_values_and_the_query_sees_masked_ones(team, reader):
    team.mask(reader, "bronze.staff", "team", "'some'")
    team.mask(reader, "bronze.staff", "pin", "upper(team)")
    assert reader.api.rows("FROM bronze.staff WHERE team = 'some' AND pin = 'RED'") == [(1, "some", "RED")]
    assert reader.api.rows("FROM bronze.staff WHERE team = 'red' OR pin = '111'") == []


def test_a_policy_can_ask_who_is_reading(team):
    first, second, auditor = people = [team.person("ANALYST") for _ in range(3)]
    everyone, auditors = team.group(*people), team.group(auditor)
    team.api.write("bronze.staff", f"FROM (VALUES (1, '{first.name}', '1'), (2, '{second.name}', '2')) v(id, who, pin)")
    team.row_filter(everyone, "bronze.staff", f"who = current_user() OR has_group('{auditors.name}')")
    team.mask(everyone, "bronze.staff", "pin", "CASE WHEN who = current_user() THEN pin END")
    assert [pins(person) for person in people] == [["1"], ["2"], [None, None]]
    team.revoke(f"/groups/{auditors.name}/members/{auditor.name}")
    assert pins(auditor) == []


def test_a_policy_that_errors_hides_the_row_or_the_value(team, analyst):
    row_filter = team.row_filter(analyst, "bronze.staff", "pin::INT > 0")
    assert ids(analyst) == [1]
    team.revoke(row_filter)
    team.mask(analyst, "bronze.staff", "pin", "(pin::INT + 1)::VARCHAR")
    assert pins(analyst) == ["112", None]


def test_a_bad_policy_is_refused_and_nothing_is_stored(lochan, team, analyst):
    filters = [
        *("team =", "", "absent = 1", "id", "team", "true; SELECT 1", "true) OR (true", "true FROM bronze.staff"),
        *("true, true", "true UNION SELECT true", "id = ?", "COLUMNS(*) IS NULL", "has_group(team, 1)", "nothing(id)"),
        *("id IN (SELECT 1)", "EXISTS (FROM bronze.staff)", "max(id) > 0", "row_number() OVER () = 1"),
        *("unnest([true])", "random() < 0.5", "now() > DATE '2001-01-01'", "current_date > DATE '2001-01-01'"),
        *("uuid() IS NULL", "current_setting('threads') > 0", "stats(id) <> ''", "getenv('HOME') = ''"),
    ]
    masks = [("id", "'text'"), ("id", "team"), ("id", "9999999999"), ("id", "[1]"), ("pin", "id"), ("pin", "absent")]
    masks += [("pin", "random()::VARCHAR"), ("pin", "(SELECT 'a')"), ("pin", "min(pin)"), ("pin", "")]
    statuses = {
        expression: team.root.status("POST", "/row-filters", team.policy(analyst, "bronze.staff", expression))
        for expression in filters
    }
    for column, expression in masks:
        body = team.policy(analyst, "bronze.staff", expression) | {"column": column}
        statuses[column, expression] = team.root.status("POST", "/column-masks", body)
    assert {policy: status for policy, status in statuses.items() if status != 422} == {}

    team.api.write("bronze.v", "FROM bronze.staff", "view")
    options = ("--expression", "NULL", "--principal", analyst.name)
    lochan.run("column-mask", "create", "bronze.v", "pin", *options, code=8)
    lochan.run("column-mask", "create", "bronze.absent", "pin", *options, code=6)
    assert "absent" in lochan.run("column-mask", "create", "bronze.staff", "absent", *options, code=8).stderr
    team.person("MANAGE_POLICY", on="instance").cli.run(
        "column-mask", "create", "bronze.staff", "pin", *options, code=6
    )
    assert pins(analyst) == ["111", CANARY]


def test_a_comment_in_a_policy_swallows_nothing_else(team, analyst):
    team.row_filter(analyst, "bronze.staff", "id = 1 OR id = 2 -- both")
    team.row_filter(analyst, "bronze.staff", "team = 'red' -- only")
    assert ids(analyst) == [1]


@pytest.mark.parametrize("source", ["bronze.staff", "bronze.v", "(FROM bronze.staff LIMIT 5)"])
def test_no_expression_of_the_reader_meets_a_hidden_row(team, reader, source):
    team.api.write("bronze.v", "FROM bronze.staff", "view")
    for number in (2, 99):
        assert reader.api.rows(f"SELECT id FROM {source} WHERE id = {number} AND CAST(pin AS int) > 0") == []
    for condition in ("pin::INT > 0", "if(id = 1, true, error(pin))", "[pin]::INT[] <> []", "pin::INT IN (SELECT 111)"):
        assert reader.api.column(f"SELECT id FROM {source} WHERE {condition}") == [1]
    assert reader.api.column(f"SELECT id FROM {source} AS s JOIN range(200) AS r ON s.pin::INT = r.range") == [1]
    assert reader.api.column(f"SELECT id FROM {source} ORDER BY pin::INT DESC LIMIT 1") == [1]


def test_the_readers_own_errors_keep_their_text(reader):
    message = reader.api.failure("SELECT team::INT FROM bronze.staff")["error_message"]
    assert "'red'" in message and "blue" not in message


def test_a_mask_holds_through_views_and_joins(team, analyst):
    team.api.write("bronze.v", "SELECT pin AS p FROM bronze.staff", "view")
    team.api.write("bronze.w", "SELECT p AS q FROM bronze.v", "view")
    team.mask(analyst, "bronze.staff", "pin", "'***'")
    analyst.api.write("bronze.mine", "SELECT pin FROM bronze.staff", "view")
    queries = ["SELECT p FROM bronze.v", "FROM bronze.v", "FROM bronze.w", "FROM bronze.mine"]
    queries += ["SELECT s.pin FROM (SELECT staff AS s FROM bronze.staff)", "SELECT #3 FROM bronze.staff"]
    queries += ["SELECT b.pin FROM bronze.staff AS a JOIN bronze.staff AS b USING (id)"]
    queries += ["SELECT (SELECT pin FROM bronze.staff WHERE id = range) FROM range(1, 3)"]
    queries += ["SELECT unnest([min(pin), max(pin)]) FROM bronze.staff"]
    for query in queries:
        assert analyst.api.column(query) == ["***", "***"], query
    assert analyst.api.rows("FROM bronze.staff JOIN (SELECT '111' AS pin) USING (pin)") == []
    assert team.api.column("FROM bronze.mine") == ["111", CANARY]


def test_files_are_not_pruned_by_the_values_behind_a_mask(team):
    for part in range(3):
        team.api.write("bronze.pay", f"SELECT {part} AS id, nullif({part * 1000}, 0) AS amount", "append")
    person = team.person("ANALYST")
    team.mask(person, "bronze.pay", "amount", "CASE id WHEN 1 THEN NULL ELSE 5 END")
    expected = {"= 5": [0, 2], "< 10": [0, 2], "> 500": [], "IS NULL": [1], "IS NOT NULL": [0, 2], "IN (5, 6)": [0, 2]}
    found = {test: person.api.column(f"SELECT id FROM bronze.pay WHERE amount {test} ORDER BY id") for test in expected}
    assert found == expected


def test_statistics_come_only_from_what_is_visible(team, reader):
    assert reader.api.rows("SELECT count(*), max(id), min(team), max(pin) FROM bronze.staff") == [(1, 1, "red", "111")]
    assert reader.api.column("SELECT count(*) FROM bronze.staff") == [1]
    summary = {
        row["column_name"]: (row["min"], row["max"], row["count"]) for row in reader.cli.sql("SUMMARIZE bronze.staff")
    }
    assert summary == {"id": ("1", "1", 1), "team": ("red", "red", 1), "pin": ("111", "111", 1)}

    team.api.write("bronze.v", "FROM bronze.staff", "view")
    refused = [f"{verb} FROM bronze.{name}" for verb in ("EXPLAIN", "EXPLAIN ANALYZE") for name in ("staff", "v")]
    refused += ["EXPLAIN (FORMAT json) FROM bronze.staff", "SELECT stats(pin) FROM bronze.staff"]
    refused += ["FROM duckdb_tables()", "FROM pragma_storage_info('bronze.staff')"]
    refused += [
        f"SELECT {column} FROM bronze.staff" for column in ("rowid", "file_row_number", "filename", "file_index")
    ]
    refused += ["FROM bronze.staff AT (VERSION => 1)"]
    for query in refused:
        assert CANARY not in str(reader.api.failure(query)), query
    assert reader.api.rows("EXPLAIN SELECT 1")


@pytest.mark.parametrize("kind", ["filter", "mask"])
def test_the_catalog_gives_no_counts_and_no_location(team, analyst, kind):
    counts = ("row_count", "size_bytes", "file_count", "metadata_location")
    assert all(analyst.cli.table("bronze.staff")[field] for field in counts)
    if kind == "filter":
        team.row_filter(analyst, "bronze.staff", "team = 'red'")
    else:
        team.mask(analyst, "bronze.staff", "pin", "NULL")
    table, (listed,) = analyst.cli.table("bronze.staff"), analyst.cli.json("table", "list", "bronze")
    assert [table[field] for field in counts] == [None] * 4
    assert [listed.get(field) for field in counts] == [None] * 4
    assert [column["name"] for column in table["columns"]] == ["id", "team", "pin"]
    assert team.admin.table("bronze.staff")["row_count"] == 2


def test_a_write_stores_what_its_author_sees(team, reader):
    team.mask(reader, "bronze.staff", "pin", "'***'")
    assert reader.cli.write("silver.copy", "FROM bronze.staff")["rows_written"] == 1
    assert team.api.rows("FROM silver.copy") == [(1, "red", "***")]
    team.api.write("silver.copy", STAFF, "replace")
    assert reader.api.column("SELECT count(*) FROM silver.copy") == [2]


def test_a_watermark_is_not_read_for_a_writer_under_a_policy(team, reader):
    query = "SELECT 3 AS id, 'red' AS team, '333' AS pin"
    options = ("--into", "bronze.staff", "--mode", "append")
    reader.cli.run("sql", query, *options, "--incremental-key", "id", code=(5, 9))
    assert ids(team) == [1, 2]
    reader.cli.run("sql", query, *options)
    assert (ids(reader), ids(team)) == ([1, 3], [1, 2, 3])


def test_a_stored_result_is_refused_once_the_policies_have_changed(team, analyst):
    query = analyst.api.query("FROM bronze.staff")["id"]
    assert len(analyst.cli.json("query", "result", query)) == 2
    team.mask(analyst, "bronze.staff", "pin", "NULL")
    analyst.cli.run("query", "result", query, code=5)
    assert CANARY not in analyst.api.send("GET", f"/queries/{query}").text


@pytest.mark.parametrize(
    "versions",
    [["id, pin"], ["id, len(team) AS team, pin"], ["id, pin", "id, 'red' AS team, pin"]],
    ids=["dropped", "retyped", "dropped and added again"],
)
def test_a_policy_that_lost_its_column_denies_the_read(team, analyst, versions):
    masked = team.person("ANALYST")
    row_filter = team.row_filter(analyst, "bronze.staff", "team = 'red'")
    team.mask(masked, "bronze.staff", "pin", "team")
    team.api.write("bronze.v", "SELECT id FROM bronze.staff", "view")
    for columns in versions:
        team.api.write("bronze.staff", f"SELECT {columns} FROM ({STAFF})", "replace", evolve_schema=True)
    for person in (analyst, masked):
        for query in ("FROM bronze.staff", "SELECT count(*) FROM bronze.staff", "FROM bronze.v"):
            assert person.api.failure(query)["error_cause"] == "permission_denied", query
    assert ids(team) == [1, 2]
    team.row_filter(analyst, "bronze.staff", "id = 1")
    team.revoke(row_filter)
    assert ids(analyst) == [1]


def test_a_masked_column_does_not_come_back_in_clear(team, analyst):
    team.mask(analyst, "bronze.staff", "pin", "NULL")
    for columns in ("id, team", "*"):
        team.api.write("bronze.staff", f"SELECT {columns} FROM ({STAFF})", "replace", evolve_schema=True)
    assert analyst.api.failure("FROM bronze.staff")["error_cause"] == "permission_denied"


def test_policies_follow_a_column_that_is_renamed_and_moved(team, reader):
    team.mask(reader, "bronze.staff", "pin", "substr(pin, 1, 1)")
    changed = f"SELECT pin AS PIN, 0 AS extra, team AS Team, id FROM ({STAFF})"
    assert team.api.write("bronze.staff", changed, "replace", evolve_schema=True)["schema_diff"]["renamed"]
    assert reader.cli.sql("FROM bronze.staff") == [{"PIN": "1", "extra": 0, "Team": "red", "id": 1}]


def test_a_table_made_anew_has_no_policies(lochan, team, reader):
    team.api.call("DELETE", table_path("bronze.staff"))
    team.api.write("bronze.staff", STAFF)
    assert ids(reader) == [1, 2]
    assert lochan.json("row-filter", "list", "--env", team.environment) == []


def test_tasks_and_checks_run_under_the_policies_of_their_principal(lochan, team, project, reader):
    team.grant(reader, "RUN")
    files = {"assets/silver/pins.sql": "SELECT pin::INT AS pin FROM bronze.staff"}
    project.deploy(files | {"checks/bronze/staff/all_red.sql": "SELECT * FROM bronze.staff WHERE team <> 'red'"})
    reader.cli.run("run", project.name)
    assert team.api.column("FROM silver.pins") == [111]
    (result,) = lochan.json("check", "list")
    assert (result["outcome"], result["policy_applied"]) == ("passed", True)
    assert result["policy_note"]

    project.run(code=1)
    result = lochan.json("check", "list")[0]
    assert (result["outcome"], result["policy_applied"], result["policy_note"]) == ("failed", False, None)


def test_check_rows_are_filtered_and_masked_even_in_a_snapshot_never_published(team, project, staff):
    project.deploy({"assets/silver/staff.sql": "SELECT * FROM bronze.staff"})
    project.run()
    person = team.person("SUBMIT_QUERY", "READ_ENVIRONMENT")
    project.deploy({"checks/silver/staff/empty.sql": "SELECT * FROM silver.staff"})
    run = project.run(code=1)["id"]
    person.cli.run("check", "rows", run, "silver.staff/empty", code=6)

    team.grant(person, "VIEWER", "silver")
    team.row_filter(person, "silver.staff", "team = 'red'")
    team.mask(person, "silver.staff", "pin", "'***'")
    assert person.cli.json("check", "rows", run, "silver.staff/empty") == [{"id": 1, "team": "red", "pin": "***"}]
    assert len(team.admin.json("check", "rows", run, "silver.staff/empty")) == 2

    shown = person.api.call("GET", f"/runs/{run}")
    results = person.cli.json("check", "list") + shown["tasks"][0]["checks"]
    results += person.cli.json("table", "health", "silver.staff")["checks"]
    assert [result["failing_rows"] for result in results] == [None] * 3
    assert "2 bad rows" in str(team.api.call("GET", f"/runs/{run}")) and "2 bad rows" not in str(shown)


def test_the_runs_of_others_tell_nothing_of_hidden_rows(team, project, reader):
    team.api.write("bronze.v", "FROM bronze.staff", "view")
    project.deploy(
        {
            "assets/silver/direct.sql": "SELECT pin::INT AS pin FROM bronze.staff",
            "assets/silver/by_view.sql": "SELECT pin::INT AS pin FROM bronze.v",
            "assets/silver/copy.sql": asset("SELECT id FROM bronze.staff"),
        }
    )
    outsider = team.person("READ_ENVIRONMENT")
    team.grant(outsider, "VIEWER", "silver")
    run = project.run(code=1)["id"]
    assert CANARY in team.admin.tasks(run)["silver.by_view"]["error_message"]
    assert reader.cli.tasks(run)["silver.copy"]["rows_written"] is None
    for person in (reader, outsider):
        for words in (("runs", "show", run), ("runs", "list"), ("runs", "logs", run), ("search", project.name)):
            assert CANARY not in person.cli.run("--output", "json", *words, code=(0, 5)).text, words
        for name in ("silver.direct", "silver.by_view"):
            assert person.api.status("GET", f"/runs/{run}/tasks/{name}/log") == 403


def test_a_top_query_fetches_only_visible_rows_and_positions_have_no_name(team, analyst):
    team.api.write("bronze.wide", "SELECT range AS n, range % 2 AS side, 'text ' || range AS note FROM range(300000)")
    team.row_filter(analyst, "bronze.wide", "side = 0")
    team.mask(analyst, "bronze.wide", "note", "upper(note)")
    assert analyst.api.column("SELECT note FROM bronze.wide ORDER BY n DESC LIMIT 2") == ["TEXT 299998", "TEXT 299996"]
    for column in ("__lochan_position", "__lochan_file", "rowid", "COLUMNS('\\d')"):
        analyst.api.failure(f"SELECT {column} FROM bronze.wide")
