"""`incremental-assets init`: propose a pipeline for someone's data, and write it down.

`from_files` or `from_database` makes the proposal, and `update` adds to a pipeline that exists. What a sample cannot
settle is asked, through `questions`, before anything is written.
"""

import argparse
from pathlib import Path
from typing import Any

from incremental_assets.core.errors import DeclarationError
from incremental_assets.declaration.yaml_file import own_file

PIPELINE = Path("pipeline.yaml")
WORKSPACE = Path("workspace.yaml")
_WORKSPACE_TEXT = """\
# Tells `dagster dev` to load the pipeline.yaml in this folder.
load_from:
  - python_module:
      module_name: incremental_assets.definitions
      location_name: incremental_assets
      working_directory: .
"""
# The options that answer a question, with their values and their help.
_ANSWERS = {
    "--key": ("A,B", "the columns that identify a row; for files, none keeps every record"),
    "--snapshot": ("yes|folder|no", "whether each file, or each folder, is the whole table"),
    "--header": ("yes|no", "whether the first row names the columns"),
    "--sheet": ("NAME", "the sheet of a workbook, or A/B for a table that goes on in a second"),
    "--captured-at": ("PATTERN", "the time in a file's path, such as *%%d-%%m-%%Y*, or none"),
    "--when-absent": ("keep|clear", "whether a field that a record lacks keeps its value, or becomes NULL"),
    "--packed": ("yes|no", "whether to load the workbooks and zip files that lie among other files"),
    "--quote": ("CHARACTER", 'the character around a field, or none; default: "'),
    "--escape": ("CHARACTER", "the character before a quote that is text; default: it is doubled"),
    "--binary-as": ("hex|text", "how to read Parquet's bare binary"),
}
_NEXT_STEPS = """
Read it, above all the key. Then run one of:
  dagster job execute -m incremental_assets.definitions -j incremental_load    # load once
  dagster dev                                                                  # the UI, loading what arrives"""
_FOLLOW = """
  incremental-assets run --follow                                              # each commit as it comes"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `init`."""
    parser.add_argument(
        "source",
        nargs="?",
        help="a folder, a file, s3://bucket/folder, postgresql://user@host/db, mysql://user@host/db or "
        "oracle://user@host/service",
    )
    answers = parser.add_argument_group(
        "answers", "Without these, init asks where a sample leaves doubt. Write TABLE=ANSWER to answer for one table."
    )
    for option, (metavar, meaning) in _ANSWERS.items():
        answers.add_argument(option, action="append", default=[], metavar=metavar, help=meaning)

    files = parser.add_argument_group("for files")
    files.add_argument("--pattern", action="append", metavar="GLOB", help="default: every supported file")
    files.add_argument("--format", choices=["csv", "jsonl", "json", "parquet", "xlsx"], help="default: by extension")
    files.add_argument("--encoding", metavar="NAME", help="such as cp1252; default: UTF-8")
    files.add_argument("--delimiter", metavar="CHARACTER", help="default: detected")
    files.add_argument("--skip-rows", type=int, metavar="N", help="the lines above the header; default: detected")
    files.add_argument("--column-names", type=_columns, metavar="A,B", help="for files without a header")
    files.add_argument("--records", metavar="PATH", help="where in a JSON document they are; default: detected")
    files.add_argument("--flatten", action="store_true", default=None, help="make columns of nested objects")

    database = parser.add_argument_group("for a database")
    database.add_argument("--schema", metavar="NAME", help="default: the connection's")
    database.add_argument(
        "--table", action="append", metavar="SCHEMA.TABLE", help="any number of times; default: all of the schema"
    )
    database.add_argument("--cursor", type=_columns, default=[], metavar="A,B", help="when a row last changed")
    database.add_argument("--log", action="store_true", help="follow the database's log, which has every version")
    database.add_argument("--connection", metavar="NAME", help="default: source, or with --update the database's name")
    database.add_argument("--prefix", metavar="TEXT", help="starts the tables' names; default: only where names clash")
    database.add_argument(
        "--update", action="store_true", help="add new tables, or the URL's database, to the pipeline that is here"
    )
    database.add_argument("--environment", metavar="NAME", help="with --update: one of the file's `environments`")


def init(
    *,
    source: str | None,
    schema: str | None,
    table: list[str] | None,
    cursor: list[str],
    log: bool,
    connection: str | None,
    prefix: str | None,
    update: bool,
    environment: str | None,
    **file_options: Any,
) -> str:
    """Write the two files into this folder, never over another, or `update` one. Return what to tell the user."""
    # Imported here, so that the other commands do not pay for DuckDB and ruamel.yaml.
    from incremental_assets.cli import from_database, from_files
    from incremental_assets.cli.proposal import printable
    from incremental_assets.cli.questions import Questions
    from incremental_assets.cli.update import update as update_file

    answers = {option: file_options.pop(option.removeprefix("--").replace("-", "_")) for option in _ANSWERS}
    answers = {option: values for option, values in answers.items() if values}
    file_options = {name: value for name, value in file_options.items() if value is not None}
    request = None
    if source and from_database.is_database(source):
        key = answers.pop("--key", [])
        if file_options or answers:
            raise DeclarationError("A database takes --table or --schema, and no option for files.")
        request = from_database.Request(
            url=source,
            schema=schema,
            named=table or (),
            key=key,
            cursor=cursor,
            log=log,
            connection=connection,
            prefix=prefix,
        )
    elif schema or table or cursor or log or connection or prefix:
        raise DeclarationError(
            "--schema, --table, --cursor, --log, --connection and --prefix go with a URL that starts with "
            "postgresql://, mysql:// or oracle://."
        )
    if update:
        if answers or file_options or (source and not request):
            raise DeclarationError("--update adds the tables of databases. Give it a database's URL, or nothing else.")
        path = own_file()
        if not path:
            raise DeclarationError(f"There is no {PIPELINE} here to add to. To write one, run init without --update.")
        return update_file(path, environment, request)
    if environment:
        raise DeclarationError("--environment goes with --update.")
    if not source:
        raise DeclarationError("Name a folder, a file or the URL of a database, or give --update.")
    if PIPELINE.exists():
        remedy = "To add this database to it, give --update." if request else "Move it, or use another folder."
        raise DeclarationError(f"{PIPELINE.absolute()} exists, and was left as it is. {remedy}")
    if request:
        proposal = from_database.propose(request)
    else:
        proposal = from_files.propose(source, file_options, Questions(answers))

    _create(PIPELINE, proposal.yaml())
    if WORKSPACE.exists():
        written = f"Wrote {PIPELINE}, and kept the {WORKSPACE} that is here."
    else:
        _create(WORKSPACE, _WORKSPACE_TEXT)
        written = f"Wrote {PIPELINE} and {WORKSPACE}."
    summary = [f"  {printable(line)}" for line in proposal.summary()]
    return "\n".join([written, *summary, _NEXT_STEPS + _FOLLOW if log else _NEXT_STEPS])


def _columns(text: str) -> list[str]:
    return text.split(",")


def _create(path: Path, text: str) -> None:
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
