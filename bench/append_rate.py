"""1,000 appends of 1,000 rows beside PyIceberg, and eight writers beside one.

PyIceberg runs in a process of its own, with its SQL catalog on SQLite, and times itself after its imports. Lochan gets
each batch as an Arrow stream over HTTP. PyIceberg slows with each append, so it is stopped once it is far behind.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench.measure import Figure, Options, Program, interleaved_medians, require_equal, seconds_of
from harness import Api, Instance, table_path, unique_name

APPENDS, ROWS = 1000, 1000
WRITERS, APPENDS_AT_ONCE = 8, 400
BATCH = f"SELECT range AS id, 'name ' || range AS name, range / 7 AS amount FROM range({ROWS})"
PEER = """
import sqlite3, sys, time  # Before PyArrow loads a C++ library that is too old for this SQLite.
import pyarrow as pa
from pyiceberg.catalog.sql import SqlCatalog
folder, appends, seconds_max = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
rows = pa.ipc.open_file(f"{folder}/batch.arrow").read_all()
catalog = SqlCatalog("peer", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}/peer")
catalog.create_namespace("bronze")
table = catalog.create_table("bronze.t", rows.schema)
started = time.perf_counter()
done = 0
while done < appends and time.perf_counter() - started < seconds_max:
    table.append(rows)
    done += 1
print(time.perf_counter() - started, done, table.current_snapshot().summary["total-records"])
"""


def append_to_new_table(api: Api, batch: Path, appends: int, writers: int) -> None:
    table = f"bronze.{unique_name('t')}"
    api.write(table, f"{BATCH} LIMIT 0")
    with ThreadPoolExecutor(writers) as pool:
        list(pool.map(partial(api.call, "POST", f"{table_path(table)}/data"), [batch.read_bytes()] * appends))
    require_equal("the row counts", api.column(f"SELECT count(*) FROM {table}"), [appends * ROWS])


def run(options: Options) -> list[Figure]:
    batch = options.scratch / "batch.arrow"
    with Instance(options.scratch) as instance:
        instance.client.run("sql", BATCH, "--out", batch)
        append = partial(append_to_new_table, instance.client.api, batch)
        ours = seconds_of(partial(append, APPENDS, 1))
        many, one = interleaved_medians(
            partial(append, APPENDS_AT_ONCE, WRITERS), partial(append, APPENDS_AT_ONCE, 1), 3
        )
    seconds, done, rows = Program(sys.executable, instance.client)(
        "-c", PEER, options.scratch, str(APPENDS), str(15 * ours)
    ).split()
    require_equal("PyIceberg's rows", int(rows), int(done) * ROWS)
    return [
        Figure(
            f"{APPENDS:,} appends of {ROWS:,} rows", ours, f"{int(done):,} in PyIceberg", float(seconds), ratio_max=0.1
        ),
        Figure(f"{APPENDS_AT_ONCE} appends by {WRITERS} writers", many, "By one", one, ratio_max=1),
    ]
