"""Proposing a type for a column of text. Silver's own casts are the judge, so no value that was seen is rejected."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from incremental_assets.cli.proposal import Line
from incremental_assets.core import dates
from incremental_assets.core.types import BIGINT, BOOLEAN, DATE, DOUBLE, TEXT, TIMESTAMP, TIMESTAMPTZ, Type
from incremental_assets.engines import Warehouse
from incremental_assets.sql import casts
from incremental_assets.sql.casts import Cast

MOST = 0.9  # where this share of the values fits a type, a comment names it
_DIGIT = "[0-9０-９]"
_FIGURES = "[-+0-9.,'eE ０-９．，－−’\u00a0\u202f]*"
_CODE = f"([+＋]|-?[0０]{_DIGIT}).*"  # as a number, it would lose its zero or its plus
_DATE_NAME = re.compile("(^|_)(date|day|dt|on|at|time|timestamp|ymd)($|_)|日")
_TIME = f".*({_DIGIT}[:：時]{_DIGIT}|{_DIGIT}{{8}}[ T]?{_DIGIT}{{6}}).*"
_ZONE = "(?i).*(:[0-9]{2}|[0-9]{6})([.,][0-9]+)? *(AM|PM)? *(Z|UTC|GMT|[+-][0-9:]{2,5})+"
# By what follows the date, with each number as 0.
_CLOCKS = {"": "", " 0:0": " %H:%M", " 0:0:0": " %H:%M:%S", " 0:0 PM": " %I:%M %p", " 0:0:0 PM": " %I:%M:%S %p"}


@dataclass(frozen=True)
class Guess:
    """How to read a column, and what its owner should know."""

    cast: Cast
    comment: str = ""

    def line(self, optional: bool, sources: Sequence[str] = ()) -> Line:
        """The column's declaration, as short as it can be."""
        cast = self.cast
        settings: dict[str, Any] = {
            "source_column": sources[0] if len(sources) == 1 else list(sources),
            "format": cast.formats[0] if len(cast.formats) == 1 else list(cast.formats),
            "decimal_separator": cast.decimal_separator,
            "optional": optional,
        }
        settings = {name: value for name, value in settings.items() if value}
        comment = self.comment or ("some files lack it" if optional else "")
        return Line({"type": str(cast.target)} | settings if settings else str(cast.target), comment)


def propose(db: Warehouse, sample: str, columns: Sequence[str]) -> dict[str, Guess]:
    """A guess for each column of a table in DuckDB."""
    values = {name: _Values(db, sample, name) for name in columns}
    guesses = {name: _guess(column) for name, column in values.items()}
    if any(guess.cast.decimal_separator == "," for guess in guesses.values()):  # then 1.234 is in doubt too
        guesses |= {n: _guess(values[n], doubted="[.,．，]") for n, guess in guesses.items() if guess.cast.target.scale}
    return guesses


class _Values:
    """A column's different values, trimmed and without the spellings of NULL."""

    def __init__(self, db: Warehouse, sample: str, name: str) -> None:
        self.db, self.name, d = db, name, db.dialect
        raw = d.quote(name)
        present = casts.to_sql(d, raw, Cast(TEXT, BIGINT)).text
        self.table = db.work(
            "values",
            f"SELECT {d.trim(raw, casts.WHITE_SPACE)} AS v, COUNT(*) AS n FROM {sample} "
            f"WHERE {present} IS NOT NULL GROUP BY 1",
        )
        self.rows = self.matching("(?s).*")

    def of(self, aggregate: str) -> Any:
        return self.db.row(f"SELECT {aggregate} FROM {self.table}")[0]

    def matching(self, pattern: str) -> int:
        """How many rows have a value that matches as a whole."""
        return int(self.of(f"SUM(n) FILTER ({self.db.dialect.matches('v', pattern)})") or 0)

    def misfits(self, cast: Cast) -> int:
        """How many rows Silver would reject."""
        relation, failed = casts.apply(self.db.dialect, str(self.table), ["n"], {"typed": ("v", cast)})
        return int(self.db.row(f"SELECT SUM(n) FROM {relation} c WHERE {failed['typed']}")[0] or 0)

    def most(self, rows: int) -> bool:
        return rows >= MOST * self.rows


def _text(comment: str = "") -> Guess:
    return Guess(Cast(TEXT, TEXT, trim=True), comment)


def _guess(values: _Values, doubted: str = "[,，]") -> Guess:
    if not values.rows:
        return _text("no value was seen")
    if not values.most(values.matching(f".*{_DIGIT}.*")):
        return _boolean(values) or _text()
    if values.most(values.matching(dates.AMBIGUOUS)) and (guess := _day_and_month(values)):
        return guess
    if _DATE_NAME.search(values.name):  # nothing else tells 20261001 from a number
        return _moment(values) or _number(values, doubted) or _text()
    return _number(values, doubted) or _moment(values) or _text()


def _judged(values: _Values, guess: Guess) -> Guess | None:
    """The guess if every value fits it, and text with a hint if most do."""
    misfits = values.misfits(guess.cast)
    if not misfits:
        return guess
    if values.most(values.rows - misfits):
        hint = "set that type to reject those, or list them in `null_values`"
        return _text(f"{guess.cast.target} in all but {misfits:,} of {values.rows:,} rows: {hint}")
    return None


def _boolean(values: _Values) -> Guess | None:
    # Alone, F could be a grade and NO a country.
    sure = values.matching("(?i)true|false") or (values.matching("(?i)t|y|yes|on") and values.matching("(?i)f|no?|off"))
    return _judged(values, Guess(Cast(TEXT, BOOLEAN))) if sure else None


def _moment(values: _Values) -> Guess | None:
    type = TIMESTAMPTZ if values.matching(_ZONE) else TIMESTAMP if values.matching(_TIME) else DATE
    return _judged(values, Guess(Cast(TEXT, type)))


def _day_and_month(values: _Values) -> Guess | None:
    """A format is proposed only where the values rule the other order out."""
    ask = _text("a date whose day could be first or second: set its `type`, and a `format` such as %d/%m/%Y")
    shapes = values.of("list(DISTINCT regexp_replace(replace(upper(v), 'AM', 'PM'), '[0-9]+', '0', 'g'))")
    forms = sorted((s[1], _CLOCKS[s[5:]]) for s in shapes if re.match(r"0([-/.])0\1[0]", s) and s[5:] in _CLOCKS)
    type = TIMESTAMP if any(clock for _, clock in forms) else DATE
    fitting = []
    for first, second, word in (("%d", "%m", "day"), ("%m", "%d", "month")):
        cast = Cast(TEXT, type, [f"{first}{mark}{second}{mark}%Y{clock}" for mark, clock in forms])
        if not values.misfits(cast):
            fitting.append(Guess(cast, f"some values can only have the {word} first"))
    return fitting[0] if len(fitting) == 1 else ask


def _number(values: _Values, doubted: str) -> Guess | None:
    """`doubted` matches the marks that are not taken for a decimal point without proof."""
    separators: tuple[Literal[".", ","], ...] = (".", ",")
    misfits = {mark: values.misfits(Cast(TEXT, DOUBLE, decimal_separator=mark)) for mark in separators}
    point = min(separators, key=misfits.__getitem__)
    if not values.most(values.rows - misfits[point]):
        return None
    if values.matching(_CODE):
        return _text("as a number it would lose a leading zero or plus")
    marked = values.matching(f"{_FIGURES}{doubted}{_FIGURES}")
    if marked and misfits["."] == misfits[","]:
        return _text("a number whose mark could be for thousands or decimals: set its `type` and `decimal_separator`")
    cast = Cast(TEXT, TEXT, decimal_separator=point if marked or point == "," else None)
    type = _number_type(values, "[.．]" if point == "." else "[,，]")
    return _judged(values, Guess(replace(cast, target=type))) if type else _text("it has too many digits for a number")


def _number_type(values: _Values, point: str) -> Type | None:
    """The type that keeps every digit as it was written, with room to grow."""

    def digits(pattern: str) -> int:
        part = f"regexp_extract(v, {values.db.dialect.string(pattern)}, 1)"
        return int(values.of(f"MAX(LENGTH(regexp_replace({part}, '[^0-9０-９]', '', 'g')))"))

    whole, scale = digits(f"^({_FIGURES}?)({point}|$)"), digits(f"{point}({_DIGIT}*)")
    computed = scale > 6 or values.matching(f"(?i).*{_DIGIT}[.]?E[+-]?{_DIGIT}+")
    if computed and digits("([1-9１-９][^eE]*)") <= 17:  # as many as a double is written with
        return DOUBLE
    if not scale:
        return BIGINT if whole < BIGINT.whole_digits or not values.misfits(Cast(TEXT, BIGINT)) else None
    scale = max(scale, 2)
    return Type("decimal", 18 if whole + scale <= 15 else 38, scale) if whole + scale <= 38 else None
