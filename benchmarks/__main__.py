"""Run the benchmarks: `make bench`, or `make bench ARGS="postgres --keys 100000"`."""

import argparse
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import call
from benchmarks.report import Report

SUITES = (
    "merge",
    "files",
    "shapes",
    "rejects",
    "records",
    "age",
    "history",
    "personal",
    "dagster",
    "postgres",
    "extract",
    "replicate",
    "log",
    "parallel",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; default: all")
    parser.add_argument("--keys", type=int, default=1_000_000, help="the size of the smaller table")
    parser.add_argument("--plot", type=Path, help="draw the merge suite's times in this file")
    arguments = parser.parse_args()
    report = Report()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite is named {', '.join(unknown)}; use {', '.join(SUITES)}")
    for suite in arguments.suites or SUITES:
        with TemporaryDirectory(prefix="benchmark-") as folder:
            import_module(f"benchmarks.suites.{suite}").run(Path(folder), report, arguments.keys)
    report.finish()
    if arguments.plot and report.panels:
        call("plot", ["draw", arguments.plot.absolute(), report.panels])


main()
