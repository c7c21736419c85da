"""Which column each header of a file goes to."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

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


class NumberedHeaders:
    """Headers that fold to one name, such as `Price $` and `Price €`, keep their columns from file to file.

    The first file that has such headers numbers them. In later files, their order does not matter. Headers with
    different currency signs never share a column, even if no file has both.
    """

    def __init__(self, columns: Mapping[str, str]) -> None:
        self.columns = dict(columns)  # by header
        self._placed: dict[tuple[str, ...], tuple[str, ...]] = {}

    def apply(self, parsed: Parsed) -> Parsed:
        """Return the file under its lasting column names."""
        if parsed.header not in self._placed:
            header = [text.strip() for text in parsed.header]
            self._placed[parsed.header] = self._place(header, parsed.own_columns)
        return replace(parsed, own_columns=self._placed[parsed.header])

    def _place(self, header: list[str], by_position: tuple[str, ...]) -> tuple[str, ...]:
        """Name a header's columns, and remember the names of those that could be taken for another."""
        spellings = Counter(header)
        # The columns that earlier files have named come first, so that they keep their names.
        wanted = {}
        for position, text in enumerate(header):
            column = self._remembered(text)
            if column and spellings[text] == 1:
                wanted[position] = column
        for position, (text, name) in enumerate(zip(header, by_position, strict=True)):
            wanted.setdefault(position, self._unclaimed(text, name))
        placed = dict(zip(wanted, names.distinct(wanted.values()), strict=True))
        columns = tuple(placed[position] for position in range(len(header)))

        folded = [names.snake(text) for text in header]
        sharing = Counter(folded)
        for text, name, column in zip(header, folded, columns, strict=True):
            if name and spellings[text] == 1 and (sharing[name] > 1 or _currencies(text)):
                self.columns.setdefault(text, column)
        return columns

    def _remembered(self, text: str) -> str | None:
        """Return the column of an earlier header that is the same, or has the same name and currency."""
        return self.columns.get(text) or self._by_currency(text).get(_currencies(text))

    def _unclaimed(self, text: str, name: str) -> str:
        """Return the name for a header that no file has had: a numbered one, if another currency has the plain one."""
        if not self._by_currency(text):
            return name
        taken = dict.fromkeys(self.columns.values())
        return names.distinct([*taken, names.snake(text)])[-1]

    def _by_currency(self, text: str) -> dict[str, str]:
        """For a header with a currency sign, return the columns of earlier such headers of its name, by their signs."""
        if not _currencies(text):
            return {}
        name = names.snake(text)
        priced = [other for other in self.columns if _currencies(other) and names.snake(other) == name]
        return {_currencies(other): self.columns[other] for other in priced}


def _currencies(text: str) -> str:
    """Return the currency signs in a header, which folding drops."""
    signs = unicodedata.normalize("NFKC", text)
    return "".join(sign for sign in signs if unicodedata.category(sign) == "Sc")
