"""What the windows may have got wrong. Each is remembered, and every run warns of it until it is settled."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from incremental_assets.sources.database import memory
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.memory import WindowDetails
from incremental_assets.sql.dialect import Field
from incremental_assets.sql.expressions import flag
from incremental_assets.state.model import State

_OR_CONFIRM = "or run with `confirm: true` to go on"


@dataclass(frozen=True)
class Doubts:
    """The fields are those of `WindowDetails`."""

    edited: list[str]
    unfilled: list[str]
    moving: list[str]
    respelled: bool

    @classmethod
    def find(cls, extract: Extract, state: State, known: Sequence[str], thorough: bool = False) -> Doubts:
        """Those that stood, and any new ones. `known` are Bronze's columns."""
        before, edited = state.recall(WindowDetails), memory.edits(extract, state)
        # Where DDL commits, a failed run may have given Bronze the column already.
        added = [name for name in extract.columns if name not in (before.columns or known)]
        unfilled = [name for name in before.unfilled if name in extract.columns]
        if state.watermark and known and not edited:  # what settles an edit fills them too
            unfilled += [name for name in added if _has_old_values(extract, name, state.watermark)]
        # Looking costs a query, so a source that has been seen to work is spared it.
        suspect = thorough or edited or before.moving or not (state.row_count and before.columns)
        cursors = zip(extract.settings.cursor, extract.cursors.fields, strict=True)
        moving = [name for name, field in cursors if suspect and _moves(extract, field)]
        return cls(edited, unfilled, moving, before.respelled)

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

    def details(self, extract: Extract, captured_at: datetime) -> WindowDetails:
        """What the next run must know."""
        selection, columns = memory.selection(extract), list(extract.columns)
        return WindowDetails(captured_at=captured_at, selection=selection, columns=columns, **vars(self))


def _named(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _has_old_values(extract: Extract, column: str, watermark: datetime) -> bool:
    """Whether a column has a value in a row that no window will read again, as ADD COLUMN with a default gives."""
    cursors = extract.cursors
    wanted = f"{cursors.within(extract.start, None)} OR ({cursors.all_null()})" if extract.start else "1 = 1"
    behind = f"{flag(cursors.within(watermark - extract.settings.overlap, None))} = 0"
    select = extract.select("1", f"{extract.columns[column].sql} IS NOT NULL AND ({wanted}) AND {behind}")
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
