"""`incremental-assets erase`: remove people from the warehouse, and keep them out."""

import argparse
from pathlib import Path

from incremental_assets.cli.status import find_pipeline
from incremental_assets.core.errors import DeclarationError
from incremental_assets.pipeline import summary
from incremental_assets.sources.records import read_records


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `erase`."""
    parser.add_argument("table", help="a Silver table, such as silver/customers")
    parser.add_argument("values", nargs="*", metavar="COLUMN=VALUE", help="repeat a column to name several people")
    parser.add_argument("--from", type=Path, dest="file", help="a file with a header, and a row for each person")
    parser.add_argument("--dry-run", action="store_true", help="say what would be removed, and change nothing")
    parser.add_argument("--pipeline", type=Path, dest="path", help="default: the pipeline that Dagster would load")
    parser.add_argument("--environment", metavar="NAME", help="one of the file's `environments`")


def erase(
    *, table: str, values: list[str], file: Path | None, dry_run: bool, path: Path | None, environment: str | None
) -> str:
    """Erase the people that the arguments or a file name, and return what to tell the user."""
    by_column: dict[str, list[str]] = {}
    for argument in values:
        column, equals, value = argument.partition("=")
        if not equals:
            raise DeclarationError("Write each value after its column, as in id=2. The pipeline goes in --pipeline.")
        by_column.setdefault(column, []).append(value)
    people: list[dict[str, object]] = [dict(record) for record in read_records(file)] if file else []
    if by_column:
        people.append({column: each if len(each) > 1 else each[0] for column, each in by_column.items()})
    return summary.of_erasure(find_pipeline(path, environment).erase(table, people, dry_run=dry_run))
