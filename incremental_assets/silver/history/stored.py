"""The stored events that still count once Bronze has been read from its start."""

from dataclasses import dataclass

from incremental_assets.core import names
from incremental_assets.core.errors import ConfirmationNeeded, DeclarationError
from incremental_assets.core.types import Schema
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import INFERRED, IS_DELETE, TIMESTAMPS
from incremental_assets.silver.history.events import Events
from incremental_assets.silver.history.layout import HISTORY, SUPERSEDED, Layout
from incremental_assets.silver.progress.checksums import NO_TIME
from incremental_assets.silver.steps import read
from incremental_assets.silver.steps.snapshots import INTACT, Snapshots
from incremental_assets.sql.dialect import Fields
from incremental_assets.sql.expressions import same_key, select_as, select_list


@dataclass(frozen=True)
class Stored:
    """SELECTs of the two tables, where they exist, with the columns that they are to have."""

    layout: Layout
    history: str | None
    superseded: str | None

    @classmethod
    def of(cls, layout: Layout, history: Fields | None, superseded: Fields | None) -> "Stored":
        """From the tables' present columns."""
        d, table = layout.plan.dialect, layout.plan.table

        def select(suffix: str, fields: Fields | None, schema: Schema) -> str | None:
            return select_as(d, d.companion(table, suffix), fields, schema) if fields else None

        return cls(layout, select(HISTORY, history, layout.history), select(SUPERSEDED, superseded, layout.superseded))

    def rows(self) -> list[str]:
        """SELECTs of the events that were rows of Bronze, with the columns of <table>__superseded."""
        d, selects = self.layout.plan.dialect, []
        if self.history:
            columns = {name: d.quote(name) for name in self.layout.superseded} | {IS_DELETE: "0", INFERRED: "0"}
            selects.append(f"SELECT {select_list(d, columns)} FROM ({self.history}) h")
        if self.superseded:
            selects.append(f"SELECT * FROM ({self.superseded}) u WHERE {d.quote(INFERRED)} = 0")
        return selects

    def absences(self, snapshots: Snapshots | None, withdrawn: str | None = None, forgotten: bool = False) -> list[str]:
        """SELECTs of the absences that Bronze cannot show again, since it has lost rows of their snapshots.

        With `forgotten`, also those from before the first snapshot that Bronze knows of, unless that was `withdrawn`.
        """
        d, q = self.layout.plan.dialect, self.layout.plan.dialect.quote
        if not (self.superseded and snapshots):
            return []
        joins, kept = f"LEFT JOIN {snapshots.relation} n ON {snapshots.holds('u', 'n')}", f"n.{q(INTACT)} = 0"
        if forgotten and snapshots.first_loaded:
            older = f"u.{q(names.UPDATED)} < {d.literal(snapshots.first_loaded)}"
            if withdrawn:
                joins += f" LEFT JOIN {withdrawn} x ON {same_key(d, [names.SOURCE_FILE, names.UPDATED], 'x', 'u')}"
                older += f" AND x.{q(names.UPDATED)} IS NULL"
            kept += f" OR ({older})"
        return [f"SELECT u.* FROM ({self.superseded}) u {joins} WHERE u.{q(INFERRED)} = 1 AND ({kept})"]

    def check_rebuild(self, db: Warehouse, events: Events, staged: str, same_keys: bool, absences: list[str]) -> None:
        """Raise if a rebuild from the `staged` rows would drop events, as it will the `absences`."""
        if not (selects := self.rows()):
            return
        rows = " UNION ALL ".join(selects)
        loads, _ = read.load_times(self.layout.plan)
        lost = events.lacking(rows, staged) if same_keys else events.lacking(rows, loads, [names.UPDATED])
        if count := sum(db.count(f"({select}) l") for select in (lost, *absences)):
            raise ConfirmationNeeded(
                f"Bronze no longer holds {count} of the rows that the history of {self.layout.plan.table.label} was "
                "built from, or has them under other timestamps, so a rebuild would drop their versions. Nothing was "
                "written. Restore Bronze, or run with `confirm: true`."
            )

    def seeds(
        self, db: Warehouse, events: Events, staged: str, current: str | None, tombstones: str | None
    ) -> list[str]:
        """SELECTs of Silver's rows and tombstones that neither Bronze nor the history has, as of an adopted table."""
        layout, plan, d = self.layout, self.layout.plan, self.layout.plan.dialect
        identity = [*plan.key, names.UPDATED]
        known = " UNION ALL ".join(f"SELECT {d.listed(identity)} FROM ({rows}) k" for rows in (staged, *self.rows()))
        selects = []
        for rows, given, is_delete in ((current, plan.schema, "0"), (tombstones, plan.version, "1")):
            columns = {n: d.quote(n) if n in given else d.cast("NULL", type) for n, type in layout.superseded.items()}
            columns |= {name: f"COALESCE({d.quote(name)}, {d.literal(NO_TIME)})" for name in TIMESTAMPS}
            columns |= {IS_DELETE: is_delete, INFERRED: "0"}
            selects += [f"SELECT {select_list(d, columns)} FROM ({rows}) t"] if rows else []
        if not selects:
            return []
        seeds = db.work("seeds", events.lacking(" UNION ALL ".join(selects), known, identity))
        return [f"SELECT * FROM {seeds}"]

    def dated(self, db: Warehouse, events: Events, selects: list[str]) -> list[str]:
        """Some SELECTs of events, without the deletes that have no clock value. Raises if a row has none."""
        layout, d = self.layout, self.layout.plan.dialect
        if not selects:
            return []
        kept = db.work("kept", " UNION ALL ".join(selects))
        undated = f"{d.quote(layout.clock)} IS NULL"
        if count := db.count(f"{kept} WHERE {undated} AND {d.quote(IS_DELETE)} = 0"):
            raise DeclarationError(
                f"{count} rows of {layout.plan.table.label} or its history have no {layout.clock}, by which versions "
                "are dated, and Bronze does not hold them. Nothing was written. Fill that column, name another in "
                "`history.valid_from`, or drop those rows by a rebuild with `confirm: true`."
            )
        return [f"SELECT * FROM {kept} e WHERE {layout.time('e', d.quote(names.INGESTED))} IS NOT NULL"]
