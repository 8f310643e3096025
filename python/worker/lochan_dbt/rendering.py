"""Renders nodes, without changing the manifest."""

import copy
import re
from functools import cache
from pathlib import Path
from typing import Any

from dbt.compilation import Compiler
from dbt.context.providers import generate_runtime_model_context

from lochan_dbt.channel import Message
from lochan_dbt.lake import quoted
from lochan_dbt.parsing import Project
from lochan_dbt.watch import WATCH

BUILT_IN = ("dbt", "dbt_duckdb")


def detached(node: Any) -> Any:
    """dbt notes in a node each macro that it calls, which `graph` must not show."""
    node = copy.copy(node)
    node.depends_on = copy.deepcopy(node.depends_on)
    return node


def unrendered(node: Any) -> Any:
    node = detached(node)
    node.extra_ctes, node.extra_ctes_injected, node.compiled = [], False, False
    return node


class Renderer:
    def __init__(self, project: Project, variables: Message) -> None:
        self.project = project
        self.manifest = project.manifest
        self.variables = variables
        self.ephemerals = {name: node for name, node in self.manifest.nodes.items() if node.is_ephemeral}
        self.materialization = cache(self.find_materialization)
        self.own_macros = {
            macro.name.rpartition("__")[2]
            for macro in self.manifest.macros.values()
            if macro.package_name == project.config.project_name
        }

    def find_materialization(self, name: str) -> Any:
        return self.manifest.find_materialization_macro_by_name(self.project.config.project_name, name, "duckdb")

    def is_built_in(self, name: str) -> bool:
        return bool(self.materialization(name)) and self.materialization(name).package_name in BUILT_IN

    def compile(self, node: Any, variables: Message | None = None) -> Any:
        """An ephemeral model is rendered anew for each reader, which must learn what that depends on."""
        node = unrendered(node)
        if getattr(node, "all_constraints", None):
            node.columns, node.constraints = copy.deepcopy((node.columns, node.constraints))
        self.manifest.nodes.update({name: unrendered(each) for name, each in self.ephemerals.items()})
        try:
            with WATCH.running(is_users=True):
                return Compiler(self.project.config).compile_node(
                    node, self.manifest, self.variables | (variables or {})
                )
        finally:
            self.manifest.nodes.update(self.ephemerals)

    def context(self, node: Any) -> Message:
        context: Message = generate_runtime_model_context(detached(node), self.project.config, self.manifest)
        context.update(self.variables)
        return context

    def is_one_query(self, node: Any) -> bool:
        """Whether dbt would do no more than store the result of the node's SQL."""
        config = node.config
        overrides = {"create_table_as", "get_create_table_as_sql", "create_view_as", "get_create_view_as_sql"}
        return (
            node.resource_type == "model"
            and node.language == "sql"
            and config.materialized in ("table", "view")
            and self.is_built_in(config.materialized)
            and not (config.pre_hook or config.post_hook or config.get("sql_header") or overrides & self.own_macros)
        )

    def check_of(self, test: Any) -> Message:
        config = test.config
        compiled = self.compile(test)
        is_usual = (config.fail_calc, config.warn_if, config.error_if, config.limit) == (
            "count(*)",
            "!= 0",
            "!= 0",
            None,
        )
        if is_usual and "get_test_sql" not in self.own_macros:
            return {"sql": compiled.compiled_code}
        context = self.context(compiled)
        sql = context["get_limit_subquery_sql"](compiled.compiled_code, config.limit)
        return {
            "sql": sql,
            "verdict_sql": context["get_test_sql"](sql, config.fail_calc, config.warn_if, config.error_if, None),
        }


def query_of(node: Any) -> str:
    """As in CREATE TABLE AS, a repeated name gets a suffix. A contract gives the columns their order and types."""
    columns = "*"
    if getattr(node, "contract", None) and node.contract.enforced and node.config.materialized != "view":
        columns = ", ".join(map(quoted, node.columns))
    return f"SELECT {columns} FROM ({node.compiled_code}\n)"


def folder_of(project: Project, node: Any) -> Path:
    return Path(project.config.dependencies[node.package_name].project_root)


def path_of(project: Project, node: Any) -> str:
    return str(folder_of(project, node) / node.original_file_path)


def line_with(word: str, paths: list[Path], name: str = "") -> Message:
    """The first that has the word, in a file of YAML from the entry of that name on."""
    pattern = re.compile(rf"\b{word.replace('_', '[-_]')}")
    entry = re.compile(rf"name: *['\"]?{re.escape(name)}\b")
    for path in (each for each in paths if each.suffix != ".csv" and each.exists()):
        lines = path.read_text(errors="replace").splitlines()
        start = next((place for place, line in enumerate(lines) if entry.search(line)), 0)
        for place in [*range(start, len(lines)), *range(start)]:
            if pattern.search(lines[place]):
                return {"path": str(path), "line": place + 1}
    return {"path": str(paths[0]), "line": 1}


def place_of(project: Project, node: Any, word: str) -> Message:
    """Where a setting of the node seems to stand."""
    paths = [Path(path_of(project, node)), folder_of(project, node) / "dbt_project.yml", Path("dbt_project.yml")]
    if patch := getattr(node, "patch_path", None):
        paths.insert(1, folder_of(project, node) / patch.partition("://")[2])
    return line_with(word, paths, node.name)
