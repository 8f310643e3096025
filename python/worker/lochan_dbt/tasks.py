"""Builds a node, or runs a test, for a task."""

import copy
from collections import Counter
from itertools import islice
from typing import Any

from dbt.clients.jinja import MacroGenerator
from dbt.contracts.graph.nodes import BatchContext
from dbt.materializations.incremental.microbatch import MicrobatchBuilder
from dbt.task.test import TestRunner

from lochan_dbt.adapter import external_location
from lochan_dbt.channel import Message
from lochan_dbt.lake import LAKE, moment_of, quoted
from lochan_dbt.parsing import Project
from lochan_dbt.rendering import Renderer, query_of
from lochan_dbt.watch import WATCH

SHOWN_ROWS_MAX = 20
BUILT_IN_STRATEGIES = (None, "append", "delete+insert", "merge", "microbatch")
# With these a merge moves values between columns, which the model's SQL does not show.
MOVING_SETTINGS = ("merge_update_set_expressions", "merge_clauses")


def nothing(*arguments: Any, **named: Any) -> str:
    return ""


def shown_row(row: Message) -> str:
    return "  {" + ", ".join(f"{name}: {'null' if value is None else value}" for name, value in row.items()) + "}"


class Task:
    def __init__(self, project: Project, order: Message) -> None:
        self.project = project
        self.order = order
        self.adapter = project.adapter
        self.started_at = moment_of(order["started_at"])
        self.renderer = Renderer(project, {"run_started_at": self.started_at, "invocation_id": order["run_id"]})
        for name in ("FULL_REFRESH", "full_refresh"):
            for flags in (project.flags, project.config.args):
                object.__setattr__(flags, name, order["full_refresh"])

    def build(self, name: str) -> Message:
        """Gives the query of a node that is only one. Any other has been staged when this returns."""
        manifest = self.project.manifest
        if name in manifest.sources:
            self.store(
                f"FROM {external_location(manifest.sources[name])}",
                self.adapter.Relation.create_from(self.project.config, manifest.sources[name]),
            )
        elif (node := manifest.nodes[name]).resource_type == "seed":
            self.seed(node)
        elif node.config.get("incremental_strategy") == "microbatch" and node.config.materialized == "incremental":
            self.run_batches(node)
        elif self.renderer.is_one_query(node):
            node = self.renderer.compile(node)
            if node.contract.enforced:
                self.context(node)["get_assert_columns_equivalent"](node.compiled_code)
            return {"sql": query_of(node)}
        else:
            self.materialize(self.renderer.compile(node), {})
        return {}

    def context(self, node: Any) -> Message:
        context = self.renderer.context(node)
        run_hooks = context["run_hooks"]

        def watched_hooks(*arguments: Any, **named: Any) -> Any:
            with WATCH.running(is_users=True):
                return run_hooks(*arguments, **named)

        # A lake has no indexes, and the descriptions are the asset's own.
        context |= dict.fromkeys(
            ("create_indexes", "drop_indexes_on_relation", "persist_docs", "create_schema"), nothing
        )
        context["run_hooks"] = watched_hooks
        return context

    def store(self, query: str, relation: Any) -> None:
        LAKE.give(query, f"OR REPLACE TABLE {relation}")

    def seed(self, node: Any) -> None:
        """dbt-duckdb's own macros load the file into a private DuckDB, so the types and values are theirs."""
        context = self.context(node)
        rows, this = context["load_agate_table"](), context["this"]
        for is_inside in (False, True):
            context["run_hooks"](context["pre_hooks"], inside_transaction=is_inside)
        with LAKE.working_locally():
            LAKE.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {quoted(this.database)}")
            LAKE.execute(f"CREATE SCHEMA IF NOT EXISTS {this.without_identifier()}")
            context["create_csv_table"](context["model"], rows)
            if rows.rows:
                context["load_csv_rows"](context["model"], rows)
        self.store(f"FROM {this}", this)
        for is_inside in (True, False):
            context["run_hooks"](context["post_hooks"], inside_transaction=is_inside)

    def traceable_query(self, node: Any, context: Message) -> str | None:
        """A query that tells where each column comes from, unless other code decides that."""
        config = node.config
        if node.language != "sql" or any(map(config.get, MOVING_SETTINGS)):
            return None
        if config.materialized == "snapshot":
            if config.strategy not in ("timestamp", "check"):
                return None
            strategy = context["strategy_dispatch"](config.strategy)(
                context["model"], "snapshotted_data", "source_data", context["model"]["config"], False
            )
            return str(context["build_snapshot_table"](strategy, node.compiled_code))
        return str(node.compiled_code) if config.get("incremental_strategy") in BUILT_IN_STRATEGIES else None

    def materialize(self, node: Any, variables: Message) -> None:
        context = self.context(node)
        context |= variables
        kind = node.config.materialized
        is_built_in = self.renderer.is_built_in(kind)
        if is_built_in and not node.config.pre_hook and (query := self.traceable_query(node, context)):
            LAKE.ask({"ask": "trace", "sql": query})
        if node.language == "python":
            WATCH.varies = True
            parents = (self.project.manifest.expect(name) for name in node.depends_on.nodes)
            relations = [self.adapter.Relation.create_from(self.project.config, each) for each in parents]
            if kind == "incremental" and context["is_incremental"]():
                relations.append(context["this"])
            self.adapter.model_inputs = list(map(str, relations))
        with WATCH.running(is_users=not is_built_in):
            MacroGenerator(self.renderer.materialization(kind), context, stack=context["context_macro_stack"])()

    def run_batches(self, node: Any) -> None:
        WATCH.varies = True  # The clock chooses the batches.
        is_incremental = bool(self.renderer.context(node)["is_incremental"]())
        start, end = (text and moment_of(text) for text in (self.order["restate_from"], self.order["restate_to"]))
        builder = MicrobatchBuilder(node, is_incremental, start, end, self.started_at)
        end = builder.build_end_time()
        batches = builder.build_batches(builder.build_start_time(end), end)
        for place, (first, last) in enumerate(batches):
            batch = copy.deepcopy(node)
            batch.config["__dbt_internal_microbatch_event_time_start"] = first
            batch.config["__dbt_internal_microbatch_event_time_end"] = last
            batch.batch = BatchContext(MicrobatchBuilder.batch_id(first, node.config.batch_size), first, last)
            if place > 0:
                batch.config.pre_hook = []
            if place < len(batches) - 1:
                batch.config.post_hook = []
            batch = self.renderer.compile(batch)
            self.materialize(batch, MicrobatchBuilder.build_jinja_context_for_batch(batch, is_incremental or place > 0))

    def check(self, name: str) -> Message:
        """Gives a data test's SQL, or how a unit test's rows differ from those it expects."""
        manifest = self.project.manifest
        if name in manifest.nodes:
            return self.renderer.check_of(manifest.nodes[name])
        test = manifest.unit_tests[name]
        runner = TestRunner(self.project.config, self.adapter, test, 1, 1)
        result = runner.execute_unit_test(test, manifest)[1]
        if not result.should_error:
            return {}
        expected, actual = (Counter(map(shown_row, rows)) for rows in (result.diff.expected, result.diff.actual))
        parts = {"Expected, but missing:": expected - actual, "Not expected:": actual - expected}
        lines = [
            line for title, rows in parts.items() if rows for line in (title, *islice(rows.elements(), SHOWN_ROWS_MAX))
        ]
        return {"difference": "\n".join(lines) or "Its columns differ from the expected ones."}
