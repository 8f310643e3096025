import argparse
import os
import sys
import tempfile
from pathlib import Path

from bench import (
    append_rate,
    appends,
    assets,
    branches,
    capture,
    commits,
    dbt_project,
    ingest,
    ingest_peers,
    inheritance,
    load,
    load_memory,
    many_files,
    many_objects,
    merges,
    policies,
    postgres_clients,
    postgres_copy,
    publishing,
    python_work,
    queue_load,
    refresh,
    refresh_reach,
    refresh_suite,
    repeats,
    results,
    soak,
    startup,
    tiny_tables,
    tpch,
    wide_tables,
)
from bench.measure import Figure, Options, describe_machine, markdown_table

BENCHMARKS = {
    "startup": startup,
    "tpch": tpch,
    "repeats": repeats,
    "results": results,
    "assets": assets,
    "dbt": dbt_project,
    "branches": branches,
    "appends": appends,
    "commits": commits,
    "load": load,
    "load_memory": load_memory,
    "many_objects": many_objects,
    "policies": policies,
    "inheritance": inheritance,
    "append_rate": append_rate,
    "many_files": many_files,
    "merges": merges,
    "refresh": refresh,
    "refresh_reach": refresh_reach,
    "refresh_suite": refresh_suite,
    "postgres_clients": postgres_clients,
    "postgres_copy": postgres_copy,
    "publishing": publishing,
    "ingest": ingest,
    "capture": capture,
    "soak": soak,
    "ingest_peers": ingest_peers,
    "python": python_work,
    "queue_load": queue_load,
    "tiny_tables": tiny_tables,
    "wide_tables": wide_tables,
}


def main() -> int:
    summaries = (f"  {name:<12} {str(module.__doc__).splitlines()[0]}" for name, module in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description="Prints medians as a Markdown table. The exit code is 1 if a target is missed.",
        epilog="benchmarks:\n" + "\n".join(summaries),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("name", nargs="?", choices=BENCHMARKS, metavar="NAME", help="one benchmark; all by default")
    parser.add_argument("--scale", type=float, default=10, help="the TPC-H scale factor (default: 10)")
    parser.add_argument("--gigabytes", type=float, default=10, help="the size of the larger CSV file (default: 10)")
    parser.add_argument(
        "--rounds", type=int, default=3, help="how often data is loaded, copied or changed (default: 3)"
    )
    parser.add_argument("--minutes", type=float, default=30, help="how long the soak lasts (default: 30)")
    arguments = parser.parse_args()

    data = Path(os.environ["LOCHAN_BENCH_DATA"])
    data.mkdir(parents=True, exist_ok=True)
    machine = describe_machine()
    figures: list[Figure] = []
    try:
        for name in [arguments.name] if arguments.name else BENCHMARKS:
            print(f"==> {name}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=data, prefix="scratch-") as scratch:
                options = Options(
                    data, Path(scratch), arguments.scale, arguments.gigabytes, arguments.rounds, arguments.minutes
                )
                for figure in BENCHMARKS[name].run(options):
                    print(figure.markdown(), file=sys.stderr)
                    figures.append(figure)
    finally:
        if figures:
            print(f"\n{machine}\n\n{markdown_table(figures)}")
    return 1 if any(figure.is_missed for figure in figures) else 0


if __name__ == "__main__":
    sys.exit(main())
