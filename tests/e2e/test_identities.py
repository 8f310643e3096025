"""Principals, groups, tokens and task tokens."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from harness import Team, table_path, unique_name, wait_until


def signs_in(api, token):
    status = replace(api.root, token=token).status("GET", "/whoami")
    assert status in (200, 401)
    return status == 200


def mint(team, person, *patterns, minter=None, seconds=600):
    """The environment's routes under a new task token, and the token's key id."""
    body = {"principal": person.name, "environment": team.environment, "asset_scope": patterns, "ttl_seconds": seconds}
    minted = (minter or team).api.root.call("POST", "/task-tokens", body)
    return replace(person.api, token=minted["token"]), minted["key_id"]


def test_a_new_principal_signs_in_and_has_no_rights(instance, lochan):
    name = unique_name("Loader")
    created = lochan.json("principal", "create", name, "--type", "service-account")
    assert (created["name"], created["type"], created["is_active"]) == (name, "SERVICE_ACCOUNT", True)
    assert lochan.json("principal", "get", name.upper()) == created

    shown = lochan.run("token", "issue", name, "nightly").stdout
    (token,) = re.findall(r"^Token: (lochan_pat_[0-9a-f]{16}_\w+)$", shown, re.MULTILINE)
    loader = lochan.with_variables(LOCHAN_URL=instance.url, LOCHAN_TOKEN=token)
    assert loader.json("whoami") == {"name": name, "type": "SERVICE_ACCOUNT", "task_token": None}
    assert loader.json("env", "list") == []
    loader.run("principal", "list", code=5)
    loader.run("sql", "SELECT 1", "--env", lochan.environment, code=6)


def test_names_that_look_alike_are_one_name(team):
    stem = unique_name("x")
    for route, rest in (("/principals", {"type": "USER"}), ("/groups", {})):
        team.root.call("POST", route, {"name": f"{stem} file é", **rest})
        for twin in ("FILE É", "\N{LATIN SMALL LIGATURE FI}le é", "file e\N{COMBINING ACUTE ACCENT}"):
            assert team.root.status("POST", route, {"name": f"{stem} {twin}", **rest}) == 409, twin
        for bad in ("", " padded", "two\nlines", "zero\N{ZERO WIDTH SPACE}width", "a\N{RIGHT-TO-LEFT OVERRIDE}b"):
            assert team.root.status("POST", route, {"name": bad, **rest}) == 422, bad
        assert team.root.status("POST", route, {"name": "x" * 256, **rest}) == 422


@pytest.mark.parametrize(
    ("noun", "options"), [("principal", ["--type", "user"]), ("group", [])], ids=["people", "groups"]
)
def test_lists_are_searched_and_paged_with_the_newest_first(lochan, noun, options):
    stem = unique_name("listed")
    names = [lochan.json(noun, "create", f"a {stem} {number}", *options)["name"] for number in range(3)]
    first = lochan.run("--output", "json", noun, "list", "--search", stem.upper(), "--limit", 2)
    cursor = re.search(r"--cursor[ =](\S+)", first.stderr)[1]
    rest = lochan.json(noun, "list", "--search", stem.upper(), "--cursor", cursor)
    assert [entry["name"] for entry in first.json + rest] == names[::-1]


def test_a_token_is_shown_once_and_revoked_alone(instance, lochan, team):
    person = team.person()
    issued = lochan.json("token", "issue", person.name, "laptop")

    def listed():
        return {token["name"]: token for token in lochan.json("token", "list", person.name)}

    assert (listed()["laptop"]["last_used_at"], listed()["laptop"]["expires_at"]) == (None, None)
    assert signs_in(person.api, issued["token"])
    assert listed()["laptop"]["last_used_at"]
    secret = issued["token"].rpartition("_")[2]
    assert secret not in str(listed()) + str(team.events("PAT_ISSUED"))
    for path in (instance.log, *instance.data.glob("lochan.db*")):
        assert secret.encode() not in path.read_bytes(), path

    lochan.run("token", "revoke", "admin", issued["key_id"], "--yes", code=6)
    lochan.run("token", "revoke", person.name, issued["key_id"], code=2)
    lochan.run("token", "revoke", person.name, issued["key_id"], "--yes")
    assert not signs_in(person.api, issued["token"])
    assert signs_in(person.api, person.api.token)
    assert list(listed()) == ["test"]


def test_a_token_expires(lochan, team):
    person = team.person()
    lasting = lochan.json("token", "issue", person.name, "lasting", "--expires-in", "90d")
    assert timedelta(days=89) < datetime.fromisoformat(lasting["expires_at"]) - datetime.now(UTC) <= timedelta(days=90)
    brief = lochan.json("token", "issue", person.name, "brief", "--expires-in", "1s")
    task, _ = mint(team, person, "bronze.*", seconds=1)
    for token in (brief["token"], task.token):
        wait_until(lambda token=token: not signs_in(person.api, token), "the token has expired")
    assert signs_in(person.api, lasting["token"])
    for bad in ({"ttl_seconds": 0}, {"expires_at": "2001-01-01T00:00:00Z"}, {"expires_at": "soon"}):
        assert team.root.status("POST", f"/principals/{person.name}/tokens", {"name": "bad", **bad}) == 422


def test_deactivation_ends_every_token_and_keeps_the_record(lochan, team):
    person = team.person("ANALYST")
    task, _ = mint(team, person, "bronze.*")
    assert person.api.column("SELECT 1") == task.column("SELECT 1") == [1]
    lochan.run("principal", "deactivate", person.name, code=2)
    lochan.run("principal", "deactivate", person.name, "--yes")
    person.cli.run("whoami", code=4)
    assert not signs_in(task, task.token)
    assert lochan.json("principal", "get", person.name)["is_active"] is False
    assert len(lochan.json("grant", "list", "--principal", person.name)) == 1
    lochan.run("token", "issue", person.name, "another", code=7)


def test_membership_counts_from_the_next_request(lochan, team):
    person, name = team.person(), unique_name("group")
    lochan.run("group", "create", name)
    lochan.run(
        "grant", "create", "--kind", "ENVIRONMENT", "--env", team.environment, "--group", name, "--role", "VIEWER"
    )
    assert person.api.status("GET", "") == 404

    for _ in range(2):
        lochan.run("group", "add-member", name, person.name)
    assert [member["name"] for member in lochan.json("group", "members", name)] == [person.name]
    assert person.api.status("GET", "") == 200
    lochan.run("group", "remove-member", name, person.name, "--yes")
    assert person.api.status("GET", "") == 404

    lochan.run("group", "add-member", name, person.name)
    lochan.run("group", "delete", name, "--yes")
    assert person.api.status("GET", "") == 404
    lochan.run("group", "create", name)
    lochan.run("group", "add-member", name, person.name)
    assert person.api.status("GET", "") == 404


def test_the_last_administrator_stays(own_instance):
    lochan, team = own_instance.client, Team(own_instance.client)
    (first,) = lochan.json("grant", "list", "--principal", "admin")
    lochan.run("grant", "revoke", first["id"], "--yes", code=7)
    lochan.run("principal", "deactivate", "admin", "--yes", code=7)

    heir = team.person()
    group = team.group(heir)
    grant = team.grant(group, "ADMIN", "instance")
    lochan.run("grant", "revoke", first["id"], "--yes")
    lochan.run("grant", "list", code=5)
    routes = (grant, f"/groups/{group.name}", f"/groups/{group.name}/members/{heir.name}", f"/principals/{heir.name}")
    assert [heir.api.root.status("DELETE", route) for route in routes] == [409] * 4


def test_a_task_token_has_the_rights_that_lie_in_its_scope(lochan, team):
    for namespace in ("silver.eu", "silverware"):
        team.api.call("POST", "/namespaces", {"path": namespace})
    tables = ("bronze.named", "bronze.other", "silver.t", "silver.eu.t", "silverware.t", "gold.t")
    for table in tables:
        team.api.write(table, "SELECT 1 AS n")
    person = team.person("ADMIN", on="instance")
    scope = ("--scope", "bronze.named", "--scope", "silver.*")
    task = replace(person.api, token=lochan.json("task-token", "mint", person.name, *scope, "--ttl", 600)["token"])
    shown = task.root.call("GET", "/whoami")["task_token"]
    assert (shown["environment"], shown["asset_scope"]) == (team.environment, ["bronze.named", "silver.*"])

    in_scope = ["bronze.named", "silver.t", "silver.eu.t"]
    assert [table for table in tables if task.status("GET", table_path(table)) == 200] == in_scope
    assert [table for table in tables if task.query(f"FROM {table}")["status"] == "SUCCEEDED"] == in_scope
    assert [table["name"] for table in task.call("GET", "/namespaces/bronze/tables")] == ["named"]
    task.write("silver.made", "FROM bronze.named")
    body = {"name": "made", "schema": [{"name": "n", "type": "int"}]}
    assert task.status("POST", "/namespaces/bronze/tables", body) == 404
    assert task.status("POST", "/namespaces", {"path": "silver.new"}) == 403
    assert task.within("dev").status("GET", "") == 404
    for route in ("/principals", "/grants", "/audit-events", f"/principals/{person.name}/permissions"):
        assert task.root.status("GET", route) == 403, route
    again = {"principal": person.name, "environment": team.environment, "asset_scope": ["gold.*"], "ttl_seconds": 60}
    assert task.root.status("POST", "/task-tokens", again) == 403


def test_a_task_token_never_has_more_than_its_principal(team):
    team.api.write("bronze.t", "SELECT 1 AS n")
    person = team.person("SUBMIT_QUERY")
    grant = team.grant(person, "READ_TABLE", "bronze/t")
    task, _ = mint(team, person, "bronze.*")
    assert task.column("FROM bronze.t") == [1]
    assert task.status("DELETE", table_path("bronze.t")) == 403
    team.row_filter(person, "bronze.t", "n > 1")
    assert task.column("FROM bronze.t") == []
    team.revoke(grant)
    assert task.failure("FROM bronze.t")["error_cause"] == "not_found"


def test_a_task_token_sees_only_its_own_queries(team):
    person = team.person("ADMIN")
    task, _ = mint(team, person, "bronze.*")
    theirs, own = person.api.query("SELECT 1")["id"], task.query("SELECT 2")["id"]
    assert [query["id"] for query in task.call("GET", "/queries?include_ended=true")] == [own]
    for method, route in (("GET", ""), ("GET", "/result"), ("POST", "/cancel")):
        assert task.status(method, f"/queries/{theirs}{route}") == 404


def test_task_tokens_are_minted_for_oneself_and_die_with_their_minter(lochan, team):
    person, other = team.person("ANALYST"), team.person("ANALYST")
    words = ("task-token", "mint", "--scope", "bronze.*", "--ttl")
    person.cli.run(*words, 60, person.name, code=5)
    for each in (person, other):
        team.grant(each, "MINT_TASK_TOKEN", "instance")
    person.cli.run(*words, 60, other.name, code=5)
    person.cli.run(*words, 86_401, person.name, code=8)

    (first, key_id), (second, _) = (mint(team, person, "bronze.*", minter=person) for _ in range(2))
    other.cli.run("task-token", "revoke", key_id, "--yes", code=6)
    person.cli.run("task-token", "revoke", key_id, "--yes")
    assert [signs_in(task, task.token) for task in (first, second)] == [False, True]
    (minter,) = lochan.json("token", "list", person.name)
    lochan.run("token", "revoke", person.name, minter["key_id"], "--yes")
    assert not signs_in(second, second.token)
