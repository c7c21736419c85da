"""Brings text to UTF-8. An encoding is declared, marked or certain; otherwise the file is refused."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from incremental_assets.sources.files.reading import encoding_guess as legacy
from incremental_assets.sources.files.reading.limits import MIB, Unreadable
from incremental_assets.sources.files.reading.scratch import new_file

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, with which it starts
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# What people call by the first name, Windows writes as the second.
_SUPERSETS = {"shift_jis": "cp932", "iso8859-1": "cp1252", "gb2312": "gbk", "utf-8-sig": "utf-8"}
_SAMPLE_BYTES = MIB // 4


def to_utf8(path: Path, declared: str | None, scratch: Path) -> tuple[Path, tuple[str, ...]]:
    """The file or its copy in valid UTF-8, perhaps with a BOM, and any warnings."""
    with path.open("rb", buffering=0) as file:
        head = file.read(4096)
    declared = _SUPERSETS.get(declared or "", declared)
    marked = next((name for mark, name in _MARKS.items() if head.startswith(mark)), None)
    valid = _decodes(path, "utf-8")

    if declared and declared != "utf-8" and valid and not marked and b"\0" not in head and _sample(path):
        # Legacy text is next to never valid UTF-8, while UTF-8 often is valid legacy text, and garbled.
        return path, (f"It is UTF-8 and was read as such, although `encoding` is {declared}.",)
    if declared in (None, "utf-16"):
        declared = _unmarked_utf16(head, valid) or declared
    encoding = marked or declared or _detect(path, head, valid)
    if encoding == "utf-8" and valid:
        return path, ()

    copy, line = new_file(scratch), 1
    with copy.open("wb") as target:
        try:
            for text in _decode(path, encoding):
                target.write(text.encode())
                line += text.count("\n")
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise Unreadable(
                f"line {line} is not valid {encoding}. Correct the line, or set `encoding` to the file's."
            ) from None
    return copy, ()


def _detect(path: Path, head: bytes, valid_utf8: bool) -> str:
    if valid_utf8:
        return "iso2022_jp_ext" if b"\x1b$B" in head else "utf-8"
    sample = _sample(path)
    as_utf8 = sample.decode(errors="replace")
    if len(re.findall("[^\0-\x7f\ufffd]", as_utf8)) >= as_utf8.count("\ufffd"):
        return "utf-8"  # but damaged or mixed, which decoding reports with the line
    encoding = legacy.recognise(sample)
    if encoding is None or not _decodes(path, encoding):
        raise Unreadable(
            "it is not UTF-8, and its encoding is not certain. Set `encoding`, "
            "such as cp932 for Japanese or cp1252 for Western European text."
        )
    return encoding


def _unmarked_utf16(head: bytes, valid_utf8: bool) -> str | None:
    """UTF-16 shows in the NUL beside each ASCII character. A stray NUL in a later row is no such sign."""
    if b"\0" not in (re.split(b"[\r\n]", head, maxsplit=1)[0] if valid_utf8 else head):
        return None
    ascii_characters, encoding = max(
        (len(re.findall("[\t\n\r -~]", head.decode(name, "ignore"))), name) for name in ("utf-16-le", "utf-16-be")
    )
    enough = max(2, len(head) / 20, head.count(0) * 2 / 3)
    return encoding if ascii_characters >= enough else None


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb", buffering=0) as file:
        yield from iter(partial(file.read, MIB // 4), b"")


def _decode(path: Path, encoding: str) -> Iterator[str]:
    return codecs.iterdecode(_chunks(path), encoding)


def _decodes(path: Path, encoding: str) -> bool:
    try:
        for _ in _decode(path, encoding):
            pass
    except UnicodeError:
        return False
    return True


def _sample(path: Path) -> bytes:
    """The first lines that are not ASCII, wherever in the file they are."""
    sample = bytearray()
    with path.open("rb") as file:
        for line in iter(partial(file.readline, _SAMPLE_BYTES), b""):
            if not line.isascii():
                sample += line
                if len(sample) >= _SAMPLE_BYTES:
                    # No encoding has a byte under "0" inside a character, so this cuts between two.
                    return bytes(sample.rstrip(bytes(range(ord("0"), 256))) or sample)
    return bytes(sample)
