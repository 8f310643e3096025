"""Keeps dbt loaded, and forks a process for each connection, so that nothing of one run reaches the next."""

import contextlib
import gc
import hmac
import os
import select
import socket
import sys
import threading
import time
import traceback
from pathlib import Path

from lochan_dbt.channel import Channel

IDLE_SECONDS = 600


def end_at_hangup(connection: socket.socket) -> None:
    poll = select.poll()
    poll.register(connection, select.POLLRDHUP)
    poll.poll()
    os._exit(0)


def main(folder: Path, project_folder: Path) -> None:
    os.chdir(folder / "state")  # A socket's path must be short.
    listener = socket.create_server("socket.new", family=socket.AF_UNIX)
    Path("socket.new").rename("socket")
    secret = (folder / "own/secret").read_text()

    gc.disable()
    from lochan_dbt import orders
    from lochan_dbt.cache import Cache

    cache = Cache(project_folder / "state", is_private=folder != project_folder)
    cache.learn_ahead()
    children: set[int] = set()
    used_at = time.monotonic()
    while children or time.monotonic() < used_at + IDLE_SECONDS:
        cache.refresh()
        gc.freeze()
        if listener.fileno() in select.select([listener.fileno(), cache.changes], [], [], 10)[0]:
            used_at = time.monotonic()
            with listener.accept()[0] as connection:
                cache.refresh()
                if (child := os.fork()) == 0:
                    listener.close()
                    gc.set_threshold(200_000, 50, 100)
                    gc.enable()
                    threading.Thread(target=end_at_hangup, args=[connection], daemon=True).start()
                    try:
                        channel = Channel(connection)
                        greeting = channel.receive()
                        if hmac.compare_digest(greeting["secret"], secret):
                            orders.serve(channel, cache, greeting["seconds"])
                    except BaseException:
                        traceback.print_exc()
                    os._exit(0)
                children.add(child)
        with contextlib.suppress(ChildProcessError):
            while ended := os.waitpid(-1, os.WNOHANG)[0]:
                children.discard(ended)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
