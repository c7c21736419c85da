"""Reading a UTF-8 file line by line, for CSV and JSON Lines."""

import re
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TextIO

from incremental_assets.sources.files.reading.limits import MAX_RECORD, MIB, record_too_long

SIFTED_FROM = MIB // 4  # bytes


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", newline="")


def worth_sifting(path: Path) -> bool:
    """Whether a file is large enough to repay importing `stretches`, with NumPy and Arrow."""
    return path.stat().st_size >= SIFTED_FROM


class Lines:
    """A file's lines with their ends, within the size limit. Lines that were read ahead can be put back."""

    def __init__(self, file: TextIO) -> None:
        file.seek(0)
        self._file = file
        self._waiting = deque[str]()
        self.number = 0

    def __iter__(self) -> Iterator[str]:
        return iter(self.read, "")

    def read(self) -> str:
        """The next line, or "" at the end."""
        line = self._waiting.popleft() if self._waiting else self._file.readline(MAX_RECORD + 1)
        self.number += bool(line)
        if len(line) > MAX_RECORD:
            raise record_too_long(self.number, "Check `format` and the file's line ends.")
        return line

    def look_ahead(self, pattern: re.Pattern[str]) -> str:
        """The next line whose start matches, or "". The lines are still to be read afterwards, and none is held."""
        position = self._file.tell()
        ahead = chain(self._waiting, iter(partial(self._file.readline, MAX_RECORD + 1), ""))
        line = next(filter(pattern.match, ahead), "")
        self._file.seek(position)
        return line

    def put_back(self, lines: list[str]) -> None:
        self._waiting.extendleft(reversed(lines))
        self.number -= len(lines)
