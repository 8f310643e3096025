"""Random typed expressions and queries in PostgreSQL's SQL. The signatures come from PostgreSQL's own catalog."""

import random
from collections import defaultdict


def words(text):
    return text.split()


TEXTS = ["", " ", "a", "abc", "ABC", "north-east", "a_b", "a%b", " pad ", "it''s", "a,b,,c", "Straße", "éÉ ñ", "日本語"]
TEXTS += ["12", "-3.50", "hello wORLD x1y", "a\\b", "two\nlines", "aXbXc", "true", "2031-05-05"]
VALUES = {
    "bool": ["true", "false"],
    "int2": ["0", "1", "-1", "7", "12", "-32768", "32767"],
    "int4": ["0", "1", "2", "3", "-1", "-2", "5", "7", "10", "-7", "100", "2024"],
    "int8": ["0", "1", "-3", "42", "16777217", "2147483648", "9007199254740993", "-9223372036854775807"],
    "numeric": words("0 1 2.5 -2.5 0.5 3.5 4.985 0.00049 100.00 -0.001 12345.6789 1e3 99999999999999999999.99 NaN"),
    "float4": ["0", "1.5", "-2.5", "0.1", "16777216", "1e10", "NaN", "Infinity"],
    "float8": ["0", "-0", "1", "0.5", "2.5", "-3.5", "0.1", "1e-7", "123456.789", "1e15", "1e100", "NaN", "-Infinity"],
    "text": TEXTS,
    "varchar": TEXTS[:9],
    "bpchar": ["a", "a  ", "abc", " b "],
    "bytea": ["", "abc", "\\x00ff27", "\\x5c61"],
    "date": [
        "2024-02-29",
        "2031-05-05",
        "1999-12-31",
        "2021-01-03",
        "1969-12-31",
        "2024-03-10",
        "2024-11-03",
        "0044-03-15",
        "infinity",
    ],
    "time": ["00:00", "12:30:45.5", "23:59:59.999999", "07:08:09", "24:00"],
    "timestamp": [
        *("2024-01-31 10:20:30.123456", "2024-03-10 02:30", "2024-11-03 01:30", "1969-12-31 23:59:59.5"),
        *("2000-01-01", "2020-12-31 23:00", "1850-06-01 12:00", "-infinity"),
    ],
    "timestamptz": [
        *("2024-03-10 06:59:59+00", "2024-11-03 05:30+00", "2031-05-05 01:02:03.25+02", "2024-01-01"),
        *("1960-02-29 23:30-08", "2100-07-01 00:00+00"),
    ],
    "interval": [
        *("0", "1 day", "24 hours", "1 month", "30 days", "-1 year 2 months", "1.5 days", "90 minutes"),
        *("1 day -01:02:03.5", "P1Y2M3DT4H", "0.000001 s", "400 days 50 hours"),
    ],
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "00000000-0000-0000-0000-000000000001"],
    "json": ['{"b": 1, "a": [1, 2.50, "x"], "b": null}', '[1, "two", null, {"a": true}]', '"s"', "1e2", "null", "{}"],
    "jsonb": [
        '{"b": 1, "a": {"c": [1, 2]}, "aa": null}',
        '["a", "b", 1.0, [2]]',
        '"a"',
        "1.50",
        "true",
        "[]",
        '{"a":1}',
    ],
    "int4[]": ["{}", "{1,2,3}", "{3,NULL,1,3}", "{7}"],
    "text[]": ["{}", "{a}", "{a,c}", '{"a b",NULL,"",b}', "{a,0}"],
    "numeric[]": ["{1.0,2.50}", "{}", "{NULL,0.1}"],
    "date[]": ["{2024-02-29,1999-12-31}"],
}
STORED = {
    **{name: name for name in words("bool int4 int8 float4 float8 text bytea date time timestamp timestamptz uuid")},
    "numeric": "numeric(28,5)",
    "int4[]": "int4[]",
    "text[]": "text[]",
}
ROWS = 14
NUMBERS = ["int2", "int4", "int8", "numeric", "float4", "float8"]
SORTED = [name for name in VALUES if name != "json"]
ZONES = ["UTC", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe", "Europe/Dublin"]
UNITS = words("""
    microseconds milliseconds second minute hour day week month quarter year decade century millennium
""")
FIELDS = [*UNITS, "dow", "doy", "epoch", "isodow", "isoyear", "julian", "timezone", "timezone_hour"]
REGEXES = [r"east", r"^a", r"(a)(b)?", r"\w+", r"[[:upper:]]", r"a|ab|abc", r"\s*,\s*", r"(?i)B", r"\d+?", r".$", r"x*"]
REGEXES += [r"\mw", r"(.)\1", r"[^a-c]{2,}", r"a(?=b)", r"(\w)(\W|$)"]
MOMENT_FORMATS = [
    "YYYY-MM-DD",
    "HH24:MI:SS.MS",
    "FMDay, FMDDth Month YY",
    "IYYY-IW-ID",
    "Q DDD D J",
    "HH12 am",
    "Mon DY",
]
MOMENT_FORMATS += ['"week" WW W CC', "SSSS US", "TZH:TZM OF", "Y,YYY BC RM"]
NUMBER_FORMATS = ["999", "FM9,999.00", "S0000.9", "999D99MI", "9G999PR", "FM990.999", "999th", "9.99EEEE", "RN", "99V9"]
# What some text arguments must be like to be of any use, by function and place.
HINTS = {
    ("date_trunc", 0): UNITS,
    **{(name, 2): ZONES for name in ("date_trunc", "date_add", "date_subtract")},
    ("make_timestamptz", 6): ZONES,
    ("date_part", 0): FIELDS,
    ("timezone", 0): [*ZONES, "EST", "+03"],
    **{(f"regexp_{name}", 1): REGEXES for name in ["count", "instr", "like", "match", "matches", "replace", "substr"]},
    **{
        (name, 1): REGEXES
        for name in ["regexp_split_to_array", "regexp_split_to_table", "substring", "~", "~*", "!~", "!~*"]
    },
    ("regexp_replace", 2): ["", "X", r"<\1>", r"\&\&"],
    **{(f"regexp_{name}", 2): ["i", "g", "n", "c"] for name in ["like", "match", "matches", "split_to_array"]},
    **{(f"regexp_{name}", 3): ["g", "gi", "i"] for name in ("replace", "count")},
    **{(name, 1): ["a%", r"a\_b", "%", "_b_", "%É%", r"%\%%", "A%C"] for name in ["~~", "~~*", "!~~", "!~~*"]},
    **{(name, 1): ["hex", "base64", "escape"] for name in ("encode", "decode")},
    **{(name, 1): ["UTF8"] for name in ("convert_from", "convert_to")},
    **{(name, 1): ["a", "b", "aa"] for name in ("->", "->>", "?")},
    **{(name, 0): ["2024-02-29", "20310505 1415", "05 Dec 2000", "1/2/03"] for name in ("to_date", "to_timestamp")},
    **{(name, 1): ["YYYY-MM-DD", "YYYYMMDD HH24MI", "DD Mon YYYY", "MM/DD/YY"] for name in ("to_date", "to_timestamp")},
    ("to_number", 0): ["12", "-1,234.5", " 7.25-"],
    ("to_number", 1): ["999", "S9,999.9", "99D99S"],
}
# The chapters on numbers, text, patterns, formatting, dates, arrays and JSON.
FUNCTIONS = words("""
    abs cbrt ceil ceiling degrees div erf erfc exp factorial floor gamma gcd lcm lgamma ln log log10 min_scale mod
    pi power radians round scale sign sqrt trim_scale trunc width_bucket acos acosd asin asind atan atand atan2
    atan2d cos cosd cot cotd sin sind tan tand sinh cosh tanh asinh acosh atanh ascii bit_length btrim char_length
    chr initcap left length lower lpad ltrim md5 octet_length quote_ident quote_literal quote_nullable repeat
    replace reverse right rpad rtrim split_part starts_with string_to_array strpos substr substring to_hex to_bin
    to_oct translate upper casefold encode decode convert_from convert_to sha256 sha512 get_byte set_byte crc32
    regexp_count regexp_instr regexp_like regexp_match regexp_replace regexp_split_to_array regexp_substr to_char
    to_date to_number to_timestamp age date_add date_bin date_part date_subtract date_trunc isfinite justify_days
    justify_hours justify_interval make_date make_interval make_time make_timestamp make_timestamptz timezone
    array_append array_cat array_dims array_length array_lower array_ndims array_position array_positions
    array_prepend array_remove array_replace array_reverse array_sort array_to_string array_upper cardinality
    trim_array to_json to_jsonb array_to_json json_array_length jsonb_array_length json_typeof jsonb_typeof
    json_strip_nulls jsonb_strip_nulls jsonb_set jsonb_insert jsonb_pretty json_object jsonb_object
""")
SET_FUNCTIONS = words("""
    generate_series generate_subscripts unnest regexp_matches regexp_split_to_table string_to_table
    json_array_elements jsonb_array_elements json_array_elements_text jsonb_array_elements_text json_object_keys
    jsonb_object_keys
""")
AGGREGATES = words("""
    count sum avg min max bool_and bool_or every bit_and bit_or bit_xor stddev stddev_pop stddev_samp variance
    var_pop var_samp corr covar_pop covar_samp regr_slope regr_intercept regr_count regr_r2 regr_avgx regr_sxy
    array_agg string_agg json_agg jsonb_agg json_object_agg jsonb_object_agg
""")
OPERATORS = words("""
    + - * / % ^ |/ ||/ @ & | # ~ << >> || = <> < <= > >= ~* !~ !~* ~~ ~~* !~~ !~~* ^@ @> <@ && -> ->> #> #>> ? ?| ?&
    #-
""")
# Large arguments only make these slow.
SMALL = {"repeat", "lpad", "rpad", "factorial", "generate_series", "power", "^", "exp", "round", "trunc"}
SIGNATURES = """
SELECT proname, CASE WHEN prokind = 'a' THEN 'aggregate' WHEN proretset THEN 'set' ELSE 'function' END, prorettype,
       proargtypes::oid[], pronargdefaults
FROM pg_proc WHERE proname = ANY(%s) AND provariadic = 0 AND (proname, pronargs) <> ('age', 1)
UNION ALL
SELECT oprname, 'operator', oprresult, array_remove(ARRAY[oprleft, oprright], 0::oid), 0
FROM pg_operator WHERE oprname = ANY(%s)
ORDER BY 1, 2, 3, 4"""


def column_of(kind):
    return "c_" + kind.replace("[]", "s")


def family_of(kind):
    """The types that mix with it, each of which can be cast to the later ones without asking."""
    families = (NUMBERS, ["date", "timestamp", "timestamptz"], ["text", "varchar", "bpchar"])
    return next((each for each in families if kind in each), [kind])


def table_statements():
    rng = random.Random(0)

    def value(kind):
        choices = [each for each in VALUES[kind] if "infinity" not in each and (kind, each) != ("numeric", "NaN")]
        choices = [each for each in choices if each != "24:00"]
        return "NULL" if rng.random() < 0.15 else f"'{rng.choice(choices)}'"

    columns = ", ".join(f"{column_of(kind)} {stored}" for kind, stored in STORED.items())
    rows = (
        f"({row}, {row % 3}, {row * 7 % 10}.{row * 37 % 100}, {', '.join(map(value, STORED))})" for row in range(ROWS)
    )
    return [
        f"CREATE TABLE samples (id int, part int, price numeric(5,2), {columns})",
        f"INSERT INTO samples VALUES {', '.join(rows)}",
    ]


def read_signatures(postgres):
    """By manner and result type, each function's or operator's name and argument types."""
    names = {
        oid: name[1:] + "[]" if name[0] == "_" else name
        for oid, name in postgres.execute("SELECT oid, typname FROM pg_type")
    }
    found = defaultdict(lambda: defaultdict(list))
    for name, manner, result, arguments, defaults in postgres.execute(
        SIGNATURES, [FUNCTIONS + SET_FUNCTIONS + AGGREGATES, OPERATORS]
    ):
        declared = [names[result], *(names[each] for each in arguments)]
        if any(each.endswith(("range", "enum")) for each in declared):
            continue
        for element in VALUES if any(each.startswith("any") for each in declared) else [""]:
            is_array = element.endswith("[]")
            kinds = [
                each
                if not each.startswith("any")
                else element + "[]"
                if each.endswith("array") and "nonarray" not in each
                else ""
                if is_array and "nonarray" in each
                else element
                for each in declared
            ]
            if all(each in VALUES for each in kinds):
                for left_out in range(defaults + 1):
                    found[manner, kinds[0]][name].append(kinds[1 : len(kinds) - left_out])
    return found


class RandomSql:
    def __init__(self, signatures, seed):
        self.signatures = signatures
        self.rng = random.Random(seed)
        self.has_columns = False

    def pick(self, *choices):
        return self.rng.choice(choices)

    def kind(self, among=VALUES):
        return self.rng.choice([*among, "int4", "numeric", "numeric", "text", "float8", "timestamptz"])

    def literal(self, kind):
        value = self.rng.choice(VALUES[kind])
        chance = self.rng.random()
        if chance < 0.03:
            return f"NULL::{kind}"
        if chance < 0.6 and kind in {"int4", "numeric", "bool"} and value != "NaN":
            return f"({value})" if value[0] == "-" else value
        return f"'{value}'" if chance < 0.15 else f"'{value}'::{kind}"

    def call(self, manner, kind, depth):
        by_name = self.signatures.get((manner, kind))
        if not by_name:
            return None
        name = self.rng.choice(list(by_name))
        kinds = self.rng.choice(by_name[name])
        arguments = [self.argument(name, place, kinds, depth) for place in range(len(kinds))]
        if manner == "operator":
            return f"({' '.join([*arguments[:-1], name, arguments[-1]])})"
        if manner == "aggregate" and arguments and (name.endswith("_agg") or "float8" in kinds):
            arguments[-1] += " ORDER BY id"
        return f"{name}({', '.join(arguments) or ('*' if name == 'count' else '')})"

    def argument(self, name, place, kinds, depth):
        kind = kinds[place]
        hints = HINTS.get((name, place))
        if name == "to_char" and place == 1:
            hints = MOMENT_FORMATS if kinds[0].startswith(("time", "interval")) else NUMBER_FORMATS
        if hints and kind == "text":
            return f"'{self.rng.choice(hints)}'"
        if name == "generate_series" and kind != "interval":
            return (
                f"'2024-03-{self.pick(8, 11, 30)}'::{kind}" if "time" in kind else f"{self.pick(1, 2, 7, -2.5)}::{kind}"
            )
        if name == "generate_series":
            return f"interval '{self.pick('1 day', '13 hours', '-1 week', '1 month')}'"
        if name in SMALL and (place > 0 or len(kinds) == 1) and kind.startswith(("int", "numeric")):
            return f"({self.pick(0, 1, 2, 3, 7, -1, -2, 0.5)})::{kind}"
        return self.expression(kind, depth - 1)

    def expression(self, kind, depth):
        chance = self.rng.random()
        if depth <= 0 or chance < 0.1:
            if self.has_columns and kind in STORED and self.rng.random() < 0.7:
                return self.pick(column_of(kind), {"numeric": "price", "int4": "id"}.get(kind, column_of(kind)))
            return self.literal(kind)
        made = self.call("function" if chance < 0.5 else "operator", kind, depth) if chance < 0.75 else None
        return made or self.form(kind, depth - 1)

    def form(self, kind, depth):
        def of(wanted=kind):
            return self.expression(wanted, depth)

        other = self.kind(SORTED)
        family = family_of(kind)
        near = self.rng.choice(family[: family.index(kind) + 1])
        moment = self.pick("timestamp", "timestamptz", "date", "interval", "time")
        forms = [
            lambda: f"CAST({of(self.rng.choice(family))} AS {kind})",
            lambda: f"({of(self.kind() if kind == 'text' else kind)})::text::{kind}",
            lambda: f"CASE WHEN {of('bool')} THEN {of()} ELSE {of(near)} END",
            lambda: f"CASE {of(self.rng.choice(family_of(other)))} WHEN {of(other)} THEN {of()} END",
            lambda: f"{self.pick('coalesce', 'nullif', 'least', 'greatest')}({of()}, {of(near)})",
        ]
        own = {
            "bool": [
                lambda: (
                    f"({of(other)} {self.pick('', 'NOT')} BETWEEN {self.pick('', 'SYMMETRIC')} "
                    f"{of(other)} AND {of(other)})"
                ),
                lambda: (
                    f"({of(other)} {self.pick('', 'NOT')} IN ({of(other)}, {of(self.rng.choice(family_of(other)))}))"
                ),
                lambda: (
                    f"({of(self.pick(*NUMBERS))} {self.pick('=', '<', 'IS DISTINCT FROM')} {of(self.pick(*NUMBERS))})"
                ),
                lambda: f"({of(other)} IS {self.pick('', 'NOT')} NULL)",
                lambda: (
                    f"({self.pick('', 'NOT')} {of()} {self.pick('AND', 'OR')} {of()} "
                    f"IS NOT {self.pick('TRUE', 'FALSE', 'UNKNOWN')})"
                ),
                lambda: f"({of('int4')} {self.pick('= ANY', '<> ALL', '< ANY')} ({of('int4[]')}))",
                lambda: f"({of('text')} SIMILAR TO '{self.pick('%(a|b)%', '_b?c*', '[a-z]+-%')}')",
                lambda: f"({of('text')} {self.pick('LIKE', 'NOT ILIKE')} 'a#_%' ESCAPE '#')",
                lambda: f"(({of(other)}, {of('int4')}) {self.pick('<', '=', '>=')} ({of(other)}, {of('int4')}))",
                lambda: f"(({of('date')}, {of('date')}) OVERLAPS ({of('date')}, {of('interval')}))",
            ],
            "text": [
                lambda: f"{self.pick('concat', 'concat_ws')}({of()}, {of(other)}, {of(self.kind())})",
                lambda: f"format('%s|%L|%5s|%I', {of(other)}, {of(other)}, {of()}, {of()})",
                lambda: f"trim({self.pick('both', 'leading', 'trailing')} {of()} FROM {of()})",
                lambda: f"substring({of()} FROM {of('int4')} FOR {of('int4')})",
                lambda: f"overlay({of()} PLACING {of()} FROM {of('int4')})",
                lambda: f"({of('text[]')})[{of('int4')}]",
            ],
            "varchar": [lambda: f"({of('text')})::varchar(3)"],
            "bpchar": [lambda: f"({of('text')})::char(4)"],
            "int4": [lambda: f"position({of('text')} IN {of('text')})", lambda: f"({of('int4[]')})[{of()}]"],
            "numeric": [
                lambda: f"extract({self.rng.choice(FIELDS)} FROM {of(moment)})",
                lambda: f"({of(self.pick(*NUMBERS))})::numeric({self.pick('10, 2', '30, 10', '6', '5, -2')})",
            ],
            "date": [lambda: f"date({of('timestamptz')})"],
            "time": [lambda: f"({of(moment)})::time({self.pick(0, 3)})"],
            "timestamp": [lambda: f"({of('timestamptz')} AT TIME ZONE '{self.rng.choice(ZONES)}')"],
            "timestamptz": [lambda: f"({of('timestamp')} AT TIME ZONE '{self.rng.choice(ZONES)}')"],
            "json": [
                lambda: f"json_build_object('a', {of(other)}, {of('text')}, {of(self.kind())})",
                lambda: f"row_to_json(ROW({of(other)}, 1))",
            ],
            "jsonb": [lambda: f"jsonb_build_array({of(other)}, {of(self.kind())})", lambda: f"({of()})['a']"],
        }.get(kind, [])
        if kind.endswith("[]"):
            own = [lambda: f"ARRAY[{of(kind[:-2])}, {of(kind[:-2])}]", lambda: f"({of()})[{of('int4')}:{of('int4')}]"]
        return self.rng.choice(forms + own + own)()

    def total(self):
        while not (made := self.call("aggregate", self.kind(), self.pick(1, 1, 2))):
            pass
        return made

    def grouping(self):
        kind = self.kind(SORTED)
        ordered = f"WITHIN GROUP (ORDER BY {self.expression(self.pick('int4', 'numeric', 'float8'), 1)})"
        total = self.pick(
            *(self.total() for _ in range(4)),
            f"{self.total()} FILTER (WHERE {self.expression('bool', 1)})",
            f"cardinality(array_agg(DISTINCT {self.expression(self.pick(*NUMBERS), 1)})), "
            f"string_agg(DISTINCT {self.expression('text', 1)}, ',')",
            f"count(DISTINCT {self.expression(kind, 1)})",
            f"percentile_{self.pick('cont', 'disc')}({self.pick(0, 0.25, 0.5, 0.9)}) {ordered}",
        )
        groups = self.pick("part", "ROLLUP (part)", "part, c_bool")
        # Two aggregates over the same values must not be taken for one.
        if total.startswith(("var", "stddev")):
            total += f", {self.pick('var_pop', 'stddev_samp')}{total[total.index('(') :]}"
        order = "1 DESC, c_bool" if "bool" in groups else "1 DESC"
        return f"SELECT part, {total} FROM samples GROUP BY {groups} ORDER BY {order}"

    def window(self):
        value = self.expression(self.kind(), 1)
        order = f"{self.expression(self.kind(SORTED), 1)} {self.pick('', 'DESC', 'NULLS FIRST')}"
        ranking = self.pick("rank()", "dense_rank()", "percent_rank()", "cume_dist()", "count(*)")
        call = self.pick(
            *(self.total().replace(" ORDER BY id", "") for _ in range(3)),
            f"{self.pick('lag', 'lead', 'nth_value')}({value}, 2)",
            f"{self.pick('first_value', 'last_value', 'lag')}({value})",
            "ntile(3)",
            "row_number()",
        )
        frame = self.pick(
            "", "ROWS 2 PRECEDING", "ROWS BETWEEN 1 FOLLOWING AND 3 FOLLOWING", "GROUPS 1 PRECEDING EXCLUDE CURRENT ROW"
        )
        window = f"PARTITION BY part ORDER BY {order}, id {frame}"
        return f"SELECT {ranking} OVER (ORDER BY {order}), {call} OVER ({window}) FROM samples ORDER BY id"

    def set_of_rows(self):
        while not (made := self.call("set", self.kind(), 1)):
            pass
        return self.pick(
            f"SELECT id, n, v FROM samples, {made} WITH ORDINALITY AS s (v, n) ORDER BY id, n",
            f"SELECT {made} FROM samples WHERE id = {self.rng.randrange(ROWS)}",
        )

    def shaped(self):
        kind = self.kind(SORTED)
        first, second = self.expression(kind, 1), self.expression(self.rng.choice([kind, *family_of(kind)]), 1)
        # Of equal values that are spelled differently, either may be kept, so these count them.
        combined = (
            f"SELECT {first} FROM samples {self.pick('UNION', 'INTERSECT', 'EXCEPT ALL')} SELECT {second} FROM samples"
        )
        mixed = [self.expression(self.pick("int4", "numeric", "numeric", "float8"), 1) for _ in range(2)]
        return self.pick(
            f"SELECT id FROM samples ORDER BY {first} {self.pick('', 'DESC')}, id LIMIT 9 OFFSET 1",
            f"SELECT count(*) FROM ({combined}) AS both_sides",
            f"SELECT id, {mixed[0]} FROM samples UNION ALL SELECT -1 - id, {mixed[1]} FROM samples ORDER BY 1",
            f"SELECT v FROM (VALUES (1, {self.literal(kind)}), "
            f"(2, {self.literal(self.rng.choice(family_of(kind)))})) AS t (n, v) ORDER BY n",
            f"SELECT v FROM samples, LATERAL (VALUES (1, price / 4), (2, c_numeric), "
            f"(3, {self.literal('numeric')})) AS t (n, v) ORDER BY id, n",
            f"SELECT min(id), count(*) FROM samples GROUP BY {first} ORDER BY 1",
            f"SELECT id FROM samples WHERE {first} {self.pick('IN', 'NOT IN', '> ALL')} "
            f"(SELECT {second} FROM samples WHERE id < 5) ORDER BY id",
            f"WITH a AS (SELECT id, {first} AS v FROM samples), b AS (SELECT id, {second} AS v FROM samples) "
            f"SELECT a.id, b.id FROM a {self.pick('', 'LEFT', 'FULL')} JOIN b "
            f"{self.pick('USING (v)', 'ON a.v = b.v')} ORDER BY 1, 2",
            f"SELECT DISTINCT ON (part) part, {first} FROM samples ORDER BY part, id DESC",
            f"SELECT (SELECT {first} FROM samples WHERE id = o.id + 1) FROM samples AS o ORDER BY id",
        )

    def query(self):
        chance = self.rng.random()
        self.has_columns = chance > 0.35
        if chance < 0.65:
            value = self.expression(self.kind(), self.pick(1, 1, 2, 2, 3))
            return f"SELECT {value}" + (
                f" FROM samples WHERE id % 4 = {self.rng.randrange(4)} ORDER BY id" if self.has_columns else ""
            )
        if chance < 0.72:
            return f"SELECT id FROM samples WHERE {self.expression('bool', 2)} ORDER BY id"
        return self.pick(self.grouping, self.grouping, self.window, self.set_of_rows, self.shaped, self.shaped)()
