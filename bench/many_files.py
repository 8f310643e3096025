"""A point query on a table of 10,000 files, beside the same on 10. Each file has 100 rows."""

from functools import partial

from bench.measure import Figure, Options, Program, interleaved_medians, require_equal
from harness import PROGRAMS, Instance

FILE_ROWS, ROUNDS = 100, 101
TABLES = {"bronze.many": 10_000, "bronze.few": 10}


def run(options: Options) -> list[Figure]:
    with Instance(options.scratch) as instance:
        api, lochan = instance.client.api, Program(PROGRAMS / "lochan", instance.client)
        for table, files in TABLES.items():
            rows = f"SELECT range AS id, 'name ' || range AS name FROM range({files * FILE_ROWS})"
            lochan("sql", f"CREATE TABLE {table} PARTITIONED BY (truncate({FILE_ROWS}, id)) AS {rows}")
            require_equal("the file counts", instance.client.table(table)["file_count"], files)
        many, few = (f"SELECT name FROM {table} WHERE id = 567" for table in TABLES)
        require_equal("the rows", api.rows(many), api.rows(few))
        whole = interleaved_medians(partial(lochan, "sql", many), partial(lochan, "sql", few), ROUNDS)
        bare = interleaved_medians(partial(api.rows, many), partial(api.rows, few), ROUNDS)
    return [
        Figure("A point query on 10,000 files", whole[0], "On 10", whole[1], ratio_max=3),
        Figure("The same, bare request", bare[0], "On 10", bare[1], ratio_max=3),
    ]
