"""What a folder's paths and headers say: which tables it holds, and when its files were captured.

Paths that differ only in their numbers and dates are a family, which a glob stands for. Families with much the same
columns are one table.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from incremental_assets.core import names
from incremental_assets.sources.files import paths

T = TypeVar("T")

DMS_CHANGES = "*%Y%m%d-%H%M%S%f*"

_NUMBER = "[0-9]*"  # as a glob
_ARCHIVE_FOLDERS = re.compile(r"(?i).*\.zip/(.*/)?(?=[^/]*[a-z][^/]*\.)")  # before a member with a word in its name
_DATE_FOLDER = re.compile(r"(?:^|/)([^/=]+)=(?:\d{4}-?\d\d-?\d\d)(?=/)")


def _capture_patterns() -> list[list[str]]:
    """List the patterns for `captured_at`, the most exact first. A pair differs in the order of day and month."""
    clocks = ("%H%M%S", "%H-%M-%S", "%H:%M:%S", "%H%M")
    times = [f"{gap}{clock}" for clock in clocks for gap in ("T", "_", "-", " ", "")]
    days = ("%Y%m%d", "%Y-%m-%d", "%Y_%m_%d")
    in_names = [f"*{day}{time}*" for time in (*times, "") for day in days]
    in_folders = ["%Y/%m/%d/*", "*=%Y-%m-%d/*=%H/**", "*=%Y-%m-%d/**", "*=%Y%m%d/**", "*=%Y/*=%m/*=%d/**"]
    year_first = [[pattern] for pattern in (DMS_CHANGES, *in_names, *in_folders)]
    year_last = [[f"*%m{gap}%d{gap}%Y*", f"*%d{gap}%m{gap}%Y*"] for gap in "-_."]
    return year_first + year_last


def spread(items: Sequence[T], count: int) -> list[T]:
    """Return at most `count` items, evenly spaced, and always the last."""
    if not items:
        return []
    last = len(items) - 1
    step = last / max(count - 1, 1)
    positions = {last - round(number * step) for number in range(count)}
    return [items[position] for position in sorted(positions)]


def family(path: str) -> str:
    """Return the glob of the paths that differ from this one only in their numbers and dates."""
    return re.sub("[0-9]([-_ .:T]?[0-9])*", _NUMBER, path)


def title(glob: str) -> str:
    """Return the first words by which a glob chooses its files, or an empty text if it has none."""
    for part in _ARCHIVE_FOLDERS.sub("", glob).split("/"):  # a member says more than its archive
        stem = part.replace(_NUMBER, "").partition(".")[0]
        if found := stem.strip("*-_ "):
            return found
    return ""


def words(glob: str) -> str:
    """Return all the words of a family's glob, without its numbers and its extensions."""
    folder, slash, name = glob.replace(_NUMBER, " ").rpartition("/")
    return f"{folder}{slash}{name.partition('.')[0]}".strip("*-_/ ")


def subfolder(glob: str) -> str:
    """Return the words of the folder whose files a glob chooses all of, or an empty text if there is no such folder."""
    if "/**" not in glob:
        return ""
    folder = glob.partition("/**")[0].rpartition("/")[2]
    if folder.lower().endswith(".zip"):
        return ""
    return title(folder.replace(".", "_"))  # a topic is db.schema.table


def patterns(own: Sequence[str], every: Collection[str]) -> list[str]:
    """Return the `pattern` of a table: its `own` globs, or its subfolder if no other of `every` glob is in there."""
    folder = ""
    for name in own[0].split("/")[:-1]:
        folder += f"{name}/"
        if set(own) != {glob for glob in every if glob.startswith(folder)}:
            continue
        below = [glob.removeprefix(folder) for glob in own]
        if any(re.search(r"(?i)\.zip/|\.xls.$", glob) for glob in below):  # which are loaded only if they are named
            return [folder + glob for glob in by_extension(below)]
        return [folder + "**"]
    return list(own)


def tables(headers: Mapping[str, Collection[str]]) -> list[list[str]]:
    """Group families, given with their columns, into tables. Families of one table share over half their columns."""
    groups: list[tuple[set[str], list[str]]] = []
    for glob, header in headers.items():
        columns = {name.replace("_", "") for name in header}
        for group_columns, group_globs in groups:
            if 2 * len(columns & group_columns) > len(columns | group_columns):
                group_globs.append(glob)
                break
        else:
            groups.append((columns, [glob]))
    return [globs for _, globs in groups]


def by_extension(files: Iterable[str]) -> list[str]:
    """Return globs that choose files of these kinds, and nothing that lies among them."""
    globs = set()
    for path in files:
        glob = f"**/*.{paths.extension(path)}".removesuffix(".")
        if ".zip/" in path.lower():
            glob = f"**/*.zip/{glob}"
        globs.add(glob)
    return sorted(globs)


def captured_at(files: Sequence[str]) -> list[str]:
    """Return the most exact pattern that reads a time from every path, or two if day and month could be swapped."""
    for rivals in _capture_patterns():
        fitting = [pattern for pattern in rivals if all(_gives_plausible_time(path, pattern) for path in files)]
        if fitting:
            return fitting
    return []


def _gives_plausible_time(path: str, pattern: str) -> bool:
    time = paths.capture_time(path, pattern)
    return time is not None and 1970 <= time.year < 2100


def undated(partitions: Sequence[str], listed: Sequence[str]) -> list[str]:
    """Return the partition columns that are no part of a date, going by the first of the `listed` paths."""
    dated = {names.snake(name) for name in _DATE_FOLDER.findall(listed[0])} | {"year", "month", "day", "hour"}
    return [column for column in partitions if column not in dated]


def in_archives(listed: Iterable[str]) -> list[str]:
    """Return the paths by which files are dated: for a member of an archive, the archive's."""
    return [re.sub(r"(?i)(?<=\.zip)/.*", "", path) for path in listed]
