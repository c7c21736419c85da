"""Set a pipeline up, check it, run it and look at it."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

from incremental_assets.cli import doctor, init, run, status
from incremental_assets.core.errors import IncrementalError
from incremental_assets.declaration.schema import json_schema


def main(arguments: Sequence[str] | None = None) -> None:
    """Run `incremental-assets`. A failure is a message and exit code 1."""
    options = vars(_parser().parse_args(arguments))
    try:
        outcome = options.pop("command")(**options)
        if isinstance(outcome, str):
            print(outcome)
        elif outcome:  # the exit code of a command that has printed as it went
            sys.exit(outcome)
    except (IncrementalError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="incremental-assets", description=__doc__)
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('incremental-assets')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")

    start = command("init", "write a pipeline.yaml and a workspace.yaml for your data, in this folder")
    start.set_defaults(command=init.init)
    init.add_arguments(start)

    def on_a_pipeline(name: str, summary: str, function: Callable[..., object]) -> argparse.ArgumentParser:
        parser = command(name, summary)
        parser.set_defaults(command=function)
        parser.add_argument("path", nargs="?", type=Path, help="default: the pipeline that Dagster would load")
        parser.add_argument("--environment", metavar="NAME", help="one of the file's `environments`")
        return parser

    doctor.add_arguments(
        on_a_pipeline("doctor", "check that a pipeline works with its warehouse and its sources", doctor.doctor)
    )
    run.add_arguments(on_a_pipeline("run", "load and merge, as the job incremental_load does", run.run))
    on_a_pipeline("status", "print each table's state and its last run", status.status)

    schema = command("schema", "print the JSON Schema of pipeline.yaml")
    schema.set_defaults(command=lambda: json.dumps(json_schema(), indent=2))
    return parser
