"""A dozen queries on TPC-H data, beside the DuckDB shell on the Parquet files of the same tables.

Both sides are timed as whole processes with their default settings, after one run that warms the page cache.
"""

import csv
import re
from functools import partial
from pathlib import Path

from bench.measure import Figure, Options, Program, interleaved_medians, patient_client, require_equal
from harness import PROGRAMS, Client, Instance

ROUNDS = 3


def read_queries() -> dict[str, str]:
    return dict(re.findall(r"^-- (.+)\n([^;]+);", Path(__file__).with_suffix(".sql").read_text(), re.MULTILINE))


def generated_files(options: Options, generator: Program) -> list[Path]:
    folder = options.data / f"tpch-{options.tpch_scale:g}"
    if not folder.exists():
        unfinished = options.scratch / "generated"
        generator("parquet", "--scale-factor", f"{options.tpch_scale:g}", "--output-dir", unfinished)
        unfinished.rename(folder)
    return sorted(folder.glob("*.parquet"))


def data_files(client: Client, name: str) -> list[Path]:
    table = client.table(name)
    files = sorted(Path(table["metadata_location"].removeprefix("file://")).parents[1].rglob("*.parquet"))
    require_equal(f"the numbers of files of {name}", len(files), table["file_count"])
    return files


def create_views(duckdb: Program, database: Path, tables: dict[str, list[Path]]) -> None:
    """Stored views let the shell run the same text, without paying for their creation each time."""
    duckdb(database, "-c", "CREATE SCHEMA bronze")
    for name, files in tables.items():
        paths = ", ".join("'" + str(file).replace("'", "''") + "'" for file in files)
        duckdb(database, "-c", f"CREATE VIEW {name} AS FROM read_parquet([{paths}])")


def run(options: Options) -> list[Figure]:
    figures = []
    database = options.scratch / "peer.duckdb"
    with Instance(options.scratch) as instance:
        client = patient_client(instance)
        lochan, duckdb = Program(PROGRAMS / "lochan", client), Program("duckdb", client)
        tables = {f"bronze.{file.stem}": file for file in generated_files(options, Program("tpchgen-cli", client))}
        for name, file in tables.items():
            client.run("load", file, name)
        create_views(duckdb, database, {name: data_files(client, name) for name in tables})

        for name, query in read_queries().items():
            ours = partial(lochan, "sql", query, "--out", "-", "--format", "csv")
            peer = partial(duckdb, "-readonly", "-csv", database, "-c", query)
            our_rows, peer_rows = (list(csv.reader(side().splitlines())) for side in (ours, peer))
            require_equal(f"the rows of {name!r}", our_rows, peer_rows)
            our_seconds, peer_seconds = interleaved_medians(ours, peer, ROUNDS)
            figures.append(Figure(f"TPC-H {name}", our_seconds, "DuckDB shell", peer_seconds))

    work = f"TPC-H scale {options.tpch_scale:g}, all {len(figures)} queries"
    ours_in_all, peer_in_all = sum(figure.ours for figure in figures), sum(figure.peer for figure in figures)
    return [*figures, Figure(work, ours_in_all, "DuckDB shell", peer_in_all, ratio_max=1.15)]
