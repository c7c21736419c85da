"""Whether a file's first row is data, and what to call the columns then."""

import re
from collections.abc import Sequence

from incremental_assets.cli import folders
from incremental_assets.cli.change_feeds import FULL_LOAD, OP, OPERATIONS, is_full_load
from incremental_assets.cli.proposal import Line
from incremental_assets.cli.sampling import SampledFile
from incremental_assets.engines import Warehouse
from incremental_assets.sources.files.reading.csv.structure import is_numeric

_ROWS = 50
_PERIOD = re.compile(r"(19|20)\d\d([-/]\d\d?){0,2}|\d\d?([-/.])\d\d?\3\d\d(\d\d)?")


def starts_with_data(db: Warehouse, file: SampledFile) -> bool | None:
    """Whether the first row is like those below it. None if nothing tells, or the signs disagree."""
    rows = db.rows(f"SELECT * FROM ({file.parsed.select}) LIMIT {_ROWS}")
    columns = [(first, [row[at] for row in rows if row[at]]) for at, first in enumerate(file.parsed.header)]
    if len(columns) > 1 and {columns[0][0], *columns[0][1]} <= OPERATIONS:
        return True
    named = any(first and not is_numeric(first) and below and all(map(is_numeric, below)) for first, below in columns)
    if not (numbers := [(first, below) for first, below in columns if is_numeric(first)]):
        return False if named else None
    # A wide table has a column for each year or day, and other values under them.
    periods = all(_PERIOD.fullmatch(first) and not all(map(_PERIOD.fullmatch, below)) for first, below in numbers)
    if periods or not all(all(map(is_numeric, below)) for _, below in numbers):
        return False if periods or named else None
    counted = [first for first, _ in numbers] == [str(n) for n in range(len(columns))]  # as pandas names columns
    return None if named or (counted and len(columns) > 1) else True


def column_names(files: Sequence[SampledFile]) -> Line:
    """Names for one table's files, which were read with their first row as the header."""
    marked = [file for file in files if file.parsed.header[0] in OPERATIONS]
    plain = [file for file in files if file.parsed.header[0] not in OPERATIONS]
    width = max(len(file.parsed.header) - (file in marked) for file in files)
    names = [f"column_{number}" for number in range(1, width + 1)]
    comment = "a guess, as the first row looks like data. Rename them here and below; for a header, use --skip-rows 0"
    if not marked and not all(is_full_load(file.path) for file in plain):
        return Line(names, comment)
    if not plain:
        return Line([OP, *names], comment)
    globs = [f"**/{FULL_LOAD}" if is_full_load(file.path) else folders.family(file.path) for file in plain]
    return Line({glob: list(names) for glob in globs} | {"**": [OP, *names]}, comment)


def kind(file: SampledFile) -> str:
    """What the files of one table share, where they have no names to go by."""
    if is_full_load(file.path) or file.parsed.header[0] in OPERATIONS:  # DMS gives each table a folder
        return "/".join(folder for folder in file.path.split("/")[:-1] if not folder.isdigit()) + "/"
    return str(len(file.parsed.header))
