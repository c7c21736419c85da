"""Notices: the warnings that outlast a run. A table has one list of them, and every run repeats it."""

from __future__ import annotations

from typing import Literal

from incremental_assets.state.model import Details

# What can end a notice. Whoever performs the remedy calls `Notices.after`, without knowing which notices stand.
Remedy = Literal[
    "load",  # Bronze has been loaded, and its source has given again the notices that still hold
    "reload",  # files have been read again
    "full_merge",  # all of Bronze has been merged
    "rebuild",
]


class Notice(Details):
    """One lasting warning."""

    code: str  # a table has at most one notice of each code
    message: str
    cleared_by: tuple[Remedy, ...]
    subjects: tuple[str, ...] = ()  # the columns, rules or settings that it is about


class Notices(Details):
    """A table's notices, in the order in which they arose. Each method returns a new list."""

    notices: tuple[Notice, ...] = ()

    def add(self, *added: Notice) -> Notices:
        """Return the list with more notices. Each replaces any earlier one of its code."""
        by_code = {notice.code: notice for notice in (*self.notices, *added)}
        return Notices(notices=tuple(by_code.values()))

    def without(self, *codes: str) -> Notices:
        """Return the list without the notices of some codes."""
        return Notices(notices=tuple(notice for notice in self.notices if notice.code not in codes))

    def after(self, remedy: Remedy) -> Notices:
        """Return the notices that a remedy leaves standing."""
        return Notices(notices=tuple(notice for notice in self.notices if remedy not in notice.cleared_by))

    def get(self, code: str) -> Notice | None:
        """Return the notice of a code, if one stands."""
        return next((notice for notice in self.notices if notice.code == code), None)

    def subjects(self, code: str) -> tuple[str, ...]:
        """Return what the notice of a code is about, or nothing if none stands."""
        notice = self.get(code)
        return notice.subjects if notice else ()

    @property
    def messages(self) -> tuple[str, ...]:
        """The notices as a result's warnings."""
        return tuple(notice.message for notice in self.notices)
