"""The encoding that the first release chose for a file without a BOM. Frozen: do not extend or improve it.

Released pipelines rely on these guesses, and any change would alter their text. A file that is not recognised needs
`encoding`. CP932 and Windows-1252 are recognised by whether the text is spelled as only Japanese, or only a Western
language, would be. A statistical detector is no substitute: on a few names among numbers it is often wrong.
"""

import re
from functools import partial
from pathlib import Path

from incremental_assets.sources.files.reading.limits import MIB, Unreadable

LEGACY = frozenset({"cp932", "cp1252", "iso2022_jp_ext"})
UNCERTAIN = (
    "it is not UTF-8, and its encoding is not certain. Set `encoding`, "
    "such as cp932 for Japanese or cp1252 for Western European text."
)

_SAMPLE_BYTES = MIB // 4
_ALPHABETS = [
    set(letters)
    for letters in (
        "àâçéèêëîïôœùûü",  # French
        "äöüßé",  # German
        "áéíñóúüºª",  # Spanish
        "àçéèíïóòúü",  # Catalan
        "áàâãçéêíóôõúºª",  # Portuguese
        "àéèìòóù",  # Italian
        "åæøé",  # Danish, Norwegian
        "åäöé",  # Swedish, Finnish
    )
]
_SIGNS = set("\xa0€£¥¢©®™°±µ·«»‘’“”„–—…•§²³¼½¾×÷¿¡´")
# Read as Windows-1252, the letters of other code pages turn into signs within words, or into runs.
_FOREIGN = re.compile(r"[A-Za-zÀ-ÿ][£¥¿¡]|[£¥³¼¾©®«»±„][À-ÿ]|[£¥³¼¾©][a-z]|[a-z][„”][a-z]|[a-z][À-Ö]|[À-ÿ]{4}")
_WORD = re.compile(r"[A-Za-zÀ-ÖØ-öø-ÿŒœºª]+")


def guess(path: Path, head: bytes, declared: str | None, valid_utf8: bool) -> str:
    """The encoding to read a file in. `head` is its first bytes."""
    if declared not in (None, "utf-8") and valid_utf8 and b"\0" not in head and _sample(path):
        # Legacy text is next to never valid UTF-8, while UTF-8 read as legacy text is garbled without an error.
        return "utf-8"
    if declared in (None, "utf-16"):
        declared = _unmarked_utf16(head, valid_utf8) or declared
    if declared:
        return declared
    if valid_utf8:
        return "iso2022_jp_ext" if b"\x1b$B" in head else "utf-8"
    sample = _sample(path)
    as_utf8 = sample.decode(errors="replace")
    if len(re.findall("[^\0-\x7f\ufffd]", as_utf8)) >= as_utf8.count("\ufffd"):
        return "utf-8"  # but damaged or mixed, which decoding reports with the line
    if encoding := _code_page(sample):
        return encoding
    raise Unreadable(UNCERTAIN)


def _unmarked_utf16(head: bytes, valid_utf8: bool) -> str | None:
    """UTF-16 shows in the NUL beside each ASCII character. A stray NUL in a later row is no such sign."""
    if b"\0" not in (re.split(b"[\r\n]", head, maxsplit=1)[0] if valid_utf8 else head):
        return None
    ascii_characters, encoding = max(
        (len(re.findall("[\t\n\r -~]", head.decode(name, "ignore"))), name) for name in ("utf-16-le", "utf-16-be")
    )
    enough = max(2, len(head) / 20, head.count(0) * 2 / 3)
    return encoding if ascii_characters >= enough else None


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


def _code_page(sample: bytes) -> str | None:
    """The encoding of lines that are not UTF-8, if just one fits."""
    shapes = _cp932_shapes(sample)
    japanese = "JJ" in shapes and shapes.count("J") > 2 * shapes.count("?")
    western = _is_western(sample)
    if japanese != western:
        # A lone kanji can pass for a curly quote and a letter, but then it starts a word.
        lone_kanji = "J" in shapes and "?" not in shapes and "aJ" not in shapes
        return "cp932" if japanese else None if lone_kanji else "cp1252"
    return None


def _cp932_shapes(sample: bytes) -> str:
    """Per character: J kana or common kanji, k half-width kana, ? rare, a ASCII letter. "" if not CP932."""
    try:
        text = sample.decode("cp932")
    except UnicodeDecodeError:
        return ""

    def shape(character: str) -> str:
        code = character.encode("cp932")
        if character.isascii():
            return "a" if character.isalpha() else " "
        return "k" if len(code) == 1 else "J" if code < b"\x98\x73" else "?"

    return text.translate({ord(character): shape(character) for character in set(text)})


def _is_western(sample: bytes) -> bool:
    try:
        text = sample.decode("cp1252")
    except UnicodeDecodeError:
        return False
    signs = {character for character in _WORD.sub("", text) if not character.isascii()}
    words = {word.lower() for word in _WORD.findall(text) if not word.isascii()}
    return signs <= _SIGNS and not _FOREIGN.search(text) and all(map(_is_western_word, words))


def _is_western_word(word: str) -> bool:
    accented = [letter for letter in word if not letter.isascii()]
    return (len(word) == 1 or len(accented) < len(word)) and any(set(accented) <= a for a in _ALPHABETS)
