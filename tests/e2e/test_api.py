"""The HTTP API as a program sees it."""

import json
import re
import subprocess
from dataclasses import replace

import pyarrow as pa
import pytest

from harness import PROGRAMS, ROOT, Api

TABLE = "/namespaces/bronze/tables/numbers"


def lochand(*words):
    return subprocess.check_output([PROGRAMS / "lochand", *words], text=True)


def arrow_stream(**columns):
    table = pa.table(columns)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


@pytest.fixture(scope="module")
def guarded_routes():
    routes = [route for route in json.loads(lochand("routes")) if route["right"] != "none"]
    assert len(routes) > 30
    return routes


def test_health_needs_no_token(instance):
    assert Api(instance.url, None, prefix="").send("GET", "/healthz").status == 200


@pytest.mark.parametrize("token", ["missing", "empty", "made up", "one letter off", "cut short"])
def test_every_other_route_refuses_a_bad_token(instance, guarded_routes, token):
    right = instance.token
    off = right[:-2] + ("a" if right[-2] != "a" else "b") + right[-1]
    bad = {"missing": None, "empty": "", "made up": "nonsense", "one letter off": off, "cut short": right[:-1]}[token]
    api = Api(instance.url, bad, prefix="")
    for route in guarded_routes:
        path = re.sub(r"\{\w+\}", "dev", route["path"])
        reply = api.send(route["method"], path, None if route["method"] in ("GET", "DELETE") else {})
        assert reply.status == 401, route
        assert path.startswith("/v1/") or reply.json["type"] == "AuthenticationError", route


def test_every_route_declares_a_right(guarded_routes):
    assert [route for route in guarded_routes if not (route["right"] and route["summary"])] == []


def test_the_page_of_routes_is_current():
    assert lochand("routes", "--markdown") == (ROOT / "docs/routes.md").read_text(), "run ./dev docs"


def test_errors_have_a_status_a_type_and_a_cause(lochan):
    missing = lochan.api.send("GET", TABLE)
    assert (missing.status, missing.json["type"]) == (404, "NotFoundError")
    assert "numbers" in missing.json["detail"]
    taken = lochan.api.send("POST", "/namespaces", {"path": "bronze"})
    assert (taken.status, taken.json["type"]) == (409, "AlreadyExistsError")
    assert lochan.api.send("GET", "/no-such-route").status == 404


def test_a_body_of_the_wrong_shape_is_located(lochan):
    reply = lochan.api.send("POST", "/queries", {"sql": 42})
    assert reply.status == 422
    assert "sql" in reply.json["detail"][0]["loc"]


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff\xfe", b"[" * 100_000], ids=lambda body: repr(body[:3]))
def test_a_broken_body_is_refused(lochan, body):
    assert lochan.api.send("POST", "/queries", body).status == 422


def test_a_body_over_the_limit_is_refused(lochan):
    reply = lochan.api.send("POST", "/queries", {"sql": "SELECT 1" + " " * 2**20})
    assert (reply.status, reply.json["type"]) == (413, "PayloadTooLargeError")


@pytest.mark.parametrize("parameters", ["limit=0", "limit=201", "limit=ten", "cursor=nonsense"])
def test_bad_paging_is_refused(lochan, parameters):
    assert lochan.api.send("GET", f"/runs?{parameters}").status == 422


def test_a_query_is_accepted_and_its_result_is_an_arrow_file(lochan):
    accepted = lochan.api.send("POST", "/queries", {"sql": "SELECT range AS n FROM range(3)"})
    assert accepted.status == 202
    query = f"/queries/{accepted.json['query_id']}"
    assert lochan.api.call("GET", f"{query}?wait=60")["status"] == "SUCCEEDED"
    result = lochan.api.send("GET", f"{query}/result")
    assert result.headers["Content-Type"] == "application/vnd.apache.arrow.file"
    assert pa.ipc.open_file(result.body).read_all().to_pydict() == {"n": [0, 1, 2]}


def test_a_small_result_rides_on_the_reply(lochan):
    status = lochan.api.call("POST", "/queries?wait=60", {"sql": "SELECT 42 AS n", "result": {"format": "csv"}})
    assert status["result_text"] == "n\n42\n"


def test_a_query_is_found_only_in_its_environment(lochan):
    query = lochan.submit("SELECT 1")
    assert replace(lochan.api, prefix="/api/v1/environments/dev").send("GET", f"/queries/{query}").status == 404


def test_arrow_streams_append_and_replace(lochan):
    api = lochan.api
    schema = [{"name": "n", "type": "long"}]
    assert api.send("POST", "/namespaces/bronze/tables", {"name": "numbers", "schema": schema}).status == 201
    first = api.call("POST", f"{TABLE}/data", arrow_stream(n=[1, 2]))
    assert first["rows"] == 2
    api.call("POST", f"{TABLE}/data", arrow_stream(n=[3]))

    stale = api.send("PUT", f"{TABLE}/data?expected_snapshot_id={first['snapshot_id']}", arrow_stream(n=[9]))
    assert stale.status == 409
    assert api.send("POST", f"{TABLE}/data", arrow_stream(n=[4])[:-20]).status == 422
    assert lochan.column("SELECT n FROM bronze.numbers ORDER BY n") == [1, 2, 3]

    api.call("PUT", f"{TABLE}/data", arrow_stream(n=[9]))
    assert lochan.column("SELECT n FROM bronze.numbers") == [9]
    assert api.send("DELETE", TABLE).status == 204
