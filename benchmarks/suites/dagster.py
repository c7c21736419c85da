"""What the product adds to Dagster's own start-up."""

import sys
from functools import partial
from pathlib import Path

import yaml

from benchmarks.contenders.ours import declaration
from benchmarks.entrant import Entrant
from benchmarks.measure import Sample, call, interleave, timed
from benchmarks.report import Report
from benchmarks.suites import ROUNDS
from benchmarks.workload import Workload

EMPTY_ASSETS = """
import dagster as dg

@dg.asset
def first() -> None: ...

@dg.asset(deps=[first])
def second() -> None: ...

job = dg.define_asset_job("incremental_load", executor_def=dg.in_process_executor)  # as ours is
defs = dg.Definitions(assets=[first, second], jobs=[job])
"""


def run(folder: Path, report: Report, scale: int) -> None:
    ours = Entrant("ours", folder / "ours")
    home = folder / "home"
    ours.first_load(Workload(folder / "files", scale), warm=False)
    home.mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}")
    (folder / "empty.py").write_text(EMPTY_ASSETS)
    usual = declaration(ours.folder, {})
    (folder / "pipeline.yaml").write_text(yaml.safe_dump(usual))
    for tables in (2, 200):
        names = [f"t{number}" for number in range(tables // 2)]
        many = {
            "warehouse": {"type": "postgres", "url": {"env": "NEVER_SET"}},  # so connecting would fail
            "bronze": dict.fromkeys(names, usual["bronze"]["orders"]),
            "silver": {name: usual["silver"]["orders"] | {"source": name} for name in names},
        }
        (folder / f"{tables}.yaml").write_text(yaml.safe_dump(many))

    def execute(*target: str) -> Sample:
        command = [sys.executable, "-m", "dagster", "job", "execute", "-j", "incremental_load", *target]
        took = timed(command, folder, DAGSTER_HOME=str(home), INCREMENTAL_ASSETS_PIPELINE="pipeline.yaml")
        return Sample(took, took, 0)

    def define(tables: int) -> Sample:
        return call("ours", ["define", folder / "pipeline.yaml"], ["define", folder / f"{tables}.yaml"])

    rivals = {
        "quiet": partial(execute, "-m", "incremental_assets.definitions"),
        "empty": partial(execute, "-f", "empty.py"),
        "many": partial(define, 200),
        "few": partial(define, 2),
    }
    quiet, empty, large, small = interleave(ROUNDS, rivals).values()
    report.ratio("`dagster job execute`, quiet, against two empty assets", quiet.seconds, empty.seconds, 1.3)
    report.ratio("A process that loads 200 tables' definitions, against 2", large.whole_seconds, small.whole_seconds, 2)
    report.ratio("The same, without start-up and imports", large.seconds, small.seconds, None)
