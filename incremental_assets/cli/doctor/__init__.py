"""`incremental-assets doctor`: whether a pipeline works with its warehouse and its sources. `plan` lists the checks."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command's own arguments."""
    parser.add_argument("--json", dest="as_json", action="store_true", help="print one JSON object, at the end")


def doctor(path: Path | None = None, as_json: bool = False, environment: str | None = None) -> int:
    """Make every check, and print what it finds. Returns the exit code, which is 1 if any failed."""
    from incremental_assets.cli.doctor import plan
    from incremental_assets.cli.doctor.examination import Examination
    from incremental_assets.cli.doctor.interrupts import interruptible
    from incremental_assets.cli.doctor.masking import Mask
    from incremental_assets.cli.doctor.pipeline_file import PipelineFile
    from incremental_assets.cli.doctor.report import JsonReport, TextReport

    file = PipelineFile(path, environment)
    report = (JsonReport if as_json else TextReport)(Mask(file.content_if_any()))
    with interruptible(), report:
        plan.examine(Examination(report.add), file)
    return int(report.status == "FAIL")
