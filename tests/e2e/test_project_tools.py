"""Variables, macros, unit tests, selectors and watching, in a project of our own."""

import json
import signal

import pytest

from harness import asset, wait_until

MACROS = {
    "macros/money.sql": """CREATE MACRO net(amount, rate := $rate) AS round(amount / (1 + rate), 2);
        CREATE MACRO sales_in(wanted) AS TABLE SELECT * FROM bronze.sales WHERE region = wanted;"""
}


@pytest.fixture(autouse=True)
def sales(api):
    api.write("bronze.sales", "SELECT range AS id, ['eu', 'us'][range % 2 + 1] AS region, 12.0 AS amount FROM range(6)")


def build(project, files=None, *options, code=0):
    project.write(files or {})
    return project.client.json("build", project.folder, *options, code=code)


def names(run):
    return "".join(sorted(task["asset"].partition(".")[2] for task in run["tasks"]))


def test_variables_are_values(project, api, lochan):
    values = {"text": "it's", "zip": "007", "n": 2, "on": True, "list": ["eu", "us"], "none": None}
    overrides = {lochan.environment: {"vars": {"n": 3}}}
    query = "SELECT $text AS a, $zip AS b, $n * 2 AS c, $on AS d, len($list) AS e, $none IS NULL AS f, '$n' AS g"
    build(project, {"assets/gold/t.sql": query} | project.settings(vars=values, environments=overrides))
    assert api.rows("FROM gold.t") == [("it's", "007", 6, True, 2, True, "$n")]
    attack = "x' AS a FROM bronze.sales --"
    build(project, {}, "--var", f"text={attack}", "--var", "n=-4", "--var", "list=[eu]")
    assert api.rows("SELECT a, c, e FROM gold.t") == [(attack, -8, 1)]
    assert "Give one like 3" in build(project, {}, "--var", "n=1 + 1", code=1)["problems"][0]
    assert "Did you mean 'zip'?" in build(project, {}, "--var", "zap=1", code=1)["problems"][0]
    assert "There is no variable $nn" in build(project, {"assets/gold/t.sql": "SELECT $nn AS a"}, code=1)["problems"][0]


def test_a_run_takes_other_values_than_the_deploy(project, api):
    project.commit({"assets/gold/t.sql": "SELECT $a AS a, $b AS b"} | project.settings(vars={"a": 1, "b": 1}))
    project.client.run("deploy", project.name, "--var", "a=2")
    project.run("--var", "b=3")
    assert api.rows("FROM gold.t") == [(2, 3)]
    project.run()
    assert api.rows("FROM gold.t") == [(2, 1)]


def test_lineage_skipping_and_refresh_see_through_macros(project, api, lochan, team):
    api.write("bronze.sales", "SELECT range AS id, 'eu' AS region, 12.0 AS amount FROM range(6, 200000)", "append")
    files = {
        "assets/gold/t.sql": "SELECT region, sum(net(amount)) AS net FROM sales_in($region) GROUP BY ALL",
        "assets/gold/other.sql": "SELECT 1 AS n",
    }

    def ways(*options, **edits):
        return [
            task["refresh"]["way"]
            for task in sorted(build(project, edits, *options)["tasks"], key=lambda each: each["asset"])
        ]

    build(project, files | MACROS | project.settings(vars={"rate": 0.2, "region": "eu"}))
    assert ways() == ["skipped", "skipped"]
    api.execute("INSERT INTO bronze.sales VALUES (-1, 'eu', 24)")
    assert ways() == ["skipped", "incremental"]
    assert ways("--var", "region=us") == ["skipped", "full"]
    assert api.rows("FROM gold.t") == [("us", 30)]
    assert [each["columns"] for each in lochan.json("impact", "bronze.sales.amount")["dependents"]] == [["net"]]
    person = team.person("ANALYST")
    team.mask(person, "bronze.sales", "amount", "0")
    assert person.api.rows("FROM gold.t") == [("us", None)]


@pytest.mark.parametrize(
    ("macro", "query", "value"),
    [
        ("m(x) AS (SELECT max(id) + x FROM bronze.sales)", "SELECT m(t.id) AS v FROM (SELECT 10 AS id) AS t", 15),
        ("m(x) AS (SELECT max(id) + x FROM bronze.sales)", "SELECT m(id) AS v FROM (SELECT 10 AS id) AS t", 15),
        ("m(x) AS x + 1", "WITH t (n) AS (VALUES (m(1))) SELECT m(n) + k AS v FROM t, (VALUES (3)) AS u (k)", 6),
        ("m(x) AS x * 2", "SELECT m(1 + 2) AS v", 6),
        ("m(x) AS list_transform([1], lambda y: y + x)[1]", "SELECT m(y) AS v FROM (SELECT 5 AS y)", 6),
        ("m(x) AS x, (x, y) AS x + y", "SELECT m(1) + m(2, 3) AS v", 6),
        ("m(x) AS sum(x)", "SELECT m(id)::INT AS v FROM bronze.sales", 15),
    ],
)
def test_a_macro_means_what_it_does_in_duckdb(project, api, macro, query, value):
    build(project, {"macros/m.sql": f"CREATE MACRO {macro}", "assets/gold/t.sql": query})
    assert api.value("FROM gold.t") == value


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\nSELECT 1", "macros/m.sql:2: A file of macros holds only CREATE MACRO"),
        ("CREATE MACRO m() AS m()", "calls itself"),
        ("CREATE MACRO m(a) AS a", "does not fit the macro"),
        ("CREATE MACRO m() AS (FROM read_text('/etc/passwd'))", "is not allowed"),
    ],
)
def test_a_bad_macro_is_named(project, text, said):
    assert said in build(project, {"macros/m.sql": text, "assets/gold/t.sql": "SELECT m() AS v"}, code=1)["problems"][0]


def test_unit_tests(project, lochan):
    given = {"bronze.sales": [{"region": "eu", "amount": 6}, {"region": "eu", "amount": 6}, {"region": "us"}]}
    tests = [
        {"name": "sums", "given": given, "expect": [{"region": "us"}, {"region": "eu", "net": 10}]},
        {"name": "is exact", "given": given, "expect": [{"net": 10.001}, {"net": None}]},
        {"name": "takes no rows", "given": {"bronze.sales": []}, "expect": []},
        {"name": "is misspelled", "given": {"bronze.sales": [{"amont": 1}]}, "expect": []},
    ]
    later = [{"name": "reads an unbuilt asset", "given": {"gold.t": [{"net": 1.5}]}, "expect": [{"n": 3}]}]
    files = {
        "assets/gold/t.sql": "SELECT region, sum(net(amount)) AS net FROM bronze.sales GROUP BY ALL",
        "assets/gold/t.test.yaml": json.dumps(tests),
        "assets/gold/u.sql": "SELECT net * 2 AS n FROM gold.t",
        "assets/gold/u.test.yaml": json.dumps(later),
    }
    project.write(files | MACROS | project.settings(vars={"rate": 0.2}))
    results = {each["name"]: each["difference"] for each in lochan.json("test", project.folder, code=1)}
    assert results == {
        "sums": None,
        "is exact": "Expected, but missing:\n  {net: 10.001}\nNot expected:\n  {net: 10.0}",
        "takes no rows": None,
        "is misspelled": "It could not be run: bronze.sales has no column 'amont'. Did you mean 'amount'?",
        "reads an unbuilt asset": None,
    }
    lochan.sql("DROP TABLE bronze.sales")
    tests = [
        {"name": "needs no table", "given": {"bronze.sales": [{"region": "eu", "amount": 6}]}, "expect": [{"net": 5}]}
    ]
    project.write({"assets/gold/t.test.yaml": json.dumps(tests)})
    assert "1 test passed" in lochan.run("test", project.folder, "--select", "gold.t").stdout
    assert lochan.column("SHOW TABLES") == []


def test_selection(project):
    files = {
        "assets/gold/a.sql": asset("FROM bronze.sales", tags=["daily"]),
        "assets/gold/b.sql": "FROM gold.a",
        "assets/gold/c.sql": "FROM gold.b",
        "assets/gold/d.sql": "SELECT 1 AS n",
    }
    project.deploy(files)
    project.run()
    assert names(project.run("--select", "tag:daily")) == "a"
    assert names(project.run("--select", "tag:daily+", "--exclude", "gold.b")) == "ac"
    assert names(project.run("--exclude", "+gold.b")) == "cd"
    assert names(build(project, {}, "--select", "state:modified")) == ""
    edits = {"assets/gold/b.sql": "FROM gold.a WHERE id > 1", "assets/gold/e.sql": "SELECT 1 AS n"}
    assert names(build(project, edits, "--select", "state:modified+")) == "bce"
    assert "tag:weekly" in project.client.run("run", project.name, "--select", "tag:weekly", code=8).text


def test_restating_a_range(project, api):
    build(project, {"assets/gold/t.sql": asset("SELECT id, amount FROM bronze.sales", write="append", watermark="id")})
    api.execute("UPDATE bronze.sales SET amount = 0")
    api.execute("DELETE FROM bronze.sales WHERE id = 3")
    build(project, {}, "--restate-from", 2, "--restate-to", 4)
    assert api.rows("SELECT id, amount::INT FROM gold.t ORDER BY 1") == [(0, 12), (1, 12), (2, 0), (4, 12), (5, 12)]


def test_watching_outlasts_a_mistake(project, api, lochan, tmp_path):
    project.write({"assets/gold/t.sql": "SELECT 1 AS n"})
    log = tmp_path / "log"
    with (
        log.open("w") as output,
        lochan.background("build", project.folder, "--watch", output=output.fileno()) as watcher,
    ):
        for count, query in enumerate(("SELECT nonsense FROM", "SELECT 2 AS n", None), 1):
            wait_until(lambda count=count: log.read_text().count("Watching") == count, "it waits again")
            if query:
                project.write({"assets/gold/t.sql": query})
        watcher.send_signal(signal.SIGINT)
        assert watcher.wait() == 0
    assert api.value("FROM gold.t") == 2
    assert "assets/gold/t.sql:1" in log.read_text()


def test_main_is_a_namespace_like_any_other(project, api, lochan):
    build(project, {"assets/main/t.sql": "SELECT 1 AS n"})
    api.execute("INSERT INTO main.t VALUES (2)")
    assert api.column("FROM main.t ORDER BY 1") == [1, 2]
    assert lochan.column("SHOW TABLES") == ["bronze.sales", "main.t"]
