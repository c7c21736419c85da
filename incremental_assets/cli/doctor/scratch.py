"""A session that can name only scratch objects, so that real runs can be tried beside the user's tables.

The least grants allow no new schema. So each table, the state's too, has a twin in its own schema, under a name that
starts with this examination's. Where that schema does not exist yet, a scratch schema stands in for it.
"""

import re
import secrets
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Self

from incremental_assets.cli.doctor.checks import Finding, check, counted, failed, passed, some
from incremental_assets.cli.doctor.engines import engine_of
from incremental_assets.core.errors import DatabaseError, LockError
from incremental_assets.core.types import Schema
from incremental_assets.declaration import Declaration
from incremental_assets.engines import Warehouse
from incremental_assets.sql.dialect import Table
from incremental_assets.state.session import Session

PREFIX = "ia_doctor_"
_NAME = re.compile(rf"{PREFIX}(\d{{8}})_[0-9a-f]{{8}}")
_DROP_THEM = f"Drop the tables and the schema, if there are any, whose names start with {PREFIX}."
_PATIENCE, _CLEANUP_PATIENCE = timedelta(seconds=5), timedelta(seconds=90)  # with a run that takes a DuckDB file


def scratch_name() -> str:
    """A name for one examination. By its date a later one knows that a killed one's objects can go."""
    return f"{PREFIX}{datetime.now(UTC):%Y%m%d}_{secrets.token_hex(4)}"


class Scratch(Session):
    """A session of the `trial` pipeline, in the warehouse of the user's `pipeline`."""

    def __init__(self, trial: Declaration, pipeline: Declaration, name: str, patience: timedelta = _PATIENCE) -> None:
        super().__init__(trial, "doctor", patience)
        self.pipeline, self.name = pipeline, name
        self._confined: Warehouse | None = None

    @property
    def db(self) -> Warehouse:
        if (db := super().db) is not self._confined:
            self._confined = self._confine(db)
        return db

    def rival(self) -> Self:
        """A second session on the same scratch objects, which waits for no lock."""
        return type(self)(self.declaration, self.pipeline, self.name, timedelta(0))

    def twin(self, table: Table) -> Table:
        """The scratch table that stands for one of the user's."""
        d, (*above, name) = self.db.dialect, table.parts
        if self.lacks_schema_of(table):
            above[-1] = d.cased(self.name)
        return Table((*above, d.cased(f"{self.name}_") + name))

    def lacks_schema_of(self, table: Table) -> bool:
        """Whether a run would have to create a table's schema."""
        d = self.db.dialect
        is_ours_to_make = d.create_schema(table) and all(map(d.is_own_database, table.parts[:-2]))
        return bool(is_ours_to_make) and table.parts[-2] not in self._schemas

    def create(self, name: str, schema: Schema) -> Table:
        """An empty table in Bronze's schema, which other sessions can see."""
        table = self.db.dialect.table(self.declaration.schemas.bronze, name)
        self.db.ensure_schema(table)
        self.db.ensure(self.db.dialect.create_table(table, schema))
        return table

    @cached_property
    def _schemas(self) -> list[str]:
        return engine_of(self.declaration.warehouse).schemas(self.db)

    def _confine(self, db: Warehouse) -> Warehouse:
        """Rename at the two places where a connection makes up names. No run can then reach a table of the user's."""
        d, table, work_name, another = db.dialect, db.dialect.table, db.work_name, db.another
        vars(d).update(table=lambda schema, name: self.twin(table(schema, name)))
        vars(db).update(
            work_name=lambda role: self.twin(work_name(role)),  # on Oracle these outlive a lost connection
            another=lambda: self._confine(another()),  # which renews a lease
            clear_leftovers=lambda table: None,  # they are those of the user's runs
        )
        return db


@check(_DROP_THEM, on_error=lambda error, _: failed(error, _DROP_THEM))  # whatever the cause
def cleanup(scratch: Scratch) -> Finding:
    """Every scratch object is gone. The catalogue says which there are, so that no check need keep count."""
    with suppress(Exception):  # an interrupt may have broken the connection
        scratch.close()  # which ends its transaction and its locks
    scratch.lock_timeout = _CLEANUP_PATIENCE
    try:
        db = scratch.db
    except LockError as error:  # which for any other check would be no failure
        return failed(str(error), _DROP_THEM)
    engine, dropped, left = engine_of(scratch.declaration.warehouse), 0, []
    expired = f"{datetime.now(UTC) - timedelta(days=1):%Y%m%d}"

    def drop(name: str, statement: str) -> None:
        nonlocal dropped
        found = _NAME.match(name.lower())
        if found and found[0] == scratch.name:
            try:
                db.execute(statement)
                dropped += 1
            except DatabaseError as error:
                left.append(f"{name}: {str(error).splitlines()[0]}")
        elif found and found[1] < expired:
            with suppress(DatabaseError):  # it may be another user's
                db.execute(statement)

    for schema in engine.schemas(db):
        drop(schema, f"DROP SCHEMA {Table((schema,))} CASCADE")
    for table in engine.tables(db, db.dialect.cased(PREFIX)):
        drop(table.parts[-1], db.dialect.drop_work(table))
    if left:
        return failed(some(left, "\n"), f"Drop the tables and the schema whose names start with {scratch.name}.")
    return passed(f"Removed {counted(dropped, 'scratch object')}.")
