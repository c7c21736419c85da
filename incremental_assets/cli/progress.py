"""Showing how far a run has come: as bars on a terminal, and as plain lines anywhere else."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Column

from incremental_assets.core.keys import TableKey


class Display(logging.Handler):
    """Takes a run's log. Each table that has reported and not yet finished has a bar below that of all."""

    def __init__(self, bars: Progress, tables: int) -> None:
        super().__init__()
        self._bars, self._all, self._tasks = bars, bars.add_task("tables", total=tables), dict[str, TaskID]()
        self._finished = set[str]()
        self.log = logging.Logger("incremental_assets", logging.INFO)
        self.log.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        text, is_warning = record.getMessage(), record.levelno >= logging.WARNING
        key = text.partition(":")[0]
        if is_warning or self._bars.disable or key in self._finished or "/" not in key:
            self._bars.console.print(f"{'warning: ' * is_warning}{text}")
            return
        if key not in self._tasks:
            self._tasks[key] = self._bars.add_task(key, total=None)
        part = re.search(r"(?:part|chunk) (\d+) of (\d+)", text)
        done, total = map(int, part.groups()) if part else (None, None)
        self._bars.update(self._tasks[key], description=text, completed=done, total=total)

    def finish(self, key: TableKey) -> None:
        """Take a table's bar away."""
        self._finished.add(str(key))
        self._bars.update(self._all, completed=len(self._finished))
        if (task := self._tasks.pop(str(key), None)) is not None:
            self._bars.remove_task(task)


@contextmanager
def shown(tables: int) -> Iterator[Display]:
    """A display on standard error, which leaves no bar behind."""
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    text = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
    columns = BarColumn(24), MofNCompleteColumn(), TimeElapsedColumn(), text
    with Progress(*columns, console=console, transient=True, expand=True, disable=not console.is_terminal) as bars:
        yield Display(bars, tables)
