"""Sends one statement to PostgreSQL and to Lochan, and says how their answers differ."""

import re
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum

import psycopg

NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[+-]?\d+)?)")
# In PostgreSQL too, the order of rows decides a total of floats, and which of 1.0 and 1.00 is the least.
MAY_BE_ROUNDED = re.compile(r"/|\b(avg|sum|stddev|var_|variance|corr|covar|regr|percentile|min\(|max\()")


class Verdict(Enum):
    SAME = "same"
    REFUSED = "refused"
    DIFFERENT = "different"
    UNANSWERED = "refused by PostgreSQL"


@dataclass(frozen=True)
class Answer:
    columns: list[tuple[bytes, int]]
    rows: list[tuple[str | None, ...]]


def in_c_collation(postgres):
    """A connection to a new database that sorts by code point, and knows the case of all letters."""
    name = f"{postgres.name}_c"
    postgres.run(
        f"CREATE DATABASE {name} TEMPLATE template0 ENCODING UTF8 LOCALE_PROVIDER builtin BUILTIN_LOCALE 'C.UTF-8'"
    )
    return psycopg.connect(
        postgres.url, dbname=name, autocommit=True, options="-c timezone=UTC -c statement_timeout=5s"
    )


def answer_of(connection, sql):
    """The rows as they are sent, or the error's text."""
    result = connection.pgconn.exec_(sql.encode())
    if result.error_message:
        assert connection.pgconn.status == psycopg.pq.ConnStatus.OK, (sql, result.error_message)
        return f"{result.error_field(psycopg.pq.DiagnosticField.SQLSTATE).decode()} {result.error_message.decode()}"
    places = range(result.nfields)
    values = ([result.get_value(row, place) for place in places] for row in range(result.ntuples))
    return Answer(
        [(result.fname(place), result.ftype(place)) for place in places],
        [tuple(None if value is None else value.decode() for value in row) for row in values],
    )


def agrees_to_15_digits(ours, theirs):
    if ours is None or theirs is None:
        return ours == theirs
    mine, other = NUMBER.split(ours), NUMBER.split(theirs)
    pairs = zip(map(Decimal, mine[1::2]), map(Decimal, other[1::2]), strict=True)
    return mine[::2] == other[::2] and all(abs(a - b) <= abs(b) * Decimal("1e-14") for a, b in pairs)


def judge(sql, ours, theirs, *, is_ordered=True):
    if isinstance(theirs, str):
        return Verdict.UNANSWERED
    if isinstance(ours, str):
        return Verdict.REFUSED
    mine, other = (answer.rows if is_ordered else sorted(answer.rows, key=repr) for answer in (ours, theirs))
    if ours.columns != theirs.columns or len(mine) != len(other):
        return Verdict.DIFFERENT
    pairs = [pair for rows in zip(mine, other, strict=True) for pair in zip(*rows, strict=True) if pair[0] != pair[1]]
    is_same = not pairs or (MAY_BE_ROUNDED.search(sql) and all(agrees_to_15_digits(*pair) for pair in pairs))
    return Verdict.SAME if is_same else Verdict.DIFFERENT
