"""Reading numbers, with any separator and exponent."""

from incremental_assets.core.types import BIGINT, INTEGER, Type
from incremental_assets.sql.casts.model import Cast, Rule
from incremental_assets.sql.dialect import Dialect

_EXPONENT = "(E[+-]?[0-9]{1,3})?"
_NUMBER = f"[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+){_EXPONENT}"
_EITHER_SEPARATOR = "[+-]?[1-9][0-9]{0,2},[0-9]{3}"
_RANGES = {"integer": 2**31, "bigint": 2**63}


def number(d: Dialect, cast: Cast) -> Rule:
    """Exact numbers and doubles. A value that would be rounded is NULL."""
    target, separator = cast.target, cast.decimal_separator

    def spelled(point: str, other: str) -> str:
        grouped = "|".join(f"[1-9][0-9]{{0,2}}([{mark}][0-9]{{3}})+" for mark in (other, " ", "'"))
        lakhs = "|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}" if other == "," else ""
        return f"[+-]?(([0-9]+|{grouped}{lakhs})([{point}][0-9]*)?|[{point}][0-9]+){_EXPONENT}"

    def ungroup(text: str) -> str:
        cases = [] if separator else [f"WHEN {d.matches(text, _EITHER_SEPARATOR)} THEN NULL"]
        for point, other in ((".", ","), (",", ".")):
            if separator in (None, point):
                bare = f"TRANSLATE({text}, {d.string(point + other + ' ' + chr(39))}, '.')"
                cases.append(f"WHEN {d.matches(text, spelled(point, other))} THEN {bare}")
        return f"CASE {' '.join(cases)} END"

    def split(text: str) -> str:
        """As `sign|whole|fraction|exponent`."""
        return d.rewrite(text, "([+-]?)([0-9]*)[.]?([0-9]*)E?([+-]?[0-9]*)", r"\1|\2|\3|\4")

    def convert(parts: str) -> str:
        def part(*groups: int) -> str:
            pattern = "([+-]?)[|]([0-9]*)[|]([0-9]*)[|]([+-]?)([0-9]*)"
            return d.rewrite(parts, pattern, "".join(f"\\{group}" for group in groups))

        def length(text: str) -> str:
            return f"COALESCE(LENGTH({text}), 0)"  # on Oracle, empty text is NULL

        digits, exponent = part(2, 3), d.parse(f"{part(4)} || '0' || {part(5)}", INTEGER)
        significant, needed = length(f"LTRIM({digits}, '0')"), length(f"RTRIM({digits}, '0')")
        whole = f"({significant} - {length(part(3))} + {exponent})"
        scale = f"({needed} - {length(part(2))} - {exponent})"
        # Respelled without its idle zeros, which some engines count against the precision.
        bare = f"{part(1)} || '0.' || {d.trim(digits, '0')} || 'E' || {d.to_text(whole, INTEGER)}"
        if target.kind == "double":
            fits, value = f"{whole} BETWEEN -306 AND 308", d.parse(bare, target)
        elif target.kind == "decimal":
            fits = f"{whole} <= {target.whole_digits} AND {scale} <= {target.scale}" if target.precision else "1 = 1"
            value = d.parse(bare, target)
        else:
            wide, limit = d.parse(bare, Type("decimal", 38, 0)), _RANGES[target.kind]
            fits = f"{whole} <= {BIGINT.whole_digits} AND {scale} <= 0"
            value = f"CASE WHEN {wide} BETWEEN {-limit} AND {limit - 1} THEN {d.narrow(wide, target)} END"
        zero = d.cast("0", target)
        return f"CASE WHEN {parts} IS NULL THEN NULL WHEN {significant} = 0 THEN {zero} WHEN {fits} THEN {value} END"

    if target.precision:
        whole, scale = target.whole_digits, target.scale
    else:
        whole, scale = (target.whole_digits - 1, 0) if target.kind in _RANGES else (18, 18)
    plain = f"-?[0-9]{{1,{whole}}}" if whole else "-?0"
    if scale and separator != ",":
        plain += f"([.][0-9]{{1,{scale}}})?"
    return plain, [ungroup, split, convert]


def hints(cast: Cast) -> dict[str, str]:
    """Why a value failed, by the pattern that it matches."""
    found = {_NUMBER.replace("E", "[eE]"): f"does not fit {cast.target} without rounding or overflow"}
    if cast.decimal_separator is None:
        found[_EITHER_SEPARATOR] = "the comma could mark thousands or decimals: set `decimal_separator`"
    return found
