"""People, groups, grants and policies, set up over HTTP by an administrator."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from harness.client import Client
from harness.http import Api
from harness.project import unique_name

ROLES = ("VIEWER", "ANALYST", "DATA_SCIENTIST", "DATA_ENGINEER", "ADMIN")


def table_path(name: str) -> str:
    """The route of `namespace.table` below its environment."""
    namespace, _, table = name.rpartition(".")
    return f"/namespaces/{namespace}/tables/{table}"


@dataclass(frozen=True)
class Person:
    """A principal with a token. `api` and `cli` work in the team's environment."""

    name: str
    id: str
    api: Api
    environment: str
    home: Path

    @property
    def subject(self) -> dict[str, str]:
        return {"principal": self.name}

    @cached_property
    def cli(self) -> Client:
        client = Client(self.home)
        profile = {"url": self.api.url, "token": self.api.token, "default_environment": self.environment}
        lines = ['default_profile = "default"', "[profiles.default]"]
        lines += [f"{key} = {json.dumps(value)}" for key, value in profile.items()]
        client.profile_file.parent.mkdir(parents=True)
        client.profile_file.touch(0o600)
        client.profile_file.write_text("\n".join(lines))
        return client


@dataclass(frozen=True)
class Group:
    name: str

    @property
    def subject(self) -> dict[str, str]:
        return {"group": self.name}


class Team:
    """Works in the administrator's default environment. Names are unique, since identities span the instance."""

    def __init__(self, admin: Client) -> None:
        self.admin = admin
        self.environment = admin.environment
        self.api = admin.api
        self.root = self.api.root

    def person(self, *rights: str, on: str = "environment", kind: str = "USER") -> Person:
        name = unique_name("person")
        principal = self.root.call("POST", "/principals", {"name": name, "type": kind})
        token = self.root.call("POST", f"/principals/{name}/tokens", {"name": "test"})["token"]
        api = Api(self.api.url, token).within(self.environment)
        person = Person(name, principal["id"], api, self.environment, self.admin.home / name)
        for right in rights:
            self.grant(person, right, on)
        return person

    def group(self, *members: Person) -> Group:
        group = Group(self.root.call("POST", "/groups", {"name": unique_name("group")})["name"])
        for member in members:
            self.root.call("PUT", f"/groups/{group.name}/members/{member.name}")
        return group

    def securable(self, on: str) -> dict[str, str]:
        """`on` is "instance", "environment", a namespace, or "namespace/table"."""
        if on == "instance":
            return {"kind": "INSTANCE"}
        names = [self.environment] + ([] if on == "environment" else on.split("/"))
        levels = dict(zip(("environment", "namespace", "table"), names, strict=False))
        return {"kind": list(levels)[-1].upper(), **levels}

    def grant(self, who: Person | Group, right: str, on: str = "environment") -> str:
        """Grants a role or an action. Like the two methods after it, it returns the route that `revoke` takes."""
        body = who.subject | {"role" if right in ROLES else "action": right} | self.securable(on)
        return f"/grants/{self.root.call('POST', '/grants', body)['id']}"

    def row_filter(self, who: Person | Group, table: str, expression: str) -> str:
        return f"/row-filters/{self.root.call('POST', '/row-filters', self.policy(who, table, expression))['id']}"

    def mask(self, who: Person | Group, table: str, column: str, expression: str) -> str:
        body = self.policy(who, table, expression) | {"column": column}
        return f"/column-masks/{self.root.call('POST', '/column-masks', body)['id']}"

    def policy(self, who: Person | Group, table: str, expression: str) -> dict[str, str]:
        namespace, _, name = table.rpartition(".")
        place = {"environment": self.environment, "namespace": namespace, "table": name}
        return who.subject | place | {"expression": expression}

    def revoke(self, route: str) -> None:
        self.root.call("DELETE", route)

    def events(self, event_type: str, **filters: str) -> list[Any]:
        """The newest audit events of a type, newest first."""
        parameters = urlencode({"event_type": event_type, "limit": 500, **filters})
        return list(self.root.call("GET", f"/audit-events?{parameters}")["items"])
