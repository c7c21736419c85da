"""<table>__rejects: the rows that failed a cast or a rule, as delivered, with column, reason and origin."""

from __future__ import annotations

import re

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import INTEGER, TEXT, TIMESTAMP, Schema
from incremental_assets.silver.columns import (
    COUNTED,
    OUTRANKED,
    REPLAYED,
    TIMESTAMPS,
)
from incremental_assets.silver.outputs.base import Judged, Output
from incremental_assets.silver.scope import Reads
from incremental_assets.silver.steps import close, read, reject
from incremental_assets.sql import ddl
from incremental_assets.sql.expressions import in_utc, same_key, select_as, select_list
from incremental_assets.sql.script import Script

REJECTED_AT = "audit__rejected_at"


class Rejects(Output):
    suffix = "__rejects"
    counted = True

    @property
    def consulted(self) -> bool:
        return self.plan.from_snapshots  # a key that a snapshot holds as a reject is not absent from it

    def script(self, batch: Judged) -> Script:
        d, statements = self.plan.dialect, []
        if (rejudged := self.rejudged(batch)) is not None:
            statements.append(f"DELETE FROM {self.table}{rejudged and f' WHERE {rejudged}'}")
        statements += self._closing(batch.verdicts)
        if batch.rejected and batch.verdicts:
            select = (
                f"SELECT r.*, {d.literal(batch.batch_id)}, {d.literal(batch.now)}, {d.listed(close.CLOSURE, 'v')} "
                f"FROM {batch.rejected} r JOIN {batch.verdicts.table} v ON {same_key(d, [reject.REJECT_ID], 'v', 'r')} "
                f"WHERE v.{d.quote(close.IS_NEW)} = 1"
            )
            statements.append(d.insert(self.table, self._schema, select))
        return Script(self._conform() if statements or batch.scope.whole else [], statements)

    def only_close(self, verdicts: close.Verdicts | None) -> Script:
        """In place of `script`, for a run that has merged nothing."""
        statements = self._closing(verdicts)
        return Script(self._conform() if statements else [], statements)

    @property
    def _schema(self) -> Schema:
        return self.plan.delivered | reject.ADDED_COLUMNS | {names.BATCH: TEXT, REJECTED_AT: TIMESTAMP} | close.CLOSURE

    def _conform(self) -> list[str]:
        return ddl.conform(self.plan.dialect, self.table, self.fields, self._schema)

    def _closing(self, verdicts: close.Verdicts | None) -> list[str]:
        if not (verdicts and verdicts.closed_stored):
            return []
        d, q, id = self.plan.dialect, self.plan.dialect.quote, self.plan.dialect.quote(reject.REJECT_ID)
        closure = (
            f"{q(names.CLOSED)} = {d.literal(verdicts.now)}, {q(close.CLOSED_BY)} = {d.literal(verdicts.closed_by)}"
        )
        closed = (
            f"SELECT {id} FROM {verdicts.table} v WHERE {q(close.IS_NEW)} = 0 AND v.{q(close.CLOSED_BY)} IS NOT NULL"
        )
        return [f"UPDATE {self.table} SET {closure} WHERE {q(names.CLOSED)} IS NULL AND {id} IN ({closed})"]

    def rejudged(self, batch: Judged) -> str | None:
        """The condition of the stored rows that this merge takes out: empty for all, and None for none."""
        # A replay has judged them all again. Those of another source or `sql` must go, or a replay would merge them.
        if (
            batch.scope.reads is Reads.REJECTS or batch.change.redefined & {"source", "sql", "timestamps"}
        ) and self.fields:
            return ""
        if batch.scope.whole and self.fields:  # those whose Bronze is gone were not judged again, so they stay
            origin = self._origin([name for name in (*TIMESTAMPS, *self.plan.position) if name in self.fields])
            return f"({origin}) IN (SELECT {origin} FROM {batch.staged})"
        return None

    def select(self, condition: str = "1 = 1") -> str:
        """A SELECT of some of its rows, with the columns that it is to have."""
        return f"{select_as(self.plan.dialect, self.table, self.fields or {}, self._schema)} WHERE {condition}"

    @property
    def is_open(self) -> str:
        """The condition of the rows that have not been closed."""
        return f"{self.plan.dialect.quote(names.CLOSED)} IS NULL" if names.CLOSED in (self.fields or ()) else "1 = 1"

    def _origin(self, columns: list[str]) -> str:
        """Columns that say where a row came from, in a form that is never NULL."""
        d, types = self.plan.dialect, self.plan.delivered
        return ", ".join(f"COALESCE({d.to_text(d.quote(name), types[name])}, '-')" for name in columns)

    def stored(self) -> str | None:
        """A SELECT of the rejected rows, under the work tables' names."""
        plan, d = self.plan, self.plan.dialect
        if self.fields is None:
            return None
        columns = {plan.raw(name): f"r.{d.quote(name)}" for name in plan.fields}
        columns |= {OUTRANKED: f"r.{d.quote(OUTRANKED)}", REPLAYED: "1", COUNTED: "1"}
        rows = select_as(d, self.table, self.fields, plan.delivered | {OUTRANKED: INTEGER})
        return f"SELECT {select_list(d, columns)} FROM ({rows}) r"

    def replayed(self) -> list[str]:
        """SELECTs of the rejected rows, and of the other rows of their loads, which may outrank them."""
        plan, d, stored = self.plan, self.plan.dialect, self.stored()
        if not stored or not self.db.count(self.table):
            return []
        self._check_replayable()
        loads = f"{in_utc(d, plan.fields[names.UPDATED], 'b')} IN (SELECT {d.quote(names.UPDATED)} FROM {self.table})"
        return (
            [stored, read.source_rows(plan, f"WHERE {loads}", {OUTRANKED: "0", REPLAYED: "0", COUNTED: "0"})]
            if plan.position
            else [stored]
        )

    def _check_replayable(self) -> None:
        """Refuse values that were kept in a type that their column no longer has: they would replay as NULL."""
        plan, d, fields = self.plan, self.plan.dialect, self.fields or {}
        used = {source for sources in plan.sources.values() for source in sources}
        if plan.several:
            self._check_spellings(used)
        for name in sorted(used & fields.keys()):
            former, type = re.escape(ddl.former(name)), plan.delivered[name]
            lost = [field for other, field in fields.items() if re.fullmatch(rf"{former}(_\d+)?", other)]
            if not (ddl.fits(d, fields[name], type) or ddl.can_widen(d, fields[name], type)):
                lost.append(fields[name])
            kept = " OR ".join(f"{field.sql} IS NOT NULL" for field in lost)
            if lost and self.db.count(f"{self.table} WHERE {kept}"):
                raise DeclarationError(
                    f"{self.table.label} has rows from before the source's {name} became {type}, which cannot be "
                    "replayed. Use mode rebuild, which judges them afresh from Bronze, or delete them."
                )

    def _check_spellings(self, used: set[str]) -> None:
        """Refuse values that were kept under a name which several sources no longer give, for the same reason."""
        declared = {name for column in self.plan.silver.columns.values() for name in column.source_column}
        wanted = {names.letters(names.snake(name)) for name in (*used, *declared, *self.plan.schema)}
        for name, field in (self.fields or {}).items():
            gone = name not in self.plan.fields and names.letters(name) in wanted
            if gone and self.db.count(f"{self.table} WHERE {field.sql} IS NOT NULL"):
                raise DeclarationError(
                    f"{self.table.label} has values in {name}, which the sources no longer give under that name, so "
                    "they cannot be replayed. Use mode rebuild, which judges them afresh from Bronze, or delete them."
                )
