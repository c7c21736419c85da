"""Creating a warehouse's state tables, or taking them through the steps of `migrations`.

Each format's number is committed after its steps, so a migration that is killed is taken up again by the next run.
"""

import secrets
from contextlib import suppress

from incremental_assets.core.errors import DatabaseError
from incremental_assets.sql.script import Script
from incremental_assets.state import migrations
from incremental_assets.state.claim import Claim
from incremental_assets.state.session import Session
from incremental_assets.state.store import read_version
from incremental_assets.state.tables import FORMAT_VERSION


def make_current(session: Session) -> None:
    """Create or migrate the state tables, as the warehouse needs. Only a run that writes calls this."""
    if not session.store.exists:
        session.store.create()
    if session.store.version < FORMAT_VERSION:
        migrate(session)


def migrate(session: Session) -> None:
    """Run the steps that are left, under a claim that keeps other migrations out."""
    db = session.db
    schema = session.store.schema
    owner = f"{session.owner} migration {secrets.token_hex(4)}"
    claim = Claim(session, session.store.format, owner=owner, title="The migration")
    claim.take(session.lock_timeout.total_seconds())

    def commit(script: Script, *, is_last: bool = False) -> None:
        claim.confirm()
        with db.transaction(script.ddl):
            for statement in script.statements:
                db.execute(statement)
            claim.update({})
            if is_last:  # no later run would come back for the claim
                claim.delete_row()

    try:
        with claim.kept_alive():
            # Whoever we waited for may have done the work.
            for version in range(read_version(db, schema), FORMAT_VERSION):
                session.log.info("Migrating the state in %s to format %d", schema, version + 1)
                for step in migrations.MIGRATIONS[version + 1]:
                    commit(step(migrations.open_store(db, session.declaration, version)))
                number = db.dialect.insert_row(session.store.format, {"version": version + 1})
                commit(Script(statements=[number]), is_last=version + 1 == FORMAT_VERSION)
        session.store = migrations.open_store(db, session.declaration, FORMAT_VERSION)
    finally:
        with suppress(DatabaseError):  # a lock ends with its connection, and a lease runs out
            claim.delete_row()
            claim.unlock()
