"""Finds a project's packages among its files, and downloads those that it names and lacks."""

import os
import tempfile
from pathlib import Path
from typing import Any

from dbt.adapters.factory import get_include_paths
from dbt.contracts.project import LocalPackage
from dbt.exceptions import DbtProjectError, NonUniquePackageNameError

INSTALLED = "dbt_packages"


class PackagesMissing(Exception):
    def __init__(self, config: Any, packages: list[Any]) -> None:
        self.config = config
        self.packages = packages


def load_packages(config: Any) -> dict[str, Any]:
    """A local package that lies outside the project's folder has been sent as an installed one."""
    found = {config.project_name: config} | dict(config.load_projects(get_include_paths("duckdb")))
    folders = {Path(INSTALLED), Path(config.packages_install_path)}
    installed = sorted(file.parent for folder in folders for file in folder.glob("*/dbt_project.yml"))
    for name, project in config.load_projects(installed):
        if found.setdefault(name, project) is not project:
            raise NonUniquePackageNameError(name)
    remote, outside = [], 0
    unseen = [project for project in found.values() if not Path(project.project_root).is_absolute()]
    for project in unseen:
        for package in project.packages.packages:
            if not isinstance(package, LocalPackage):
                remote.append(package)
                continue
            folder = Path(os.path.normpath(Path(project.project_root, package.local)))
            if folder.is_absolute() or not (folder / "dbt_project.yml").exists():
                outside += 1
            elif (local := config.new_project(str(folder))).project_name not in found:
                found[local.project_name] = local
                unseen.append(local)
    if outside and not installed:
        raise DbtProjectError(
            "A local package in packages.yml lies outside the repository. Commit it, or name it by git."
        )
    # As for dbt, their number tells whether `dbt deps` has been run.
    if remote and len(installed) <= outside:
        raise PackagesMissing(config, remote)
    return found


def download(config: Any, packages: list[Any]) -> list[dict[str, str]]:
    """The files of these packages and of all that they need, as `dbt deps` installs them."""
    from dbt.clients.yaml_helper import load_yaml_text
    from dbt.config.project import package_config_from_data
    from dbt.config.renderer import PackageRenderer
    from dbt.deps.base import downloads_directory
    from dbt.deps.resolver import resolve_lock_packages, resolve_packages

    folder = Path(tempfile.mkdtemp())
    config.packages_install_path = str(folder)
    with downloads_directory():
        if Path("package-lock.yml").exists():
            lock = load_yaml_text(Path("package-lock.yml").read_text())
            locked = package_config_from_data(lock, lock).packages
            pinned = resolve_lock_packages([each for each in locked if not isinstance(each, LocalPackage)])
        else:
            pinned = resolve_packages(packages, config, config.cli_vars)
        for package in pinned:
            package.install(config, PackageRenderer(config.cli_vars))
    wanted = (".sql", ".yml", ".yaml", ".md", ".csv", ".py", ".jinja")
    paths = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.suffix in wanted and path.is_file())
    return [
        {"path": f"{INSTALLED}/{path}", "content": (folder / path).read_text(errors="replace")}
        for path in paths
        if len(path.parts) > 1 and not path.parts[1].startswith((".", "integration_tests"))
    ]
