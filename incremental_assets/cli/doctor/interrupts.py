"""Ending a check that hangs or is told to stop, as Ctrl-C does. The drivers then cancel their statement."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

_AGAIN_SECONDS = 10.0  # since cancelling a statement can hang as the statement did


class Overdue(Exception):
    """A block ran past its deadline."""


def terminating_interrupts() -> AbstractContextManager[bool]:
    """Take SIGTERM for Ctrl-C, so that the scratch objects are removed after either."""
    return _interrupting("SIGTERM")


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Raise Overdue if the block takes longer. Windows has no such timer, so there it is left to finish."""
    rang = threading.Event()
    with _interrupting("SIGALRM", rang.set) as possible:
        try:
            if possible:
                signal.setitimer(signal.ITIMER_REAL, seconds, _AGAIN_SECONDS)
            yield
        except (KeyboardInterrupt, Exception):  # a driver may raise its own error in place of the interrupt
            if rang.is_set():
                raise Overdue(f"It did not finish within {seconds:g} seconds.") from None
            raise
        finally:
            if possible:
                signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def _interrupting(name: str, notice: Callable[[], None] = lambda: None) -> Iterator[bool]:
    """Make a signal raise KeyboardInterrupt. Yields whether this platform and this thread can."""

    def interrupt(*_: object) -> None:
        notice()
        raise KeyboardInterrupt

    if not hasattr(signal, name) or threading.current_thread() is not threading.main_thread():
        yield False
        return
    before = signal.signal(getattr(signal, name), interrupt)
    try:
        yield True
    finally:
        signal.signal(getattr(signal, name), before)
