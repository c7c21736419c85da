"""Proves which lines of JSON Lines are one row each, and writes them as CSV."""

import numpy as np

from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.reading import arrays
from incremental_assets.sources.files.reading.arrays import Positions, Texts
from incremental_assets.sources.files.reading.json import members
from incremental_assets.sources.files.reading.json.keys import Keys
from incremental_assets.sources.files.reading.json.members import Members
from incremental_assets.sources.files.reading.json.values import DECODER, as_text

_MAX_CELLS = 4_000_000  # short lines of a file with many columns would otherwise take gigabytes
_ABSENT = -1


def sift(keys: Keys, settings: Files, mark_numbers: bool, lines: Texts) -> tuple[Positions, Texts]:
    """The lines whose record is a plain object that has no key twice, and would tell `keys` nothing new."""
    width = len(keys.folded)
    if not 0 < len(lines) * width <= _MAX_CELLS:
        return np.arange(0), arrays.of([])
    places = np.flatnonzero(members.plain_objects(lines))
    records = arrays.without_line_ends(arrays.take(lines, places))
    for key in settings.records.split(".") if settings.records else ():
        having, records = members.under(key, records)
        places = places[having]
    found = members.flattened(members.members(records)) if settings.flatten else members.members(records)

    kept, grid = _arrange(found, len(places), keys)
    fields, field = _fields(found.values)
    rows = arrays.joined(arrays.take(fields, field[grid.ravel()]), width, b",")
    return places[kept], arrays.concatenated(_marks(found.values, grid), rows) if mark_numbers else rows


def _arrange(found: Members, count: int, keys: Keys) -> tuple[Positions, Positions]:
    """The records that fit the columns as they are, and a row for each that says which member is in each column."""
    (names, spelling), settled, width = found.names(), keys.settled(), len(keys.folded)
    columns = np.array([settled.get(name, _ABSENT) for name in names], np.int32)[spelling]
    only_null = np.array([name in keys.only_null for name in names], np.bool_)[spelling]
    news = (columns == _ABSENT) | (only_null & (members.first_bytes(found.values) != ord("n")))

    grid = np.full(count * width, _ABSENT, np.int32)
    cells, each = found.owners * width + np.maximum(columns, 0), np.arange(len(columns), dtype=np.int32)
    grid[cells] = each
    repeated = grid[cells] != each  # another member has taken its cell
    kept = np.delete(np.arange(count), found.owners[news | repeated])
    return kept, grid.reshape(count, width)[kept]


def _fields(values: Texts) -> tuple[Texts, Positions]:
    """Fields of CSV, and which of them each value is. One more place, the last, is for what is `_ABSENT`.

    A number, a boolean and a string without escapes are such fields already.
    """
    kinds, escaped = members.first_bytes(values), members.holding_escapes(values)
    nested = np.setdiff1d(np.flatnonzero((kinds == ord("{")) | (kinds == ord("["))), escaped, assume_unique=True)
    decoded = DECODER.decode(f"[{b','.join(arrays.take(values, escaped).to_pylist()).decode()}]")
    texts = arrays.chained(
        members.compact(arrays.take(values, nested)), arrays.of([(as_text(value) or "").encode() for value in decoded])
    )
    quoted = arrays.concatenated(b'"', arrays.replaced(texts, b'"', b'""'), b'"')

    null = len(values)
    field = np.arange(null + 1, dtype=np.int32)
    field[:-1][kinds == ord("n")] = null
    field[np.concatenate([nested, escaped])] = null + 1 + np.arange(len(quoted))
    return arrays.chained(values, arrays.of([b""]), quoted), field


def _marks(values: Texts, grid: Positions) -> Texts:
    """The field with which `Rewrite.add` starts each row: the positions of its numbers that have a point."""
    width, fractions = grid.shape[1], np.append(arrays.matching(values, r"^-?[0-9]+\."), False)
    marks = arrays.of([*(b",%d" % position for position in range(width)), b""])
    chosen = arrays.take(marks, np.where(fractions[grid], np.arange(width), width).ravel())
    return arrays.concatenated(b'"', arrays.joined(chosen, width, b""), b',",')
