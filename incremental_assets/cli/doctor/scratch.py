"""A session that can name only scratch objects, so that real runs can be tried beside the user's tables.

The least grants allow no new schema. So each table, the state's too, has a twin in its own schema, under a name that
starts with this examination's. Where that schema does not exist yet, a scratch schema stands in for it.
"""

import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Self

from incremental_assets.cli.doctor.checks import Finding, check, failed, first_few, passed
from incremental_assets.cli.doctor.engines import engine_of
from incremental_assets.core.errors import DatabaseError, LockError
from incremental_assets.core.types import Schema
from incremental_assets.core.wording import count
from incremental_assets.declaration import Declaration
from incremental_assets.engines import Warehouse
from incremental_assets.sql.dialect import Table
from incremental_assets.state.session import Session

PREFIX = "ia_doctor_"
_SCRATCH_NAME = re.compile(rf"{PREFIX}(?P<day>\d{{8}})_[0-9a-f]{{8}}")
_DROP_THEM = f"Drop the tables and the schema, if there are any, whose names start with {PREFIX}."
# How long to wait for a run that takes a DuckDB file.
_PATIENCE = timedelta(seconds=5)
_CLEANUP_PATIENCE = timedelta(seconds=90)


def scratch_name() -> str:
    """Return a name for one examination. By its date a later one knows that a killed one's objects can go."""
    return f"{PREFIX}{datetime.now(UTC):%Y%m%d}_{secrets.token_hex(4)}"


class Scratch(Session):
    """A session of the `trial` pipeline, in the warehouse of the user's `pipeline`."""

    def __init__(
        self, trial: Declaration, pipeline: Declaration, name: str, *, patience: timedelta = _PATIENCE
    ) -> None:
        super().__init__(trial, "doctor", patience)
        self.pipeline = pipeline
        self.name = name
        self._confined: Warehouse | None = None

    @property
    def db(self) -> Warehouse:
        db = super().db
        if db is not self._confined:  # it has just connected
            self._confined = self._confine(db)
        return db

    def rival(self) -> Self:
        """Return a second session on the same scratch objects, which waits for no lock."""
        return type(self)(self.declaration, self.pipeline, self.name, patience=timedelta(0))

    def twin(self, table: Table) -> Table:
        """Return the scratch table that stands for one of the user's."""
        cased = self.db.dialect.cased
        *qualifiers, name = table.parts
        if self.lacks_schema_of(table):
            qualifiers[-1] = cased(self.name)
        return Table((*qualifiers, cased(f"{self.name}_") + name))

    def lacks_schema_of(self, table: Table) -> bool:
        """Return whether a run would have to create a table's schema."""
        dialect = self.db.dialect
        if not dialect.create_schema(table):  # no run makes one on this engine
            return False
        if not all(dialect.is_own_database(database) for database in table.parts[:-2]):
            return False
        return table.parts[-2] not in self._schemas

    def create(self, name: str, schema: Schema) -> Table:
        """Create an empty table in Bronze's schema, which other sessions can see."""
        table = self.db.dialect.table(self.declaration.schemas.bronze, name)
        self.db.ensure_schema(table)
        self.db.ensure(self.db.dialect.create_table(table, schema))
        return table

    @cached_property
    def _schemas(self) -> list[str]:
        return engine_of(self.declaration.warehouse).schemas(self.db)

    def _confine(self, db: Warehouse) -> Warehouse:
        """Rename at the two places where a connection makes up names. No run can then reach a table of the user's."""
        real_table = db.dialect.table
        real_work_name = db.work_name
        real_another = db.another
        vars(db.dialect).update(table=lambda schema, name: self.twin(real_table(schema, name)))
        vars(db).update(
            work_name=lambda role: self.twin(real_work_name(role)),  # on Oracle these outlive a lost connection
            another=lambda: self._confine(real_another()),  # which renews a lease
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

    expired = f"{datetime.now(UTC) - timedelta(days=1):%Y%m%d}"
    dropped = 0
    left = []
    for name, drop_statement in _droppable(scratch):
        examination = _SCRATCH_NAME.match(name.lower())
        if not examination:
            continue
        if examination[0] == scratch.name:
            try:
                db.execute(drop_statement)
                dropped += 1
            except DatabaseError as error:
                left.append(f"{name}: {str(error).splitlines()[0]}")
        elif examination["day"] < expired:
            with suppress(DatabaseError):  # it may be another user's
                db.execute(drop_statement)
    if left:
        return failed(first_few(left, "\n"), f"Drop the tables and the schema whose names start with {scratch.name}.")
    return passed(f"Removed {count(dropped, 'scratch object')}.")


def _droppable(scratch: Scratch) -> Iterator[tuple[str, str]]:
    """Yield the name and the DROP statement of each schema and table that may be a scratch object.

    The tables are listed only after the schemas have been yielded, so those of a dropped schema are left out.
    """
    db = scratch.db
    engine = engine_of(scratch.declaration.warehouse)
    for schema in engine.schemas(db):
        yield schema, f"DROP SCHEMA {Table((schema,))} CASCADE"
    for table in engine.tables(db, db.dialect.cased(PREFIX)):
        yield table.parts[-1], db.dialect.drop_work(table)
