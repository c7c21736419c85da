"""Bronze as the versions of a source's rows: telling which staged rows it lacks, and appending them."""

from collections.abc import Sequence
from datetime import datetime

from incremental_assets.bronze.table import BronzeTable, Rows
from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import BOOLEAN, TIMESTAMP, Schema
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.needs import Needs, explain
from incremental_assets.sql.dialect import MOMENTS, Dialect, Fields, Table
from incremental_assets.sql.expressions import any_null, flag, same_key, select_as, select_list
from incremental_assets.state.run import Run

RANK = "audit__rank"


def select_kept(d: Dialect, table: Table, fields: Fields, schema: Schema) -> str:
    """A SELECT of Bronze as it will be once it has the types of `schema`, in which a number or a time may be text."""
    texts = {
        name: d.convert(field.sql, field.type, type)
        for name, type in schema.items()
        if type.kind == "text" and (field := fields.get(name)) and (field.type.exact or field.type.kind in MOMENTS)
    }
    return select_as(d, table, fields, schema, texts)


class Versions:
    """A Bronze table, prepared for one batch of a source's rows."""

    def __init__(self, run: Run, extract: Extract, needs: Needs) -> None:
        self.run, self.key, self.schema, self.order = run, extract.key, extract.schema, extract.order
        self.bronze = BronzeTable(run)
        self.warnings: list[str] = []
        self.known = known = self.bronze.columns  # before this batch
        unmet = needs.unmet(self.schema, known, self.schema)
        if lacking := [need for need in unmet if not need.inherited]:
            raise DeclarationError(f"The source cannot be loaded: {explain(lacking, self.schema)}")
        self.lost = list(dict.fromkeys(need.names[0] for need in unmet))  # columns that a Silver will keep
        self.bronze.prepare(self.schema | ({names.DELETED: BOOLEAN} if extract.settings.delete_key() else {}), self.key)

    def newest(self, among: Table | None = None, more: Schema | None = None) -> str:
        """A SELECT of each live key's newest version, for the keys of a work table or all. `more` are audit columns."""
        d = self.run.db.dialect
        key, schema = (
            d.listed(self.key),
            self.schema | {names.INGESTED: TIMESTAMP, names.DELETED: BOOLEAN, **(more or {})},
        )
        bronze = select_kept(d, self.run.table, self.bronze.fields or {}, schema)
        narrowed = f" WHERE ({key}) IN (SELECT {key} FROM {among})" if among else ""
        rank = f"RANK() OVER (PARTITION BY {key} ORDER BY {d.quote(names.INGESTED)} DESC) AS {d.quote(RANK)}"
        return (
            f"SELECT * FROM (SELECT b.*, {rank} FROM ({bronze}) b{narrowed}) n "
            f"WHERE {d.quote(RANK)} = 1 AND {d.quote(names.DELETED)} IS NULL"
        )

    def unseen(self, staged: Table, first_load: bool = False) -> str:
        """A SELECT of the staged rows that differ from their key's newest version in Bronze."""
        db, d = self.run.db, self.run.db.dialect
        if self.bronze.fields is None:
            return f"SELECT s.* FROM {staged} s"
        key, keyless = d.listed(self.key), any_null(d, self.key)
        marked = d.quote("audit__keyless")
        # A first load reads no overlap, so it is spared the search for repeated keys.
        which = f"WHERE {keyless}" if first_load else f"GROUP BY {key} HAVING COUNT(*) > 1 OR {keyless}"
        odd = f"SELECT {flag(keyless)} AS {marked} FROM {staged} {which}"
        any_keyless, all_keyless = db.row(f"SELECT MAX({marked}), MIN({marked}) FROM ({odd}) o")
        if repeated := all_keyless == 0:
            self.warn_of_repeats()

        def equal(alias: str, columns: Schema) -> list[str]:
            return [f"NOT {d.differs(f's.{d.quote(n)}', f'{alias}.{d.quote(n)}', t)}" for n, t in columns.items()]

        values = {name: type for name, type in self.schema.items() if name not in self.key}
        on = " AND ".join([same_key(d, self.key, "s", "b"), *equal("b", values)])
        joins, absent = f"LEFT JOIN ({self.newest(staged)}) b ON {on}", f"b.{d.quote(RANK)} IS NULL"
        if any_keyless:  # these have no versions, so any equal row stands for them
            bronze = select_kept(d, self.run.table, self.bronze.fields, self.schema | {names.INGESTED: TIMESTAMP})
            joins += (
                f" LEFT JOIN (SELECT * FROM ({bronze}) v WHERE {keyless}) k ON {' AND '.join(equal('k', self.schema))}"
            )
            absent += f" AND k.{d.quote(names.INGESTED)} IS NULL"
        new = f"SELECT s.* FROM {staged} s {joins} WHERE {absent}"
        if not repeated:
            return new
        # A key's rows enter together. Otherwise each would differ from the newest in turn, and Silver would flip.
        return (
            f"SELECT s.* FROM {staged} s WHERE ({key}) IN (SELECT {key} FROM ({new}) w) "
            f"UNION ALL SELECT w.* FROM ({new}) w WHERE {keyless}"
        )

    def warn_of_repeats(self) -> None:
        """Say that the key is not one."""
        self.warnings.append(
            f"The source has several rows for one key ({', '.join(self.key)}). Bronze takes them all, and Silver "
            "keeps one per key. Add the columns that tell them apart to Bronze's `key`."
        )

    def respells(self, staged: Table, unseen: str, caseless: Sequence[str]) -> bool:
        """Whether an `unseen` row's key is live in Bronze in another case, which is not among the staged ones."""
        if not (caseless and self.bronze.fields):
            return False
        db, d = self.run.db, self.run.db.dialect
        folded = ", ".join(f"LOWER({d.quote(name)})" if name in caseless else d.quote(name) for name in self.key)
        bronze = select_kept(d, self.run.table, self.bronze.fields, {name: self.schema[name] for name in self.key})
        others = db.work(
            "spellings",
            f"SELECT b.* FROM ({bronze}) b WHERE ({folded}) IN (SELECT {folded} FROM ({unseen}) u) "
            f"AND NOT EXISTS (SELECT 1 FROM {staged} s WHERE {same_key(d, self.key, 's', 'b')})",
        )
        return bool(db.count(others) and db.count(f"({self.newest(others)}) l"))

    def row_number(self, deletes: bool = False) -> str:
        """SQL for the number that `rows` gives each row."""
        d = self.run.db.dialect
        order = [d.listed(self.key), *(f"{d.quote(name)} NULLS FIRST" for name in self.order if not deletes)]
        return f"ROW_NUMBER() OVER (ORDER BY {', '.join(order)})"

    def rows(self, select: str, captured_at: datetime, written_at: datetime, deletes: bool = False) -> Rows:
        """A query's rows as Bronze takes them, or with `deletes` a marker for each key."""
        d = self.run.db.dialect
        columns = {name: d.quote(name) for name in (self.key if deletes else self.schema)} | {
            names.INGESTED: d.literal(captured_at),
            names.UPDATED: d.literal(written_at),
            names.BATCH: d.literal(self.run.batch_id),
            names.ROW_NUMBER: self.row_number(deletes),
            **({names.DELETED: d.literal(True)} if deletes else {}),
        }
        # The rows are in that order already. Saying so lets DuckDB write them on all its threads.
        rows = f"SELECT {select_list(d, columns)} FROM ({select}) u ORDER BY {d.listed(self.key)}"
        return Rows(list(columns), rows)
