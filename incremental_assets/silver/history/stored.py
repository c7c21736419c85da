"""Reading the two tables of a history, for the events that still count once Bronze has been read from its start.

The SELECTs of events here have the columns of <table>__superseded.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from incremental_assets.core import names
from incremental_assets.core.types import Schema
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import INFERRED, IS_DELETE, NO_TIME, TIMESTAMPS
from incremental_assets.silver.history.events import Events
from incremental_assets.silver.history.layout import HISTORY, SUPERSEDED, HistoryLayout
from incremental_assets.silver.steps import read
from incremental_assets.silver.steps.decide import Decision
from incremental_assets.silver.steps.delivered import DeliveredSnapshots
from incremental_assets.silver.steps.snapshots import INTACT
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

    def rows(self, withdrawn: str | None = None) -> list[str]:
        """Return SELECTs of the events that were rows of Bronze, but for those of the `withdrawn` loads."""
        dialect = self.layout.plan.dialect
        selects = []
        if self.history:
            columns = {name: dialect.quote(name) for name in self.layout.superseded} | {IS_DELETE: "0", INFERRED: "0"}
            selects.append(f"SELECT {select_list(dialect, columns)} FROM ({self.history}) h")
        if self.superseded and self.layout.plan.from_snapshots:
            selects.append(f"SELECT * FROM ({self.superseded}) u WHERE {dialect.quote(INFERRED)} = 0")
        elif self.superseded:  # where a delete that is inferred has a row, its marker
            selects.append(self.superseded)
        if not withdrawn:
            return selects
        on = same_key(dialect, [names.SOURCE_FILE, names.UPDATED], left="x", right="r")
        counts = f"x.{dialect.quote(names.UPDATED)} IS NULL"
        return [f"SELECT r.* FROM ({select}) r LEFT JOIN {withdrawn} x ON {on} WHERE {counts}" for select in selects]

    def absences(
        self, snapshots: DeliveredSnapshots | None, *, forgotten: bool = False, withdrawn: str | None = None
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
        self,
        run: Run,
        events: Events,
        staged: str,
        *,
        same_keys: bool,
        dropped_absences: Sequence[str],
        withdrawn: str | None,
    ) -> None:
        """Raise if a rebuild from a SELECT of `staged` rows would drop events, as it will the `dropped_absences`."""
        selects = self.rows(withdrawn)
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
                "written. A backfill loads again the rows of the files that are still in the folder. To go ahead "
                "without them, run with `confirm: true`.",
                size=dropped,
            )

    def seeds(self, db: Warehouse, events: Events, staged: str, *, decision: Decision) -> list[str]:
        """Return SELECTs of Silver's rows and tombstones that neither Bronze nor the history has, as once adopted."""
        plan = self.layout.plan
        selects = []
        if decision.current:
            selects.append(self._as_events(decision.current, plan.schema, is_delete=False))
        if decision.tombstones:
            selects.append(self._as_events(decision.tombstones, plan.version, is_delete=True))
        if not selects:
            return []
        identity = [*plan.key, names.UPDATED]
        known = [f"SELECT {plan.dialect.listed(identity)} FROM ({rows}) k" for rows in (staged, *self.rows())]
        seeds = events.not_among(" UNION ALL ".join(selects), " UNION ALL ".join(known), identity)
        if decision.reread:
            seeds = events.not_among(seeds, f"SELECT * FROM {decision.reread} x", [names.UPDATED])
        return [f"SELECT * FROM {db.work('seeds', seeds)}"]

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
