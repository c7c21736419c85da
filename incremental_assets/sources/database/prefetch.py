"""Reading a source's rows in a thread, while the warehouse is busy with earlier ones."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from queue import Queue
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

HELD_BATCHES = 8  # with this many waiting to be taken, the thread pauses
_PATIENCE_SECONDS = 10  # for a source that answers neither its query nor the cancelling of it


class Prefetch:
    """Gives a generator's batches, and then its error if any. Nothing else may use the source until it is closed."""

    def __init__(self, batches: Generator[pa.RecordBatch, None, None], cancel: Callable[[], None]) -> None:
        self._cancel = cancel
        self._queue: Queue[pa.RecordBatch | BaseException | None] = Queue(HELD_BATCHES)  # None is the end
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._read, args=(batches,), name="prefetch", daemon=True)
        self._thread.start()

    def _read(self, batches: Generator[pa.RecordBatch, None, None]) -> None:
        try:
            with closing(batches):
                for batch in batches:
                    self._queue.put(batch)
                    if self._closed.is_set():
                        return
        except BaseException as error:
            self._queue.put(error)
        else:
            self._queue.put(None)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        while (item := self._queue.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item

    def close(self) -> None:
        """Stop the reading, and wait until the source is free."""
        self._closed.set()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._thread.is_alive() and time.monotonic() < deadline:
            while not self._queue.empty():  # the thread may be waiting for room
                self._queue.get()
            self._thread.join(0.2)
            if self._thread.is_alive():
                self._cancel()  # more than once, since cancelling does nothing to a query that has yet to start
