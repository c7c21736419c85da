"""`incremental-assets doctor`: whether a pipeline works with its warehouse and its sources.

`plan` lists the checks, `examination` makes each, and `report` prints what they find, without the secrets that
`masking` knows. `checks` says what a check is, and the other modules hold the checks themselves.
"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's own arguments."""
    parser.add_argument("--json", dest="as_json", action="store_true", help="print one JSON object, at the end")


def doctor(*, path: Path | None, environment: str | None, as_json: bool) -> int:
    """Make every check, and print what it finds. Return the exit code, which is 1 if any failed."""
    # Imported here, so that the other commands do not pay for them.
    from incremental_assets.cli.doctor import plan
    from incremental_assets.cli.doctor.examination import Examination
    from incremental_assets.cli.doctor.interrupts import interruptible
    from incremental_assets.cli.doctor.masking import Mask
    from incremental_assets.cli.doctor.pipeline_file import PipelineFile
    from incremental_assets.cli.doctor.report import JsonReport, TextReport

    file = PipelineFile(path, environment)
    mask = Mask(file.content_if_any())
    report = JsonReport(mask) if as_json else TextReport(mask)
    with interruptible(), report:
        plan.examine(Examination(report.add), file)
    return 1 if report.status == "FAIL" else 0
