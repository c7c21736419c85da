"""Showing how far a run has come: as bars on a terminal, and as plain lines anywhere else.

A run reports through its log. A record with the attribute `progress` moves its table's bar, and any other is printed.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bars
from rich.table import Column

from incremental_assets.cli.remedies import as_flags
from incremental_assets.core.keys import TableKey
from incremental_assets.core.log import Progress


class Display(logging.Handler):
    """Shows what is written to its `log`. Each table that has reported and not finished has a bar below that of all."""

    def __init__(self, bars: Bars, tables: int) -> None:
        super().__init__()
        self._bars = bars
        self._overall_bar = bars.add_task("tables", total=tables)
        self._table_bars: dict[TableKey, TaskID] = {}
        self._finished: set[TableKey] = set()
        self.log = logging.Logger("incremental_assets", logging.INFO)
        self.log.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        text = as_flags(record.getMessage())
        progress: Progress | None = getattr(record, "progress", None)
        if record.levelno >= logging.WARNING:
            self._bars.console.print(f"warning: {text}")
        elif progress is None or self._bars.disable or progress.key in self._finished:
            self._bars.console.print(text)
        else:
            self._move_bar(progress, text)

    def finish(self, key: TableKey) -> None:
        """Count a table as finished, and take its bar away."""
        self._finished.add(key)
        self._bars.update(self._overall_bar, completed=len(self._finished))
        if key in self._table_bars:
            self._bars.remove_task(self._table_bars.pop(key))

    def _move_bar(self, progress: Progress, text: str) -> None:
        if progress.key not in self._table_bars:
            self._table_bars[progress.key] = self._bars.add_task(text, total=None)
        bar = self._table_bars[progress.key]
        self._bars.update(bar, description=text, completed=progress.done, total=progress.total)


@contextmanager
def shown(tables: int) -> Iterator[Display]:
    """Open a display for so many tables on standard error. It leaves no bar behind."""
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    text = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
    columns = [BarColumn(24), MofNCompleteColumn(), TimeElapsedColumn(), text]
    with Bars(*columns, console=console, transient=True, expand=True, disable=not console.is_terminal) as bars:
        yield Display(bars, tables)
