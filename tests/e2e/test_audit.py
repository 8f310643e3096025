"""The audit log: what is recorded, who may read which part, and how floods are kept out."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from http.client import HTTPException
from itertools import count

import pytest

from harness import Instance, Team, table_path, unique_name, wait_until

QUERY = "SELECT n FROM bronze.t WHERE 'é' <> 'canary'"
DIGEST = {"sha256": hashlib.sha256(QUERY.encode()).hexdigest(), "length": len(QUERY)}


def events_of(client, person, event_type):
    return client.json("audit", "list", "--event-type", event_type, "--principal-id", person.id)


def test_each_change_is_one_event_and_a_refused_change_is_none(team):
    team.api.write("bronze.t", "SELECT 1 AS n")
    admin = team.person("ADMIN", on="instance")
    root, api, name = admin.api.root, admin.api, unique_name("x")
    expected = ["AUTHENTICATION_SUCCEEDED"]

    def change(event_type, api, *request, only_once=False):
        answer = api.call(*request)
        expected.append(event_type)
        if only_once:
            assert api.status(*request) in (404, 409), request
        return answer

    change("PRINCIPAL_CREATED", root, "POST", "/principals", {"name": name, "type": "USER"}, only_once=True)
    change("GROUP_CREATED", root, "POST", "/groups", {"name": name}, only_once=True)
    change("GROUP_MEMBER_ADDED", root, "PUT", f"/groups/{name}/members/{name}")
    change("GROUP_MEMBER_REMOVED", root, "DELETE", f"/groups/{name}/members/{name}", only_once=True)
    change("GROUP_DELETED", root, "DELETE", f"/groups/{name}", only_once=True)
    token = change("PAT_ISSUED", root, "POST", f"/principals/{name}/tokens", {"name": "laptop"})
    change("PAT_REVOKED", root, "DELETE", f"/principals/{name}/tokens/{token['key_id']}", only_once=True)
    body = {"principal": name, "environment": team.environment, "asset_scope": ["bronze.*"], "ttl_seconds": 60}
    token = change("TASK_TOKEN_MINTED", root, "POST", "/task-tokens", body)
    change("TASK_TOKEN_REVOKED", root, "DELETE", f"/task-tokens/{token['key_id']}", only_once=True)
    place = {"principal": name, "environment": team.environment, "namespace": "bronze", "table": "t"}
    for family, route, fields in (
        ("GRANT", "/grants", {"kind": "TABLE", "role": "VIEWER"}),
        ("ROW_FILTER", "/row-filters", {"expression": "n > 0"}),
        ("COLUMN_MASK", "/column-masks", {"column": "n", "expression": "0"}),
    ):
        made = change(f"{family}_CREATED", root, "POST", route, place | fields)
        change(f"{family}_REVOKED", root, "DELETE", f"{route}/{made['id']}", only_once=True)
    change("SECRET_CREATED", api, "POST", "/secrets", {"name": "s", "values": {"a": "b"}}, only_once=True)
    change("SECRET_ROTATED", api, "PATCH", "/secrets/s", {"values": {"a": "c"}})
    change("SECRET_BOUND", api, "PUT", "/secrets/s/use", {"use": "environment"})
    change("SECRET_REVOKED", api, "DELETE", "/secrets/s", only_once=True)
    change("TABLE_DESCRIBED", api, "PATCH", table_path("bronze.t"), {"description": "Numbers."})
    change("COLUMN_DESCRIBED", api, "PUT", table_path("bronze.t") + "/columns/n/description", {"description": "One."})
    change("TABLE_DROPPED", api, "DELETE", table_path("bronze.t"), only_once=True)
    change("ENVIRONMENT_PROTECTION_CHANGED", api, "PATCH", "", {"is_protected": True})
    change("PRINCIPAL_DEACTIVATED", root, "DELETE", f"/principals/{name}")

    events = team.admin.json("audit", "list", "--principal-id", admin.id)
    assert [event["event_type"] for event in reversed(events)] == expected
    (granted,) = (event for event in events if event["event_type"] == "GRANT_CREATED")
    securable = [granted[f"securable_{part}"] for part in ("kind", "environment", "namespace", "table")]
    assert (granted["principal"], securable) == (admin.name, ["TABLE", team.environment, "bronze", "t"])
    assert name in str(granted["detail"]) and "VIEWER" in str(granted["detail"])


def test_a_kill_never_parts_a_change_from_its_event(own_instance):
    api, made = own_instance.api, []

    def create_groups(writer):
        with suppress(OSError, HTTPException, ValueError):
            for number in count():
                made.append(api.call("POST", "/groups", {"name": f"{writer}-{number}"}))

    with ThreadPoolExecutor(4) as pool:
        pool.map(create_groups, range(4))
        try:
            wait_until(lambda: len(made) >= 30, "groups are being made")
        finally:
            own_instance.kill()
    own_instance.start()
    events = own_instance.client.json("audit", "list", "--event-type", "GROUP_CREATED", "--all")
    groups, page = [], "/groups?limit=200"
    while page:
        reply = own_instance.api.send("GET", page)
        groups += reply.json
        page = reply.headers["X-Next-Cursor"] and f"/groups?limit=200&cursor={reply.headers['X-Next-Cursor']}"
    assert [event["detail"]["name"] for event in events] == [group["name"] for group in groups]
    assert all(group in groups for group in made if group)


def test_the_list_is_filtered_and_paged(lochan, team):
    for number in range(5):
        team.api.call("POST", "/secrets", {"name": f"s{number}", "values": {"a": "b"}})
    words = ("audit", "list", "--env", team.environment, "--event-type", "secret_created")
    events = lochan.json(*words)
    assert [event["detail"]["name"] for event in events] == ["s4", "s3", "s2", "s1", "s0"]
    assert lochan.json(*words, "--limit", 2) == events[:2]
    assert lochan.json(*words, "--limit", 2, "--all") == events
    assert "More results" in lochan.run(*words, "--limit", 2).stdout

    middle = events[2]["occurred_at"]
    later = [event for event in events if event["occurred_at"] >= middle]
    assert lochan.json(*words, "--since", middle) == later
    assert lochan.json(*words, "--until", middle) == events[len(later) :]
    assert lochan.with_variables(TZ="Asia/Tokyo").json(*words, "--since", middle.removesuffix("Z")) == later
    for parameters in ("limit=501", "since=yesterday", "cursor=nonsense"):
        assert team.root.status("GET", f"/audit-events?{parameters}") == 422


def test_the_sql_and_watermarks_of_others_are_hidden_even_from_administrators(lochan, team):
    team.api.write("bronze.t", "SELECT 1 AS n")
    person = team.person("DATA_SCIENTIST")
    person.api.write("bronze.t", "SELECT 7391 AS n", "append", incremental_key="n")
    person.api.rows(QUERY)

    def seen_by(client):
        query, write = (events_of(client, person, kind)[0]["detail"] for kind in ("QUERY_COMPLETED", "TABLE_WRITE"))
        assert (query["tables_touched"], query["row_count"], query["status"]) == (["bronze.t"], 2, "SUCCEEDED")
        return query["sql_text"], write["watermark"]

    assert seen_by(lochan) == (DIGEST, {"hidden": True})
    team.grant(person, "READ_AUDIT_LOG", "instance")
    for reader in (person, team.person("READ_AUDIT_LOG", "READ_QUERY_TEXT", on="instance")):
        text, watermark = seen_by(reader.cli)
        assert text == QUERY and watermark != {"hidden": True} and watermark

    person.api.failure("SELECT error('canary')")
    assert "canary" not in lochan.run("--output", "json", "audit", "list", "--principal-id", person.id).text


@pytest.mark.parametrize(("setting", "stored"), [("hash", DIGEST), ("off", None)])
def test_sql_need_not_be_stored_in_the_log(tmp_path, setting, stored):
    with Instance(tmp_path, AUDIT__QUERY_TEXT=setting) as instance:
        team = Team(instance.client)
        team.api.query(QUERY)
        assert [event["detail"].get("sql_text") for event in team.events("QUERY_COMPLETED")] == [stored]


def test_looking_at_others_is_audited_once(team):
    team.api.write("bronze.t", "SELECT 1 AS n")
    watcher, watched = team.person("ADMIN", on="instance"), team.person("ANALYST")
    watcher.api.rows("FROM bronze.t")
    views = {
        "queries": lambda: watcher.cli.run("query", "list", "--all"),
        "table_readers": lambda: watcher.cli.run("table", "health", "bronze.t"),
    }
    for look in views.values():
        look()
    events_of(watcher.cli, watcher, "QUERY_COMPLETED")
    own = team.events("ACTIVITY_VIEWED", principal_id=watcher.id)
    # The administrator's write is among the queries.
    assert [event["detail"]["view"] for event in own] == ["queries"]

    watched.api.rows("FROM bronze.t")
    for _ in range(2):
        views["table_readers"]()
        watcher.cli.run("query", "list", "--all", "--submitter", watched.name)
        events_of(watcher.cli, watched, "QUERY_COMPLETED")
    details = [event["detail"] for event in team.events("ACTIVITY_VIEWED", principal_id=watcher.id)[:-1]]
    assert [(each["view"], each["rows_shown"], each["others_shown"], each["distinct_others"]) for each in details] == [
        ("audit_log", 1, 1, 1),
        ("queries", 1, 1, 1),
        ("table_readers", 2, 1, 1),
    ]


def test_a_token_signs_in_once_in_a_while(team):
    person = team.person()
    for _ in range(5):
        person.api.root.call("GET", "/whoami")
    assert len(team.events("AUTHENTICATION_SUCCEEDED", principal_id=person.id)) == 1


def test_denials_are_throttled_but_the_first_of_each_action_is_kept(team):
    team.api.write("bronze.t", "SELECT 1 AS n")
    person = team.person("READ_ENVIRONMENT")
    for _ in range(50):
        assert person.api.root.status("GET", "/grants") == 403
    assert person.api.status("GET", "/secrets") == 403
    assert person.api.status("GET", table_path("bronze.t")) == 404
    actions = [event["detail"]["action"] for event in team.events("AUTHORIZATION_DENIED", principal_id=person.id)]
    assert actions[:2] == ["READ_TABLE", "MANAGE_SECRET"]
    assert set(actions[2:]) == {"MANAGE_GRANT"} and len(actions[2:]) in (30, 31)


def test_a_query_that_names_a_hidden_table_is_a_denial(team):
    team.api.write("bronze.t", "SELECT 1 AS n")
    person = team.person("SUBMIT_QUERY")
    person.api.failure("FROM bronze.t")
    (denial,) = team.events("AUTHORIZATION_DENIED", principal_id=person.id)
    assert (denial["detail"]["action"], denial["securable_table"]) == ("READ_TABLE", "t")


def test_failed_sign_ins_are_throttled_for_each_address_and_hold_no_token(own_instance):
    team, almost = Team(own_instance.client), own_instance.token[:-1]
    for address, attempts in (("127.0.0.1", 25), ("127.0.0.2", 1)):
        for _ in range(attempts):
            assert replace(team.root, token=almost, source_address=address).status("GET", "/whoami") == 401
    events = team.events("AUTHENTICATION_FAILED")
    assert len(events) == 11 and "127.0.0.2" in str(events[0]["detail"])
    assert almost.rpartition("_")[2] not in str(events) + own_instance.log.read_text()
