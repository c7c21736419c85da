"""Whether a file's first row is data, and what to call the columns then."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from incremental_assets.cli import folders
from incremental_assets.cli.change_feeds import FULL_LOAD, OP, OPERATIONS, is_full_load
from incremental_assets.cli.proposal import Line
from incremental_assets.cli.sampling import SampledFile
from incremental_assets.core.names import snake
from incremental_assets.sources.files.reading.csv.structure import is_numeric

_ROWS = 50
_PERIOD = re.compile(r"(19|20)\d\d([-/]\d\d?){0,2}|\d\d?([-/.])\d\d?\3\d\d(\d\d)?")
_USUAL_NAME = re.compile(
    "(.*_)?(id|name|date|at|type|email)|uuid|guid|key|code|sku|symbol|ticker|isbn|title|description|label|value|status"
    "|category|city|country|region|address|phone|url|notes?|comments?"
)


class _Column(NamedTuple):
    first: str  # the field that was taken for its header
    below: list[str]  # the next values that are not empty

    @property
    def holds_numbers(self) -> bool:
        return all(map(is_numeric, self.below))

    @property
    def is_word_over_numbers(self) -> bool:
        if not self.first or not self.below:
            return False
        return self.holds_numbers and not is_numeric(self.first)

    @property
    def is_period_over_others(self) -> bool:
        return bool(_PERIOD.fullmatch(self.first)) and not all(map(_PERIOD.fullmatch, self.below))


def has_header(family: Sequence[SampledFile], others: Sequence[SampledFile]) -> bool | None:
    """Return whether some files start with a header, or None if nothing tells. The folder's `others` may show it."""
    verdicts = [_starts_with_data(file) for file in family]
    if False in verdicts:
        return True
    if True in verdicts:
        return False
    if _has_usual_names(family[0]) or _share_only_first_row(family[0], [*family, *others]):
        return True
    if is_full_load(family[0].path):  # DMS writes no header unless told to
        return False
    return None


def _has_usual_names(file: SampledFile) -> bool:
    """Return whether half of the first row's fields are words that columns are commonly named with."""
    columns = _columns(file)
    named = [column for column in columns if _USUAL_NAME.fullmatch(snake(column.first))]
    return 2 * len(named) >= len(columns) and not any(column.first in column.below for column in columns)


def _share_only_first_row(file: SampledFile, files: Sequence[SampledFile]) -> bool:
    """Return whether files start as this one does, and go on otherwise. Full exports repeat their other rows too."""
    alike = {other.path: other for other in files if other.parsed.header == file.parsed.header}
    rows = [set(_first_rows(other)) for other in alike.values()]
    return any(earlier.isdisjoint(later) for earlier, later in pairwise(rows) if earlier and later)


def _starts_with_data(file: SampledFile) -> bool | None:
    """Return whether the first row is like those below it, or None if nothing tells or the signs disagree."""
    columns = _columns(file)
    if len(columns) > 1 and {columns[0].first, *columns[0].below} <= OPERATIONS:
        return True
    has_name = any(column.is_word_over_numbers for column in columns)
    numeric = [column for column in columns if is_numeric(column.first)]
    # A wide table has a column for each year or day, and other values under them.
    if numeric and all(column.is_period_over_others for column in numeric):
        return False
    if not numeric or not all(column.holds_numbers for column in numeric):
        return False if has_name else None
    pandas_names = [str(position) for position in range(len(columns))]
    if has_name or (len(columns) > 1 and [column.first for column in numeric] == pandas_names):
        return None
    return True


def _columns(file: SampledFile) -> list[_Column]:
    rows = _first_rows(file)
    return [
        _Column(first, [row[position] for row in rows if row[position]])
        for position, first in enumerate(file.parsed.header)
    ]


def _first_rows(file: SampledFile) -> list[tuple[str, ...]]:
    """Return the rows that follow the one that was taken for the header."""
    rows = [row for batch in file.first_batches(_ROWS) for row in batch.to_pylist()]
    return [tuple(row[name] or "" for name in file.parsed.own_columns) for row in rows]


def column_names(files: Sequence[SampledFile]) -> Line:
    """Return names for one table's files, which were read with their first row as the header."""
    changes = [file for file in files if _starts_with_operation(file)]
    plain = [file for file in files if not _starts_with_operation(file)]
    widths = [len(file.parsed.header) for file in plain] + [len(file.parsed.header) - 1 for file in changes]
    names = [f"column_{number}" for number in range(1, max(widths) + 1)]
    comment = "made up, as the first row is data. Rename them here and below"
    if not changes and not all(is_full_load(file.path) for file in plain):
        return Line(names, comment)
    if not plain:
        return Line([OP, *names], comment)
    globs = [f"**/{FULL_LOAD}" if is_full_load(file.path) else folders.family(file.path) for file in plain]
    return Line({glob: list(names) for glob in globs} | {"**": [OP, *names]}, comment)


def kind(file: SampledFile) -> str:
    """Return what the files of one table share, where they have no names to go by."""
    if is_full_load(file.path) or _starts_with_operation(file):  # DMS gives each table a folder
        return "/".join(folder for folder in file.path.split("/")[:-1] if not folder.isdigit()) + "/"
    return str(len(file.parsed.header))


def _starts_with_operation(file: SampledFile) -> bool:
    return file.parsed.header[0] in OPERATIONS
