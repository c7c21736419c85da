"""DuckDB. One process at a time can open the file, so a file lock stands for every table's lock."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import duckdb
from filelock import FileLock, Timeout
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from incremental_assets.core.errors import (
    DatabaseError,
    DuplicateObject,
    Held,
    LockError,
    MissingObject,
    TransientError,
)
from incremental_assets.core.redaction import without_values
from incremental_assets.core.signals import INTERRUPTED, on_interrupt
from incremental_assets.core.types import Schema, Type
from incremental_assets.declaration import Connection
from incremental_assets.engines.duckdb import loading
from incremental_assets.engines.duckdb.dialect import TYPES, DuckDBDialect
from incremental_assets.engines.duckdb.holder import Holder
from incremental_assets.engines.duckdb.json_lists import DuckDBJsonLists
from incremental_assets.engines.duckdb.memory import Memory
from incremental_assets.engines.locks import WholeDatabase
from incremental_assets.engines.reader import T, plain_field
from incremental_assets.engines.warehouse import Warehouse
from incremental_assets.sql.dialect import Field, Table, quoted

if TYPE_CHECKING:
    import pyarrow as pa


_ONE_AT_A_TIME = threading.Lock()  # for what the threads of a run cannot do at once

# These speak of statements, objects and resources, unless they name a key. Any other error may quote a value.
_NOT_ABOUT_ROWS = (
    duckdb.BinderException,
    duckdb.CatalogException,
    duckdb.DependencyException,
    duckdb.FatalException,
    duckdb.OperationalError,
    duckdb.ParserException,
    duckdb.PermissionException,
)
_NAMES_A_KEY = re.compile(r'key:? "')
_ECHO = re.compile(r"\s*\nLINE \d+: .*", re.DOTALL)  # of the statement, with its literals
_HELD_BY_INDEX = "an index depends on"  # which holds its columns until its DROP is committed
_RAISES = re.compile(r"\berror\s*\(", re.IGNORECASE)  # in the user's own words


class DuckDB(Warehouse):
    """A session on a DuckDB file, which it holds until it is closed."""

    json_lists = DuckDBJsonLists
    name = "duckdb"
    locks = WholeDatabase()
    cheap_count = True

    def __init__(
        self,
        settings: Connection,
        root: Path,
        lock_timeout: timedelta,
        owner: str,
        *,
        instance: duckdb.DuckDBPyConnection | None = None,
    ) -> None:
        self._instance = instance  # a connection to take, in place of opening the file
        super().__init__(settings, root, lock_timeout, owner=owner)

    def _connect(self, settings: dict[str, Any]) -> None:
        self._registered: list[str] = []  # the names of the Arrow streams that DuckDB knows
        path = self._path(settings, self.root)
        self.dialect = DuckDBDialect({"database": path.stem.lower()})
        self._lock = FileLock(f"{path}.lock", thread_local=False)
        self._memory = Memory(path, fixed=bool(settings.get("memory_limit")))
        if self._instance:
            self._connection = self._instance
            self._pin({})
        else:
            self._take_file(path, {name: value for name, value in settings.items() if name != "path"})

    def _take_file(self, path: Path, settings: dict[str, Any]) -> None:
        """Wait for the file's lock, and open the file, creating it if need be."""
        path.parent.mkdir(parents=True, exist_ok=True)
        deadline = time.monotonic() + self.lock_timeout.total_seconds()
        try:
            self._lock.acquire(timeout=self.lock_timeout.total_seconds())
        except Timeout:
            raise self._busy(path, Holder(path).name) from None
        try:
            self._holder = Holder(path)
            self._holder.sign(self.owner)
            if not path.exists():
                _create(path)
            self._connection = self._open(path, deadline - time.monotonic())
            self._pin(settings)
        except BaseException:
            self.close()
            raise

    @staticmethod
    def _path(settings: dict[str, Any], root: Path) -> Path:
        return (root / Path(settings["path"]).expanduser()).resolve()

    def _pin(self, settings: dict[str, Any]) -> None:
        pinned = {"TimeZone": "UTC", "enable_progress_bar": False} | settings
        for name, value in pinned.items():
            self._connection.execute(f"SET {name} = {self.dialect.literal(value)}")

    def sibling(self) -> Self:
        with self.translated(), _ONE_AT_A_TIME:
            cursor = self._connection.cursor()
        other = type(self)(self.settings, self.root, self.lock_timeout, owner=self.owner, instance=cursor)
        other._memory = self._memory
        return other

    def economize(self) -> None:
        with self.translated(), _ONE_AT_A_TIME:
            self._memory.lower(self._connection)

    @classmethod
    def for_reading(cls, settings: Connection, root: Path, lock_timeout: timedelta, owner: str) -> Self:
        path = cls._path(settings.resolved(), root)
        if path.exists():
            return cls(settings, root, lock_timeout, owner=owner)
        empty = duckdb.connect().execute(f"ATTACH IF NOT EXISTS ':memory:' AS {quoted(path.stem.lower())}")
        return cls(settings, root, lock_timeout, owner=owner, instance=empty)

    def ensure(self, ddl: Iterable[str]) -> None:
        with _ONE_AT_A_TIME:  # two sessions that create one schema would conflict
            super().ensure(ddl)

    def _open(self, path: Path, patience: float) -> duckdb.DuckDBPyConnection:
        """Open the file, waiting for programs that know nothing of our lock, such as a user's shell."""
        retrying = Retrying(
            retry=retry_if_exception(_is_locked), wait=wait_fixed(0.1), stop=stop_after_delay(patience), reraise=True
        )
        try:
            return retrying(duckdb.connect, path)
        except duckdb.IOException as error:
            if _is_locked(error):
                raise self._busy(path, f"another program ({error})") from None
            raise

    def _busy(self, path: Path, holder: str) -> LockError:
        return Held(path, holder)

    def close(self) -> None:
        try:
            with suppress(AttributeError, OSError, duckdb.Error):  # not ours to close, or the disk is full
                if not self._holder.compacts_now():
                    self._connection.execute("SET max_vacuum_tasks = 0")
            with suppress(AttributeError, duckdb.Error):
                if not self._instance:  # a sibling ends before the run does
                    self._memory.restore(self._connection)
            with suppress(AttributeError, duckdb.Error):  # never opened
                self._connection.close()
        finally:  # an interrupt may come during the checkpoint
            self._lock.release()

    def cancel(self) -> None:
        with suppress(duckdb.Error):
            self._connection.interrupt()

    def run(self, sql: str, read: Callable[[Any], T]) -> T:
        with on_interrupt(self._connection.interrupt):  # or DuckDB would first let its threads finish
            return super().run(sql, read)

    def _execute(self, sql: str) -> Any:
        return self._connection.execute(sql)

    def execute(self, sql: str) -> int:
        rows = self.rows(sql)  # DuckDB returns the count as a row
        return int(rows[0][0]) if rows else 0

    def _classify(self, error: Exception) -> type[DatabaseError] | None:
        if isinstance(error, RuntimeError | duckdb.InterruptException) and "interrupted" in str(error).lower():
            # DuckDB swallows what the signal handler raised, and its threads work on until told.
            self._connection.interrupt()
            raise KeyboardInterrupt(INTERRUPTED) from error
        if isinstance(error, duckdb.CatalogException) and _HELD_BY_INDEX in str(error):
            return DatabaseError
        if isinstance(error, duckdb.CatalogException) and "Function" not in str(error):
            return DuplicateObject if "already exists" in str(error) else MissingObject
        if isinstance(error, duckdb.TransactionException) and "conflict" in str(error).lower():  # with a sibling
            return TransientError
        if isinstance(error, duckdb.Error) and self._memory.was_too_low(error):
            with suppress(duckdb.Error):  # the retry opens the file again
                self._memory.outgrow(self._connection)
            return TransientError
        return DatabaseError if isinstance(error, duckdb.Error) else None

    def _explain(self, error: Exception) -> str:
        text = _ECHO.sub("", str(error))
        if isinstance(error, duckdb.CatalogException) and _HELD_BY_INDEX in text:
            return f"{text} Drop your index on this table, run, and make the index again."
        if isinstance(error, _NOT_ABOUT_ROWS) and not _NAMES_A_KEY.search(text):
            return text
        if isinstance(error, duckdb.InvalidInputException) and _RAISES.search(self.last_statement):
            return "Invalid Input Error, as from the statement's call of error(), whose text may hold a value."
        kind, _, message = text.partition(": ")
        return f"{kind}: {without_values(message, self.last_statement)}"

    def _field(self, description: Any) -> Field:
        name = str(description[1])
        if name.startswith("DECIMAL") and name.endswith(")"):
            return plain_field(description, Type.parse(name))
        return plain_field(description, TYPES.get(name) or Type("other", native=name))

    def _load(self, table: Table, schema: Schema, batches: Iterable[pa.RecordBatch]) -> None:
        for rows in loading.gathered(batches):
            self._connection.register("ia_batch", rows)
            self.execute(f"INSERT INTO {table} SELECT * FROM ia_batch")
            self._connection.unregister("ia_batch")

    def stage_to_read(self, role: str, schema: Schema, batches: Callable[[], Iterable[pa.RecordBatch]]) -> Table:
        # DuckDB scans Arrow where it lies, which spares a copy of every row.
        table = self.work_name(role)
        with self.translated():
            self._connection.register(table.parts[0], loading.ArrowStream(schema, batches))
        self._registered.append(table.parts[0])
        return table

    def drop_work(self) -> None:
        with self.translated():
            while self._registered:
                self._connection.unregister(self._registered.pop())
        super().drop_work()

    def create_table_for(self, table: Table, schema: Schema, columns: Sequence[str], select: str) -> list[str]:
        texts = [name for name in columns if schema[name].kind == "text"]
        compressed = loading.zstd_columns(self, select, columns=columns, texts=texts)
        definitions = []
        for name, column_type in schema.items():
            definition = self.dialect.definitions({name: column_type})
            if name in compressed:
                definition += " USING COMPRESSION zstd"
            definitions.append(definition)
        return [f"CREATE TABLE {table} ({', '.join(definitions)})"]

    def create_table_computing(self, table: Table, schema: Schema, *, column: str, value: str) -> list[str]:
        definitions = {name: self.dialect.definitions({name: column_type}) for name, column_type in schema.items()}
        definitions[column] += f" GENERATED ALWAYS AS ({value}) VIRTUAL"
        return [f"CREATE TABLE {table} ({', '.join(definitions.values())})"]

    def computes(self, table: Table, column: str) -> bool:
        columns = f"pragma_table_info({self.dialect.string(str(table))})"
        return self.count(f"{columns} WHERE name = {self.dialect.string(column)} AND dflt_value IS NOT NULL") > 0

    def altering(self, table: Table, ddl: Sequence[str]) -> list[str]:
        if not ddl:
            return []
        # DuckDB drops or retypes no column of a table that a user has indexed.
        indexes = self.rows("SELECT database_name, schema_name, table_name, index_name, sql FROM duckdb_indexes()")
        drops = []
        creations = []
        for database, schema, table_name, name, creation in indexes:
            if self.dialect.identity(Table((database, schema, table_name))) == self.dialect.identity(table):
                drops.append(f"DROP INDEX {Table((database, schema, name))}")
                creations.append(creation)
        return [*drops, *ddl, *creations]

    def arrow(self, select: str) -> pa.Table:
        self.note(select)
        with self.translated(), on_interrupt(self._connection.interrupt):
            return self._connection.sql(select).to_arrow_table()

    def ascends(self, relation: str, key: Sequence[str]) -> bool:
        # One streamed pass, which ends at the first row out of order. Exports often have none.
        value = self.dialect.listed(key) if len(key) == 1 else f"ROW({self.dialect.listed(key)})"
        pairs = f"SELECT {value} AS this, LAG({value}) OVER () AS previous FROM {relation}"
        return not self.rows(f"SELECT 1 FROM ({pairs}) p WHERE previous >= this LIMIT 1")

    def replace_table(self, table: Table, schema: Schema, select: str) -> list[str]:
        return [
            f"CREATE OR REPLACE TABLE {table} ({self.dialect.definitions(schema)})",
            self.dialect.insert(table, schema, select),
        ]


def _is_locked(error: BaseException) -> bool:
    """Return whether an error says that another process has the file open."""
    return isinstance(error, duckdb.IOException) and "lock" in str(error).lower()


def _create(path: Path) -> None:
    """Make the file appear whole. Cut short by a kill or a full disk, DuckDB leaves one that it never opens again."""
    draft = Path(f"{path}.new")
    for leftover in (draft, Path(f"{path}.wal")):  # the log of a removed warehouse must not be replayed
        leftover.unlink(missing_ok=True)
    duckdb.connect(draft).close()
    draft.rename(path)
