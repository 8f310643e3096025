"""The 1,000th small append to a table beside the 10th.

Each figure is the median of the eleven appends around it, as whole `lochan table append` processes. The young table is
on an instance of its own, so that the two can take turns and growth of the metastore counts too.
"""

import statistics
from functools import partial

from bench.measure import Figure, Options, Program, interleaved_medians, require_equal, seconds_of
from harness import PROGRAMS, Instance

EARLY, LATE = 10, 1000
EACH_SIDE = 5
ROWS = 100


def run(options: Options) -> list[Figure]:
    file = options.scratch / "rows.csv"
    file.write_text("id,name\n" + "".join(f"{number},name {number}\n" for number in range(ROWS)))
    with Instance(options.scratch / "old") as old, Instance(options.scratch / "young") as young:
        for instance in (old, young):
            instance.client.run("table", "create", "bronze.t", "--column", "id:long", "--column", "name:string")
        append_late, append_early = (
            partial(Program(PROGRAMS / "lochan", instance.client), "table", "append", "bronze.t", file)
            for instance in (old, young)
        )
        lead_up = [seconds_of(append_late) for _ in range(LATE - EACH_SIDE - 1)]
        for _ in range(EARLY - EACH_SIDE - 1):
            append_early()
        late, early = interleaved_medians(append_late, append_early, 2 * EACH_SIDE + 1)
        counts = [instance.client.value("SELECT count(name) FROM bronze.t") for instance in (old, young)]
        require_equal("the row counts", counts, [(LATE + EACH_SIDE) * ROWS, (EARLY + EACH_SIDE) * ROWS])
    return [
        Figure(f"The {LATE:,}th append of {ROWS} rows", late, f"The {EARLY}th", early, ratio_max=2),
        # A median hides the occasional append that merges manifests.
        Figure("The mean of the 100 appends before those", statistics.mean(lead_up[-100:]), f"The {EARLY}th", early),
    ]
