"""Builds a dbt project with dbt-duckdb and with Lochan, and tells how their tables and test results differ.

As a program it takes the folder of any project whose packages are installed, and builds a copy of it twice. Before the
second build it removes every seventh row of each CSV file, and makes all tests warn, so that no table is held back.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))
from harness import Client, Instance

DBT = Path(os.environ["LOCHAN_TEST_DBT"]) / "bin"
EXPORT = """
import duckdb, json, sys, pyarrow.feather
database = duckdb.connect(sys.argv[1])
database.execute("SET TimeZone = 'UTC'")
for relation, file in json.load(sys.stdin):
    try:
        pyarrow.feather.write_feather(database.sql("FROM " + relation).to_arrow_table(), file)
    except duckdb.Error:
        pass
"""
OUTCOMES = {"pass": "passed", "warn": "warned", "fail": "failed", "error": "errored"}


def plain(value):
    """A sum of floats depends on the order of its terms."""
    if isinstance(value, float):
        return float(f"{value:.11g}") if value == value else "NaN"
    if isinstance(value, dict):
        return tuple((key, plain(each)) for key, each in value.items())
    return tuple(map(plain, value)) if isinstance(value, list | tuple) else value


def stored(kind):
    """Iceberg has no enum, and no narrow or unsigned integers."""
    if pa.types.is_dictionary(kind) or kind == pa.uint64():
        return "string" if pa.types.is_dictionary(kind) else "decimal128(20, 0)"
    return "int32" if kind in (pa.int8(), pa.int16()) else str(kind).replace("large_", "").replace("element:", "l:")


def content_of(file, ignored):
    if not file.exists():
        return None
    table = pa.ipc.open_file(file).read_all()
    columns = [(each.name, stored(each.type)) for each in table.schema]
    # Of the columns that hold the time of a run, only the NULLs can agree.
    values = [
        (column.is_null() if name in ignored else column).to_pylist()
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    return columns, Counter(plain(row) for row in zip(*values, strict=True))


@dataclass
class Tally:
    same: Counter = field(default_factory=Counter)
    differences: list = field(default_factory=list)

    def add(self, kind, name, theirs, ours):
        if theirs == ours:
            self.same[kind] += 1
        else:
            self.differences.append(f"{name}\n  dbt:    {theirs}\n  Lochan: {ours}"[:1500])


class Beside:
    def __init__(self, client, folder, scratch, schema="main", ignored=()):
        self.client, self.folder, self.scratch, self.ignored = client, folder, scratch, ignored
        self.database = scratch / "lochan.duckdb"
        scratch.mkdir(parents=True, exist_ok=True)
        output = {"type": "duckdb", "path": str(self.database), "schema": schema, "threads": 1}
        target = {"target": client.environment, "outputs": {client.environment: output}}
        (scratch / "profiles.yml").write_text(json.dumps({"beside": target}))
        if schema != "main":
            (folder / "lochan.yaml").write_text(json.dumps({"dbt": {"schema": schema}}))

    def dbt(self, *words):
        places = ["--profile", "beside", "--profiles-dir", self.scratch, "--log-path", self.scratch]
        variables = self.client.variables | {
            "DO_NOT_TRACK": "1",
            "PYTHONHASHSEED": "0",
            "DBT_TARGET_PATH": str(self.scratch / "target"),
        }
        command = [DBT / "dbt", "--no-use-colors", "--no-version-check", *words, *places]
        done = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True, check=False)
        assert done.returncode in (0, 1), (done.stdout + done.stderr)[-2000:]
        return done.stdout

    def sql(self, statement):
        """Runs it on both sides."""
        script = "import duckdb, sys; duckdb.connect(sys.argv[1]).execute(sys.argv[2])"
        subprocess.run([DBT / "python", "-c", script, self.database, statement], check=True)
        self.client.sql(statement)

    def build(self, *options, variables=None, dbt_options=None):
        self.dbt("build", "--vars", json.dumps(variables or {}), *(options if dbt_options is None else dbt_options))
        given = [word for name, value in (variables or {}).items() for word in ("--var", f"{name}={json.dumps(value)}")]
        self.run = self.client.json("build", self.folder, *given, *options, code=(0, 1))
        assert "tasks" in self.run, self.run["problems"]
        return self.compare()

    def compare(self):
        manifest = json.loads((self.scratch / "target/manifest.json").read_text())
        results = json.loads((self.scratch / "target/run_results.json").read_text())["results"]
        tasks = {task["asset"].lower(): task for task in self.run["tasks"]}
        checks = {check["name"]: check for task in tasks.values() for check in task["checks"]}
        tally, built = Tally(), {}
        nodes = manifest["nodes"] | manifest["unit_tests"]
        for result, node in ((each, nodes[each["unique_id"]]) for each in results if each["unique_id"] in nodes):
            if node["resource_type"] in ("test", "unit_test"):
                check = checks.get(node["name"], {})
                counts = result["failures"], check.get("failing_rows")
                theirs, ours = OUTCOMES.get(result["status"]), check.get("outcome")
                if theirs == ours and ours in ("warned", "failed") and node["resource_type"] == "test":
                    theirs, ours = (theirs, counts[0] or 0), (ours, counts[1] or 0)
                tally.add("tests", f"{node['name']} {check.get('error') or ''}", theirs, ours)
            elif node["resource_type"] != "operation":
                task = tasks.get(f"{node['schema']}.{node['alias']}".lower(), {})
                is_withheld = any(check["outcome"] in ("failed", "errored") for check in task.get("checks", []))
                if result["status"] == "success" and task.get("status") == "succeeded":
                    built[node["name"]] = node["relation_name"]
                elif not is_withheld:
                    said = f"{node['name']}: {result['message']} / {task.get('error_message')}"
                    tally.add("unbuilt", said, result["status"] == "success", task.get("status") == "succeeded")
        self.compare_tables(built, tally)
        return tally

    def compare_tables(self, relations, tally):
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            folder = Path(name)
            files = [(relation, str(folder / f"{name}.theirs")) for name, relation in relations.items()]
            command = [DBT / "python", "-W", "ignore", "-c", EXPORT, self.database]
            subprocess.run(command, input=json.dumps(files), text=True, cwd=self.folder, check=True)
            for name, relation in relations.items():
                self.client.run("sql", f"FROM {relation}", "--out", folder / f"{name}.arrow", code=(0, 4, 9))
                theirs, ours = (content_of(folder / f"{name}.{side}", self.ignored) for side in ("theirs", "arrow"))
                if theirs and ours and theirs[0] == ours[0]:
                    theirs, ours = theirs[1] - ours[1], ours[1] - theirs[1]
                elif theirs and ours:
                    theirs, ours = (
                        [each for each in a[0] if each not in b[0]] or a[0] for a, b in ((theirs, ours), (ours, theirs))
                    )
                tally.add("tables", name, theirs, ours)


def change_rows(folder):
    for file in folder.rglob("*.csv"):
        with file.open(newline="") as text:
            rows = list(csv.reader(text))
        if len(rows) > 3:
            with file.open("w", newline="") as text:
                csv.writer(text).writerows(row for place, row in enumerate(rows) if place % 7 != 3)
    settings = yaml.safe_load((folder / "dbt_project.yml").read_text())
    key = "tests" if "tests" in settings else "data_tests"
    settings[key] = (settings.get(key) or {}) | {"+severity": "warn"}
    # Otherwise dbt would force the rows into the types of the seed's first build.
    settings["seeds"] = (settings.get("seeds") or {}) | {"+full_refresh": True}
    (folder / "dbt_project.yml").write_text(yaml.safe_dump(settings))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--schema", default="main")
    parser.add_argument("--vars", type=json.loads, default={}, help="as JSON")
    parser.add_argument("--seeds-first", action="store_true", help="for a project whose sources are its seeds")
    parser.add_argument("--ignore", action="append", default=[], help="a column that holds the time of the run")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as name,
        Instance(Path(name), RUN__VENV_DIR=DBT.parent.parent / "environments") as instance,
    ):
        unwanted = shutil.ignore_patterns(".git", "integration_tests*", "target", ".venv")
        folder = shutil.copytree(options.folder, Path(name) / "project", ignore=unwanted)
        client = Client(instance.client.home, timeout_seconds=900)
        beside = Beside(client, folder, Path(name) / "dbt", options.schema, options.ignore)
        for title in ("First build", "Second build"):
            if options.seeds_first:
                beside.build("--select", "resource_type:seed", variables=options.vars)
            tally = beside.build(variables=options.vars)
            print(
                f"{title}: the same are {dict(tally.same)}, and {len(tally.differences)} differ.",
                *tally.differences,
                sep="\n",
            )
            change_rows(folder)


if __name__ == "__main__":
    main()
