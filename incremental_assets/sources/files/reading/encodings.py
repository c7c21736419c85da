"""Brings a text file to UTF-8."""

import codecs
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from incremental_assets.core.temporary import new_file
from incremental_assets.sources.files.reading import encoding_guess
from incremental_assets.sources.files.reading.limits import MIB, Unreadable

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, with which it starts
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# Files that are said to be in the first encoding often hold characters that only the second has.
_SUPERSETS = {"shift_jis": "cp932", "gb2312": "gbk", "utf-8-sig": "utf-8"}
# Likewise Latin-1 is read as Windows-1252, except for the five bytes that only Latin-1 defines.
_LATIN_1 = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))
ANY = "any"


class Decoded(NamedTuple):
    path: Path
    """The file or its copy, in valid UTF-8, perhaps with a BOM."""
    encoding: str
    """What it was read as. For a file with a BOM or in UTF-8, which every `encoding` reads alike, it is `any`."""
    warnings: tuple[str, ...] = ()
    guessed: str | None = None
    """The legacy code page that it was read in, if `encoding` did not name it."""


def to_utf8(path: Path, declared: str | None, scratch: Path) -> Decoded:
    """Decode a file by its BOM, or else by `declared` as far as `encoding_guess` agrees."""
    with path.open("rb", buffering=0) as file:
        head = file.read(4096)
    declared = _SUPERSETS.get(declared or "", declared)
    by_bom = next((name for bom, name in _BOMS.items() if head.startswith(bom)), None)
    valid_utf8 = _is_utf8(path)
    encoding = by_bom or encoding_guess.guess(path, head, declared, valid_utf8)

    if encoding == "utf-8" and valid_utf8:
        if by_bom or declared in (None, "utf-8"):
            return Decoded(path, ANY)
        return Decoded(path, ANY, (f"It is UTF-8 and was read as such, although `encoding` is {declared}.",))
    if declared or encoding not in encoding_guess.LEGACY:
        return Decoded(_utf8_copy(path, encoding, scratch), ANY if by_bom else encoding)
    try:
        copy = _utf8_copy(path, encoding, scratch)
    except Unreadable:
        raise Unreadable(encoding_guess.UNCERTAIN) from None
    warning = (
        f"It is not UTF-8, and was read as {encoding}, which is a guess. "
        f"Check its text, and set `encoding` to {encoding} or to the right one."
    )
    return Decoded(copy, encoding, (warning,), encoding)


def utf8_size(path: Path, encoding: str) -> int:
    """How many bytes of `to_utf8`'s result the start of a file accounts for. It may end within a character."""
    with path.open("rb") as file:
        head = file.read(4)
    encoding = next(
        (name for bom, name in _BOMS.items() if head.startswith(bom)), "utf-8" if encoding == ANY else encoding
    )
    return sum(len(text.encode()) for text in _decode(path, encoding, "ignore"))


def _utf8_copy(path: Path, encoding: str, scratch: Path) -> Path:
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
    return copy


def _decode(path: Path, encoding: str, errors: str = "strict") -> Iterator[str]:
    with path.open("rb", buffering=0) as file:
        chunks = iter(partial(file.read, MIB // 4), b"")
        if encoding == "iso8859-1":
            yield from (codecs.charmap_decode(chunk, "strict", _LATIN_1)[0] for chunk in chunks)
        else:
            yield from codecs.iterdecode(chunks, encoding, errors)


def _is_utf8(path: Path) -> bool:
    try:
        for _ in _decode(path, "utf-8"):
            pass
    except UnicodeError:
        return False
    return True
