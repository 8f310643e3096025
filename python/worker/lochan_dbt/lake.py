"""The database as dbt sees it: a cursor whose statements the worker runs, and a private DuckDB for files."""

import datetime
import decimal
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
from dbt_common.exceptions import DbtDatabaseError

from lochan_dbt.channel import Channel, Message
from lochan_dbt.watch import WATCH, NeedsTask

DATABASE = "lochan"
READERS: dict[str, Callable[[str], Any]] = {
    "VARCHAR": str,
    "JSON": str,
    "BOOLEAN": "true".__eq__,
    "DOUBLE": float,
    "DECIMAL": decimal.Decimal,
    **dict.fromkeys(("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT"), int),
}


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def with_casts(source: str, types: dict[str, str]) -> str:
    casts = ", ".join(f"CAST({quoted(name)} AS {kind}) AS {quoted(name)}" for name, kind in types.items())
    return f"SELECT * REPLACE ({casts}) FROM {source}" if casts else f"FROM {source}"


def table_of(database: str | None, schema: str | None, name: str) -> str:
    """Another database is a namespace above the schema."""
    above = [database] if database and database.lower() != DATABASE else []
    return ".".join([*above, schema or "main", name])


class Lake:
    """It is dbt's connection and cursor in one. The task is the only transaction."""

    rowcount = -1

    def __init__(self) -> None:
        self.channel: Channel | None = None  # Only a task has one.
        self.description: list[tuple[str, str]] | None = None
        self.rows: list[tuple[Any, ...]] = []
        self.is_local = False

    @cached_property
    def local(self) -> Any:
        config = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        # With no threads of its own, since it is opened before the forks. Under Landlock it could not start in one.
        connection = duckdb.connect(config=config | {"threads": 1, "async_threads": 0})
        connection.execute(f"SET TimeZone = 'UTC'; ATTACH ':memory:' AS {DATABASE}; USE {DATABASE}")
        return connection

    @cached_property
    def folder(self) -> Path:
        return Path(tempfile.mkdtemp())

    def ask(self, message: Message, file: Path | None = None) -> Message:
        if self.channel is None:
            raise NeedsTask
        self.channel.send(message | {"is_users": WATCH.is_users}, file)
        return self.channel.receive()  # After an error the worker hangs up instead.

    def execute(self, sql: str, bindings: Sequence[Any] | None = None) -> "Lake":
        self.description, self.rows = None, []
        if self.is_local:
            self.local.execute(sql, bindings)
        elif bindings:
            raise DbtDatabaseError("A statement with bound values is not supported. Write the values into it.")
        elif sql not in ("BEGIN", "COMMIT") and (answer := self.ask({"ask": "run", "sql": sql})).get("columns"):
            self.description = [(column["name"], column["type"]) for column in answer["columns"]]
            values = [
                self.typed(kind, [row[place] for row in answer["rows"]])
                for place, (_, kind) in enumerate(self.description)
            ]
            self.rows = list(zip(*values, strict=True))
        return self

    def typed(self, kind: str, texts: list[str | None]) -> list[Any]:
        if read := READERS.get(kind.partition("(")[0] if kind.endswith(")") else kind):
            return [None if text is None else read(text) for text in texts]
        query = f"SELECT CAST(unnest(?::VARCHAR[]) AS {kind})"
        return [value for (value,) in self.local.execute(query, [texts]).fetchall()]

    def fetchall(self) -> list[tuple[Any, ...]]:
        return self.fetchmany(len(self.rows))

    def fetchmany(self, count: int) -> list[tuple[Any, ...]]:
        taken, self.rows = self.rows[:count], self.rows[count:]
        return taken

    def fetchone(self) -> tuple[Any, ...] | None:
        return next(iter(self.fetchmany(1)), None)

    def cursor(self) -> "Lake":
        return self

    def close(self) -> None:
        """The worker ends the connection."""

    def rollback(self) -> None:
        """An error ends the task, which then has written nothing."""

    @contextmanager
    def working_locally(self) -> Iterator[None]:
        self.is_local = True
        try:
            yield
        finally:
            self.is_local = False

    def give(self, query: str, table: str) -> None:
        """Makes a table of the task from a local query. `table` is what follows CREATE."""
        columns = self.local.execute(f"DESCRIBE {query}").fetchall()
        # DuckDB's Parquet would hold the widest integers as floats.
        as_text = [column for column, kind, *_ in columns if "HUGEINT" in kind]
        file, raw = self.folder / "given.parquet", quoted("__dbt_raw")
        self.local.sql(with_casts(f"({query})", dict.fromkeys(as_text, "VARCHAR"))).write_parquet(str(file))
        self.ask({"ask": "take", "table": table_of(None, None, "__dbt_raw")}, file)
        file.unlink()
        typed = with_casts(raw, {column: kind for column, kind, *_ in columns if kind != '"NULL"'})
        self.execute(f"CREATE {table} AS {typed}; DROP TABLE {raw}")

    def fetch(self, table: str) -> Any:
        """All rows of a table, as one of PyArrow's that lies in a file."""
        import pyarrow as pa

        size = self.ask({"ask": "fetch", "sql": f"FROM {table}"})["size"]
        file = Path(tempfile.mkdtemp(dir=self.folder)) / "rows.arrow"
        assert self.channel is not None
        self.channel.receive_file(size, file)
        return pa.ipc.open_file(pa.memory_map(str(file))).read_all()


def moment_of(text: str) -> datetime.datetime:
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            f"A model with batches is restated by times, and {text!r} is none. Write 2026-01-31."
        ) from None
    return moment.astimezone(datetime.UTC) if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)


LAKE = Lake()
