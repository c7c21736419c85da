"""Reading dates and timestamps.

Each step rewrites a text into a more regular one, until the last can check it and hand it to the engine:

    1 OCT 2026 9:30 PM                as it was delivered
    2026|OCT|1| 9:30 PM               in order, and with its century
    2026|10|1| 9:30 PM                with the month's number
    2026|10|1|09|030|00|000000|PM|    with the time in fields
    2026-10-01 09:30:00.000000|PM|    aligned
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from incremental_assets.core import dates
from incremental_assets.core.types import DATE, INTEGER, TIMESTAMP, Type
from incremental_assets.sql.casts import serials
from incremental_assets.sql.casts.model import Cast, Reading, Step
from incremental_assets.sql.casts.numbers import number
from incremental_assets.sql.dialect import Dialect

# Why a value failed, by the pattern that it matches
HINTS = {
    dates.AMBIGUOUS: "the day could be first or second: set `format`, such as %d/%m/%Y",
    "[0-9]{5}([.][0-9]+)?": "a number of days: set `format` to excel or epoch_days",
    "-?[0-9]{9,10}([.][0-9]+)?": "a number of seconds: set `format` to epoch_s",
    "-?[0-9]{11,13}([.][0-9]+)?": "a number of milliseconds: set `format` to epoch_ms",
    "-?[0-9]{15,17}": "a number of microseconds: set `format` to epoch_us",
}

_ISO_IN_UTC = f"{dates.REAL_DATE}[ T]{dates.REAL_TIME}([.][0-9]{{1,6}})?(Z|[+]00(:00)?)?"  # as JSON and Parquet have it


def moment(dialect: Dialect, cast: Cast) -> Reading:
    """Return how a date or a timestamp is read. An offset is applied, giving UTC; a time without one stays as it is."""
    forms = [dates.compile_format(name) for name in cast.formats if name not in dates.SERIALS]
    forms += dates.UNAMBIGUOUS
    steps: list[Step] = []
    serial_formats = [name for name in cast.formats if name in dates.SERIALS]
    if serial_formats:
        as_number = number(dialect, replace(cast, target=serials.NUMBER))
        steps += serials.steps(dialect, serial_formats[0], as_number.steps)
        forms.insert(0, serials.RESULT)
    steps += [
        partial(_reorder, dialect, forms),
        partial(_add_century, dialect),
        partial(_number_month, dialect),
        partial(_split_time, dialect),
        partial(_align, dialect),
    ]
    if cast.target.kind == "date":
        steps.append(partial(_to_date, dialect))
    else:
        steps.append(partial(_to_timestamp, dialect, cast.target))
    plain = _plain_spelling(cast)
    if plain and cast.target.kind != "date":
        return Reading(plain, steps, nearly_plain=(_ISO_IN_UTC, partial(_without_marks, dialect)))
    return Reading(plain, steps)


def _without_marks(dialect: Dialect, text: str) -> str:
    """Rewrite a time of ISO 8601 to the plain spelling, without its T and its zone."""
    return dialect.rewrite(text, "(.{10}).([0-9:.]+)(Z|[+].*)?", r"\1 \2")


def _plain_spelling(cast: Cast) -> str:
    if cast.formats:  # a format may give the plain spelling another meaning
        return ""
    if cast.target.kind == "date":
        return dates.REAL_DATE
    return f"{dates.REAL_DATE} {dates.REAL_TIME}([.][0-9]{{1,6}})?"


def _reorder(dialect: Dialect, forms: Sequence[dates.Form], text: str) -> str:
    """Rewrite a text to `year|month|day|time`, by the first form that it matches."""
    cases = [
        f"WHEN {dialect.matches(text, form.pattern)} THEN {dialect.rewrite(text, form.pattern, form.replacement)}"
        for form in forms
    ]
    return f"CASE {' '.join(cases)} END"


def _add_century(dialect: Dialect, text: str) -> str:
    """Make a year of two digits one from 1969 to 2068, as POSIX has it."""
    from_69 = dialect.matches(text, "(69|[7-9][0-9])[|].*")
    two_digits = dialect.matches(text, "[0-9]{2}[|].*")
    return f"CASE WHEN {from_69} THEN '19' || {text} WHEN {two_digits} THEN '20' || {text} ELSE {text} END"


def _number_month(dialect: Dialect, text: str) -> str:
    """Put a month's number in place of its name."""
    cases = " ".join(f"WHEN '{name[:3]}' THEN '{position}'" for position, name in enumerate(dates.MONTHS, 1))
    month = f"CASE SUBSTR({text}, 6, 3) {cases} END"
    rest = dialect.rewrite(text, "[0-9]+[|][A-Z]+(.*)", r"\1")
    is_named = dialect.matches(text, "[0-9]+[|][A-Z].*")
    return f"CASE WHEN {is_named} THEN SUBSTR({text}, 1, 5) || {month} || {rest} ELSE {text} END"


def _split_time(dialect: Dialect, text: str) -> str:
    """Rewrite a text to `date|hour|minute|second|fraction|half|zone`, each number with zeros to spare."""
    clock = "([0-9]{1,2})[:時]([0-9]{1,2})[分:]?([0-9]{2})?秒?([.,]([0-9]+))?"
    timed = f"([0-9]+[|][0-9]+[|][0-9]+)[|][ T]*{clock} *(AM|PM)? *(Z|UTC|GMT)?([+-][0-9:]+)?"
    untimed = "([0-9]+[|][0-9]+[|][0-9]+)[|]"
    spread = dialect.rewrite(text, timed, r"\1|0\2|0\3|00\4|\6#|\7|\9")
    midnight = dialect.rewrite(text, untimed, r"\1|00|00|00|#||")
    garbled = dialect.matches(text, "[^:]*:([0-9]{3}|[0-9]{1,2}[.,]).*")  # neither 9:305 nor 09:30.5 gives seconds
    cases = (
        f"WHEN {garbled} THEN NULL WHEN {dialect.matches(text, timed)} THEN {spread} "
        f"WHEN {dialect.matches(text, untimed)} THEN {midnight}"
    )
    return f"REPLACE(CASE {cases} END, '#', '000000')"


def _align(dialect: Dialect, text: str) -> str:
    """Rewrite a text to `YYYY-MM-DD HH:MM:SS.ffffff|half|zone`. Digits past the microsecond fail to match."""
    padded = dialect.rewrite(text, "([0-9]+)[|]([0-9]+)[|](.*)", r"\1|0\2|0\3")
    fields = "([0-9]{4})" + "[|]0*([0-9]{2})" * 5 + "[|]([0-9]{6})0*([|].*)"
    return dialect.rewrite(padded, fields, r"\1-\2-\3 \4:\5:\6.\7\8")


def _is_real(dialect: Dialect, aligned: str) -> str:
    """Return the condition that an aligned text names a day, a time and an offset that exist."""
    zone = "([+-](0[0-9]|1[0-5])(:?[0-5][0-9])?)?"
    exists = dialect.matches(aligned, f"{dates.REAL_DATE} {dates.REAL_TIME}[.][0-9]{{6}}[|](AM|PM)?[|]{zone}")
    hour_fits_half = f"(SUBSTR({aligned}, 28, 1) = '|' OR SUBSTR({aligned}, 12, 2) BETWEEN '01' AND '12')"
    return f"{exists} AND {hour_fits_half}"


def _to_date(dialect: Dialect, aligned: str) -> str:
    """Return the date of an aligned text, or NULL if a time would be lost."""
    is_midnight = dialect.matches(aligned, ".{11}(00:00:00[.]0{6}[|][|]|12:00:00[.]0{6}[|]AM[|]).*")
    day = dialect.parse(f"SUBSTR({aligned}, 1, 10)", DATE)
    return f"CASE WHEN {_is_real(dialect, aligned)} AND {is_midnight} THEN {day} END"


def _to_timestamp(dialect: Dialect, target: Type, aligned: str) -> str:
    """Return the timestamp of an aligned text, moved by its AM or PM and by its offset."""
    offset = ".{26}[|][A-Z]*[|]([+-]?)([0-9]{2})?:?([0-9]{2})?"
    sign = dialect.rewrite(aligned, offset, r"\1")
    hour_digits = dialect.rewrite(aligned, offset, r"\2")
    minute_digits = dialect.rewrite(aligned, offset, r"\3")
    hours = dialect.parse(f"{sign} || '0' || {hour_digits}", INTEGER)
    minutes = dialect.parse(f"{sign} || '0' || {minute_digits}", INTEGER)
    half_day = (  # in minutes
        f"CASE WHEN {dialect.matches(aligned, '.{11}(0.|10|11).*PM.*')} THEN 720 "
        f"WHEN {dialect.matches(aligned, '.{11}12.*AM.*')} THEN -720 ELSE 0 END"
    )
    as_written = dialect.parse(f"SUBSTR({aligned}, 1, 26)", TIMESTAMP)
    value = dialect.add_seconds(as_written, f"60 * ({half_day} - 60 * {hours} - {minutes})")
    if target.kind == "timestamptz":
        value = dialect.from_utc(value)
    # An offset on the calendar's first or last day could leave it.
    leaves_calendar = dialect.matches(aligned, "(0001-01-01.*[|][+]|9999-12-31.*[|]-)[0-9:]*[1-9].*")
    return f"CASE WHEN {_is_real(dialect, aligned)} AND NOT {leaves_calendar} THEN {value} END"
