"""Bronze as the versions of a source's rows: telling which staged rows it lacks, and giving those to the loader."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from incremental_assets.bronze.batch import SelectRows
from incremental_assets.bronze.table import BronzeTable
from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import BOOLEAN, TIMESTAMP, Schema
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.needs import Needs, explain
from incremental_assets.sql.dialect import MOMENTS, Table
from incremental_assets.sql.expressions import any_null, flag, same_key, select_as, select_list

_RANK = "audit__rank"


class Unseen(NamedTuple):
    """The staged rows that differ from their key's newest version in Bronze."""

    select: str
    repeats_keys: bool = False  # the source has several rows for one key


class Versions:
    """A Bronze table, checked for one batch of a source's rows. Making it raises if the two do not fit."""

    def __init__(self, extract: Extract, table: BronzeTable, needs: Needs) -> None:
        self.table = table
        self._extract = extract
        self._db = extract.db
        self._key = extract.key
        unmet = needs.unmet(extract.schema, table.columns, extract.schema)
        lacking = [need for need in unmet if not need.inherited]
        if lacking:
            raise DeclarationError(f"The source cannot be loaded: {explain(lacking, extract.schema)}")
        self.lost_columns = list(dict.fromkeys(need.names[0] for need in unmet))  # which a Silver will keep
        self.schema = dict(extract.schema)  # of the batch
        if extract.settings.delete_key():
            self.schema[names.DELETED] = BOOLEAN
        table.widened(self.schema)  # before any query compares values of types that do not fit

    @property
    def repeats_warning(self) -> str:
        """What to say if the key is not one."""
        return (
            f"The source has several rows for one key ({', '.join(self._key)}). Bronze takes them all, and Silver "
            "keeps one per key. Add the columns that tell them apart to Bronze's `key`."
        )

    def stored(self, schema: Schema) -> str:
        """Return a SELECT of Bronze once it has the types of `schema`, in which a number or a time may be text."""
        dialect = self._db.dialect
        fields = self.table.fields or {}
        texts = {}
        for name, wanted in schema.items():
            field = fields.get(name)
            if field and wanted.kind == "text" and (field.type.exact or field.type.kind in MOMENTS):
                texts[name] = dialect.convert(field.sql, field.type, wanted)
        return select_as(dialect, self.table.name, fields, schema=schema, more=texts)

    def stored_keys(self) -> str:
        """Return a SELECT of the key of each of Bronze's rows."""
        return self.stored({name: self._extract.schema[name] for name in self._key})

    def newest(self, *, among: Table | None = None, audit: Schema | None = None) -> str:
        """Return a SELECT of each live key's newest version, for the keys of a work table or for all."""
        quote = self._db.dialect.quote
        key = self._db.dialect.listed(self._key)
        bronze = self.stored(
            self._extract.schema | {names.INGESTED: TIMESTAMP, names.DELETED: BOOLEAN, **(audit or {})}
        )
        narrowed = f" WHERE ({key}) IN (SELECT {key} FROM {among})" if among else ""
        rank = f"RANK() OVER (PARTITION BY {key} ORDER BY {quote(names.INGESTED)} DESC) AS {quote(_RANK)}"
        return (
            f"SELECT * FROM (SELECT b.*, {rank} FROM ({bronze}) b{narrowed}) n "
            f"WHERE {quote(_RANK)} = 1 AND {quote(names.DELETED)} IS NULL"
        )

    def unseen(self, staged: Table, *, first_load: bool = False) -> Unseen:
        """Find the staged rows that Bronze lacks."""
        if self.table.fields is None:
            return Unseen(f"SELECT s.* FROM {staged} s")
        dialect = self._db.dialect
        schema = self._extract.schema
        key = dialect.listed(self._key)
        keyless = any_null(dialect, self._key)
        has_keyless, repeats_keys = self._irregular_keys(staged, first_load=first_load)

        def equal(alias: str, columns: Schema) -> list[str]:
            return [
                f"NOT {dialect.differs(f's.{dialect.quote(name)}', f'{alias}.{dialect.quote(name)}', column_type)}"
                for name, column_type in columns.items()
            ]

        values = {name: column_type for name, column_type in schema.items() if name not in self._key}
        same_version = " AND ".join([same_key(dialect, self._key, left="s", right="b"), *equal("b", values)])
        joins = f"LEFT JOIN ({self.newest(among=staged)}) b ON {same_version}"
        absent = f"b.{dialect.quote(_RANK)} IS NULL"
        if has_keyless:  # these have no versions, so any equal row stands for them
            bronze = self.stored(schema | {names.INGESTED: TIMESTAMP})
            joins += f" LEFT JOIN (SELECT * FROM ({bronze}) v WHERE {keyless}) k ON {' AND '.join(equal('k', schema))}"
            absent += f" AND k.{dialect.quote(names.INGESTED)} IS NULL"
        new = f"SELECT s.* FROM {staged} s {joins} WHERE {absent}"
        if not repeats_keys:
            return Unseen(new)
        # A key's rows enter together. Otherwise each would differ from the newest in turn, and Silver would flip.
        return Unseen(
            f"SELECT s.* FROM {staged} s WHERE ({key}) IN (SELECT {key} FROM ({new}) w) "
            f"UNION ALL SELECT w.* FROM ({new}) w WHERE {keyless}",
            repeats_keys=True,
        )

    def _irregular_keys(self, staged: Table, *, first_load: bool) -> tuple[bool, bool]:
        """Return whether any staged row has NULL in its key, and whether any key has several rows."""
        dialect = self._db.dialect
        keyless = any_null(dialect, self._key)
        is_keyless = dialect.quote("audit__keyless")
        if first_load:  # it reads no overlap, so it is spared the search for repeated keys
            which = f"WHERE {keyless}"
        else:
            which = f"GROUP BY {dialect.listed(self._key)} HAVING COUNT(*) > 1 OR {keyless}"
        irregular = f"SELECT {flag(keyless)} AS {is_keyless} FROM {staged} {which}"
        highest, lowest = self._db.row(f"SELECT MAX({is_keyless}), MIN({is_keyless}) FROM ({irregular}) o")
        return highest == 1, lowest == 0

    def respells(self, staged: Table, unseen: str, caseless: Sequence[str]) -> bool:
        """Return whether an `unseen` row's key is live in Bronze in another case, which is not among the staged."""
        if not (caseless and self.table.fields):
            return False
        dialect = self._db.dialect
        folded = ", ".join(
            f"LOWER({dialect.quote(name)})" if name in caseless else dialect.quote(name) for name in self._key
        )
        others = self._db.work(
            "spellings",
            f"SELECT b.* FROM ({self.stored_keys()}) b WHERE ({folded}) IN (SELECT {folded} FROM ({unseen}) u) "
            f"AND NOT EXISTS (SELECT 1 FROM {staged} s WHERE {same_key(dialect, self._key, left='s', right='b')})",
        )
        return self._db.count(others) > 0 and self._db.count(f"({self.newest(among=others)}) l") > 0

    def row_number(self) -> str:
        """Return the SQL for the number that `rows` gives each row."""
        return self._numbered(self._extract.order)

    def rows(self, select: str, captured_at: datetime, written_at: datetime) -> SelectRows:
        """Return a query's rows as Bronze takes them."""
        values = {name: self._db.dialect.quote(name) for name in self._extract.schema}
        return self._as_rows(select, values | self._audit(captured_at, written_at, self.row_number()))

    def delete_markers(self, keys: Table, captured_at: datetime, written_at: datetime) -> SelectRows:
        """Return a row for each key of a work table, which says that the key is gone."""
        dialect = self._db.dialect
        values = {name: dialect.quote(name) for name in self._key}
        values |= self._audit(captured_at, written_at, self._numbered([]))
        values[names.DELETED] = dialect.literal(True)
        return self._as_rows(f"SELECT * FROM {keys}", values)

    def _numbered(self, cursors: Sequence[str]) -> str:
        dialect = self._db.dialect
        order = [dialect.listed(self._key), *(f"{dialect.quote(name)} NULLS FIRST" for name in cursors)]
        return f"ROW_NUMBER() OVER (ORDER BY {', '.join(order)})"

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
