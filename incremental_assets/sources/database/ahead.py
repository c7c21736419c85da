"""Reading a source's rows in a thread, while the warehouse is busy with earlier ones."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import pyarrow as pa

HELD_BYTES = 64 << 20  # with this much waiting to be taken, the thread pauses
_PATIENCE_SECONDS = 10  # for a source that answers neither its query nor the cancelling of it


class Ahead:
    """The same batches, and then the same error if any. Nothing else may use their source until it is closed."""

    def __init__(self, batches: Generator[pa.RecordBatch, None, None], cancel: Callable[[], None]) -> None:
        self._cancel, self._changed = cancel, threading.Condition()
        self._held: deque[pa.RecordBatch] = deque()
        self._error: BaseException | None = None
        self._ended = self._closed = False
        threading.Thread(target=self._read, args=(batches,), name="read-ahead", daemon=True).start()

    def _read(self, batches: Generator[pa.RecordBatch, None, None]) -> None:
        try:
            with closing(batches):
                for batch in batches:
                    with self._changed:
                        self._held.append(batch)
                        self._changed.notify_all()
                        self._changed.wait_for(lambda: self._closed or self._has_room())
                        if self._closed:
                            return
        except BaseException as error:
            self._error = error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()

    def _has_room(self) -> bool:
        return sum(batch.nbytes for batch in self._held) < HELD_BYTES

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> pa.RecordBatch:
        with self._changed:
            self._changed.wait_for(lambda: self._held or self._ended)
            if not self._held:
                raise self._error or StopIteration
            self._changed.notify_all()
            return self._held.popleft()

    def close(self) -> None:
        """Stop the reading, and wait until the source is free."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            # More than once, since cancelling does nothing to a query that has yet to start.
            while not self._changed.wait_for(lambda: self._ended, 0.2) and time.monotonic() < deadline:
                self._cancel()
