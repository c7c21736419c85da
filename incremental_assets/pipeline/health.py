"""How a table stands, whatever the last run happened to do, and which findings fail a job."""

from dataclasses import dataclass, replace

from incremental_assets.bronze.rejects import Rejects
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.results import BronzeResult, Result, SilverResult
from incremental_assets.silver.inspection import inspect
from incremental_assets.state.last_run import LastRun
from incremental_assets.state.protocol import perform
from incremental_assets.state.run import Run
from incremental_assets.state.session import Session

MUCH_RETAINED_LOG = 1 << 30  # bytes
RETAINED_LOG_REMEDY = (
    "Run more often, mend any table that fails, and end the source's oldest transaction. If the pipeline is no longer "
    "needed, run `incremental-assets detach`."
)


@dataclass(frozen=True)
class Health:
    """A result of the table's last run that committed, and the error of a later one."""

    result: Result
    error: str | None = None


def look(session: Session, key: TableKey, thorough: bool = False) -> Health:
    """Read how a table stands. If `thorough`, all of a Silver's rows are checked afresh, which its state notes."""
    run = Run(session, key, Options(dry_run=True))
    attempts: list[Result] = []
    perform([run], lambda: attempts.append(_read(run, thorough=thorough)))
    return Health(attempts[-1], run.state.last_error)


def _read(run: Run, *, thorough: bool) -> Result:
    result: Result
    if run.key.layer == "silver":
        result = inspect(run, run.session.declaration.silver[run.key.name], thorough=thorough)
    else:
        last = run.state.load(LastRun).result(BronzeResult)
        # The last run's rejects are stored already, and must not count as new ones too.
        with_open_rejects = Rejects(run).report(replace(last, rejected_rows=0))
        result = replace(with_open_rejects, rejected_rows=last.rejected_rows)
    fields = run.db.find(run.table) or {}
    return replace(
        result,
        table_name=run.table.label,
        row_count=run.state.row_count,
        watermark=run.state.watermark,
        data_version=run.state.data_version or "",
        columns={name: str(field.type) for name, field in fields.items()},
    )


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
            f"{result.duplicate_keys} keys are held more than once. Stop whatever else writes to this table, and "
            "rebuild it."
        )
    if result.invalid_history_keys:
        found["valid_history"] = (
            f"{result.invalid_history_keys} keys have versions that overlap, or an open version that is not their row. "
            "Stop whatever else writes to this table or its history, and rebuild it."
        )
    return found
