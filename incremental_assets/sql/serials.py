"""Reading a number as a date or time: a Unix epoch in some unit, or Excel's count of days.

These are steps of a cast, from text to text. A number takes them behind a mark, and ends as a plain timestamp. Any
other value passes through, for the column's other formats.
"""

from collections.abc import Callable, Sequence
from datetime import date
from decimal import Decimal

from incremental_assets.core import dates
from incremental_assets.core.types import BIGINT, INTEGER, TEXT, TIMESTAMP, Type
from incremental_assets.sql.dialect import Dialect

Step = Callable[[str], str]

NUMBER = Type("decimal", 38, 18)  # holds any moment's microseconds
RESULT = dates.Form("#([0-9]{4})-([0-9]{2})-([0-9]{2})( .*)", r"\1|\2|\3|\4")

_SECOND, _DAY = 10**6, 86_400 * 10**6
# The calendar repeats every 400 years. So the engine need only know the years from 2000, and Oracle's Julian calendar
# before 1582 plays no part.
_CYCLE = 146_097 * _DAY


def _since_year_0(day: date) -> int:
    return (day.toordinal() + 365) * _DAY


def steps(d: Dialect, format: str, number: Sequence[Step]) -> list[Step]:
    """The steps of one of `dates.SERIALS`. Those of `number` make a NUMBER of text."""
    unit, excel = dates.SERIALS[format], format == "excel"
    origin = _since_year_0(date(1899, 12, 30) if excel else date(1970, 1, 1))
    first, end = (Decimal(moment - origin) / unit for moment in (0, _since_year_0(date.max) + _DAY))

    def mark(text: str) -> str:
        is_number = d.matches(text, "[+-]?[0-9]*[.,]?[0-9]+(E[+-]?[0-9]+)?")
        return f"CASE WHEN {is_number} THEN '#' || {text} WHEN SUBSTR({text}, 1, 1) <> '#' THEN {text} END"

    def in_range(text: str) -> str:
        n = d.parse(text, NUMBER)
        if excel:  # its day 60 is 29 February 1900, which never was, and below 1 it has only a time
            cases = f"WHEN {n} >= 61 AND {n} < {end} THEN {n} WHEN {n} >= 1 AND {n} < 60 THEN {n} + 1"
        else:
            cases = f"WHEN {n} >= {first} AND {n} < {end} THEN {n}"
        return d.cast(f"CASE {cases} END", TEXT)

    def microseconds(text: str) -> str:
        exact = f"{d.parse(text, NUMBER)} * {unit}"
        # Excel keeps milliseconds, as a binary fraction of a day that is only near to them.
        whole = f"ROUND({exact}, -3)" if excel else f"CASE WHEN {exact} = ROUND({exact}) THEN {exact} END"
        return d.to_text(d.cast(f"{whole} + {origin}", BIGINT), BIGINT)

    def split(text: str) -> str:
        """As the number of the cycle, two digits, and then the timestamp within that of the year 2000."""
        total = d.parse(text, BIGINT)
        rest, fraction = f"MOD({total}, {_CYCLE})", f"MOD({total}, {_SECOND})"
        cycle = d.cast(f"({total} - {rest}) / {_CYCLE}", INTEGER)
        moment = d.in_2000(d.cast(f"({rest} - {fraction}) / {_SECOND}", BIGINT))
        return f"{padded(cycle, 2)} || {d.to_text(moment, TIMESTAMP)} || '.' || {padded(fraction, 6)}"

    def year(text: str) -> str:
        cycle, within = (d.parse(f"SUBSTR({text}, {part})", INTEGER) for part in ("1, 2", "3, 4"))
        return f"{padded(f'400 * {cycle} + {within} - 2000', 4)} || SUBSTR({text}, 7)"

    def padded(value: str, digits: int) -> str:
        return f"SUBSTR({d.to_text(d.cast(f'{10**digits} + {value}', INTEGER), INTEGER)}, 2)"

    def marked(step: Step) -> Step:
        # A step that fails leaves NULL, or on Oracle the bare mark.
        return lambda text: (
            f"CASE WHEN SUBSTR({text}, 1, 1) <> '#' THEN {text} "
            f"WHEN {text} <> '#' THEN '#' || {step(f'SUBSTR({text}, 2)')} END"
        )

    *spell, convert = number
    return [mark, *map(marked, [*spell, lambda text: d.cast(convert(text), TEXT), in_range, microseconds, split, year])]
