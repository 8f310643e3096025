"""Finds credentials as the command line does."""

import os
import stat
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from lochan.errors import ConfigError

SPELLINGS = ("lochan", "lakana")


@dataclass(frozen=True)
class Profile:
    url: str
    token: str = field(repr=False)
    environment: str | None = None


def setting(name: str) -> str | None:
    return next(filter(None, (os.environ.get(f"{spelling.upper()}_{name}") for spelling in SPELLINGS)), None)


def find_profile(name: str | None) -> Profile:
    """A profile that is asked for by name comes before the variables."""
    for prefix in () if name else map(str.upper, SPELLINGS):
        url, token = os.environ.get(f"{prefix}_URL"), os.environ.get(f"{prefix}_TOKEN")
        if url and token:
            return Profile(url, token.strip(), setting("ENV"))
        if url or token:
            raise ConfigError(f"Only one of {prefix}_URL and {prefix}_TOKEN is set.", "Set both, or neither.")
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    for spelling in SPELLINGS:
        if os.path.lexists(path := home / spelling / "config.toml"):
            return read_profile(path, name or setting("PROFILE"))
    raise ConfigError("You are not logged in to any instance.", "Run `lochan login`, or give a url and a token.")


def read_profile(path: Path, name: str | None) -> Profile:
    mode = path.lstat().st_mode
    if not stat.S_ISREG(mode) or (os.name == "posix" and mode & 0o077):
        raise ConfigError(f"{path} holds tokens, so it must be a plain file of mode 600.", f"Run `chmod 600 {path}`.")
    try:
        saved = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError:
        raise ConfigError(f"{path} is not valid TOML in UTF-8.", "Delete it and log in again.") from None
    name = name or saved.get("default_profile") or "default"
    try:
        entry = saved["profiles"][name]
        return Profile(entry["url"], entry["token"], entry.get("default_environment"))
    except (KeyError, TypeError):
        raise ConfigError(f"{path} has no profile {name!r} with a url and a token.", "Run `lochan login`.") from None
