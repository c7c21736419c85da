"""The checks that each Bronze table's source can be reached and read. Nothing is loaded, and no function is called.

`_CHECKS`, at the end, says which checks each kind of source gets. `late_commits` and `new_tables` are made once for a
connection.
"""

import io
from collections.abc import Sequence
from contextlib import closing, redirect_stderr, redirect_stdout
from dataclasses import dataclass

from incremental_assets.cli.catalogue import lacking_tables
from incremental_assets.cli.doctor.checks import (
    Check,
    Finding,
    check,
    failed,
    first_few,
    passed,
    unchecked,
    warned,
)
from incremental_assets.core.errors import IncrementalError, RefusedFile
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.core.wording import count
from incremental_assets.declaration import Database, Declaration, External, Files, Python
from incremental_assets.declaration.source import SourceSettings
from incremental_assets.sources import Source
from incremental_assets.sources.database.extract import Extract, check_no_rows_hidden
from incremental_assets.sources.files.landing.folder import Landing
from incremental_assets.state.session import Session

_LARGEST_DOWNLOAD = 100 << 20  # bytes


@dataclass(frozen=True)
class SourceCheck:
    """A check of a source, and the logins that it needs."""

    check: Check
    reads_source_database: bool = False
    reads_warehouse: bool = False


def checks_of(source: Source) -> Sequence[SourceCheck]:
    """Return the checks of a source, in order."""
    for settings_class, checks in _CHECKS.items():
        if isinstance(source.settings, settings_class):
            return checks
    return [SourceCheck(unknown_source)]


def read_by_cursor(pipeline: Declaration, connection: str | None) -> list[Database]:
    """Return the settings of the tables that are read from a database by a cursor, which a late commit could pass."""
    databases = [bronze.database for bronze in pipeline.bronze.values() if bronze.database]
    return [
        settings for settings in databases if settings.connection == connection and settings.cursor and not settings.log
    ]


@check("Correct `path` or `storage_options`, or give this user the permission to list and read the folder.")
def landing_folder(session: Session, source: Source) -> Finding:
    """The folder can be listed, each path gives a capture time, and a file can be read."""
    landing = Landing(source.settings, source.root)
    listing = landing.scan()
    undated = []
    for delivery in listing.deliveries:
        try:
            landing.captured_at(delivery)
        except RefusedFile:
            undated.append(delivery.path)
    if undated:
        return failed(
            f"No time in the form of `captured_at` is in the path of {first_few(undated)}.",
            "Change `captured_at`, rename those files, or leave them out with `pattern`.",
        )
    if not listing.deliveries:
        detail = first_few(listing.warnings, "\n") if listing.warnings else "The folder holds no file to load."
        return warned(detail, "Check `path` and `pattern`, unless the first file is still to come.")
    smallest = min(listing.deliveries, key=lambda delivery: delivery.size)
    if "://" in source.settings.path and smallest.size > _LARGEST_DOWNLOAD:
        return unchecked("it can be listed, but each file is too large to fetch for a trial.", "Make a dry run.")
    with temporary_folder() as folder, closing(landing), landing.reading(smallest):
        landing.fetch(smallest, folder).open("rb").close()
    if listing.warnings:
        return warned(first_few(listing.warnings, "\n"), "Do as each line says, if that file is meant to load.")
    return passed(f"Listed {count(len(listing.deliveries), 'file')}, and opened one.")


@check("Correct `table`, `query` or `where`, or grant this user SELECT on what they read.")
def table(session: Session, source: Source) -> Finding:
    """The table or query can be read, and is no copy whose rows may arrive behind the watermark."""
    settings: Database = source.settings
    reader = session.reader(settings.connection)
    # The line breaks end any comment in the user's SQL.
    relation = reader.dialect.parse_table(settings.table) if settings.table else f"({settings.query}\n)"
    select = f"SELECT * FROM {relation} s WHERE ({settings.where or '1 = 1'}\n)"
    fields = reader.describe(f"({select})")
    if settings.table:
        check_no_rows_hidden(reader, settings.table)
    if settings.cursor and not settings.log:
        on_server = reader.open_transactions()
        on_table = reader.open_transactions(select)
        is_repaired = settings.reconcile.schedule and settings.reconcile.repair
        remedy = "Read the original table, or leave `schedule` and `repair` of `reconcile` at their defaults."
        if on_table.refreshed and not is_repaired:
            return warned(f"{on_table.refreshed} is a materialized view, whose refresh can bring rows late.", remedy)
        # What holds for the whole server is left to `late_commits`.
        if on_table.stopped != on_server.stopped:
            return warned(f"{on_table.stopped}", remedy)
        if on_table.blind != on_server.blind:
            return warned(f"Not all of its writers' open transactions can be seen: {on_table.blind}.", remedy)
    return passed(f"It can be read, and has {count(len(fields), 'column')}.")


@check("Correct this table's `database` settings.")
def columns(session: Session, source: Source) -> Finding:
    """The source has the columns that are declared, in types that the warehouse can take."""
    extract = Extract(
        session.reader(source.settings.connection), session.db, source.settings, protect=source.bronze.protect
    )
    return passed(f"Its key is there, and {count(len(extract.columns), 'column')} can be carried to Bronze.")


@check("Correct the `external` settings, or grant this user SELECT on the table.")
def external_table(session: Session, source: Source) -> Finding:
    """The table can be read, and has the two audit timestamps."""
    fields = source.columns(session.db, session.table(source.key)) or {}
    return passed(f"It can be read, and has the two timestamps among its {count(len(fields), 'column')}.")


@check("Correct `function`, or mend its module.")
def function(session: Session, source: Source) -> Finding:
    """The function can be imported."""
    from incremental_assets.sources.python.calling import find_function  # which imports pandas

    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):  # a module may print anything
            find_function(source.settings.function_name, source.root)
    except IncrementalError as error:  # its traceback quotes the user's code, which may hold a secret
        raise IncrementalError(str(error).splitlines()[0]) from None
    return passed(f"{source.settings.function_name} can be imported. It was not called.")


@check("Make a dry run.")
def unknown_source(session: Session, source: Source) -> Finding:
    """A kind of source that was added from outside has no checks, so it never passes."""
    return unchecked(f"doctor does not know the source {type(source).__name__}.", "Make a dry run.")


@check("Let this user read the view or function that the error names, with GRANT SELECT or GRANT EXECUTE.")
def late_commits(session: Session, connection: str | None) -> Finding | None:
    """The source shows all its open transactions, and none has held the watermark for long."""
    tables = read_by_cursor(session.declaration, connection)
    if not tables:
        return None
    reader = session.reader(connection)
    now = reader.now()
    found = reader.open_transactions()
    if found.stopped:
        return warned(found.stopped, "Until then each run reads from the same watermark again.")
    if found.blind:
        return warned(
            f"Not all open transactions can be seen: {found.blind}.",
            "Until then its tables with a cursor are compared more often, which scans them.",
        )
    if found.oldest and now - found.oldest > min(settings.warn_held_after for settings in tables):
        return warned(
            f"A transaction has been open since {found.oldest:%Y-%m-%d %H:%M:%S} UTC, and holds the watermark.",
            "End it. Until then each run reads from there again.",
        )
    return passed("No open transaction is hidden, and none is old.")


@check("Correct `schema` in `replicate`, or let this user see that schema's tables.")
def new_tables(session: Session, connection: str) -> Finding | None:
    """`replicate` has a line for every table of its schema."""
    if connection not in session.declaration.replicate:
        return None
    lacking = lacking_tables(session.declaration, connection, session.reader(connection))
    if not lacking:
        return passed("`replicate` lists or excludes every table of its schema.")
    names = [listed.name for listed in lacking]
    return warned(
        f"`replicate` lacks {first_few(names)}.",
        "Run `incremental-assets init --update`, or name it in `exclude`.",
    )


_CHECKS: dict[type[SourceSettings], Sequence[SourceCheck]] = {
    Files: [SourceCheck(landing_folder)],
    Database: [
        SourceCheck(table, reads_source_database=True),
        SourceCheck(columns, reads_source_database=True, reads_warehouse=True),
    ],
    External: [SourceCheck(external_table, reads_warehouse=True)],
    Python: [SourceCheck(function)],
}
