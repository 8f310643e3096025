"""The checks that stand for a model's constraints and a source's freshness."""

from collections.abc import Iterator
from typing import Any

from dbt.clients.jinja import get_rendered
from dbt.context.providers import RuntimeProvider, SourceContext

from lochan_dbt.lake import quoted
from lochan_dbt.parsing import Project


def nulls_in(columns: list[str]) -> str:
    return " OR ".join(f"{column} IS NULL" for column in columns)


def repeated_values(table: str, columns: list[str]) -> str:
    listed = ", ".join(columns)
    rows = f"{table} WHERE NOT ({nulls_in(columns)})"
    return f"SELECT {listed}, count(*) AS copies FROM {rows} GROUP BY {listed} HAVING count(*) > 1"


def missing_parents(project: Project, table: str, columns: list[str], constraint: Any) -> str:
    if constraint.to:
        parent = project.manifest.find_node_from_ref_or_source(constraint.to)
        target, keys = project.adapter.Relation.create_from(project.config, parent), ", ".join(constraint.to_columns)
    else:
        target, _, keys = constraint.expression.rstrip(") ").partition("(")
    names = [f"key{place}" for place in range(len(columns))]
    same = " AND ".join(f"parent.{name} = child.{column}" for name, column in zip(names, columns, strict=True))
    parents = f"(SELECT {keys} FROM {target}) AS parent ({', '.join(names)})"
    return (
        f"SELECT * FROM {table} AS child WHERE NOT ({nulls_in(columns)}) AND NOT EXISTS (FROM {parents} WHERE {same})"
    )


def constraint_checks(project: Project, node: Any) -> Iterator[tuple[str, str | None]]:
    """Each check's name and SQL, which is None for a constraint that cannot be checked."""
    table = node.relation_name
    for index in node.config.get("indexes") or []:
        index = index if isinstance(index, dict) else index.to_dict()
        if index.get("unique"):
            yield "_".join(["unique_index", *index["columns"]]), repeated_values(table, index["columns"])
    if node.resource_type != "model" or not node.contract.enforced or node.config.materialized == "view":
        return
    own = [(each, [name]) for name, column in node.columns.items() for each in column.constraints]
    for constraint, names in own + [(each, each.columns) for each in node.constraints]:
        kind, columns = constraint.type.value, list(map(quoted, names))
        name = constraint.name or "_".join(["constraint", kind, *names])
        if kind in ("not_null", "primary_key"):
            yield (
                name + ("_not_null" if kind == "primary_key" else ""),
                f"SELECT * FROM {table} WHERE {nulls_in(columns)}",
            )
        if kind in ("unique", "primary_key"):
            yield name, repeated_values(table, columns)
        elif kind == "check":
            yield name, f"SELECT * FROM {table} WHERE NOT ({constraint.expression})"
        elif kind == "foreign_key":
            yield name, missing_parents(project, table, columns, constraint)
        elif kind != "not_null":
            yield name, None


def freshness_checks(project: Project, source: Any) -> Iterator[tuple[str, str]]:
    """For each threshold that the source has, its name and a query that finds a row once it is passed."""
    freshness = source.freshness
    if not freshness or not (source.loaded_at_query or source.loaded_at_field):
        return
    if source.loaded_at_query:
        context = SourceContext(source, project.config, project.manifest, RuntimeProvider(), None).to_dict()
        newest = get_rendered(source.loaded_at_query, context, source)
    else:
        table = project.adapter.Relation.create_from(project.config, source)
        newest = f"SELECT max({source.loaded_at_field}) FROM {table} WHERE {freshness.filter or 'true'}"
    for name in ("warn_after", "error_after"):
        if age := getattr(freshness, name):
            limit = f"now() - INTERVAL {int(age.count)} {age.period.value}"
            yield (
                name,
                f"FROM ({newest}\n) AS newest (loaded_at) WHERE loaded_at IS NULL OR loaded_at::TIMESTAMPTZ < {limit}",
            )
