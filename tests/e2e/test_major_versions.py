"""Major versions side by side, and what each promises its readers."""

import pytest

from harness import asset

TRIPS = "SELECT 1::INTEGER AS id, 'a' AS van"
FILES = {
    "assets/silver/trips.sql": asset(TRIPS, tests=[{"not_null": "id"}]),
    "assets/gold/all.sql": "SELECT trips.*, n FROM silver.trips, bronze.outside",
    "assets/gold/shown.sql": asset("SELECT silver.trips.id FROM silver.trips", materialize="view"),
    "checks/gold/all/complete.sql": "FROM silver.trips ANTI JOIN gold.all USING (id)",
}


def version(project, number):
    return project.settings(version=number, jobs={"gold": {"select": ["gold.*"], "upstream": True}})


@pytest.fixture(autouse=True)
def first(api, project):
    api.write("bronze.outside", "SELECT 5 AS n")
    project.deploy(FILES | version(project, "1.0.0"))
    project.run()


def test_a_new_major_deploys_beside_the_old(lochan, api, project):
    second = f"{project.name}@2"
    deployed = project.deploy({"assets/silver/trips.sql": "SELECT 'x' AS id"} | version(project, "2.0.0"))
    assert deployed["repository"] == second
    assert lochan.json("run", cwd=project.folder)["repository"] == second
    assert lochan.table_names("gold") == ["all", "all_v2", "shown", "shown_v2"]
    assert (api.rows("FROM gold.all_v2"), api.column("FROM gold.shown_v2")) == ([("x", 5)], ["x"])

    api.execute("UPDATE bronze.outside SET n = 6")
    project.run()
    assert (api.rows("FROM gold.all"), api.rows("FROM gold.all_v2")) == ([(1, "a", 6)], [("x", 5)])
    run = lochan.json("job", "run", "gold", "--repo", second)
    assert sorted(task["asset"] for task in run["tasks"]) == ["gold.all_v2", "gold.shown_v2", "silver.trips_v2"]

    assert [pond["version"] for pond in lochan.json("data", "status")["ponds"]] == ["1.0.0", "2.0.0"]
    assert lochan.json("data", "query", project.name, "trips") == [{"id": "x"}]
    assert lochan.json("data", "query", project.name, "--sql", "SELECT id FROM trips", "-m", 1) == [{"id": 1}]
    both = f"SELECT a.id, b.id AS next FROM {project.name}_v1.trips AS a, {project.name}.trips AS b"
    assert lochan.json("data", "serve", "query", both) == [{"id": 1, "next": "x"}]
    assert lochan.json("data", "trace", f"{project.name}.trips")["run"]["version"] == "2.0.0"
    assert lochan.json("orphans")["orphans"] == []

    lochan.run("undeploy", f"{project.name}@1", "--yes")
    assert len(lochan.json("orphans")["orphans"]) == 3
    assert project.run()["repository"] == second


@pytest.mark.parametrize(
    ("query", "problem"),
    [("SELECT 1::INTEGER AS id", "'van'"), ("SELECT '1' AS id, 'a' AS van", "'id'")],
)
def test_a_major_keeps_its_columns(lochan, project, query, problem):
    project.commit({"assets/silver/trips.sql": asset(query, evolve_schema=True)} | version(project, "1.1.0"))
    message = lochan.run("deploy", project.name, code=1).stderr
    assert f"cannot drop or retype the column {problem}" in message
    assert "version: 2.0.0" in message


def test_a_major_keeps_its_assets(lochan, project):
    (project.folder / "assets/gold/shown.sql").unlink()
    project.commit()
    assert "cannot lose the asset gold.shown" in lochan.run("deploy", project.name, code=1).stderr


def test_a_major_may_add_and_widen_and_roll_back(lochan, api, project):
    wider = "SELECT 1::BIGINT AS id, 'a' AS van, 2 AS seats"
    project.deploy({"assets/silver/trips.sql": asset(wider, evolve_schema=True)} | version(project, "1.1.0"))
    project.run("--select", "silver.trips")
    assert api.rows("FROM silver.trips") == [(1, "a", 2)]
    lochan.run("rollback", project.name, "--to-previous")
    assert lochan.json("data", "status")["ponds"][0]["version"] == "1.0.0"


def test_what_is_no_version_is_refused(lochan, project):
    project.commit(version(project, "two"))
    assert "1.4.0" in lochan.run("deploy", project.name, code=1).stderr
