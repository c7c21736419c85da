"""What personal data costs: hashing a column of a first load, erasing people, and the loads after that."""

from pathlib import Path

from benchmarks.entrant import Entrant, increments
from benchmarks.measure import interleave
from benchmarks.report import Report
from benchmarks.suites import LONG_ROUNDS, ROUNDS
from benchmarks.workload import Workload

PEOPLE = 1000


def run(folder: Path, report: Report, scale: int) -> None:
    workload = Workload(folder / "files", scale)
    plain = Entrant("ours", folder / "plain")
    hashed = Entrant("ours", folder / "hashed", {"protect": {"customer_name": "hash"}})
    erased = Entrant("ours", folder / "erased")
    first = interleave(
        LONG_ROUNDS,
        {
            "plain": lambda: plain.first_load(workload, warm=True),
            "hashed": lambda: hashed.first_load(workload, warm=True),
        },
    )
    report.ratio(
        "First load with one column hashed, against one without", first["hashed"].seconds, first["plain"].seconds, 1.5
    )

    erased.first_load(workload, warm=False)
    groups = (list(range(start, scale, scale // PEOPLE)) for start in range(1, LONG_ROUNDS + 2))
    found = interleave(
        LONG_ROUNDS,
        {
            "erase": lambda: erased.measure("erase", next(groups)),
            "rebuild": lambda: erased.measure("rebuild"),
        },
    )
    report.ratio(f"Erasing {PEOPLE:,} keys, against a rebuild", found["erase"].seconds, found["rebuild"].seconds, 1)

    later = increments(ROUNDS, {"plain": (plain, workload), "hashed": (hashed, workload), "erased": (erased, workload)})
    report.ratio("Increment with one column hashed", later["hashed"].seconds, later["plain"].seconds, None)
    report.ratio("Increment after the erasures", later["erased"].seconds, later["plain"].seconds, None)
