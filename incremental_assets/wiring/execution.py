"""Running tables inside a Dagster step: its log, its cancellation and its failure."""

import logging
from collections.abc import Collection, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TypeVar

import dagster as dg

from incremental_assets.core.errors import IncrementalError, lines_by_table
from incremental_assets.core.keys import TableKey
from incremental_assets.core.log import log as package_log
from incremental_assets.core.options import Options
from incremental_assets.core.redaction import message_of
from incremental_assets.core.results import Result
from incremental_assets.core.signals import INTERRUPTED, on_interrupt
from incremental_assets.pipeline.privacy import publishable
from incremental_assets.pipeline.selection import Outcome, run_tables
from incremental_assets.state.session import Session
from incremental_assets.wiring import markdown
from incremental_assets.wiring.naming import Naming
from incremental_assets.wiring.resource import WarehouseResource

T = TypeVar("T")
StepContext = dg.OpExecutionContext | dg.AssetExecutionContext | dg.AssetCheckExecutionContext


@contextmanager
def open_session(naming: Naming, context: StepContext) -> Iterator[Session]:
    """Open a session on the step's warehouse, which writes to the run's log."""
    warehouse: WarehouseResource = getattr(context.resources, naming.resource)
    try:
        with warehouse.session(f"Dagster run {context.run.run_id}", _run_log(context.log)) as session:
            yield session
    except KeyboardInterrupt as interrupt:
        raise dg.DagsterExecutionInterruptedError from interrupt


def outcomes(session: Session, keys: Collection[TableKey], options: Options) -> Generator[Outcome, None, None]:
    """Yield each table's error, or its result as Dagster may store it. Close it on the way out."""
    in_order = [key for key in session.declaration.tables if key in keys]
    with closing(run_tables(session, in_order, options)) as running:
        for key, outcome in _interruptible(running):
            yield key, outcome if isinstance(outcome, Exception) else publishable(session.declaration, key, outcome)


def results(
    naming: Naming, context: StepContext, keys: Collection[TableKey], *, options: Options
) -> Generator[tuple[TableKey, Result], None, None]:
    """Yield the results of `outcomes` on a session of its own. Fail only after all the tables that can finish have."""
    errors: dict[TableKey, Exception] = {}
    with open_session(naming, context) as session, closing(outcomes(session, keys, options)) as running:
        for key, outcome in running:
            if isinstance(outcome, Exception):
                errors[key] = outcome
            else:
                yield key, outcome
    fail_for(errors)


def fail_for(errors: Mapping[TableKey, Exception]) -> None:
    """Fail the step if there are any errors, with a line for each table."""
    if not errors:
        return
    # Our own errors say it all. Only one that nobody foresaw needs its traceback, without any value that it quotes.
    unforeseen = [error for error in errors.values() if not isinstance(error, IncrementalError)]
    cause = None
    if unforeseen:
        cause = RuntimeError(message_of(unforeseen[0])).with_traceback(unforeseen[0].__traceback__)
    messages = {key: message_of(error) for key, error in errors.items()}
    raise failure("\n".join(lines_by_table(messages))) from cause


def failure(description: str) -> dg.Failure:
    """Return a failure that no retry policy repeats: transient errors have been retried already."""
    return dg.Failure(markdown.plain(description), allow_retries=False)


def _interruptible(items: Iterator[T]) -> Iterator[T]:
    """Turn Dagster's interrupt into KeyboardInterrupt, the only one on which a driver cancels its statement."""

    def interrupt() -> None:
        raise KeyboardInterrupt(INTERRUPTED)

    while True:
        with on_interrupt(interrupt):  # anew each time, since Dagster changes the handlers whenever we yield
            item = next(items, None)
        if item is None:
            return
        yield item


class _Forwarder(logging.Handler):
    """Passes each record on to another logger."""

    def __init__(self, target: logging.Logger) -> None:
        super().__init__(logging.INFO)
        self._target = target

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._target.log(record.levelno, markdown.plain(record.getMessage()))
        except Exception:  # a log that cannot be written must not undo a load
            self.handleError(record)


def _run_log(target: logging.Logger) -> logging.Logger:
    """Return a logger of this run's own, which writes to the run's log and on to the handlers of the package's."""
    logger = logging.Logger(package_log.name, logging.INFO)
    logger.parent = package_log
    logger.addHandler(_Forwarder(target))
    return logger
