"""Reading the numbers that change files encode in text. These are steps of a cast, which end in a number's spelling.

Kafka Connect writes a decimal as the Base64 of its unscaled value, in two's complement. No function decodes that on
every engine, and a value can have 38 digits, which is all that they compute with. So the digits are summed, those of a
negative number inverted first:

    /wY=                        as it was delivered
    -3000000000000000000000?W   its sign, its length modulo 4, and 22 digits, each as the character 48 + its value
    -3W15                       with all but the last digit summed
    -249                        with the last one too, but for the bits that only fill it up
    -250E-2                     with the 1 that two's complement adds, and the scale
"""

import string
from functools import partial

from incremental_assets.core.types import BIGINT, INTEGER, Type
from incremental_assets.sql.casts.model import Step
from incremental_assets.sql.dialect import Dialect

_ALPHABET = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
_DIGITS = "".join(chr(ord("0") + value) for value in range(64))
_DIGIT = f"[{_ALPHABET}]"  # spelled out, since a range may go by the collation
_BASE64 = f"(({_DIGIT}{{4}}){{0,4}}{_DIGIT}{{3}}({_DIGIT}|=)|({_DIGIT}{{4}}){{0,5}}{_DIGIT}{{2}}==)"  # 1 to 16 bytes
_WIDTH = 22  # the digits of 16 bytes
_GROUP = 7  # digits whose sum fits a bigint
_WIDE = Type("decimal", 38, 0)
_LAST_DIGIT_BITS = {"0": 6, "3": 4, "2": 2}  # how many count, by the length modulo 4


def base64_decimal(dialect: Dialect, scale: int) -> list[Step]:
    """Return the steps that spell a decimal in Base64 as a number."""
    return [
        partial(_to_digits, dialect),
        partial(_sum_leading_digits, dialect),
        partial(_add_last_digit, dialect),
        partial(_to_spelling, dialect, scale),
    ]


def trailing_number(dialect: Dialect) -> list[Step]:
    """Return the step that keeps only the digits at the end of a text, such as the name of a log's file."""
    pattern = "(.*[^0-9])?([0-9]+)"

    def keep_digits(text: str) -> str:
        digits = dialect.rewrite(text, pattern, r"\2")
        return f"CASE WHEN {dialect.matches(text, pattern)} THEN {digits} END"

    return [keep_digits]


def _to_digits(dialect: Dialect, text: str) -> str:
    bare = f"RTRIM({text}, '=')"
    length = dialect.to_text(dialect.cast(f"MOD(LENGTH({bare}), 4)", INTEGER), INTEGER)

    def spelled(sign: str, digits: str) -> str:
        translated = f"TRANSLATE({bare}, '{_ALPHABET}', {dialect.string(digits)})"
        return f"'{sign}' || {length} || LPAD({translated}, {_WIDTH}, '0')"

    is_negative = dialect.matches(text, f"[{_ALPHABET[32:]}].*")
    signed = f"CASE WHEN {is_negative} THEN {spelled('-', _DIGITS[::-1])} ELSE {spelled('+', _DIGITS)} END"
    return f"CASE WHEN {dialect.matches(text, _BASE64)} THEN {signed} END"


def _digit(text: str, position: int) -> str:
    return f"(ASCII(SUBSTR({text}, {position}, 1)) - {ord('0')})"


def _sum_leading_digits(dialect: Dialect, text: str) -> str:
    """Sum 21 digits. Their 126 bits always fit 38 decimal digits."""
    first = 3
    last = first + _WIDTH - 1
    total = ""
    for start in range(first, last, _GROUP):
        group = dialect.cast(_digit(text, start), BIGINT)
        for position in range(start + 1, start + _GROUP):
            group = f"({group} * 64 + {_digit(text, position)})"
        group = dialect.cast(group, _WIDE)
        total = f"({total} * {64**_GROUP} + {group})" if total else group
    return f"SUBSTR({text}, 1, 2) || SUBSTR({text}, {last}, 1) || {dialect.to_text(total, _WIDE)}"


def _add_last_digit(dialect: Dialect, text: str) -> str:
    """Complete the sum, or leave it out if it has more than 38 digits."""
    leading = dialect.parse(f"SUBSTR({text}, 4)", _WIDE)
    digit = _digit(text, 3)
    cases = []
    for length, bits in _LAST_DIGIT_BITS.items():
        spare = 2 ** (6 - bits)
        last = dialect.cast(f"({digit} - MOD({digit}, {spare})) / {spare}", INTEGER)
        total = f"{_below(dialect, leading, 10**38 // 2**bits)} * {2**bits} + {last}"
        cases.append(f"WHEN '{length}' THEN {total}")
    magnitude = dialect.to_text(f"CASE SUBSTR({text}, 2, 1) {' '.join(cases)} END", _WIDE)
    return f"SUBSTR({text}, 1, 1) || {magnitude}"


def _to_spelling(dialect: Dialect, scale: int, text: str) -> str:
    """Spell the number. One that is too large is NULL, or on Oracle has no digits, so that a later step refuses it."""
    parsed = dialect.parse(f"SUBSTR({text}, 2)", _WIDE)
    magnitude = f"CASE WHEN LENGTH({text}) > 1 THEN {parsed} END"  # on Oracle, a sum that was left out leaves its sign
    negative = f"-1 - {_below(dialect, magnitude, 10**38 - 1)}"
    value = f"CASE WHEN SUBSTR({text}, 1, 1) = '-' THEN {negative} ELSE {magnitude} END"
    return f"{dialect.to_text(value, _WIDE)} || 'E-{scale}'"


def _below(dialect: Dialect, number: str, limit: int) -> str:
    """Return a number if it is below a limit. The test is inside the arithmetic, which then cannot overflow."""
    return f"CASE WHEN {number} < {dialect.parse(dialect.string(str(limit)), _WIDE)} THEN {number} END"
