"""TPC-H's 22 queries as assets: refreshed after changes, beside DuckDB on the same rows in Parquet and beside rebuilds.

Each query is an asset in `auto` and one in `full`, with `refresh: full`. A run takes one asset at a time, and the times
of single assets are those of their tasks. After the small changes, `auto` is the first to read the changed tables.
"""

import statistics
import sys
from datetime import datetime
from pathlib import Path

from bench.measure import Figure, Options, Program, patient_client, require_equal, seconds_of
from bench.refresh import KEY_STEP, Change, Table
from bench.tpch import Ask, duckdb_on, generated_files, load, one_pass, read_queries
from harness import PROGRAMS, Client, Instance, Project, asset

# Those that grow come first.
TABLES = (
    Table("lineitem", ("l_orderkey", "l_linenumber"), (), "l_discount", "0.1 - l_discount"),
    Table("orders", ("o_orderkey",), (), "o_orderdate", "o_orderdate + 40"),
    Table("customer", ("c_custkey",), (), "c_nationkey", "(c_nationkey + 1) % 25"),
    Table("part", ("p_partkey",), (), "p_size", "p_size % 50 + 1"),
    Table("partsupp", ("ps_partkey", "ps_suppkey"), (), "ps_availqty", "10000 - ps_availqty"),
    Table("supplier", ("s_suppkey",), (), "s_nationkey", "(s_nationkey + 1) % 25"),
)
Times = dict[str, float]
# At a new share of change, an asset has this many runs to learn what costs less.
LEARNING_RUNS = 2


class Suite:
    def __init__(self, instance: Instance, options: Options) -> None:
        self.instance, self.scratch = instance, options.scratch
        self.client: Client = patient_client(instance)
        self.changes = 0
        files = generated_files(options, Program("tpchgen-cli", self.client))
        self.tables = {f"bronze.{file.stem}": file for file in files}
        load(self.client, self.tables)
        self.project = Project(self.client, options.scratch / "project")
        for name, sql in read_queries().items():
            self.project.write({f"assets/auto/{name}.sql": sql, f"assets/whole/{name}.sql": asset(sql, refresh="full")})
        self.project.deploy()

    def bare(self) -> Ask:
        files: dict[str, list[Path]] = {name: [self.scratch / f"{name}.parquet"] for name in self.tables}
        for name, (file,) in files.items():
            self.client.run("sql", f"FROM {name}", "--out", file)
        return duckdb_on(self.scratch / f"bare-{self.changes}.duckdb", "VIEW", files)

    def warm(self) -> None:
        """Whichever side went first would alone pay for reading new files and deletes."""
        for sql in read_queries().values():
            self.client.run("sql", sql)

    def run(self, namespace: str) -> tuple[float, Times]:
        self.instance.settled_hot_tier_bytes()
        lochan = Program(PROGRAMS / "lochan", self.client)
        seconds = seconds_of(lambda: lochan("run", self.project.name, "--select", f"{namespace}.*"))
        tasks = self.client.tasks(self.client.json("runs", "list")[0]["id"])
        times = {
            name.partition(".")[2]: (
                datetime.fromisoformat(task["finished_at"]) - datetime.fromisoformat(task["started_at"])
            ).total_seconds()
            for name, task in sorted(tasks.items())
        }
        ways = {name.partition(".")[2]: task["refresh"]["way"][0] for name, task in tasks.items()}
        print(
            f"{namespace} {seconds:.2f}:",
            *(f"{n[1:]}{ways[n]}{t * 1000:.0f}" for n, t in times.items()),
            file=sys.stderr,
        )
        return seconds, times

    def change(self, tables: tuple[Table, ...], *shares: float) -> None:
        self.changes += 1
        for table in tables:
            Change(self.changes, *shares).apply(self.client, table)

    def check(self) -> None:
        for name in read_queries():
            require_equal(f"the rows of {name}", self.rows(f"auto.{name}"), self.rows(f"whole.{name}"))

    def rows(self, table: str) -> list[tuple[object, ...]]:
        """A new order is a copy of an old one, and ties with it."""
        rows = self.client.api.rows(f"FROM {table}")
        return sorted(tuple(value % KEY_STEP if isinstance(value, int) else value for value in row) for row in rows)


def run(options: Options) -> list[Figure]:
    work = f"TPC-H scale {options.tpch_scale:g} as assets"
    with Instance(options.scratch, CARE__ENABLED="false", HOT_TIER__RESULTS="false", WORKER__SLOTS=1) as instance:
        suite = Suite(instance, options)
        suite.warm()
        figures = [
            Figure(f"{work}, the first build", suite.run("auto")[0], "`refresh: full`", suite.run("whole")[0], 1.15)
        ]
        worst, worst_learning = [], []
        for what, tables, shares, ratio_max in (
            ("0.1% appended rows", TABLES[:2], (0.001,), 0.1),
            ("0.1% strewn updates and deletes", TABLES, (0, 0.0005, 0.0005), 0.25),
            ("5% mixed changes", TABLES, (0.05 / 3,) * 3, None),
        ):
            rounds = []
            for _ in range(LEARNING_RUNS + options.rounds):
                suite.change(tables, *shares)
                if ratio_max is None:
                    suite.warm()
                rounds.append((suite.run("auto"), suite.run("whole")))
                suite.check()
            bare = suite.bare()
            ours = statistics.median(auto[0] for auto, _ in rounds)
            figures.append(Figure(f"{work}, after {what}", ours, "DuckDB on Parquet", one_pass(bare), ratio_max))
            for name in read_queries():
                auto, whole = ([each[side][1][name] for each in rounds] for side in (0, 1))
                later, peer = statistics.median(auto[LEARNING_RUNS:]), statistics.median(whole)
                if peer == 0:  # Both skipped it.
                    continue
                which = f"{name} after {what}"
                worst.append(Figure(f"The worst from its third run on, {which}", later, "`refresh: full`", peer, 1.15))
                early = max(auto[:LEARNING_RUNS])
                worst_learning.append(Figure(f"The worst of the first two, {which}", early, "`refresh: full`", peer))
    return [*figures, *(max(each, key=lambda figure: figure.ours / figure.peer) for each in (worst, worst_learning))]
