"""Bringing a warehouse from the format that an earlier release stored to the present one.

A migration is a list of steps. Each looks at the warehouse and returns what is still to be done, so it can be
repeated. The new version is committed last, so a migration that is killed is taken up again by the next run.
"""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress

from incremental_assets.core.errors import DatabaseError
from incremental_assets.sql import ddl
from incremental_assets.sql.script import Script
from incremental_assets.state.claim import Claim
from incremental_assets.state.session import Session
from incremental_assets.state.store import Store
from incremental_assets.state.tables import FORMAT_VERSION, LOADED_FILES_SINCE_2

Step = Callable[[Store], Script]


def _name_tables_by_identity(store: Store) -> Script:
    """Format 1 kept state under a table's name as it was declared, so that two spellings had two states."""
    d, statements = store.db.dialect, []
    name = d.quote("table_name")
    for identity, spellings in store.format_1_names.items():
        *abandoned, used = dict.fromkeys(spellings)
        statements += [f"DELETE FROM {store.job_state} WHERE {name} = {d.literal(other)}" for other in abandoned]
        statements += [
            f"UPDATE {table} SET {name} = {d.literal(identity)} WHERE {name} = {d.literal(spelling)}"
            for spelling in (*abandoned, used)
            for table in (store.job_state, store.runs, store.loaded_files)
            if spelling != identity
        ]
    return Script(statements=statements)


def _describe_loaded_files_further(store: Store) -> Script:
    """Format 1 knew a file only by its path, and loaded it whole."""
    fields = store.db.describe(store.loaded_files)
    return Script(ddl.conform(store.db.dialect, store.loaded_files, fields, LOADED_FILES_SINCE_2))


# The steps that lead to each format, from the one before it.
MIGRATIONS: dict[int, Sequence[Step]] = {
    2: [_name_tables_by_identity, _describe_loaded_files_further],
}


def make_current(session: Session) -> None:
    """Create or migrate the state tables, as the warehouse needs. Only a run that writes calls this."""
    if not session.store.exists:
        session.store.create()
    if session.store.version < FORMAT_VERSION:
        _migrate(session)


def _migrate(session: Session) -> None:
    db, store = session.db, session.store
    claim = Claim(session, store.format, f"{session.owner} migration {secrets.token_hex(4)}", "The migration")
    claim.take(session.lock_timeout.total_seconds())

    def commit(script: Script) -> None:
        claim.confirm()
        with db.transaction(script.ddl):
            for statement in script.statements:
                db.execute(statement)
            claim.update({})

    try:
        with claim.kept_alive():
            # Whoever we waited for may have done the work.
            for version in range(store.read_version() + 1, FORMAT_VERSION + 1):
                session.log.info("Migrating the state in %s to format %d", store.schema, version)
                for step in MIGRATIONS[version]:
                    commit(step(Store(db, store.schema)))
                commit(Script(statements=[db.dialect.insert_row(store.format, {"version": version})]))
        store.version = FORMAT_VERSION
    finally:
        with suppress(DatabaseError):  # a lock ends with its connection, and a lease runs out
            claim.erase()
