"""Acting on SIGINT and SIGTERM without taking them from their handlers."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

INTERRUPTED = "The run was interrupted."


@contextmanager
def on_interrupt(act: Callable[[], object]) -> Iterator[None]:
    """Call `act` when the handler of either signal raises, before that exception goes on."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers: dict[int, Any] = {n: handler for n in numbers if callable(handler := signal.getsignal(n))}

    def handle(number: int, frame: object) -> None:
        try:
            handlers[number](number, frame)
        except BaseException:
            act()
            raise

    try:
        for number in handlers:
            signal.signal(number, handle)
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
