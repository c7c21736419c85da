"""Tables whose source is locked. They step aside for the others, and are tried again until their time is up."""

import time
from collections.abc import Sequence

from incremental_assets.core.errors import lines_by_table
from incremental_assets.core.keys import TableKey
from incremental_assets.state.session import Session

PAUSE = 2.0  # seconds between two tries
# Tables that commit together wait together. After this many seconds the others go on, and the locked one catches up.
LONGEST_WAIT_OF_A_GROUP = 30.0


class Postponed:
    """The postponed tables of one run."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._keys: list[TableKey] = []
        self._since: dict[TableKey, float] = {}  # by the monotonic clock

    def has_time(self, key: TableKey, *, in_group: bool) -> bool:
        """Return whether a table may be postponed, or else must fail if its source is locked."""
        now = time.monotonic()
        return now - self._since.get(key, now) < self._patience(in_group=in_group)

    def add(self, keys: Sequence[TableKey], *, in_group: bool) -> None:
        """Postpone some tables, and say so the first time."""
        self._keys += keys
        new = [key for key in keys if key not in self._since]
        self._since |= dict.fromkeys(new, time.monotonic())
        locked = "a table of its log" if in_group else "its source"
        message = f"another session has locked {locked}. Waiting for up to {self._patience(in_group=in_group):g} s."
        for line in lines_by_table(dict.fromkeys(new, message)):
            self._session.log.warning("%s", line)

    def after_a_pause(self, *, may_disconnect: bool) -> list[TableKey]:
        """Return the postponed tables, once it is worth trying them again."""
        keys = self._keys
        self._keys = []
        if keys:
            if may_disconnect:  # so that other runs can have a DuckDB file
                self._session.rest()
            time.sleep(PAUSE)
        return keys

    def _patience(self, *, in_group: bool) -> float:
        seconds = self._session.lock_timeout.total_seconds()
        return min(seconds, LONGEST_WAIT_OF_A_GROUP) if in_group else seconds
