"""Whether a file's first row is data, and what to call the columns then."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from incremental_assets.cli import folders
from incremental_assets.cli.change_feeds import FULL_LOAD, OP, OPERATIONS, is_full_load
from incremental_assets.cli.proposal import Line
from incremental_assets.cli.sampling import SampledFile
from incremental_assets.sources.files.reading.csv.structure import is_numeric

_ROWS = 50
_PERIOD = re.compile(r"(19|20)\d\d([-/]\d\d?){0,2}|\d\d?([-/.])\d\d?\3\d\d(\d\d)?")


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


def starts_with_data(file: SampledFile) -> bool | None:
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
    rows = [row for batch in file.first_batches(_ROWS) for row in batch.to_pylist()]
    return [
        _Column(first, [row[name] for row in rows if row[name]])
        for first, name in zip(file.parsed.header, file.parsed.own_columns, strict=True)
    ]


def column_names(files: Sequence[SampledFile]) -> Line:
    """Return names for one table's files, which were read with their first row as the header."""
    changes = [file for file in files if _starts_with_operation(file)]
    plain = [file for file in files if not _starts_with_operation(file)]
    widths = [len(file.parsed.header) for file in plain] + [len(file.parsed.header) - 1 for file in changes]
    names = [f"column_{number}" for number in range(1, max(widths) + 1)]
    comment = "a guess, as the first row looks like data. Rename them here and below; for a header, use --skip-rows 0"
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
