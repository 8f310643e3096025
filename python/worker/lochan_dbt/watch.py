"""Notices what a template's result depends on beside the project's files."""

import datetime
import types
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dbt.flags
import jinja2.defaults
import jinja2.runtime
import jinja2.sandbox
from dbt_common.clients.jinja import MacroFuzzEnvironment
from dbt_common.exceptions import CompilationError
from jinja2 import nodes

RUN_NAMES = {"run_started_at", "invocation_id", "invocation_args_dict", "thread_id"}


class NeedsTask(BaseException):
    """Only a task can render this. It is no Exception, since dbt would turn that into an error of the template."""


@dataclass
class Watch:
    has_task: bool = False
    is_users: bool = False  # The project's own code is running, as against one of dbt's materializations.
    varies: bool = False
    reads_graph: bool = False
    fill_graph: Callable[[], None] = lambda: None

    def note_variation(self) -> None:
        if self.is_users and not self.has_task:
            raise NeedsTask
        self.varies |= self.is_users

    def note_name(self, name: str) -> None:
        if name in RUN_NAMES:
            self.note_variation()
        elif name == "graph":
            self.reads_graph |= self.is_users
            self.fill_graph()
        elif name == "selected_resources" and self.is_users:
            raise CompilationError("selected_resources is not supported, since a task does not know its run's others.")

    @contextmanager
    def running(self, is_users: bool) -> Iterator[None]:
        earlier, self.is_users = self.is_users, is_users
        try:
            yield
        finally:
            self.is_users = earlier


WATCH = Watch()


class WatchedContext(jinja2.runtime.Context):  # type: ignore[misc]
    def resolve_or_missing(self, key: str) -> Any:
        WATCH.note_name(key)
        return super().resolve_or_missing(key)


class WatchedFlags(Namespace):
    def __getattribute__(self, name: str) -> Any:
        if name == "FULL_REFRESH" and WATCH.is_users and not WATCH.has_task:
            raise NeedsTask
        return super().__getattribute__(name)


def reads_clock(function: Any) -> bool:
    owner = getattr(function, "__self__", None) if isinstance(function, types.BuiltinMethodType) else None
    is_moment = (
        owner in (datetime.date, datetime.datetime) if isinstance(owner, type) else isinstance(owner, datetime.date)
    )
    return is_moment and function.__name__ in ("now", "utcnow", "today")


def watched_call(environment: Any, context: Any, function: Any, /, *arguments: Any, **named: Any) -> Any:
    if reads_clock(function):
        WATCH.note_variation()
    return jinja2.sandbox.SandboxedEnvironment.call(environment, context, function, *arguments, **named)


def has_clock_in_config(template: str) -> bool:
    """dbt works a config out while it parses, so the value would stay the same for all runs of a version."""
    words = {*RUN_NAMES, "now", "utcnow", "today"}
    if "config" not in template or not any(word in template for word in words):
        return False
    tree, varying = (
        MacroFuzzEnvironment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"]).parse(template),
        set(RUN_NAMES),
    )

    def varies(part: Any) -> bool:
        names = {each.name for each in part.find_all(nodes.Name)}
        attributes = {each.attr for each in part.find_all(nodes.Getattr)}
        return bool(names & varying or ("modules" in names and attributes & words))

    for assignment in tree.find_all(nodes.Assign):
        if varies(assignment):
            varying.add(getattr(assignment.target, "name", ""))
    return any(varies(call) for call in tree.find_all(nodes.Call) if getattr(call.node, "name", "") == "config")


def install() -> None:
    MacroFuzzEnvironment.context_class = WatchedContext
    MacroFuzzEnvironment.call = watched_call
    plain_flags, plain_choice = dbt.flags.get_flag_obj, jinja2.defaults.DEFAULT_FILTERS["random"]
    dbt.flags.get_flag_obj = lambda: WatchedFlags(**vars(plain_flags()))

    @jinja2.pass_context  # type: ignore[untyped-decorator]
    def watched_choice(context: Any, values: Any) -> Any:
        WATCH.note_variation()
        return plain_choice(context, values)

    jinja2.defaults.DEFAULT_FILTERS["random"] = watched_choice
