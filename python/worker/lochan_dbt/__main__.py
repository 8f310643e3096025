"""Keeps dbt loaded, and forks a process for each connection, so that nothing of one run reaches the next."""

import contextlib
import faulthandler
import gc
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
    listener = socket.socket(fileno=os.dup(0))  # It comes as the standard input.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    faulthandler.enable()
    gc.disable()
    from lochan_dbt import orders
    from lochan_dbt.cache import Cache
    from lochan_dbt.lake import LAKE

    orders.install()
    cache = Cache(project_folder / "state", is_private=folder != project_folder)
    if cache.is_private:
        cache.refresh()
        gc.enable()
        LAKE.local.execute(f"SET threads = {len(os.sched_getaffinity(0))}")
        # With no fork, since under Landlock a model's own DuckDB could not start there.
        orders.serve(Channel(listener.accept()[0]), cache)
        return
    LAKE.local.execute("SELECT 1")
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
                        orders.serve(Channel(connection), cache)
                    except BaseException:
                        traceback.print_exc()
                    os._exit(0)
                children.add(child)
        with contextlib.suppress(ChildProcessError):
            while ended := os.waitpid(-1, os.WNOHANG)[0]:
                children.discard(ended)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
