"""Recognises CP932 and Windows-1252.

Statistical detectors always name a favourite, and on a few names among numbers it is often wrong. These
tests instead ask whether the text is spelled as only Japanese, or only a Western language, would be.
"""

import re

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


def recognise(sample: bytes) -> str | None:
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
