"""Reading <table>__rejects: the rejects of earlier merges, for closing them, for a replay, and for samples."""

from __future__ import annotations

from functools import cached_property

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.results import Reject
from incremental_assets.core.types import INTEGER, TEXT, TIMESTAMP, Schema
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import COUNTED, OUTRANKED, POSITION, REPLAYED, TIMESTAMPS
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.rejects.new import ADDED_COLUMNS, sample_rejects
from incremental_assets.silver.schema_evolution import SchemaChange, can_take
from incremental_assets.silver.scope import MergeScope, Reads
from incremental_assets.sql import ddl
from incremental_assets.sql.dialect import Dialect, Fields, Table
from incremental_assets.sql.expressions import in_utc, select_as, select_list

REJECTS = "__rejects"
REJECTED_AT = "audit__rejected_at"
CLOSED_BY = "audit__closed_by"
CLOSURE: Schema = {names.CLOSED: TIMESTAMP, CLOSED_BY: TEXT}  # NULL while a reject is open
EVERY_ROW = "1 = 1"


class StoredRejects:
    """The table as one merge finds it. It is described only when that is needed, and at most once."""

    def __init__(self, db: Warehouse, plan: Plan) -> None:
        self._db = db
        self._plan = plan
        self.table = plan.dialect.companion(plan.table, REJECTS)

    @cached_property
    def fields(self) -> Fields | None:
        """The table's columns, if it exists."""
        return self._db.find(self.table)

    @property
    def schema(self) -> Schema:
        """The columns that the table is to have."""
        return self._plan.delivered | ADDED_COLUMNS | {names.BATCH: TEXT, REJECTED_AT: TIMESTAMP} | CLOSURE

    @property
    def is_open(self) -> str:
        """The condition of the rows that have not been closed."""
        if self.fields and names.CLOSED in self.fields:
            return f"{self._plan.dialect.quote(names.CLOSED)} IS NULL"
        return EVERY_ROW

    def select(self, condition: str = EVERY_ROW) -> str:
        """Return a SELECT of some of the rows, with the columns of `schema`."""
        select = select_as(self._plan.dialect, self.table, fields=self.fields or {}, schema=self.schema)
        return f"{select} WHERE {condition}"

    def rejudged(self, scope: MergeScope, change: SchemaChange, staged: Table) -> str | None:
        """Return the condition of the rows that a merge takes out: EVERY_ROW, another one, or None for no row."""
        # A replay has judged them all again. Those of another source or `sql` must go, or a replay would merge them.
        if scope.reads is Reads.REJECTS or change.redefined & {"source", "sql", "unnest", "timestamps"}:
            return EVERY_ROW if self.fields else None
        if not scope.full or not self.fields:
            return None
        # The rejects whose rows are gone from Bronze were not judged again, so they stay.
        dialect = self._plan.dialect
        origin: dict[str, str] = {}
        for name in (*TIMESTAMPS, *self._plan.position):
            if name in self.fields:
                text = dialect.to_text(dialect.quote(name), self._plan.delivered[name])
                origin[f"audit__origin_{len(origin)}"] = f"COALESCE({text}, '-')"
        # Under other names, so that the plain ones mean the reject's. PostgreSQL makes no join of a negated IN.
        is_same = " AND ".join(f"s.{dialect.quote(alias)} = {text}" for alias, text in origin.items())
        return f"EXISTS (SELECT 1 FROM (SELECT {select_list(dialect, origin)} FROM {staged}) s WHERE {is_same})"

    # Replaying

    def as_read(self) -> str | None:
        """Return a SELECT of all the rows as if they were read from Bronze, or None if there is no table."""
        if self.fields is None:
            return None
        plan = self._plan
        dialect = plan.dialect
        columns = {plan.raw(name): f"r.{dialect.quote(name)}" for name in plan.fields}
        columns |= {OUTRANKED: f"r.{dialect.quote(OUTRANKED)}", REPLAYED: "1", COUNTED: "1"}
        rows = select_as(dialect, self.table, fields=self.fields, schema=plan.delivered | {OUTRANKED: INTEGER})
        return f"SELECT {select_list(dialect, columns)} FROM ({rows}) r"

    def rows_to_replay(self) -> list[str]:
        """Return SELECTs of the rejected rows, and of the other rows of their loads, which may outrank them."""
        plan = self._plan
        rejects = self.as_read()
        if not rejects or not self._db.count(self.table):
            return []
        if plan.several:
            self._check_names_kept()
        self._check_types_kept()
        if not plan.position:
            return [rejects]
        loaded = in_utc(plan.dialect, plan.fields[names.UPDATED], "b")
        of_same_load = f"WHERE {loaded} IN (SELECT {plan.dialect.quote(names.UPDATED)} FROM {self.table})"
        return [rejects, plan.select_all_inputs(of_same_load, {OUTRANKED: "0", REPLAYED: "0", COUNTED: "0"})]

    def _check_types_kept(self) -> None:
        """Refuse values that were kept in a type that their column no longer has: they would replay as NULL."""
        plan = self._plan
        fields = self.fields or {}
        for name in sorted(plan.used_fields & fields.keys()):
            unreadable = list(ddl.former_fields(name, fields).values())
            if not can_take(plan.dialect, fields[name], plan.delivered[name]):
                unreadable.append(fields[name])
            has_value = " OR ".join(f"{field.sql} IS NOT NULL" for field in unreadable)
            if unreadable and self._db.count(f"{self.table} WHERE {has_value}"):
                raise DeclarationError(
                    f"{self.table.label} has rows from before the source's {name} became {plan.delivered[name]}, which "
                    "cannot be replayed. Use mode rebuild, which judges them afresh from Bronze, or delete them."
                )

    def _check_names_kept(self) -> None:
        """Refuse values that were kept under a name which several sources no longer give: they would replay as NULL."""
        plan = self._plan
        declared = {name for column in plan.silver.columns.values() for name in column.source_column}
        wanted = {names.letters(names.snake(name)) for name in (*plan.used_fields, *declared, *plan.schema)}
        for name, field in (self.fields or {}).items():
            is_respelled = name not in plan.fields and names.letters(name) in wanted
            if is_respelled and self._db.count(f"{self.table} WHERE {field.sql} IS NOT NULL"):
                raise DeclarationError(
                    f"{self.table.label} has values in {name}, which the sources no longer give under that name, so "
                    "they cannot be replayed. Use mode rebuild, which judges them afresh from Bronze, or delete them."
                )


# Without a plan


def count_open(db: Warehouse, table: Table, fields: Fields) -> dict[str, int]:
    """Return the number of open rejects in a table of rejects, by reason."""
    reason = db.dialect.quote(names.REASON)
    counts = db.rows(f"SELECT {reason}, COUNT(*) FROM {_open_rows(db.dialect, table, fields)} GROUP BY {reason}")
    return {text: int(rows) for text, rows in counts}


def sample_open(db: Warehouse, table: Table, fields: Fields, *, limit: int) -> tuple[Reject, ...]:
    """Return the first few open rejects in a table of rejects."""
    position = [name for name in POSITION if name in fields]
    return sample_rejects(db, _open_rows(db.dialect, table, fields), position=position, limit=limit)


def _open_rows(dialect: Dialect, table: Table, fields: Fields) -> str:
    if names.CLOSED in fields:
        return f"{table} WHERE {dialect.quote(names.CLOSED)} IS NULL"
    return str(table)
