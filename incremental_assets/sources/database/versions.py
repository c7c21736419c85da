"""Bronze as the versions of a source's rows: telling which staged rows it lacks, and giving those to the loader."""

from collections.abc import Sequence
from datetime import datetime

from incremental_assets.bronze.batch import SelectRows
from incremental_assets.bronze.table import BronzeTable
from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import BIGINT, BOOLEAN, TEXT, TIMESTAMP, Schema
from incremental_assets.core.wording import count
from incremental_assets.sources.database.extract import Extract, TooNarrow
from incremental_assets.sources.database.state import DatabaseDetails
from incremental_assets.sources.needs import Needs, explain
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import any_null, flag, same_key, select_as, select_list

_RANK = "audit__rank"


class Versions:
    """A Bronze table, checked for one batch of a source's rows. Making it raises if the two do not fit."""

    def __init__(self, extract: Extract, table: BronzeTable, needs: Needs) -> None:
        self.table = table
        self._extract = extract
        self._db = extract.db
        self._key = extract.key
        if table.fields and (names.RECORD_ORIGIN in table.fields) == bool(extract.own_key):
            raise DeclarationError(
                f"`key` has changed to or from `[]`, so the rows of {table.name.label} cannot be matched with the "
                "source's. Change it back, or declare the table under another name, which copies it afresh."
            )
        keeps_gone_rows = not extract.settings.delete_key()
        has_other_layout = table.fields and table.state.load(DatabaseDetails).layout not in (None, extract.layout)
        if has_other_layout and not extract.own_key and (keeps_gone_rows or extract.start):
            raise DeclarationError(
                f"The source's columns have changed. Without a key, the rows of {table.name.label} cannot be matched "
                "with its own, and `start` or `deletes: false` rules out copying them afresh. Remove that setting, or "
                "choose the columns that it had, with `columns` or `query`."
            )
        table.protection.check([extract.columns], unread=extract.unread)
        unmet = needs.unmet(extract.schema, table.columns, extract.schema)
        lacking = [need for need in unmet if not need.inherited]
        if lacking:
            raise DeclarationError(f"The source cannot be loaded: {explain(lacking, extract.schema)}")
        self.lost_columns = [name for name in table.columns if name not in extract.schema]  # NULL from then on
        self.schema = dict(extract.schema)  # of the batch
        if extract.settings.delete_key():
            self.schema[names.DELETED] = BOOLEAN
        if extract.key_class:
            self.schema[names.KEY_CLASS] = BIGINT
        self.changes_types = bool(table.misfits(self.schema))
        self._retyped = table.retyped(self.schema)
        # An old row must keep its key, and one that the source has archived its values. Nor may widening lose any.
        failed = self._retyped.failed if self._retyped else ()
        as_text = [name for name in failed if name in self._key or keeps_gone_rows or extract.is_widened(name)]
        as_text = [name for name in as_text if name not in extract.declared_types]
        if as_text:
            raise TooNarrow(dict.fromkeys(as_text, TEXT))
        if not set(failed).isdisjoint(self._key):
            raise DeclarationError("`column_types` gives the key a type that some of Bronze's keys do not fit.")

    @property
    def has_stale_columns(self) -> bool:
        """Whether a key's newest version may have a value in a column that the source has lost."""
        return not set(self.lost_columns) <= set(self.table.state.load(DatabaseDetails).cleared_columns)

    def stored(self, schema: Schema) -> str:
        """Return a SELECT of Bronze with the columns of `schema`, as it is once it has the source's types."""
        dialect = self._db.dialect
        if self._retyped:
            return self._retyped.select(dialect, schema)
        return select_as(dialect, self.table.name, self.table.fields or {}, schema=schema)

    def stored_keys(self) -> str:
        """Return a SELECT of the key of each of Bronze's rows."""
        return self.stored({name: self._extract.schema[name] for name in self._key})

    def newest(self, *, among: Table | None = None, by: Sequence[str] = (), more: Schema | None = None) -> str:
        """Return a SELECT of each live key's newest version, with `more` columns, for a work table's keys or all.

        The work table may have only a part of the key, `by` which it is matched.
        """
        quote = self._db.dialect.quote
        key = self._db.dialect.listed(self._key)
        bronze = self.stored(self._extract.schema | {names.INGESTED: TIMESTAMP, names.DELETED: BOOLEAN, **(more or {})})
        matched = self._db.dialect.listed(by or self._key)
        narrowed = f" WHERE ({matched}) IN (SELECT {matched} FROM {among})" if among else ""
        rank = f"RANK() OVER (PARTITION BY {key} ORDER BY {quote(names.INGESTED)} DESC) AS {quote(_RANK)}"
        return (
            f"SELECT * FROM (SELECT b.*, {rank} FROM ({bronze}) b{narrowed}) n "
            f"WHERE {quote(_RANK)} = 1 AND {quote(names.DELETED)} IS NULL"
        )

    def unseen(self, staged: Table) -> str:
        """Return a SELECT of the staged rows that Bronze lacks. Raise if several of them have one key."""
        has_keyless = self._check_keys(staged)
        if self.table.fields is None:
            return f"SELECT s.* FROM {staged} s"
        dialect = self._db.dialect
        schema = self._extract.schema
        keyless = any_null(dialect, self._key)

        def equal(alias: str, columns: Schema) -> list[str]:
            return [
                f"NOT {dialect.differs(f's.{dialect.quote(name)}', f'{alias}.{dialect.quote(name)}', column_type)}"
                for name, column_type in columns.items()
            ]

        values = {name: column_type for name, column_type in schema.items() if name not in self._key}
        lost = {name: self.table.fields[name].type for name in self.lost_columns}
        cleared = [f"b.{dialect.quote(name)} IS NULL" for name in lost]
        same_version = " AND ".join([same_key(dialect, self._key, left="s", right="b"), *equal("b", values), *cleared])
        joins = f"LEFT JOIN ({self.newest(among=staged, more=lost)}) b ON {same_version}"
        absent = f"b.{dialect.quote(_RANK)} IS NULL"
        if has_keyless:  # these have no versions, so any equal row stands for them
            bronze = self.stored(schema | {names.INGESTED: TIMESTAMP})
            joins += f" LEFT JOIN (SELECT * FROM ({bronze}) v WHERE {keyless}) k ON {' AND '.join(equal('k', schema))}"
            absent += f" AND k.{dialect.quote(names.INGESTED)} IS NULL"
        return f"SELECT s.* FROM {staged} s {joins} WHERE {absent}"

    def _check_keys(self, staged: Table) -> bool:
        """Raise if a key has several staged rows. Otherwise return whether any row has NULL in its key."""
        dialect = self._db.dialect
        keyless = any_null(dialect, self._key)
        is_keyless = dialect.quote("audit__keyless")
        irregular = (
            f"SELECT {flag(keyless)} AS {is_keyless} FROM {staged} "
            f"GROUP BY {dialect.listed(self._key)} HAVING COUNT(*) > 1 OR {keyless}"
        )
        highest, repeated = self._db.row(f"SELECT MAX({is_keyless}), SUM(1 - {is_keyless}) FROM ({irregular}) o")
        if repeated:
            raise self._repeats(int(repeated))
        return bool(highest)

    def check_keys_in_source(self) -> None:
        """Raise if the source has several rows for a key, also where only one of them is new. This scans it."""
        extract = self._extract
        fields = [extract.columns[name] for name in self._key]
        exactly = extract.source.dialect.checksum([(field.sql, field.type) for field in fields])  # by no collation
        key = ", ".join([*(field.sql for field in fields), exactly])
        has_key = " AND ".join(f"{field.sql} IS NOT NULL" for field in fields)
        repeated = extract.source.count(f"({extract.select('1 AS one', has_key)} GROUP BY {key} HAVING COUNT(*) > 1) r")
        if repeated:
            raise self._repeats(repeated)

    def _repeats(self, keys: int) -> DeclarationError:
        return DeclarationError(
            f"The source has several rows for one key ({', '.join(self._key)}), for {count(keys, 'key')}, and Silver "
            "would keep only one of each. Add the columns that tell them apart to `key`, or choose one row for each "
            "key in `query`."
        )

    def respells(self, staged: Table) -> bool:
        """Return whether the source takes a staged key for equal to another, which is live in Bronze and not staged."""
        if not (self._extract.key_class and self.table.fields):
            return False
        dialect = self._db.dialect
        key_class = dialect.quote(names.KEY_CLASS)
        bronze = self.stored({name: self.schema[name] for name in (*self._key, names.KEY_CLASS)})
        others = self._db.work(
            "spellings",
            f"SELECT b.* FROM ({bronze}) b WHERE {key_class} IN (SELECT {key_class} FROM {staged}) "
            f"AND NOT EXISTS (SELECT 1 FROM {staged} s WHERE {same_key(dialect, self._key, left='s', right='b')})",
        )
        return self._db.count(others) > 0 and self._db.count(f"({self.newest(among=others)}) l") > 0

    def row_number(self) -> str:
        """Return the SQL for the number that `rows` gives each row."""
        dialect = self._db.dialect
        order = [dialect.listed(self._key), *(f"{dialect.quote(name)} NULLS FIRST" for name in self._extract.order)]
        return f"ROW_NUMBER() OVER (ORDER BY {', '.join(order)})"

    def rows(self, select: str, captured_at: datetime, written_at: datetime) -> SelectRows:
        """Return a query's rows as Bronze takes them."""
        values = {name: self._db.dialect.quote(name) for name in self.schema if name != names.DELETED}
        return self._as_rows(select, values | self._audit(captured_at, written_at, self.row_number()))

    def delete_markers(self, keys: Table, captured_at: datetime, written_at: datetime) -> SelectRows:
        """Return a row for each key of a work table, which says that the key is gone.

        It has the values of the version that it deletes, where Bronze has that. So it passes a Silver's `sql` as that
        version did, ties with it in `order_by`, and wins by its capture time.
        """
        dialect = self._db.dialect
        schema = self._extract.schema
        columns = {name: f"{'k' if name in self._key else 'v'}.{dialect.quote(name)}" for name in schema}
        on = same_key(dialect, self._key, left="k", right="v")
        select = f"SELECT {select_list(dialect, columns)} FROM {keys} k LEFT JOIN ({self.newest(among=keys)}) v ON {on}"
        values = {name: dialect.quote(name) for name in schema}
        values |= self._audit(captured_at, written_at, self.row_number())
        values[names.DELETED] = dialect.literal(True)
        return self._as_rows(select, values)

    def _audit(self, captured_at: datetime, written_at: datetime, row_number: str) -> dict[str, str]:
        literal = self._db.dialect.literal
        return {
            names.INGESTED: literal(captured_at),
            names.UPDATED: literal(written_at),
            names.BATCH: literal(self.table.batch_id),
            names.ROW_NUMBER: row_number,
        }

    def _as_rows(self, select: str, values: dict[str, str]) -> SelectRows:
        dialect = self._db.dialect
        # The rows are in that order already. Saying so lets DuckDB write them on all its threads.
        ordered = f"SELECT {select_list(dialect, values)} FROM ({select}) u ORDER BY {dialect.listed(self._key)}"
        return SelectRows(list(values), ordered)
