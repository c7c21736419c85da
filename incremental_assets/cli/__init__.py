"""Set a pipeline up, and look at it. Running it is Dagster's job."""

import argparse
import json
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from incremental_assets.cli import init, status
from incremental_assets.core.errors import IncrementalError
from incremental_assets.declaration.schema import json_schema


def main(arguments: Sequence[str] | None = None) -> None:
    """Run `incremental-assets`. A failure is a message and exit code 1."""
    options = vars(_parser().parse_args(arguments))
    try:
        print(options.pop("command")(**options))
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

    def columns(text: str) -> list[str]:
        return text.split(",")

    start = command("init", "write a pipeline.yaml and a workspace.yaml for your data, in this folder")
    start.set_defaults(command=init.init)
    start.add_argument(
        "source", help="a folder, a file, s3://bucket/folder, postgresql://user@host/db or oracle://user@host/service"
    )
    start.add_argument("--key", type=columns, default=[], metavar="A,B", help="default: proposed from the rows")
    files = start.add_argument_group("for files")
    files.add_argument("--pattern", action="append", metavar="GLOB", help="default: every supported file")
    files.add_argument("--format", choices=["csv", "jsonl", "json", "parquet", "xlsx"], help="default: by extension")
    files.add_argument("--encoding", metavar="NAME", help="default: UTF-8, or a guess that is written down")
    files.add_argument("--delimiter", metavar="CHARACTER", help="default: detected")
    files.add_argument("--skip-rows", type=int, metavar="N", help="the lines above the header; default: detected")
    files.add_argument("--column-names", type=columns, metavar="A,B", help="for files without a header")
    files.add_argument("--quote", metavar="CHARACTER", help='or none; default: "')
    files.add_argument("--escape", metavar="CHARACTER", help="default: a quote is doubled")
    files.add_argument("--records", metavar="PATH", help="where in a JSON document they are; default: detected")
    files.add_argument("--flatten", action="store_true", default=None, help="make columns of nested objects")
    files.add_argument("--sheet", metavar="NAME", help="of a workbook; default: the first")
    database = start.add_argument_group("for a database")
    database.add_argument("--table", metavar="SCHEMA.TABLE", help="required")
    database.add_argument("--cursor", type=columns, default=[], metavar="A,B", help="when a row last changed")

    state = command("status", "print each table's state and its last run")
    state.set_defaults(command=status.status)
    state.add_argument("path", nargs="?", type=Path, help="default: the pipeline that Dagster would load")

    schema = command("schema", "print the JSON Schema of pipeline.yaml")
    schema.set_defaults(command=lambda: json.dumps(json_schema(), indent=2))
    return parser
