"""Which rows of Bronze a Silver table would miss: those that a rebuild needs, to give what the table has.

All of Bronze is staged as a rebuild would, and the rows that decide anything are picked from that.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from incremental_assets.core import names
from incremental_assets.declaration import Silver
from incremental_assets.engines import Warehouse
from incremental_assets.silver import absence
from incremental_assets.silver.columns import FAULT, IS_DELETE, IS_TRUNCATE, POSITION, RANK
from incremental_assets.silver.history import timeline
from incremental_assets.silver.history.events import Events
from incremental_assets.silver.history.layout import HISTORY, SUPERSEDED, HistoryLayout
from incremental_assets.silver.history.stored import StoredEvents
from incremental_assets.silver.inputs import Upstream, find_inputs
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.rejects.new import outranking_rows
from incremental_assets.silver.resolution import resolve
from incremental_assets.silver.state import Signature, SilverDetails, signature_of
from incremental_assets.silver.steps import survivors
from incremental_assets.silver.steps.delivered import DeliveredSnapshots
from incremental_assets.silver.steps.parents import PARENTS, ParentRecords
from incremental_assets.silver.steps.stage import AllOfBronze, stage_all_of_bronze
from incremental_assets.silver.steps.truncates import is_reloaded
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, same_key, select_as
from incremental_assets.state.model import State
from incremental_assets.state.run import Run

ORIGIN = (names.UPDATED, *POSITION)  # the columns that say which row of a Bronze of ours a row is


class NeedsUnknown(Exception):
    """The rows that a table needs cannot be told. The message follows the table's key, with cause and remedy."""


@dataclass(frozen=True, kw_only=True)
class NeededRows:
    """What one Silver table needs of the run's Bronze."""

    merged_until: datetime  # the table needs all that was loaded later
    relations: list[str]  # of the earlier rows that it needs, with the columns of ORIGIN
    copies: dict[str, Table]  # by suffix, the companion tables that have copies of the rows that it does not need


def needed_rows(
    run: Run, silver: Silver, *, table: Table, state: State, bronzes: Sequence[Upstream], tables: Mapping[str, Table]
) -> NeededRows:
    """Return what a Silver, with its `table` and `state`, needs of the run's Bronze. Raises NeedsUnknown."""
    db = run.db
    details = state.load(SilverDetails)

    def merged_until(bronze: Table) -> datetime | None:
        identity = db.dialect.identity(bronze)
        return details.position(identity, watermark=state.watermark, several=len(bronzes) > 1).watermark

    inputs, _ = find_inputs(db, silver, bronzes, tables=tables, need_all=True)
    watermark = merged_until(run.table)
    if not inputs or not watermark or not details.signature or not db.find(table):
        raise NeedsUnknown("has merged none of them yet. Run it.")
    plan = resolve(db, silver, table, bronzes=bronzes, inputs=inputs)
    plan = absence.with_gained_columns(run.store, plan)
    _check_needs_are_known(plan, details.signature)

    until = [merged_until(each.bronze.table) for each in plan.inputs]
    bronze = stage_all_of_bronze(run, plan, until=until, irregular=details.irregular, confirmed=details.confirmed)
    relations = [_deciding_rows(db, plan, bronze), outranking_rows(plan, bronze.staged, ORIGIN)]
    if absence.open_columns(plan) and details.has_patches:
        relations.append(_rows_for_patches(plan, bronze.staged))
    if silver.rules:  # one that reads the time or another table may judge a row otherwise than it did
        relations.append(_rows_in_silver(db, plan, bronze.staged))
    if survivors.may_give_way(plan):
        relations.append(survivors.newest_of_each_source(plan, bronze.staged))
    suffixes = []
    if isinstance(bronze.snapshots, ParentRecords):
        relations.append(bronze.snapshots.deciding)
        suffixes.append(PARENTS)
    if silver.history:
        relations += _rows_for_history(db, plan, bronze)
        suffixes.append(SUPERSEDED)
    copies = {suffix: db.dialect.companion(table, suffix) for suffix in suffixes}
    return NeededRows(merged_until=watermark, relations=relations, copies=copies)


def _check_needs_are_known(plan: Plan, built_from: Signature) -> None:
    if signature_of(plan).model_copy(update={"declared": built_from.declared}) != built_from:
        raise NeedsUnknown("was built from another declaration. Run it.")
    if not set(POSITION) <= set(plan.position):
        raise NeedsUnknown(f"does not know which rows it reads. Select {' and '.join(POSITION)} in its `sql`.")
    if plan.silver.sql:
        from incremental_assets.declaration import queries

        constructs = queries.beyond_one_row(plan.silver.sql, plan.engine)
        if constructs:
            raise NeedsUnknown(
                f"may need any row, since its `sql` uses {constructs[0]}. Move that downstream of Silver."
            )


def _deciding_rows(db: Warehouse, plan: Plan, bronze: AllOfBronze) -> str:
    """Return a relation of the rejects, each key's newest row, and the snapshots that say which keys are gone."""
    dialect = plan.dialect
    quote = dialect.quote
    snapshots = bronze.snapshots
    joins = ""
    reasons = [f"s.{quote(FAULT)} IS NOT NULL"]
    is_newest = f"s.{quote(RANK)} = 1"
    if isinstance(snapshots, DeliveredSnapshots):
        snapshots = snapshots.sparing_rejects(db, bronze.staged, any_rejected=True, stored=None, current=None)
        joins, is_in_decider = snapshots.decides_any("s")
        reasons.append(is_in_decider)
    elif snapshots and plan.full_load_paths:  # one row of a reload shows a rebuild where that was
        is_first = f"s.{quote(names.ROW_NUMBER)} = 1" if names.ROW_NUMBER in plan.fields else "1 = 1"
        reasons.append(f"({is_first} AND {is_reloaded(plan, 's')})")
    elif plan.silver.truncated_when:
        reasons.append(f"s.{quote(IS_TRUNCATE)} = 1")
    # Where a key can move between scopes, even its deleted row keeps a late one of another scope out.
    if snapshots and not plan.keys_can_move:
        decider = snapshots.decider("s")
        joins += decider.joins
        is_newest = f"({is_newest} AND (NOT ({snapshots.outdates('s', decider)}) OR s.{quote(IS_DELETE)} = 1))"
    is_needed = " OR ".join([is_newest, *reasons])
    return f"(SELECT {dialect.listed(ORIGIN, 's')} FROM {bronze.staged} s{joins} WHERE {is_needed})"


def _rows_for_patches(plan: Plan, staged: Table) -> str:
    """Return a relation of each key's last delete, and of the newest record that supplied each of its columns.

    With history it has every record of a key that has a patch, since a late one could bear on any version.
    """
    dialect = plan.dialect
    rank = dialect.quote(RANK)
    is_delete = f"{dialect.quote(IS_DELETE)} = 1"
    of_key = f"OVER (PARTITION BY {dialect.listed(plan.key)})"
    conditions = [
        is_delete,
        *(f"{is_delete} OR NOT ({keeps})" for keeps in absence.marked(plan, absence.KEPT).values()),
    ]
    reasons = [f"{rank} = MIN(CASE WHEN {condition} THEN {rank} END) {of_key}" for condition in conditions]
    if plan.silver.history:
        reasons.append(f"MAX({flag(f'{absence.keeps_any(plan)} AND NOT ({is_delete})')}) {of_key} = 1")
    origin = dialect.listed(ORIGIN)
    rows = f"SELECT {origin}, {flag(' OR '.join(reasons))} AS needed FROM {staged} s WHERE {rank} IS NOT NULL"
    return f"(SELECT {origin} FROM ({rows}) p WHERE needed = 1)"


def _rows_in_silver(db: Warehouse, plan: Plan, staged: Table) -> str:
    """Return a relation of the staged rows whose version Silver holds."""
    dialect = plan.dialect
    stored = select_as(dialect, plan.table, fields=db.describe(plan.table), schema=plan.version)
    on = [same_key(dialect, plan.key, left="t", right="s")]
    for name, column_type in plan.order.items():
        column = dialect.quote(name)
        on.append(f"NOT {dialect.differs(f't.{column}', f's.{column}', column_type)}")
    return f"(SELECT {dialect.listed(ORIGIN, 's')} FROM {staged} s JOIN ({stored}) t ON {' AND '.join(on)})"


def _rows_for_history(db: Warehouse, plan: Plan, bronze: AllOfBronze) -> list[str]:
    """Return relations of the rows without which the history's versions could come out otherwise."""
    history = plan.dialect.companion(plan.table, HISTORY)
    superseded = plan.dialect.companion(plan.table, SUPERSEDED)
    stored = StoredEvents.of(HistoryLayout(plan), history=db.find(history), superseded=db.find(superseded))
    if not stored.history or not stored.superseded:
        raise NeedsUnknown("has lost its history. Run it.")
    events = Events(stored.layout, bronze.snapshots)
    selects = [events.of_staged(events.accepted(bronze.staged))]
    selects += map(events.of_stored, stored.absences(events.delivered))
    essential = timeline.essential(events, events.with_absences(db, selects, bronze.staged))
    # A replay may yet put a reject among them.
    neighbours = timeline.essential(events, events.around_rejects(bronze.staged))
    return [str(db.work("essential", f"{essential} UNION ALL {neighbours}")), str(history)]
