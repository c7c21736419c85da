"""Files through Bronze and Silver on DuckDB: beside the peers, and on ten times the keys."""

from functools import partial
from pathlib import Path

from benchmarks import release
from benchmarks.entrant import Entrant, check_agreement, increments
from benchmarks.measure import Sample, call, interleave
from benchmarks.release import RELEASE
from benchmarks.report import Report, seconds
from benchmarks.suites import CAP_MB, LONG_ROUNDS, OURS, ROUNDS, SQL
from benchmarks.workload import Workload

CONTENDERS = {OURS: "ours", SQL: "duckdb_sql", "dlt": "dlt_merge", "dbt-duckdb": "dbt", "deltalake": "delta"}


def run(folder: Path, report: Report, scale: int) -> None:
    contenders = CONTENDERS | ({RELEASE: f"{release.PREFIX}ours"} if release.export(folder / "release") else {})
    small = _Field(folder / "small", scale, contenders)
    large = _Field(folder / "large", 10 * scale, contenders)
    first, later = small.race(report, LONG_ROUNDS)
    for rival, target in ((SQL, 1.4), ("dlt", 0.85)):
        report.ratio(f"First load, against {rival}", first[OURS].seconds, first[rival].seconds, target)
    for rival, target in ((SQL, 1.6), ("dlt", 0.4), ("dbt-duckdb", 1), ("deltalake", 1)):
        report.ratio(f"Increment, against {rival}", later[OURS].seconds, later[rival].seconds, target)
    large_first, large_later = large.race(report, 1)
    for what, samples, target in (("First load", large_first, 1.1), ("Increment", large_later, 0.5)):
        report.ratio(f"{what}, {large.size}, against dlt", samples[OURS].seconds, samples["dlt"].seconds, target)
    if RELEASE in contenders:
        sizes = ((small.entrants[name].folder / "warehouse.duckdb").stat().st_size / 1e6 for name in (OURS, RELEASE))
        report.ratio(f"The warehouse's file, against {RELEASE}'s", next(sizes), next(sizes), 1.25, "MB")
        quiet = interleave(ROUNDS, {name: partial(small.entrants[name].measure, "run") for name in (OURS, RELEASE)})
        for what, samples in (
            ("First load", first),
            ("Increment", later),
            ("Quiet run", quiet),
            (f"First load of {large.size}", large_first),
            (f"Increment on {large.size}", large_later),
        ):
            report.ratio(f"{what}, against {RELEASE}", samples[OURS].seconds, samples[RELEASE].seconds, 1)

    def growth(what: str, small_sample: Sample, large_sample: Sample, target: float | None) -> None:
        report.ratio(f"{what}: {large.size} against {small.size}", large_sample.seconds, small_sample.seconds, target)

    recent = increments(
        ROUNDS, {(n, f.size): (f.entrants[n], f.workload) for n in (OURS, SQL) for f in (small, large)}, recent=True
    )
    growth("Increment of recent keys", recent[OURS, small.size], recent[OURS, large.size], 1.5)
    growth(f"The same in {SQL}", recent[SQL, small.size], recent[SQL, large.size], None)
    for function, what, target in (
        ("run", "Quiet run", 1.25),
        ("tick", "Quiet sensor tick", 1.25),
        ("external_run", "Quiet run on an external Bronze", None),
        ("external_tick", "Quiet tick on an external Bronze", None),
        ("bounded_run", "Quiet run on an external Bronze with `late_within`", 1.5),
        ("bounded_tick", "Quiet tick on an external Bronze with `late_within`", 1.5),
    ):
        calls = {field.size: partial(field.entrants[OURS].measure, function) for field in (small, large)}
        for measure in calls.values():
            measure(warm=False)  # leaves nothing to do
        growth(what, *interleave(ROUNDS, calls).values(), target)

    capped = call("ours", ["cap_memory", CAP_MB], ["load", folder, large.workload.first, {}])
    row = (seconds(capped.whole_seconds), f"{capped.peak_mb:.0f} MB")
    report.table(f"First load, {large.size}, capped at {CAP_MB} MB", ["Whole process", "Peak memory"], [row])


class _Field:
    """Every contender, on one workload."""

    def __init__(self, folder: Path, keys: int, contenders: dict[str, str]) -> None:
        self.workload = Workload(folder / "files", keys)
        self.size = f"{keys / 1e6:g}M keys"
        self.entrants = {name: Entrant(module, folder / module) for name, module in contenders.items()}

    def race(self, report: Report, first_loads: int) -> tuple[dict[str, Sample], dict[str, Sample]]:
        """The first load and an increment, in process."""
        first = [
            interleave(first_loads, {n: partial(e.first_load, self.workload, warm) for n, e in self.entrants.items()})
            for warm in ((True, False) if first_loads > 1 else (False,))  # in a long load, imports do not count
        ]
        report.compare(f"First load, {self.size}", first[0], first[-1])
        loading = {name: (entrant, self.workload) for name, entrant in self.entrants.items()}
        later = increments(ROUNDS, loading)
        report.compare(f"Increment, {self.size}", later, increments(LONG_ROUNDS, loading, warm=False))
        check_agreement(self.entrants)
        return first[0], later
