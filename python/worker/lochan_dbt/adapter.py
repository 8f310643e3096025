"""dbt-duckdb's adapter, with the worker in place of DuckDB."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dbt.adapters.duckdb
from dbt.adapters.base.meta import available
from dbt.adapters.contracts.connection import AdapterResponse, ConnectionState
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.adapters.duckdb.impl import DuckDBAdapter
from dbt.adapters.duckdb.relation import DuckDBRelation
from dbt.adapters.duckdb.utils import SourceConfig
from dbt.adapters.factory import load_plugin
from packaging.version import Version

from lochan_dbt.lake import DATABASE, LAKE, quoted, table_of, with_casts
from lochan_dbt.watch import WATCH


def external_location(source: Any) -> str | None:
    """What dbt-duckdb would put after FROM for a source that lies in files."""
    settings = SourceConfig.create_from_source(source)
    if "external_location" not in settings:
        return None
    quoting = type("Quoting", (), {"quoting": {}})
    location: str = DuckDBRelation.create_from_source(quoting, source).external
    # The client sends the files that lie outside the project's folder along, below this name.
    return re.sub(
        r"'(/|\.\./)[^']*'", lambda path: "'.outside/" + path[0][1:].lstrip("/").replace("../", "__/"), location
    )


def files_at(location: str) -> list[str]:
    patterns = re.findall(r"'([^']*)'", location)
    return sorted(
        path for each in patterns if "." in each[1:] and each[0] != "/" for path in map(str, Path().glob(each))
    )


@dataclass(frozen=True, eq=False, repr=False)
class LakeRelation(DuckDBRelation):  # type: ignore[misc]
    def render(self) -> str:
        """A source in files is read from the table that holds their rows."""
        return super(DuckDBRelation, self).render()  # type: ignore[no-any-return]


class Connections(DuckDBConnectionManager):  # type: ignore[misc]
    @classmethod
    def open(cls, connection: Any) -> Any:
        connection.handle, connection.state = LAKE, ConnectionState.OPEN
        return connection

    def set_query_header(self, context: Any) -> None:
        """The audit log tells whose a statement is."""


class ModelResult:
    """Stands for the connection to which dbt-duckdb's code gives the result of a Python model."""

    def register(self, name: str, frame: Any) -> None:
        LAKE.local.register(name, frame)
        LAKE.give(f"FROM {quoted(name)}", f"TEMP TABLE {quoted(name)}")

    def execute(self, sql: str) -> None:
        LAKE.execute(sql)

    def unregister(self, name: str) -> None:
        LAKE.execute(f"DROP TABLE {quoted(name)}")


class LakeAdapter(DuckDBAdapter):  # type: ignore[misc]
    ConnectionManager = Connections
    Relation = LakeRelation
    duckdb_version = Version("2.0.0")
    model_inputs: list[str] = []  # noqa: RUF012 - set for each Python model.

    @available.parse_none  # type: ignore[untyped-decorator]
    def get_relation(self, database: str, schema: str, identifier: str) -> Any:
        if schema is None or identifier is None:
            return None
        kind = LAKE.ask({"ask": "find", "table": table_of(database, schema, identifier)})["kind"]
        policy = self.config.quoting
        return self.Relation.create(database, schema, identifier, kind, quote_policy=policy) if kind else None

    @available.parse_list  # type: ignore[untyped-decorator]
    def list_relations(self, database: str, schema: str) -> list[Any]:
        namespace = table_of(database, schema, "").removesuffix(".").replace("'", "''")
        is_wanted = f"lower(table_schema) = lower('{namespace}')"
        query = f"SELECT table_name, table_type FROM information_schema.tables WHERE {is_wanted}"
        with WATCH.running(is_users=False):
            found = LAKE.execute(query).fetchall()
        return [
            self.Relation.create(database, schema, name, "view" if kind == "VIEW" else "table") for name, kind in found
        ]

    @available.parse_list  # type: ignore[untyped-decorator]
    def get_columns_in_relation(self, relation: Any) -> list[Any]:
        if not LAKE.ask({"ask": "find", "table": table_of(relation.database, relation.schema, relation.identifier)})[
            "kind"
        ]:
            return []
        with WATCH.running(is_users=False):
            return [self.Column(name, kind) for name, kind, *_ in LAKE.execute(f"DESCRIBE {relation}").fetchall()]

    @available.parse_list  # type: ignore[untyped-decorator]
    def get_column_schema_from_query(self, sql: str) -> Any:
        with WATCH.running(is_users=False):
            return super().get_column_schema_from_query(sql)

    @available.parse_none  # type: ignore[untyped-decorator]
    def create_schema(self, relation: Any) -> None:
        """A namespace is made with its first table."""

    @available  # type: ignore[untyped-decorator]
    def get_binding_char(self) -> str:
        return "?"

    @available  # type: ignore[untyped-decorator]
    def catalog_supports_rename(self, relation: Any) -> bool:
        """A table is replaced in one commit anyway, and a rename would copy it."""
        return False

    @available  # type: ignore[untyped-decorator]
    def catalog_supports_foreign_keys(self, database: str) -> bool:
        return False

    def _catalog_type(self, database: str) -> str:
        return "duckdb"

    @classmethod
    def process_parsed_constraint(cls, *arguments: Any) -> None:
        """Constraints become checks."""

    def submit_python_job(self, parsed_model: Any, compiled_code: str) -> Any:
        local = LAKE.local
        for number, table in enumerate(self.model_inputs):
            namespace = table.rpartition('."')[0]
            if not namespace.startswith(quoted(DATABASE)):
                local.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {namespace.partition('.')[0]}")
            local.register(f"__input{number}", LAKE.fetch(table))
            types = {name: kind for name, kind, *_ in LAKE.execute(f"DESCRIBE {table}").fetchall()}
            rows = with_casts(f"__input{number}", types)
            local.execute(f"CREATE SCHEMA IF NOT EXISTS {namespace}; CREATE OR REPLACE VIEW {table} AS {rows}")
        module: dict[str, Any] = {"__name__": parsed_model["alias"]}
        exec(compile(compiled_code.lstrip(), parsed_model["original_file_path"], "exec"), module)
        frame = module["model"](module["dbtObj"](lambda table: local.sql(f"FROM {table}")), local)
        module["materialize"](frame, ModelResult())
        return AdapterResponse(_message="OK")


def install() -> None:
    dbt.adapters.duckdb.Plugin.adapter = LakeAdapter
    load_plugin("duckdb")
