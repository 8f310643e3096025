"""Random macros give what they give in DuckDB, which expands them itself."""

import random

import duckdb

ROWS = "SELECT range::INT AS x, (range * 7 % 5)::INT AS y, nullif(range % 3, 0)::INT AS z FROM range(6)"


def expression(draw, names, macros, depth):
    if depth == 0:
        return draw.choice([*names, str(draw.randrange(-3, 9))])
    a, b = (expression(draw, names, macros, draw.randrange(depth)) for _ in range(2))
    forms = [f"{a} - ({b})", f"({a}) * ({b}) % 7", f"coalesce({a}, {b})", f"CASE WHEN {a} < {b} THEN {a} ELSE 0 END"]
    forms += [f"{{'f': {a}}}.f", f"list_sum(list_transform([1, 2], lambda item: item + ({a})))::INT"]
    return draw.choice(forms + [call for name in macros for call in (f"{name}({a})", f"{name}({a}, y := {b})")])


def test_random_macros(lochan, api, project):
    draw, peer = random.Random(24), duckdb.connect()
    names, definitions = [], []
    for number in range(6):
        definitions.append(
            f"CREATE MACRO m{number}(x, y := {number}) AS ({expression(draw, 'xy', names[-2:], 2)})::INT"
        )
        names.append(f"m{number}")
    columns = ", ".join(f"({expression(draw, 'xyz', names, 2)})::INT AS c{number}" for number in range(150))
    query = f"SELECT x, {columns} FROM ({ROWS})"
    project.write({"macros/all.sql": ";\n".join(definitions), "assets/gold/t.sql": query})
    lochan.run("build", project.folder)
    peer.execute(";".join(definitions))
    assert api.rows("FROM gold.t ORDER BY x") == peer.sql(f"{query} ORDER BY x").fetchall()
