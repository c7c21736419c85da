"""Tables that commit together: the Bronze tables that follow one log, and the Silver tables that read those.

Running any table of a group runs the others too, since no reader may see a part of a source's transaction. One that
fails is left behind, and the others go on without it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from incremental_assets.bronze import loader
from incremental_assets.bronze.table import Preview
from incremental_assets.core.errors import IncrementalError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.results import Result
from incremental_assets.declaration import Declaration
from incremental_assets.pipeline import table
from incremental_assets.pipeline.work import Work
from incremental_assets.silver import merge
from incremental_assets.sources import source_of
from incremental_assets.state.last_run import LastFailure
from incremental_assets.state.model import State
from incremental_assets.state.protocol import blaming, leaving_behind, perform, retrying
from incremental_assets.state.run import Run
from incremental_assets.state.session import Session

Outcomes = dict[TableKey, Result | Exception]
Commits = defaultdict[TableKey, list[Result]]  # what each table has committed, and nobody has been told of
_MERGE_TRIES = 5


class _Overtaken(IncrementalError):
    """Another run has loaded Bronze while the Silvers were being judged, so they may have seen different loads."""


def groups(declaration: Declaration) -> dict[TableKey, Sequence[TableKey]]:
    """Return the group of each table that has one."""
    sharing: dict[str, list[TableKey]] = {}
    for name in declaration.bronze:
        source = source_of(declaration, name)
        if source.shared_log:
            sharing.setdefault(source.shared_log, []).append(source.key)

    found: dict[TableKey, Sequence[TableKey]] = {}
    for bronzes in sharing.values():
        silvers = {key for bronze in bronzes for key in declaration.with_readers(bronze.name)[1:]}
        silvers |= {other for key in silvers for other in found.get(key, ())}  # one that reads two logs joins them
        found |= dict.fromkeys(bronzes, bronzes)
        found |= dict.fromkeys(silvers, tuple(key for key in declaration.tables if key in silvers))
    return found


def run_group(
    session: Session,
    group: Sequence[TableKey],
    selected: Mapping[TableKey, Options],
    *,
    previews: dict[TableKey, Preview],
    commits: Commits,
) -> Outcomes:
    """Run the `selected` tables of a group with their options, and the others with the usual ones.

    Return the outcomes of all that ran. A dry run, which holds up nothing, runs only those that are selected.
    """
    if group[0].layer == "bronze":
        return _load(session, group, selected, previews=previews, commits=commits)
    for _ in range(_MERGE_TRIES):
        outcomes = _merge(session, group, selected, previews=previews)
        if not any(isinstance(outcome, _Overtaken) for outcome in outcomes.values()):
            break
    return outcomes


def _runs(
    session: Session, others: Sequence[TableKey], selected: Mapping[TableKey, Options], *, work: Work
) -> list[Run]:
    """Return the runs of the selected tables and of some others. Those that failed last time come first."""
    given = next(iter(selected.values()))
    wanted = dict(selected)
    for key in others:
        # The sensor asks for such a table itself, at growing intervals.
        is_resting = given.is_polled and _is_left_behind(work.state(key))
        if not (key in selected or given.dry_run or is_resting):
            wanted[key] = Options(unsettled=given.unsettled)
    # Each failure makes the others start again, so it should come early.
    in_order = sorted(wanted, key=lambda key: not _is_left_behind(work.state(key)))
    return [Run(session, key, wanted[key]) for key in in_order]


def _is_left_behind(state: State) -> bool:
    return state.last_error is not None and state.load(LastFailure).left_behind


def _load(
    session: Session,
    group: Sequence[TableKey],
    selected: Mapping[TableKey, Options],
    *,
    previews: dict[TableKey, Preview],
    commits: Commits,
) -> Outcomes:
    retry = retrying(session, list(selected), may_reconnect=not previews)
    runs: list[Run] = retry(lambda: _runs(session, group, selected, work=Work(session, session.store.states())))
    for run in runs:
        run.results = commits[run.key]
    common_error = None
    try:
        source = source_of(session.declaration, group[0].name)
        previews.update(table.load(source, runs, may_reconnect=not previews, apart=True))
    except Exception as error:
        common_error = error

    return {run.key: run.failure or common_error or loader.total(run.results) for run in runs}


def _merge(
    session: Session, group: Sequence[TableKey], selected: Mapping[TableKey, Options], *, previews: table.Previews
) -> Outcomes:
    declaration = session.declaration
    bronzes = {bronze for key in group for bronze in declaration.upstream(key)}
    logged = [source for source in (source_of(declaration, key.name) for key in bronzes) if source.shared_log]

    def look() -> tuple[Work, list[Run]]:
        work = Work(session, session.store.states())
        behind = [
            key
            for key in group
            if key not in selected
            and any(work.of_silver(key, each, token=None) for each in logged if each.key in declaration.upstream(key))
        ]
        return work, _runs(session, behind, selected, work=work)

    before, runs = retrying(session, list(selected), may_reconnect=not previews)(look)

    def merge_together(going: Sequence[Run]) -> None:
        prepared = []
        for run in going:
            with blaming(run):
                prepared.append(table.prepare_merge(run, previews))
        after = Work(session, session.store.states())
        if any(after.state(each.key).last_written_at != before.state(each.key).last_written_at for each in logged):
            raise _Overtaken("Another run kept loading its Bronze. That run merges it too.")
        merge.commit(prepared)

    try:
        perform(runs, leaving_behind(runs, merge_together), may_reconnect=not previews)
    except Exception as error:
        return {run.key: run.failure or error for run in runs}
    return {run.key: run.failure or run.results[-1] for run in runs}
