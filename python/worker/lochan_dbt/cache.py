"""What one process has parsed and compiled reaches the later ones through the process that forks them all."""

import os
import pickle
import select
import socket
import sys
from itertools import islice
from pathlib import Path

import sqlparse
from dbt_common.clients import agate_helper

from lochan_dbt.parsing import Project
from lochan_dbt.rendering import Renderer
from lochan_dbt.shortcuts import LEARNED, PREPARED

LEARNED_MAX = 20_000
SAVING_SECONDS_MAX = 30
BEGUN, ENDED = b"+", b"."


def write_whole(file: Path, value: object) -> None:
    partial = file.with_name(f"{os.getpid()}.partial")
    partial.write_bytes(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
    partial.replace(file)


class Cache:
    """A private process reads the folder of the project's usual one, and saves nothing."""

    def __init__(self, folder: Path, is_private: bool) -> None:
        self.folder = folder
        self.is_private = is_private
        self.project: Project | None = None
        self.changes, self.told = os.pipe()
        self.is_stale = True
        self.learned_count = 0
        self.seen: set[Path] = set()
        LEARNED.update(pickle.loads(Path(sys.prefix, PREPARED).read_bytes()))

    def refresh(self) -> None:
        """Waits for a project that is being saved, which is quicker than parsing it again."""
        saving = 0
        while select.select([self.changes], [], [], SAVING_SECONDS_MAX if saving > 0 else 0)[0]:
            marks = os.read(self.changes, 100)
            saving += marks.count(BEGUN) - marks.count(ENDED)
            self.is_stale = True
        self.take_learned()
        if self.is_stale and (self.folder / "project").exists():
            self.project = pickle.loads((self.folder / "project").read_bytes())
            self.warm_up()
        self.is_stale, self.learned_count = False, len(LEARNED)

    def warm_up(self) -> None:
        """dbt generates code for each class when it first uses that. No template runs here."""
        assert self.project is not None
        self.project.connect()
        renderer = Renderer(self.project, {})
        for node in {type(each): each for each in self.project.manifest.nodes.values()}.values():
            renderer.context(node)
        self.project.adapter.Relation.create(identifier="any").incorporate(type="table")
        agate_helper.table_from_data_flat([{"any": 1}], ["any"])
        sqlparse.parse("SELECT 1")

    def take_learned(self) -> None:
        for file in set(self.folder.glob("*.learned")) - self.seen:
            if len(LEARNED) < LEARNED_MAX:
                LEARNED.update(pickle.loads(file.read_bytes()))
            self.seen.add(file)

    def share_learned(self) -> None:
        if len(LEARNED) > self.learned_count and self.learned_count < LEARNED_MAX and not self.is_private:
            new = dict(islice(LEARNED.items(), self.learned_count, None))
            write_whole(self.folder / f"{os.urandom(8).hex()}.learned", new)
            self.learned_count = len(LEARNED)

    def save(self, project: Project, connection: socket.socket) -> None:
        """In a process of its own, so that the worker need not wait."""
        if project.is_saved or self.is_private:
            return
        project.is_saved = True
        os.write(self.told, BEGUN)
        if os.fork() != 0:
            return
        try:
            os.close(connection.fileno())
            project.manifest.flat_graph = {}
            write_whole(self.folder / "project", project)
        finally:
            os.write(self.told, ENDED)
            os._exit(0)
