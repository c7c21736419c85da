"""What the windows may have got wrong. Each is remembered, and every run warns of it until it is settled."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from incremental_assets.sources.database import state as memory
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.state import WindowDetails
from incremental_assets.sources.database.versions import Versions
from incremental_assets.sql.dialect import Field
from incremental_assets.sql.expressions import flag
from incremental_assets.state.model import State

_OR_CONFIRM = "or run with `confirm: true` to go on"


@dataclass(frozen=True)
class Doubts:
    """The fields are those of `WindowDetails`."""

    edited: list[str]
    unfilled: list[str]
    dropped: list[str]
    moving: list[str]
    respelled: bool

    @classmethod
    def find(cls, extract: Extract, versions: Versions, thorough: bool = False) -> Doubts:
        """Those that stood, and any new ones."""
        state, known, confirm = versions.run.state, versions.known, versions.run.options.confirm
        before, edited = state.load(WindowDetails), memory.edits(extract, state)
        # Where DDL commits, a failed run may have given Bronze the column already.
        had = before.columns or known
        unfilled = [name for name in before.unfilled if name in extract.columns]
        if known and not edited and (behind := _behind(extract, state)):  # what settles an edit fills them too
            added = [name for name in extract.columns if name not in had]
            # One that comes back is wrong where it has none, since Bronze has its former values.
            unfilled += [name for name in added if name in before.dropped or _has_values(extract, name, behind)]
        dropped = [name for name in versions.lost if name in (*had, *before.dropped) and not confirm]
        # Looking costs a query, so a source that has been seen to work is spared it.
        suspect = thorough or edited or before.moving or not (state.row_count and before.columns)
        cursors = zip(extract.settings.cursor, extract.cursors.fields, strict=False)
        moving = [name for name, field in cursors if suspect and _moves(extract, field)]
        return cls(edited, unfilled, dropped, moving, before.respelled and bool(extract.settings.cursor))

    def caught_up(self) -> Doubts:
        """Once Bronze has every row of the source as it is."""
        return replace(self, edited=[], unfilled=[])

    def warnings(self) -> list[str]:
        """Each with its remedy."""
        texts = []
        if self.edited:
            texts.append(
                f"Rows behind the watermark may be missing, because {_named(self.edited)} changed after they were "
                f"read. Run `reconcile` with `repair` to load them, {_OR_CONFIRM} without them."
            )
        if self.unfilled:
            texts.append(
                f"The source gained {_named(self.unfilled)}, with values in rows that were loaded before and are "
                f"NULL here. Run `reconcile` with `repair` to load them, {_OR_CONFIRM} without them."
            )
        if self.dropped:
            texts.append(
                f"The source no longer has {_named(self.dropped)}. Silver keeps the values that it has, and takes "
                "NULL for each row that changes. Run with `confirm: true` if that is right."
            )
        if self.moving:
            texts.append(
                f"The cursor {_named(self.moving)} moves each time it is read, as now() does, so no window reaches "
                "its rows. Use a column that stores when a row changed."
            )
        if self.respelled:
            texts.append(
                "A key changed only in case. To the source that is the same key, but here its old spelling stays as a "
                f"second row. Set `reconcile.deletes` and run `reconcile` with `repair`, {_OR_CONFIRM} with both."
            )
        return texts

    def details(self, extract: Extract, captured_at: datetime, **more: Any) -> WindowDetails:
        """What the next run must know. `more` are further fields."""
        selection, columns = memory.selection(extract), list(extract.columns)
        return WindowDetails(captured_at=captured_at, selection=selection, columns=columns, **vars(self), **more)


def _named(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _behind(extract: Extract, state: State) -> str | None:
    """The condition of the rows that no load will read again. None if there are none such."""
    cursors, position = extract.cursors, state.load(WindowDetails).position
    if extract.counter and position and position.top is not None:
        return f"{flag(f'{extract.counter.sql} > {position.top:f}')} = 0"
    if not (cursors.fields and state.watermark):
        return None
    wanted = f"{cursors.within(extract.start, None)} OR ({cursors.all_null()})" if extract.start else "1 = 1"
    return f"({wanted}) AND {flag(cursors.within(state.watermark - extract.settings.overlap, None))} = 0"


def _has_values(extract: Extract, column: str, condition: str) -> bool:
    """Whether a column has a value in some rows, as ADD COLUMN with a default gives."""
    select = extract.select("1", f"{extract.columns[column].sql} IS NOT NULL AND {condition}")
    return bool(extract.source.rows(extract.source.dialect.limit(select, 1)))


def _moves(extract: Extract, cursor: Field) -> bool:
    """Whether the first value from now on is later at each reading. A stored one would stay where it is."""
    if cursor.type.kind == "date":  # today's is always in the window
        return False
    ahead, last = extract.cursors.range(cursor, extract.source.now(), None, floor=False), None
    for _ in range(3):
        time.sleep(0.002)  # some clocks count milliseconds
        first = extract.extreme("MIN", cursor, ahead)
        if first is None or (last and first <= last):
            return False
        last = first
    return True
