"""A plain client of the HTTP API."""

import json
from contextlib import closing
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Api:
    url: str
    token: str | None
    prefix: str = "/api/v1"

    def send(self, method: str, path: str, body: object = None) -> Reply:
        """Sends bytes as they are, and any other body as JSON."""
        headers = {} if self.token is None else {"Authorization": f"Bearer {self.token}"}
        if body is None or isinstance(body, bytes):
            content = body
            headers["Content-Type"] = "application/octet-stream"
        else:
            content = json.dumps(body).encode()
            headers["Content-Type"] = "application/json"
        with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE_SECONDS)) as connection:
            connection.request(method, self.prefix + path, content, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def call(self, method: str, path: str, body: object = None) -> Any:
        """The JSON answer to a request that must succeed."""
        reply = self.send(method, path, body)
        if reply.status >= 300:
            raise AssertionError(f"{method} {path} answered {reply.status}: {reply.body.decode(errors='replace')}")
        return reply.json
