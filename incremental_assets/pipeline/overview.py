"""All the tables on one page, the worst first: what the command `status` and the job `status` show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from incremental_assets.core.errors import lines_by_table
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import Result
from incremental_assets.core.wording import duration
from incremental_assets.pipeline import health
from incremental_assets.pipeline.work import Work
from incremental_assets.state.model import State
from incremental_assets.state.session import Session
from incremental_assets.state.tables import COUNTS, RUNS

HEADER = ("TABLE", "STATUS", "LAG", "SYNCED UNTIL (UTC)", "ROWS", "OPEN REJECTS", "WATERMARK (UTC)", "LAST COMMIT")
_NUMBERS = ("LAG", "ROWS", "OPEN REJECTS")
_WORST_FIRST = ("FAILED", "OVERDUE")


@dataclass(frozen=True, kw_only=True)
class TableStatus:
    """How one table stands."""

    key: TableKey
    state: State
    result: Result  # as `health.standing` gives it
    is_overdue: bool
    last_counts: dict[str, int]  # of its last run that committed

    @property
    def status(self) -> str:
        """FAILED, even while a run tries again; OVERDUE past its `freshness`; or else that of its state."""
        if self.result.error:
            return "FAILED"
        return "OVERDUE" if self.is_overdue else self.state.status

    def cells(self) -> list[str]:
        """Return its row under HEADER."""
        result = self.result
        return [
            str(self.key),
            self.status,
            duration(result.lag_seconds) if result.synced_until else "-",
            _time(result.synced_until),
            f"{result.row_count:,}",
            f"{result.open_rejects:,}",
            _time(result.watermark),
            _last_commit(self.last_counts),
        ]


def read(session: Session) -> list[TableStatus]:
    """Return how each table stands, in the order of the declaration."""
    states = session.store.states()
    now = next((state.read_at for state in states.values()), datetime.now(UTC))
    work = Work(session, states)
    counts_by_batch = _last_counts(session)
    tables = []
    for key in session.declaration.tables:
        result = health.standing(session, work, key, now=now)
        table = TableStatus(
            key=key,
            state=work.state(key),
            result=result,
            is_overdue=health.is_overdue(session.declaration, key, result),
            last_counts=counts_by_batch.get(work.state(key).batch_id, {}),
        )
        tables.append(table)
    return tables


def worst_first(tables: Sequence[TableStatus]) -> list[TableStatus]:
    """Return the failed tables, the overdue ones, and the others. Each of these come by their lag, in minutes."""

    def badness(table: TableStatus) -> tuple[int, float]:
        rank = _WORST_FIRST.index(table.status) if table.status in _WORST_FIRST else len(_WORST_FIRST)
        minutes = table.result.lag_seconds // 60 if table.result.synced_until else math.inf
        return rank, -minutes

    return sorted(tables, key=badness)


def notes(tables: Sequence[TableStatus]) -> list[str]:
    """Return who holds a table, and why one has failed."""
    held = {table.key: f"claimed by {table.state.owner}" for table in tables if table.state.owner}
    failed = {table.key: table.result.error for table in tables if table.result.error}
    return [*lines_by_table(failed), *lines_by_table(held)]


def text(tables: Sequence[TableStatus]) -> str:
    """Return the page as plain text, with aligned columns."""
    rows = [HEADER, *(table.cells() for table in tables)]
    columns = []
    for cells in zip(*rows, strict=True):
        align = str.rjust if cells[0] in _NUMBERS else str.ljust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    return "\n\n".join(["\n".join(lines), *notes(tables)])


def _time(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}" if time else "-"


def _last_commit(counts: dict[str, int]) -> str:
    if not counts:
        return "none yet"
    shown = [name for name in COUNTS if counts.get(name) and name not in ("loaded_files", "rows_read")]
    return ", ".join(f"{counts[name]:,} {name.removesuffix('_rows')}" for name in shown) or "nothing new"


def _last_counts(session: Session) -> dict[str | None, dict[str, int]]:
    """Return the counts of each table's last run, under the id of each of its commits, which share their start."""
    store = session.store
    batch_id = session.db.dialect.quote("batch_id")
    started_at = session.db.dialect.quote("started_at")
    starts = f"SELECT {started_at} FROM {store.runs} WHERE {batch_id} IN (SELECT {batch_id} FROM {store.job_state})"
    by_run: dict[tuple[str, datetime], dict[str, int]] = {}
    by_batch = {}
    for commit in store.read(store.runs, RUNS, f"{started_at} IN ({starts})"):
        counts = by_run.setdefault((commit["table_name"], commit["started_at"]), {})
        for name in COUNTS:
            if commit[name] is not None:
                counts[name] = counts.get(name, 0) + commit[name]
        by_batch[commit["batch_id"]] = counts
    return by_batch
