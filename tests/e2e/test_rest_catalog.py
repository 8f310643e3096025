"""The Iceberg REST catalog over plain HTTP. tests/outside has real clients judge it."""

from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

SCHEMA = {"type": "struct", "fields": [{"id": 7, "name": "n", "type": "long", "required": False}]}
T = "/namespaces/bronze/tables/t"


@pytest.fixture
def rest(api):
    api.execute("CREATE TABLE bronze.t AS SELECT 1 AS n")
    return api.iceberg


def error(reply):
    return reply.status, reply.json["error"]["type"]


def commit(*updates, requirements=()):
    return {"requirements": list(requirements), "updates": list(updates)}


def set_property(key, value="v"):
    return {"action": "set-properties", "updates": {key: value}}


def test_config_and_the_token_exchange(api, team):
    server = replace(api, prefix="/v1")
    config = server.call("GET", f"/config?warehouse={team.environment}")
    assert config["overrides"] == {"prefix": team.environment}
    assert "HEAD /v1/{prefix}/namespaces/{namespace}/views/{view}" in config["endpoints"]
    assert error(server.send("GET", "/config?warehouse=absent")) == (404, "NoSuchWarehouseException")
    anyone = replace(server, token=None)
    assert anyone.status("GET", "/config?warehouse=absent") == 200

    def exchange(form):
        return anyone.send("POST", "/oauth/tokens", form.encode())

    assert (
        exchange(f"grant_type=client_credentials&client_id=a&client_secret={api.token}").json["access_token"]
        == api.token
    )
    assert (
        exchange(
            f"grant_type=urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Atoken-exchange&subject_token={api.token}"
        ).status
        == 200
    )
    assert exchange("grant_type=client_credentials&client_secret=wrong").json["error"] == "invalid_client"
    assert exchange("grant_type=password").status == 400


def test_a_connection_goes_on_after_a_delete_of_no_stated_length(rest):
    with closing(HTTPConnection(urlsplit(rest.url).netloc, timeout=30)) as connection:
        for method, status in (("DELETE", 204), ("HEAD", 404), ("GET", 404)):
            connection.request(method, rest.prefix + T, headers={"Authorization": f"Bearer {rest.token}"})
            reply = connection.getresponse()
            reply.read()
            assert reply.status == status


def test_lists_come_in_pages(rest):
    for name in "uvw":
        rest.call("POST", "/namespaces/bronze/tables", {"name": name, "schema": SCHEMA})
    first = rest.call("GET", "/namespaces/bronze/tables?pageToken=&pageSize=3")
    second = rest.call("GET", f"/namespaces/bronze/tables?pageToken={first['next-page-token']}&pageSize=3")
    assert [each["name"] for each in first["identifiers"] + second["identifiers"]] == list("tuvw")
    assert second["next-page-token"] is None
    assert len(rest.call("GET", "/namespaces/bronze/tables?pageSize=1")["identifiers"]) == 4


def test_a_transaction_changes_all_its_tables_or_none(rest):
    rest.call("POST", "/namespaces/bronze/tables", {"name": "u", "schema": SCHEMA})

    def transact(schema_id):
        stands = [{"type": "assert-current-schema-id", "current-schema-id": schema_id}]
        changes = [
            {"identifier": {"namespace": ["bronze"], "name": name}} | commit(set_property("k"), requirements=needs)
            for name, needs in (("t", []), ("u", stands))
        ]
        return rest.status("POST", "/transactions/commit", {"table-changes": changes})

    def marked():
        return ["k" in rest.call("GET", f"/namespaces/bronze/tables/{name}")["metadata"]["properties"] for name in "tu"]

    assert (transact(5), marked()) == (409, [False, False])
    assert (transact(0), marked()) == (204, [True, True])


def test_a_commit_cannot_reach_another_tables_files(lochan, api, rest):
    api.execute("CREATE TABLE silver.secret AS SELECT 2 AS n")
    theirs = rest.call("GET", "/namespaces/silver/tables/secret")["metadata"]
    stolen = theirs["snapshots"][0] | {"sequence-number": 2}
    round_about = f"{lochan.location('bronze.t')}/../{stolen['manifest-list'].partition('/managed/')[2]}"
    statistics = {"snapshot-id": 1, "statistics-path": stolen["manifest-list"]}
    for update in (
        {"action": "add-snapshot", "snapshot": stolen},
        {"action": "add-snapshot", "snapshot": stolen | {"manifest-list": round_about}},
        {"action": "set-statistics", "statistics": statistics},
        {"action": "set-location", "location": theirs["location"]},
        set_property("write.data.path", theirs["location"]),
    ):
        assert error(rest.send("POST", T, commit(update))) == (400, "BadRequestException"), update
    assert (
        rest.status(
            "POST", "/namespaces/bronze/tables", {"name": "u", "schema": SCHEMA, "location": theirs["location"]}
        )
        == 400
    )
    copy = {"name": "u", "metadata-location": lochan.table("silver.secret")["metadata_location"]}
    assert rest.status("POST", "/namespaces/bronze/register", copy) == 409


def test_a_tag_set_meanwhile_saves_its_snapshot(lochan, api, rest):
    api.execute("CREATE OR REPLACE TABLE bronze.t AS SELECT 2 AS n")
    old = lochan.snapshots("bronze.t")[0]
    rest.call("POST", T, commit({"action": "set-snapshot-ref", "ref-name": "kept", "type": "tag", "snapshot-id": old}))
    assert error(rest.send("POST", T, commit({"action": "remove-snapshots", "snapshot-ids": [old]}))) == (
        409,
        "CommitFailedException",
    )
    api.maintain("bronze.t", keep_days=0, keep_last=1)
    assert api.column("FROM bronze.t AT (VERSION => 'kept')") == [1]


def test_grants_policies_protection_and_audit_hold(team, rest):
    writer = team.person("DATA_ENGINEER")
    theirs = writer.api.iceberg
    theirs.call("POST", T, commit(set_property("k")))
    assert team.events("TABLE_WRITE", principal_id=writer.id)[0]["securable_table"] == "t"
    assert theirs.status("POST", T, commit({"action": "remove-snapshots", "snapshot-ids": []})) == 403
    assert theirs.status("POST", "/namespaces/bronze/register", {"name": "u", "metadata-location": "x"}) == 403

    row_filter = team.row_filter(writer, "bronze.t", "n > 1")
    assert error(theirs.send("GET", T)) == error(theirs.send("POST", T, commit())) == (403, "ForbiddenException")
    team.revoke(row_filter)

    outsider = team.person("READ_NAMESPACE").api.iceberg
    hidden, absent = outsider.send("GET", T), outsider.send("GET", T + "x")
    assert (hidden.status, hidden.text) == (404, absent.text.replace("tx", "t"))
    assert outsider.call("GET", "/namespaces/bronze/tables")["identifiers"] == []

    team.api.call("PATCH", "", {"is_protected": True})
    assert rest.status("POST", T, commit(set_property("k")) | {"break_glass_reason": "It cannot wait"}) == 403
    assert rest.status("DELETE", T) == 403


def test_an_unpublished_table_is_not_there(rest, project):
    project.deploy({"assets/silver/bad.sql": "/* lochan\ntests: [not_null: n]\n*/ SELECT NULL::INT AS n"})
    project.run(code=1)
    assert error(rest.send("GET", "/namespaces/silver/tables/bad")) == (404, "NoSuchTableException")
    assert rest.call("GET", "/namespaces/silver/tables")["identifiers"] == []
