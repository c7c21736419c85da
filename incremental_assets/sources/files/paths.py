"""What a file's path says: whether it is a delivery, its format and its capture time."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import cached_property
from itertools import accumulate

FORMATS = {
    "csv": "csv",
    "tsv": "csv",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "json": "json",
    "parquet": "parquet",
    "pq": "parquet",
    "xlsx": "xlsx",
    "xlsm": "xlsx",
}
WORKBOOKS = frozenset({"xlsx", "xlsm", "xlsb", "xls", "ods", "numbers"})
DOCUMENTS = frozenset({"zip", "7z", "tar", "pdf", "doc", "docx", "md"})

MARKER = "_SUCCESS"  # Spark and Hadoop write it into a folder once that is complete

_COMPRESSED = (".gz", ".gzip", ".zst", ".zstd")
_ANY_COMPRESSION = rf"(?i:{'|'.join(map(re.escape, _COMPRESSED))})?"
_EXTENSIONS = re.compile(r"(\.[A-Za-z][A-Za-z0-9]*)*\Z")
_TEXT_AND_NUMBER = re.compile(r"([^0-9]*)([0-9]*)")
_HIDDEN = (".", "~", "_temporary", "_SUCCESS", "_started_", "_committed_", "_delta_log", "__MACOSX")
_SUMMARIES = ("_metadata", "_common_metadata")  # of a Parquet dataset, without its rows
_UNFINISHED = (
    *(".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".inprogress", "._copying_"),
    *(".lock", ".lck", ".swp", ".crc", "~", "_$folder$", "thumbs.db", "desktop.ini"),
)
_DIRECTIVES = {
    **dict.fromkeys("mdHIMSUWV", r"\d{1,2}"),
    **dict.fromkeys("YG", r"\d{4}"),
    **dict.fromkeys("aAbBpZ", r"[^\W\d_]+"),
    "y": r"\d\d",
    "j": r"\d{1,3}",
    "f": r"\d{1,6}",
    "z": r"Z|[+-]\d\d:?\d\d",
}


def passed_over(name: str) -> bool:
    """Return whether a file or folder is hidden, temporary, a lock or a marker."""
    return name.startswith(_HIDDEN) or name.lower().endswith(_UNFINISHED)


class Globs:
    """Some glob patterns. An extension matches in any case, and with or without a compression suffix."""

    def __init__(self, patterns: Iterable[str]) -> None:
        spellings = []
        for pattern in patterns:
            plain = pattern.removeprefix("./").replace("\\", "\\\\")
            # Brackets are as likely part of a name, as in `orders [final].csv`, as a set of characters.
            for spelling in dict.fromkeys([plain, plain.replace("[", "\\[")]):
                spellings.append(_EXTENSIONS.sub(_in_any_case, spelling))
        self._spellings = spellings

    def match(self, path: str) -> bool:
        """Return whether any of the patterns chooses a path."""
        if not self._spellings:
            return False
        if self._spellings == ["**"] or self._matches(path):
            return True
        return is_compressed(path) and self._matches(path.rpartition(".")[0])

    @cached_property
    def _matches(self) -> Callable[[str], bool]:
        from wcmatch import glob  # which is slow to import, and a folder without globs does not need

        return glob.compile(self._spellings, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX, limit=0).match


def _in_any_case(extensions: re.Match[str]) -> str:
    return "".join(f"[{letter.lower()}{letter.upper()}]" if letter.isalpha() else letter for letter in extensions[0])


class Scope:
    """The part of a landing folder that is listed. Paths are relative to it."""

    def __init__(self, patterns: Sequence[str], exclude: Sequence[str]) -> None:
        self.depth = None  # how many folders down a pattern can match, if there is a limit
        if not any("**" in pattern for pattern in patterns):
            self.depth = max(pattern.count("/") for pattern in patterns)
        self._exclude = Globs(exclude)

    def enters(self, folder: str) -> bool:
        """Return whether to list a folder whose parent is listed."""
        if self.depth is not None and folder.count("/") >= self.depth:
            return False
        return not self._leaves_out(folder)

    def keeps(self, file: str) -> bool:
        """Return whether a file in a listed folder is a marker or may be a delivery."""
        name = file.rpartition("/")[2]
        return name == MARKER or not (passed_over(name) or name in _SUMMARIES or self._excludes(file))

    def keeps_member(self, archive: str, member: str) -> bool:
        """Return whether a file in an archive may be a delivery."""
        folders = accumulate(member.split("/")[:-1], "{}/{}".format, initial=archive)
        return not any(map(self._leaves_out, folders)) and self.keeps(f"{archive}/{member}")

    def _leaves_out(self, folder: str) -> bool:
        return passed_over(folder.rpartition("/")[2]) or self._excludes(folder) or self._excludes(f"{folder}/")

    def _excludes(self, path: str) -> bool:
        return self._exclude.match(path)


def format_of(path: str, declared: str | None) -> str | None:
    """Return the format in which a file is read."""
    return declared or FORMATS.get(extension(path))


def is_compressed(path: str) -> bool:
    """Return whether its name says that a file is compressed."""
    return path.lower().endswith(_COMPRESSED)


def partitions(path: str) -> list[str]:
    """Return the folders in a path that are named like `region=eu`."""
    return sorted(part for part in path.split("/")[:-1] if "=" in part)


def extension(path: str) -> str:
    """Return the extension in lower case, under any compression suffix: `csv` for `a.CSV.gz`."""
    name = path.lower()
    if name.endswith(_COMPRESSED):
        name = name.rpartition(".")[0]
    _, dot, suffix = name.rpartition(".")
    return suffix if dot and "/" not in suffix else ""


def by_numbers(path: str) -> list[tuple[str, int]]:
    """Return a key that sorts paths as text, but for their numbers: `_9` comes before `_10`.

    The extensions only break ties, so that `report.csv` comes before `report-corrected.csv` and `report (1).csv`.
    """
    stem = _EXTENSIONS.sub("", path, count=1)
    extensions = path.removeprefix(stem)
    # The "0" stands in for the number, so that digits keep their place among the other characters.
    key = [(text + "0", int(digits)) if digits else (text, -1) for text, digits in _TEXT_AND_NUMBER.findall(stem)]
    return [*key, ("", extensions.count(".")), (extensions, -1)]


def some(paths: Sequence[str]) -> str:
    """Return the first few of some paths, for a message."""
    distinct = list(dict.fromkeys(paths))
    shown = ", ".join(distinct[:3])
    return f"{shown} and {len(distinct) - 3} more" if len(distinct) > 3 else shown


def _split_extension(pattern: str) -> tuple[str, str]:
    """Return a pattern without its extensions, and an expression that matches those in any case."""
    found = _EXTENSIONS.search(pattern)
    assert found
    return pattern[: found.start()], f"(?i:{re.escape(found[0])})"


def capture_time(path: str, pattern: str) -> datetime | None:
    """Return the time that a strptime pattern reads from the tail of a path, in UTC. One without a time gives 1900."""
    stem, suffix = _split_extension(pattern)
    expression = ""
    directives = []
    for token in re.findall(r"(?:%[^%])+|%%|\*+|.", stem):
        if token.startswith("*"):
            expression += "[^/]*?" if token == "*" else ".*?"
        elif token.startswith("%") and token[-1] != "%":
            if expression.endswith("*?"):
                expression += r"(?<!\d)"  # a wildcard must not end in the middle of a number
            letters = token[1::2]
            groups = "".join(f"({_DIRECTIVES.get(letter, '[^/]+?')})" for letter in letters)
            # Numbers that touch need their leading zeros: 2026111 could be 11 January or 1 November.
            expression += groups.replace("{1,2}", "{2}") if len(letters) > 1 else groups
            directives += [f"%{letter}" for letter in letters]
        else:
            expression += re.escape(token[-1])
    found = re.search(rf"(?:^|/){expression}{suffix}{_ANY_COMPRESSION}\Z", path)
    if not found:
        return None
    # A directive may repeat, as in `%Y/orders_%Y%m%d.csv`, which strptime refuses. The last one counts.
    parts = dict(zip(directives, found.groups(), strict=True))
    try:
        time = datetime.strptime("|".join(parts.values()), "|".join(parts))
    except ValueError:
        return None
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
