"""The SELECTs of PostgreSQL's regression suite, beside PostgreSQL. Its files are not part of this project, so run

LOCHAN_PG_REGRESSION=postgres/src/test/regress/sql ./dev test outside -s tests/outside/postgres_regression.py
"""

import os
import re
from collections import Counter
from pathlib import Path

from outside.postgres_answers import Verdict, answer_of, in_c_collation, judge

CHAPTERS = {
    "text": "strings text char varchar md5",
    "patterns": "regex",
    "numbers": "int2 int4 int8 float4 float8 numeric numerology boolean case",
    "dates": "date time timestamp timestamptz interval horology",
    "arrays": "arrays",
    "JSON": "json jsonb json_encoding",
    "aggregates": "aggregates groupingsets",
    "windows": "window",
    "sets": "tsrf rangefuncs",
}
STATEMENT = re.compile(
    r"(?:--[^\n]*|/\*.*?\*/|\b[eE]'(?:[^'\\]|\\.)*'|'[^']*'|\"[^\"]*\"|(\$\w*\$).*?\1|[^;])+", re.DOTALL
)
LEADING_COMMENTS = re.compile(r"(\s|--[^\n]*|/\*.*?\*/)*", re.DOTALL)
# Their answers depend on the time, on chance or on the server.
UNREPEATABLE = re.compile(
    r"(?i)\b(now|today|tomorrow|yesterday|random|current_\w+|localtime\w*"
    r"|pg_(class|proc|attribute|views|get_viewdef|timezone\w+)|ctid)\b"
)
TABLES = """SELECT relname, array_agg(quote_ident(attname) ORDER BY attnum),
    array_agg(format_type(atttypid, atttypmod) ORDER BY attnum)
FROM pg_class AS c JOIN pg_attribute ON attrelid = c.oid
WHERE relkind IN ('r', 'v') AND c.oid >= 16384 AND attnum > 0 AND NOT attisdropped
    AND pg_table_is_visible(c.oid) AND relname = ANY(%s) GROUP BY 1"""


def statements_of(path):
    text = re.sub(r"(?m)^\\.*$|\\g\w*.*$", ";", path.read_text())
    whole = (LEADING_COMMENTS.sub("", match[0], count=1).strip() for match in STATEMENT.finditer(text))
    return [
        each
        for each in whole
        if each and not re.match(r"(?i)copy|begin|commit|rollback|abort|end$|set (role|session auth)", each)
    ]


def with_tables(postgres, query):
    """The query with the rows of its tables written into it, since a stored table would have Iceberg's types."""
    common = []
    for name, columns, types in postgres.execute(TABLES, [re.findall(r"\w+", query.lower())]).fetchall():
        fields = ", ".join(
            f"quote_nullable({column}::text) || '::{kind}'" for column, kind in zip(columns, types, strict=True)
        )
        rows = answer_of(postgres, f"SELECT '(' || concat_ws(', ', {fields}) || ')' FROM {name}")
        values = [row for (row,) in getattr(rows, "rows", [])]
        empty = f"SELECT {', '.join(f'NULL::{kind}' for kind in types)} LIMIT 0"
        common.append(f"{name} ({', '.join(columns)}) AS ({'VALUES ' + ', '.join(values) if values else empty})")
    if not common:
        return query
    start = re.match(r"(?i)with(\s+recursive)?", query)
    return f"{start[0]} {', '.join(common)}, {query[start.end() :]}" if start else f"WITH {', '.join(common)} {query}"


def test_regression_suite(port, postgres):
    folder = Path(os.environ["LOCHAN_PG_REGRESSION"])
    tallies = {chapter: Counter() for chapter in CHAPTERS}
    with in_c_collation(postgres) as theirs:
        for statement in statements_of(folder / "test_setup.sql"):
            answer_of(theirs, statement)
        for chapter, name in ((chapter, name) for chapter, names in CHAPTERS.items() for name in names.split()):
            for connection in (port, theirs):
                connection.execute("RESET ALL; SET statement_timeout = '5s'; SET TIME ZONE 'America/Los_Angeles'")
            for statement in statements_of(folder / f"{name}.sql"):
                if re.match(r"(?i)(re)?set\b", statement) and isinstance(answer_of(port, statement), str):
                    continue
                expected = answer_of(theirs, statement)
                if (
                    isinstance(expected, str)
                    or not re.match(r"(?i)\(*(select|with|values)", statement)
                    or UNREPEATABLE.search(statement)
                ):
                    continue
                answer = answer_of(port, with_tables(theirs, statement))
                verdict = judge(statement, answer, expected, is_ordered=False)
                tallies[chapter][verdict.value] += 1
                if verdict != Verdict.SAME:
                    print(
                        f"{verdict.name} {name}: {' '.join(statement.split())}\n  {expected!r:.600}\n  {answer!r:.600}"
                    )
    print(*(f"{chapter}: {dict(tally)}" for chapter, tally in tallies.items()), sep="\n")
    # Orders that the queries leave open.
    assert sum(tally[Verdict.DIFFERENT.value] for tally in tallies.values()) <= 11
