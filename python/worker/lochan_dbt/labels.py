"""Gives each node the labels by which dbt's selectors find it, so that the server can select without dbt."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from dbt.compilation import Linker
from dbt.graph import Graph, NodeSelector
from dbt_common.events.contextvars import task_contextvars
from dbt_common.exceptions import DbtBaseException

from lochan_dbt.parsing import Project

SETTINGS = (
    "materialized",
    "schema",
    "database",
    "alias",
    "unique_key",
    "incremental_strategy",
    "on_schema_change",
    "strategy",
)


def names_of(node: Any) -> Iterator[str]:
    if node.resource_type == "source":
        scoped = [node.source_name, f"{node.source_name}.{node.name}"]
        yield from (f"source:{name}" for name in [*scoped, f"{node.package_name}.{scoped[1]}"])
    elif node.resource_type not in ("model", "seed", "snapshot"):
        yield f"{node.resource_type.value}:{node.name}"
    else:
        yield f"fqn:{node.name}"
        for parts in (node.fqn, node.fqn[1:]):
            yield from ("fqn:" + ".".join(parts[: count + 1]) for count in range(len(parts)))
    if version := getattr(node, "version", None):
        yield from (f"fqn:{node.name}{mark}v{version}" for mark in "._")
        older = "old" if str(version).zfill(9) < str(node.latest_version).zfill(9) else "prerelease"
        yield "version:" + ("latest" if version == node.latest_version else older)
    elif node.resource_type == "model":
        yield "version:none"


def labels_of(project: Project, node: Any) -> list[str]:
    labels = [*names_of(node), f"package:{node.package_name}", f"resource_type:{node.resource_type.value}"]
    labels += (f"{method}:{tag}" for tag in getattr(node, "tags", None) or [] for method in ("tag", "config.tags"))
    path = PurePath(node.original_file_path)
    labels += (f"file:{path.name}", f"file:{path.stem}")
    if node.package_name == project.config.project_name:
        labels += ("package:this", *(f"path:{each}" for each in (path, *path.parents[:-1])))
    labels += (f"{name}:{value}" for name in ("group", "access") if (value := getattr(node, name, None)))
    settings = {name: getattr(node.config, name, None) for name in SETTINGS}
    settings |= {f"meta.{name}": value for name, value in (getattr(node.config, "meta", None) or {}).items()}
    for name, value in settings.items():
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, str | int | float):
                labels.append(f"config.{name}:{str(each).lower() if isinstance(each, bool) else each}")
    return list(dict.fromkeys(labels))


def named_selections(project: Project) -> dict[str, set[str] | None]:
    """The nodes of each selector in selectors.yml, or None for one that needs the state of another run."""
    if not project.config.selectors:
        return {}
    linker = Linker()
    linker.link_graph(project.manifest)
    selector = NodeSelector(Graph(linker.graph), project.manifest)
    found: dict[str, set[str] | None] = {}
    for name, each in project.config.selectors.items():
        try:
            with task_contextvars(project_root="."):
                found[name] = selector.get_selected(each["definition"], warn_on_no_nodes=False)
        except DbtBaseException:
            found[name] = None
    return found
