"""TPC-H's lineitem in a database, and copying it into the lake."""

import subprocess
from functools import partial
from pathlib import Path

from bench.measure import Program, require_equal
from harness import PROGRAMS, Instance
from harness.databases import Database

STREAMS = 2
COLUMNS = """l_orderkey bigint NOT NULL, l_partkey int, l_suppkey int, l_linenumber int NOT NULL,
    l_quantity decimal(15,2),
l_extendedprice decimal(15,2), l_discount decimal(15,2), l_tax decimal(15,2), l_returnflag char(1),
l_linestatus char(1),
l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct varchar(25), l_shipmode varchar(10),
l_comment varchar(44)"""
SUMMARY = "SELECT count(*), sum(l_extendedprice), max(l_shipdate), sum(length(l_comment)) FROM {}"


def load(database: Database, scale: float, scratch: Path) -> int:
    """Returns the number of rows."""
    generate = ["tpchgen-cli", "csv", "--scale-factor", f"{scale:g}", "--tables", "lineitem", "--stdout"]
    if database.kind == "postgres":
        # Frozen, so that no reader has to write hint bits.
        steps = [
            f"CREATE TABLE lineitem ({COLUMNS})",
            "COPY lineitem FROM STDIN (FORMAT csv, HEADER, FREEZE)",
            "ANALYZE",
        ]
        words = ["--single-transaction", *(f"--command={step}" for step in steps)]
    else:
        fill = (
            "LOAD DATA LOCAL INFILE '/dev/stdin' INTO TABLE lineitem FIELDS TERMINATED BY ',' "
            "OPTIONALLY ENCLOSED BY '\"' IGNORE 1 LINES"
        )
        words = [
            "-e",
            (
                f"CREATE TABLE lineitem ({COLUMNS}, PRIMARY KEY (l_orderkey, l_linenumber)); {fill}; "
                "ANALYZE TABLE lineitem"
            ),
        ]
    with subprocess.Popen(generate, stdout=subprocess.PIPE, cwd=scratch) as rows:
        subprocess.run([*database.client, *words], stdin=rows.stdout, capture_output=True, check=True)
    subprocess.run(["sync"], check=True)
    return int(database.run("SELECT count(*) FROM lineitem")[0][0])


def ingest_call(instance: Instance, database: Database) -> partial[str]:
    lochan = Program(PROGRAMS / "lochan", instance.client)
    return partial(lochan, "ingest", database.url, "--into", "bronze", "--readers", str(STREAMS))


def check_copy(instance: Instance, database: Database) -> None:
    found = [str(value) for value in instance.client.rows(SUMMARY.format("bronze.lineitem"))[0]]
    require_equal("the tables", found, database.run(SUMMARY.format("lineitem"))[0])
