"""A plain client of the HTTP API."""

import json
import re
from contextlib import closing
from dataclasses import dataclass, replace
from email.message import Message
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

from harness.processes import PATIENCE_SECONDS


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")


@dataclass(frozen=True)
class Api:
    url: str
    token: str | None
    prefix: str = "/api/v1"
    source_address: str = "127.0.0.1"

    @property
    def root(self) -> "Api":
        """The routes of the instance."""
        return replace(self, prefix="/api/v1")

    @property
    def iceberg(self) -> "Api":
        """The Iceberg REST catalog of this environment."""
        return replace(self, prefix=f"/v1/{self.prefix.rpartition('/')[2]}")

    def within(self, environment: str) -> "Api":
        return replace(self, prefix=f"/api/v1/environments/{environment}")

    def send(self, method: str, path: str, body: object = None, **given_headers: str) -> Reply:
        """Sends bytes as they are, and any other body as JSON. In a header's name, `_` stands for `-`."""
        headers = {} if self.token is None else {"Authorization": f"Bearer {self.token}"}
        headers |= {name.replace("_", "-"): value for name, value in given_headers.items()}
        if body is None or isinstance(body, bytes):
            content = body
            headers["Content-Type"] = "application/octet-stream"
        else:
            content = json.dumps(body).encode()
            headers["Content-Type"] = "application/json"
        address, source = urlsplit(self.url).netloc, (self.source_address, 0)
        with closing(HTTPConnection(address, timeout=PATIENCE_SECONDS, source_address=source)) as connection:
            connection.request(method, self.prefix + path, content, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def call(self, method: str, path: str, body: object = None) -> Any:
        """The JSON answer to a request that must succeed."""
        reply = self.send(method, path, body)
        if reply.status >= 300:
            raise AssertionError(f"{method} {path} answered {reply.status}: {reply.text}")
        return reply.json if reply.body else None

    def status(self, method: str, path: str, body: object = None) -> int:
        return self.send(method, path, body).status

    def query(self, sql: str, **fields: object) -> Any:
        """The status of a query once it has ended, well or badly."""
        return self.call("POST", "/queries?wait=60", {"sql": sql, "result": {"format": "json"}, **fields})

    def result(self, status: Any) -> list[tuple[Any, ...]]:
        if status["status"] != "SUCCEEDED":
            raise AssertionError(f"the query is {status['status']}: {status['error_message']}")
        text = status.get("result_text")
        rows = json.loads(text) if text else self.call("GET", f"/queries/{status['id']}/result?format=json")
        return [tuple(row.values()) for row in rows]

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.result(self.query(sql))

    def column(self, sql: str) -> list[Any]:
        return [value for (value,) in self.rows(sql)]

    def value(self, sql: str) -> Any:
        (value,) = self.column(sql)
        return value

    def failure(self, sql: str, **fields: object) -> Any:
        """The status of a query that must fail."""
        status = self.query(sql, **fields)
        if status["status"] != "FAILED":
            raise AssertionError(f"{sql}\ndid not fail: {status}")
        return status

    def execute(self, sql: str, **fields: object) -> Any:
        """The status of a statement that must succeed."""
        status = self.query(sql, **fields)
        if status["status"] != "SUCCEEDED":
            raise AssertionError(f"{sql}\nis {status['status']}: {status['error_message']}")
        return status

    def maintain(self, table: str, **options: object) -> Any:
        namespace, _, name = table.rpartition(".")
        status = self.call("POST", f"/namespaces/{namespace}/tables/{name}/maintenance?wait=60", options)
        if status["status"] != "SUCCEEDED":
            raise AssertionError(f"maintaining {table} is {status['status']}: {status['error_message']}")
        return status["maintenance"]["report"]

    def files_read(self, sql: str, label: str = "Total Files Read") -> int:
        plan = "".join(str(row) for row in self.rows(f"EXPLAIN ANALYZE {sql}"))
        return sum(int(count) for count in re.findall(rf"{label}: (\d+)", plan))

    def write(self, table: str, sql: str, mode: str = "create", **options: object) -> Any:
        status = self.query(sql, target={"table": table, "mode": mode, **options})
        if status["status"] != "SUCCEEDED":
            raise AssertionError(f"writing {table} is {status['status']}: {status['error_message']}")
        return status
