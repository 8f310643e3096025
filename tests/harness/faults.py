"""An HTTP proxy on loopback that fails some requests and loses some replies."""

import random
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal
from urllib.parse import urlsplit

from harness.receiver import running

type Fault = Literal["refuse", "drop request", "drop reply", "cut reply"] | None
FAULTS: tuple[Fault, ...] = ("refuse", "drop request", "drop reply", "cut reply")


class Proxy(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target = urlsplit(target).netloc
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.choose: Callable[[str, str], Fault] = lambda _method, _path: None
        self.seen: Counter[Fault] = Counter()

    def fail_at_random(self, seed: int, share: float) -> None:
        chance = random.Random(seed)
        self.choose = lambda _method, _path: chance.choice(FAULTS) if chance.random() < share else None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while True:
            line = self.rfile.readline()
            body += line + self.rfile.read(int(line, 16) + 2)
            if int(line, 16) == 0:
                return body

    def forward(self) -> None:
        body, fault = self.read_body(), self.server.choose(self.command, self.path)
        self.server.seen[fault] += 1
        self.close_connection = fault is not None
        if fault == "refuse":
            self.send_error(503)
        if fault in ("refuse", "drop request"):
            return
        with closing(HTTPConnection(self.server.target)) as connection:
            headers = {name: value for name, value in self.headers.items() if name.lower() != "expect"}
            connection.request(self.command, self.path, body, headers)
            reply = connection.getresponse()
            content = reply.read()
        if fault == "drop reply":
            return
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            if name.lower() not in ("transfer-encoding", "content-length"):
                self.send_header(name, value)
        self.send_header("Content-Length", reply.headers.get("Content-Length", str(len(content))))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if fault == "cut reply" else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def log_message(self, *_: object) -> None:
        pass


def proxy_for(target: str) -> AbstractContextManager[Proxy]:
    return running(Proxy(target))
