"""Carries out the orders of one connection. Their form is that of src/worker/dbt/messages.h."""

import shutil
import signal
import warnings
from typing import Any

from dbt_common.events.event_manager_client import add_callback_to_manager, cleanup_event_logger

from lochan_dbt import adapter, packages, parsing, shortcuts, watch
from lochan_dbt.cache import Cache
from lochan_dbt.channel import Channel, Message
from lochan_dbt.declarations import Declarations
from lochan_dbt.lake import LAKE
from lochan_dbt.problems import message_of, problem_of
from lochan_dbt.tasks import Task

WAITING_SECONDS = 5
PRINTED = ("JinjaLogInfo", "JinjaLogWarning", "PrintEvent")
# dbt leaves such nodes out, and says so only in its log.
LEFT_OUT = ("NodeNotFoundOrDisabled", "NoNodeForYamlKey", "WrongResourceSchemaFile")


class Connection:
    def __init__(self, channel: Channel, cache: Cache) -> None:
        self.channel = channel
        self.cache = cache
        self.project: parsing.Project | None = None
        self.warnings: list[str] = []
        add_callback_to_manager(self.hear)

    def hear(self, event: Any) -> None:
        if event.info.name in LEFT_OUT:
            self.warnings.append(" ".join(message_of(Exception(event.info.msg)).split()).removeprefix("[WARNING]: "))
        elif event.info.name in PRINTED and LAKE.channel:
            self.channel.send({"ask": "log", "text": event.info.msg})

    def parsed(self, folder: str) -> parsing.Project:
        earlier, self.cache.project = self.cache.project, None  # A failure may leave it half changed.
        project = parsing.parsed(folder, earlier)
        project.warnings = list(dict.fromkeys(project.warnings + self.warnings))
        return project

    def read(self, order: Message) -> Message:
        try:
            project = self.parsed(order["folder"])
        except packages.PackagesMissing as missing:
            return (
                {"packages": packages.download(missing.config, missing.packages)}
                if order["action"] == "download"
                else {}
            )
        declared = Declarations(project).all()
        self.cache.save(project, self.channel.connection)
        return {"project": declared}

    def work(self, order: Message) -> Message:
        if self.project is None:
            self.project = self.parsed(order["folder"])
            self.cache.save(self.project, self.channel.connection)
        LAKE.channel, watch.WATCH.has_task = self.channel, True
        task = Task(self.project, order)
        result = task.build(order["node"]) if order["action"] == "build" else task.check(order["node"])
        return result | {"varies": watch.WATCH.varies or watch.WATCH.reads_graph}

    def answer(self, order: Message) -> Message:
        try:
            return self.read(order) if order["action"] in ("read", "download") else self.work(order)
        except Exception as error:
            node = self.project and self.project.manifest.expect(order["node"])
            return {"problem": problem_of(error, self.project, node)}
        finally:
            self.cache.share_learned()
            if folder := vars(LAKE).pop("folder", None):
                shutil.rmtree(folder)


def serve(channel: Channel, cache: Cache) -> None:
    """The alarm ends the process, also within a regular expression."""
    connection = Connection(channel, cache)
    while channel.stream.peek(1):
        order = channel.receive()
        signal.alarm(order["seconds"])
        channel.send({"ask": "done", "result": connection.answer(order)})
        signal.alarm(WAITING_SECONDS)


def install() -> None:
    warnings.simplefilter("ignore")
    cleanup_event_logger()
    shortcuts.install()
    watch.install()
    adapter.install()
