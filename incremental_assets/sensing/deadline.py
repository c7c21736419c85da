"""Giving up on a call that takes too long, even if it cannot be stopped."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")
_GRACE = 2.0  # seconds for a call to end, once it is cancelled


class OutOfTime(Exception):
    """A call has run out of time."""


def within(
    seconds: float,
    call: Callable[[], T],
    *,
    cancel: Callable[[], None] = lambda: None,
    clean_up: Callable[[], None] = lambda: None,
) -> T:
    """Return the result of a call in another thread. Past the deadline it is cancelled, and cleaned up once it ends."""
    future = Future[T]()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    if wait([future], seconds).done:
        return future.result()
    cancel()
    wait([future], _GRACE)
    future.add_done_callback(lambda _: clean_up())
    raise OutOfTime
