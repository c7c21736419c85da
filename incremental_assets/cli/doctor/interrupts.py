"""Ending a check that hangs, or that is told to stop. Both raise KeyboardInterrupt, on which drivers cancel."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_AGAIN_SECONDS = 10.0  # since cancelling a statement can hang as the statement did


class Overdue(Exception):
    """A block ran past its deadline."""


@contextmanager
def interruptible(*, postpone: bool = False) -> Iterator[None]:
    """End a block with KeyboardInterrupt after Ctrl-C or SIGTERM, even if a driver turns that into its own error.

    With `postpone` the first waits for the block's end, since a connection that is cut off may keep its locks.
    """
    received = 0

    def handle() -> None:
        nonlocal received
        received += 1
        if received > 1 or not postpone:
            raise KeyboardInterrupt
        print("Stopping after this check. Another Ctrl-C stops it at once.", file=sys.stderr)

    try:
        with _handling(["SIGINT", "SIGTERM"], handle):
            yield
    finally:
        if received:
            raise KeyboardInterrupt


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Raise Overdue if the block takes longer. Windows has no such timer, so there it is left to finish."""
    overdue = False

    def handle() -> None:
        nonlocal overdue
        overdue = True
        raise KeyboardInterrupt

    try:
        with _handling(["SIGALRM"], handle) as has_timer, ExitStack() as timer:
            if has_timer:
                timer.callback(signal.setitimer, signal.ITIMER_REAL, 0)
                signal.setitimer(signal.ITIMER_REAL, seconds, _AGAIN_SECONDS)
            yield
    except (KeyboardInterrupt, Exception):
        if overdue:
            raise Overdue(f"It did not finish within {seconds:g} seconds.") from None
        raise


@contextmanager
def _handling(names: list[str], handle: Callable[[], None]) -> Iterator[bool]:
    """Call `handle` on these signals. Yield whether this platform and this thread can."""
    numbers = []
    if threading.current_thread() is threading.main_thread():
        numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    with ExitStack() as restoring:
        for number in numbers:
            previous = signal.signal(number, lambda *_: handle())
            restoring.callback(signal.signal, number, previous)
        yield bool(numbers)
