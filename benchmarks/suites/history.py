"""What history costs: against a table without it, beside the peers' versions of it, and after many increments."""

from pathlib import Path

from benchmarks.entrant import Entrant, increments
from benchmarks.measure import call
from benchmarks.report import Report
from benchmarks.suites import ROUNDS
from benchmarks.workload import Workload

LOADS = 300
KEPT = "with history"
PLAIN = "without history"
OLD = "old"
PEERS = {"dlt's scd2": "dlt_scd2", "a dbt snapshot": "dbt_snapshot"}


def run(folder: Path, report: Report, scale: int) -> None:
    workload = Workload(folder / "files", scale)
    old_workload = Workload(folder / "old-files", scale)
    entrants = {KEPT: Entrant("ours", folder / "kept", {"history": True}), PLAIN: Entrant("ours", folder / "plain")}
    entrants |= {name: Entrant(module, folder / module) for name, module in PEERS.items()}
    first = {name: entrant.first_load(workload, warm=False) for name, entrant in entrants.items()}

    old = Entrant("ours", folder / "old", {"history": True})
    old.first_load(old_workload, warm=False)
    call("ours", *(["load", old.folder, old_workload.increment(), old.settings] for _ in range(LOADS)))

    later = increments(
        ROUNDS, {name: (entrant, workload) for name, entrant in entrants.items()} | {OLD: (old, old_workload)}
    )
    report.ratio(f"First load {KEPT}, against one {PLAIN}", first[KEPT].seconds, first[PLAIN].seconds, None)
    report.ratio(f"Increment {KEPT}, against one {PLAIN}", later[KEPT].seconds, later[PLAIN].seconds, 1.8)
    for peer in PEERS:
        report.ratio(
            f"Increment {KEPT}, against {peer}", later[KEPT].seconds, later[peer].seconds, 0.5 if "dlt" in peer else 1
        )
    report.ratio(
        f"Increment {KEPT} after {LOADS} others, against an early one", later[OLD].seconds, later[KEPT].seconds, 1.3
    )
