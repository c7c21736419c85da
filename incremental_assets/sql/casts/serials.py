"""Reading a number as a date or time: a Unix epoch in some unit, or Excel's count of days.

These are steps of a cast, from text to text. A number takes them behind a mark, and ends as a plain timestamp. Any
other value passes through, for the column's other formats.
"""

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import partial

from incremental_assets.core import dates
from incremental_assets.core.types import BIGINT, INTEGER, TEXT, TIMESTAMP, Type
from incremental_assets.sql.casts.model import Step
from incremental_assets.sql.dialect import Dialect

NUMBER = Type("decimal", 38, 18)  # holds any moment's microseconds
RESULT = dates.Form("#([0-9]{4})-([0-9]{2})-([0-9]{2})( .*)", r"\1|\2|\3|\4")

_SECOND = 10**6
_DAY = 86_400 * 10**6
# The calendar repeats every 400 years. So the engine need only know the years from 2000, and Oracle's Julian calendar
# before 1582 plays no part.
_CYCLE = 146_097 * _DAY


def steps(dialect: Dialect, serial: str, number_steps: Sequence[Step]) -> list[Step]:
    """Return the steps of one of `dates.SERIALS`. `number_steps` make a NUMBER of text."""
    *respell_number, to_number = number_steps

    def number_as_text(text: str) -> str:
        return dialect.cast(to_number(text), TEXT)

    for_numbers: list[Step] = [
        *respell_number,
        number_as_text,
        partial(_keep_in_range, dialect, serial),
        partial(_to_microseconds, dialect, serial),
        partial(_split_cycle, dialect),
        partial(_restore_year, dialect),
    ]
    return [partial(_mark, dialect), *(partial(_behind_mark, step) for step in for_numbers)]


def _since_year_0(day: date) -> int:
    """Return the microseconds from the start of the year 0 to a day."""
    return (day.toordinal() + 365) * _DAY


def _origin(serial: str) -> int:
    """Return the moment from which a format counts, in microseconds since the year 0."""
    return _since_year_0(date(1899, 12, 30) if serial == "excel" else date(1970, 1, 1))


def _mark(dialect: Dialect, text: str) -> str:
    """Put # before a number. A text that came with one is NULL."""
    is_number = dialect.matches(text, "[+-]?[0-9]*[.,]?[0-9]+(E[+-]?[0-9]+)?")
    return f"CASE WHEN {is_number} THEN '#' || {text} WHEN SUBSTR({text}, 1, 1) <> '#' THEN {text} END"


def _behind_mark(step: Step, text: str) -> str:
    """Take a step on a marked text, and pass any other on. A step that fails leaves NULL, or on Oracle the bare #."""
    stepped = step(f"SUBSTR({text}, 2)")
    return f"CASE WHEN SUBSTR({text}, 1, 1) <> '#' THEN {text} WHEN {text} <> '#' THEN '#' || {stepped} END"


def _keep_in_range(dialect: Dialect, serial: str, text: str) -> str:
    """Keep a number only if its moment is within the calendar."""
    unit = dates.SERIALS[serial]
    first = Decimal(-_origin(serial)) / unit
    end = Decimal(_since_year_0(date.max) + _DAY - _origin(serial)) / unit
    count = dialect.parse(text, NUMBER)
    if serial == "excel":  # its day 60 is 29 February 1900, which never was, and below 1 it has only a time
        cases = f"WHEN {count} >= 61 AND {count} < {end} THEN {count} "
        cases += f"WHEN {count} >= 1 AND {count} < 60 THEN {count} + 1"
    else:
        cases = f"WHEN {count} >= {first} AND {count} < {end} THEN {count}"
    return dialect.cast(f"CASE {cases} END", TEXT)


def _to_microseconds(dialect: Dialect, serial: str, text: str) -> str:
    """Rewrite a number to the whole microseconds since the year 0."""
    exact = f"{dialect.parse(text, NUMBER)} * {dates.SERIALS[serial]}"
    # Excel keeps milliseconds, as a binary fraction of a day that is only near to them.
    whole = f"ROUND({exact}, -3)" if serial == "excel" else f"CASE WHEN {exact} = ROUND({exact}) THEN {exact} END"
    return dialect.to_text(dialect.cast(f"{whole} + {_origin(serial)}", BIGINT), BIGINT)


def _split_cycle(dialect: Dialect, text: str) -> str:
    """Rewrite microseconds to the number of their cycle, two digits, and the timestamp in the cycle from 2000."""
    total = dialect.parse(text, BIGINT)
    in_cycle = f"MOD({total}, {_CYCLE})"
    in_day = f"MOD({total}, {_DAY})"
    in_second = f"MOD({total}, {_SECOND})"
    cycle = dialect.cast(f"({total} - {in_cycle}) / {_CYCLE}", INTEGER)
    days = dialect.cast(f"({in_cycle} - {in_day}) / {_DAY}", INTEGER)
    seconds = dialect.cast(f"({in_day} - {in_second}) / {_SECOND}", INTEGER)
    day = dialect.add_days(dialect.literal(datetime(2000, 1, 1)), days)
    moment = dialect.to_text(dialect.add_seconds(day, seconds), TIMESTAMP)
    return f"{_padded(dialect, cycle, 2)} || {moment} || '.' || {_padded(dialect, in_second, 6)}"


def _restore_year(dialect: Dialect, text: str) -> str:
    """Put the true year in place of the cycle's number and the year within it."""
    cycle = dialect.parse(f"SUBSTR({text}, 1, 2)", INTEGER)
    year_in_cycle = dialect.parse(f"SUBSTR({text}, 3, 4)", INTEGER)
    year = _padded(dialect, f"400 * {cycle} + {year_in_cycle} - 2000", 4)
    return f"{year} || SUBSTR({text}, 7)"


def _padded(dialect: Dialect, number: str, digits: int) -> str:
    """Return a number as text with leading zeros."""
    with_leading_one = dialect.cast(f"{10**digits} + {number}", INTEGER)
    return f"SUBSTR({dialect.to_text(with_leading_one, INTEGER)}, 2)"
