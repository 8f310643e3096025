"""Secrets go in and never come out."""

import base64
import json
import socket
import stat
from pathlib import Path

import pytest

from harness import Instance, Team

VALUE = "hunter2-canary-7391"


def secrets(lochan):
    return {secret["name"]: secret for secret in lochan.json("secret", "list")}


def test_a_secret_is_created_rotated_and_revoked_for_good(lochan, team):
    created = lochan.json("secret", "create", "hook", "--value", f"url={VALUE}", "--value", "signing_key=a=b")
    assert (created["environment"], created["format_version"], created["use"]) == (team.environment, 2, None)
    assert secrets(lochan) == {"hook": created}
    assert "hook" not in [secret["name"] for secret in lochan.json("secret", "list", "--env", "dev")]
    lochan.run("secret", "create", "hook", "--value", "url=other", code=7)
    lochan.run("secret", "rotate", "hook", "--values-stdin", stdin='{"url": "new"}')
    assert secrets(lochan)["hook"]["id"] == created["id"]

    lochan.run("secret", "revoke", "hook", code=2)
    lochan.run("secret", "revoke", "hook", "--yes")
    assert secrets(lochan) == {}
    lochan.run("secret", "create", "hook", "--value", "url=again", code=7)
    lochan.run("secret", "rotate", "hook", "--value", "url=again", code=(6, 7))


def test_a_secret_has_one_use(lochan, project):
    project.commit()
    bound = lochan.json("secret", "create", "git", "--value", f"token={VALUE}", "--repository", project.name)
    assert (bound["use"], bound["use_target"]) == ("repository", project.name)
    assert bound["use_target_url"] == str(project.folder)
    lochan.run("secret", "rotate", "git", "--value", "token=new")
    for option in ("--repository", "--index"):
        lochan.run("secret", "bind", "git", option, "absent", code=6)
        lochan.run("secret", "create", "other", "--value", "token=x", option, "absent", code=6)
    lochan.run("secret", "bind", "git", "--own-env", "--repository", project.name, code=2)
    assert {name: secret["use"] for name, secret in secrets(lochan).items()} == {"git": "repository"}

    rebound = lochan.json("secret", "bind", "git", "--own-env")
    assert (rebound["use"], rebound["use_target_url"]) == ("environment", None)


def test_no_value_reaches_a_reply_an_error_the_log_or_the_disk(tmp_path):
    with Instance(tmp_path).with_options("--log-requests") as instance:
        lochan, team = instance.client, Team(instance.client)
        good = json.dumps({"password": VALUE})
        outputs = [
            lochan.run("--verbose", "secret", "create", "a", "--value", f"password={VALUE}"),
            lochan.run("--output", "json", "secret", "rotate", "a", "--values-stdin", stdin=good),
            lochan.run("secret", "bind", "a", "--own-env"),
            lochan.run("--output", "json", "secret", "list"),
            lochan.run("--verbose", "secret", "create", "a", "--values-stdin", stdin=good, code=7),
            lochan.run("secret", "create", "b", "--value", VALUE, code=2),
            lochan.run("secret", "create", "b", f"--valeu=password={VALUE}", code=2),
            lochan.run("secret", "create", "b", "--value", "a=b", f"password={VALUE}", code=2),
        ]
        for bad in (good[:-1], good[:-2], f'["{VALUE}"]', VALUE, json.dumps({"password": {"inner": VALUE}})):
            outputs.append(lochan.run("--verbose", "secret", "create", "b", "--values-stdin", stdin=bad, code=8))
            outputs.append(team.api.send("POST", "/secrets", f'{{"name": "b", "values": {bad}}}'.encode()))
            assert outputs[-1].status == 422, bad
        outputs.append(lochan.run("--output", "json", "audit", "list", "--all"))
        assert "SECRET_ROTATED" in outputs[-1].text
        assert [output.text for output in outputs if VALUE in output.text] == []

        master_key = (instance.data / "master.key").read_text().strip()
        for path in (instance.log, *instance.data.rglob("*")):
            if path.is_file() and path.name != "master.key":
                content = path.read_bytes()
                assert VALUE.encode() not in content and master_key.encode() not in content, path
                assert base64.b64encode(f'{{"password":"{VALUE}'.encode())[:-4] not in content, path


@pytest.mark.parametrize(
    "words", [["--value", f"password={VALUE}"], [f"--value=password={VALUE}"]], ids=["apart", "joined"]
)
def test_a_value_leaves_the_process_listing_before_the_request_is_sent(lochan, words):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(lochan.timeout_seconds)
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with lochan.background("--url", url, "secret", "create", "a", *words) as client, silent.accept()[0]:
            listing = Path(f"/proc/{client.pid}/cmdline").read_text()
    assert "create" in listing and VALUE not in listing


def test_the_master_key_is_a_private_file_that_outlives_a_restart(own_instance):
    lochan = own_instance.client
    first = lochan.json("secret", "create", "first", "--value", "a=b")
    assert stat.S_IMODE((own_instance.data / "master.key").stat().st_mode) == 0o600
    own_instance.stop()
    own_instance.start()
    assert lochan.json("secret", "create", "second", "--value", "a=b")["key_id"] == first["key_id"]


def test_the_master_key_can_come_from_a_variable_and_rotating_moves_a_secret_to_it(tmp_path):
    keys = [base64.b64encode(bytes([number]) * 32).decode() for number in (1, 2)]
    with Instance(tmp_path, SECRETS__MASTER_KEY=keys[0]) as instance:
        old = instance.client.json("secret", "create", "a", "--value", "a=b")["key_id"]
        assert not (instance.data / "master.key").exists()
        # The worker runs everyone's SQL, and has no use for the key.
        assert keys[0].encode() not in Path(f"/proc/{instance.worker_pid()}/environ").read_bytes()
    instance.settings["SECRETS__MASTER_KEY"] = keys[1]
    with instance:
        assert secrets(instance.client)["a"]["key_id"] == old
        assert instance.client.json("secret", "rotate", "a", "--value", "a=c")["key_id"] != old


def test_a_bad_master_key_is_refused_without_being_quoted(tmp_path):
    lochan = Instance(tmp_path).client.with_variables(LOCHAN_SECRETS__MASTER_KEY=VALUE)
    refusal = lochan.run("server", "start", "--port", 0, code=3).text
    assert "master key" in refusal.lower().replace("_", " ") and VALUE not in refusal
