"""Names that are declared in place of a header, and the warnings where the header's place is in doubt."""

from collections.abc import Sequence

from incremental_assets.core import names
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.reading.csv.records import CsvRecord
from incremental_assets.sources.files.reading.limits import Unreadable


def declared_names(settings: Files, path: str) -> tuple[str, ...]:
    """The names that `column_names` gives a file. There are none if files have a header."""
    if not isinstance(by_glob := settings.column_names, dict):
        return by_glob or ()
    # Not in the order in which they are written: tools that handle YAML may change it.
    for glob in sorted(by_glob, key=lambda glob: (-len(glob), glob)):
        if paths.globs([glob]).fullmatch(path):
            return by_glob[glob]
    raise Unreadable("no glob of `column_names` matches it. Add one, or leave the file out with `exclude`.")


def passed_over(titles: Sequence[CsvRecord], header: CsvRecord) -> tuple[str, ...]:
    """A warning if rows were taken for a title."""
    if not titles:
        return ()
    return (
        f"Its header is at line {header.line}. The title above it, which starts {titles[0].text.strip()[:80]!r}, was "
        "passed over. Set `skip_rows` if that is wrong.",
    )


def repeated(declared: Sequence[str | None], first: CsvRecord) -> tuple[str, ...]:
    """A warning if a file that is said to have no header starts with one."""
    wanted, found = ({names.letters(names.snake(name)) for name in row if name} for row in (declared, first.fields))
    if 2 * len(wanted & found) <= len(wanted):
        return ()
    return (
        f"Line {first.line} looks like a header, and was loaded as a row. "
        f"Remove `column_names`, or set `skip_rows: {first.line}`.",
    )
