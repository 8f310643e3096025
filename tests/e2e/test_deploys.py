"""From a folder of SQL to a deployed version: `init`, `repo` and `deploy`."""

import re

from harness import Project, asset

SMALL = {"assets/bronze/a.sql": "SELECT 1 AS n", "assets/silver/b.sql": "SELECT n + 1 AS n FROM bronze.a"}


def deployed_commits(lochan):
    return [deployment["commit_sha"] for deployment in lochan.json("deployments", "list")]


def test_a_new_project_deploys_and_runs_unedited(lochan, project):
    lochan.run("init", project.folder, "--repo", project.name)
    project.commit()
    # The repository's name comes from lochan.yaml, found from any folder inside the project.
    lochan.run("deploy", cwd=project.folder / "assets")
    assert lochan.table_names("gold") == []
    lochan.run("run", cwd=project.folder)
    assert lochan.value("SELECT count(*) FROM gold.station_ranking") > 0
    assert {check["outcome"] for check in lochan.json("check", "list")} == {"passed"}


def test_init_overwrites_nothing(lochan, tmp_path):
    folder = tmp_path / "mine"
    folder.mkdir()
    (folder / "lochan.yaml").write_text("precious")
    assert "lochan.yaml" in lochan.run("init", folder, code=(2, 7, 8)).stderr
    assert [path.read_text() for path in folder.iterdir()] == ["precious"]


def test_the_life_of_a_repository(lochan, project):
    project.commit(SMALL)
    lochan.run("repo", "add", project.name, "--kind", "local", "--url", project.folder, code=7)
    assert project.name in [repository["name"] for repository in lochan.json("repo", "list")]
    lochan.run("repo", "update", project.name, "--default-ref", "main")
    shown = lochan.json("repo", "show", project.name)
    assert (shown["kind"], shown["url"], shown["default_ref"]) == ("local", str(project.folder), "main")
    lochan.run("repo", "remove", project.name, code=2)
    lochan.run("repo", "remove", project.name, "--yes")
    lochan.run("repo", "show", project.name, code=6)


def test_a_deployed_repository_cannot_be_removed(lochan, project):
    project.deploy(SMALL)
    assert lochan.environment in lochan.run("repo", "remove", project.name, "--yes", code=7).stderr


def test_a_repository_outside_the_allowed_roots_is_refused(own_instance, tmp_path_factory):
    lochan = own_instance.client
    elsewhere = Project(lochan, tmp_path_factory.mktemp("elsewhere")).folder
    link = own_instance.folder / "link"
    link.symlink_to(elsewhere)
    for path in (elsewhere, link, own_instance.folder / ".." / elsewhere.name):
        assert "REPO_ROOTS" in lochan.run("repo", "add", "far", "--kind", "local", "--url", path, code=(5, 8)).stderr


def test_a_deploy_records_a_version(lochan, project):
    deploy = project.deploy(SMALL)
    commit = project.git("rev-parse", "HEAD")
    assert (deploy["status"], deploy["resolved_sha"]) == ("succeeded", commit)
    assert deploy["diff"]["added"] == ["bronze.a", "silver.b"]
    assert deployed_commits(lochan) == [commit]
    assert lochan.json("deploys", "show", deploy["id"]) == deploy

    version = deploy["project_version_id"]
    assets = lochan.json("project-version", "show", version)["manifest"]["assets"]
    assert {each["name"]: each["depends_on"] for each in assets} == {"bronze.a": [], "silver.b": ["bronze.a"]}
    assert "silver.b" in lochan.run("project-version", "show", version).stdout

    again = lochan.json("deploy", project.name)
    assert again["project_version_id"] == version
    assert [each["id"] for each in lochan.json("deploys", "list", "--repo", project.name)] == [
        again["id"],
        deploy["id"],
    ]


def test_a_dry_run_shows_the_changes_and_makes_none(lochan, project):
    first = project.deploy({**SMALL, "assets/gold/old.sql": "SELECT 1 AS n"})["resolved_sha"]
    (project.folder / "assets/gold/old.sql").unlink()
    project.commit(
        {
            "assets/bronze/a.sql": "select 1 as n  -- Only the formatting differs.",
            "assets/silver/b.sql": "SELECT n + 2 AS n FROM bronze.a",
            "assets/gold/new.sql": "SELECT 1 AS n",
        }
    )
    diff = lochan.json("deploy", project.name, "--dry-run")["diff"]
    assert (diff["added"], diff["removed"], diff["sql_changed"]) == (["gold.new"], ["gold.old"], ["silver.b"])
    assert deployed_commits(lochan) == [first]


def test_an_asset_with_jinja_is_told_of_dbt_projects(lochan, project):
    project.write({"assets/silver/orders.sql": "SELECT id FROM {{ source('shop', 'orders') }}"})
    assert "dbt_project.yml is read by dbt itself" in lochan.run("build", project.folder, code=1).stderr


def test_all_problems_are_reported_at_once_with_their_lines(lochan, project):
    good = project.deploy(SMALL)["resolved_sha"]
    problems = {
        "assets/silver/header.sql": ("/* lochan\nowner: me\ndescripton: x\n*/\nSELECT 1 AS n", 3, "descripton"),
        "assets/silver/syntax.sql": ("/* lochan\nowner: me\n*/\nSELECT 1 AS n\nFROM FROM x", 5, "FROM"),
        "assets/silver/source.sql": ("SELECT *\nFROM bronze.absent", 2, "bronze.absent"),
        "assets/silver/delete.sql": ("DELETE FROM bronze.a", 1, ""),
        "checks/silver/b/astray.sql": ("SELECT * FROM bronze.a", 1, "silver.b"),
        "lochan.yaml": (f"repo: {project.name}\ncolour: blue\n", 2, "colour"),
    }
    cycle = {"assets/gold/egg.sql": "SELECT * FROM gold.hen", "assets/gold/hen.sql": "SELECT * FROM gold.egg"}
    project.commit({path: text for path, (text, _, _) in problems.items()} | cycle)

    for words in (["deploy", project.name], ["deploy", project.name, "--dry-run"], ["build", project.folder]):
        report = lochan.run(*words, code=1).text
        for path, (_, line, cause) in problems.items():
            assert re.search(rf"^{path}:{line}: .*{cause}", report, re.MULTILINE), report
        assert re.search(r"^assets/gold/(egg|hen).sql:1: .*cycle", report, re.MULTILINE), report
    assert deployed_commits(lochan) == [good]
    assert lochan.json("runs", "list") == []


def test_only_commits_are_deployed(lochan, project):
    first = project.commit(SMALL)
    project.git("tag", "v1")
    second = project.commit({"assets/bronze/a.sql": "SELECT 10 AS n"})
    project.write({"assets/bronze/a.sql": "SELECT 100 AS n"})
    for ref, commit in [("v1", first), (first, first), ("main", second)]:
        assert lochan.json("deploy", project.name, "--ref", ref)["resolved_sha"] == commit
    assert "no-such-branch" in lochan.run("deploy", project.name, "--ref", "no-such-branch", code=1).text
    assert "uncommitted" in lochan.run("deploy", project.name).stderr

    # A run reads the stored version, so it needs no repository.
    project.folder.rename(project.folder.with_name("moved"))
    project.run()
    assert lochan.value("FROM silver.b") == 11


def test_one_table_has_one_producer(lochan, project, tmp_path):
    project.deploy(SMALL)
    rival = Project(lochan, tmp_path / "rival")
    rival.commit({"assets/silver/b.sql": "SELECT 1 AS n"})
    assert project.name in lochan.run("deploy", rival.name, code=1).text


def test_a_lakana_project_is_read(lochan, project):
    project.commit({"assets/bronze/a.sql": asset("SELECT 1 AS n", description="One.").replace("lochan", "lakana")})
    project.git("mv", "lochan.yaml", "lakana.yaml")
    project.git("commit", "--message", "Use the other spelling")
    lochan.run("deploy", cwd=project.folder)
    project.run()
    assert lochan.table("bronze.a")["description"] == "One."
