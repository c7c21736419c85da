"""What one merge does to a history: which stored events it takes out, and the timeline that replaces them."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from incremental_assets.core import names
from incremental_assets.engines import Warehouse
from incremental_assets.silver.change import KEY_READING
from incremental_assets.silver.columns import INFERRED, RANK, WRITE
from incremental_assets.silver.history import timeline
from incremental_assets.silver.history.events import Events
from incremental_assets.silver.history.layout import Layout
from incremental_assets.silver.history.stored import Stored
from incremental_assets.silver.judge import Everything
from incremental_assets.silver.scope import Reads
from incremental_assets.silver.steps.decide import Decision
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, same_key

APPENDS = "audit__appends"  # 1 for a key whose new rows all come after its open version's


@dataclass(frozen=True)
class Revision:
    """The new state of some keys' histories, in work tables."""

    layout: Layout
    timeline: Table  # their events from now on, as `timeline.to_store` gives them
    keys: Table | None  # with APPENDS. None for all keys.
    replaced: str | None  # a SELECT of the versions that the timeline takes the place of
    last_captured: datetime | None  # of the snapshots that were merged before


class Reviser:
    """Works a Revision out from a merge's judged rows."""

    def __init__(self, db: Warehouse, stored: Stored, decision: Decision, decided: str) -> None:
        self._db, self._stored, self._decision, self._decided = db, stored, decision, decided
        self._layout, self._plan, self._d = stored.layout, stored.layout.plan, db.dialect

    def whole(self, withdrawn: str | None, confirm: bool) -> Revision:
        """For a merge that has read all of Bronze. What Bronze has lost still counts, unless it is a rebuild."""
        db, decision, stored = self._db, self._decision, self._stored
        events, staged = Events(self._layout, decision.snapshots), f"SELECT * FROM {decision.staged}"
        if decision.scope.rebuild:
            absences = stored.absences(decision.snapshots)
            other_keys = decision.change.rekeys or decision.change.redefined & {"source", KEY_READING}
            kept = [] if other_keys else absences
            if not confirm:
                stored.check_rebuild(db, events, staged, decision.change.same_keys, absences if other_keys else [])
        else:
            kept = [events.lacking(rows, staged) for rows in stored.rows()]
            kept += stored.absences(decision.snapshots, withdrawn, forgotten=True)
            kept += stored.seeds(db, events, staged, decision.current, decision.tombstones)
            kept = stored.dated(db, events, kept)
        selects = [events.new(events.accepted(decision.staged)), *map(events.stored, kept)]
        return self._finish(events, selects, decision.staged, None, stored.history)

    def partial(self, revisits: bool, read_everything: Callable[[], Everything]) -> Revision:
        """For any other merge. `revisits` says that some of its rows may have been merged before."""
        snapshots = self._decision.snapshots
        if snapshots and not snapshots.only_follow:
            return self._from_the_start(read_everything())
        db, d, q, stored = self._db, self._d, self._d.quote, self._stored
        events = Events(self._layout, snapshots)
        accepted = events.accepted(self._decision.staged)
        keys = db.work("touched", self._touched(accepted))
        among = f"JOIN {keys} k ON {same_key(d, self._plan.key, 'k', 's')}"
        replaced = db.work(
            "replaced",
            f"SELECT s.*, k.{q(APPENDS)} FROM ({stored.history}) s {among} "
            f"WHERE k.{q(APPENDS)} = 0 OR s.{q(names.VALID_TO)} IS NULL",
        )
        shown, others = (
            f"SELECT * FROM {replaced}",
            f"SELECT s.* FROM ({stored.superseded}) s {among} WHERE k.{q(APPENDS)} = 0",
        )
        if revisits:
            shown, others = (
                events.lacking(shown, accepted, self._identity()),
                events.lacking(others, accepted, self._identity()),
            )
        new = f"SELECT s.* FROM ({accepted}) s {among}" if snapshots else accepted
        selects = [events.new(new), events.shown(shown, alone=f"e.{q(APPENDS)} = 1"), events.stored(others)]
        return self._finish(events, selects, self._decision.staged, keys, f"SELECT * FROM {replaced}")

    def _identity(self) -> list[str]:
        """What a row that is read again is known by. In someone else's table, its origin may be that of others too."""
        plan, layout = self._plan, self._layout
        ours = names.ROW_NUMBER in plan.position and all(feed.bronze.source.traits.numbers_rows for feed in plan.feeds)
        return list(dict.fromkeys([*plan.key, *layout.origin, *([] if ours else [*plan.order, layout.clock])]))

    def _from_the_start(self, everything: Everything) -> Revision:
        """A snapshot that comes late bears on every key, and on rows that only Bronze has kept."""
        decision, stored, events = self._decision, self._stored, Events(self._layout, everything.snapshots)
        accepted = events.accepted(everything.staged)
        kept = [events.lacking(rows, accepted) for rows in stored.rows()]
        kept += stored.absences(everything.snapshots, everything.withdrawn, forgotten=True)
        selects = [events.new(accepted), *map(events.stored, kept)]
        if decision.scope.reads is Reads.REJECTS:  # Bronze may have lost them
            selects.append(events.new(events.lacking(events.accepted(decision.staged), accepted)))
        return self._finish(events, selects, everything.staged, None, stored.history)

    def _touched(self, accepted: str) -> str:
        """A SELECT of the keys whose history may change, with APPENDS."""
        d, q, layout, key = self._d, self._d.quote, self._layout, self._d.listed(self._plan.key)
        snapshots, rows = self._decision.snapshots, f"({accepted})"
        if snapshots:
            # Most of a snapshot's rows change nothing, which Silver has found out already.
            busy = f"{q(RANK)} > 1" if snapshots.count == 1 else "1 = 1"
            rows = (
                f"(SELECT {key} FROM {rows} a WHERE {busy} UNION "
                f"SELECT {key} FROM {self._decided} x WHERE {q(WRITE)} = 1 OR {q(INFERRED)} = 1)"
            )
            later = f"h.{q(self._plan.key[0])} IS NOT NULL" if layout.folds else "1 = 0"
        else:
            pairs = {layout.lead: f"h.{q(layout.lead)}"}, {layout.clock: layout.seen("h")}
            types = layout.superseded
            terms = [f"{d.ordered(f's.{q(n)}', types[n])} > {old}" for pair in pairs for n, old in pair.items()]
            later = " AND ".join(dict.fromkeys(terms))
        current = f"SELECT * FROM ({self._stored.history}) c WHERE {q(names.VALID_TO)} IS NULL"
        return (
            f"SELECT {d.listed(self._plan.key, 's')}, MIN({flag(later)}) AS {q(APPENDS)} FROM {rows} s "
            f"LEFT JOIN ({current}) h ON {same_key(d, self._plan.key, 'h', 's')} GROUP BY "
            f"{d.listed(self._plan.key, 's')}"
        )

    def _finish(
        self, events: Events, selects: list[str], staged: Table, keys: Table | None, replaced: str | None
    ) -> Revision:
        rows, snapshots = with_absences(self._db, events, selects, staged), self._decision.snapshots
        table = self._db.work("timeline", timeline.to_store(events, rows))
        return Revision(self._layout, table, keys, replaced, snapshots.last_merged_capture if snapshots else None)


def with_absences(db: Warehouse, events: Events, selects: list[str], staged: Table) -> str:
    """One SELECT of some events, and of the absences from snapshots that follow from them."""
    rows = " UNION ALL ".join(selects)
    if not events.snapshots:
        return rows
    present = db.work("events", rows)
    return f"SELECT * FROM {present} UNION ALL {events.absences(events.snapshots, present, staged)}"
