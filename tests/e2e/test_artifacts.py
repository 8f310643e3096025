"""Versioned files and folders."""

import hashlib
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Instance, wait_until

pytestmark = pytest.mark.tables

A = "/namespaces/gold/artifacts/model"
FILES = {"weights.bin": "1" * 5000, "conf/.hidden": "x", "conf/deep/é.txt": "x", "empty": ""}


@pytest.fixture
def folder(tmp_path):
    def make(name, contents):
        for path, text in contents.items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_text(text)
        return tmp_path / name

    return make


@pytest.fixture
def model(lochan, folder):
    return lochan.json("artifact", "upload", "gold.model", folder("first", FILES))


def contents_of(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def entry(path, text="x"):
    return {"path": path, "size": len(text), "sha256": hashlib.sha256(text.encode()).hexdigest()}


def begin(api, *files):
    return api.send("POST", f"{A}/uploads", {"files": files, "is_directory": True})


def blobs(files):
    return {uri for uri in files.below(f"{files.root}/artifacts") if "/blobs/" in uri}


def test_versions_share_files_and_come_back_whole(lochan, model, folder, files, tmp_path, team):
    assert (model["version"], model["file_count"], model["files_sent"], model["size_bytes"]) == (1, 4, 3, 5002)
    changed = FILES | {"weights.bin": "2"}
    second = lochan.json("artifact", "upload", "gold.model", folder("second", changed))
    assert (second["version"], second["files_sent"], second["files_reused"], len(blobs(files))) == (2, 1, 3, 4)

    (tmp_path / "kept").mkdir(0o750)
    before = (tmp_path / "kept").stat()
    lochan.run("artifact", "download", "gold.model", tmp_path / "kept")
    lochan.run("artifact", "download", "gold.model", tmp_path / "new/old", "--version", 1)
    assert (contents_of(tmp_path / "kept"), contents_of(tmp_path / "new/old")) == (changed, FILES)
    after = (tmp_path / "kept").stat()
    assert (after.st_ino, after.st_mode) == (before.st_ino, before.st_mode)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "new").rglob("*")} == {0o600, 0o700}

    (listed,) = lochan.json("artifact", "list", "--namespace", "gold")
    assert (listed["name"], listed["current_version"], listed["versions"], listed["size_bytes"]) == ("model", 2, 2, 3)
    assert [each["version"] for each in lochan.json("artifact", "versions", "list", "gold.model")] == [2, 1]
    for event, count in (("CREATED", 1), ("VERSION_ADDED", 2), ("DOWNLOADED", 2)):
        assert len(team.events(f"ARTIFACT_{event}", environment=team.environment)) == count


def test_a_single_file(lochan, make_file, tmp_path):
    assert not lochan.json("artifact", "upload", "gold.model", make_file("m.pkl", "x"))["is_directory"]
    lochan.run("artifact", "download", "gold.model", tmp_path / "out")
    assert contents_of(tmp_path / "out") == {"m.pkl": "x"}


def test_a_deleted_version_frees_its_own_files_and_keeps_its_number(lochan, api, model, folder, files, tmp_path):
    lochan.run("artifact", "upload", "gold.model", folder("second", {"a": "x", "b": "yy", "c": "zzz"}))
    begin(api, entry("b", "yy"))
    lochan.run("artifact", "versions", "delete", "gold.model", 2, code=2)
    deleted = lochan.json("artifact", "versions", "delete", "gold.model", 2, "--yes")
    assert (deleted["freed_files"], deleted["freed_bytes"], deleted["kept_files"], deleted["kept_bytes"]) == (
        1,
        3,
        2,
        3,
    )
    assert {each["reason"] for each in deleted["kept"]} == {"other_version", "open_upload"}
    assert len(blobs(files)) == 4
    assert "deleted" in lochan.run("artifact", "download", "gold.model", "out", "--version", 2, code=6).stderr
    lochan.run("artifact", "download", "gold.model", tmp_path / "out")
    assert contents_of(tmp_path / "out") == FILES
    assert lochan.json("artifact", "upload", "gold.model", tmp_path / "out")["version"] == 3
    assert lochan.json("artifact", "versions", "list", "gold.model")[1]["deleted_at"]


def test_a_drop_is_final(lochan, model, files, team, make_file):
    reader = team.person("READ_TABLE", on="gold/model")
    lochan.run("artifact", "drop", "gold.model", "--yes")
    assert files.below(f"{files.root}/artifacts") == set()
    lochan.run("table", "undrop", "gold.model", code=6)
    assert lochan.json("artifact", "upload", "gold.model", make_file("m", "x"))["version"] == 1
    assert reader.api.status("GET", A) == 404


@pytest.mark.parametrize("damage", ["2" * 5000, "1" * 5001, "1", None])
def test_a_damaged_file_leaves_the_folder_as_it_was(lochan, model, files, tmp_path, damage):
    (blob,) = (uri for uri in blobs(files) if entry("", FILES["weights.bin"])["sha256"] in uri)
    files.delete(blob) if damage is None else files.put(blob, damage)
    (tmp_path / "empty").mkdir()
    for target in ("empty", "absent/inner"):
        output = lochan.run("artifact", "download", "gold.model", tmp_path / target, code=11 if damage is None else 1)
        assert damage is None or "weights.bin" in output.stderr
    assert (list((tmp_path / "empty").iterdir()), (tmp_path / "absent").exists()) == ([], False)


def test_a_download_takes_no_folder_that_is_in_use(lochan, model, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "empty")
    for target in ("first", "link", "first/empty"):
        assert "new or empty" in lochan.run("artifact", "download", "gold.model", tmp_path / target, code=8).stderr
    assert contents_of(tmp_path / "first") == FILES


@pytest.mark.parametrize(
    "add",
    [
        lambda path: (path / "odd").symlink_to(path / "empty"),
        lambda path: (path / "odd").symlink_to(path / "conf"),
        lambda path: os.mkfifo(path / "odd"),
        lambda path: (path / "odd:name").touch(),
        lambda path: (path / "odd.").touch(),
    ],
)
def test_what_cannot_come_back_is_refused_before_anything_is_sent(lochan, folder, files, add):
    add(folder("odd_one", FILES))
    assert "odd" in lochan.run("artifact", "upload", "gold.model", folder("odd_one", {}), code=8).stderr
    assert (blobs(files), lochan.json("artifact", "uploads", "list")) == (set(), [])


@pytest.mark.parametrize(
    "paths",
    [
        ["../x"],
        ["/etc/x"],
        ["a/../../x"],
        ["a//b"],
        ["a/"],
        [""],
        ["..\\x"],
        ["a\n"],
        ["NUL.txt"],
        ["a", "A"],
        ["a", "a/b"],
        [],
    ],
)
def test_the_server_takes_no_unsafe_manifest(api, paths):
    assert begin(api, *map(entry, paths)).status == 422


def test_an_upload_takes_only_what_it_announced_and_commits_once(lochan, api, team, files):
    upload = begin(api, entry("a"), entry("b")).json
    route, (digest,) = f"{A}/uploads/{upload['upload_id']}", upload["missing"]
    assert api.status("POST", f"{route}/commit") == 409
    assert [api.status("PUT", f"{route}/blobs/{digest}", body) for body in (b"y", b"xx", b"")] == [422] * 3
    assert api.status("PUT", f"{route}/blobs/{'0' * 64}", b"x") == 404
    assert team.person("ADMIN").api.status("PUT", f"{route}/blobs/{digest}", b"x") == 404
    assert (blobs(files), lochan.json("artifact", "list")) == (set(), [])
    assert [api.status("PUT", f"{route}/blobs/{digest}", b"x") for _ in range(2)] == [204, 204]
    assert [api.call("POST", f"{route}/commit")["version"] for _ in range(2)] == [1, 1]
    assert len(blobs(files)) == 1


def test_open_uploads_are_listed_limited_and_aborted(lochan, api, team):
    ids = [begin(api, entry("a")).json["upload_id"] for _ in range(16)]
    assert begin(api, entry("a")).status == 409
    listed = lochan.json("artifact", "uploads", "list", "gold.model", "--limit", 5, "--all")
    assert [each["upload_id"] for each in listed] == ids[::-1]
    other = team.person("ADMIN")
    assert other.cli.json("artifact", "uploads", "list") == []
    other.cli.run("artifact", "uploads", "abort", "gold.model", ids[0], code=6)
    lochan.run("artifact", "uploads", "abort", "gold.model", ids[0])
    assert begin(api, entry("a")).status == 201


def test_uploads_at_once_each_get_a_version(lochan, folder, tmp_path):
    sources = [folder(f"f{n}", {"same": "x", "own": str(n)}) for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        made = list(pool.map(lambda source: lochan.json("artifact", "upload", "gold.model", source), sources))
    assert sorted(each["version"] for each in made) == [1, 2, 3, 4, 5, 6]
    lochan.run("artifact", "download", "gold.model", tmp_path / "out", "--version", made[3]["version"])
    assert contents_of(tmp_path / "out") == {"same": "x", "own": "3"}


def test_an_artifact_is_no_table(lochan, api, model, team, make_file):
    assert "artifact versions list" in lochan.run("table", "get", "gold.model").stdout
    assert api.rows("SHOW TABLES") == []
    for sql in ("FROM gold.model", "INSERT INTO gold.model VALUES (1)", "ALTER TABLE gold.model RENAME TO other"):
        assert "artifact" in lochan.sql_error(sql)
    for words in (("delete", "--yes"), ("history",), ("maintain",)):
        assert "artifact" in lochan.run("table", *words, "gold.model", code=8).stderr
    assert team.root.status("POST", "/row-filters", team.policy(team.person(), "gold.model", "true")) == 422
    assert api.iceberg.status("GET", "/namespaces/gold/tables/model") == 404
    api.write("gold.t", "SELECT 1 AS n")
    lochan.run("artifact", "upload", "gold.t", make_file("m", "x"), code=7)
    lochan.run("artifact", "drop", "gold.t", "--yes", code=6)


def test_grants_and_protection_hold(lochan, model, team, tmp_path):
    stranger, reader = team.person("READ_ENVIRONMENT"), team.person("READ_TABLE", on="gold/model")
    assert stranger.cli.json("artifact", "list") == []
    stranger.cli.run("artifact", "download", "gold.model", "out", code=6)
    reader.cli.run("artifact", "download", "gold.model", "out")
    reader.cli.run("artifact", "upload", "gold.model", "out", code=5)
    lochan.run("env", "protect", lochan.environment)
    for words in (
        ("upload", "gold.model", tmp_path / "first"),
        ("versions", "delete", "gold.model", 1, "--yes"),
        ("drop", "gold.model", "--yes"),
    ):
        lochan.run("artifact", *words, code=5)
        lochan.run("artifact", *words, "--break-glass", "--reason", "Mend the model of May")


def test_limits_hold_and_what_expires_is_cleaned_up(tmp_path, folder):
    limits = {"ARTIFACTS__MAX_FILES": 2, "ARTIFACTS__MAX_FILE_BYTES": 5, "ARTIFACTS__MAX_BYTES": 8}
    with Instance(tmp_path / "own", RUN__SWEEP_INTERVAL="0.2", **limits) as own:
        cases = {
            "FILES": dict.fromkeys("abc", "x"),
            "FILE_BYTES": {"a": "x" * 6},
            "BYTES": dict.fromkeys("ab", "x" * 5),
        }
        for name, contents in cases.items():
            assert (
                f"MAX_{name}"
                in own.client.run("artifact", "upload", "gold.model", folder(name, contents), code=10).stderr
            )
            assert begin(own.client.api, *map(entry, contents, contents.values())).status == 413

        own.client.run("artifact", "upload", "gold.model", folder("kept", {"a": "kept"}))
        upload = begin(own.client.api, entry("a"), entry("b", "kept")).json
        own.client.api.call("PUT", f"{A}/uploads/{upload['upload_id']}/blobs/{upload['missing'][0]}", b"x")
        assert len(list(own.data.rglob("blobs/*"))) == 2
        own.edit_metastore("UPDATE artifact_uploads SET expires_at = '2020-01-01T00:00:00.000000Z'")
        wait_until(lambda: len(list(own.data.rglob("blobs/*"))) == 1, "the upload's file is gone")
        assert [path.read_text() for path in own.data.rglob("blobs/*")] == ["kept"]
