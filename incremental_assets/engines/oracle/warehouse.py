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
from incremental_assets.engines.oracle.dialect import MAX_TEXT_BYTES, is_lob
from incremental_assets.engines.oracle.locks import RowLocks
from incremental_assets.engines.oracle.reader import OracleReader, rows_per_round_trip
from incremental_assets.engines.warehouse import Warehouse
from incremental_assets.sql.dialect import Fields, Table, quoted

if TYPE_CHECKING:
    import pyarrow as pa

_UNLOCKED = "IA_UNLOCKED_"
_WORK_TABLES = "WHERE INSTR(table_name, 'IA_') = 1"

_NO_SUCH_INDEX, _KEY_TOO_LONG = "ORA-01418", "ORA-01450"


class Oracle(OracleReader, Warehouse):
    locks: RowLocks
    transactional_ddl = False
    max_field_bytes = MAX_TEXT_BYTES

    def _connect(self, settings: dict[str, Any]) -> None:
        self.locks = RowLocks(lambda: _LockHolder(self.settings, self.root, self.lock_timeout, self.owner))
        self._leftovers: set[str] | None = None
        self._labelled = self._character_set = ""
        super()._connect(settings)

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
        if any(type.kind == "text" for type in schema.values()):
            self._check_character_set()
        # After a LOB, a bind that may pass 4,000 bytes is ORA-24816, and the driver counts four for a character.
        order = sorted(range(len(schema)), key=[is_lob(type) for type in schema.values()].__getitem__)
        schema = dict(sorted(schema.items(), key=lambda column: is_lob(column[1])))
        marks = [
            self.dialect.from_utc(f":{position}") if type.kind == "timestamptz" else f":{position}"
            for position, type in enumerate(schema.values(), 1)
        ]
        statement = self.dialect.insert(table, schema, f"VALUES ({', '.join(marks)})")
        self.note(statement)
        size = rows_per_round_trip(schema)
        for batch in batches:
            for start in range(0, batch.num_rows, size):
                columns = map(values.bindable, batch.select(order).slice(start, size).columns, schema.values())
                with self._cursor() as cursor:
                    cursor.setinputsizes(*map(values.bind_type, schema.values()))
                    cursor.executemany(statement, list(zip(*columns, strict=True)))

    def _check_character_set(self) -> None:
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
        d = self.dialect
        new, old = (d.companion(table, suffix) for suffix in d.spare_suffixes)
        grants = self.rows(
            "SELECT privilege, grantee, grantable FROM all_tab_privs "
            f"WHERE {self._naming(table, 'table_schema')} ORDER BY grantee, privilege"
        )

        def rename(source: Table, target: Table) -> str:
            return f"ALTER TABLE {source} RENAME TO {quoted(target.parts[-1])}"

        return [
            *(d.drop_work(leftover) for leftover in (new, old) if self.find(leftover)),
            *d.create_table(new, schema),
            d.insert(new, schema, select),
            *(
                f"GRANT {privilege} ON {new} TO {grantee if grantee == 'PUBLIC' else quoted(grantee)}"
                + " WITH GRANT OPTION" * (grantable == "YES")
                for privilege, grantee, grantable in grants
            ),
            d.together(rename(table, old), rename(new, table), undo=rename(old, table)),
            d.drop_work(old),
        ]

    def _naming(self, table: Table, owner_column: str) -> str:
        """The condition that finds a table in a dictionary view."""
        *owner, name = map(self.dialect.string, table.parts)
        own = "SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA')"
        return f"{owner_column} = {owner[-1] if owner else own} AND table_name = {name}"

    def change_token(self, table: Table, fields: Fields, where: str = "") -> str:
        # Any commit raises the SCN of the blocks that it wrote. A view has none of its own.
        if self.count(f"all_tables WHERE {self._naming(table, 'owner')}"):
            try:
                return "{}:{}".format(*self.row(f"SELECT COUNT(*), MAX(ORA_ROWSCN) FROM {table}{where}"))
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
        self._work.append(table := self.work_name(role))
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
            self._leftovers = {name for (name,) in self.rows("SELECT table_name FROM user_tables " + _WORK_TABLES)}
        for name in sorted(self._leftovers):
            dead = name.startswith(_work_prefix(table)) or (name.startswith(_UNLOCKED) and name < expired)
            if dead and Table((name,)) not in self._work:
                with suppress(errors.MissingObject):  # its own run, or another table's, was quicker
                    self.execute(self.dialect.drop_work(Table((name,))))
                self._leftovers.remove(name)


class _LockHolder(Oracle):
    """The second session, which only locks rows."""

    def _pin_settings(self) -> None:
        pass  # none bears on its statements


def _work_prefix(table: str) -> str:
    return f"IA_{hashlib.sha256(table.encode()).hexdigest()[:8].upper()}_"


def _unlocked_prefix(day: datetime) -> str:
    return f"{_UNLOCKED}{day:%Y%m%d}_"
