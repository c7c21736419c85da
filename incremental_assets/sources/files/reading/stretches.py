"""Lets the clean stretches of a text file bypass Python, which then reads only the lines between them.

A sieve proves of many lines at once that each, where a record starts with it, is one row and has no other effect.
It may pass over any line, at no cost but time.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from io import StringIO
from itertools import chain, pairwise
from typing import NamedTuple, TextIO, TypeAlias

import numpy as np

from incremental_assets.sources.files.reading import arrays
from incremental_assets.sources.files.reading.arrays import Positions, Texts
from incremental_assets.sources.files.reading.limits import MAX_RECORD, MIB
from incremental_assets.sources.files.reading.lines import Lines
from incremental_assets.sources.files.reading.scratch import Rewrite

Sieve: TypeAlias = Callable[[Texts], tuple[Positions, Texts]]
"""Given lines with their ends: the places of those that it proves, and their fields as CSV, without line ends."""

# Blocks start small and double, since a sieve may need Python to have seen some records.
FIRST_BLOCK, LARGEST_BLOCK = MIB // 64, MIB
_THREADS = 4


class _Stretch(NamedTuple):
    text: bytes
    lines: int = 0
    rows: bytes = b""  # none unless the lines are proven


class SiftedLines(Lines):
    """Iterating gives the lines that the sieve leaves. The others go to `rewrite`, each in its turn.

    `read` gives every line, as a record that spans lines needs. Sifting starts once there are `after_rows` rows.
    """

    def __init__(self, file: TextIO, sieve: Sieve, rewrite: Rewrite, after_rows: int = 0) -> None:
        super().__init__(file)
        self._sieve, self._rewrite, self._after_rows = sieve, rewrite, after_rows
        self._stretches = deque[_Stretch]()  # they follow the lines that are waiting
        self._block_size = FIRST_BLOCK

    def __iter__(self) -> Iterator[str]:
        while self._waiting or self._stretches or self._read_blocks():
            if not self._waiting and self._stretches[0].rows:
                stretch = self._stretches.popleft()
                self._rewrite.add_proven(stretch.rows, stretch.lines)
                self.number += stretch.lines
            else:
                yield self.read()

    def read(self) -> str:
        if self._stretches and not self._waiting:
            self._split_stretch()
        return super().read()

    def look_ahead(self, pattern: re.Pattern[str]) -> str:
        while self._stretches:
            self._split_stretch()
        return super().look_ahead(pattern)

    def _split_stretch(self) -> None:
        self._waiting.extend(StringIO(self._stretches.popleft().text.decode(), newline=""))

    def _read_blocks(self) -> bool:
        size, self._block_size = self._block_size, min(2 * self._block_size, LARGEST_BLOCK)
        count = _THREADS if size == LARGEST_BLOCK else 1
        texts = (self._file.read(size) + self._file.readline(MAX_RECORD + 1) for _ in range(count))
        blocks = [text.encode() for text in texts if text]
        # NumPy and Arrow release the GIL. Python reads no line meanwhile, so what the sieve knows stands still.
        with ThreadPoolExecutor(_THREADS) as threads:
            self._stretches.extend(chain.from_iterable(threads.map(self._sifted, blocks)))
        return bool(blocks)

    def _sifted(self, block: bytes) -> list[_Stretch]:
        # A sieve takes many times a block's size in memory, so one with a huge line is left to Python.
        if len(block) > 2 * LARGEST_BLOCK or self._rewrite.rows < self._after_rows:
            return [_Stretch(block)]
        # The last line ends with the block. A lone CR ends a line too, but no sieve proves a text that holds one.
        line_feeds = np.flatnonzero(np.frombuffer(block, np.uint8)[:-1] == ord("\n"))
        starts = np.concatenate([[0], line_feeds + 1, [len(block)]])
        places, fields = self._sieve(arrays.cut(block, starts))
        rows, row_starts = arrays.buffers(arrays.concatenated(self._rewrite.row_start, fields, b"\n"))

        proven = np.zeros(len(starts) - 1, np.bool_)
        proven[places] = True
        if limit := self._rewrite.max_field_bytes:  # no field is longer than its line
            proven &= np.diff(starts) <= limit
        edges = np.concatenate([[0], np.flatnonzero(proven[1:] != proven[:-1]) + 1, [len(proven)]])
        bounds = np.column_stack([edges, starts[edges], row_starts[np.searchsorted(places, edges)]]).tolist()
        return [
            _Stretch(block[start:stop], next_line - line, rows[row_start:row_stop].tobytes() if proven[line] else b"")
            for (line, start, row_start), (next_line, stop, row_stop) in pairwise(bounds)
        ]
