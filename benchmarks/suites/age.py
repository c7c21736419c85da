"""Whether a table slows down with age: after many loads, and with many files in its landing folder."""

from functools import partial
from pathlib import Path

from benchmarks.contenders import COLUMNS
from benchmarks.entrant import Entrant, increments
from benchmarks.measure import call, interleave
from benchmarks.report import Report
from benchmarks.suites import ROUNDS
from benchmarks.workload import Workload

LOADS = 300
FILES = 10_000


def run(folder: Path, report: Report, scale: int) -> None:
    tables = {
        age: (Entrant("ours", folder / age), Workload(folder / f"{age}-files", scale))
        for age in ("young", "old", "cluttered")
    }
    for entrant, workload in tables.values():
        entrant.first_load(workload, warm=False)

    old, workload = tables["old"]
    call("ours", *(["load", old.folder, workload.increment(), {}] for _ in range(LOADS)))
    cluttered, _ = tables.pop("cluttered")
    for number in range(FILES):
        row = f"{-number},1,Ann,paid,1.00,2026-01-01,2026-01-01 00:00:00"
        (cluttered.folder / "landing" / f"small_{number}.csv").write_text(f"{','.join(COLUMNS)}\n{row}\n")
    cluttered.measure("run", warm=False)

    young, aged = increments(ROUNDS, tables).values()
    quiet = interleave(ROUNDS, {"quiet": partial(cluttered.measure, "run")})["quiet"]
    report.ratio(f"Increment after {LOADS} loads, against an early one", aged.seconds, young.seconds, 2)
    report.ratio(f"Quiet run over {FILES:,} loaded files, against an early increment", quiet.seconds, young.seconds, 2)
