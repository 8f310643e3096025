"""Whether the uv.lock in the current folder is current, and can be installed from package indexes alone."""

import re
import tomllib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

SUPPLIED = ("lochan", "lakana")  # By the worker, whatever the lock says.
REQUIREMENT = re.compile(r"\s*([\w.-]+)\s*(?:\[([^\]]*)\])?\s*\(?([^;@)]*)")
Requirement = tuple[str, frozenset[str], frozenset[str]]


class Problem(Exception):
    def __init__(self, line: int, message: str) -> None:
        self.line = line
        self.message = message


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.strip()).lower()


def requirement(name: str, extras: list[str], specifier: str) -> Requirement:
    bounds = re.sub(r"\s", "", specifier.lower()).split(",")
    return normal(name), frozenset(filter(None, map(normal, extras))), frozenset(filter(None, bounds))


def read(name: str) -> dict[str, Any]:
    if not Path(name).exists():
        raise Problem(1, f"Python assets need {name} at the project's root. Make it with `uv lock`, and commit it.")
    try:
        return tomllib.loads(Path(name).read_text(encoding="utf-8-sig"))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        raise Problem(int(place[1]) if place else 1, f"This is not valid TOML: {error}.") from None


def line_of(file: str, package: str) -> int:
    lines = enumerate(Path(file).read_text(encoding="utf-8-sig").splitlines(), 1)
    return next((number for number, line in lines if re.match(rf'name = "{re.escape(package)}"', line)), 1)


def stale_names(project: dict[str, Any], own: dict[str, Any]) -> list[str]:
    texts = chain(project.get("dependencies", []), *project.get("optional-dependencies", {}).values())
    matches = filter(None, map(REQUIREMENT.match, texts))
    declared = {requirement(each[1], (each[2] or "").split(","), each[3]) for each in matches}
    locked = {
        requirement(each["name"], each.get("extras", []), each.get("specifier", ""))
        for each in own.get("metadata", {}).get("requires-dist", [])
    }
    return sorted({name for name, _, _ in declared ^ locked} - set(SUPPLIED))


def problems_in(project: dict[str, Any], packages: list[dict[str, Any]], indexes: set[str]) -> Iterator[Problem]:
    own = next((each for each in packages if each["name"] == normal(project["name"])), None)
    stale = stale_names(project, own) if own else [project["name"]]
    if stale:
        yield Problem(1, f"The lock is out of date for {', '.join(stale)}. Run `uv lock`, and commit it.")
    for package in packages:
        name, (kind, place) = package["name"], next(iter(package["source"].items()))
        if name in SUPPLIED or (kind in ("virtual", "editable") and place == "."):
            continue
        if kind == "registry" and re.match("https?://", place):
            indexes.add(place.rstrip("/"))
        else:
            advice = "Publish it to one and register that with `lochan index add`, or move its code to src/."
            yield Problem(line_of("uv.lock", name), f"{name} does not come from a package index. {advice}")


def check_lock(indexes: set[str]) -> Iterator[tuple[str, Problem]]:
    """Adds the lock's indexes to the set."""
    if Path("uv.toml").exists():
        yield "uv.toml", Problem(1, "A project cannot have uv.toml. Move its settings to [tool.uv] in pyproject.toml.")
    files = {}
    for name in ("pyproject.toml", "uv.lock"):
        try:
            files[name] = read(name)
        except Problem as problem:
            yield name, problem
            return
    try:
        for each in problems_in(files["pyproject.toml"]["project"], files["uv.lock"]["package"], indexes):
            yield "uv.lock", each
    except (LookupError, TypeError, AttributeError, RuntimeError):
        yield "uv.lock", Problem(1, "The lock does not fit a [project] in pyproject.toml. Run `uv lock`.")
