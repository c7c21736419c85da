"""Which column each header of a file goes to."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from incremental_assets.core import names
from incremental_assets.sources.files.reading.parsed import Parsed


def match_headers(headers: Sequence[str], known: Iterable[str]) -> dict[str, str]:
    """Return a file's folded headers by the column that takes each: `orderid` goes to `order_id` if that is known."""
    candidates = dict.fromkeys(known)
    columns: dict[str, str] = {}
    for header in headers:
        name = names.find(header, candidates) or header
        if name in headers or name in columns:  # the column is taken
            name = header
        columns[name] = header
    return columns


class _Placement(NamedTuple):
    columns: tuple[str, ...]
    warnings: tuple[str, ...]


class NumberedHeaders:
    """Headers that fold to one name, such as `Price $` and `Price €`, keep their columns from file to file.

    The first file that has such headers numbers them. In later files, their order does not matter.
    """

    def __init__(self, columns: Mapping[str, str]) -> None:
        self.columns = dict(columns)  # by header
        self._placements: dict[tuple[str, ...], _Placement] = {}

    def apply(self, parsed: Parsed) -> Parsed:
        """Return the file under its lasting column names, with a warning for each that had to be numbered."""
        if parsed.header not in self._placements:
            header = [text.strip() for text in parsed.header]
            self._placements[parsed.header] = self._place(header, parsed.own_columns)
        placement = self._placements[parsed.header]
        return replace(parsed, own_columns=placement.columns, warnings=parsed.warnings + placement.warnings)

    def _place(self, header: list[str], by_position: tuple[str, ...]) -> _Placement:
        """Name a header's columns, and remember the names of those that share a folded name."""
        spellings = Counter(header)
        # The columns that earlier files have named come first, so that they keep their names.
        wanted = {}
        for position, text in enumerate(header):
            if text in self.columns and spellings[text] == 1:
                wanted[position] = self.columns[text]
        for position, name in enumerate(by_position):
            wanted.setdefault(position, name)
        placed = dict(zip(wanted, names.distinct(wanted.values()), strict=True))
        columns = tuple(placed[position] for position in range(len(header)))

        folded = [names.snake(text) for text in header]
        sharing = Counter(folded)
        warnings = []
        for text, name, column in zip(header, folded, columns, strict=True):
            if not name or sharing[name] == 1:
                continue
            if spellings[text] == 1:
                self.columns.setdefault(text, column)
            if column != name:
                other = header[columns.index(name) if name in columns else folded.index(name)]
                warnings.append(f"{other[:80]!r} and {text[:80]!r} both fold to {name}, so the latter is {column}.")
        return _Placement(columns, tuple(warnings))
