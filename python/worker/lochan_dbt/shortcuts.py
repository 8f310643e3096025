"""Remembers the results of pure functions on which dbt spends most of its time."""

import marshal
import pickle
from typing import Any

import jinja2
from dbt.context.macros import MacroNamespace
from dbt.context.manifest import ManifestContext
from dbt_common.behavior_flags import BehaviorFlagRendered
from dbt_common.clients.jinja import MacroFuzzEnvironment
from dbt_common.dataclass_schema import dbtClassMixin
from dbt_common.events.base_types import EventLevel
from dbt_common.events.event_manager import EventManager

PREPARED = "lochan.learned"  # In the environment.
# Templates, parsed or compiled, and the schemas of dbt's classes. Processes pass these on to each other.
LEARNED: dict[tuple[str, str], Any] = {}
TREES: dict[str, Any] = {}
plain_fire_event, plain_context = EventManager.fire_event, ManifestContext.to_dict
VALID: set[tuple[type, str]] = set()
plain_schema, plain_validate = dbtClassMixin.json_schema.__func__, dbtClassMixin.validate.__func__


def compiled(environment: Any, source: str) -> Any:
    key = type(environment).__name__, source
    if key not in LEARNED:
        LEARNED[key] = marshal.dumps(jinja2.Environment.compile(environment, source))
    return marshal.loads(LEARNED[key])


def parsed(environment: Any, source: str) -> Any:
    """dbt parses each macro twice."""
    if (tree := TREES.pop(source, None)) is None:
        stored = LEARNED.get(("tree", source))
        tree = TREES[source] = pickle.loads(stored) if stored else jinja2.Environment.parse(environment, source)
    return tree


def fire_event(manager: Any, event: Any, level: Any = None, *more: Any, **named: Any) -> None:
    if (level or event.level_tag()) != EventLevel.DEBUG:
        plain_fire_event(manager, event, level, *more, **named)


def json_schema(kind: type) -> Any:
    key = kind.__module__, kind.__qualname__
    if key not in LEARNED:
        LEARNED[key] = plain_schema(kind)
    return LEARNED[key]


def validate(kind: type, data: Any) -> None:
    """Most nodes have the same settings."""
    if (key := (kind, repr(data))) not in VALID:
        plain_validate(kind, data)
        VALID.add(key)


def context_with_macros(context: Any) -> Any:
    """dbt would look for each macro in each of these, from the last."""
    macros = context.namespace
    if not isinstance(macros, MacroNamespace):
        return plain_context(context)
    values, built_in = super(ManifestContext, context).to_dict(), macros.global_project_namespace
    for each in (built_in, {"dbt": built_in}, macros.packages, macros.global_namespace, macros.local_namespace):
        values.update(each)
    return values


def install() -> None:
    MacroFuzzEnvironment.compile, MacroFuzzEnvironment.parse = compiled, parsed
    EventManager.fire_event = fire_event
    ManifestContext.to_dict = context_with_macros
    dbtClassMixin.json_schema, dbtClassMixin.validate = classmethod(json_schema), classmethod(validate)
    BehaviorFlagRendered._default_source = staticmethod(lambda: "dbt")  # It would read the source of every caller.
