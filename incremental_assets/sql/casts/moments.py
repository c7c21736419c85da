"""Reading dates and timestamps."""

from dataclasses import replace

from incremental_assets.core import dates
from incremental_assets.core.types import DATE, INTEGER, TIMESTAMP
from incremental_assets.sql.casts import serials
from incremental_assets.sql.casts.model import Cast, Rule, Step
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


def moment(d: Dialect, cast: Cast) -> Rule:
    """Dates and timestamps. An offset is applied, giving UTC; without one the time is taken as it stands."""
    forms = [dates.compile_format(format) for format in cast.formats if format not in dates.SERIALS]
    forms, before = [*forms, *dates.UNAMBIGUOUS], list[Step]()
    if serial := next((format for format in cast.formats if format in dates.SERIALS), None):
        _, as_number = number(d, replace(cast, target=serials.NUMBER))
        forms, before = [serials.RESULT, *forms], serials.steps(d, serial, as_number)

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
