"""A webhook's receiver on loopback."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseServer
from typing import Any

from harness.processes import wait_until


@dataclass(frozen=True)
class Post:
    path: str
    headers: Message
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://localhost:{self.server_port}/hook/secret-part"
        self.status = 200
        self.posts: list[Post] = []

    def post(self, number: int) -> Post:
        """Waits for it; the first is 1."""
        wait_until(lambda: len(self.posts) >= number, f"post {number} has come")
        return self.posts[number - 1]


class _Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        self.send_response(self.server.status)
        self.server.posts.append(Post(self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def running[Server: BaseServer](server: Server) -> Iterator[Server]:
    with server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
