"""Oracle as the warehouse, where DDL commits and a work table outlives the session that made it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from incremental_assets.core import errors
from incremental_assets.core.types import Schema
from incremental_assets.engines.oracle import values
from incremental_assets.engines.oracle.dialect import is_lob
from incremental_assets.engines.oracle.json_lists import OracleJsonLists
from incremental_assets.engines.oracle.locks import RowLocks
from incremental_assets.engines.oracle.reader import OracleReader, rows_per_round_trip
from incremental_assets.engines.oracle.texts import MAX_TEXT_BYTES
from incremental_assets.engines.warehouse import Warehouse
from incremental_assets.sql.dialect import Fields, Table, quoted

if TYPE_CHECKING:
    import pyarrow as pa

_UNLOCKED = "IA_UNLOCKED_"
_WORK_TABLES = "SELECT table_name FROM user_tables WHERE INSTR(table_name, 'IA_') = 1"

_NO_SUCH_INDEX = "ORA-01418"
_KEY_TOO_LONG = "ORA-01450"


class Oracle(OracleReader, Warehouse):
    """An Oracle warehouse. A work table's name tells which table's run made it, so that a later run can drop it."""

    grants = "A warehouse needs a quota on its tablespace, and: GRANT CREATE SESSION, CREATE TABLE TO <user>;"
    json_lists = OracleJsonLists
    locks: RowLocks
    transactional_ddl = False
    max_field_bytes = MAX_TEXT_BYTES

    def _connect(self, settings: dict[str, Any]) -> None:
        self.locks = RowLocks(self._lock_holder)
        self._leftovers: set[str] | None = None
        self._labelled = ""  # the table that this session works on
        self._character_set = ""
        super()._connect(settings)

    def _lock_holder(self) -> Warehouse:
        return _LockHolder(self.settings, self.root, self.lock_timeout, owner=self.owner)

    def close(self) -> None:
        super().close()
        self.locks.close()

    def label(self, table: str, batch_id: str) -> None:
        self._labelled = table
        super().label(table, batch_id)

    def begin(self) -> None:
        self._in_transaction = True

    def end(self, statement: str) -> None:
        try:
            self.execute(statement)
        finally:
            self._in_transaction = False

    def ensure(self, ddl: Iterable[str]) -> None:
        for statement in ddl:
            try:
                super().ensure([statement])
            except errors.DatabaseError as error:
                if _KEY_TOO_LONG in str(error):
                    # An index key must fit a block, which two texts may not. Its first columns serve the merge.
                    if shorter := re.fullmatch(r'CREATE (?:UNIQUE )?(INDEX .*), "[^"]+"\)', statement):
                        self.ensure([f"CREATE {shorter[1]})"])
                elif _NO_SUCH_INDEX not in str(error):
                    raise

    # Loading

    def _load(self, table: Table, schema: Schema, batches: Iterable[pa.RecordBatch]) -> None:
        if any(column_type.kind == "text" for column_type in schema.values()):
            self._check_character_set()
        # After a LOB, a bind that may pass 4,000 bytes is ORA-24816, and the driver counts four for a character.
        order = sorted(schema, key=lambda name: is_lob(schema[name]))
        positions = [list(schema).index(name) for name in order]
        column_types = [schema[name] for name in order]
        marks = [
            self.dialect.from_utc(f":{number}") if column_type.kind == "timestamptz" else f":{number}"
            for number, column_type in enumerate(column_types, 1)
        ]
        statement = self.dialect.insert(table, order, f"VALUES ({', '.join(marks)})")
        self.note(statement)
        size = rows_per_round_trip(schema)
        for batch in batches:
            for start in range(0, batch.num_rows, size):
                part = batch.select(positions).slice(start, size)
                columns = map(values.bindable, part.columns, column_types)
                with self._cursor() as cursor:
                    cursor.setinputsizes(*map(values.bind_type, column_types))
                    cursor.executemany(statement, list(zip(*columns, strict=True)))

    def _check_character_set(self) -> None:
        """Refuse to upload text to a database that does not store Unicode."""
        if not self._character_set:
            (language,) = self.row("SELECT SYS_CONTEXT('USERENV', 'LANGUAGE') FROM dual")
            self._character_set = language.rpartition(".")[2]
        if self._character_set not in ("AL32UTF8", "UTF8"):
            raise errors.DeclarationError(
                f"oracle: this database stores text as {self._character_set}, and would silently replace the "
                "characters that it lacks. Load files and other databases into one that uses AL32UTF8."
            )

    # Tables

    def replace_table(self, table: Table, schema: Schema, select: str) -> list[str]:
        dialect = self.dialect
        new_suffix, old_suffix = dialect.spare_suffixes
        new = dialect.companion(table, new_suffix)
        old = dialect.companion(table, old_suffix)
        grants = self.rows(
            "SELECT privilege, grantee, grantable FROM all_tab_privs "
            f"WHERE {self._naming(table, 'table_schema')} ORDER BY grantee, privilege"
        )

        def rename(source: Table, target: Table) -> str:
            return f"ALTER TABLE {source} RENAME TO {quoted(target.parts[-1])}"

        ddl = [dialect.drop_work(leftover) for leftover in (new, old) if self.find(leftover)]
        ddl += dialect.create_table(new, schema)
        ddl.append(dialect.insert(new, schema, select))
        for privilege, grantee, grantable in grants:
            receiver = grantee if grantee == "PUBLIC" else quoted(grantee)
            option = " WITH GRANT OPTION" if grantable == "YES" else ""
            ddl.append(f"GRANT {privilege} ON {new} TO {receiver}{option}")
        ddl.append(dialect.together(rename(table, old), rename(new, table), undo=rename(old, table)))
        ddl.append(dialect.drop_work(old))
        return ddl

    def _naming(self, table: Table, owner_column: str) -> str:
        """Return the condition that finds a table in a dictionary view."""
        *schema, name = map(self.dialect.string, table.parts)
        owner = schema[-1] if schema else "SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA')"
        return f"{owner_column} = {owner} AND table_name = {name}"

    def change_token(self, table: Table, fields: Fields, where: str = "") -> str:
        # Any commit raises the SCN of the blocks that it wrote. A view has none of its own.
        if self.count(f"all_tables WHERE {self._naming(table, 'owner')}"):
            try:
                rows, newest_scn = self.row(f"SELECT COUNT(*), MAX(ORA_ROWSCN) FROM {table}{where}")
                return f"{rows}:{newest_scn}"
            except errors.TransientError:
                raise
            except errors.DatabaseError:
                pass  # nor has an external table, or one under a row-level policy
        return super().change_token(table, fields, where)

    def work_name(self, role: str) -> Table:
        (name,) = super().work_name(role).parts
        locked = self._labelled in self.locks
        prefix = _work_prefix(self._labelled) if locked else _unlocked_prefix(datetime.now(UTC))
        return Table((prefix + name.removeprefix("IA_"),))

    def empty_work(self, role: str, schema: Schema) -> Table:
        # CREATE TABLE AS would gather statistics, and the optimizer would take the filled table for empty.
        table = self.work_name(role)
        self._work.append(table)
        self.execute(*self.dialect.create_table(table, schema))
        return table

    def drop_work(self) -> None:
        if len(self._work) > 1:
            with suppress(errors.MissingObject):
                self.execute(self.dialect.together(*map(self.dialect.drop_work, self._work)))
                self._work.clear()
        while self._work:
            with suppress(errors.MissingObject):  # its CREATE failed
                super().drop_work()

    def clear_leftovers(self, table: str) -> None:
        # No lock tells whether a dry run is alive, so its tables are left for a day or two.
        expired = _unlocked_prefix(datetime.now(UTC) - timedelta(days=1))
        if self._leftovers is None:  # once for all the session's tables; what a run leaves later waits for the next
            self._leftovers = {name for (name,) in self.rows(_WORK_TABLES)}
        for name in sorted(self._leftovers):
            is_expired = name.startswith(_UNLOCKED) and name < expired
            dead = name.startswith(_work_prefix(table)) or is_expired
            if dead and Table((name,)) not in self._work:
                with suppress(errors.MissingObject):  # its own run, or another table's, was quicker
                    self.execute(self.dialect.drop_work(Table((name,))))
                self._leftovers.remove(name)


class _LockHolder(Oracle):
    """The second session, which only locks rows."""

    def _pin_settings(self) -> None:
        pass  # none bears on its statements


def _work_prefix(table: str) -> str:
    """Return how the names of work tables start in a run that holds a table's lock."""
    return f"IA_{hashlib.sha256(table.encode()).hexdigest()[:8].upper()}_"


def _unlocked_prefix(day: datetime) -> str:
    """Return how the names of work tables start in a run without a lock, on some day."""
    return f"{_UNLOCKED}{day:%Y%m%d}_"
