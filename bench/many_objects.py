"""A small query and `search` among 10,000 tables, 1,000 principals and 50,000 grants.

The caller is no administrator: they read through grants on single tables, of their own and of a group. The empty
instance has only that caller and the table of the query. The targets are for whole processes; the figures for the bare
request leave out the client's start, which is the same on both sides.
"""

import json
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from urllib.parse import urlsplit

from bench.measure import Figure, Options, Program, interleaved_medians, require_equal
from harness import PROGRAMS, Instance, Person, Team

TABLES = 10_000
PRINCIPALS = 1_000
GRANTS = 50_000
NAMESPACES = 100
COLUMNS = 12
ROUNDS = 200
QUERY = "SELECT count(*) AS lines, sum(amount)::BIGINT AS total FROM bronze.sales WHERE id < 100"
WORDS = ("order", "customer", "invoice", "shipment", "product", "payment", "visit", "ticket", "stock", "refund")
# A name that one table has, a word that many tables and columns have, and a miss, which nothing can cut short.
SEARCHES = {"one name": "sales", "a common word": "invoice", "no match": "zebra"}

type Request = tuple[str, dict[str, object]]


def add_caller(instance: Instance) -> Person:
    team = Team(instance.client)
    team.api.write("bronze.sales", "SELECT range AS id, range * 3 AS amount FROM range(1000)")
    caller = team.person("READ_ENVIRONMENT", "SUBMIT_QUERY")
    team.grant(caller, "READ_TABLE", "bronze/sales")
    return caller


def crowd(caller: Person) -> Iterator[Request]:
    chance = random.Random(1)
    for number in range(NAMESPACES):
        yield "/environments/dev/namespaces", {"path": f"area{number}"}
    tables = [(f"area{n % NAMESPACES}", f"{chance.choice(WORDS)}_{chance.choice(WORDS)}_{n}") for n in range(TABLES)]
    for namespace, name in tables:
        schema = [{"name": f"{chance.choice(WORDS)}_{number}", "type": "long"} for number in range(COLUMNS)]
        yield f"/environments/dev/namespaces/{namespace}/tables", {"name": name, "schema": schema}
    names = [f"user{number}" for number in range(PRINCIPALS - 1)]
    for name in names:
        yield "/principals", {"name": name, "type": "USER"}
    subjects = [caller.subject, {"group": "staff"}, *({"principal": name} for name in names)]
    for pair in chance.sample(range(len(subjects) * TABLES), GRANTS):
        namespace, name = tables[pair % TABLES]
        table = {"kind": "TABLE", "environment": "dev", "namespace": namespace, "table": name}
        yield "/grants", {**subjects[pair // TABLES], "role": "VIEWER", **table}


def post_all(instance: Instance, requests: Iterable[Request]) -> None:
    """On one connection, since one for each would use up the ports."""
    headers = {"Authorization": f"Bearer {instance.token}", "Content-Type": "application/json"}
    with closing(HTTPConnection(urlsplit(instance.url).netloc)) as connection:
        for route, body in requests:
            connection.request("POST", f"/api/v1{route}", json.dumps(body).encode(), headers)
            response = connection.getresponse()
            answer = response.read()
            require_equal(f"the statuses of POST {route} ({answer.decode()})", response.status, 201)


def whole_process(caller: Person, *words: str) -> Callable[[], object]:
    return partial(Program(PROGRAMS / "lochan", caller.cli), *words)


def run(options: Options) -> list[Figure]:
    with Instance(options.scratch / "full") as full, Instance(options.scratch / "empty") as empty:
        caller, loner = add_caller(full), add_caller(empty)
        full.api.call("POST", "/groups", {"name": "staff"})
        full.api.call("PUT", f"/groups/staff/members/{caller.name}")
        post_all(full, crowd(caller))
        require_equal("the answers", caller.api.rows(QUERY), loner.api.rows(QUERY))
        hits = [bool(caller.api.call("GET", f"/search?q={text}")["results"]) for text in SEARCHES.values()]
        require_equal("the searches that find something", hits, [True, True, False])

        def figure(
            work: str, ours: Callable[[], object], name: str, peer: Callable[[], object], most: float | None
        ) -> Figure:
            our_seconds, peer_seconds = interleaved_medians(ours, peer, ROUNDS)
            return Figure(work, our_seconds, name, peer_seconds, ratio_max=most)

        work = f"A small query among {TABLES:,} tables and {GRANTS:,} grants"
        query, request = whole_process(caller, "sql", QUERY), partial(caller.api.query, QUERY)
        figures = [
            figure(work, query, "An empty instance", whole_process(loner, "sql", QUERY), 1.2),
            figure("The same, bare request", request, "An empty instance", partial(loner.api.query, QUERY), None),
        ]
        for name, text in SEARCHES.items():
            search = partial(caller.api.call, "GET", f"/search?q={text}")
            figures.append(figure(f"`search`: {name}", whole_process(caller, "search", text), "That query", query, 5))
            figures.append(figure("The same, bare request", search, "That query", request, None))
    return figures
