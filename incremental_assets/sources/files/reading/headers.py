"""Which column each header of a file goes to."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from incremental_assets.core import names
from incremental_assets.sources.files.reading import sql
from incremental_assets.sources.files.reading.parsed import Parsed


def match_headers(headers: Sequence[str], known: Iterable[str]) -> dict[str, str]:
    """A file's folded headers, by the column that takes each: `orderid` goes to `order_id` if that is known."""
    candidates = dict.fromkeys(known)
    columns: dict[str, str] = {}
    for header in headers:
        name = names.find(header, candidates) or header
        taken = name in headers or name in columns
        columns[header if taken else name] = header
    return columns


class NumberedHeaders:
    """Headers that fold to one name, such as `Price $` and `Price €`, keep their columns from file to file.

    The first file that has such headers numbers them. In later files, their order does not matter.
    """

    def __init__(self, columns: Mapping[str, str]) -> None:
        self.columns = dict(columns)  # by header
        self._placed: dict[tuple[str, ...], tuple[tuple[str, ...], tuple[str, ...]]] = {}

    def apply(self, parsed: Parsed) -> Parsed:
        """The file under its lasting column names, with a warning for each that had to be numbered."""
        if parsed.header not in self._placed:
            self._placed[parsed.header] = self._place([text.strip() for text in parsed.header], parsed.columns)
        columns, warnings = self._placed[parsed.header]
        select = parsed.select
        if columns != parsed.columns:
            values = [f'f."{name}"' for name in parsed.columns]
            if parsed.marks_numbers:
                marks = "".join(
                    f" || if(contains({names.NUMBERS}, ',{names.letters(old)},'), '{names.letters(new)},', '')"
                    for old, new in zip(parsed.columns, columns, strict=True)
                )
                values.append(f"','{marks}")
            select = sql.select(values, [*columns, names.NUMBERS][: len(values)], names.ROW_NUMBER, f"({select}) f")
        return replace(parsed, columns=columns, select=select, warnings=parsed.warnings + warnings)

    def _place(self, header: list[str], by_position: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        folded = [names.snake(text) for text in header]
        spelled, sharing = Counter(header), Counter(folded)
        kept = {at: self.columns[text] for at, text in enumerate(header) if text in self.columns and spelled[text] == 1}
        wanted = kept | {at: name for at, name in enumerate(by_position) if at not in kept}
        placed = dict(zip(wanted, names.distinct(wanted.values()), strict=True))
        columns, warnings = tuple(placed[at] for at in range(len(header))), []
        for text, name, column in zip(header, folded, columns, strict=True):
            if not name or sharing[name] == 1:
                continue
            if spelled[text] == 1:
                self.columns.setdefault(text, column)
            if column != name:
                other = header[columns.index(name) if name in columns else folded.index(name)]
                warnings.append(f"{other[:80]!r} and {text[:80]!r} both fold to {name}, so the latter is {column}.")
        return columns, tuple(warnings)
