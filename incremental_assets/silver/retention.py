"""Which rows of Bronze a Silver table would miss: those that a rebuild needs, to give what the table has now."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from incremental_assets.core import names
from incremental_assets.declaration import Silver
from incremental_assets.silver import feeds, judge
from incremental_assets.silver import state as memory
from incremental_assets.silver.columns import FAULT, POSITION, RANK, SNAPSHOT
from incremental_assets.silver.history import timeline
from incremental_assets.silver.history.events import Events
from incremental_assets.silver.history.layout import HISTORY, SUPERSEDED, Layout
from incremental_assets.silver.history.revision import with_absences
from incremental_assets.silver.history.stored import Stored
from incremental_assets.silver.plan import Input, Plan
from incremental_assets.silver.progress import position
from incremental_assets.silver.resolve import resolve
from incremental_assets.silver.state import SilverDetails
from incremental_assets.silver.steps import reject
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import same_key, select_as
from incremental_assets.state.model import State
from incremental_assets.state.run import Run

ORIGIN = (names.UPDATED, *POSITION)  # which row of a Bronze of ours a row is


class Undecided(Exception):
    """It cannot be told which rows the table needs. The message says why, and what to do."""


@dataclass(frozen=True)
class Needed:
    """What one Silver table needs of the run's Bronze."""

    merged_until: datetime  # it needs all that was loaded later
    rows: list[str]  # relations of the others, with the columns of ORIGIN
    superseded: Table | None  # where its history keeps copies of the rows that it does not need


def needed(
    run: Run, silver: Silver, table: Table, state: State, bronzes: list[Input], tables: Mapping[str, Table]
) -> Needed:
    """Stage Bronze as a rebuild would, and see which rows decide anything. The run is Bronze's."""
    db, d, details = run.db, run.db.dialect, state.load(SilverDetails)
    found, _ = feeds.find(db, silver, bronzes, tables, need_all=True)
    merged_until = position(state, d.identity(run.table), several=len(bronzes) > 1).watermark
    if not (found and merged_until and details.signature and db.find(table)):
        raise Undecided("has merged none of them yet. Run it.")
    plan = resolve(db, silver, table, bronzes, found)
    _check(plan, details)

    until = [position(state, d.identity(feed.bronze.table), plan.several).watermark for feed in plan.feeds]
    everything = judge.stage_everything(run, plan, until, details.irregular)
    rows = [_deciding(plan, everything), reject.outranking(plan, everything.staged, ORIGIN)]
    if silver.rules:  # one that reads the clock or another table may judge a row otherwise now than it did
        held = select_as(d, table, db.describe(table), plan.version)
        same = [
            f"NOT {d.differs(f't.{d.quote(name)}', f's.{d.quote(name)}', type)}" for name, type in plan.order.items()
        ]
        on = " AND ".join([same_key(d, plan.key, "t", "s"), *same])
        rows.append(f"(SELECT {d.listed(ORIGIN, 's')} FROM {everything.staged} s JOIN ({held}) t ON {on})")
    if not silver.history:
        return Needed(merged_until, rows, None)
    history, superseded = (d.companion(table, suffix) for suffix in (HISTORY, SUPERSEDED))
    stored = Stored.of(Layout(plan), db.find(history), db.find(superseded))
    if not (stored.history and stored.superseded):
        raise Undecided("has lost its history. Run it.")
    events = Events(stored.layout, everything.snapshots)
    selects = [
        events.new(events.accepted(everything.staged)),
        *map(events.stored, stored.absences(everything.snapshots)),
    ]
    essential = timeline.essential(events, with_absences(db, events, selects, everything.staged))
    # A replay may yet put a reject among them.
    neighbours = timeline.essential(events, events.around_rejects(everything.staged))
    return Needed(
        merged_until,
        [*rows, str(db.work("essential", f"{essential} UNION ALL {neighbours}")), str(history)],
        superseded,
    )


def _check(plan: Plan, details: SilverDetails) -> None:
    assert details.signature
    if memory.signature(plan).model_copy(update={"declared": details.signature.declared}) != details.signature:
        raise Undecided("was built from another declaration. Run it.")
    if details.recast:
        raise Undecided("has an edit that is not applied to its older rows. Rebuild it, or run it with `confirm`.")
    if plan.position != list(POSITION):
        raise Undecided(f"does not know which rows it reads. Select {' and '.join(POSITION)} in its `sql`.")
    if plan.silver.sql:
        from incremental_assets.declaration import queries

        if constructs := queries.beyond_one_row(plan.silver.sql, plan.engine):
            raise Undecided(f"may need any row, since its `sql` uses {constructs[0]}. Move that downstream of Silver.")


def _deciding(plan: Plan, everything: judge.Everything) -> str:
    """A relation of the rejects, each key's newest row, and the snapshots that say which keys are gone."""
    d, q, snapshots = plan.dialect, plan.dialect.quote, everything.snapshots
    join, wanted = "", f"s.{q(RANK)} = 1"
    if snapshots:
        snapshots.spare(everything.staged, None)
        join, decider = snapshots.decider("s")
        wanted = f"({wanted} AND s.{q(SNAPSHOT)} >= {decider}) OR s.{q(SNAPSHOT)} IN ({snapshots.deciding()})"
    return (
        f"(SELECT {d.listed(ORIGIN, 's')} FROM {everything.staged} s{join} WHERE {wanted} OR s.{q(FAULT)} IS NOT NULL)"
    )
