"""A project in a git repository of its own."""

import json
import os
import subprocess
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.client import Client, Word


def unique_name(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


def asset(query: str, **header: object) -> str:
    """The text of an asset or check file. The header's values are written as JSON, which is YAML too."""
    lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in header.items())
    return f"/* lochan\n{lines}*/\n{query}\n" if header else f"{query}\n"


class Project:
    def __init__(self, client: Client, folder: Path) -> None:
        self.client = client
        self.folder = folder
        self.name = unique_name("project")
        self._is_registered = False
        folder.mkdir(parents=True, exist_ok=True)
        self.git("-c", "init.defaultBranch=main", "init")

    def git(self, *words: str) -> str:
        variables = self.client.variables | {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost", *words]
        return subprocess.check_output(command, cwd=self.folder, env=variables, text=True).strip()

    def write(self, files: Mapping[str, str]) -> None:
        """Writes the files, and a project file if there is none yet."""
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        if not (self.folder / "lochan.yaml").exists():
            (self.folder / "lochan.yaml").write_text(f"repo: {self.name}\n")

    def commit(self, files: Mapping[str, str] | None = None) -> str:
        """Commits the folder with these files, registers the repository the first time, and returns the commit."""
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", "Change the project")
        if not self._is_registered:
            self.client.run("repo", "add", self.name, "--kind", "local", "--url", self.folder)
            self._is_registered = True
        return self.git("rev-parse", "HEAD")

    def settings(self, **keys: object) -> dict[str, str]:
        """A project file with these keys, as `write` takes it."""
        return {"lochan.yaml": json.dumps({"repo": self.name, **keys})}

    def deploy(self, files: Mapping[str, str] | None = None) -> Any:
        self.commit(files)
        return self.client.json("deploy", self.name)

    def run(self, *options: Word, code: int = 0) -> Any:
        return self.client.json("run", self.name, *options, code=code)

    def start_run(self, *options: Word) -> str:
        return str(self.run("--no-wait", *options)["id"])
