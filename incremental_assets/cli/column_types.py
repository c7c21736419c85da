"""Proposing a type for a column of text. Silver's own casts are the judge, so no value that was seen is rejected.

Each `_as_...` function tries one family of types on a column's values, and returns None if they are not of that family.
Where a value could be read in two ways, the column stays text, with a comment that names the setting which decides.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from incremental_assets.cli import roles
from incremental_assets.cli.proposal import Line, one_or_list
from incremental_assets.core import dates
from incremental_assets.core.types import BIGINT, BOOLEAN, DATE, DOUBLE, TEXT, TIMESTAMP, TIMESTAMPTZ, Type
from incremental_assets.engines import Warehouse
from incremental_assets.sql import casts
from incremental_assets.sql.casts import Cast

MOST = 0.9  # where this share of the values fits a type, a comment names it
_DIGIT = "[0-9０-９]"
_FIGURES = "[-+0-9.,'eE ０-９．，－−’\u00a0\u202f]*"
_POINT = "[.．]"
_COMMA = "[,，]"
_POINT_OR_COMMA = "[.,．，]"
_CODE = f"([+＋]|-?[0０]{_DIGIT}).*"  # as a number, it would lose its zero or its plus
_WHOLE_FLOAT = "-?[0-9]{1,18}([.]0)?"  # as pandas writes the integers of a column that once held a NULL
_DATE_NAME = re.compile("(^|_)(date|day|dt|on|at|time|timestamp|ymd)($|_)|日")
_TIME = f".*({_DIGIT}[:：時]{_DIGIT}|{_DIGIT}{{8}}[ T]?{_DIGIT}{{6}}).*"
_ZONE = "(?i).*(:[0-9]{2}|[0-9]{6})([.,][0-9]+)? *(AM|PM)? *(Z|UTC|GMT|[+-][0-9:]{2,5})+"
_DOUBLE_DIGITS = 17  # as many as a double is written with

# A value's shape is its text with each number as 0. The formats of a time go by what follows the date in it.
_DATE_SHAPE = re.compile(r"0(?P<separator>[-/.])0(?P=separator)0(?P<time>.*)", re.DOTALL)
_TIME_FORMATS = {
    "": "",
    " 0:0": " %H:%M",
    " 0:0:0": " %H:%M:%S",
    " 0:0 PM": " %I:%M %p",
    " 0:0:0 PM": " %I:%M:%S %p",
}


@dataclass(frozen=True)
class Guess:
    """How to read a column, and what its owner should know."""

    cast: Cast
    comment: str = ""

    def line(self, *, optional: bool, sources: Sequence[str]) -> Line:
        """Return the column's declaration, as short as it can be."""
        settings: dict[str, Any] = {}
        if sources:
            settings["source_column"] = one_or_list(sources)
        if self.cast.formats:
            settings["format"] = one_or_list(self.cast.formats)
        if self.cast.decimal_separator:
            settings["decimal_separator"] = self.cast.decimal_separator
        comment = self.comment
        if optional:
            settings["optional"] = True
            comment = comment or "some files lack it"
        type_name = str(self.cast.target)
        if settings:
            return Line({"type": type_name} | settings, comment)
        return Line(type_name, comment)


def propose(db: Warehouse, sample: str, columns: Sequence[str]) -> dict[str, Guess]:
    """Return a guess for each column of a table in DuckDB."""
    values = {name: _Values(db, sample, name) for name in columns}
    guesses = {name: _guess(values[name], ambiguous_marks=_COMMA) for name in columns}
    if any(guess.cast.decimal_separator == "," for guess in guesses.values()):
        # Beside a column with a decimal comma, the point in 1.234 could be for thousands.
        for name in columns:
            if guesses[name].cast.target.scale:
                guesses[name] = _guess(values[name], ambiguous_marks=_POINT_OR_COMMA)
    return guesses


class _Values:
    """A work table of a column's different values `v`, trimmed and without the spellings of NULL, and counts `n`."""

    def __init__(self, db: Warehouse, sample: str, name: str) -> None:
        self.db = db
        self.name = name
        dialect = db.dialect
        column = dialect.quote(name)
        present = casts.to_sql(dialect, column, Cast(TEXT, BIGINT)).text
        self.table = db.work(
            "values",
            f"SELECT {dialect.trim(column, casts.WHITE_SPACE)} AS v, COUNT(*) AS n FROM {sample} "
            f"WHERE {present} IS NOT NULL GROUP BY 1",
        )
        self.rows = self.matching("(?s).*")

    def aggregate(self, expression: str) -> Any:
        """Return an aggregate over the different values."""
        return self.db.row(f"SELECT {expression} FROM {self.table}")[0]

    def matching(self, pattern: str) -> int:
        """Count the rows whose value matches a pattern as a whole."""
        return int(self.aggregate(f"SUM(n) FILTER ({self.db.dialect.matches('v', pattern)})") or 0)

    def misfits(self, cast: Cast) -> int:
        """Count the rows that Silver would reject."""
        relation, failed = casts.apply(self.db.dialect, str(self.table), kept=["n"], casts={"typed": ("v", cast)})
        return int(self.db.row(f"SELECT SUM(n) FROM {relation} c WHERE {failed['typed']}")[0] or 0)

    def most_digits(self, pattern: str) -> int:
        """Return the most digits that any value has in the first group of a pattern."""
        part = f"regexp_extract(v, {self.db.dialect.string(pattern)}, 1)"
        return int(self.aggregate(f"MAX(LENGTH(regexp_replace({part}, '[^0-9０-９]', '', 'g')))"))

    def are_most(self, rows: int) -> bool:
        """Return whether so many rows are nearly all of them."""
        return rows >= MOST * self.rows


def _guess(values: _Values, ambiguous_marks: str) -> Guess:
    """Guess a column's type. `ambiguous_marks` matches the marks that are no decimal separator without proof."""
    if not values.rows:
        return _text("no value was seen")
    if not values.are_most(values.matching(f".*{_DIGIT}.*")):
        return _as_boolean(values) or _text()
    if values.are_most(values.matching(dates.AMBIGUOUS)):
        return _as_day_and_month(values)
    if _DATE_NAME.search(values.name):  # nothing else tells 20261001 from a number
        guess = _as_date_or_timestamp(values) or _as_number(values, ambiguous_marks)
    else:
        guess = _as_number(values, ambiguous_marks) or _as_date_or_timestamp(values)
    return guess or _text()


def _text(comment: str = "") -> Guess:
    return Guess(Cast(TEXT, TEXT, trim=True), comment)


def _try_cast(values: _Values, cast: Cast) -> Guess | None:
    """Return the cast if every value fits it, text with a hint if most do, and otherwise None."""
    misfits = values.misfits(cast)
    if not misfits:
        return Guess(cast)
    if values.are_most(values.rows - misfits):
        hint = "set that type to reject those, or list them in `null_values`"
        return _text(f"{cast.target} in all but {misfits:,} of {values.rows:,} rows: {hint}")
    return None


def _as_boolean(values: _Values) -> Guess | None:
    is_spelled_out = values.matching("(?i)true|false")
    # Alone, F could be a grade and NO a country.
    has_both_answers = values.matching("(?i)t|y|yes|on") and values.matching("(?i)f|no?|off")
    if is_spelled_out or has_both_answers:
        return _try_cast(values, Cast(TEXT, BOOLEAN))
    return None


def _as_date_or_timestamp(values: _Values) -> Guess | None:
    if values.matching(_ZONE):
        target = TIMESTAMPTZ
    elif values.matching(_TIME):
        target = TIMESTAMP
    else:
        target = DATE
    return _try_cast(values, Cast(TEXT, target))


def _as_day_and_month(values: _Values) -> Guess:
    """Propose a format for dates such as 01/02/2026, but only where the values rule the other order out."""
    shapes = values.aggregate("list(DISTINCT regexp_replace(replace(upper(v), 'AM', 'PM'), '[0-9]+', '0', 'g'))")
    forms = []  # each is a date's separator, and the format of the time after it
    for shape in shapes:
        match = _DATE_SHAPE.fullmatch(shape)
        if match and match["time"] in _TIME_FORMATS:
            forms.append((match["separator"], _TIME_FORMATS[match["time"]]))
    target = TIMESTAMP if any(time for _, time in forms) else DATE

    fitting = []
    for first, second, word in (("%d", "%m", "day"), ("%m", "%d", "month")):
        formats = [f"{first}{separator}{second}{separator}%Y{time}" for separator, time in sorted(forms)]
        cast = Cast(TEXT, target, formats)
        if not values.misfits(cast):
            fitting.append(Guess(cast, f"some values can only have the {word} first"))
    if len(fitting) == 1:
        return fitting[0]
    return _text("a date whose day could be first or second: set its `type`, and a `format` such as %d/%m/%Y")


def _as_number(values: _Values, ambiguous_marks: str) -> Guess | None:
    misfits_with_point = values.misfits(Cast(TEXT, DOUBLE, decimal_separator="."))
    misfits_with_comma = values.misfits(Cast(TEXT, DOUBLE, decimal_separator=","))
    if not values.are_most(values.rows - min(misfits_with_point, misfits_with_comma)):
        return None
    if values.matching(_CODE):
        return _text("as a number it would lose a leading zero or plus")
    if roles.is_identifier(values.name) and values.matching(_WHOLE_FLOAT) == values.rows:
        return _try_cast(values, Cast(TEXT, BIGINT))
    has_ambiguous_mark = values.matching(f"{_FIGURES}{ambiguous_marks}{_FIGURES}")
    if has_ambiguous_mark and misfits_with_point == misfits_with_comma:
        return _text("a number whose mark could be for thousands or decimals: set its `type` and `decimal_separator`")

    separator: Literal[".", ","] | None = None
    if misfits_with_comma < misfits_with_point:
        separator = ","
    elif has_ambiguous_mark:
        separator = "."
    target = _number_type(values, decimal_mark=_COMMA if separator == "," else _POINT)
    if target is None:
        return _text("it has too many digits for a number")
    return _try_cast(values, Cast(TEXT, target, decimal_separator=separator))


def _number_type(values: _Values, decimal_mark: str) -> Type | None:
    """Return the type that keeps every digit as it was written, with room to grow, or None if no type does."""
    whole_digits = values.most_digits(f"^({_FIGURES}?)({decimal_mark}|$)")
    scale = values.most_digits(f"{decimal_mark}({_DIGIT}*)")
    looks_computed = scale > 6 or values.matching(f"(?i).*{_DIGIT}[.]?E[+-]?{_DIGIT}+")
    if looks_computed and values.most_digits("([1-9１-９][^eE]*)") <= _DOUBLE_DIGITS:
        return DOUBLE
    if not scale:
        if whole_digits < BIGINT.whole_digits or not values.misfits(Cast(TEXT, BIGINT)):
            return BIGINT
        return None
    scale = max(scale, 2)
    if whole_digits + scale <= 15:
        return Type("decimal", 18, scale)
    if whole_digits + scale <= 38:
        return Type("decimal", 38, scale)
    return None
