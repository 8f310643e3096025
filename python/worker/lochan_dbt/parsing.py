"""Parses a project with dbt."""

import copyreg
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dbt.tracking
from dbt.adapters.factory import get_adapter, register_adapter, reset_adapters
from dbt.cli.flags import Flags
from dbt.cli.types import Command
from dbt.clients.yaml_helper import load_yaml_text
from dbt.config.profile import Profile
from dbt.config.renderer import ProfileRenderer
from dbt.config.runtime import RuntimeConfig, load_project
from dbt.context.providers import generate_runtime_macro_context
from dbt.contracts.graph.manifest import Manifest
from dbt.contracts.graph.nodes import ParsedNode
from dbt.flags import set_flags
from dbt.mp_context import get_mp_context
from dbt.parser.manifest import ManifestLoader, _check_manifest
from dbt.parser.read_files import FileDiff, InputFile
from dbt_common.context import get_invocation_context, set_invocation_context
from dbt_common.events.event_manager_client import get_event_manager
from dbt_common.exceptions import CompilationError

from lochan_dbt import watch
from lochan_dbt.channel import Message
from lochan_dbt.lake import DATABASE
from lochan_dbt.packages import load_packages

DATA_SUFFIXES = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".ndjson", ".gz")
WITHHELD = "(withheld)"  # As in src/project/dbt_files.h.
GIVEN = ".lochan/given.json"


class Variables(dict[str, str]):
    """The client names, without their values, those of its shell that it could not tell were wanted."""

    def __getitem__(self, name: str) -> str:
        if super().__getitem__(name) == WITHHELD:
            raise CompilationError(f"Your shell sets {name}, but it was not sent. Give it with --env-var {name}=VALUE.")
        return super().__getitem__(name)


def use_variables(given: Message) -> None:
    set_invocation_context({})
    get_invocation_context()._env = Variables(given["env_vars"])


@dataclass
class Project:
    """The folder that it was parsed from is the current one, and all its paths are relative."""

    checksums: dict[str, str]  # By path.
    given: Message
    flags: Any
    config: Any
    manifest: Any = None
    warnings: list[str] = field(default_factory=list)
    # What each node has become, as far as that cannot change while its own file and those of macros stay the same.
    declared: dict[str, Message] = field(default_factory=dict)
    is_saved: bool = False

    @property
    def adapter(self) -> Any:
        return get_adapter(self.config)

    def connect(self) -> None:
        use_variables(self.given)
        set_flags(self.flags)
        get_event_manager().warn_error_options = self.flags.WARN_ERROR_OPTIONS
        reset_adapters()
        register_adapter(self.config, get_mp_context())
        self.adapter.set_macro_context_generator(generate_runtime_macro_context)
        self.adapter.acquire_connection()
        if self.manifest:
            self.adapter.set_macro_resolver(self.manifest)
        watch.WATCH.fill_graph = self.fill_graph

    def fill_graph(self) -> None:
        if self.manifest and not (graph := self.manifest.flat_graph):
            self.manifest.build_flat_graph()
            graph.update(self.manifest.flat_graph)
            self.manifest.flat_graph = graph


class Loader(ManifestLoader):  # type: ignore[misc]
    earlier: Any = None

    def read_manifest_for_partial_parse(self) -> Any:
        return self.earlier

    def write_manifest_for_partial_parse(self) -> None:
        """cache.py keeps it."""


def configured(checksums: dict[str, str]) -> Project:
    given = json.loads(Path(GIVEN).read_text())
    use_variables(given)
    variables = {name: load_yaml_text(f"value: {text}")["value"] for name, text in given["vars"].items()}
    flags = Flags.from_dict(
        Command.BUILD, {"project_dir": ".", "profiles_dir": ".", "send_anonymous_usage_stats": False}
    )
    for name in ("VARS", "vars"):
        object.__setattr__(flags, name, variables)
    set_flags(flags)
    output = {"type": "duckdb", "path": f"{DATABASE}.duckdb", "schema": given["schema"], "threads": 1}
    raw = {"target": given["target"], "outputs": {given["target"]: output}}
    profile = Profile.from_raw_profile_info(raw, DATABASE, ProfileRenderer(variables))
    config = RuntimeConfig.from_parts(load_project(".", True, profile, variables), profile, flags)
    return Project(checksums, given, flags, config)


def load_manifest(project: Project, edited: list[str]) -> None:
    Loader.earlier, project.manifest = project.manifest, None
    changed = [InputFile(path, Path(path).read_text(encoding="utf-8").strip()) for path in edited]
    loader = Loader(
        project.config, project.config.dependencies, file_diff=FileDiff([], changed, []) if edited else None
    )
    project.manifest = loader.load()
    _check_manifest(project.manifest, project.config)
    project.manifest.flat_graph = {}  # It is costly, and so is filled only when a template names it.
    loader.save_macros_to_adapter(project.adapter)


def is_only_rows(project: Project, path: str) -> bool:
    """Whether it is a seed or a source's file, and so has no bearing on any template."""
    file = project.manifest.files.get(f"{project.config.project_name}://{path}")
    is_code = path == GIVEN or "fixtures/" in path or (file and file.parse_file_type != "seed")
    return path.endswith(DATA_SUFFIXES) and not is_code


def outline_of(node: Any) -> Any:
    """All that another node's rendering can learn of this one, other than through `graph`."""
    return node.relation_name, node.config.to_dict(), node.depends_on.nodes


def follow_edits(project: Project, checksums: dict[str, str]) -> bool:
    """dbt's partial parsing is trusted only with the text of models. False if more than that has changed."""
    if checksums.keys() != project.checksums.keys():
        return False
    changed = [path for path in checksums if checksums[path] != project.checksums[path]]
    edited = [path for path in changed if not is_only_rows(project, path)]
    files = [project.manifest.files.get(f"{project.config.project_name}://{path}") for path in edited]
    if not all(file and file.parse_file_type == "model" and len(file.nodes) == 1 for file in files):
        return False
    before = {node: project.manifest.nodes.get(node) for file in files for node in file.nodes}
    if not all(node and not node.is_ephemeral for node in before.values()):
        return False
    outlines = {name: outline_of(node) for name, node in before.items()}
    project.connect()
    if edited:
        load_manifest(project, edited)
    if any(
        name not in project.manifest.nodes or outline_of(project.manifest.nodes[name]) != outlines[name]
        for name in before
    ):
        project.declared.clear()
    for name in before:
        project.declared.pop(name, None)
    project.checksums = checksums
    project.is_saved &= not changed
    return True


def parsed(folder: str, earlier: Project | None) -> Project:
    os.chdir(folder)
    checksums = json.loads(Path(".lochan/checksums.json").read_text())
    if earlier and follow_edits(earlier, checksums):
        return earlier
    project = configured(checksums)
    project.connect()
    project.config.dependencies = load_packages(project.config)
    load_manifest(project, [])
    return project


def pickled(manifest: Any) -> Any:
    """dbt's own way leaves a field out, and so shifts all those after it."""
    return Manifest, (), {name: value for name, value in vars(manifest).items() if name != "_lock"}


ParsedNode.write_node = lambda *arguments: None  # There is no folder `target`.
copyreg.pickle(Manifest, pickled)
dbt.tracking.do_not_track()
