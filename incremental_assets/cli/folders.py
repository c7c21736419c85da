"""What a folder's paths and headers say: which tables it holds, and when its files were captured."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import TypeVar

from incremental_assets.core import names
from incremental_assets.sources.files import paths

T = TypeVar("T")

_NUMBER = "[0-9]*"
_DAYS = ("%Y%m%d", "%Y-%m-%d", "%Y_%m_%d")
_TIMES = [f"{gap}{time}" for time in ("%H%M%S", "%H-%M-%S", "%H:%M:%S", "%H%M") for gap in ("T", "_", "-", " ", "")]
DMS_CHANGES = "*%Y%m%d-%H%M%S%f*"
_CAPTURE_PATTERNS = [
    DMS_CHANGES,
    *(f"*{day}{time}*" for time in (*_TIMES, "") for day in _DAYS),
    *("%Y/%m/%d/*", "*=%Y-%m-%d/*=%H/**", "*=%Y-%m-%d/**", "*=%Y%m%d/**", "*=%Y/*=%m/*=%d/**"),
]
_EITHER_ORDER = [(f"*%m{gap}%d{gap}%Y*", f"*%d{gap}%m{gap}%Y*") for gap in "-_."]


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items, evenly spaced, and always the last."""
    step = max(len(items) - 1, 0) / max(count - 1, 1)
    return [items[i] for i in sorted({len(items) - 1 - round(n * step) for n in range(count)})] if items else []


def family(path: str) -> str:
    """The glob of the paths that differ from this one only in their numbers and dates."""
    return re.sub("[0-9]([-_ .:T]?[0-9])*", _NUMBER, path)


def title(glob: str) -> str:
    """The words by which a glob chooses its files."""
    parts = re.sub(r"(?i).*\.zip/(?=.*[^*/])", "", glob).split("/")  # a member says more than its archive
    words = (part.replace(_NUMBER, "").partition(".")[0].strip("*-_ ") for part in parts)
    return next(filter(None, words), "")


def subfolder(glob: str) -> str:
    """The words of the folder whose files a glob chooses all of."""
    folder = glob.partition("/**")[0].rpartition("/")[2] if "/**" in glob else ""
    return "" if folder.lower().endswith(".zip") else title(folder.replace(".", "_"))  # a topic is db.schema.table


def patterns(own: Sequence[str], every: Collection[str]) -> list[str]:
    """The globs of one table among others: just its subfolder, if it has one to itself."""
    for folder in accumulate(f"{name}/" for name in own[0].split("/")[:-1]):
        if set(own) == {glob for glob in every if glob.startswith(folder)}:
            below = [glob.removeprefix(folder) for glob in own]
            must_be_named = any(re.search(r"(?i)\.zip/|\.xls.$", glob) for glob in below)
            return [folder + glob for glob in (by_extension(below) if must_be_named else ["**"])]
    return list(own)


def tables(headers: Mapping[str, Collection[str]]) -> list[list[str]]:
    """Group families, given with their columns. Those that share more than half of their columns are one table."""
    groups: list[tuple[set[str], list[str]]] = []
    for glob, header in headers.items():
        columns = {name.replace("_", "") for name in header}
        for theirs, globs in groups:
            if 2 * len(columns & theirs) > len(columns | theirs):
                globs.append(glob)
                break
        else:
            groups.append((columns, [glob]))
    return [globs for _, globs in groups]


def by_extension(files: Iterable[str]) -> list[str]:
    """Globs that choose files of these kinds, and nothing that lies among them."""
    archive = re.compile(r"(?i).*\.zip/")
    return sorted(
        {f"{'**/*.zip/' * bool(archive.match(path))}**/*.{paths.extension(path)}".removesuffix(".") for path in files}
    )


def captured_at(files: Sequence[str]) -> list[str]:
    """The most exact pattern that reads a plausible time from every path, or both if day and month could be swapped."""

    def reads(pattern: str) -> bool:
        times = (paths.capture_time(path, pattern) for path in files)
        return all(time is not None and 1970 <= time.year < 2100 for time in times)

    choices = [*zip(_CAPTURE_PATTERNS), *_EITHER_ORDER]
    return next(filter(None, (list(filter(reads, rivals)) for rivals in choices)), [])


def undated(partitions: Sequence[str], listed: Sequence[str]) -> list[str]:
    """Those partition columns that are no part of a date."""
    dated = re.compile(r"(?:^|/)([^/=]+)=(?:\d{4}-?\d\d-?\d\d)(?=/)")
    days = {names.snake(name) for name in dated.findall(listed[0])} | {"year", "month", "day", "hour"}
    return [column for column in partitions if column not in days]


def in_archives(listed: Iterable[str]) -> list[str]:
    """The paths by which files are dated: those of their archives, if they are in any."""
    return [re.sub(r"(?i)(?<=\.zip)/.*", "", path) for path in listed]
