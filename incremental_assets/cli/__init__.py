"""Set a pipeline up, check it, run it and look at it."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

from incremental_assets.cli import detach, doctor, erase, init, run, status
from incremental_assets.cli.remedies import as_flags
from incremental_assets.core.errors import IncrementalError
from incremental_assets.declaration.schema import json_schema

_INTERRUPTED_EXIT_CODE = 130


def main(arguments: Sequence[str] | None = None) -> None:
    """Run `incremental-assets`. A failure is a message and exit code 1.

    A command is a function that takes its options by keyword. It returns the text to print, or else its exit code if
    it has printed as it went.
    """
    options = vars(_parser().parse_args(arguments))
    command = options.pop("command")
    try:
        outcome = command(**options)
        if isinstance(outcome, str):
            print(outcome)
        elif outcome != 0:
            sys.exit(outcome)
    except (IncrementalError, OSError) as error:
        sys.exit(as_flags(str(error)))
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED_EXIT_CODE)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="incremental-assets", description=__doc__)
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('incremental-assets')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, function: Callable[..., str | int], summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        command.set_defaults(command=function)
        return command

    command = add_command("init", init.init, "write a pipeline.yaml and a workspace.yaml for your data, in this folder")
    init.add_arguments(command)

    command = add_command("doctor", doctor.doctor, "check that a pipeline works with its warehouse and its sources")
    _add_pipeline_arguments(command)
    doctor.add_arguments(command)

    command = add_command("run", run.run, "load and merge, as the job incremental_load does")
    _add_pipeline_arguments(command)
    run.add_arguments(command)

    command = add_command("reconcile", run.reconcile, "compare the tables with their sources now, and repair them")
    _add_pipeline_arguments(command)
    run.add_reconcile_arguments(command)

    command = add_command("purge", run.purge, "remove from Bronze now what is past its retention")
    _add_pipeline_arguments(command)
    run.add_purge_arguments(command)

    command = add_command("erase", erase.erase, "remove people from all the tables that have them, and keep them out")
    erase.add_arguments(command)

    command = add_command("detach", detach.detach, "remove the slot and the publication through which a log is read")
    command.add_argument("connection", help="one of the pipeline's `connections`")
    _add_pipeline_arguments(command)

    command = add_command("status", status.status, "print how each table stands, the worst first")
    _add_pipeline_arguments(command)

    add_command("schema", _schema, "print the JSON Schema of pipeline.yaml")
    return parser


def _add_pipeline_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", type=Path, help="default: the pipeline that Dagster would load")
    parser.add_argument("--environment", metavar="NAME", help="one of the file's `environments`")


def _schema() -> str:
    return json.dumps(json_schema(), indent=2)
