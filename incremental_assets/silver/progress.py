"""Which of Bronze's rows Silver has merged, and so which ones a run must read.

A condition here is SQL on the plan's relation under the alias `b`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from datetime import UTC, datetime
from typing import Any

from incremental_assets.core import names
from incremental_assets.core.types import BIGINT, INTEGER, TIMESTAMP, TIMESTAMPTZ, Schema, Type
from incremental_assets.engines import Table
from incremental_assets.silver.plan import TIMESTAMPS, Plan
from incremental_assets.sources.external import in_utc
from incremental_assets.sql import ddl as layout
from incremental_assets.state.run import Run

STRETCH, CHECKSUM, DUE = "audit__stretch", "audit__checksum", "audit__due"
LEDGER: Schema = {"stretch": TIMESTAMP, "merged_rows": BIGINT, "checksum": Type("decimal", 38, 0), "newest": TIMESTAMP}
NO_TIME = datetime(1900, 1, 1, tzinfo=UTC)  # stands for an update timestamp that is missing or infinite
_END = datetime(9999, 1, 1, tzinfo=UTC)


class Progress(ABC):
    """The rows that are due, and how to remember that they were merged."""

    due: str | None = None  # None if there are none
    visible = "1 = 1"  # the rows that this run may read at all
    joins = ""
    revisits = False  # `due` may hold rows that were merged before

    def __init__(self, run: Run, plan: Plan) -> None:
        self.run, self.plan = run, plan
        self.columns: dict[str, str] = {}  # to stage with each row
        self.details: dict[str, Any] = {}

    @abstractmethod
    def watermark(self, newest: datetime | None) -> datetime | None:
        """The next watermark. `newest` is the latest update timestamp read that is not in the future."""

    def remember(self, staged: Table) -> tuple[list[str], list[str]]:
        """The DDL and the statements that note the staged rows as merged."""
        return [], []


def assess(run: Run, plan: Plan, everything: bool) -> Progress:
    """Find the rows that are due. With `everything`, all are."""
    return (_Stretches if plan.bronze.external else _Watermark)(run, plan, everything)


def newest_load(run: Run, plan: Plan) -> datetime | None:
    """When our Bronze last got rows or an empty snapshot, if that was after Silver's watermark."""
    d, after = plan.dialect, run.state.watermark
    places = [(str(plan.preview.table), names.UPDATED, "1 = 1")] if plan.preview else []
    if not plan.preview or run.db.find(plan.bronze_table):
        places.append((str(plan.bronze_table), names.UPDATED, "1 = 1"))
    if plan.bronze.snapshot and run.books.exists:
        places.append((str(run.books.loaded_files), "loaded_at", run.books.of(plan.bronze_table)))
    selects = [
        f"SELECT MAX({d.quote(column)}) FROM {table} WHERE {condition}"
        + (f" AND {d.quote(column)} > {d.literal(after)}" if after else "")
        for table, column, condition in places
    ]
    found = [TIMESTAMPTZ.python(time) for (time,) in run.db.rows(" UNION ALL ".join(selects))]
    return max(
        filter(None, found + [file["loaded_at"] for file in (plan.preview.files if plan.preview else ())]), default=None
    )


class _Watermark(Progress):
    """A Bronze of ours commits its loads one at a time, with growing update timestamps."""

    def __init__(self, run: Run, plan: Plan, everything: bool) -> None:
        super().__init__(run, plan)
        d, field, after = plan.dialect, plan.fields[names.UPDATED], run.state.watermark
        # A load that commits while we work is left whole for the next run.
        self._until = newest_load(run, plan) or after
        self.visible = f"b.{field.sql} <= {d.bound(self._until, field)}" if self._until else "1 = 0"
        if everything or (self._until and not after):
            self.due = "1 = 1"
        elif after and self._until != after:
            self.due = f"b.{field.sql} > {d.bound(after, field)}"

    def watermark(self, newest: datetime | None) -> datetime | None:
        return self._until


class _Stretches(Progress):
    """An external Bronze can commit rows with any timestamp at any time.

    So for each hour of update time, <table>__merged keeps the count, checksum and newest timestamp of the
    rows that were merged. Newer rows of that hour are simply due. If the others no longer add up, one came
    late or was purged, and the whole hour is due again.
    """

    def __init__(self, run: Run, plan: Plan, everything: bool) -> None:
        super().__init__(run, plan)
        db, d, q = run.db, plan.dialect, plan.dialect.quote
        # Sampled before the rows are, so that a row which lands in between wakes the sensor again.
        token = db.change_token(plan.bronze_table, plan.bronze_fields)
        self._ledger = d.beside(run.table, "__merged")
        self._fields = db.find(self._ledger)
        self._updated = self._finite(in_utc(d, plan.fields[names.UPDATED], "b"))
        summed = [*TIMESTAMPS, *(source for sources in plan.sources.values() for source in sources), plan.marker]
        fields = [plan.fields[name] for name in sorted(set(filter(None, summed)))]
        self.columns = {STRETCH: d.hour(self._updated), CHECKSUM: d.checksum([(f"b.{f.sql}", f.type) for f in fields])}
        self._everything, self._stretches = everything or self._fields is None, None
        if run.options.mode == "replay_rejects" and not everything:
            self.columns = {}  # a stretch that is read again would hold the rejects a second time
            return
        self.details = {"token": token}
        if self._everything:
            self.due, self.revisits = "1 = 1", True
        elif stretches := self._survey():
            self._stretches = db.stage_rows("due", {STRETCH: TIMESTAMP, "after": TIMESTAMP, DUE: INTEGER}, stretches)
            self.joins = f"LEFT JOIN {self._stretches} u ON u.{q(STRETCH)} = {self.columns[STRETCH]}"
            self.due = f"u.{q(DUE)} = 1 AND (u.{q('after')} IS NULL OR {self._updated} > u.{q('after')})"
            self.revisits = any(after is None for _, after, _ in stretches)
            first, field = min(stretch for stretch, _, _ in stretches), plan.fields[names.UPDATED]
            if first > NO_TIME:  # a plain range, by which the engine can skip the rest
                self.due += f" AND b.{field.sql} >= {d.bound(first, field)}"
        self.columns[DUE] = layout.flag(self.due or "1 = 0")

    def _finite(self, updated: str) -> str:
        first, last = map(self.plan.dialect.literal, (NO_TIME, _END))
        return f"CASE WHEN {updated} BETWEEN {first} AND {last} THEN {updated} ELSE {first} END"

    def _survey(self) -> list[tuple[datetime, datetime | None, int]]:
        """The stretches with rows that are due, each with the time after which they are, or None for all."""
        d = self.plan.dialect
        stretch, rows, checksum, newest = map(d.quote, LEDGER)
        updated = d.quote(names.UPDATED)
        old = f"s.{updated} <= m.{newest}"
        intact = f"SUM({layout.flag(old)}) = m.{rows} AND SUM(CASE WHEN {old} THEN s.{checksum} END) = m.{checksum}"
        found = self.run.db.rows(
            f"SELECT s.{stretch}, CASE WHEN {intact} THEN m.{newest} END FROM ("
            f"SELECT {self.columns[STRETCH]} AS {stretch}, {self._updated} AS {updated}, "
            f"{self.columns[CHECKSUM]} AS {checksum} FROM {self.plan.relation} b) s LEFT JOIN ("
            f"SELECT {stretch}, SUM({rows}) AS {rows}, SUM({checksum}) AS {checksum}, MAX({newest}) AS {newest} "
            f"FROM {self._ledger} GROUP BY {stretch}) m ON m.{stretch} = s.{stretch} "
            f"GROUP BY s.{stretch}, m.{rows}, m.{checksum}, m.{newest} "
            f"HAVING {layout.flag(f'{intact} AND COUNT(*) = m.{rows}')} = 0"
        )
        return [(TIMESTAMPTZ.python(start), TIMESTAMPTZ.python(after), 1) for start, after in found]

    def watermark(self, newest: datetime | None) -> datetime | None:
        return max(filter(None, (self.run.state.watermark, newest)), default=None)

    def remember(self, staged: Table) -> tuple[list[str], list[str]]:
        d, q = self.plan.dialect, self.plan.dialect.quote
        if not self.due:
            return [], []
        statements = [f"DELETE FROM {self._ledger}"] if self._everything else []
        if self._stretches and self.revisits:
            again = f"SELECT {q(STRETCH)} AS {q('stretch')} FROM {self._stretches} u WHERE {q('after')} IS NULL"
            statements.append(d.delete(self._ledger, ["stretch"], again))
        # From the very rows that were merged: a second look at Bronze could count a row that they lack.
        newest = f"MAX({self._finite(q(names.UPDATED))})"
        totals = (
            f"SELECT {q(STRETCH)}, COUNT(*), SUM({q(CHECKSUM)}), {newest} "
            f"FROM {staged} WHERE {q(DUE)} = 1 GROUP BY {q(STRETCH)}"
        )
        ddl = layout.conform(self.run.db, self._ledger, self._fields, LEDGER)
        return ddl, [*statements, d.insert(self._ledger, LEDGER, totals)]
