"""Increments of patches, of a log without a key, and of orders with their lines: early, and after many others."""

import shutil
from copy import copy
from dataclasses import replace
from pathlib import Path

from benchmarks.entrant import Entrant, check_agreement, increments
from benchmarks.measure import call
from benchmarks.report import Report
from benchmarks.suites import ROUNDS
from benchmarks.workload import Patches, WithLines, Workload

LOADS = 100
PLAIN = "a plain one"
DLT = "dlt's merge with nested tables"
# By its title: each shape's name in `ours_records`, its files, what it is held against, and the aim.
SHAPES = {
    "patches": ("patches", Patches, PLAIN, 1.6),
    "a log without a key": ("keyless", Workload, PLAIN, 1),
    "orders with three lines each": ("children", WithLines, DLT, 1),
}


def run(folder: Path, report: Report, scale: int) -> None:
    rivals = {PLAIN: (Entrant("ours", folder / "plain"), Workload(folder / "plain-files", scale))}
    for title, (shape, files, _, _) in SHAPES.items():
        entrant = Entrant("ours_records", folder / shape, {"shape": shape}, warm_up_files=files, warm_up_keys=10_000)
        rivals[title] = (entrant, files(folder / f"{shape}-files", scale))
    children, with_lines = rivals["orders with three lines each"]
    rivals[DLT] = (Entrant("dlt_nested", folder / "dlt", warm_up_files=WithLines, warm_up_keys=10_000), with_lines)
    for entrant, workload in rivals.values():
        entrant.first_load(workload, warm=False)
    for title in SHAPES:
        rivals[f"old {title}"] = _aged(*rivals[title])

    later = increments(ROUNDS, rivals)
    check_agreement({"ours": children, DLT: rivals[DLT][0]})
    for title, (_, _, rival, aim) in SHAPES.items():
        seconds = later[title].seconds
        report.ratio(f"Increment of {title}, against {rival}", seconds, later[rival].seconds, aim)
        report.ratio(
            f"The same after {LOADS} others, against an early one", later[f"old {title}"].seconds, seconds, 1.3
        )


def _aged(entrant: Entrant, workload: Workload) -> tuple[Entrant, Workload]:
    """Return a copy of an entrant that has loaded many increments, with a workload of its own."""
    old = replace(entrant, folder=Path(f"{entrant.folder}-old"))
    shutil.copytree(entrant.folder, old.folder, symlinks=True)
    own = copy(workload)
    own.folder = Path(f"{workload.folder}-old")
    own.folder.mkdir()
    call(old.contender, *(["load", old.folder, own.increment(), old.settings] for _ in range(LOADS)))
    return old, own
