"""Purging a Bronze table of the old rows that no table would miss.

A purge holds Bronze and every Silver that reads it, and asks each Silver and the source which rows they need. It
removes the others in one transaction, so a kill changes nothing. Any ordinary run ends with the purges that are due.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from datetime import datetime, timedelta

from incremental_assets.bronze.purges import PurgeDetails
from incremental_assets.core import names
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import BronzeResult, PurgeResult, Result
from incremental_assets.core.types import utc
from incremental_assets.pipeline import inputs
from incremental_assets.silver.retention import ORIGIN, NeededRows, NeedsUnknown, needed_rows
from incremental_assets.sources.base import Source
from incremental_assets.sql.dialect import Dialect, Table
from incremental_assets.state.claim import Claim
from incremental_assets.state.counts import sizes_less
from incremental_assets.state.model import Details, State
from incremental_assets.state.protocol import transaction
from incremental_assets.state.run import Run


class PurgeTimes(Details):
    """What a Bronze table's last purge found, from which follows when the next is due."""

    last_purge_at: datetime | None = None  # of the last one that had old rows to judge
    oldest_load_at: datetime | None = None  # no row is older


def is_due(state: State, retention: timedelta | None, now: datetime) -> bool:
    """Return whether a Bronze table may have rows past its retention, and has not been purged on this day in UTC.

    By the calendar, so that a daily run which starts a little earlier than yesterday's does not skip a day.
    """
    if retention is None or not state.row_count:
        return False
    times = state.load(PurgeTimes)
    if times.last_purge_at and times.last_purge_at.date() == now.date():
        return False
    return times.oldest_load_at is None or times.oldest_load_at <= now - retention


def with_purge(earlier: Result | None, result: Result) -> Result:
    """Return a table's result. That of a purge which has followed a load is added to the load's `earlier` one."""
    if not isinstance(earlier, BronzeResult) or not isinstance(result, PurgeResult):
        return result
    return replace(
        earlier,
        purged_rows=result.purged_rows,
        kept_rows=result.kept_rows,
        row_count=result.row_count,
        warnings=(*earlier.warnings, *result.warnings),
    )


def purge(run: Run, source: Source) -> PurgeResult:
    """Remove what `retention` allows, under the run's claim on Bronze."""
    db = run.db
    dialect = db.dialect
    fields = db.find(run.table)
    cutoff = run.now() - (source.bronze.retention or timedelta(0))
    times = PurgeTimes(last_purge_at=run.now())
    (oldest,) = db.row(f"SELECT MIN({dialect.quote(names.UPDATED)}) FROM {run.table}") if fields else (None,)
    if not fields or oldest is None:
        return _commit_nothing(run, times)
    if utc(oldest) > cutoff:
        return _commit_nothing(run, PurgeTimes(oldest_load_at=utc(oldest)))

    old_rows = db.count(f"{run.table} WHERE {_is_old(dialect, cutoff)}")
    with ExitStack() as stack:
        claims: dict[str, Claim] = {}
        states: dict[str, State] = {}
        for name in sorted(run.session.declaration.readers(run.key.name)):  # in one order, so no two purges deadlock
            claims[name], states[name] = stack.enter_context(_holding(run, TableKey("silver", name)))
        needs, warnings = _find_needs(run, states)
        if warnings:
            return _commit_nothing(run, times, kept_rows=old_rows, warnings=warnings)

        cutoff = min([cutoff, *(need.merged_until for need in needs.values())])
        needed = [relation for need in needs.values() for relation in need.relations]
        needed_by_source = source.needed_rows(db, run.table, fields)
        if needed_by_source:
            needed.append(needed_by_source)
        unneeded = db.work("spare", _unneeded_origins(dialect, run.table, cutoff=cutoff, needed=needed))
        is_unneeded = f"{_is_old(dialect, cutoff)} AND ({_origin(dialect)}) IN (SELECT * FROM {unneeded})"
        purged = db.count(f"{run.table} WHERE {is_unneeded}")
        if not purged:
            return _commit_nothing(run, times, kept_rows=old_rows)

        with transaction([run]):
            run.write([f"DELETE FROM {run.table} WHERE {is_unneeded}"])
            removed: dict[str, dict[str, int]] = {name: {} for name in states}
            for name, need in needs.items():
                for suffix, table in need.copies.items():
                    removed[name][suffix] = sum(run.write([f"DELETE FROM {table} WHERE {is_unneeded}"]))
            # Every update follows every delete, since on Snowflake it locks the table of states for everyone.
            if not run.options.dry_run:
                for name, state in states.items():
                    sizes = sizes_less(state, removed[name])
                    claims[name].update({"details": sizes.over(state.details)})  # raises if the claim is lost
            result = PurgeResult(status="SUCCESS", purged_rows=purged, kept_rows=old_rows - purged)
            return _record_purge(run, result, cutoff=cutoff, times=times)


def _holding(run: Run, key: TableKey) -> AbstractContextManager[tuple[Claim, State]]:
    """Keep merges off a Silver. A dry run claims nothing."""
    session = run.session
    table = session.table(key)
    claim = Claim(session, table, owner=f"{session.owner} retention {run.batch_id}", title=str(key))
    if run.options.dry_run:
        return nullcontext((claim, run.store.state(table)))
    return claim.in_passing()


def _find_needs(run: Run, states: Mapping[str, State]) -> tuple[dict[str, NeededRows], list[str]]:
    """Return what each Silver with a state needs, and a warning for each Silver of which that cannot be told."""
    session = run.session
    needs = {}
    warnings = []
    for name, silver in session.declaration.silver.items():
        key = TableKey("silver", name)
        if name in states:
            try:
                needs[name] = needed_rows(
                    run,
                    silver,
                    table=session.table(key),
                    state=states[name],
                    bronzes=inputs.of(session, key),
                    tables=inputs.named_in_sql(session, silver),
                )
            except NeedsUnknown as reason:
                warnings.append(f"No row was purged, because {key} {reason}")
        elif run.key in inputs.read_by_sql(session, key):
            warnings.append(
                f"No row was purged, because {key} may need any row, since its `sql` reads this table. List it in "
                "`source`, or join downstream."
            )
    return needs, warnings


def _is_old(dialect: Dialect, cutoff: datetime) -> str:
    return f"{dialect.quote(names.UPDATED)} <= {dialect.literal(cutoff)}"


def _origin(dialect: Dialect) -> str:
    """Return the columns by which a row is known, in a form that is never NULL."""
    loaded, path, number = map(dialect.quote, ORIGIN)
    return f"{loaded}, COALESCE({path}, '-'), COALESCE({number}, 0)"


def _unneeded_origins(dialect: Dialect, bronze: Table, *, cutoff: datetime, needed: Sequence[str]) -> str:
    """Return a SELECT of the origins of the old rows that are in none of the `needed` relations."""
    loaded, path, number = map(dialect.quote, ORIGIN)
    columns = f"{loaded}, COALESCE({path}, '-') AS {path}, COALESCE({number}, 0) AS {number}"
    is_old = _is_old(dialect, cutoff)
    selects = [f"SELECT {columns}, 0 AS kept FROM {bronze} r WHERE {is_old}"]
    selects += [f"SELECT {columns}, 1 AS kept FROM {relation} r WHERE {is_old}" for relation in needed]
    origin = dialect.listed(ORIGIN)
    return f"SELECT {origin} FROM ({' UNION ALL '.join(selects)}) m GROUP BY {origin} HAVING MAX(kept) = 0"


def _commit_nothing(run: Run, times: PurgeTimes, *, kept_rows: int = 0, warnings: Sequence[str] = ()) -> PurgeResult:
    """Record a purge that removes no row."""
    result = PurgeResult(
        status="NOTHING_TO_PURGE", watermark=run.state.watermark, kept_rows=kept_rows, warnings=tuple(warnings)
    )
    with transaction([run]):
        return run.record(result, row_count=run.state.row_count, details=[times])


def _record_purge(run: Run, result: PurgeResult, *, cutoff: datetime, times: PurgeTimes) -> PurgeResult:
    state = run.state
    purged_before = state.load(PurgeDetails).purged_until
    purged_until = max(cutoff, purged_before) if purged_before else cutoff
    return run.record(
        replace(result, watermark=state.watermark),
        row_count=state.row_count - result.purged_rows,
        details=[sizes_less(state, {"": result.purged_rows}), PurgeDetails(purged_until=purged_until), times],
        window=(None, cutoff),
    )
