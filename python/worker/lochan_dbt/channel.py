"""The connection to the worker: a line of JSON for each message, followed by a file's bytes if it has a `size`."""

import json
import shutil
import socket
from pathlib import Path
from typing import Any

Message = dict[str, Any]
PIECE_BYTES = 1 << 20


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.stream = connection.makefile("rwb")

    def send(self, message: Message, file: Path | None = None) -> None:
        size = {"size": file.stat().st_size} if file else {}
        self.stream.write(json.dumps(message | size).encode() + b"\n")
        if file:
            with file.open("rb") as content:
                shutil.copyfileobj(content, self.stream)
        self.stream.flush()

    def receive(self) -> Message:
        message: Message = json.loads(self.stream.readline())
        return message

    def receive_file(self, size: int, path: Path) -> None:
        with path.open("wb") as file:
            for start in range(0, size, PIECE_BYTES):
                file.write(self.stream.read(min(PIECE_BYTES, size - start)))
