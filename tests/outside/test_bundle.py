"""The Compose project: checked by docker-compose, and its processes started without containers."""

import json
import os
import subprocess

from harness import Client, buckets, wait_until
from harness.cluster import Service


def services_of(folder):
    command = [f"{os.environ['LOCHAN_TEST_COMPOSE']}/bin/docker-compose", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=folder, env={"HOME": str(folder)}))["services"]


def test_the_bundles_processes_make_a_working_instance(tmp_path, postgres_server, cluster):
    lochan, folder, port, storage_port = (
        Client(tmp_path / "admin"),
        tmp_path / "bundle",
        buckets.free_port(),
        buckets.free_port(),
    )
    lochan.run("bundle", "init", folder, "--port", port, "--workers", 3)
    assert (folder / ".env").stat().st_mode & 0o777 == 0o600
    services = services_of(folder)
    assert [
        (each["host_ip"], each["published"]) for service in services.values() for each in service.get("ports", [])
    ] == [("127.0.0.1", str(port))]
    assert not any("MASTER_KEY" in name or "DATABASE" in name for name in services["worker"]["environment"])
    for service in ("storage", "server", "worker"):
        assert f" AS {services[service]['build']['target']}\n" in (folder / "Dockerfile").read_text()

    # Only names, ports and paths differ from the containers'.
    places = {
        "postgres:5432": f"127.0.0.1:{postgres_server.port}",
        "storage:9000": f"127.0.0.1:{storage_port}",
        "server:8000": f"127.0.0.1:{port}",
        "--address :9000": f"--address 127.0.0.1:{storage_port}",
        "/data": f"{tmp_path}/data",
        "0.0.0.0": "127.0.0.1",
    }

    def placed(text):
        for old, new in places.items():
            text = text.replace(old, new)
        return text

    def variables(service):
        return {
            name: value if name.endswith("KEY") else placed(value)
            for name, value in services[service]["environment"].items()
        }

    database = services["postgres"]["environment"]
    postgres_server.run(
        f"CREATE USER {database['POSTGRES_USER']} PASSWORD '{database['POSTGRES_PASSWORD']}';"
        f"CREATE DATABASE {database['POSTGRES_DB']} OWNER {database['POSTGRES_USER']}"
    )
    storage = [placed(word) for word in services["storage"]["command"]]
    with buckets.serving(storage, storage_port, tmp_path / "storage.log", MINIO_CI_CD="1", **variables("storage")):
        for number, name in enumerate(["worker"] * services["worker"]["deploy"]["replicas"] + ["server"]):
            given = lochan.variables | variables(name) | {"LOCHAN_PORT": str(port), "TMPDIR": str(tmp_path)}
            cluster.services.append(Service(services[name]["command"][1], given, tmp_path / f"{number}.log"))
        wait_until(cluster.services[-1].is_ready, "the server is ready")
        wait_until(lambda: len(lochan.json("worker", "list")) == 3, "all workers have joined")
        lochan.run("init", tmp_path / "project", "--sample")
        lochan.run("build", tmp_path / "project")
        assert lochan.value("SELECT count(*) FROM gold.station_ranking") > 0
        assert lochan.location("gold.station_ranking").startswith("s3://lochan/dev/")


def test_a_bundle_overwrites_nothing(tmp_path):
    lochan, folder = Client(tmp_path / "home"), tmp_path / "bundle"
    lochan.run("bundle", "init", folder, "--image", "example/lochan:1", "--public-url", "https://lake.example")
    assert (services_of(folder)["worker"]["image"], lochan.profile["url"]) == (
        "example/lochan:1",
        "https://lake.example",
    )
    secrets = (folder / ".env").read_text()
    assert "profile 'team' exists" in lochan.run("bundle", "init", tmp_path / "another", code=8).stderr
    lochan.run("profile", "remove", "team", "--yes")
    assert "exists already" in lochan.run("bundle", "init", folder, code=8).stderr
    assert (folder / ".env").read_text() == secrets
    assert lochan.json("profile", "list") == []
