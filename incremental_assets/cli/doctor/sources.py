"""Each Bronze table's source can be reached and read. Nothing is loaded, and no function is called."""

import io
from collections.abc import Sequence
from contextlib import closing, redirect_stderr, redirect_stdout

from incremental_assets.cli.catalogue import lacking_tables
from incremental_assets.cli.doctor.checks import Check, Finding, check, counted, failed, passed, some, unchecked, warned
from incremental_assets.core.errors import IncrementalError, RefusedFile
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.declaration import Database, Declaration, External, Files, Python
from incremental_assets.sources import Source
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.files.landing.folder import Landing
from incremental_assets.state.session import Session

_LARGEST_DOWNLOAD = 100 << 20  # bytes


def checks_of(source: Source) -> Sequence[tuple[Check, Sequence[str | None]]]:
    """Its checks, each with the logins that it needs, where None is the warehouse's. Each builds on the one before."""
    match source.settings:
        case Files():
            return [(landing_folder, [])]
        case Database(connection=connection):
            return [(table, [connection]), (columns, [connection, None])]
        case External():
            return [(external_table, [None])]
        case Python():
            return [(function, [])]
    return [(unknown_source, [])]


def windows_on(pipeline: Declaration, connection: str | None) -> list[Database]:
    """The tables that are read from a database by a cursor, which a late commit could slip behind."""
    sources = (bronze.source for bronze in pipeline.bronze.values())
    return [s for s in sources if isinstance(s, Database) and s.connection == connection and s.cursor]


@check("Correct `path` or `storage_options`, or give this user the permission to list and read the folder.")
def landing_folder(session: Session, source: Source) -> Finding:
    """The folder can be listed, each path gives a capture time, and a file can be read."""
    landing, undated = Landing(source.settings, source.root), []
    listing = landing.scan()
    for delivery in listing.deliveries:
        try:
            landing.captured_at(delivery)
        except RefusedFile:
            undated.append(delivery.path)
    if undated:
        return failed(
            f"No time in the form of `captured_at` is in the path of {some(undated)}.",
            "Change `captured_at`, rename those files, or leave them out with `pattern`.",
        )
    if not listing.deliveries:
        found = some(listing.warnings, "\n") or "The folder holds no file to load."
        return warned(found, "Check `path` and `pattern`, unless the first file is still to come.")
    smallest = min(listing.deliveries, key=lambda delivery: delivery.size)
    if "://" in source.settings.path and smallest.size > _LARGEST_DOWNLOAD:
        return unchecked("it can be listed, but each file is too large to fetch for a trial.", "Make a dry run.")
    with temporary_folder() as folder, closing(landing), landing.reading(smallest):
        landing.fetch(smallest, folder).open("rb").close()
    if listing.warnings:
        return warned(some(listing.warnings, "\n"), "Do as each line says, if that file is meant to load.")
    return passed(f"Listed {counted(len(listing.deliveries), 'file')}, and opened one.")


@check("Correct `table`, `query` or `where`, or grant this user SELECT on what they read.")
def table(session: Session, source: Source) -> Finding:
    """The table or query can be read, and is no copy whose rows may arrive behind the watermark."""
    settings: Database = source.settings
    reader = session.reader(settings.connection)
    # The line breaks end any comment in the user's SQL.
    relation = reader.dialect.parse_table(settings.table) if settings.table else f"({settings.query}\n)"
    select = f"SELECT * FROM {relation} s WHERE ({settings.where or '1 = 1'}\n)"
    fields = reader.describe(f"({select})")
    if settings.cursor:
        server, found = reader.open_transactions(), reader.open_transactions(select)
        mended = settings.reconcile.schedule and settings.reconcile.repair
        remedy = "Read the original table, or give `reconcile` a `schedule` and `repair: true`."
        if found.refreshed and not mended:
            return warned(f"{found.refreshed} is a materialized view, whose refresh can bring rows late.", remedy)
        if found.stopped != server.stopped:
            return warned(f"{found.stopped}", remedy)
        if found.blind != server.blind:
            return warned(f"Not all of its writers' open transactions can be seen: {found.blind}.", remedy)
    return passed(f"It can be read, and has {counted(len(fields), 'column')}.")


@check("Correct this table's `database` settings.")
def columns(session: Session, source: Source) -> Finding:
    """The source has the columns that are declared, in types that the warehouse can take."""
    extract = Extract(session.reader(source.settings.connection), session.db, source.settings)
    return passed(f"Its key is there, and {counted(len(extract.schema), 'column')} can be carried to Bronze.")


@check("Correct the `external` settings, or grant this user SELECT on the table.")
def external_table(session: Session, source: Source) -> Finding:
    """The table can be read, and has the two audit timestamps."""
    fields = source.columns(session.db, session.table(source.key)) or {}
    return passed(f"It can be read, and has the two timestamps among its {counted(len(fields), 'column')}.")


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
    """A kind of source that was added from outside."""
    return unchecked(f"doctor does not know the source {type(source).__name__}.", "Make a dry run.")


@check("Give this user what is listed under Least grants, on the database's page in docs/.")
def late_commits(session: Session, connection: str | None) -> Finding | None:
    """The source shows all its open transactions, and none has held the watermark for long."""
    if not (windows := windows_on(session.declaration, connection)):
        return None
    reader = session.reader(connection)
    now, found = reader.now(), reader.open_transactions()
    if found.stopped:
        return warned(found.stopped, "Until then each run reads from the same watermark again.")
    if found.blind:
        return warned(
            f"Not all open transactions can be seen: {found.blind}.",
            "Until then only `overlap` guards against late commits, so keep it longer than any transaction.",
        )
    if found.oldest and now - found.oldest > min(window.warn_held_after for window in windows):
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
    return warned(
        f"`replicate` lacks {some([table.name + ' (no key)' * (not table.keys) for table in lacking])}.",
        "Run `incremental-assets init --update`, give a table without a key one, or name it in `exclude`.",
    )
