"""Whether a file's first row is data, and what to call the columns then."""

import re
from collections.abc import Sequence
from itertools import pairwise

from incremental_assets.cli import folders
from incremental_assets.cli.change_feeds import FULL_LOAD, OP, OPERATIONS, is_full_load
from incremental_assets.cli.proposal import Line
from incremental_assets.cli.sampling import SampledFile
from incremental_assets.engines import Warehouse
from incremental_assets.sources.files.reading.csv.structure import is_numeric

_ROWS = 50
_PERIOD = re.compile(r"(19|20)\d\d([-/]\d\d?){0,2}|\d\d?([-/.])\d\d?\3\d\d(\d\d)?")


def starts_with_data(db: Warehouse, file: SampledFile) -> bool | None:
    """Whether the first row is like those below it. None if nothing tells."""
    first = file.parsed.header
    rows = db.rows(f"SELECT * FROM ({file.parsed.select}) LIMIT {_ROWS}")
    below = [[row[at] for row in rows if row[at]] for at in range(len(first))]
    if any(
        name and not is_numeric(name) and v and all(map(is_numeric, v)) for name, v in zip(first, below, strict=True)
    ):
        return False
    if first[0] in OPERATIONS and len(first) > 1 and set(below[0]) <= OPERATIONS:
        return True
    numbers = [(name, values) for name, values in zip(first, below, strict=True) if is_numeric(name)]
    if not numbers:
        return None
    # A wide table has a column for each year or day, and other values under them.
    periods = all(_PERIOD.fullmatch(name) and not all(map(_PERIOD.fullmatch, v)) for name, v in numbers)
    counted = len(numbers) > 2 and all(a[0].isdigit() and b[0] == str(int(a[0]) + 1) for a, b in pairwise(numbers))
    return not (periods or counted) and all(all(map(is_numeric, values)) for _, values in numbers if values)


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
