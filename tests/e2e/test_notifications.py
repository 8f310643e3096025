"""Webhooks, sent to a receiver on loopback. The rule on destinations has unit tests, which connect to nothing."""

import hmac
import json

import pytest

from harness import Instance, Project, asset, wait_until
from harness.certificates import make_certificate, with_tls
from harness.receiver import Receiver, running
from harness.tap import http_proxy

KEY = "a signing key"


@pytest.fixture
def receiver(lochan):
    with running(Receiver()) as server:
        lochan.run("secret", "create", "hook", "--value", f"url={server.url}", "--value", f"signing_key={KEY}")
        yield server


@pytest.fixture
def deploy(lochan, project):
    def with_format(form="json", job="nightly"):
        lochan.write("bronze.source", "SELECT 'private value' AS text, NULL::INT AS n")
        files = {"assets/silver/checked.sql": asset("FROM bronze.source", tests=[{"not_null": "n"}])}
        return project.deploy(
            files | project.settings(jobs={job: {"select": ["*"], "notify": {"webhook": "hook", "format": form}}})
        )

    return with_format


def test_failure_and_recovery_are_told_and_signed(lochan, project, receiver, deploy):
    deploy()
    project.run(code=1)
    run = lochan.json("job", "run", "nightly", code=1)
    post = receiver.post(1)
    assert post.body.decode() == json.dumps(post.json, sort_keys=True, separators=(",", ":"))
    assert post.json == {
        "command": f"lochan runs show {run['id']} --env {lochan.environment}",
        "commit": run["commit_sha"],
        "delivery_id": run["notifications"][0]["id"],
        "environment": lochan.environment,
        "event": "failed",
        "failed_checks": ["silver.checked/not_null_n"],
        "failed_tasks": ["silver.checked"],
        "finished_at": run["finished_at"],
        "job": "nightly",
        "repository": project.name,
        "run_id": run["id"],
        "status": "failed",
        "trigger": "manual",
        "version": 1,
    }
    for prefix in ("X-Lochan", "X-Lakana"):
        signed = post.headers[f"{prefix}-Timestamp"].encode() + b"." + post.body
        assert post.headers[f"{prefix}-Signature"] == "sha256=" + hmac.new(KEY.encode(), signed, "sha256").hexdigest()

    resumed = lochan.json("runs", "resume", run["id"], code=1)
    assert receiver.post(2).json["run_id"] == resumed["id"]
    lochan.sql("UPDATE bronze.source SET n = 1")
    lochan.run("job", "run", "nightly")
    assert receiver.post(3).json["event"] == "recovered"
    assert lochan.json("job", "run", "nightly")["notifications"] == []
    assert len(receiver.posts) == 3


def test_slack_gets_names_as_text(lochan, receiver, deploy):
    deploy("slack", "<!channel> & co")
    assert lochan.json("job", "notify-test", "<!channel> & co")["state"] == "delivered"
    assert "&lt;!channel&gt; &amp; co" in receiver.post(1).json["text"]
    assert "X-Lochan-Signature" not in receiver.post(1).headers


def test_teams_gets_an_adaptive_card(lochan, receiver, deploy):
    deploy("teams")
    lochan.run("job", "run", "nightly", code=1)
    (attachment,) = receiver.post(1).json["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert "Failed tasks: silver.checked" in [block["inlines"][0]["text"] for block in attachment["content"]["body"]]


@pytest.mark.parametrize(("status", "attempts"), [(500, 5), (429, 5), (302, 5), (404, 1)])
def test_a_delivery_is_tried_again_unless_it_is_refused(instance, lochan, team, receiver, deploy, status, attempts):
    deploy()
    receiver.status = status
    delivery = lochan.json("job", "notify-test", "nightly", code=1)

    def has_failed():
        instance.edit_metastore(
            f"UPDATE notifications SET next_attempt_at = created_at, last_result = NULL "
            f"WHERE id = '{delivery['id']}' AND state = 'pending' AND last_result IS NOT NULL"
        )
        return lochan.json("job", "notification", delivery["id"])["state"] == "failed"

    wait_until(has_failed, "it is given up")
    assert [(post.path, post.json["delivery_id"]) for post in receiver.posts] == [
        ("/hook/secret-part", delivery["id"])
    ] * attempts
    (event,) = team.events("NOTIFICATION_FAILED", environment=lochan.environment)
    assert event["detail"]["last_result"] == f"HTTP {status}"
    assert "secret-part" not in json.dumps(event) + instance.log.read_text()


def test_a_destination_that_is_not_listed_is_refused(lochan, receiver, deploy):
    deploy()
    lochan.run("secret", "rotate", "hook", "--value", f"url={receiver.url.replace('localhost', '127.0.0.1')}")
    delivery = lochan.json("job", "notify-test", "nightly", code=1)
    assert (delivery["state"], receiver.posts) == ("failed", [])
    assert "ALLOW_HOSTS" in delivery["last_result"]


def test_a_missing_secret_is_a_warning_and_spares_the_run(lochan, deploy):
    assert "'hook'" in deploy()["warnings"][0]
    assert "no secret" in lochan.json("job", "notify-test", "nightly", code=1)["last_result"]
    lochan.sql("UPDATE bronze.source SET n = 1")
    lochan.run("job", "run", "nightly")


def test_https_through_a_proxy_asks_for_the_address_that_was_checked(tmp_path):
    certificate = make_certificate(tmp_path)
    with running(with_tls(Receiver(), certificate)) as receiver, running(http_proxy(receiver.server_port)) as proxy:
        settings = {"WEBHOOK__ALLOW_HOSTS": "localhost", "WEBHOOK__PROXY": f"http://127.0.0.1:{proxy.port}"}
        with Instance(tmp_path, WEBHOOK__CA_BUNDLE=str(certificate[0]), **settings) as instance:
            lochan, project = instance.client, Project(instance.client, tmp_path / "project")
            lochan.run("secret", "create", "hook", "--value", f"url={receiver.url.replace('http:', 'https:')}")
            jobs = {"j": {"select": ["*"], "notify": {"webhook": "hook"}}}
            project.deploy({"assets/silver/a.sql": "SELECT 1 AS n"} | project.settings(jobs=jobs))
            lochan.run("job", "notify-test", "j")
        assert receiver.post(1).headers["Host"] == f"localhost:{receiver.server_port}"
        assert proxy.asked[0].rpartition(":")[0] in ("127.0.0.1", "[::1]")
