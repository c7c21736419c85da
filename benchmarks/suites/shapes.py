"""Costs that grow with a table's columns, or with a pipeline's tables."""

from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.measure import Sample, call, interleave
from benchmarks.report import Report
from benchmarks.suites import LONG_ROUNDS

WIDE = 500
NARROW = 50
PAIRS = 100


def run(folder: Path, report: Report, scale: int) -> None:
    attempts = count()

    def update(width: int) -> Sample:
        place = folder / str(next(attempts))
        # The first update in a process still imports modules.
        cpu = call("ours_shapes", *(["update", place, width, version] for version in range(3))).value
        return Sample(cpu, cpu, 0)

    wide, narrow = interleave(LONG_ROUNDS, {width: partial(update, width) for width in (WIDE, NARROW)}).values()
    report.ratio(f"CPU for an update of {WIDE} columns, against {NARROW}", wide.seconds, narrow.seconds, 11)
    sent = call("ours_shapes", ["quiet_statements", folder / "many", PAIRS]).value
    report.ratio("Statements in a quiet run, against its pairs of Bronze and Silver", sent, PAIRS, 4, "")
