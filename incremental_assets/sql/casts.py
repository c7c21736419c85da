"""Strict casts, written once for all engines: a value either fits its type exactly, or becomes NULL.

No engine's own cast will do: they round 1.5 to a bigint, guess at dates, or fail the statement. So text is
checked by pattern before it is converted. The plain spelling of a value takes one match and one cast;
only the others go through the steps that rewrite them to it.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from incremental_assets.core import dates
from incremental_assets.core.types import BIGINT, DATE, INTEGER, TEXT, TIMESTAMP, Type
from incremental_assets.sql import serials
from incremental_assets.sql.dialect import Dialect
from incremental_assets.sql.expressions import flag
from incremental_assets.sql.serials import Step

WHITE_SPACE = " \t\r\n\u00a0\u3000"
_WIDE = "０１２３４５６７８９＋－−．，／：\u3000\u00a0\u202f’", "0123456789+--.,/:   '"
_NULLS = ("NULL", "\\N")  # in any case, in every column but text
_TRUE = ("TRUE", "T", "YES", "Y", "ON", "1")
_FALSE = ("FALSE", "F", "NO", "N", "OFF", "0")

_EXPONENT = "(E[+-]?[0-9]{1,3})?"
_NUMBER = f"[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+){_EXPONENT}"
_EITHER_SEPARATOR = "[+-]?[1-9][0-9]{0,2},[0-9]{3}"
_MOMENTS = ("date", "timestamp", "timestamptz")
_DATE_HINTS = {
    dates.AMBIGUOUS: "the day could be first or second: set `format`, such as %d/%m/%Y",
    "[0-9]{5}([.][0-9]+)?": "a number of days: set `format` to excel or epoch_days",
    "-?[0-9]{9,10}([.][0-9]+)?": "a number of seconds: set `format` to epoch_s",
    "-?[0-9]{11,13}([.][0-9]+)?": "a number of milliseconds: set `format` to epoch_ms",
    "-?[0-9]{15,17}": "a number of microseconds: set `format` to epoch_us",
}
_RANGES = {"integer": 2**31, "bigint": 2**63}


@dataclass(frozen=True)
class Cast:
    """How one column gets its type."""

    source: Type
    target: Type
    formats: Sequence[str] = ()
    null_values: Sequence[str] = ()
    decimal_separator: Literal[".", ","] | None = None
    trim: bool = False
    default: str | None = None  # as `Type.read` takes it
    empty_is_null: bool = False  # for `default`: empty text has no value either

    @property
    def reads_numbers(self) -> bool:
        """Whether the decimal separator matters to it."""
        return self.target.is_number or any(format in dates.SERIALS for format in self.formats)


@dataclass(frozen=True)
class CastSQL:
    """A cast as SQL. Each step is computed in its own subquery, from the step before."""

    quick: str  # the value, if it is plainly spelled
    steps: Sequence[Step] = ()  # from the cleaned text to the value; none if the cast cannot fail
    text: str = ""  # the cleaned text: NULL if it is a spelling of NULL


def to_sql(d: Dialect, value: str, cast: Cast) -> CastSQL:
    """The SQL of a cast of `value`."""
    source, target = cast.source, cast.target
    if target.kind == "text":
        text = d.to_text(value, source)
        if cast.trim and source.kind == "text":
            text = d.trim(text, WHITE_SPACE)
        head = d.cast(f"SUBSTR({text}, 1, 1000)", TEXT) if source.large else text  # a LOB cannot be compared
        return CastSQL(_unless(d, head, text, cast.null_values))
    if d.stored(target) == source if target.kind in ("binary", "other") else target.holds(source):
        return CastSQL(_unless(d, d.to_text(value, source), d.convert(value, source, target), cast.null_values))
    if {source.kind, target.kind} == {"timestamp", "timestamptz"}:
        moment = d.to_utc(value) if target.kind == "timestamp" else d.from_utc(value)
        return CastSQL(_unless(d, d.to_text(value, source), moment, cast.null_values))

    raw = d.to_text(value, source)
    trimmed = d.trim(raw, WHITE_SPACE)
    cleaned = _unless(d, f"UPPER({trimmed})", f"NULLIF(UPPER({trimmed}), '')", _NULLS)
    if source.kind != "text":  # we spell its point and its dates, but a number such as 261001 may need a format
        cast = Cast(source, target, () if source.kind in _MOMENTS else cast.formats, cast.null_values)
    pattern, steps = _RULES.get(target.kind, _number)(d, cast)
    quick = d.cast("NULL", target)
    if pattern:
        parsed = d.from_utc(d.parse(raw, TIMESTAMP)) if target.kind == "timestamptz" else d.parse(raw, target)
        quick = f"CASE WHEN {d.matches(raw, pattern)} THEN {parsed} END"

    def narrow(text: str) -> str:
        return f"TRANSLATE({text}, {d.string(_WIDE[0])}, {d.string(_WIDE[1])})"

    return CastSQL(
        _unless(d, raw, quick, cast.null_values),
        [narrow, *steps],
        _unless(d, trimmed, cleaned, cast.null_values),
    )


def has_fast_path(d: Dialect, cast: Cast) -> bool:
    """Whether a cast can fail, and has one match and one cast that serve for plainly spelled values."""
    found = to_sql(d, "value", cast)
    return bool(found.steps) and not cast.formats and cast.target.kind != "boolean"


def apply(
    d: Dialect,
    relation: str,
    kept: Sequence[str],
    casts: Mapping[str, tuple[str, Cast]],
    fast: Collection[str] = (),
    inputs: Iterable[str] | None = None,
) -> tuple[str, dict[str, str]]:
    """Cast columns of `relation`, given by name as their SQL and Cast.

    Returns a relation of the `kept` identifiers and the typed columns, and for each cast that can fail
    a condition on that relation which says that it did. The `fast` columns take only the plain spelling.
    `inputs` are the identifiers that the casts read, unless each reads just one.

    A query's columns are limited, to 1,000 on Oracle. So a subquery adds at most two for each cast.
    """
    compiled = {name: to_sql(d, value, cast) for name, (value, cast) in casts.items()}
    thorough = {name: p for name, p in compiled.items() if p.steps and name not in fast}
    inputs = [value for value, _ in casts.values()] if inputs is None else inputs
    quick, step, failed = (
        {name: d.quote(f"audit__{role}_{position}") for position, name in enumerate(compiled)}
        for role in ("quick", "step", "failed")
    )

    def layer(inner: str, columns: Sequence[str]) -> str:
        return d.fence(f"SELECT {', '.join(columns)} FROM {inner} c")

    relation = layer(relation, ["c.*", *(f"{p.quick} AS {quick[name]}" for name, p in compiled.items())])
    values = dict(quick)
    failures = {n: f"{quick[n]} IS NULL AND {casts[n][0]} IS NOT NULL" for n, p in compiled.items() if p.steps}
    if thorough:
        carried = [*dict.fromkeys([*kept, *inputs]), *quick.values()]
        cleaned = [f"CASE WHEN {quick[n]} IS NULL THEN {p.text} END AS {step[n]}" for n, p in thorough.items()]
        relation = layer(relation, carried + cleaned)
        for depth in range(max(len(p.steps) for p in thorough.values())):
            computed = [
                f"CASE WHEN {step[n]} IS NOT NULL THEN {p.steps[depth](step[n])} END AS {step[n]}"
                if depth < len(p.steps)
                else step[n]
                for n, p in thorough.items()
            ]
            relation = layer(relation, carried + computed)
        values |= {name: f"COALESCE({quick[name]}, {step[name]})" for name in thorough}
        failures |= {name: f"{values[name]} IS NULL AND {p.text} IS NOT NULL" for name, p in thorough.items()}
    for name, (_, cast) in casts.items():
        if cast.default is not None:
            values[name] = _or_default(d, values[name], cast, failures.get(name))
    columns = [
        *kept,
        *(f"{value} AS {d.quote(name)}" for name, value in values.items()),
        *(f"{flag(failure)} AS {failed[name]}" for name, failure in failures.items()),
    ]
    return f"(SELECT {', '.join(columns)} FROM {relation} c)", {name: f"{failed[name]} = 1" for name in failures}


def _or_default(d: Dialect, value: str, cast: Cast, failure: str | None) -> str:
    """A value that failed its cast stays NULL, so that it does not pass for the default."""
    given, target = cast.target.read(cast.default or ""), cast.target
    if target.kind == "binary":
        default = d.parse(d.string(given.hex()), target)
    else:
        default = d.from_utc(d.literal(given)) if target.kind == "timestamptz" else d.cast(d.literal(given), target)
    absent = f"({value} IS NULL OR {value} = '')" if cast.empty_is_null else f"{value} IS NULL"
    return f"CASE WHEN {absent}{f' AND NOT ({failure})' if failure else ''} THEN {default} ELSE {value} END"


def reason(d: Dialect, value: str, cast: Cast) -> str:
    """SQL for why a value failed its cast. It never quotes the value, which may be private."""
    target = cast.target
    text = f"TRANSLATE({d.trim(d.to_text(value, cast.source), WHITE_SPACE)}, {', '.join(map(d.string, _WIDE))})"
    plain = d.string(f"not a valid {target}")
    if target.kind in _MOMENTS:
        if cast.formats:
            return d.string(f"not a valid {target} in the format {' or '.join(cast.formats)}")
        hints = _DATE_HINTS
    elif target.is_number:
        hints = {_NUMBER.replace("E", "[eE]"): f"does not fit {target} without rounding or overflow"}
        if cast.decimal_separator is None:
            hints[_EITHER_SEPARATOR] = "the comma could mark thousands or decimals: set `decimal_separator`"
    else:
        return d.string("not binary in hex") if target.kind == "binary" else plain
    cases = " ".join(f"WHEN {d.matches(text, pattern)} THEN {d.string(hint)}" for pattern, hint in hints.items())
    return f"CASE {cases} ELSE {plain} END"


def _unless(d: Dialect, text: str, value: str, spellings: Sequence[str]) -> str:
    """`value`, or NULL where `text` is one of `spellings`."""
    if not spellings:
        return value
    return f"CASE WHEN {text} IN ({', '.join(map(d.literal, spellings))}) THEN NULL ELSE {value} END"


def _boolean(d: Dialect, cast: Cast) -> tuple[str, list[Step]]:
    def read(text: str) -> str:
        true, false = (", ".join(map(d.string, words)) for words in (_TRUE, _FALSE))
        return (
            f"CASE WHEN {text} IN ({true}) THEN {d.literal(True)} WHEN {text} IN ({false}) THEN {d.literal(False)} END"
        )

    return "", [read]


def _binary(d: Dialect, cast: Cast) -> tuple[str, list[Step]]:
    def bare(text: str) -> str:
        prefixes = ", ".join(map(d.string, ("0X", "\\X")))
        return f"CASE WHEN SUBSTR({text}, 1, 2) IN ({prefixes}) THEN SUBSTR({text}, 3) ELSE {text} END"

    def convert(text: str) -> str:
        return f"CASE WHEN {d.matches(text, '([0-9A-F]{2})+')} THEN {d.parse(text, cast.target)} END"

    return "([0-9a-f]{2})+", [bare, convert]


def _number(d: Dialect, cast: Cast) -> tuple[str, list[Step]]:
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


def _moment(d: Dialect, cast: Cast) -> tuple[str, list[Step]]:
    """Dates and timestamps. An offset is applied, giving UTC; without one the time is taken as it stands."""
    forms = [dates.compile_format(format) for format in cast.formats if format not in dates.SERIALS]
    forms, before = [*forms, *dates.UNAMBIGUOUS], list[Step]()
    if serial := next((format for format in cast.formats if format in dates.SERIALS), None):
        _, number = _number(d, replace(cast, target=serials.NUMBER))
        forms, before = [serials.RESULT, *forms], serials.steps(d, serial, number)

    def reorder(text: str) -> str:
        cases = " ".join(f"WHEN {d.matches(text, form.pattern)} THEN {d.rewrite(text, *form)}" for form in forms)
        return f"CASE {cases} END"

    def century(text: str) -> str:
        old, new = (
            d.matches(text, "(69|[7-9][0-9])[|].*"),
            d.matches(text, "[0-9]{2}[|].*"),
        )  # as POSIX has it
        return f"CASE WHEN {old} THEN '19' || {text} WHEN {new} THEN '20' || {text} ELSE {text} END"

    def month(text: str) -> str:
        numbers = " ".join(f"WHEN '{name[:3]}' THEN '{n}'" for n, name in enumerate(dates.MONTHS, 1))
        number = f"CASE SUBSTR({text}, 6, 3) {numbers} END"
        rest = d.rewrite(text, "[0-9]+[|][A-Z]+(.*)", r"\1")
        named = d.matches(text, "[0-9]+[|][A-Z].*")
        return f"CASE WHEN {named} THEN SUBSTR({text}, 1, 5) || {number} || {rest} ELSE {text} END"

    def time(text: str) -> str:
        """As `date|hour|minute|second|fraction|half|zone`, each with zeros to spare."""
        clock = "([0-9]{1,2})[:時]([0-9]{1,2})[分:]?([0-9]{2})?秒?([.,]([0-9]+))?"
        timed = f"([0-9]+[|][0-9]+[|][0-9]+)[|][ T]*{clock} *(AM|PM)? *(Z|UTC|GMT)?([+-][0-9:]+)?"
        untimed = "([0-9]+[|][0-9]+[|][0-9]+)[|]"
        spread = d.rewrite(text, timed, r"\1|0\2|0\3|00\4|\6#|\7|\9")
        midnight = d.rewrite(text, untimed, r"\1|00|00|00|#||")
        garbled = d.matches(text, "[^:]*:([0-9]{3}|[0-9]{1,2}[.,]).*")  # neither 9:305 nor 09:30.5 gives seconds
        cases = (
            f"WHEN {garbled} THEN NULL WHEN {d.matches(text, timed)} THEN {spread} "
            f"WHEN {d.matches(text, untimed)} THEN {midnight}"
        )
        return f"REPLACE(CASE {cases} END, '#', '000000')"

    def align(text: str) -> str:
        """As `YYYY-MM-DD HH:MM:SS.ffffff|half|zone`. Digits past the microsecond fail to match."""
        padded = d.rewrite(text, "([0-9]+)[|]([0-9]+)[|](.*)", r"\1|0\2|0\3")
        return d.rewrite(
            padded, "([0-9]{4})" + "[|]0*([0-9]{2})" * 5 + "[|]([0-9]{6})0*([|].*)", r"\1-\2-\3 \4:\5:\6.\7\8"
        )

    def convert(text: str) -> str:
        zone = "([+-](0[0-9]|1[0-5])(:?[0-5][0-9])?)?"
        half = f"(SUBSTR({text}, 28, 1) = '|' OR SUBSTR({text}, 12, 2) BETWEEN '01' AND '12')"
        valid = f"{d.matches(text, f'{dates.REAL_DATE} {dates.REAL_TIME}[.][0-9]{{6}}[|](AM|PM)?[|]{zone}')} AND {half}"
        if cast.target.kind == "date":
            midnight = d.matches(text, ".{11}(00:00:00[.]0{6}[|][|]|12:00:00[.]0{6}[|]AM[|]).*")
            return f"CASE WHEN {valid} AND {midnight} THEN {d.parse(f'SUBSTR({text}, 1, 10)', DATE)} END"
        offset = ".{26}[|][A-Z]*[|]([+-]?)([0-9]{2})?:?([0-9]{2})?"
        sign, *digits = (d.rewrite(text, offset, f"\\{group}") for group in (1, 2, 3))
        hours, minutes = (d.parse(f"{sign} || '0' || {part}", INTEGER) for part in digits)
        noon = (
            f"CASE WHEN {d.matches(text, '.{11}(0.|10|11).*PM.*')} THEN 720 "
            f"WHEN {d.matches(text, '.{11}12.*AM.*')} THEN -720 ELSE 0 END"
        )
        value = d.add_seconds(d.parse(f"SUBSTR({text}, 1, 26)", TIMESTAMP), f"60 * ({noon} - 60 * {hours} - {minutes})")
        # An offset on the calendar's first or last day could leave it.
        inside = f"NOT {d.matches(text, '(0001-01-01.*[|][+]|9999-12-31.*[|]-)[0-9:]*[1-9].*')}"
        zoned = d.from_utc(value) if cast.target.kind == "timestamptz" else value
        return f"CASE WHEN {valid} AND {inside} THEN {zoned} END"

    plain = dates.REAL_DATE
    if cast.target.kind != "date":
        plain += f" {dates.REAL_TIME}([.][0-9]{{1,6}})?"
    return "" if cast.formats else plain, [*before, reorder, century, month, time, align, convert]


_RULES = {"boolean": _boolean, "binary": _binary, "date": _moment, "timestamp": _moment, "timestamptz": _moment}
