"""Fixtures of the end-to-end and outside tests. Most tests share one instance and get an environment of their own."""

import pytest

from harness import Instance, Project, Team, unique_name

SLOTS = 4


@pytest.fixture(scope="session")
def instance(tmp_path_factory):
    # Between them, the tests send far more bad tokens than one address may.
    settings = {"WORKER__SLOTS": SLOTS, "AUTH__FAILURES_PER_MINUTE": 1_000_000}
    with Instance(tmp_path_factory.mktemp("shared"), tmp_path_factory.getbasetemp(), **settings) as shared:
        yield shared


@pytest.fixture
def lochan(instance, tmp_path):
    """A client whose default environment is new, with its files in `tmp_path`/lake."""
    worker = instance.worker_pid()
    client = instance.new_environment(unique_name("env"), tmp_path)
    yield client
    # A test that fails half way must not leave endless work in the slots that the next ones need.
    api = client.api
    for run in api.call("GET", "/runs?status=queued&status=running"):
        api.send("POST", f"/runs/{run['id']}/cancel")
    for query in api.call("GET", "/queries"):
        api.send("POST", f"/queries/{query['id']}/cancel")
    # Restarts and retries would hide a crash.
    assert instance.worker_pid() == worker, f"the worker died:\n{instance.log.read_text()[-4000:]}"


@pytest.fixture
def project(lochan, tmp_path):
    return Project(lochan, tmp_path / "project")


@pytest.fixture
def team(lochan):
    return Team(lochan)


@pytest.fixture
def own_instance(tmp_path):
    """An instance that the test may stop, kill and start again."""
    with Instance(tmp_path, WORKER__SLOTS=SLOTS) as own:
        yield own


@pytest.fixture
def make_file(tmp_path):
    def make(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return make
