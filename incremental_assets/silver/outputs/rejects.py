"""<table>__rejects: the rows that could not be cast, as delivered, with column, reason and origin."""

from __future__ import annotations

import re
from datetime import datetime
from functools import cached_property

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.results import Reject
from incremental_assets.core.types import BIGINT, TEXT, TIMESTAMP, Schema
from incremental_assets.engines import Field, Table
from incremental_assets.silver.change import Shape
from incremental_assets.silver.plan import TIMESTAMPS, Plan
from incremental_assets.silver.steps import rank as stage
from incremental_assets.silver.steps.rank import COUNTED, FAULT
from incremental_assets.sources.external import in_utc
from incremental_assets.sql import casts
from incremental_assets.sql import ddl as layout
from incremental_assets.state.run import Run

VALUE, REJECT_ID, REJECTED_AT = "audit__value", "audit__reject_id", "audit__rejected_at"
_VALUE_LENGTH = 200  # the whole value stands in its own column
_OWN_COLUMNS: Schema = {FAULT: TEXT, VALUE: TEXT, names.REASON: TEXT, REJECT_ID: TEXT}


class Rejects:
    """The rejects table, and one run's additions to it."""

    def __init__(self, run: Run, plan: Plan) -> None:
        self.run, self.plan = run, plan
        self.table = plan.dialect.beside(run.table, "__rejects")
        self._new: Table | None = None

    @cached_property
    def fields(self) -> dict[str, Field] | None:
        """The table's columns, if it exists."""
        return self.run.db.find(self.table)

    def stored(self) -> str | None:
        """A SELECT of the rejected rows, under the work tables' names."""
        plan, d = self.plan, self.plan.dialect
        if self.fields is None:
            return None
        columns = {plan.raw(name): f"r.{d.quote(name)}" for name in plan.fields} | {COUNTED: "1"}
        rows = layout.viewed(d, self.table, self.fields, plan.delivered)
        return f"SELECT {layout.select_list(d, columns)} FROM ({rows}) r"

    def replayed(self) -> list[str]:
        """SELECTs of the rejected rows, and of the other rows of their loads, which may outrank them."""
        plan, d, stored = self.plan, self.plan.dialect, self.stored()
        if not stored or not self.run.db.count(self.table):
            return []
        self._check_replayable()
        loads = f"{in_utc(d, plan.fields[names.UPDATED], 'b')} IN (SELECT {d.quote(names.UPDATED)} FROM {self.table})"
        return [stored, stage.source_rows(plan, f"WHERE {loads}", {COUNTED: "0"})] if plan.position else [stored]

    def _check_replayable(self) -> None:
        """Refuse values that were kept in a type that their column no longer has: they would replay as NULL."""
        plan, d, fields = self.plan, self.plan.dialect, self.fields or {}
        for name in sorted({source for sources in plan.sources.values() for source in sources} & fields.keys()):
            former, type = re.escape(layout.former(name)), plan.delivered[name]
            lost = [field for other, field in fields.items() if re.fullmatch(rf"{former}(_\d+)?", other)]
            if not (layout.fits(d, fields[name], type) or layout.can_widen(d, fields[name], type)):
                lost.append(fields[name])
            kept = " OR ".join(f"{field.sql} IS NOT NULL" for field in lost)
            if lost and self.run.db.count(f"{self.table} WHERE {kept}"):
                raise DeclarationError(
                    f"{self.table.label} has rows from before the source's {name} became {type}, which cannot be "
                    "replayed. Use mode rebuild, which judges them afresh from Bronze, or delete them."
                )

    def collect(self, staged: Table, skip_known: bool) -> dict[str, int]:
        """Set the staged rejects apart, and count them by reason. `skip_known` leaves out those kept already."""
        plan, d, q = self.plan, self.plan.dialect, self.plan.dialect.quote
        values = {name: d.to_text(plan.value(name), cast.source) for name, cast in plan.casts.items()}
        reasons = {
            name: casts.reason(d, plan.value(name), cast)
            for name, cast in plan.casts.items()
            if cast.target.kind != "text"
        }
        for name in plan.key:
            present = casts.plan(d, plan.value(name), plan.casts[name]).text or "NULL"
            reasons[name] = f"CASE WHEN {present} IS NULL THEN 'the key is empty' ELSE {reasons.get(name, 'NULL')} END"

        def by_column(cases: dict[str, str]) -> str:
            return f"CASE {q(FAULT)} {' '.join(f'WHEN {d.literal(n)} THEN {sql}' for n, sql in cases.items())} END"

        value = by_column({name: d.cast(f"SUBSTR({values[name]}, 1, {_VALUE_LENGTH})", TEXT) for name in reasons})
        origin = [d.to_text(q(name), plan.delivered[name]) for name in (*TIMESTAMPS, *plan.position)]
        columns = {name: q(plan.raw(name)) for name in plan.fields} | {
            FAULT: q(FAULT),
            VALUE: value,
            names.REASON: by_column(reasons),
            REJECT_ID: d.digest([*origin, *(values[name] for name in plan.key), q(FAULT), value]),
        }
        rows = (
            f"SELECT {layout.select_list(d, columns)} FROM {staged} WHERE {q(FAULT)} IS NOT NULL AND {q(COUNTED)} = 1"
        )
        # An external Bronze may hold the same row twice.
        copy = d.to_text(f"ROW_NUMBER() OVER (PARTITION BY {q(REJECT_ID)} ORDER BY {q(FAULT)})", BIGINT)
        numbered = {name: q(name) for name in columns} | {REJECT_ID: f"{q(REJECT_ID)} || '-' || {copy}"}
        rows = f"SELECT {layout.select_list(d, numbered)} FROM {d.fence(rows)} r"
        if skip_known and self.fields:
            on = layout.same_key(d, [REJECT_ID], "k", "r")
            rows = f"SELECT r.* FROM ({rows}) r LEFT JOIN {self.table} k ON {on} WHERE k.{q(REJECT_ID)} IS NULL"
        self._new = self.run.db.work("rejected", rows)
        group = d.listed([FAULT, names.REASON])
        counts = self.run.db.rows(f"SELECT {group}, COUNT(*) FROM {self._new} GROUP BY {group} ORDER BY 3 DESC, 1, 2")
        return {f"{column}: {reason}": int(count) for column, reason, count in counts}

    def samples(self, limit: int) -> tuple[Reject, ...]:
        """The first few of this run's rejects."""
        d, origin = self.plan.dialect, [names.UPDATED, *self.plan.position]
        select = (
            f"SELECT {d.listed([FAULT, VALUE, names.REASON, *origin])} FROM {self._new} ORDER BY {d.listed(origin)}"
        )
        samples = []
        for column, value, reason, *place in self.run.db.rows(d.limit(select, limit)) if self._new else ():
            found = dict(zip(origin, place, strict=True))
            where = found.get(names.SOURCE_FILE) or found[names.UPDATED]
            row = f", row {found[names.ROW_NUMBER]}" if found.get(names.ROW_NUMBER) else ""
            samples.append(Reject(f"{where}{row}", column, value, reason))
        return tuple(samples)

    def _origin(self, columns: list[str]) -> str:
        """Columns that say where a row came from, in a form that is never NULL."""
        d, types = self.plan.dialect, self.plan.delivered
        return ", ".join(f"COALESCE({d.to_text(d.quote(name), types[name])}, '-')" for name in columns)

    def write(self, staged: Table, now: datetime, shape: Shape) -> tuple[list[str], list[str]]:
        """The DDL and the statements that bring the table up to date."""
        d, run, remerge = self.plan.dialect, self.run, shape.remerge
        statements = []
        # Those of another source or `sql` must go, or a replay would merge them.
        if (shape.resourced or (run.options.mode == "replay_rejects" and not remerge)) and self.fields:
            statements.append(f"DELETE FROM {self.table}")
        elif remerge and self.fields:  # those whose Bronze is gone were not judged again, so they stay
            origin = self._origin([name for name in (*TIMESTAMPS, *self.plan.position) if name in self.fields])
            statements.append(f"DELETE FROM {self.table} WHERE ({origin}) IN (SELECT {origin} FROM {staged})")
        schema = self.plan.delivered | _OWN_COLUMNS | {names.BATCH: TEXT, REJECTED_AT: TIMESTAMP}
        if self._new:
            select = f"SELECT r.*, {d.literal(run.batch_id)}, {d.literal(now)} FROM {self._new} r"
            statements.append(d.insert(self.table, schema, select))
        return layout.conform(run.db, self.table, self.fields, schema) if self._new or remerge else [], statements
