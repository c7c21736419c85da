"""What a folder's paths and headers say: which tables it holds, and when its files were captured."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from incremental_assets.sources.files.landing import paths

T = TypeVar("T")

_NUMBER = "[0-9]*"
_DAYS = ("%Y%m%d", "%Y-%m-%d", "%Y_%m_%d")
_TIMES = [f"{gap}{time}" for time in ("%H%M%S", "%H-%M-%S", "%H:%M:%S", "%H%M") for gap in ("T", "_", "-", " ", "")]
_CAPTURE_PATTERNS = [f"*{day}{time}*" for time in (*_TIMES, "") for day in _DAYS] + ["%Y/%m/%d/*"]


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items, evenly spaced, and always the last."""
    step = max(len(items) - 1, 0) / max(count - 1, 1)
    return [items[i] for i in sorted({len(items) - 1 - round(n * step) for n in range(count)})] if items else []


def family(path: str) -> str:
    """The glob of the paths that differ from this one only in their numbers and dates."""
    return re.sub("[0-9]([-_ .:T]?[0-9])*", _NUMBER, path)


def title(glob: str) -> str:
    """The words by which a glob chooses its files."""
    words = (part.replace(_NUMBER, "").partition(".")[0].strip("*-_ ") for part in glob.split("/"))
    return next(filter(None, words), "")


def patterns(own: Sequence[str], every: Iterable[str]) -> list[str]:
    """The globs of one table among others: just its subfolder, if it has one to itself."""
    folder = own[0].partition("/")[0] + "/"
    return [f"{folder}**"] if set(own) == {glob for glob in every if glob.startswith(folder)} else list(own)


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
    return sorted({f"**/*.{paths.extension(path)}".removesuffix(".") for path in files})


def captured_at(files: Sequence[str]) -> str | None:
    """The most exact pattern that reads a plausible time from every path."""

    def reads(pattern: str, path: str) -> bool:
        time = paths.capture_time(path, pattern)
        return time is not None and 1970 <= time.year < 2100

    return next((pattern for pattern in _CAPTURE_PATTERNS if all(reads(pattern, path) for path in files)), None)
