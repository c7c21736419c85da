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

TABLES = 200
TICK_LIMIT = 60.0  # seconds that Dagster allows a sensor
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
    (folder / "frozen.py").write_text(f"{EMPTY_ASSETS}\nimport gc\ngc.freeze()")  # as our entry point does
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
        "frozen": partial(execute, "-f", "frozen.py"),
        "many": partial(define, 200),
        "few": partial(define, 2),
    }
    quiet, empty, frozen, large, small = interleave(ROUNDS, rivals).values()
    report.ratio("`dagster job execute`, quiet, against two empty assets", quiet.seconds, empty.seconds, 1.15)
    report.ratio("The same, if those call `gc.freeze` as we do", quiet.seconds, frozen.seconds, None)
    report.ratio("A process that loads 200 tables' definitions, against 2", large.whole_seconds, small.whole_seconds, 2)
    report.ratio("The same, without start-up and imports", large.seconds, small.seconds, None)
    report.ratio(f"A tick over {TABLES} quiet pairs, against its time limit", _quiet_tick(folder), TICK_LIMIT, 0.1)


def _quiet_tick(folder: Path) -> float:
    """The seconds of the sensor's whole evaluation, once Dagster has a run of every table in its storage."""
    names = [f"t{number}" for number in range(TABLES)]
    for name in names:
        (folder / name).mkdir()
        (folder / name / "a.csv").write_text("id,v\n1,a\n")
    many = {
        "warehouse": {"type": "duckdb", "path": "many.duckdb"},
        "bronze": {name: {"files": {"path": name}} for name in names},
        "silver": {name: {"source": name, "key": "id"} for name in names},
    }
    path = folder / "many.yaml"
    path.write_text(yaml.safe_dump(many))
    call("ours_dagster", ["execute", path, folder / "home"])
    tick = ["tick", path, folder / "home"]
    return interleave(3, {"tick": partial(call, "ours_dagster", tick, tick)})["tick"].seconds
