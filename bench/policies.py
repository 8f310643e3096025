"""Scans of TPC-H `lineitem` under a row filter and a mask, beside the same SQL written by hand.

Both sides are whole processes of two analysts on one table, after one run that warms the page cache. The scale is at
most 2.
"""

from dataclasses import replace
from functools import partial

from bench.measure import Figure, Options, Program, interleaved_medians, patient_client, require_equal
from bench.tpch import generated_files
from harness import PROGRAMS, Instance, Team

SCALE_MAX = 2
ROUNDS = 11
TABLE = "bronze.lineitem"
FILTER = "l_shipmode IN ('AIR', 'RAIL', 'SHIP') AND l_quantity < 45"
MASKED_COLUMN, MASK = "l_comment", "substr(l_comment, 1, 4) || '***'"
BY_HAND = f"(SELECT * REPLACE ({MASK} AS {MASKED_COLUMN}) FROM {TABLE} WHERE {FILTER})"
QUERIES = {
    "count": "SELECT count(*) AS lines FROM {}",
    "aggregate": "SELECT l_returnflag, sum(l_extendedprice * (1 - l_discount)) AS net FROM {} GROUP BY 1 ORDER BY 1",
    "group by the masked column": "SELECT l_comment, count(*) AS lines FROM {} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20",
    "filter on the masked column": "SELECT sum(l_quantity) AS items FROM {} WHERE l_comment LIKE 'care%'",
    "narrow ranges": "SELECT max(l_comment) AS last, sum(l_tax) AS tax FROM {} "
    "WHERE l_receiptdate BETWEEN DATE '1996-03-01' AND DATE '1996-08-31' AND l_discount >= 0.05",
    "a few orders": "SELECT l_orderkey, l_linenumber, l_comment FROM {} WHERE l_orderkey < 100 ORDER BY 1, 2",
    "top 20": "SELECT l_orderkey, l_linenumber, l_comment FROM {} ORDER BY l_extendedprice DESC, 1, 2 LIMIT 20",
}


def run(options: Options) -> list[Figure]:
    options = replace(options, tpch_scale=min(options.tpch_scale, SCALE_MAX))
    figures = []
    with Instance(options.scratch) as instance:
        client, team = patient_client(instance), Team(instance.client)
        (file,) = (each for each in generated_files(options, Program("tpchgen-cli", client)) if each.stem == "lineitem")
        client.run("load", file, TABLE)
        restricted, free = team.person("ANALYST"), team.person("ANALYST")
        team.row_filter(restricted, TABLE, FILTER)
        team.mask(restricted, TABLE, MASKED_COLUMN, MASK)

        for name, query in QUERIES.items():
            ours, peer = (
                partial(
                    Program(PROGRAMS / "lochan", who.cli), "sql", query.format(source), "--out", "-", "--format", "csv"
                )
                for who, source in ((restricted, TABLE), (free, BY_HAND))
            )
            require_equal(f"the rows of {name!r}", ours(), peer())
            our_seconds, peer_seconds = interleaved_medians(ours, peer, ROUNDS)
            figures.append(Figure(f"Under policies: {name}", our_seconds, "The SQL by hand", peer_seconds))

    work = f"Under policies at TPC-H scale {options.tpch_scale:g}, all {len(figures)} queries"
    ours_in_all, peer_in_all = sum(figure.ours for figure in figures), sum(figure.peer for figure in figures)
    return [*figures, Figure(work, ours_in_all, "The SQL by hand", peer_in_all, ratio_max=1.1)]
