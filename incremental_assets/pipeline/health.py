"""How a table stands, whatever the last run happened to do, and which findings fail a job."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from incremental_assets.bronze.rejects import RejectDetails, Rejects
from incremental_assets.core.errors import MissingObject
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.results import BronzeResult, Result, SilverResult
from incremental_assets.core.wording import count
from incremental_assets.declaration import Declaration
from incremental_assets.pipeline.work import Work
from incremental_assets.silver import inspection
from incremental_assets.sources import source_of
from incremental_assets.state.last_run import LastComparison, LastRun
from incremental_assets.state.model import State, lag_seconds, synced_until_of_all
from incremental_assets.state.protocol import perform, retrying
from incremental_assets.state.run import Run
from incremental_assets.state.session import Session

MUCH_RETAINED_LOG = 1 << 30  # bytes
RETAINED_LOG_REMEDY = (
    "Run more often, mend any table that fails, and end the source's oldest transaction. If the pipeline is no longer "
    "needed, run `incremental-assets detach`."
)


def standing(session: Session, work: Work, key: TableKey, *, now: datetime) -> Result:
    """Return how a table stands by the states alone: its last run that committed, and the error of a later one."""
    state = work.state(key)
    result: Result
    if key.layer == "silver":
        result = inspection.remembered(session.declaration.silver[key.name], state)
    else:
        result = _remembered_load(state)
    return _with_state(session, work, key, result=result, now=now)


def standings(session: Session, keys: Iterable[TableKey]) -> dict[TableKey, Result]:
    """Read how some tables and their sources stand, as `standing` has it."""
    related = list(dict.fromkeys(each for key in keys for each in (*session.declaration.upstream(key), key)))

    def read() -> dict[TableKey, Result]:
        states = session.store.states_of([session.table(key) for key in related])
        work = Work.of(session, dict(zip(related, states, strict=True)))
        return {key: standing(session, work, key, now=states[0].read_at) for key in related}

    return retrying(session, related)(read) if related else {}


def look(session: Session, key: TableKey, thorough: bool = False) -> Result:
    """Read how a table stands, with its columns and samples of its open rejects.

    If `thorough`, all of a Silver's rows are checked afresh, which its state notes.
    """
    run = Run(session, key, Options(dry_run=True))
    attempts: list[Result] = []
    perform([run], lambda: attempts.append(_read(run, thorough=thorough)))
    return attempts[-1]


def _read(run: Run, *, thorough: bool) -> Result:
    session = run.session
    result: Result
    if run.key.layer == "silver":
        result = inspection.inspect(run, session.declaration.silver[run.key.name], thorough=thorough)
    else:
        last = _remembered_load(run.state)
        # The last run's rejects are stored already, and must not count as new ones too.
        with_open_rejects = Rejects(run).report(replace(last, rejected_rows=0))
        result = replace(with_open_rejects, rejected_rows=last.rejected_rows)
    fields = run.db.find(run.table) or {}
    result = replace(result, columns={name: str(field.type) for name, field in fields.items()})
    states = dict(zip(session.declaration.upstream(run.key), run.source_states, strict=True)) | {run.key: run.state}
    return _with_state(session, Work.of(session, states), run.key, result=result, now=run.now())


def _remembered_load(state: State) -> BronzeResult:
    return replace(
        state.load(LastRun).result(BronzeResult),
        open_rejects=state.load(RejectDetails).open_rejects or 0,
        differences=state.load(LastComparison).differences,
    )


def _with_state(session: Session, work: Work, key: TableKey, *, result: Result, now: datetime) -> Result:
    state = work.state(key)
    synced_until = _synced_until(session.declaration, work, key)
    return replace(
        result,
        table_name=session.table(key).label,
        row_count=state.row_count,
        watermark=state.watermark,
        data_version=state.data_version or "",
        error=state.last_error,
        synced_until=synced_until,
        lag_seconds=lag_seconds(synced_until, now=now),
    )


def _synced_until(declaration: Declaration, work: Work, key: TableKey) -> datetime | None:
    """Return up to when a table agrees with its source. A Silver with nothing to merge is as far as its sources."""
    state = work.state(key)
    sources = {source: work.state(source) for source in declaration.upstream(key)}
    of_sources = synced_until_of_all(list(sources.values())) if sources else None
    if of_sources and state.data_version and (state.synced_until is None or of_sources > state.synced_until):
        with suppress(MissingObject):  # a Bronze that someone has dropped
            tokens = {source_of(declaration, source.name): each.data_version for source, each in sources.items()}
            if not any(work.of_silver(key, source, token=token) for source, token in tokens.items()):
                return of_sources
    return state.synced_until


def is_overdue(declaration: Declaration, key: TableKey, result: Result) -> bool:
    """Return whether a table is further behind its source than its `freshness` allows."""
    freshness = declaration.table(key).freshness
    if freshness is None:
        return False
    return result.synced_until is None or result.lag_seconds > freshness.total_seconds()


def retained_log(retained_bytes: int) -> str:
    """Return a sentence on how much log a source keeps."""
    return f"The source keeps {retained_bytes / 2**20:,.0f} MiB of its log for this warehouse."


def errors(result: Result) -> dict[str, str]:
    """Return what fails the job though the table's run has committed, with its remedy, by the check that finds it."""
    if not isinstance(result, SilverResult):
        return {}
    found = {}
    if result.too_many_rejects:
        commonest = max(result.reject_reasons, key=lambda reason: result.reject_reasons[reason])
        found["rejected_rows"] = (
            f"{result.rejected_rows} of {result.rows_read} rows were rejected, which is past `max_reject_ratio`, most "
            f"for {commonest}. The other rows are merged. Have them sent again, or correct the declaration, which "
            "the next run applies to them."
        )
    if result.duplicate_keys:
        found["unique_keys"] = (
            f"It holds {count(result.duplicate_keys, 'key')} more than once. Stop whatever else writes to this table, "
            "and rebuild it."
        )
    if result.invalid_history_keys:
        found["valid_history"] = (
            f"For {count(result.invalid_history_keys, 'key')}, versions overlap, or the open one is not the row in "
            "this table. Stop whatever else writes to this table or its history, and rebuild it."
        )
    return found
