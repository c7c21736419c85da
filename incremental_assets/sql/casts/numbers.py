"""Reading numbers, with any separator and exponent.

The steps remove the marks of thousands, split the rest into its parts, and count the digits that the value needs
before the engine parses it. So a value that would be rounded, or would overflow, is NULL.
"""

from functools import partial

from incremental_assets.core import dates
from incremental_assets.core.types import BIGINT, INTEGER, INTEGER_LIMITS, Type
from incremental_assets.sql.casts import encoded
from incremental_assets.sql.casts.model import UNPADDED, Cast, Reading, Step
from incremental_assets.sql.dialect import Dialect

_EXPONENT = "(E[+-]?[0-9]{1,3})?"
_NUMBER = f"[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+){_EXPONENT}"
_EITHER_SEPARATOR = "[+-]?[1-9][0-9]{0,2},[0-9]{3}"
DOUBTFUL_POINT = "[+-]?[1-9][0-9]{0,2}[.][0-9]{3}"
_PADDED = "([+][0-9]|-?0[0-9])[0-9., ']*"
_PLAIN_DIGITS = 18  # on either side of the point, for a type that has no precision

# The text between the last two steps, and a back-reference to each of its groups.
_PARTS = "([+-]?)[|]([0-9]*)[|]([0-9]*)[|]([+-]?)([0-9]*)"
_SIGN = r"\1"
_WHOLE = r"\2"
_FRACTION = r"\3"
_EXPONENT_SIGN = r"\4"
_EXPONENT_DIGITS = r"\5"


def number(dialect: Dialect, cast: Cast) -> Reading:
    """Return how an exact number or a double is read."""
    steps: list[Step] = [
        partial(_ungroup, dialect, cast),
        partial(_split, dialect),
        partial(_to_number, dialect, cast.target),
    ]
    if cast.encoding == dates.BASE64_DECIMAL:
        return Reading("", [*encoded.base64_decimal(dialect, cast.target.scale), *steps])
    if cast.encoding == dates.TRAILING_NUMBER:
        return Reading("", [*encoded.trailing_number(dialect), *steps])
    return Reading(_plain_spelling(cast), steps)


def hints(cast: Cast) -> dict[str, str]:
    """Return why a value failed, by the pattern that it matches."""
    found = {}
    if UNPADDED in cast.formats:
        found[_PADDED] = "a number would lose its leading zero or plus: make the column `text`, or remove `guessed`"
    found[_NUMBER.replace("E", "[eE]")] = f"does not fit {cast.target} without rounding or overflow"
    if cast.decimal_separator is None:
        found[_EITHER_SEPARATOR] = "the comma could mark thousands or decimals: set `decimal_separator`"
    return found


def needs_comma(dialect: Dialect, text: str) -> str:
    """Return the condition that a text is a number only if its decimal separator is the comma."""
    return f"{dialect.matches(text, _any_spelling(',', '.'))} AND NOT {dialect.matches(text, _any_spelling('.', ','))}"


def _plain_spelling(cast: Cast) -> str:
    """Return the pattern of the numbers that are sure to fit the target as they are written."""
    target = cast.target
    if target.precision:
        whole_digits = target.whole_digits
        decimals = target.scale
    elif target.kind in INTEGER_LIMITS:
        whole_digits = target.whole_digits - 1
        decimals = 0
    else:
        whole_digits = _PLAIN_DIGITS
        decimals = _PLAIN_DIGITS
    if not whole_digits:
        plain = "-?0"
    elif UNPADDED in cast.formats and whole_digits > 1:
        plain = f"-?([0-9]|[1-9][0-9]{{1,{whole_digits - 1}}})"
    else:
        plain = f"-?[0-9]{{1,{whole_digits}}}"
    if decimals and cast.decimal_separator != ",":
        plain += f"([.][0-9]{{1,{decimals}}})?"
    return plain


def _any_spelling(point: str, thousands: str) -> str:
    """Return the pattern of a number with one decimal separator, whose digits may be in groups."""
    grouped = "|".join(f"[1-9][0-9]{{0,2}}([{mark}][0-9]{{3}})+" for mark in (thousands, " ", "'"))
    lakhs = "|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}" if thousands == "," else ""
    return f"[+-]?(([0-9]+|{grouped}{lakhs})([{point}][0-9]*)?|[{point}][0-9]+){_EXPONENT}"


def _ungroup(dialect: Dialect, cast: Cast, text: str) -> str:
    """Remove a number's marks of thousands, and make its decimal separator a point."""
    separator = cast.decimal_separator
    cases = []
    if UNPADDED in cast.formats:
        cases.append(f"WHEN {dialect.matches(text, _PADDED)} THEN NULL")
    if separator is None:
        cases.append(f"WHEN {dialect.matches(text, _EITHER_SEPARATOR)} THEN NULL")
    for point, thousands in ((".", ","), (",", ".")):
        if separator in (None, point):
            marks = dialect.string(f"{point}{thousands} '")  # TRANSLATE drops those after the first
            is_so_spelled = dialect.matches(text, _any_spelling(point, thousands))
            cases.append(f"WHEN {is_so_spelled} THEN TRANSLATE({text}, {marks}, '.')")
    return f"CASE {' '.join(cases)} END"


def _split(dialect: Dialect, text: str) -> str:
    """Rewrite a number to `sign|whole|fraction|exponent`."""
    return dialect.rewrite(text, "([+-]?)([0-9]*)[.]?([0-9]*)E?([+-]?[0-9]*)", r"\1|\2|\3|\4")


def _to_number(dialect: Dialect, target: Type, parts: str) -> str:
    """Return the value of a number that `_split` wrote, or NULL if the target cannot hold it exactly."""

    def part(groups: str) -> str:
        return dialect.rewrite(parts, _PARTS, groups)

    digits = part(_WHOLE + _FRACTION)
    exponent = dialect.parse(f"{part(_EXPONENT_SIGN)} || '0' || {part(_EXPONENT_DIGITS)}", INTEGER)
    from_first_digit = _length(f"LTRIM({digits}, '0')")
    to_last_digit = _length(f"RTRIM({digits}, '0')")
    whole_digits = f"({from_first_digit} - {_length(part(_FRACTION))} + {exponent})"
    decimals = f"({to_last_digit} - {_length(part(_WHOLE))} - {exponent})"
    # Respelled without its idle zeros, which some engines count against the precision.
    bare = f"{part(_SIGN)} || '0.' || {dialect.trim(digits, '0')} || 'E' || {dialect.to_text(whole_digits, INTEGER)}"

    if target.kind == "double":
        fits = f"{whole_digits} BETWEEN -306 AND 308"
        value = dialect.parse(bare, target)
    elif target.kind == "decimal":
        fits = "1 = 1"
        if target.precision:
            fits = f"{whole_digits} <= {target.whole_digits} AND {decimals} <= {target.scale}"
        value = dialect.parse(bare, target)
    else:
        fits = f"{whole_digits} <= {BIGINT.whole_digits} AND {decimals} <= 0"
        wide = dialect.parse(bare, Type("decimal", 38, 0))
        limit = INTEGER_LIMITS[target.kind]
        value = f"CASE WHEN {wide} BETWEEN {-limit} AND {limit - 1} THEN {dialect.narrow(wide, target)} END"
    zero = dialect.cast("0", target)
    return f"CASE WHEN {parts} IS NULL THEN NULL WHEN {from_first_digit} = 0 THEN {zero} WHEN {fits} THEN {value} END"


def _length(text: str) -> str:
    return f"COALESCE(LENGTH({text}), 0)"  # on Oracle, empty text is NULL
