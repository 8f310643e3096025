"""500 tables of 10 rows from PostgreSQL, beside pg_dump of the same database into a file, which it flushes."""

from functools import partial

from bench.measure import Figure, Options, Program, interleaved_medians, require_equal
from harness import PROGRAMS, Instance, databases, unique_name
from harness.syncing import Syncing

TABLES, ROUNDS = 500, 5


def run(options: Options) -> list[Figure]:
    with databases.postgres() as database, Instance(options.scratch, CARE__ENABLED="false") as instance:
        rows = "SELECT i, 'name ' || i, now(), i / 7.0 FROM generate_series(1, 10) AS i"
        columns = "id int PRIMARY KEY, name text, at timestamptz, amount numeric(9,2)"
        database.run(
            "".join(f"CREATE TABLE t{n} ({columns}); INSERT INTO t{n} {rows};" for n in range(TABLES)) + "ANALYZE"
        )
        dump = partial(
            Program(databases.program("pg_dump"), instance.client), "--file", options.scratch / "dump.sql", database.url
        )
        lochan = Program(PROGRAMS / "lochan", instance.client)
        ingest = partial(lochan, "ingest", database.url, "--into")
        first = interleaved_medians(lambda: ingest(unique_name("new")), dump, ROUNDS)
        ingest("bronze")
        require_equal("the tables", len(instance.client.table_names("bronze")), TABLES)
        again = interleaved_medians(partial(ingest, "bronze"), dump, ROUNDS)
        syncing = Syncing(options.scratch / "sync")
        syncing.create(database.entry, "--log_dir", options.scratch)
        folders = interleaved_medians(partial(Program(PROGRAMS / "lochan", syncing.client), "sync"), dump, ROUNDS)
    return [
        Figure(f"{TABLES} tiny tables {where}", ours, "`pg_dump`", peer, ratio_max=3)
        for where, (ours, peer) in (
            ("into new tables", first),
            ("into the same tables again", again),
            ("into folders", folders),
        )
    ]
