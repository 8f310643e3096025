"""`lochan server`: starting, stopping and resetting a local instance."""

import json
import signal
import socket
import stat
from urllib.parse import urlsplit

import pytest

from harness import Client, Instance, is_alive, wait_until


def server(instance, verb, *options, code=0):
    return instance.client.run("server", verb, "--data-dir", instance.data, *options, code=code)


def test_the_first_start_makes_a_profile_and_an_environment(own_instance):
    lochan = own_instance.client
    assert lochan.profile["url"] == own_instance.url
    assert urlsplit(own_instance.url).hostname == "127.0.0.1"
    assert [profile["name"] for profile in lochan.json("profile", "list")] == ["local"]
    assert [environment["name"] for environment in lochan.json("env", "list")] == ["dev"]
    assert sorted(namespace["path"] for namespace in lochan.json("ns", "list")) == ["bronze", "gold", "silver"]
    assert lochan.value("SELECT 42") == 42


def test_secrets_are_private(own_instance):
    for path in (own_instance.client.profile_file, own_instance.data):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    for path in (own_instance.log, *own_instance.data.glob("lochan.db*")):
        assert own_instance.token.encode() not in path.read_bytes(), path


def test_status_and_stop(own_instance):
    worker = own_instance.worker_pid()
    assert own_instance.url in server(own_instance, "status").stdout
    server(own_instance, "stop")
    assert own_instance.process.wait() == 0
    assert not is_alive(worker)
    assert not (own_instance.data / "instance.json").exists()
    server(own_instance, "status", code=1)
    server(own_instance, "stop")
    assert "Error:" in own_instance.client.run("whoami", code=11).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_a_signal_ends_the_instance_cleanly(own_instance, number):
    worker = own_instance.worker_pid()
    own_instance.process.send_signal(number)
    wait_until(lambda: own_instance.process.poll() is not None, "the instance has ended")
    assert own_instance.process.returncode == 0
    assert not is_alive(worker)


def test_tables_outlive_a_restart(own_instance):
    lochan = own_instance.client
    lochan.write("bronze.numbers", "SELECT range AS n FROM range(10)")
    assert own_instance.stop() == 0
    own_instance.start()
    assert lochan.value("SELECT sum(n) FROM bronze.numbers") == 45
    assert len(lochan.json("env", "list")) == 1


def test_a_killed_instance_counts_as_stopped(own_instance):
    own_instance.kill()
    server(own_instance, "status", code=1)
    server(own_instance, "stop")
    own_instance.start()
    assert json.loads((own_instance.data / "instance.json").read_text())["pid"] == own_instance.process.pid


def test_a_second_start_on_the_same_folder_is_refused(own_instance):
    assert "running" in server(own_instance, "start", "--local", "--port", 0, code=2).stderr
    assert own_instance.client.value("SELECT 1") == 1


def test_a_taken_port_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert str(port) in server(Instance(tmp_path), "start", "--port", port, code=2).stderr


def test_a_folder_with_other_files_is_not_taken_over(tmp_path):
    instance = Instance(tmp_path)
    instance.data.mkdir()
    (instance.data / "thesis.txt").write_text("mine")
    server(instance, "start", "--port", 0, code=2)
    server(instance, "reset", "--yes", code=2)
    assert [path.name for path in instance.data.iterdir()] == ["thesis.txt"]


def test_reset_needs_a_stopped_instance_and_a_yes(own_instance):
    lochan = own_instance.client
    lochan.write("bronze.numbers", "SELECT 1 AS n")
    (own_instance.data / "notes.txt").write_text("mine")
    server(own_instance, "reset", "--yes", code=2)
    own_instance.stop()
    server(own_instance, "reset", code=2)
    assert list(own_instance.data.rglob("*.parquet"))

    if own_instance.database:
        # Its files would go and their tables stay; and a stale SQLite file must never tend them.
        for words in (("reset", "--yes"), ("start", "--port", 0), ("backup", own_instance.folder / "backup.db")):
            assert "PostgreSQL" in server(own_instance, *words, code=2).stderr
        return
    server(own_instance, "reset", "--local", "--yes")
    assert not list(own_instance.data.rglob("*.parquet"))
    assert (own_instance.data / "notes.txt").read_text() == "mine"
    own_instance.start()
    assert lochan.table_names("bronze") == []


def test_a_bad_setting_is_named(tmp_path):
    lochan = Client(tmp_path).with_variables(LOCHAN_WORKER__SLOTS="many")
    assert "WORKER__SLOTS" in lochan.run("server", "start", "--port", 0, code=(2, 3)).stderr
