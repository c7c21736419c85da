"""`incremental-assets run --follow`: run whatever is due, until a signal ends it."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, redirect_stdout, suppress
from datetime import UTC, datetime

from incremental_assets.cli.remedies import as_flags
from incremental_assets.core.errors import lines_by_table
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.redaction import message_of
from incremental_assets.core.results import Result
from incremental_assets.core.signals import INTERRUPTED
from incremental_assets.pipeline import Pipeline, health, summary
from incremental_assets.pipeline.selection import run_tables
from incremental_assets.sensing.following import PAUSE, Following, NextRun
from incremental_assets.state.session import Session

_CALLER = "incremental-assets run --follow"
_GRACE = 10.0  # seconds that the run in hand has to finish, after a signal


def follow(pipeline: Pipeline, keys: Sequence[TableKey]) -> int:
    """Run some tables, and then each of them whenever it is due. Print a line for each change and each failure."""
    log = logging.Logger("incremental_assets", logging.WARNING)
    log.addHandler(_Warnings())
    with suppress(KeyboardInterrupt), _stopped_by_signal() as stopping, Session(pipeline, _CALLER, log=log) as session:
        following = Following(session, pipeline, keys)
        due = NextRun(keys, Options())
        while not stopping:
            if due.keys:
                following.note(*_run(session, due))
            session.rest()
            time.sleep(PAUSE)
            due = following.next_run()
    return 0


def _run(session: Session, due: NextRun) -> tuple[dict[TableKey, Result], list[TableKey]]:
    """Run some tables, and return the results and the tables that failed."""
    results: dict[TableKey, Result] = {}
    errors = {}
    standard_output = sys.stdout
    # A Python source may print.
    with redirect_stdout(sys.stderr), closing(run_tables(session, due.keys, due.options)) as outcomes:
        for key, outcome in outcomes:
            if isinstance(outcome, Exception):
                errors[key] = message_of(outcome)
                continue
            results.setdefault(key, outcome)  # a purge comes second
            for error in health.errors(outcome).values():
                print(_stamped(f"{key}: {error}"), file=sys.stderr)
            if outcome.status in ("SUCCESS", "INCOMPLETE"):
                print(_stamped(summary.headline(key, outcome)), file=standard_output, flush=True)
    for line in lines_by_table(errors):
        print(_stamped(line), file=sys.stderr)
    return results, list(errors)


def _stamped(line: str) -> str:
    return f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} {as_flags(line)}"


class _Warnings(logging.Handler):
    """Prints each warning, but a standing one only once an hour, since every run repeats it."""

    def __init__(self) -> None:
        super().__init__()
        self._hour = 0
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if self._hour != record.created // 3600:
            self._hour = int(record.created // 3600)
            self._printed.clear()
        if record.getMessage() not in self._printed:
            self._printed.add(record.getMessage())
            print(_stamped(f"warning: {record.getMessage()}"), file=sys.stderr)


@contextmanager
def _stopped_by_signal() -> Iterator[list[int]]:
    """Give a list of the signals that have come. A second one, or the end of the grace, interrupts the run in hand."""
    signals: list[int] = []
    impatience = threading.Timer(_GRACE, os.kill, [os.getpid(), signal.SIGTERM])

    def handle(number: int, _: object) -> None:
        signals.append(number)
        if len(signals) > 1:
            raise KeyboardInterrupt(INTERRUPTED)
        impatience.start()

    previous = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield signals
    finally:
        impatience.cancel()
        for number, handler in previous.items():
            signal.signal(number, handler)
