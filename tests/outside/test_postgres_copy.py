"""COPY on the PostgreSQL port, beside PostgreSQL's."""

import psycopg
import pytest
from psycopg import errors

from outside.postgres_answers import answer_of, in_c_collation
from outside.random_sql import table_statements

FORMATS = [
    "",
    "BINARY",
    "(FORMAT csv, HEADER)",
    "(FORMAT text, DELIMITER '|', NULL 'nil', HEADER true)",
    "WITH CSV DELIMITER AS ';' QUOTE '''' ESCAPE '\\' NULL 'a'",
]


def copied_out(connection, statement):
    with connection.cursor() as cursor:
        with cursor.copy(statement) as rows:
            content = b"".join(rows)
        return content, cursor.rowcount


def copy_in(connection, statement, content, piece_bytes=7):
    with connection.cursor() as cursor:
        with cursor.copy(statement) as rows:
            for start in range(0, len(content), piece_bytes):
                rows.write(content[start : start + piece_bytes])
        return cursor.rowcount


@pytest.fixture
def theirs(postgres):
    with in_c_collation(postgres) as opened:
        yield opened


def test_rows_go_out_and_in_as_with_postgres(port, theirs):
    for statement in table_statements():
        port.execute(statement)
        theirs.execute(statement)
    everything = "SELECT * FROM samples ORDER BY id"
    for options in FORMATS:
        statement = f"COPY ({everything}) TO STDOUT {options}"
        content, count = copied_out(theirs, statement)
        assert copied_out(port, statement) == (content, count)
        port.execute("TRUNCATE samples")
        assert copy_in(port, f"COPY samples FROM STDIN {options}", content) == count
        assert answer_of(port, everything) == answer_of(theirs, everything)
    statement = "COPY samples (c_text, id) TO STDOUT (FORMAT csv, FORCE_QUOTE *)"
    assert copied_out(port, statement) == copied_out(theirs, statement)


@pytest.mark.parametrize(
    ("options", "content"),
    [
        ("", b"a\\tb\\x41\\101\t1\r\n\\N\t 2 \r\n\\.\r\n"),
        ("CSV", b'"two\nlines, ""quoted""",1\n"",\n,"3"'),
        ("(FORMAT csv, HEADER match, FORCE_NOT_NULL (word), FORCE_NULL (n))", b'word,n\n,""\n'),
        ("CSV", b""),
    ],
)
def test_rows_as_others_write_them(port, theirs, options, content):
    for connection in (port, theirs):
        connection.execute("CREATE TABLE t (n int, word text, absent date)")
        copy_in(connection, f"COPY t (word, n) FROM STDIN {options}", content)
    assert answer_of(port, "SELECT * FROM t ORDER BY 1, 2") == answer_of(theirs, "SELECT * FROM t ORDER BY 1, 2")


def test_a_large_copy_keeps_its_rows_whole(port):
    port.execute("CREATE TABLE t (n int, word text)")
    content = "".join(f'{n},"line\n{n}"\n' for n in range(400_000)).encode()
    assert copy_in(port, "COPY t FROM STDIN CSV", content, 100_000) == 400_000
    assert port.execute("SELECT count(DISTINCT n) FROM t WHERE word = E'line\\n' || n").fetchone() == (400_000,)


def test_a_copy_that_fails_leaves_nothing(port, instance):
    port.execute("CREATE TABLE t (n int NOT NULL, word text)")
    for content, cause in [
        (b"x\ta", "integer"),
        (b"1", "word"),
        (b"1\ta\tb", "extra"),
        (b"1\t\xff", "UTF"),
        (b"\\N\ta", "NULL"),
    ]:
        with pytest.raises(psycopg.Error, match=cause):
            copy_in(port, "COPY t FROM STDIN", b"1\tfine\n" + content)
    with pytest.raises(errors.UndefinedTable):
        copy_in(port, "COPY none FROM STDIN", b"1")
    port.pgconn.exec_(b"COPY t FROM STDIN")
    port.pgconn.put_copy_data(b"1\tfine\n")
    port.pgconn.put_copy_end(b"a change of mind")
    assert b"change of mind" in port.pgconn.get_result().error_message
    assert port.pgconn.get_result() is None
    with port.transaction(force_rollback=True):
        assert copy_in(port, "COPY t FROM STDIN", b"1\tfine\n") == 1
    assert port.execute("SELECT count(*) FROM t").fetchone() == (0,)
    assert not list(instance.data.glob("scratch/transient/upload-*"))
