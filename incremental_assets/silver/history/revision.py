"""What one merge does to a history: which stored events it takes out, and the timeline that replaces them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from incremental_assets.core import names
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import INFERRED, RANK, WRITE
from incremental_assets.silver.history import timeline
from incremental_assets.silver.history.events import Events
from incremental_assets.silver.history.layout import HistoryLayout
from incremental_assets.silver.history.stored import StoredEvents
from incremental_assets.silver.schema_evolution import KEY_READING
from incremental_assets.silver.scope import Reads
from incremental_assets.silver.steps.decide import Decision
from incremental_assets.silver.steps.delivered import DeliveredSnapshots
from incremental_assets.silver.steps.parents import ParentRecords
from incremental_assets.silver.steps.stage import AllOfBronze
from incremental_assets.silver.steps.truncates import Truncates
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, same_key
from incremental_assets.state.run import Run

APPENDS = "audit__appends"  # 1 for a key whose new rows all come after its open version's


@dataclass(frozen=True, kw_only=True)
class Revision:
    """The next state of some keys' histories, in work tables."""

    events: Events
    rows: str  # a SELECT of their events after the merge
    timeline: Table  # those events, as `timeline.to_store` gives them
    keys: Table | None  # with APPENDS. None for all keys.
    replaced: str | None  # a SELECT of the versions that the timeline takes the place of
    last_captured: datetime | None  # of the snapshots that were merged before

    @property
    def layout(self) -> HistoryLayout:
        """What the history stores."""
        return self.events.layout


@dataclass(frozen=True, kw_only=True)
class Reviser:
    """Works a Revision out from a merge's judged rows, in one of three ways."""

    db: Warehouse
    stored: StoredEvents
    decision: Decision
    decided: str  # a relation of the decisions

    def after_full_merge(self, run: Run) -> Revision:
        """Revise every key from all of Bronze. What Bronze has lost still counts, unless the merge is a rebuild."""
        decision = self.decision
        stored = self.stored
        events = Events(stored.layout, decision.snapshots)
        staged = f"SELECT * FROM {decision.staged}"
        withdrawn = decision.withdrawn
        if decision.scope.rebuild:
            kept = stored.absences(decision.delivered)
            dropped: list[str] = []
            if decision.change.rekeys or decision.change.redefined & {"source", KEY_READING}:
                dropped = kept  # they are absences of other keys
                kept = []
            same_keys = decision.change.same_keys
            stored.check_rebuild(
                run, events, staged, same_keys=same_keys, dropped_absences=dropped, withdrawn=withdrawn
            )
        else:
            kept = [events.not_among(rows, staged) for rows in stored.rows(withdrawn)]
            kept += stored.absences(decision.delivered, forgotten=True, withdrawn=withdrawn)
            kept += stored.seeds(self.db, events, staged, decision=decision)
        selects = [events.of_staged(events.accepted(decision.staged)), *map(events.of_stored, kept)]
        return self._revision(events, selects, staged=decision.staged, keys=None, replaced=stored.history)

    def after_late_snapshot(self, bronze: AllOfBronze) -> Revision:
        """Revise every key. A snapshot that comes late bears on all, and on rows that only Bronze has kept."""
        stored = self.stored
        events = Events(stored.layout, bronze.snapshots)
        accepted = events.accepted(bronze.staged)
        kept = [events.not_among(rows, accepted) for rows in stored.rows()]
        kept += stored.absences(events.delivered, forgotten=True, withdrawn=bronze.withdrawn)
        selects = [events.of_staged(accepted), *map(events.of_stored, kept)]
        if self.decision.scope.reads is Reads.REJECTS:  # Bronze may have lost the rows that are replayed
            replayed = events.not_among(events.accepted(self.decision.staged), accepted)
            selects.append(events.of_staged(replayed))
        return self._revision(events, selects, staged=bronze.staged, keys=None, replaced=stored.history)

    def after_increment(self, *, revisits: bool) -> Revision:
        """Revise the keys that the merge touches. `revisits` says that some of its rows may have been merged before."""
        layout = self.stored.layout
        dialect = self.db.dialect
        appends = dialect.quote(APPENDS)
        events = Events(layout, self.decision.snapshots)
        accepted = events.accepted(self.decision.staged)
        keys = self.db.work("touched", self._touched_keys(accepted))
        join_keys = f"JOIN {keys} k ON {same_key(dialect, layout.plan.key, left='k', right='s')}"

        # Of a key that only appends, the open version is all that can change.
        replaced = self.db.work(
            "replaced",
            f"SELECT s.*, k.{appends} FROM ({self.stored.history}) s {join_keys} "
            f"WHERE k.{appends} = 0 OR s.{dialect.quote(names.VALID_TO)} IS NULL",
        )
        versions = f"SELECT * FROM {replaced}"
        superseded = f"SELECT s.* FROM ({self.stored.superseded}) s {join_keys} WHERE k.{appends} = 0"
        if revisits:
            versions = events.not_among(versions, accepted, self._row_identity())
            superseded = events.not_among(superseded, accepted, self._row_identity())
        new = f"SELECT s.* FROM ({accepted}) s {join_keys}" if events.delivered else accepted
        selects = [
            events.of_staged(new),
            events.of_versions(versions, alone=f"e.{appends} = 1"),
            events.of_stored(superseded),
        ]
        staged = self.decision.staged
        return self._revision(events, selects, staged=staged, keys=keys, replaced=f"SELECT * FROM {replaced}")

    def _row_identity(self) -> list[str]:
        """Return the columns by which a row that is read again is known."""
        layout = self.stored.layout
        identity = [*layout.plan.key, *layout.origin]
        if not layout.plan.numbers_rows:  # its origin may be that of other rows too
            identity += [*layout.plan.order, layout.valid_from]
        return list(dict.fromkeys(identity))

    def _touched_keys(self, accepted: str) -> str:
        """Return a SELECT of the keys whose history may change, with APPENDS. `h` is a key's open version."""
        layout = self.stored.layout
        key = layout.plan.key
        dialect = self.db.dialect
        quote = dialect.quote
        snapshots = self.decision.snapshots
        if self.decision.delivered:
            rows = self._changed_keys(accepted, self.decision.delivered)
            comes_later = f"h.{quote(key[0])} IS NOT NULL" if layout.folds else "1 = 0"
        elif isinstance(snapshots, Truncates) and snapshots.any_fresh:  # a truncate may fall in any key's past
            rows = " UNION ".join(
                f"SELECT {dialect.listed(key)} FROM ({each}) a" for each in (accepted, self.stored.history)
            )
            comes_later = "1 = 0"
        else:
            rows = accepted
            if isinstance(snapshots, ParentRecords) and self.stored.history:  # a record may end the children it lacks
                times = list(dict.fromkeys([layout.lead, layout.valid_from]))
                ended = snapshots.select_touched(self.stored.history, times)
                rows = f"SELECT {dialect.listed([*key, *times])} FROM ({accepted}) a UNION ALL {ended}"
            comes_later = self._is_after(layout.lead, f"h.{quote(layout.lead)}")
            if not layout.valid_from_leads:
                comes_later += f" AND {self._is_after(layout.valid_from, layout.seen('h'))}"
        open_versions = f"SELECT * FROM ({self.stored.history}) c WHERE {quote(names.VALID_TO)} IS NULL"
        return (
            f"SELECT {dialect.listed(key, 's')}, MIN({flag(comes_later)}) AS {quote(APPENDS)} FROM ({rows}) s "
            f"LEFT JOIN ({open_versions}) h ON {same_key(dialect, key, left='h', right='s')} "
            f"GROUP BY {dialect.listed(key, 's')}"
        )

    def _is_after(self, column: str, stored_value: str) -> str:
        dialect = self.db.dialect
        value = dialect.ordered(f"s.{dialect.quote(column)}", self.stored.layout.superseded[column])
        return f"{value} > {stored_value}"

    def _changed_keys(self, accepted: str, snapshots: DeliveredSnapshots) -> str:
        """Return a SELECT of the keys that snapshots may change. Most rows change nothing, as Silver has found."""
        quote = self.db.dialect.quote
        key = self.db.dialect.listed(self.stored.layout.plan.key)
        is_undecided = f"{quote(RANK)} > 1" if snapshots.count == 1 else "1 = 1"
        return (
            f"SELECT {key} FROM ({accepted}) a WHERE {is_undecided} UNION "
            f"SELECT {key} FROM {self.decided} x WHERE {quote(WRITE)} = 1 OR {quote(INFERRED)} = 1"
        )

    def _revision(
        self, events: Events, selects: Sequence[str], *, staged: Table, keys: Table | None, replaced: str | None
    ) -> Revision:
        rows = events.with_absences(self.db, selects, staged)
        snapshots = self.decision.delivered
        return Revision(
            events=events,
            rows=rows,
            timeline=self.db.work("timeline", timeline.to_store(events, rows)),
            keys=keys,
            replaced=replaced,
            last_captured=snapshots.last_merged_capture if snapshots else None,
        )
