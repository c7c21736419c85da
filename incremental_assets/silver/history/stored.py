"""Reading the two tables of a history, for the events that still count once Bronze has been read from its start.

The SELECTs of events here have the columns of <table>__superseded.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import Schema
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import INFERRED, IS_DELETE, NO_TIME, TIMESTAMPS
from incremental_assets.silver.history.events import Events
from incremental_assets.silver.history.layout import HISTORY, SUPERSEDED, HistoryLayout
from incremental_assets.silver.steps import read
from incremental_assets.silver.steps.snapshots import INTACT, Snapshots
from incremental_assets.sql.dialect import Fields
from incremental_assets.sql.expressions import same_key, select_as, select_list
from incremental_assets.state.run import Run


@dataclass(frozen=True)
class StoredEvents:
    """SELECTs of the two tables, where they exist, with the columns that they are to have."""

    layout: HistoryLayout
    history: str | None
    superseded: str | None

    @classmethod
    def of(cls, layout: HistoryLayout, *, history: Fields | None, superseded: Fields | None) -> StoredEvents:
        """Return the SELECTs, given the tables' present columns."""
        dialect = layout.plan.dialect

        def select(suffix: str, fields: Fields | None, schema: Schema) -> str | None:
            if not fields:
                return None
            return select_as(dialect, dialect.companion(layout.plan.table, suffix), fields=fields, schema=schema)

        return cls(layout, select(HISTORY, history, layout.history), select(SUPERSEDED, superseded, layout.superseded))

    def rows(self) -> list[str]:
        """Return SELECTs of the events that were rows of Bronze."""
        dialect = self.layout.plan.dialect
        selects = []
        if self.history:
            columns = {name: dialect.quote(name) for name in self.layout.superseded} | {IS_DELETE: "0", INFERRED: "0"}
            selects.append(f"SELECT {select_list(dialect, columns)} FROM ({self.history}) h")
        if self.superseded:
            selects.append(f"SELECT * FROM ({self.superseded}) u WHERE {dialect.quote(INFERRED)} = 0")
        return selects

    def absences(
        self, snapshots: Snapshots | None, *, forgotten: bool = False, withdrawn: str | None = None
    ) -> list[str]:
        """Return SELECTs of the absences that Bronze cannot show again, since it has lost rows of their snapshots.

        With `forgotten`, also those from before the first snapshot that Bronze knows of, but for `withdrawn` loads.
        """
        if not self.superseded or not snapshots:
            return []
        dialect = self.layout.plan.dialect
        quote = dialect.quote
        joins = f"LEFT JOIN {snapshots.relation} n ON {snapshots.holds('u', 'n')}"
        is_kept = f"n.{quote(INTACT)} = 0"
        if forgotten and snapshots.first_loaded:
            is_forgotten = f"u.{quote(names.UPDATED)} < {dialect.literal(snapshots.first_loaded)}"
            if withdrawn:
                on = same_key(dialect, [names.SOURCE_FILE, names.UPDATED], left="x", right="u")
                joins += f" LEFT JOIN {withdrawn} x ON {on}"
                is_forgotten += f" AND x.{quote(names.UPDATED)} IS NULL"
            is_kept += f" OR ({is_forgotten})"
        return [f"SELECT u.* FROM ({self.superseded}) u {joins} WHERE u.{quote(INFERRED)} = 1 AND ({is_kept})"]

    def check_rebuild(
        self, run: Run, events: Events, staged: str, *, same_keys: bool, dropped_absences: Sequence[str]
    ) -> None:
        """Raise if a rebuild from a SELECT of `staged` rows would drop events, as it will the `dropped_absences`."""
        selects = self.rows()
        if not selects:
            return
        rows = " UNION ALL ".join(selects)
        if same_keys:
            lost = events.not_among(rows, staged)
        else:
            loads, _ = read.load_times(self.layout.plan)
            lost = events.not_among(rows, loads, [names.UPDATED])
        dropped = sum(run.db.count(f"({select}) l") for select in (lost, *dropped_absences))
        if dropped:
            run.stop(
                "history missing from Bronze",
                f"Bronze no longer holds {dropped} of the rows that the history of {self.layout.plan.table.label} was "
                "built from, or has them under other timestamps, so a rebuild would drop their versions. Nothing was "
                "written. Restore Bronze, or run with `confirm: true`.",
                size=dropped,
            )

    def seeds(
        self, db: Warehouse, events: Events, staged: str, *, current: str | None, tombstones: str | None
    ) -> list[str]:
        """Return SELECTs of Silver's rows and tombstones that neither Bronze nor the history has, as once adopted."""
        plan = self.layout.plan
        selects = []
        if current:
            selects.append(self._as_events(current, plan.schema, is_delete=False))
        if tombstones:
            selects.append(self._as_events(tombstones, plan.version, is_delete=True))
        if not selects:
            return []
        identity = [*plan.key, names.UPDATED]
        known = [f"SELECT {plan.dialect.listed(identity)} FROM ({rows}) k" for rows in (staged, *self.rows())]
        seeds = db.work("seeds", events.not_among(" UNION ALL ".join(selects), " UNION ALL ".join(known), identity))
        return [f"SELECT * FROM {seeds}"]

    def _as_events(self, rows: str, available: Schema, *, is_delete: bool) -> str:
        """Return events for a SELECT of rows that have only the `available` columns and the audit timestamps."""
        dialect = self.layout.plan.dialect
        columns = {
            name: dialect.quote(name) if name in available else dialect.cast("NULL", column_type)
            for name, column_type in self.layout.superseded.items()
        }
        for name in TIMESTAMPS:
            columns[name] = f"COALESCE({dialect.quote(name)}, {dialect.literal(NO_TIME)})"
        columns[IS_DELETE] = "1" if is_delete else "0"
        columns[INFERRED] = "0"
        return f"SELECT {select_list(dialect, columns)} FROM ({rows}) t"

    def dated(self, db: Warehouse, selects: Sequence[str]) -> list[str]:
        """Return SELECTs of some events, without the deletes that have no time. Raises if a row has none."""
        if not selects:
            return []
        layout = self.layout
        quote = layout.plan.dialect.quote
        kept = db.work("kept", " UNION ALL ".join(selects))
        undated = db.count(f"{kept} WHERE {quote(layout.valid_from)} IS NULL AND {quote(IS_DELETE)} = 0")
        if undated:
            raise DeclarationError(
                f"{undated} rows of {layout.plan.table.label} or its history have no {layout.valid_from}, by which "
                "versions are dated, and Bronze does not hold them. Nothing was written. Fill that column, name "
                "another in `history.valid_from`, or drop those rows by a rebuild with `confirm: true`."
            )
        return [f"SELECT * FROM {kept} e WHERE {layout.time('e', quote(names.INGESTED))} IS NOT NULL"]
