"""Purging a Bronze table of the old rows that no table would miss.

It holds Bronze and every Silver that reads it, and removes the rows in one transaction, so a kill changes nothing.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from datetime import datetime, timedelta

from incremental_assets.bronze.purges import PurgeDetails
from incremental_assets.core import names
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import PurgeResult
from incremental_assets.pipeline import inputs
from incremental_assets.silver import retention
from incremental_assets.silver.history.layout import SUPERSEDED
from incremental_assets.silver.retention import ORIGIN, Needed, Undecided
from incremental_assets.sources.base import Source
from incremental_assets.sql.dialect import Dialect, Table
from incremental_assets.state.claim import Claim
from incremental_assets.state.counts import Count, CountDetails
from incremental_assets.state.model import State
from incremental_assets.state.protocol import transaction
from incremental_assets.state.run import Run


def purge(run: Run, source: Source) -> PurgeResult:
    """Remove what `retention` allows, under the run's claim on Bronze."""
    db, d, fields = run.db, run.db.dialect, run.db.find(run.table)
    cutoff, loaded = run.now() - (source.bronze.retention or timedelta(0)), d.quote(names.UPDATED)
    old = db.count(f"{run.table} WHERE {loaded} <= {d.literal(cutoff)}") if fields else 0
    if not (fields and old):
        return _commit(run, PurgeResult(status=""))
    with ExitStack() as stack:
        readers = sorted(run.session.declaration.readers(run.key.name))  # in one order, so that no two purges deadlock
        claims = {name: stack.enter_context(_held(run, TableKey("silver", name))) for name in readers}
        needs, warnings = _needs(run, {name: state for name, (_, state) in claims.items()})
        if warnings:
            return _commit(run, PurgeResult(status="", kept_rows=old, warnings=tuple(warnings)))
        cutoff = min([cutoff, *(need.merged_until for need in needs.values())])
        kept = [rows for need in needs.values() for rows in need.rows]
        spare = db.work(
            "spare", _spare(d, run.table, cutoff, [*kept, *filter(None, [source.needed_rows(db, run.table, fields)])])
        )

        def spared(table: Table) -> str:
            return f"{table} WHERE {loaded} <= {d.literal(cutoff)} AND ({_origin(d)}) IN (SELECT * FROM {spare})"

        if not (purged := db.count(spared(run.table))):
            return _commit(run, PurgeResult(status="", kept_rows=old))
        with transaction([run]):
            run.write([f"DELETE FROM {spared(run.table)}"])
            for name, (claim, state) in claims.items():
                copies = needs[name].superseded
                removed = sum(run.write([f"DELETE FROM {spared(copies)}"])) if copies else 0
                if not run.options.dry_run:  # which also makes sure that the table is still ours
                    claim.update({"details": _less(state, SUPERSEDED, removed).over(state.details)})
            return _record(run, PurgeResult(status="", purged_rows=purged, kept_rows=old - purged), cutoff)


def _held(run: Run, key: TableKey) -> AbstractContextManager[tuple[Claim, State]]:
    """Keep merges off a Silver. A dry run claims nothing."""
    session, table = run.session, run.session.table(key)
    claim = Claim(session, table, f"{session.owner} retention {run.batch_id}", str(key))
    return nullcontext((claim, run.store.state(table))) if run.options.dry_run else claim.in_passing()


def _needs(run: Run, states: Mapping[str, State]) -> tuple[dict[str, Needed], list[str]]:
    """What each Silver needs, and a warning for each of which that cannot be told."""
    session, needs, reasons = run.session, {}, {}
    for name, silver in session.declaration.silver.items():
        key = TableKey("silver", name)
        tables = inputs.named_in_sql(session, silver)
        if name in states:
            try:
                needs[name] = retention.needed(
                    run, silver, session.table(key), states[name], inputs.of(session, key), tables
                )
            except Undecided as reason:
                reasons[key] = str(reason)
        elif run.key in inputs.read_by_sql(session, key):
            reasons[key] = (
                "may need any row, since its `sql` reads this table. List it in `source`, or join downstream."
            )
    return needs, [f"No row was purged, because {key} {reason}" for key, reason in reasons.items()]


def _origin(d: Dialect) -> str:
    """The columns by which a row is known, in a form that is never NULL."""
    loaded, path, number = map(d.quote, ORIGIN)
    return f"{loaded}, COALESCE({path}, '-'), COALESCE({number}, 0)"


def _spare(d: Dialect, bronze: Table, cutoff: datetime, kept: Sequence[str]) -> str:
    """A SELECT of the origins of the old rows that are in none of the `kept` relations."""
    loaded, path, number = map(d.quote, ORIGIN)
    columns = f"{loaded}, COALESCE({path}, '-') AS {path}, COALESCE({number}, 0) AS {number}"
    old = f"WHERE {loaded} <= {d.literal(cutoff)}"
    marked = [
        f"SELECT {columns}, {int(n > 0)} AS kept FROM {rows} r {old}" for n, rows in enumerate([str(bronze), *kept])
    ]
    return (
        f"SELECT {d.listed(ORIGIN)} FROM ({' UNION ALL '.join(marked)}) m GROUP BY {d.listed(ORIGIN)} HAVING MAX(kept) "
        "= 0"
    )


def _less(state: State, suffix: str, removed: int) -> CountDetails:
    """A table's counts once we have removed some rows, so that they do not pass for an edit by hand."""
    counts = state.load(CountDetails).counts or {"": Count(rows=state.row_count)}
    return CountDetails(counts={name: count.after(0, removed * (name == suffix)) for name, count in counts.items()})


def _commit(run: Run, result: PurgeResult) -> PurgeResult:
    with transaction([run]):
        return _record(run, result, None)


def _record(run: Run, result: PurgeResult, cutoff: datetime | None) -> PurgeResult:
    state, purged = run.state, result.purged_rows
    until = max(filter(None, (cutoff, state.load(PurgeDetails).purged_until)), default=None)
    return run.record(
        replace(result, status="SUCCESS" if purged else "NOTHING_TO_PURGE", watermark=state.watermark),
        row_count=state.row_count - purged,
        details=[_less(state, "", purged), PurgeDetails(purged_until=until)] if purged else [],
        window=(None, cutoff),
    )
