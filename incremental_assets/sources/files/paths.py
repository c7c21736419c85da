"""What a file's path says: whether it is a delivery, its format and its capture time."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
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
    """Whether a file or folder is hidden, temporary, a lock or a marker."""
    return name.startswith(_HIDDEN) or name.lower().endswith(_UNFINISHED)


class Scope:
    """The part of a landing folder that is listed. Paths are relative to it."""

    def __init__(self, patterns: Sequence[str], exclude: Sequence[str]) -> None:
        self.depth = None if any("**" in p for p in patterns) else max(p.count("/") for p in patterns)
        """How many folders down a pattern can match. None if there is no limit."""
        self._exclude = globs(exclude) if exclude else None

    def enters(self, folder: str) -> bool:
        """Whether to list a folder whose parent is listed."""
        if self.depth is not None and folder.count("/") >= self.depth:
            return False
        return not self._leaves_out(folder)

    def keeps(self, file: str) -> bool:
        """Whether a file in a listed folder is a marker or may be a delivery."""
        name = file.rpartition("/")[2]
        return name == MARKER or not (passed_over(name) or name in _SUMMARIES or self._excludes(file))

    def keeps_member(self, archive: str, member: str) -> bool:
        """Whether a file in an archive may be a delivery."""
        folders = accumulate(member.split("/")[:-1], "{}/{}".format, initial=archive)
        return not any(map(self._leaves_out, folders)) and self.keeps(f"{archive}/{member}")

    def _leaves_out(self, folder: str) -> bool:
        return passed_over(folder.rpartition("/")[2]) or self._excludes(folder) or self._excludes(f"{folder}/")

    def _excludes(self, path: str) -> bool:
        return bool(self._exclude and self._exclude.fullmatch(path))


def format_of(path: str, declared: str | None) -> str | None:
    """The format in which a file is read."""
    return declared or FORMATS.get(extension(path))


def is_compressed(path: str) -> bool:
    """Whether its name says that a file is compressed."""
    return path.lower().endswith(_COMPRESSED)


def partitions(path: str) -> list[str]:
    """The folders in a path that are named like `region=eu`."""
    return sorted(part for part in path.split("/")[:-1] if "=" in part)


def extension(path: str) -> str:
    """The extension in lower case, under any compression suffix: `csv` for `a.CSV.gz`."""
    name = path.lower()
    if name.endswith(_COMPRESSED):
        name = name.rpartition(".")[0]
    _, dot, suffix = name.rpartition(".")
    return suffix if dot and "/" not in suffix else ""


def globs(patterns: Iterable[str]) -> re.Pattern[str]:
    """One expression that fully matches the paths that any of the patterns choose."""
    return re.compile(f"(?:{'|'.join(map(_glob, patterns))}){_ANY_COMPRESSION}", re.DOTALL)


def _glob(pattern: str) -> str:
    # Not wcmatch: there `**.csv` stays out of subfolders, and `a [1].csv` does not match the file of that name.
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}

    def translate(token: re.Match[str]) -> str:
        literal = re.escape(token[0])
        if not token["members"]:
            return wildcards.get(token[0], literal)
        members = re.escape(token["members"]).replace(r"\-", "-")
        # Brackets are as likely part of a name, as in `orders [final].csv`, as a set of characters.
        either = f"(?:{literal}|[{'^/' if token['negated'] else ''}{members}])"
        try:
            return re.compile(either).pattern
        except re.error:
            return literal

    stem, suffix = _split_extension(pattern.removeprefix("./"))
    return re.sub(r"\*\*/?|\[(?P<negated>!?)(?P<members>[^]/]+)]|.", translate, stem) + suffix


def _split_extension(pattern: str) -> tuple[str, str]:
    """A pattern without its extensions, and an expression that matches those in any case."""
    found = re.search(r"(\.[A-Za-z][A-Za-z0-9]*)*\Z", pattern)
    assert found
    return pattern[: found.start()], f"(?i:{re.escape(found[0])})"


def capture_time(path: str, pattern: str) -> datetime | None:
    """The time that a strptime pattern reads from the tail of a path, in UTC. One without a time gives 1900."""
    stem, suffix = _split_extension(pattern)
    expression, directives = "", []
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
