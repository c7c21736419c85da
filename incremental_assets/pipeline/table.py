"""Running one table. `groups` runs those that commit together, with the same steps."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from incremental_assets.bronze import loader
from incremental_assets.bronze.loader import Loader
from incremental_assets.bronze.table import Preview
from incremental_assets.core.errors import ConfirmationNeeded, DeclarationError, RefusedRows
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.results import BronzeResult, Result
from incremental_assets.pipeline import inputs, late_rows, protecting
from incremental_assets.pipeline.clashes import find_clash
from incremental_assets.pipeline.matching import MATCHING
from incremental_assets.pipeline.retention import purge
from incremental_assets.silver import merge
from incremental_assets.silver.needs import needs
from incremental_assets.sources import Source, source_of
from incremental_assets.sources.base import ReadContext
from incremental_assets.sources.polling import has_come_round
from incremental_assets.sources.traits import ChangeTracker
from incremental_assets.sql.dialect import NAME_PART
from incremental_assets.state.protocol import blaming, leaving_behind, perform
from incremental_assets.state.run import Run
from incremental_assets.state.session import Session

Previews = Mapping[TableKey, Preview]


def run_table(
    session: Session,
    key: TableKey,
    options: Options,
    *,
    previews: Previews | None = None,
    commits: list[Result] | None = None,
) -> tuple[Result, Preview | None]:
    """Load, compare, purge or merge one table. It shares nothing with another table's run on another session.

    A dry run of Bronze also returns the rows that it would have added, for a Silver's `previews`. The result of
    each commit is added to `commits`, which so has them even if the run then fails.
    """
    run = Run(session, key, options, results=commits)
    may_reconnect = not previews  # which would lose them
    if key.layer == "silver":
        perform([run], lambda: merge.commit([prepare_merge(run, previews)]), may_reconnect=may_reconnect)
        return run.results[-1], None

    source = source_of(session.declaration, key.name)
    tracker = source.change_tracker
    if options.mode == "retention":
        perform([run], lambda: purge(run, source), may_reconnect=may_reconnect)
        return run.results[-1], None
    if options.mode == "reconcile" and tracker:
        return _look_for_late_rows(run, tracker), None
    try:
        previewed = load(source, [run], may_reconnect=may_reconnect)
    except ConfirmationNeeded as stop:
        if not run.results:
            raise
        # The Silvers take what was committed before it.
        return replace(loader.total(run.results), stops=(str(stop),), error=str(stop)), None

    result = loader.total(run.results)
    if tracker and source.is_compared and options.mode == "incremental" and not options.dry_run:
        result = _compare_if_due(run, source, tracker, observed=result)
    return result, previewed.get(key)


def observe(session: Session, source: Source) -> BronzeResult:
    """Record how a table stands that something else writes, and do nothing else that is due."""
    check_name(session, source.key)
    run = Run(session, source.key, Options())
    load(source, [run])
    return loader.total(run.results)


def _compare_if_due(run: Run, source: Source, tracker: ChangeTracker, *, observed: BronzeResult) -> BronzeResult:
    """Look for an observed table's late rows if its schedule has come round, so that its Silvers merge them next."""
    if not has_come_round(source.compare_schedule(), since=observed.compared_at, now=run.now()):
        return observed
    try:
        compared = _look_for_late_rows(Run(run.session, run.key, Options("reconcile")), tracker)
    except DeclarationError:  # of a Silver, whose own run reports it. The comparison stays due.
        return observed
    return replace(observed, compared_at=compared.compared_at, differences=compared.differences)


def _look_for_late_rows(run: Run, tracker: ChangeTracker) -> BronzeResult:
    perform([run], lambda: late_rows.compare(run, tracker))
    return loader.total(run.results)


def load(source: Source, runs: Sequence[Run], *, may_reconnect: bool = True, apart: bool = False) -> Previews:
    """Commit each batch that a source reads for some Bronze tables. Return what a dry run would have appended.

    With `apart`, a table that fails is left behind, with its error as its run's `failure`.
    """
    session = runs[0].session
    previews: dict[TableKey, Preview] = {}

    def attempt(going: Sequence[Run] = runs) -> None:
        writer = Loader(going, MATCHING)
        wanted = {}
        for run in going:
            with blaming(run):
                protecting.bring_in_line(run)
                wanted[run.key] = needs(session.declaration.readers(run.key.name), session.db.name)
        with closing(source.read(ReadContext(writer, wanted))) as batches:
            for batch in batches:
                try:
                    writer.commit(batch)
                except RefusedRows as refusal:
                    batch = batches.throw(refusal)  # the source may go on without those rows
                    writer.commit(batch)
        previews.update(writer.previews)

    perform(runs, leaving_behind(runs, attempt) if apart else attempt, may_reconnect=may_reconnect)
    return previews


def prepare_merge(run: Run, previews: Previews | None) -> merge.PreparedMerge:
    """Judge what is due for a run's Silver table."""
    session = run.session
    silver = session.declaration.silver[run.key.name]
    return merge.prepare(
        run, silver, inputs.of(session, run.key, previews), tables=inputs.named_in_sql(session, silver)
    )


def check_name(session: Session, key: TableKey) -> None:
    """Refuse a table that is another one too. Only a connection can tell which schema or database a name means."""
    named = session.declaration.table(key).named_table()
    if not named or len(re.findall(NAME_PART, named)) == 2:  # a schema and a table were checked as the pipeline loaded
        return
    clash = find_clash(session.db.dialect, session.declaration)
    if clash:
        raise DeclarationError(clash)
