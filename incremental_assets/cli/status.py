"""`incremental-assets status`: the state table as text."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from incremental_assets import example
from incremental_assets.core.errors import Held, LockError
from incremental_assets.pipeline import Pipeline, reports
from incremental_assets.state.session import Session
from incremental_assets.state.tables import COUNTS

_PATIENCE = timedelta(seconds=5)  # with a run that holds the whole warehouse, as one on DuckDB does
_HEADER = ("TABLE", "STATUS", "ROWS", "WATERMARK (UTC)", "FINISHED (UTC)", "LAST COMMIT")


def status(*, path: Path | None, environment: str | None) -> str:
    """Return a line for each table, and below them who holds a table and why one failed."""
    pipeline = find_pipeline(path, environment)
    lock_timeout = min(pipeline.lock_timeout, _PATIENCE)
    try:
        with Session(pipeline, "status", lock_timeout=lock_timeout, only_reads=True) as session:
            frame = reports.status(session)
    except Held as error:  # whose remedy does not apply, since this command never waits longer
        raise LockError(f"{error.cause}. Run again when it is done.") from None
    states = frame.astype(object).where(frame.notna(), None).to_dict("records")
    lines = _table([_cells(state) for state in states])
    for state in states:
        lines.extend(_notes(state))
    return "\n".join(lines)


def find_pipeline(path: Path | None, environment: str | None) -> Pipeline:
    """Load the pipeline in a file, or else the one that Dagster would load."""
    return Pipeline.from_yaml(path or example.default_pipeline(), environment)


def _cells(state: dict[Any, Any]) -> list[str]:
    return [
        state["asset"],
        state["status"],
        f"{state['row_count']:,}",
        _time(state["watermark"]),
        _time(state["last_finished_at"]),
        _last_commit(state),
    ]


def _time(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}" if time else "-"


def _last_commit(state: dict[Any, Any]) -> str:
    if all(state[name] is None for name in COUNTS):
        return "none yet"
    shown = [name for name in COUNTS if state[name] and name not in ("loaded_files", "rows_read")]
    if not shown:
        return "nothing new"
    return ", ".join(f"{state[name]:,} {name.removesuffix('_rows')}" for name in shown)


def _notes(state: dict[Any, Any]) -> Iterator[str]:
    if state["owner"]:
        yield f"\n{state['asset']} was claimed by {state['owner']}"
    if state["last_error"]:
        yield f"\n{state['asset']} failed: {state['last_error']}"


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the lines of a table with aligned columns."""
    # Imported here, so that the other commands do not pay for it.
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(title, justify="right" if title == "ROWS" else "left") for title in _HEADER]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    console = Console(width=10_000, color_system=None, markup=False, emoji=False)  # a line is never wrapped
    with console.capture() as printed:
        console.print(table)
    return [line.rstrip() for line in printed.get().splitlines()]
