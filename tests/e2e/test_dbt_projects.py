"""What Lochan adds to a dbt project, and what it refuses. tests/outside compares its results with dbt's own."""

import json
import os
import signal
import socket
import subprocess
from contextlib import contextmanager

import pytest

from harness import Instance, Project, wait_until
from harness.kernels import WITHOUT_NAMESPACES

TABLE = "{{ config(materialized='table') }}"
STAFF = "{{ source('hr', 'staff') }}"
NEWER = "{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}"


@pytest.fixture(autouse=True)
def dbt_project(project, api):
    rows = "FROM (VALUES (1, 'eu', '111-11'), (2, 'eu', '222-22'), (3, 'us', '333-33')) AS t(id, region, ssn)"
    api.execute("CREATE SCHEMA hr")
    api.write("hr.staff", rows)
    project.write(
        {
            "dbt_project.yml": f"name: {project.name}\nprofile: none_needed\n",
            "models/sources.yml": "sources: [{name: hr, tables: [{name: staff}, {name: absent}]}]",
        }
    )


def models(**texts):
    return {f"models/{name}.sql": text for name, text in texts.items()}


def properties(**by_model):
    return {"models/models.yml": json.dumps({"models": [{"name": name} | each for name, each in by_model.items()]})}


def build(project, files=None, *options, code=0):
    project.write(files or {})
    (project.folder / "lochan.yaml").unlink()
    return project.client.json("build", project.folder, *options, code=code)


def ways(run):
    return {task["asset"].removeprefix("main."): (task["refresh"] or {}).get("way", "run") for task in run["tasks"]}


def problems(project, files):
    return "\n".join(build(project, files, code=1)["problems"])


@pytest.mark.tables
def test_models_are_skipped_or_refreshed_like_assets(project, api, lochan):
    api.write("hr.staff", "SELECT range::INT AS id, 'eu' AS region, '' AS ssn FROM range(4, 200000)", "append")
    files = models(
        plain=f"{TABLE} select region, count(*) as n from {STAFF} group by all",
        grown=f"{{{{ config(materialized='incremental') }}}} select id from {STAFF} {NEWER}",
        counted=TABLE
        + "{% set r = run_query('select count(*) from ' ~ ref('grown')) %} select {{ r and r[0][0] }} as n",
        timed=TABLE + "select '{{ run_started_at }}' as at_time",
    )
    build(project, files | {"seeds/codes.csv": "code\n1\n"})
    first = api.value("FROM main.timed")
    build(project)
    assert ways(build(project)) == dict.fromkeys(("plain", "grown", "counted", "codes"), "skipped") | {"timed": "full"}
    assert api.value("FROM main.timed") > first

    api.execute("INSERT INTO hr.staff VALUES (200000, 'us', '')")
    assert ways(build(project))["plain"] == "incremental"
    assert api.value("FROM main.counted") == 200000
    assert "A plain table would do that by itself" in lochan.run("explain", "main.grown").stdout
    reached = {each["table"]: each["effect"] for each in lochan.json("impact", "hr.staff.region")["dependents"]}
    assert reached["main.plain"] != "opaque"
    assert "main.grown" not in reached


def test_a_model_that_appends_everything_is_never_skipped(project, api):
    files = models(log=f"{{{{ config(materialized='incremental') }}}} select id from {STAFF}")
    for count in (3, 6, 9):
        build(project, files)
        assert api.value("SELECT count(*) FROM main.log") == count


def test_a_template_that_reads_its_own_table_or_batches_by_the_clock_is_never_skipped(project, api):
    batches = "incremental_strategy='microbatch', event_time='at_time', batch_size='year', begin='2025-01-01'"
    build(project, models(own=TABLE + "select 0 as n"))
    files = models(
        own=TABLE + "select {{ run_query('from ' ~ this)[0][0] if execute }} + 1 as n",
        batched=f"{{{{ config(materialized='incremental', {batches}) }}}} select date '2025-1-1' as at_time limit 0",
    )
    for count in (1, 2, 3):
        assert "skipped" not in ways(build(project, files)).values()
        assert api.value("FROM main.own") == count


def test_a_table_that_appears_later_is_seen(project, api):
    model = TABLE + "select {{ adapter.get_relation(this.database, 'hr', 'absent') is not none }} as is_there"
    build(project, models(m=model))
    api.write("hr.absent", "SELECT 1 AS n")
    build(project)
    assert api.value("FROM main.m") is True


@pytest.mark.tables
@pytest.mark.parametrize("kind", ["table", "view", "incremental"])
def test_a_failing_test_publishes_nothing(project, api, lochan, kind):
    files = models(m=f"{{{{ config(materialized='{kind}', unique_key='id') }}}} select id, {{}} as ssn from {STAFF}")
    tested = properties(m={"columns": [{"name": "ssn", "data_tests": ["not_null"]}]})
    build(project, {name: text.replace("{}", "ssn") for name, text in files.items()} | tested)
    run = build(project, {name: text.replace("{}", "nullif(ssn, '222-22')") for name, text in files.items()}, code=1)
    assert api.column("SELECT ssn FROM main.m ORDER BY id") == ["111-11", "222-22", "333-33"]
    if kind != "view":
        assert lochan.json("check", "rows", run["id"], "main.m/not_null_m_ssn") == [{"ssn": None}]


def test_a_failing_hook_leaves_the_table_as_it_was(project, api):
    def with_hooks(*hooks):
        return models(m=f"{{{{ config(materialized='incremental', post_hook={list(hooks)}) }}}} from {STAFF}")

    build(project, with_hooks())
    run = build(project, with_hooks("delete from {{ this }}", "select error('no')"), code=1)
    assert "models/m.sql" in run["tasks"][0]["error_message"]
    assert api.value("SELECT count(*) FROM main.m") == 3


def test_a_view_becomes_a_table_and_back(project, api, lochan):
    for kind in ("view", "table", "incremental", "view"):
        build(project, models(m=f"{{{{ config(materialized='{kind}', unique_key='id') }}}} select id from {STAFF}"))
        assert lochan.table("main.m")["kind"].lower() == ("view" if kind == "view" else "table")
        assert api.value("SELECT count(*) FROM main.m") == 3


@pytest.mark.parametrize(
    ("model", "column", "seen"),
    [
        (f"{TABLE} select id, ssn from {STAFF}", "ssn", "***"),
        (f"{{{{ config(materialized='incremental') }}}} select id, ssn from {STAFF} {NEWER}", "ssn", "***"),
        (f"{{{{ config(materialized='incremental') }}}} select id, ssn from {STAFF} {NEWER}", "id", 1),
        (TABLE + "select '{{ run_query('select min(ssn) from hr.staff')[0][0] if execute }}' as v", "v", None),
        (TABLE + "select '{{ run_query('select min(region) from hr.staff')[0][0] if execute }}' as v", "v", "eu"),
        (
            "{{ config(materialized='table', post_hook='update {{ this }} set v = (select min(ssn) from hr.staff)') }}"
            "select '' as v",
            "v",
            None,
        ),
    ],
)
def test_masks_follow_values_through_templates_and_hooks(project, team, model, column, seen):
    person = team.person("ANALYST")
    team.mask(person, "hr.staff", "ssn", "'***'")
    for _ in range(2):
        build(project, models(m=model))
        assert person.api.value(f"SELECT min({column}) FROM main.m") == seen


def test_a_view_that_quotes_hidden_values_is_closed(project, team):
    person = team.person("ANALYST")
    team.mask(person, "hr.staff", "ssn", "'***'")
    build(project, models(m="select '{{ run_query('select min(ssn) from hr.staff')[0][0] if execute }}' as v"))
    assert person.api.query("FROM main.m")["status"] == "FAILED"
    assert "111" not in person.cli.run("table", "get", "main.m").text
    build(project, models(copy=TABLE + "from {{ ref('m') }}"))
    team.api.execute("CREATE TABLE gold.copy AS FROM main.m")
    assert [person.api.value(f"FROM {table}") for table in ("main.copy", "gold.copy")] == [None, None]


def test_a_test_runs_when_any_of_its_tables_is_built(project):
    test = {"relationships": {"arguments": {"to": "ref('parent')", "field": "id"}}}
    files = models(parent=TABLE + "select 1 as id", child=TABLE + "select 1 as id")
    build(project, files | properties(child={"columns": [{"name": "id", "data_tests": [test]}]}))
    run = build(project, models(parent=TABLE + "select 2 as id"), "--select", "parent", code=1)
    assert [check["outcome"] for task in run["tasks"] for check in task["checks"]] == ["failed"]


def test_an_ephemeral_models_test_stops_its_readers_alone(project):
    files = models(
        parent=TABLE + "select 1 as id",
        middle="{{ config(materialized='ephemeral') }} select null::int as id from {{ ref('parent') }}",
        reader=TABLE + "from {{ ref('middle') }}",
    )
    build(project, files | properties(middle={"columns": [{"name": "id", "data_tests": ["not_null"]}]}), code=1)
    assert project.client.table_names("main") == ["parent"]


def test_a_variable_of_the_shell_never_gives_way_to_its_default(project, api, lochan):
    project.write(models(m="select '{{ env_var('SHOP_' ~ 'REGION', 'none') }}' as region"))
    shell = lochan.with_variables(SHOP_REGION="eu")
    assert "--env-var SHOP_REGION=" in shell.run("build", project.folder, code=1).text
    shell.run("build", project.folder, "--env-var", "SHOP_REGION=eu")
    assert api.value("FROM main.m") == "eu"


def test_a_selected_model_sees_its_sources_files_as_they_are(project, api, tmp_path):
    source = {"name": "f", "tables": [{"name": "t", "config": {"meta": {"external_location": "../outside.csv"}}}]}
    files = models(m=TABLE + "from {{ source('f', 't') }}") | {"models/files.yml": json.dumps({"sources": [source]})}
    for value in (8, 9):
        (tmp_path / "outside.csv").write_text(f"n\n{value}\n")
        build(project, files, "--select", "m")
        assert api.value("FROM main.m") == value


def test_a_template_reads_with_the_rights_of_its_run(project, team, api):
    api.write("gold.plans", "SELECT 'merger' AS plan")
    api.execute("CREATE SCHEMA main")
    person = team.person("DEPLOY", "RUN")
    team.grant(person, "DATA_ENGINEER", "main")
    files = models(m=TABLE + "select '{{ run_query('from gold.plans')[0][0] if execute }}' as v")
    project.write(files)
    assert "merger" not in person.cli.run("build", project.folder, code=1).text
    build(project)
    assert api.value("FROM main.m") == "merger"


def test_a_template_cannot_change_another_table(project, api):
    run = build(project, models(m=TABLE + "{% do run_query('delete from hr.staff') %} select 1 as n"), code=1)
    assert "Changing hr.staff is not supported" in run["tasks"][0]["error_message"]
    assert api.value("SELECT count(*) FROM hr.staff") == 3


def test_what_is_not_supported_is_refused_with_its_place(project):
    files = models(
        a="\n{{ config(materialized='external') }} select 1 as n",
        b="\n\n{{ config(post_hook='delete from hr.staff') }} select 1 as n",
        c="{{ config(grants={'select': ['ada']}) }} select 1 as n",
        d="{{ config(sql_header='set threads = 1;') }} select 1 as n",
        e="select 1 as n\nfrom read_csv('/etc/passwd')",
        f="{% set today = modules.datetime.date.today() %}\n{{ config(tags=[today | string]) }} select 1 as n",
    )
    flags = f"name: {project.name}\nflags: {{warn_error_options: {{error: [LogTestResult]}}}}"
    found = problems(project, files | {"dbt_project.yml": flags})
    assert "dbt_project.yml:2: Making the warnings of tests errors is not supported" in found
    assert "models/f.sql:2: A config() that reads the clock" in found
    assert "models/a.sql:2: The materialization external is not supported" in found
    assert "models/b.sql:3: In post_hook: Changing hr.staff is not supported" in found
    assert "models/c.sql:1: The setting grants is not supported" in found
    assert "models/d.sql:1: In sql_header: The statement 'set threads = 1' is not supported" in found
    assert "models/e.sql:2: In the rendered SQL: The table function 'read_csv' is not allowed" in found


def test_dbts_own_errors_name_the_file(project, api):
    assert "models/m.sql:2: " in problems(project, models(m="select\n{% if %}"))
    assert "models/m.sql:1: " in problems(project, models(m="from {{ ref('missing') }}"))
    files = models(m="select 1 as n", other="{{ exceptions.raise_compiler_error('Not here.') if execute }}")
    build(project, files, "--exclude", "other")
    assert api.value("FROM main.m") == 1
    assert build(project, {}, "-s", "other", code=1)["tasks"][0]["error_message"] == "models/other.sql:1: Not here."


def test_a_seed_with_another_separator_is_pointed_out(project, lochan):
    project.write({"seeds/s.csv": "id;name\n1;Ada\n"})
    assert "seeds/s.csv:1: It is read as one column" in lochan.run("build", project.folder).stderr


def test_an_edit_reaches_whatever_it_bears_on(project, api):
    files = models(a="{{ config(materialized='ephemeral') }} select {{ one() }} as n", b=TABLE + "from {{ ref('c') }}")
    build(project, files | models(c="from {{ ref('a') }}") | {"macros/m.sql": "{% macro one() %}1{% endmacro %}"})
    edits = [
        ({"macros/m.sql": "{% macro one() %}2{% endmacro %}"}, 2),
        (models(a="{{ config(materialized='ephemeral') }} select 3 as n"), 3),
        (models(c="select n + 1 as n from {{ ref('a') }}"), 4),
        (models(c="{{ config(alias='other') }} select 5 as n"), 5),
        (models(c="{{ config(materialized='ephemeral') }} select 6 as n"), 6),
    ]
    for edit, value in edits:
        build(project, edit)
        assert api.value("FROM main.b") == value


def test_selectors(project):
    files = models(
        a=f"{{{{ config(tags='daily') }}}} from {STAFF}",
        b="{{ config(materialized='ephemeral') }} from {{ ref('a') }}",
        c=TABLE + "from {{ ref('b') }}",
    )
    selector = {"selectors.yml": "selectors: [{name: late, definition: 'c'}]", "models/more/d.sql": "select 1 as n"}
    build(project, files | selector)
    for options, chosen in {
        "-s +c": "ac",
        "-s 1+c": "c",
        "-s tag:daily+": "ac",
        "-s source:hr+,config.materialized:table": "c",
        "-s path:models/more -s a": "ad",
        "-s more": "d",
        "-s selector:late": "c",
        "--exclude a+": "d",
    }.items():
        assert "".join(sorted(ways(build(project, {}, *options.split())))) == chosen, options


def test_deploys_plans_and_jobs(project, api, lochan):
    model = TABLE + "select {{ var('n') }} + {{ run_query('select count(*) from hr.staff')[0][0] if execute }} as n"
    settings = project.settings(vars={"n": 10}, jobs={"all": {"select": ["+m"]}})
    project.deploy(models(m=model) | settings)
    project.run()
    assert api.value("FROM main.m") == 13
    project.run("--var", "n=20")
    assert api.value("FROM main.m") == 23
    lochan.run("job", "run", "all", "--repo", project.name)
    assert api.value("FROM main.m") == 13

    project.write(models(m=TABLE + "select 1 as n"))
    assert [each["table"] for each in lochan.json("plan", project.folder)["diff"]] == ["main.m"]
    assert api.value("FROM main.m") == 13


@contextmanager
def serving_git(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["git", "daemon", "--listen=127.0.0.1", f"--port={port}", "--export-all", f"--base-path={folder.parent}"]
    with subprocess.Popen(command, start_new_session=True) as daemon:
        try:
            yield f"git://127.0.0.1:{port}/{folder.name}"
        finally:
            os.killpg(daemon.pid, signal.SIGKILL)


def test_a_git_package_is_downloaded(project, api, lochan, tmp_path):
    package = Project(lochan, tmp_path / "package")
    package.write({"dbt_project.yml": "name: shared", "macros/m.sql": "{% macro answer() %}42{% endmacro %}"})
    package.git("add", "dbt_project.yml", "macros")
    package.git("commit", "--message", "Add a macro")
    with serving_git(package.folder) as url:
        listed = json.dumps({"packages": [{"git": url, "revision": "main"}]})
        build(project, models(m="select {{ shared.answer() }} as n") | {"packages.yml": listed})
    assert api.value("FROM main.m") == 42
    build(project, models(m="select {{ shared.answer() }} + 1 as n"))
    assert api.value("FROM main.m") == 43


def test_unit_tests_tell_the_difference(project, lochan):
    given = [{"input": "source('hr', 'staff')", "rows": [{"id": 4}]}]
    tests = {"unit_tests": [{"name": "doubles", "model": "m", "given": given, "expect": {"rows": [{"n": 8}]}}]}
    project.write(models(m=f"select id * 3 as n from {STAFF}") | {"models/tests.yml": json.dumps(tests)})
    difference = "Expected, but missing:\n  {n: 8}\nNot expected:\n  {n: 12}"
    assert lochan.json("test", project.folder, code=1)[0]["difference"] == difference
    assert difference in build(project, code=1)["tasks"][0]["error_message"]
    assert "main" not in lochan.run("sql", "SHOW TABLES").stdout


def test_a_stale_source_warns_or_blocks(project, api):
    freshness = {
        "loaded_at_field": "timestamp '2020-01-01'",
        "freshness": {"error_after": {"count": 1, "period": "day"}},
    }
    sources = {"sources": [{"name": "hr", "tables": [{"name": "staff", "config": freshness}]}]}
    run = build(project, models(m=f"from {STAFF}") | {"models/sources.yml": json.dumps(sources)})
    assert [check["outcome"] for task in run["tasks"] for check in task["checks"]] == ["warned"]
    project.write(project.settings(dbt={"stale_sources": "block"}))
    run = project.client.json("build", project.folder, code=1)
    assert [task["status"] for task in run["tasks"]] == ["failed", "upstream_failed"]


@pytest.mark.once
def test_it_works_without_namespaces_and_outlasts_its_process(instance, tmp_path):
    own = Instance(tmp_path / "own", RUN__VENV_DIR=str(instance.client.home / ".cache/lochan/environments"))
    own.launcher = WITHOUT_NAMESPACES
    with own:
        project = Project(own.client, tmp_path / "other")
        files = {"dbt_project.yml": "name: other", "seeds/s.csv": "n\n1\n"}
        build(project, files | models(m="{{ config(materialized='incremental') }} from {{ ref('s') }}"))
        for slot in own.worker_pids()[1:]:
            os.kill(slot, signal.SIGKILL)
        wait_until(lambda: own.client.run("build", project.folder, code=(0, 1)).code == 0, "it builds again")
        assert own.client.value("SELECT count(*) FROM main.m") == 2
