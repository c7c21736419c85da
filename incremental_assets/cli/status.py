"""`incremental-assets status`: the state table as text."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from incremental_assets import example
from incremental_assets.core.errors import DeclarationError, LockError
from incremental_assets.declaration.yaml_file import own_file
from incremental_assets.pipeline import Pipeline, reports
from incremental_assets.state.session import Session
from incremental_assets.state.tables import COUNTS

_PATIENCE = timedelta(seconds=5)  # with a run that holds the whole warehouse, as one on DuckDB does
_HEADER = ("TABLE", "STATUS", "ROWS", "WATERMARK (UTC)", "FINISHED (UTC)", "LAST COMMIT")


def status(path: Path | None, environment: str | None = None) -> str:
    """A line for each table, and below them who holds a table and why one failed."""
    pipeline = find_pipeline(path, environment)
    try:
        with Session(pipeline, "status", min(pipeline.lock_timeout, _PATIENCE), only_reads=True) as session:
            frame = reports.status(session)
    except LockError as error:
        raise LockError(str(error).replace(", or raise `lock_timeout`", "")) from None
    states = frame.astype(object).where(frame.notna(), None).to_dict("records")
    notes = [note for state in states for note in _notes(state)]
    return "\n".join([*_table(list(map(_cells, states))), *notes])


def find_pipeline(path: Path | None, environment: str | None) -> Pipeline:
    """The pipeline in a file, or else the one that Dagster would load."""
    return Pipeline.from_yaml(path or own_file() or _installed_example(), environment)


def _installed_example() -> Path:
    if (path := example.FOLDER / "pipeline.yaml").exists():
        return path
    raise DeclarationError("There is no pipeline.yaml here. Name one, or write one with `incremental-assets init`.")


def _cells(state: dict[Any, Any]) -> list[str]:
    times = [f"{state[name]:%Y-%m-%d %H:%M:%S}" if state[name] else "-" for name in ("watermark", "last_finished_at")]
    shown = [name for name in COUNTS if state[name] and name not in ("loaded_files", "rows_read")]
    counts = ", ".join(f"{state[name]:,} {name.removesuffix('_rows')}" for name in shown)
    committed = any(state[name] is not None for name in COUNTS)
    summary = counts or ("nothing new" if committed else "none yet")
    return [state["asset"], state["status"], f"{state['row_count']:,}", *times, summary]


def _notes(state: dict[Any, Any]) -> Iterator[str]:
    if state["owner"]:
        yield f"\n{state['asset']} was claimed by {state['owner']}"
    if state["last_error"]:
        yield f"\n{state['asset']} failed: {state['last_error']}"


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(title, justify="right" if title == "ROWS" else "left") for title in _HEADER)
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    console = Console(width=10_000, color_system=None, markup=False, emoji=False)  # a line is never wrapped
    with console.capture() as printed:
        console.print(table)
    return [line.rstrip() for line in printed.get().splitlines()]
