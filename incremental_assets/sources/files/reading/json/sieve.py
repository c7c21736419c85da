"""Proves which lines of JSON Lines are rows, and writes them as CSV."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from incremental_assets.sources.files.reading import arrays
from incremental_assets.sources.files.reading.arrays import Positions, Texts
from incremental_assets.sources.files.reading.json import members
from incremental_assets.sources.files.reading.json.keys import Keys
from incremental_assets.sources.files.reading.json.values import DECODER, as_text

_MAX_CELLS = 4_000_000  # short lines of a file with many columns would otherwise take gigabytes


def sift(keys: Keys, flatten: bool, lines: Texts) -> tuple[Positions, Texts]:
    """The lines that are plain objects, have no key twice, and would tell `keys` nothing new."""
    width = len(keys.folded)
    if not 0 < len(lines) * width <= _MAX_CELLS:
        return np.arange(0), arrays.of([])
    places = np.flatnonzero(members.plain_objects(lines))
    found = members.members(arrays.without_line_ends(arrays.take(lines, places)))
    owners, written_keys, values = members.flattened(found) if flatten else found

    spellings, spelling = arrays.distinct(written_keys)
    names, settled = [json.loads(b'"%s"' % key) for key in spellings], keys.settled()
    columns = np.array([settled.get(name, -1) for name in names], np.int32).take(spelling)
    only_null = np.array([name in keys.only_null for name in names], np.bool_).take(spelling)
    news = (columns < 0) | (only_null & (members.first_bytes(values) != ord("n")))

    fields, field = _fields(values)
    grid = np.full(len(places) * width, -1, np.int32)  # the member in each cell
    cells, each = owners * width + np.maximum(columns, 0), np.arange(len(owners), dtype=np.int32)
    grid[cells] = each
    repeated = grid[cells] != each  # another member has taken its cell
    kept = np.delete(np.arange(len(places)), owners[news | repeated])
    return places[kept], arrays.joined(arrays.take(fields, field[grid.reshape(-1, width)[kept].ravel()]), width, b",")


def _fields(values: Texts) -> tuple[Texts, Positions]:
    """Fields of CSV, and which of them each value is. One more place, the last, is that of NULL.

    A number, a boolean and a string without escapes are such fields already.
    """
    kinds, escaped = members.first_bytes(values), members.holding_escapes(values)
    nested = np.setdiff1d(np.flatnonzero((kinds == ord("{")) | (kinds == ord("["))), escaped, assume_unique=True)
    decoded = DECODER.decode(f"[{b','.join(arrays.take(values, escaped).to_pylist()).decode()}]")
    texts = pa.concat_arrays(
        [
            members.compact(arrays.take(values, nested)),
            arrays.of([(as_text(value) or "").encode() for value in decoded]),
        ]
    )
    quoted = arrays.concatenated(b'"', pc.replace_substring(texts, '"', '""'), b'"')

    null = len(values)
    field = np.arange(null + 1, dtype=np.int32)
    field[:-1][kinds == ord("n")] = null
    field[np.concatenate([nested, escaped])] = null + 1 + np.arange(len(quoted))
    return pa.concat_arrays([values, arrays.of([b""]), quoted]), field
