"""Tables in S3, Azure and GCS."""

import sys
from pathlib import Path

import pytest
from pyarrow import fs

from harness import buckets, unique_name
from harness.faults import FAULTS, proxy_for


@pytest.fixture(scope="module")
def azure(tmp_path_factory):
    with buckets.azurite(tmp_path_factory.mktemp("azurite")) as bucket:
        address = bucket.options["adls.endpoint"].removeprefix("http://")
        place = {
            f"{service}_storage_{part}": value
            for service in ("blob", "dfs")
            for part, value in (("authority", address), ("scheme", "http"))
        }
        fs.AzureFileSystem("lochan", account_key=bucket.keys["adls.account-key"], **place).create_dir(buckets.NAME)
        yield bucket


@pytest.fixture(scope="module")
def gcs(tmp_path_factory):
    with buckets.gcs_emulator(tmp_path_factory.mktemp("gcs"), Path(sys.executable)) as bucket:
        yield bucket


@pytest.mark.parametrize("service", ["s3", "azure", "gcs"])
def test_a_tables_whole_life(request, own_instance, tmp_path, service):
    lochan = own_instance.new_environment("cloud", tmp_path, request.getfixturevalue(service))
    large = "SELECT range AS n, md5(range::VARCHAR) AS noise FROM range(700000)"  # Sent in several parts.
    lochan.api.execute(f"CREATE TABLE bronze.t AS {large}")
    lochan.api.execute("DELETE FROM bronze.t WHERE n % 2 = 1")
    own_instance.stop()
    own_instance.start()  # With empty caches.
    api = own_instance.api.within("cloud")
    summary = "SELECT count(*), max(noise) FROM {} WHERE n % 2 = 0"
    assert api.rows(summary.format("bronze.t")) == api.rows(summary.format(f"({large})"))
    assert api.maintain("bronze.t", keep_days=0, keep_last=1)["files_deleted"] >= 2
    assert api.column("SELECT count(n) FROM bronze.t") == [350_000]
    assert api.maintain("bronze.t", keep_days=0, keep_last=1)["files_deleted"] == 0
    api.call("DELETE", "?purge=true")
    assert own_instance.client.json("env", "list", "--deleted") == []


def test_keys_come_only_from_the_secret_and_are_never_shown(instance, s3, tmp_path):
    name = unique_name("env")
    lochan = instance.new_environment(name, tmp_path, s3)
    key = s3.keys["s3.secret-access-key"]
    refusal = lochan.run("env", "set-storage", name, "--option", f"s3.secret-access-key={key}", code=8).text
    assert "secret create" in refusal
    assert "not an option" in lochan.run("env", "set-storage", name, "--option", "s3.regoin=x", code=8).stderr

    lochan.api.call("PATCH", "/secrets/storage", {"values": {**s3.keys, "s3.access-key-id": "nobody"}})
    failure = lochan.sql_error("CREATE TABLE bronze.t AS SELECT 1 AS n")
    assert "storage options and secret" in failure
    lochan.api.call("PATCH", "/secrets/storage", {"values": s3.keys})
    lochan.api.execute("CREATE TABLE bronze.t AS SELECT 1 AS n")
    assert key not in refusal + failure + lochan.run("env", "get", name).text + instance.log.read_text()

    lochan.run("env", "set-storage", name, "--secret-ref", "")
    assert "no credentials" in lochan.sql_error("INSERT INTO bronze.t VALUES (2)")


@pytest.mark.parametrize("fault", FAULTS)
def test_every_request_may_fail_once(instance, s3, tmp_path, fault):
    with proxy_for(s3.options["s3.endpoint"]) as proxy:
        api = instance.new_environment(unique_name("env"), tmp_path, s3.through(proxy.url)).api
        failed = set()
        proxy.choose = lambda *request: None if request in failed else (failed.add(request), fault)[1]
        api.execute("CREATE TABLE bronze.t AS FROM range(100000) AS r (n)")
        assert api.column("SELECT sum(n) FROM bronze.t") == [4_999_950_000]
        assert proxy.seen[fault] >= 5
        requests = proxy.seen.total()
        api.column("SELECT sum(n) FROM bronze.t")
        assert proxy.seen.total() == requests
