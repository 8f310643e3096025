"""Where the server listens, TLS, and the limits on what a client may send."""

import json
import socket
import ssl
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

import pytest

from harness import Api, Client, Instance
from harness.certificates import OTHER_LOOPBACK, make_certificate


def public_url(instance):
    return json.loads((instance.data / "instance.json").read_text())["public_url"]


def remote_client(instance, folder, **variables):
    return Client(folder).with_variables(LOCHAN_URL=public_url(instance), LOCHAN_TOKEN=instance.token, **variables)


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """An instance that serves TLS, and its certificate."""
    folder = tmp_path_factory.mktemp("secure")
    certificate, key = make_certificate(folder)
    options = ("--host", OTHER_LOOPBACK, "--tls-cert", certificate, "--tls-key", key)
    with Instance(folder).with_options(*options) as instance:
        yield instance, certificate


def test_the_server_listens_on_one_loopback_address_unless_told_otherwise(instance, tmp_path):
    address = urlsplit(instance.url)
    assert address.hostname == "127.0.0.1"
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((OTHER_LOOPBACK, address.port))
    with Instance(tmp_path).with_options("--host", OTHER_LOOPBACK) as other:
        assert public_url(other).startswith(f"http://{OTHER_LOOPBACK}:")
        assert Api(public_url(other), other.token).within("dev").column("SELECT 42") == [42]


def test_a_client_that_trusts_the_certificate_works_over_tls(secure, tmp_path, make_file):
    instance, certificate = secure
    assert public_url(instance).startswith(f"https://{OTHER_LOOPBACK}:")
    lochan = remote_client(instance, tmp_path, LOCHAN_CA_BUNDLE=str(certificate))
    rows = "n\n" + "".join(f"{number}\n" for number in range(100_000))
    lochan.run("load", make_file("rows.csv", rows), "bronze.t", "--env", "dev")
    lochan.run("sql", "FROM bronze.t", "--env", "dev", "--out", tmp_path / "back.csv")
    assert (tmp_path / "back.csv").read_text() == rows
    assert instance.url.startswith("http://127.0.0.1:")
    assert instance.client.value("SELECT count(*) FROM bronze.t") == 100_000


def test_a_certificate_that_is_not_trusted_is_refused(secure, tmp_path):
    instance, _ = secure
    assert "LOCHAN_CA_BUNDLE" in remote_client(instance, tmp_path).run("whoami", code=11).stderr
    another, _ = make_certificate(tmp_path / "another")
    remote_client(instance, tmp_path, LOCHAN_CA_BUNDLE=str(another)).run("whoami", code=11)


def test_a_certificate_for_another_address_is_refused(tmp_path):
    certificate, key = make_certificate(tmp_path)
    with Instance(tmp_path).with_options("--tls-cert", certificate, "--tls-key", key) as instance:
        assert public_url(instance).startswith("https://127.0.0.1:")
        remote_client(instance, tmp_path / "remote", LOCHAN_CA_BUNDLE=str(certificate)).run("whoami", code=11)


def test_the_tls_port_speaks_nothing_else_and_a_silent_client_holds_up_no_one(secure):
    instance, certificate = secure
    address = urlsplit(public_url(instance))
    with pytest.raises((OSError, HTTPException)):
        Api(f"http://{address.netloc}", None, prefix="").send("GET", "/healthz")
    context, place = ssl.create_default_context(cafile=certificate), (address.hostname, address.port)
    with (
        socket.create_connection(place),
        socket.create_connection(place, instance.client.timeout_seconds) as second,
        context.wrap_socket(second, server_hostname=address.hostname) as connection,
    ):
        assert connection.version() == "TLSv1.3"


def test_a_bad_certificate_stops_the_start(tmp_path):
    certificate, key = make_certificate(tmp_path / "first")
    _, other_key = make_certificate(tmp_path / "second")
    start = ("server", "start", "--port", 0)
    lochan = Client(tmp_path / "home")
    lochan.run(*start, "--tls-cert", certificate, code=2)
    lochan.run(*start, "--tls-key", key, code=2)
    for pair in ((certificate, other_key), (tmp_path / "absent.pem", key), (key, certificate)):
        assert ".pem" in lochan.run(*start, "--tls-cert", pair[0], "--tls-key", pair[1], code=(2, 3)).stderr


def test_too_many_bad_tokens_stop_only_bad_tokens_from_that_address(tmp_path):
    with Instance(tmp_path, AUTH__FAILURES_PER_MINUTE=5) as instance:
        guesser = replace(instance.api, token="nonsense")
        assert [guesser.status("GET", "/whoami") for _ in range(7)] == [401] * 5 + [429] * 2
        refusal = guesser.send("GET", "/whoami")
        assert refusal.json["type"] == "TooManyAttemptsError"
        assert guesser.status("POST", "/workers/w/claim", {}) == 429
        assert replace(guesser, source_address=OTHER_LOOPBACK).status("GET", "/whoami") == 401
        assert instance.client.value("SELECT 42") == 42


def test_a_large_body_is_refused_before_it_is_read_whoever_sends_it(instance):
    for headers in ({}, {"Authorization": f"Bearer {instance.token}"}):
        with closing(
            HTTPConnection(urlsplit(instance.url).netloc, timeout=instance.client.timeout_seconds)
        ) as connection:
            connection.request("POST", "/api/v1/principals", headers=headers | {"Content-Length": str(2**40)})
            assert connection.getresponse().status == 413


def test_the_size_limits_hold_for_a_body_of_unstated_length(tmp_path):
    with Instance(tmp_path, REQUEST_BODY__MAX_BYTES="2kB", APPEND__MAX_BYTES="2kB") as instance:
        headers = {"Authorization": f"Bearer {instance.token}"}
        for route in ("/groups", "/environments/dev/namespaces/bronze/tables/t/load"):
            with closing(HTTPConnection(urlsplit(instance.url).netloc)) as connection:
                chunked = b"bb8\r\n" + b" " * 3000 + b"\r\n0\r\n\r\n"
                connection.request("POST", f"/api/v1{route}", chunked, headers | {"Transfer-Encoding": "chunked"})
                assert connection.getresponse().status == 413, route


def test_deep_nesting_is_refused_in_json_queries_and_policies(team):
    def nested(depth):
        return b'{"sql": "SELECT 1", "extra": ' + b"[" * depth + b"]" * depth + b"}"

    assert [team.api.status("POST", "/queries?wait=60", nested(depth)) for depth in (200, 300)] == [202, 422]
    team.api.write("bronze.t", "SELECT 1 AS n")
    person = team.person()
    for deep in ("(" * 20_000 + "n" + ")" * 20_000, "n" + " + 1" * 20_000, "abs(" * 5000 + "n" + ")" * 5000):
        team.api.failure(f"SELECT {deep} FROM bronze.t")
        assert team.root.status("POST", "/row-filters", team.policy(person, "bronze.t", f"{deep} > 0")) == 422
    assert team.root.status("POST", "/row-filters", team.policy(person, "bronze.t", "true" + " " * 100_000)) == 422
