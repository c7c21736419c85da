"""Acting on SIGINT and SIGTERM without taking them from their handlers."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

INTERRUPTED = "The run was interrupted."


@contextmanager
def on_interrupt(act: Callable[[], object]) -> Iterator[None]:
    """Call `act` when the handler of SIGINT or SIGTERM raises, before that exception goes on."""
    handlers: dict[int, Callable[[int, FrameType | None], object]] = {}
    if threading.current_thread() is threading.main_thread():  # no other may set a handler
        for number in (signal.SIGINT, signal.SIGTERM):
            handler = signal.getsignal(number)
            if callable(handler):
                handlers[number] = handler

    def handle(number: int, frame: FrameType | None) -> None:
        try:
            handlers[number](number, frame)
        except BaseException:
            act()
            raise

    try:
        for handled in handlers:
            signal.signal(handled, handle)
        yield
    finally:
        for handled, original in handlers.items():
            signal.signal(handled, original)
