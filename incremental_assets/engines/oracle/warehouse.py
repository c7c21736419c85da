"""A session on Oracle, where DDL commits and a work table outlives the session that made it."""

from __future__ import annotations

import hashlib
import re
import socket
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import oracledb

from incremental_assets.core import errors
from incremental_assets.core.types import Schema, utc
from incremental_assets.engines.oracle import values
from incremental_assets.engines.oracle.dialect import MAX_TEXT_BYTES, OracleDialect
from incremental_assets.engines.oracle.locks import TRANSACTION_NAME, RowLocks
from incremental_assets.engines.warehouse import Engine, OpenTransactions
from incremental_assets.sql.dialect import Field, Table, quoted

if TYPE_CHECKING:
    import pyarrow as pa

_PROGRAM = "incremental-assets"
_UNLOCKED = "IA_UNLOCKED_"
_ROUND_TRIP_ROWS = 10_000
_ROUND_TRIP_LOBS = 200

_SESSION = {
    "TIME_ZONE": "'+00:00'",
    "NLS_SORT": "BINARY",  # which also decides what [A-Z] matches
    "NLS_COMP": "BINARY",
    "NLS_NUMERIC_CHARACTERS": "'.,'",
    "NLS_CALENDAR": "GREGORIAN",
    "NLS_LENGTH_SEMANTICS": "BYTE",
    "CURSOR_SHARING": "EXACT",  # with its literals made binds, a GROUP BY no longer matches its select list
    "DDL_LOCK_TIMEOUT": "30",  # by default, DDL fails at once on a table that someone is writing
}

_NO_SUCH_INDEX, _KEY_TOO_LONG = "ORA-01418", "ORA-01450"
_ERRORS: dict[type[errors.DatabaseError], set[int]] = {
    # password, privilege, CREATE SESSION, quota, locked and expired accounts
    errors.AccessDenied: {1017, 1031, 41900, 1045, 1536, 1950, 28000, 28001},
    # table, index, user
    errors.MissingObject: {942, 1418, 1918},
    # name, indexed columns, column, key
    errors.DuplicateObject: {955, 1408, 1430, 1},
    # busy, deadlock, snapshot too old, truncated while read; killed and lost sessions; a listener that is full
    errors.TransientError: {54, 4021, 30006, 60, 4020, 1555, 8103, 28, 1089, 3113, 3114, 3135, 12516, 12519, 12520},
}
_WRAPPERS = (604, 12801)  # "in recursive SQL" and "in a parallel query server": the cause follows
_LOST = ("DPY-1001", "DPY-4011", "DPY-6000", "DPY-6005")


class Oracle(Engine):
    name = "oracle"
    dialect: OracleDialect
    transactional_ddl = False
    max_field_bytes = MAX_TEXT_BYTES

    def _connect(self, settings: dict[str, Any]) -> None:
        self.dialect = OracleDialect(settings.pop("schemas_are_users"))
        self._in_transaction = self._describing = False
        self._labelled = self._character_set = ""
        self._locks = RowLocks(self.another)
        for folder in settings.keys() & {"config_dir", "wallet_location"}:
            settings[folder] = str(self.root / Path(settings[folder]).expanduser())
        if (wallet := settings.get("wallet_location")) and not Path(wallet, "ewallet.pem").is_file():
            raise errors.AccessDenied(
                f"oracle: {wallet} has no ewallet.pem, the only wallet that the thin driver reads. "
                "Unzip the wallet there, or convert its ewallet.p12."
            )
        self._connection = oracledb.connect(
            **settings,
            program=_PROGRAM,
            stmtcachesize=0,  # a cached statement keeps the types of its first fetch
            expire_time=1,  # minutes between keepalives, lest a firewall drop the idle lock holder
        )
        self._connection.outputtypehandler = values.exact_numbers
        self._connection.module = _PROGRAM
        setup = self.dialect.together(
            "ALTER SESSION SET " + " ".join(f"{k} = {v}" for k, v in _SESSION.items()),
            # Autonomous Database enables it, and a transaction could then not read what it wrote (ORA-12838).
            "ALTER SESSION DISABLE PARALLEL DML",
        )
        self.note(setup)
        self._execute(setup)

    def close(self) -> None:
        with suppress(oracledb.Error):  # lost already
            self._connection.close()
        self._locks.close()

    def _cursor(self) -> oracledb.Cursor:
        self._connection.autocommit = not self._in_transaction
        cursor = self._connection.cursor()
        cursor.arraysize = _ROUND_TRIP_ROWS
        return cursor

    def _execute(self, sql: str) -> Any:
        cursor = self._cursor()
        cursor.execute(sql, fetch_lobs=self._describing)
        return cursor

    def begin(self) -> None:
        self._in_transaction = True

    def end(self, statement: str) -> None:
        try:
            self.execute(statement)
        finally:
            self._in_transaction = False

    def _classify(self, error: Exception) -> type[errors.DatabaseError] | None:
        if isinstance(error, socket.gaierror):  # a failed look-up of the host, which the driver may not wrap
            return errors.TransientError
        if not isinstance(error, oracledb.Error):
            return None
        (cause,) = error.args
        if cause.code == 904 and "DBMS_CRYPTO" in cause.message:  # without the grant, an unknown name
            return errors.AccessDenied
        if cause.isrecoverable or cause.full_code in _LOST:
            return errors.TransientError
        stack = map(int, re.findall(r"ORA-(\d{5})", cause.message))
        code = next((code for code in stack if code not in _WRAPPERS), cause.code)
        return next((kind for kind, codes in _ERRORS.items() if code in codes), errors.DatabaseError)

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

    # Rows in and out

    def describe(self, relation: str | Table) -> dict[str, Field]:
        self._describing = True  # a LOB that is fetched as a value is described as a LONG
        try:
            return super().describe(relation)
        finally:
            self._describing = False

    def _field(self, description: Any) -> Field:
        return values.field(description)

    def _load(self, table: Table, schema: Schema, batches: Iterable[pa.RecordBatch]) -> None:
        if any(type.kind == "text" for type in schema.values()):
            self._check_character_set()
        marks = [
            self.dialect.from_utc(f":{position}") if type.kind == "timestamptz" else f":{position}"
            for position, type in enumerate(schema.values(), 1)
        ]
        statement = self.dialect.insert(table, schema, f"VALUES ({', '.join(marks)})")
        self.note(statement)
        size = _round_trip(schema)
        for batch in batches:
            for start in range(0, batch.num_rows, size):
                columns = map(values.bindable, batch.slice(start, size).columns, schema.values())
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

    def stream(self, select: str, schema: Schema) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa

        wanted = pa.schema({name: type.arrow() for name, type in schema.items()})
        found = self.describe(f"({select})").values()
        wire = pa.schema(zip(schema, map(values.wire_type, found, schema.values()), strict=True))
        self.note(select)
        with self.translated():
            size = _round_trip(schema)
            for frame in self._connection.fetch_df_batches(select, size=size, requested_schema=wire):
                yield from pa.table(frame).rename_columns(list(schema)).cast(wanted).to_batches()

    # Tables

    def replace_table(self, table: Table, schema: Schema, select: str) -> list[str]:
        d = self.dialect
        new, old = d.beside(table, "__new"), d.beside(table, "__old")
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

    def change_token(self, table: Table, fields: Mapping[str, Field]) -> str:
        # Any commit raises the SCN of the blocks that it wrote. A view has none of its own.
        if self.count(f"all_tables WHERE {self._naming(table, 'owner')}"):
            try:
                return "{}:{}".format(*self.row(f"SELECT COUNT(*), MAX(ORA_ROWSCN) FROM {table}"))
            except errors.TransientError:
                raise
            except errors.DatabaseError:
                pass  # nor has an external table, or one under a row-level policy
        return super().change_token(table, fields)

    def work_name(self, role: str) -> Table:
        (name,) = super().work_name(role).parts
        locked = self._labelled in self._locks
        prefix = _work_prefix(self._labelled) if locked else _unlocked_prefix(datetime.now(UTC))
        return Table((prefix + name.removeprefix("IA_"),))

    def empty_work(self, role: str, schema: Schema) -> Table:
        # CREATE TABLE AS would gather statistics, and the optimizer would take the filled table for empty.
        self._work.append(table := self.work_name(role))
        self.execute(*self.dialect.create_table(table, schema))
        return table

    def drop_work(self) -> None:
        while self._work:
            with suppress(errors.MissingObject):  # its CREATE failed
                super().drop_work()

    def clear_leftovers(self, table: str) -> None:
        # No lock tells whether a dry run is alive, so its tables are left for a day or two.
        expired = _unlocked_prefix(datetime.now(UTC) - timedelta(days=1))
        found = self.rows(
            f"SELECT table_name FROM user_tables WHERE INSTR(table_name, '{_work_prefix(table)}') = 1 "
            f"OR (INSTR(table_name, '{_UNLOCKED}') = 1 AND table_name < '{expired}')"
        )
        for leftover in map(Table, found):
            if leftover not in self._work:
                with suppress(errors.MissingObject):  # another table's run was quicker
                    self.execute(self.dialect.drop_work(leftover))

    # Other sessions

    def label(self, table: str, batch_id: str) -> None:
        self._labelled = table
        with self.translated():
            self._connection.module = _cut(f"{_PROGRAM} {table}", 48)
            self._connection.action = _cut(batch_id, 32)

    def try_lock(self, name: str, locks: Table) -> bool:
        return self._locks.take(name, locks)

    def unlock(self, name: str) -> None:
        self._locks.release(name)

    def open_transactions(self) -> OpenTransactions:
        role, user = self.row("SELECT SYS_CONTEXT('USERENV', 'DATABASE_ROLE'), USER FROM dual")
        if role != "PRIMARY":
            return OpenTransactions(blind="it is a standby, which cannot see the primary's; read from the primary")
        try:
            oldest, host_time, now = self.row(
                f"SELECT MIN(start_date), CAST(SYSTIMESTAMP AS TIMESTAMP), {self.dialect.clock} "
                f"FROM gv$transaction WHERE name IS NULL OR name <> '{TRANSACTION_NAME}'"
            )
        except (errors.MissingObject, errors.AccessDenied):
            return OpenTransactions(blind=f"they are hidden; GRANT SELECT ON SYS.GV_$TRANSACTION TO {user}")
        return OpenTransactions(oldest and utc(now - (host_time - oldest)))


def _round_trip(schema: Schema) -> int:
    has_lobs = any(type.large or type.kind == "binary" for type in schema.values())
    return _ROUND_TRIP_LOBS if has_lobs else _ROUND_TRIP_ROWS


def _work_prefix(table: str) -> str:
    return f"IA_{hashlib.sha256(table.encode()).hexdigest()[:8].upper()}_"


def _unlocked_prefix(day: datetime) -> str:
    return f"{_UNLOCKED}{day:%Y%m%d}_"


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")
