"""A TCP relay on loopback that can stop at a chosen message."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from socketserver import BaseRequestHandler, ThreadingTCPServer


@dataclass
class Trap:
    """Springs once, when one connection has sent all `marks` in order.

    It acts before the last is passed on or, with `at_reply`, before its answer is. `act` returns whether to cut the
    connection there.
    """

    marks: tuple[bytes, ...]
    at_reply: bool
    act: Callable[[], bool]
    taken: threading.Lock = field(default_factory=threading.Lock)
    sprung: threading.Event = field(default_factory=threading.Event)

    def spring(self) -> bool:
        if not self.taken.acquire(blocking=False):
            return False
        try:
            return self.act()
        finally:
            self.sprung.set()


class Tap(ThreadingTCPServer):
    daemon_threads = True
    block_on_close = False
    request_queue_size = 128

    def __init__(self, target_port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target_port, self.port = target_port, self.server_address[1]
        self.trap: Trap | None = None
        self.asked: list[str] = []


class _Relay(BaseRequestHandler):
    server: Tap
    awaiting_reply: Trap | None = None
    progress: tuple[Trap | None, int] = (None, 0)

    def cuts_request(self, data: bytes) -> bool:
        trap = self.server.trap
        seen = self.progress[1] if self.progress[0] is trap else 0
        if trap is None or seen == len(trap.marks) or trap.marks[seen] not in data:
            return False
        self.progress = (trap, seen + 1)
        if seen + 1 < len(trap.marks):
            return False
        self.awaiting_reply = trap if trap.at_reply else None
        return not trap.at_reply and trap.spring()

    def cuts_reply(self, _: bytes) -> bool:
        trap, self.awaiting_reply = self.awaiting_reply, None
        return trap is not None and trap.spring()

    @staticmethod
    def pump(source: socket.socket, target: socket.socket, cuts: Callable[[bytes], bool]) -> None:
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(1 << 20)) and not cuts(data):
                target.sendall(data)
        for end in (source, target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
            replies = threading.Thread(target=self.pump, args=(target, self.request, self.cuts_reply), daemon=True)
            replies.start()
            self.pump(self.request, target, self.cuts_request)
            replies.join()


class _Tunnel(_Relay):
    def handle(self) -> None:
        """Whatever is asked for, the tunnel leads to the tap's target."""
        self.server.asked.append(self.request.recv(65536).split()[1].decode())
        self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        super().handle()


def http_proxy(target_port: int) -> Tap:
    """A proxy for CONNECT requests, which it notes in `asked`."""
    tap = Tap(target_port)
    tap.RequestHandlerClass = _Tunnel
    return tap
