"""Oracle's SQL for the exact text of a value, and for hashes, within its limit on the length of a text."""

from collections.abc import Sequence

MAX_TEXT_BYTES = 4000  # of a VARCHAR2, a literal or a concatenation
_HASHES_PER_TEXT = MAX_TEXT_BYTES // 64


def number_text(number: str) -> str:
    """Return a NUMBER as text, with every digit and no trailing zeros."""
    shortest = f"TO_CHAR({number}, 'TM9', 'NLS_NUMERIC_CHARACTERS=''.,''')"
    return rf"REGEXP_REPLACE({shortest}, '^(-?)[.]', '\10.')"  # TM9 writes 0.5 as .5


def double_text(double: str) -> str:
    """Return a double as the fewest digits that read back as the same. Oracle writes 0.1 as 1.0000000000000001E-001."""

    def with_decimals(count: int) -> str:
        return f"TO_CHAR({double}, '9.{'9' * count}EEEE')"

    tries = " ".join(f"WHEN TO_BINARY_DOUBLE({text}) THEN {text}" for text in (with_decimals(14), with_decimals(15)))
    plain = number_text(f"TO_NUMBER(CASE {double} {tries} ELSE {with_decimals(16)} END)")
    return (
        f"CASE WHEN {double} = 0 THEN '0' WHEN ABS({double}) BETWEEN 1e-40 AND 1e40 THEN {plain} "
        f"ELSE TO_CHAR({double}) END"
    )


def blob_text(blob: str) -> str:
    """Return a BLOB in hex. Where that would not fit a text, its hash stands for it."""
    size = MAX_TEXT_BYTES // 2
    return (
        f"CASE WHEN DBMS_LOB.GETLENGTH({blob}) > {size} THEN 'sha256:' || LOWER({_lob_sha256(blob)}) "
        f"ELSE LOWER(RAWTOHEX(DBMS_LOB.SUBSTR({blob}, {size}, 1))) END"
    )


def upper_sha256(text: str) -> str:
    """Return the SHA-256 of a text, in upper-case hex."""
    if text.startswith("TO_CLOB("):  # as the dialect's `to_text` and `string` spell every large text
        return _lob_sha256(text)
    return f"RAWTOHEX(STANDARD_HASH({text}, 'SHA256'))"


def _lob_sha256(lob: str) -> str:
    return f"RAWTOHEX(DBMS_CRYPTO.HASH({lob}, 4))"  # SQL cannot name the constant HASH_SH256


def joined_hashes(texts: Sequence[str]) -> str:
    """Return one text that stands for several. They may be too long to concatenate, and so may their hashes."""
    if not texts:
        return "'-'"
    hashes = [f"CASE WHEN LENGTH({text}) > 0 THEN {upper_sha256(text)} ELSE '-' END" for text in texts]
    while len(hashes) > _HASHES_PER_TEXT:
        groups = [hashes[start : start + _HASHES_PER_TEXT] for start in range(0, len(hashes), _HASHES_PER_TEXT)]
        hashes = [upper_sha256(" || ".join(group)) for group in groups]
    return " || ".join(hashes)
