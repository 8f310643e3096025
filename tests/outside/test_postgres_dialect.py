"""Where PostgreSQL answers, the port gives the same answer or an error."""

import os
from collections import Counter
from decimal import Decimal

import pytest

from outside.postgres_answers import Verdict, answer_of, in_c_collation, judge
from outside.random_sql import ZONES, RandomSql, read_signatures, table_statements

EVERYDAY = r"""
SELECT 7 / 2, -7 % 3, 7 / 2.0, 2 ^ 10, 16777217::float, '0.00049'::numeric, 2.5::int, 2.5::float8::int, 1e3,
    0x1F, 1_000;
SELECT 'north-east' ~ 'east', 'a_b' LIKE 'a\_b', 'North' ~* '^n', initcap('north-east'), 'a' || 1 || NULL,
    E'a\tb', U&'\00e9';
SELECT round(avg(price)::numeric, 4), avg(id), sum(id), sum(price * 3), sum(c_float4 * c_float4), max(price / 7)
    FROM samples;
SELECT id FROM samples ORDER BY c_int4 DESC, id;
SELECT c_timestamptz::date, count(*) FROM samples GROUP BY 1 ORDER BY 1;
SELECT date_trunc('day', c_timestamptz), to_char(c_timestamptz, 'Dy DD Mon HH24:MI'), extract(dow FROM c_date)
    FROM samples ORDER BY id;
SELECT to_date('05.05.2031', 'DD.MM.YYYY'), to_timestamp('2031-05-05 14', 'YYYY-MM-DD HH24'), date '2031-05-05' +
    interval '1 day';
SELECT date_bin('15 minutes', timestamp '2031-05-05 14:44', '2001-01-01'), sum(id * interval '7 hours') FROM
    samples;
SELECT json_build_object('n', count(*), 'ids', array_agg(id ORDER BY id)), jsonb_agg(c_text ORDER BY id) FROM
    samples;
SELECT row_to_json(s) FROM (SELECT id, price, c_date FROM samples ORDER BY id) AS s;
SELECT id FROM samples WHERE c_timestamptz IN (SELECT c_timestamp + interval '5 hours' FROM samples UNION SELECT
    date '2023-12-31' + time '19:00') ORDER BY 1;
SELECT id FROM samples WHERE price / 1 IN (SELECT price FROM samples WHERE id < 4) OR price / 3 > ALL (SELECT
    price / 4 FROM samples) ORDER BY 1;
SELECT regr_sxx(id, part), regr_syy(id, part), var_pop(price), var_samp(price), array_agg(DISTINCT part),
    json_agg(DISTINCT c_int4) FROM samples;
SELECT x, to_json(t.*) FROM (VALUES (-1), (0.50), ('NaN')) AS t (x);
SELECT count(DISTINCT x) FROM (VALUES (1.0), (1.00), (2 / 2.0)) AS t (x);
SELECT * FROM generate_series(date '2024-03-09', '2024-03-12', '1 day');
SELECT * FROM (WITH RECURSIVE t (n) AS (SELECT 100.0 UNION ALL SELECT n * 1.05 FROM t WHERE n < 120) SELECT n
    FROM t) AS growth;
SELECT lower(c_text) "C_Text", count(*) FROM samples GROUP BY "C_Text" ORDER BY 1;
SELECT -id AS "ID" FROM samples ORDER BY id;
SELECT DISTINCT ON (id) id / 4 AS "Id" FROM samples ORDER BY id;
SELECT count(b), count(*) FILTER (WHERE b IS NULL), count(*) FILTER (WHERE b IS NOT NULL), json_agg(b ORDER BY
    a.id) FROM samples a LEFT JOIN (SELECT id, c_int4 FROM samples) b ON b.id = a.id + 5;
SELECT sum(DISTINCT price + ('x' || md5(id::varchar))::bit(64)::bigint::decimal(65,0) * 18446744073709551616),
    'xF1'::bit(32)::int AS n FROM samples, generate_series(1, 2);
SELECT CASE 'a  ' WHEN 'a  '::bpchar THEN 1 END;
SELECT jsonb_agg(x), json_object_agg(x, x) FROM (VALUES (1), (2)) AS v (x);
SELECT * FROM (VALUES (1, NULL), (2, NULL)) AS v;
SELECT * FROM unnest(ARRAY[1, 2], ARRAY['a']);
SELECT id / 2, a.id / 2, * FROM (SELECT id FROM samples) a JOIN (SELECT id * 1.0 AS id, part FROM samples) b
    USING (id) ORDER BY id;
SELECT id, a.id, sum(id) / 2, grouping(id) FROM samples a LEFT JOIN (SELECT id::int8 FROM samples) b USING (id)
    GROUP BY 1, a.id HAVING a.id > 2 ORDER BY a.id;
SELECT * FROM (SELECT c_date AS d FROM samples) a JOIN (SELECT c_date::timestamptz AS d FROM samples) b USING (d)
    ORDER BY 1;
SELECT id, count(*), (SELECT id + 1) FROM (VALUES (1), (2)) a (id) FULL JOIN (VALUES (2.5)) b (id) USING (id) RIGHT
    JOIN (VALUES (1), (7)) c (id) USING (id) GROUP BY ROLLUP (c.id), a.id, b.id ORDER BY 1, 2;
SELECT j.* FROM ((VALUES (1, 2)) a (x, "Y") NATURAL JOIN (VALUES (1::int8, 3)) b (x, y)) AS j (k, one, two);
SELECT * FROM (VALUES (1)) a ("X") NATURAL JOIN (VALUES (2)) b (x);
SELECT * FROM (SELECT a.id, b.id, b.* FROM samples a JOIN samples b ON b.id = a.id + 1) s ORDER BY 1;
WITH w AS (SELECT 1 AS n, 2 AS n) SELECT * FROM w UNION ALL SELECT * FROM w;
SELECT (SELECT max("Id") + count(*) FROM samples WHERE id < "Id" GROUP BY part ORDER BY 1 LIMIT 1) FROM (VALUES (3))
    AS v ("Id") GROUP BY "Id";
SELECT (SELECT min(x) FROM (VALUES (5)) a (id), (SELECT id AS x) b) FROM samples ORDER BY 1;
"""


@pytest.fixture
def theirs(postgres, port):
    with in_c_collation(postgres) as opened:
        for statement in table_statements():
            opened.execute(statement)
            port.execute(statement)
        yield opened


def set_zone(zone, *connections):
    for connection in connections:
        connection.execute(f"SET TIME ZONE '{zone}'")


def test_everyday_queries(port, theirs):
    for zone in ZONES[:2]:
        set_zone(zone, port, theirs)
        for query in EVERYDAY.split(";")[:-1]:
            answers = answer_of(port, query), answer_of(theirs, query)
            assert judge(query, *answers) == Verdict.SAME, (query, *answers)


@pytest.mark.usefixtures("theirs")
def test_what_would_differ_is_refused(port):
    set_zone("America/New_York", port)
    for statement in (
        "CREATE TABLE t (j jsonb)",
        "CREATE TABLE t AS SELECT jsonb_build_object('a', 1) AS j",
        "CREATE TABLE t (c char(3))",
        "CREATE TABLE t (at timestamp(0))",
        "CREATE VIEW v AS SELECT jsonb_build_object('a', 1) AS j",
        "CREATE VIEW v AS SELECT c_timestamptz FROM samples UNION SELECT '2031-05-05'",
        'SELECT (SELECT "O".id FROM samples AS o LIMIT 1) FROM samples AS "O"',
        'SELECT "O".id FROM samples AS "O", samples AS o',
        "SELECT (SELECT max((SELECT i.part FROM samples i WHERE i.id = o.id))) FROM samples o",
        "SELECT to_json(s) FROM (SELECT a.id, b.id FROM samples a, samples b) s",
        'DROP TABLE IF EXISTS "Samples"',
        'DROP SCHEMA IF EXISTS "Public" CASCADE',
        'CREATE TABLE IF NOT EXISTS "Samples" (a int)',
        'ALTER TABLE samples DROP COLUMN IF EXISTS "Id"',
        "SELECT * FROM (SELECT c_int8 AS v FROM samples) a JOIN (SELECT c_float4 AS v FROM samples) b USING (v)",
        "SELECT s FROM samples AS s",
        "SELECT ARRAY[[1], [2]]",
    ):
        assert answer_of(port, statement).startswith("0A000"), statement


def test_random_queries(port, theirs):
    maker = RandomSql(read_signatures(theirs), int(os.environ.get("LOCHAN_SQL_SEED", "1")))
    wanted = int(os.environ.get("LOCHAN_SQL_QUERIES", "2500"))
    tally = Counter()
    differences = []
    while tally.total() < wanted:
        if maker.rng.random() < 0.02:
            set_zone(maker.rng.choice(ZONES), port, theirs)
        query = maker.query()
        if isinstance(expected := answer_of(theirs, query), str):
            continue
        answer = answer_of(port, query)
        tally[verdict := judge(query, answer, expected)] += 1
        if verdict == Verdict.DIFFERENT or (verdict == Verdict.REFUSED and answer.startswith("XX")):
            differences.append((query, port.info.parameter_status("TimeZone"), answer, expected))
    print(tally, *differences, sep="\n")
    assert not differences
    assert tally[Verdict.REFUSED] < 0.02 * wanted


@pytest.mark.usefixtures("theirs")
def test_our_own_sql_still_works(port):
    query = """SELECT part, list_sum(list(id)), [n + 1 FOR n IN [1]], {'a': 1}, list_transform([1], x -> x * 2)
        FROM samples WHERE part = 0 GROUP BY ALL"""
    assert port.execute(query).fetchall() == [(0, 30, [2], {"a": 1}, [2])]
    assert port.execute("SELECT * EXCLUDE (b) FROM (SELECT 1 a, 2 b) QUALIFY row_number() OVER () = 1").fetchall() == [
        (1,)
    ]
    assert port.execute("SELECT count(*) FROM samples AT (TIMESTAMP => now())").fetchone() == (14,)


def test_parameters_take_their_types_as_in_postgres(port):
    port.execute("CREATE SCHEMA shop; SET search_path = missing, shop, public")
    port.execute("CREATE TABLE prices (id bigint, amount numeric(5,2))")
    for statement, types, values, rows in [
        (b"INSERT INTO prices VALUES ($1, $2)", [20, 1700], [b"7", b"4.99"], 0),
        (b"SELECT id FROM shop.prices WHERE amount > $1", [1700], [b"4.985"], 1),
        (b"SELECT $2 FROM prices WHERE id = ANY($1) LIMIT $3", [1016, 25, 20], [b"{7,8}", b"x", b"5"], 1),
        (b"UPDATE prices SET amount = amount + $2 WHERE id IN ($1, 3)", [20, 1700], [b"7", b"0.005"], 0),
    ]:
        port.pgconn.prepare(b"", statement)
        described = port.pgconn.describe_prepared(b"")
        assert [described.param_type(place) for place in range(described.nparams)] == types
        result = port.pgconn.exec_prepared(b"", values)
        assert (result.error_message, result.ntuples) == (b"", rows)
    assert port.execute("SELECT amount FROM prices").fetchall() == [(Decimal("5.00"),)]


def test_a_kept_result_is_not_given_in_another_zone(port):
    port.execute(
        "CREATE TABLE t AS SELECT timestamptz '2031-05-05 01:00Z' AS at, n FROM generate_series(1, 600000) AS n"
    )
    query = "SELECT at::date::text, avg(n), sum(n), max(n / 3.0) > 0 FROM t GROUP BY 1"
    for zone, day in [("UTC", "2031-05-05"), ("America/New_York", "2031-05-04")] * 2:
        set_zone(zone, port)
        assert port.execute(query).fetchall() == [(day, Decimal("300000.5"), 180000300000, True)]


def test_a_view_means_what_it_meant_when_it_was_made(port, theirs):
    both = port, theirs
    for connection in both:
        connection.execute("SET TIME ZONE 'America/New_York'; SET DateStyle = 'ISO, DMY'")
        connection.execute("CREATE TABLE parts AS SELECT DISTINCT part::int8 FROM samples")
        connection.execute("""CREATE VIEW v AS SELECT *, '01/02/2031'::date AS day, '2031-05-05' AS label,
            '{2031-05-05}'::timestamptz[] AS days, c_timestamptz > '2023-12-31 19:30' AS is_late,
            (SELECT count(*) FROM parts WHERE part < id) AS n
            FROM (SELECT id, c_timestamptz, part FROM samples) s NATURAL JOIN parts""")
        connection.execute("ALTER TABLE parts ADD COLUMN id int; SET DateStyle = 'ISO, MDY'")
    set_zone("Asia/Tokyo", *both)
    query = "SELECT * FROM v WHERE c_timestamptz > '2023-12-31 19:30' OR id > 5 ORDER BY id"
    answers = answer_of(port, query), answer_of(theirs, query)
    assert judge(query, *answers) == Verdict.SAME, answers


@pytest.mark.parametrize(
    ("change", "back"),
    [
        ("ALTER TABLE t RENAME TO old; CREATE TABLE t (a int)", "DROP TABLE t; ALTER TABLE old RENAME TO t"),
        ("ALTER TABLE t RENAME a TO b; ALTER TABLE t ADD a int", "ALTER TABLE t DROP a; ALTER TABLE t RENAME b TO a"),
    ],
)
def test_a_view_does_not_read_what_took_a_name(port, change, back):
    port.execute("CREATE TABLE t AS SELECT 1 AS a, 2 AS unused; CREATE VIEW v AS SELECT a FROM t")
    port.execute(change)
    assert "renamed since" in answer_of(port, "SELECT * FROM v")
    port.execute(f"{back}; ALTER TABLE t RENAME unused TO other")
    assert port.execute("SELECT * FROM v").fetchall() == [(1,)]
