"""Tells the worker what a project builds and checks, in the form of src/project/rendered_project.h."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from dbt_common.exceptions import DbtBaseException

from lochan_dbt.adapter import external_location, files_at
from lochan_dbt.channel import Message
from lochan_dbt.constraints import constraint_checks, freshness_checks
from lochan_dbt.labels import labels_of, named_selections
from lochan_dbt.lake import table_of
from lochan_dbt.parsing import Project, is_only_rows
from lochan_dbt.problems import problem_of
from lochan_dbt.rendering import Renderer, line_with, path_of, place_of, query_of
from lochan_dbt.watch import WATCH, NeedsTask, has_clock_in_config

BUILT = ("model", "seed", "snapshot")
SHARED_NODES_MIN, PROCESSES_MAX = 100, 4
REFUSED_SETTINGS = {
    "grants": "Give rights with `lochan grant` or the access file.",
    "table_properties": "Remove it.",
    "plugin": "Bring the rows in with `lochan load` or a Python model.",
}
REFUSED_MATERIALIZATIONS = ("external", "table_function", "materialized_view")


def in_processes(work: Callable[[int], Message], count: int) -> Iterator[Message]:
    """The first share is done here. One whose process fails gives nothing."""
    pipes = []
    for place in range(1, count):
        ours, theirs = os.pipe()
        if os.fork() == 0:
            try:
                with os.fdopen(theirs, "w") as pipe:
                    json.dump(work(place), pipe)
            finally:
                os._exit(0)
        os.close(theirs)
        pipes.append(ours)
    yield work(0)
    for ours in pipes:
        with os.fdopen(ours) as pipe:
            yield json.loads(pipe.read() or "{}")


def digest_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def table_of_node(node: Any) -> str:
    return table_of(node.database, node.schema, node.identifier)


def is_ephemeral(node: Any) -> bool:
    return getattr(node, "is_ephemeral", False)


class Declarations:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.manifest = project.manifest
        self.renderer = Renderer(project, {})
        self.found: Message = {key: [] for key in ("assets", "checks", "hooks", "graph", "problems", "warnings")}

    def all(self) -> Message:
        nodes = [*self.manifest.nodes.values(), *self.manifest.sources.values(), *self.manifest.unit_tests.values()]
        nodes = sorted((each for each in nodes if each.config.enabled), key=lambda each: each.unique_id)
        if len(nodes) > SHARED_NODES_MIN and not self.project.declared:
            self.render_on_all_cores(nodes)
        self.add_all(nodes)
        for function in self.manifest.functions.values():
            self.refuse(function, function.name, "A function", "Use a macro.")
        flags = self.project.flags
        if flags.WARN_ERROR or flags.WARN_ERROR_OPTIONS.includes("LogTestResult"):
            message = "Making the warnings of tests errors is not supported. Give the tests `severity: error`."
            self.found["problems"].append(line_with("warn_error", [Path("dbt_project.yml")]) | {"message": message})
        self.add_graph()
        self.found["warnings"] += self.project.warnings
        return self.found

    def render_on_all_cores(self, nodes: list[Any]) -> None:
        count = min(len(os.sched_getaffinity(0)), PROCESSES_MAX)

        def render_share(place: int) -> dict[str, Message]:
            Declarations(self.project).add_all(nodes[place::count])
            return self.project.declared

        for declared in in_processes(render_share, count):
            self.project.declared |= declared

    def add_all(self, nodes: list[Any]) -> None:
        for node in nodes:
            try:
                self.add(node)
            except DbtBaseException as error:
                self.found["problems"].append(problem_of(error, self.project, node))

    def add(self, node: Any) -> None:
        for name, advice in REFUSED_SETTINGS.items():
            if node.config.get(name) or (node.resource_type == "source" and name in node.meta | node.source_meta):
                self.refuse(node, name, f"The setting {name}", advice)
        if node.resource_type in BUILT and not node.is_ephemeral:
            self.add_asset(node)
        elif node.resource_type == "source":
            self.add_source(node)
        elif node.resource_type == "test":
            self.add_test(node)
        elif node.resource_type == "unit_test":
            self.add_unit_test(node)
        elif node.resource_type == "operation":
            self.add_run_hook(node)

    def refuse(self, node: Any, word: str, what: str, advice: str) -> None:
        self.found["problems"].append(
            place_of(self.project, node, word) | {"message": f"{what} is not supported. {advice}"}
        )

    def warn(self, node: Any, word: str, message: str) -> None:
        self.found["warnings"].append("{path}:{line}: ".format(**place_of(self.project, node, word)) + message)

    def rendered(self, node: Any, render: Callable[[], Message]) -> Message:
        """Empty if only a task can render it."""
        if node.unique_id not in self.project.declared:
            WATCH.reads_graph = False
            try:
                result = render()
            except NeedsTask:
                result = {}
            except DbtBaseException as error:
                # As in dbt it fails only when it is selected, since a project may keep models for other databases.
                self.found["warnings"].append(
                    "{path}:{line}: {message}".format(**problem_of(error, self.project, node))
                )
                return {}
            self.project.is_saved = False
            if WATCH.reads_graph:
                return result
            self.project.declared[node.unique_id] = result
        return self.project.declared[node.unique_id]

    def parents_of(self, node: Any) -> list[Any]:
        """Ephemeral models are among them, followed by their own."""
        parents: dict[str, Any] = {}
        unseen = list(dict.fromkeys(getattr(node.depends_on, "nodes", [])))
        for name in unseen:
            parent = self.manifest.nodes.get(name) or self.manifest.sources.get(name)
            if parent and parents.setdefault(name, parent) is parent and is_ephemeral(parent):
                unseen += [each for each in parent.depends_on.nodes if each not in unseen]
        return list(parents.values())

    def tables_above(self, node: Any) -> list[str]:
        stored = (each for each in self.parents_of(node) if not is_ephemeral(each))
        return list(dict.fromkeys(map(table_of_node, stored)))

    @cached_property
    def shared_digest(self) -> str:
        """Of all that any template may use: macros, settings and variables."""
        own = {path_of(self.project, node) for node in self.manifest.nodes.values() if node.resource_type in BUILT}
        return digest_of(
            {
                path: checksum
                for path, checksum in self.project.checksums.items()
                if path not in own and not path.endswith(".md") and not is_only_rows(self.project, path)
            }
        )

    def task_node(self, node: Any, *more: object) -> Message:
        parents = [(table_of_node(each), is_ephemeral(each) and each.raw_code) for each in self.parents_of(node)]
        own = self.project.checksums[path_of(self.project, node)]
        return {"id": node.unique_id, "fingerprint": digest_of(self.shared_digest, own, parents, *more)}

    def add_asset(self, node: Any) -> None:
        config = node.config
        kind = config.materialized
        is_built_in = self.renderer.is_built_in(kind)
        if (
            (kind in REFUSED_MATERIALIZATIONS and is_built_in)
            or not self.renderer.materialization(kind)
            or (kind == "seed" and not is_built_in)
        ):
            return self.refuse(node, kind, f"The materialization {kind}", "Use table, view, incremental or ephemeral.")
        if getattr(node, "language", "") == "sql" and has_clock_in_config(node.raw_code):
            self.refuse(
                node,
                "config",
                "A config() that reads the clock or the run",
                "Put that in the model's SQL, or in a hook within quotes.",
            )
        asset = {
            "name": table_of_node(node),
            "path": path_of(self.project, node),
            "materialize": "view" if kind == "view" else "table",
            "write": {"incremental": "incremental", "snapshot": "snapshot"}.get(kind, "replace"),
            "description": node.description,
            "tags": node.tags,
            "columns": {name: column.description for name, column in node.columns.items() if column.description},
            "parents": self.tables_above(node),
            "gates": [table_of_node(each) for each in self.parents_of(node) if is_ephemeral(each)],
            "watermark": config.event_time if config.get("incremental_strategy") == "microbatch" else "",
        }
        is_one_query = self.renderer.is_one_query(node)
        if is_one_query or (
            kind == "incremental" and node.language == "sql" and config.incremental_strategy != "microbatch"
        ):
            # For an incremental model it is the SQL of a first build, from which its lineage is shown.
            first = {} if is_one_query else {"is_incremental": lambda: False, "should_full_refresh": lambda: False}
            asset |= self.rendered(node, lambda: {"sql": query_of(self.renderer.compile(node, first))})
        if not is_one_query or node.contract.enforced or "sql" not in asset:
            asset["dbt"] = self.task_node(node)
            if getattr(node, "language", None) == "python":
                asset["dbt"] |= {"runs_python": True, "packages": config.get("packages") or []}
        self.found["assets"].append(asset)
        self.add_hooks(node, asset["name"])
        if node.resource_type == "seed":
            self.check_seed(node)
        for name, sql in constraint_checks(self.project, node):
            if sql is None:
                self.refuse(node, "custom", "A custom constraint", "Use a check constraint or a test.")
            else:
                self.found["checks"].append(
                    place_of(self.project, node, "(constraints|indexes)")
                    | {"name": name, "sql": sql, "tables": [asset["name"]]}
                )
        return None

    def check_seed(self, seed: Any) -> None:
        """dbt takes the first line for the header, and never guesses the separator."""
        path = path_of(self.project, seed)
        with Path(path).open(encoding="utf-8-sig") as file:
            header = file.readline().strip()
        names = header.split(seed.config.delimiter)
        if not header or not all(names):
            self.found["warnings"].append(f"{path}:1: This line leaves a column unnamed. It must be the header.")
        elif len(names) == 1 and any(mark in header for mark in ";\t|"):
            self.found["warnings"].append(f"{path}:1: It is read as one column. Set the seed's `delimiter`.")

    def add_hooks(self, node: Any, table: str) -> None:
        """The worker refuses at once what it could not run. A hook that needs a task is held to that later."""
        hooks = [(name, hook.sql) for name in ("pre_hook", "post_hook") for hook in node.config.get(name)]
        hooks += [("sql_header", header)] if (header := node.config.get("sql_header")) else []
        for name, text in hooks:
            try:
                with WATCH.running(is_users=True):
                    sql = self.renderer.context(node)["render"](text)
            except (NeedsTask, DbtBaseException):
                continue
            self.found["hooks"].append(place_of(self.project, node, name) | {"name": name, "sql": sql, "table": table})

    def add_run_hook(self, node: Any) -> None:
        name = "on-run-end" if "on-run-end" in node.tags else "on-run-start"
        try:
            sql = self.renderer.compile(
                node, {"results": NeededResults(), "schemas": NeededResults(), "database_schemas": NeededResults()}
            ).compiled_code
        except NeedsTask:
            return self.refuse(
                node, name, f"An {name} hook that reads the database or the run", "Move it to a model or a post_hook."
            )
        self.found["hooks"].append(place_of(self.project, node, name) | {"name": name, "sql": sql})
        return None

    def add_source(self, source: Any) -> None:
        table = table_of_node(source)
        location = external_location(source)
        if location and (files := files_at(location)):
            fingerprint = digest_of(location, [self.project.checksums.get(path.removeprefix("./")) for path in files])
            self.found["assets"].append(
                {
                    "name": table,
                    "path": path_of(self.project, source),
                    "description": source.description,
                    "dbt": {"id": source.unique_id, "fingerprint": fingerprint},
                }
            )
        elif location:
            self.warn(
                source,
                "external_location",
                f"No file that came with the project is at the external_location of {source.name}, "
                f"so the table {table} is read instead. Make it with `lochan load`, or as an external table.",
            )
        for name, sql in freshness_checks(self.project, source):
            blocks = name == "error_after" and self.project.given["blocks_stale_sources"]
            self.found["checks"].append(
                place_of(self.project, source, name)
                | {
                    "name": f"freshness_{name}",
                    "sql": sql,
                    "tables": [table],
                    "on_failure": "block" if blocks else "warn",
                }
            )

    def add_test(self, test: Any) -> None:
        if not self.renderer.is_built_in("test"):
            return self.refuse(test, "test", "A materialization of your own for tests", "Remove it.")
        if test.should_store_failures:
            self.warn(
                test,
                "store_failures",
                f"The rows that {test.name} finds are kept for `lochan check rows`, and not in a table.",
            )
        attached = self.manifest.nodes.get(getattr(test, "attached_node", None))
        named = self.parents_of(test)[: len(set(test.depends_on.nodes))]
        stored = (each for each in (attached, *named) if each and not is_ephemeral(each))
        first = list(dict.fromkeys(map(table_of_node, stored)))
        check = self.rendered(test, lambda: self.renderer.check_of(test)) or {"dbt": self.task_node(test)}
        self.found["checks"].append(
            check
            | {
                "name": test.name,
                "path": path_of(self.project, test),
                "description": test.description,
                "on_failure": "warn" if test.config.severity.lower() == "warn" else "block",
                "gate": table_of_node(named[0]) if len(named) == 1 and not first else "",
                "tables": first + [table for table in self.tables_above(test) if table not in first],
            }
        )
        return None

    def add_unit_test(self, test: Any) -> None:
        model = self.manifest.nodes[test.depends_on.nodes[0]]
        own = [] if model.is_ephemeral else [table_of_node(model)]
        node = self.task_node(test, model.raw_code) | {"is_unit_test": True}
        self.found["checks"].append(
            place_of(self.project, test, "name")
            | {
                "name": test.versioned_name if test.version else test.name,
                "description": test.description,
                "gate": "" if own else table_of_node(model),
                "tables": own + self.tables_above(model),
                "dbt": node,
            }
        )

    def add_graph(self) -> None:
        manifest = self.manifest
        others = (
            manifest.sources,
            manifest.exposures,
            manifest.metrics,
            manifest.semantic_models,
            manifest.saved_queries,
        )
        nodes = {name: node for name, node in manifest.nodes.items() if node.resource_type in BUILT}
        nodes = dict(sorted((nodes | {name: node for each in others for name, node in each.items()}).items()))
        places = {name: place for place, name in enumerate(nodes)}
        selections = named_selections(self.project)
        for name, node in nodes.items():
            has_name = node.resource_type in (*BUILT, "source")
            named = [f"selector:{selector}" for selector, chosen in selections.items() if name in (chosen or ())]
            self.found["graph"].append(
                {
                    "table": table_of_node(node) if has_name else "",
                    "labels": labels_of(self.project, node) + named,
                    "parents": [places[parent] for parent in node.depends_on_nodes if parent in places],
                }
            )
        for selector, chosen in selections.items():
            if chosen is None:
                self.found["warnings"].append(
                    f"selectors.yml:1: The selector {selector} cannot be used, as it needs the state of another run."
                )
        if default := self.project.config.get_default_selector_name():
            self.found["default_selection"] = f"selector:{default}"


class NeededResults:
    """Stands for what only the end of dbt's own run can tell a hook."""

    def __iter__(self) -> Any:
        raise NeedsTask

    def __len__(self) -> int:
        raise NeedsTask
