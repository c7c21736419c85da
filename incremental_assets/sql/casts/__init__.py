"""Strict casts, written once for all engines: a value either fits its type exactly, or becomes NULL.

No engine's own cast will do: they round 1.5 to a bigint, guess at dates, or fail the statement. So text is
checked by pattern before it is converted. The plain spelling of a value takes one match and one cast;
only the others go through the steps that rewrite them to it.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from incremental_assets.core.types import TEXT, TIMESTAMP, Type
from incremental_assets.sql.casts import moments, numbers, words
from incremental_assets.sql.casts.model import NO_TOTALS, UNPADDED, Cast, Reading, Step
from incremental_assets.sql.dialect import MOMENTS, Dialect
from incremental_assets.sql.expressions import flag

__all__ = [
    "LONGEST_SPELLING",
    "NO_TOTALS",
    "UNPADDED",
    "WHITE_SPACE",
    "Cast",
    "apply",
    "has_decimal_comma",
    "has_doubtful_point",
    "has_fast_path",
    "reason",
    "to_sql",
]

LONGEST_SPELLING = 1000  # characters. A longer text is no number and no date, and nor is this much of it.
WHITE_SPACE = " \t\r\n\u00a0\u3000"
# Full-width and typographic characters, and the ASCII that each stands for.
_WIDE = "０１２３４５６７８９＋－−．，／：\u3000\u00a0\u202f’"
_ASCII = "0123456789+--.,/:   '"
_NULLS = ("NULL", "\\N")  # in any case, in every column but text
_TOTALS = ("TOTAL", "TOTAL:", "TOTALS", "TOTALS:", "GRAND TOTAL", "SUBTOTAL", "SUMME", "GESAMT", "TOTALE", "TOTAAL")


@dataclass(frozen=True)
class CastSQL:
    """A cast as SQL. Each step is computed in its own subquery, from the step before."""

    quick: str  # the value, if it is plainly spelled
    steps: Sequence[Step] = ()  # from the cleaned text to the value; none if the cast cannot fail
    text: str = ""  # the cleaned text: NULL if it is a spelling of NULL


# One cast


def to_sql(dialect: Dialect, value: str, cast: Cast) -> CastSQL:
    """Return the SQL of a cast of `value`."""
    if cast.target.kind == "text":
        return _to_text(dialect, value, cast)
    converted = _converted(dialect, value, cast)
    if converted is None:
        return _through_text(dialect, value, cast)
    text = dialect.to_text(value, cast.source)
    return CastSQL(_null_if(dialect, converted, text=text, spellings=cast.null_values))


def _to_text(dialect: Dialect, value: str, cast: Cast) -> CastSQL:
    text = dialect.to_text(value, cast.source)
    if cast.trim and cast.source.kind == "text":
        if cast.trim_where:
            text = dialect.trim_where(text, cast.source, characters=WHITE_SPACE, condition=cast.trim_where)
        else:
            text = dialect.trim(text, WHITE_SPACE)
    comparable = text
    if cast.source.large:  # a LOB cannot be compared
        comparable = dialect.cast(f"SUBSTR({text}, 1, 1000)", TEXT)
    text = _null_if(dialect, text, text=comparable, spellings=cast.null_values)
    if NO_TOTALS in cast.formats:
        without_totals = _null_if(dialect, text, text=f"UPPER({comparable})", spellings=_TOTALS)
        return CastSQL(without_totals, text=f"NULLIF({text}, '')")
    return CastSQL(text)


def _converted(dialect: Dialect, value: str, cast: Cast) -> str | None:
    """Return a value in the target's type, or None unless every value of the source's type fits there."""
    source = cast.source
    target = cast.target
    if target.kind in ("binary", "other"):
        if dialect.stored(target) == source:
            return dialect.convert(value, source, target)
    elif target.holds(source):
        return dialect.convert(value, source, target)
    if source.kind == "timestamptz" and target.kind == "timestamp":
        return dialect.to_utc(value)
    if source.kind == "timestamp" and target.kind == "timestamptz":
        return dialect.from_utc(value)
    return None


def _through_text(dialect: Dialect, value: str, cast: Cast) -> CastSQL:
    """Return the SQL of a cast that can fail, which reads the value's text."""
    target = cast.target
    raw = dialect.to_text(value, cast.source)
    trimmed = dialect.trim(raw, WHITE_SPACE)
    cleaned = _null_if(dialect, f"NULLIF(UPPER({trimmed}), '')", text=f"UPPER({trimmed})", spellings=_NULLS)
    if cast.encoding:  # case matters in Base64, in which even NULL is a number
        cleaned = f"NULLIF({trimmed}, '')"
    reading = _reading(dialect, cast)

    quick = dialect.cast("NULL", target)
    if reading.plain:
        plain_texts = {reading.plain: raw}  # by the pattern that the value matches
        if reading.nearly_plain:
            pattern, make_plain = reading.nearly_plain
            plain_texts[pattern] = make_plain(raw)
        cases = [
            f"WHEN {dialect.matches(raw, pattern)} THEN {_parsed(dialect, text, target)}"
            for pattern, text in plain_texts.items()
        ]
        quick = f"CASE {' '.join(cases)} END"
    return CastSQL(
        quick=_null_if(dialect, quick, text=raw, spellings=cast.null_values),
        steps=[partial(_to_ascii, dialect), *reading.steps],
        text=_null_if(dialect, cleaned, text=trimmed, spellings=cast.null_values),
    )


def _parsed(dialect: Dialect, plain_text: str, target: Type) -> str:
    """Return the value of a text that is plainly spelled. A time is in UTC."""
    if target.kind == "timestamptz":
        return dialect.from_utc(dialect.parse(plain_text, TIMESTAMP))
    return dialect.parse(plain_text, target)


def _reading(dialect: Dialect, cast: Cast) -> Reading:
    """Return how the text of a cast's source is read as its target."""
    if cast.source.kind != "text":  # we spell its point and its dates, but a number such as 261001 may need a format
        formats = () if cast.source.kind in MOMENTS else cast.formats
        cast = Cast(cast.source, cast.target, formats=formats, null_values=cast.null_values)
    if cast.target.kind in MOMENTS:
        return moments.moment(dialect, cast)
    if cast.target.kind == "boolean":
        return words.boolean(dialect)
    if cast.target.kind == "binary":
        return words.binary(dialect, cast)
    return numbers.number(dialect, cast)


def _to_ascii(dialect: Dialect, text: str) -> str:
    return f"TRANSLATE({text}, {dialect.string(_WIDE)}, {dialect.string(_ASCII)})"


def _null_if(dialect: Dialect, value: str, *, text: str, spellings: Sequence[str]) -> str:
    """Return `value`, or NULL where `text` is one of `spellings`."""
    if not spellings:
        return value
    return f"CASE WHEN {text} IN ({', '.join(map(dialect.literal, spellings))}) THEN NULL ELSE {value} END"


def has_fast_path(dialect: Dialect, cast: Cast) -> bool:
    """Return whether a cast can fail, and has one match and one cast that serve for plainly spelled values."""
    can_fail = bool(to_sql(dialect, "value", cast).steps)
    has_date_format = cast.target.kind in MOMENTS and bool(cast.formats)
    return can_fail and not has_date_format and not cast.encoding and cast.target.kind != "boolean"


def reason(dialect: Dialect, value: str, cast: Cast) -> str:
    """Return SQL for why a value failed its cast. It never quotes the value, which may be private."""
    target = cast.target
    not_valid = dialect.string(f"not a valid {target}")
    if cast.encoding:
        return dialect.string(f"not a valid {target} in the format {cast.encoding}")
    if target.kind in MOMENTS:
        if cast.formats:
            return dialect.string(f"not a valid {target} in the format {' or '.join(cast.formats)}")
        hints = moments.HINTS
    elif target.is_number:
        hints = numbers.hints(cast)
    elif NO_TOTALS in cast.formats:
        return dialect.string("it looks like a row of totals: if it is data, remove `guessed`")
    elif target.kind == "binary":
        return dialect.string("not binary in hex")
    else:
        return not_valid
    text = _to_ascii(dialect, dialect.trim(dialect.to_text(value, cast.source), WHITE_SPACE))
    cases = [f"WHEN {dialect.matches(text, pattern)} THEN {dialect.string(hint)}" for pattern, hint in hints.items()]
    return f"CASE {' '.join(cases)} ELSE {not_valid} END"


def has_decimal_comma(dialect: Dialect, text: str) -> str:
    """Return SQL that is 1 for a number which can be read only with a comma for its point, and else 0."""
    is_plain = dialect.matches(text, "-?[0-9]+([.][0-9]+)?")  # which spares most values the rest
    cleaned = _to_ascii(dialect, dialect.trim(text, WHITE_SPACE))
    return f"CASE WHEN {is_plain} THEN 0 WHEN {numbers.needs_comma(dialect, cleaned)} THEN 1 ELSE 0 END"


def has_doubtful_point(dialect: Dialect, text: str) -> str:
    """Return SQL that is 1 for a number whose point could mark thousands, and else 0."""
    return flag(dialect.matches(_to_ascii(dialect, dialect.trim(text, WHITE_SPACE)), numbers.DOUBTFUL_POINT))


# The casts of a relation


@dataclass(frozen=True)
class _Column:
    """A column that is being cast, with the identifiers that carry it through the subqueries."""

    name: str
    source: str  # the SQL of the value to cast
    cast: Cast
    sql: CastSQL
    takes_steps: bool  # spellings other than the plain one are read too
    quick: str  # holds the value, if it is plainly spelled
    step: str  # holds the text after each step, and after the last one the value
    failed: str  # holds 1 if the cast failed

    @property
    def value(self) -> str:
        """The typed value, once all steps are computed."""
        return f"COALESCE({self.quick}, {self.step})" if self.takes_steps else self.quick

    @property
    def failure(self) -> str | None:
        """The condition that the cast failed, or None if it cannot."""
        if not self.sql.steps:
            return None
        given = self.sql.text if self.takes_steps else self.source
        return f"{self.value} IS NULL AND {given} IS NOT NULL"

    def cleaned(self) -> str:
        """Return the item of a select list that starts the steps, for a value that is not plainly spelled."""
        return f"CASE WHEN {self.quick} IS NULL THEN {self.sql.text} END AS {self.step}"

    def stepped(self, depth: int) -> str:
        """Return the item of a select list that takes one step, or that passes the value on after the last."""
        if depth >= len(self.sql.steps):
            return self.step
        take_step = self.sql.steps[depth]
        return f"CASE WHEN {self.step} IS NOT NULL THEN {take_step(self.step)} END AS {self.step}"


def apply(
    dialect: Dialect,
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
    columns = _columns(dialect, casts, fast)
    if inputs is None:
        inputs = [column.source for column in columns]

    quick_values = [f"{column.sql.quick} AS {column.quick}" for column in columns]
    relation = _layer(dialect, relation, ["c.*", *quick_values])

    stepping = [column for column in columns if column.takes_steps]
    if stepping:
        carried = list(dict.fromkeys([*kept, *inputs]))
        carried += [column.quick for column in columns]
        relation = _layer(dialect, relation, carried + [column.cleaned() for column in stepping])
        for depth in range(max(len(column.sql.steps) for column in stepping)):
            relation = _layer(dialect, relation, carried + [column.stepped(depth) for column in stepping])

    selected = list(kept)
    selected += [f"{_value_or_default(dialect, column)} AS {dialect.quote(column.name)}" for column in columns]
    failures = {}
    for column in columns:
        if column.failure:
            selected.append(f"{flag(column.failure)} AS {column.failed}")
            failures[column.name] = f"{column.failed} = 1"
    return f"(SELECT {', '.join(selected)} FROM {relation} c)", failures


def _columns(dialect: Dialect, casts: Mapping[str, tuple[str, Cast]], fast: Collection[str]) -> list[_Column]:
    columns = []
    for position, (name, (source, cast)) in enumerate(casts.items()):
        sql = to_sql(dialect, source, cast)
        column = _Column(
            name=name,
            source=source,
            cast=cast,
            sql=sql,
            takes_steps=bool(sql.steps) and name not in fast,
            quick=dialect.quote(f"audit__quick_{position}"),
            step=dialect.quote(f"audit__step_{position}"),
            failed=dialect.quote(f"audit__failed_{position}"),
        )
        columns.append(column)
    return columns


def _layer(dialect: Dialect, inner: str, items: Sequence[str]) -> str:
    """Return a subquery around a relation, whose items are computed once."""
    return dialect.fence(f"SELECT {', '.join(items)} FROM {inner} c")


def _value_or_default(dialect: Dialect, column: _Column) -> str:
    """Return a column's typed value, or its default where it has none.

    A value that failed its cast stays NULL, so that it does not pass for the default.
    """
    value = column.value
    if column.cast.default is None:
        return value
    absent = f"({value} IS NULL OR {value} = '')" if column.cast.empty_is_null else f"{value} IS NULL"
    if column.failure:
        absent += f" AND NOT ({column.failure})"
    default = _typed_literal(dialect, column.cast.default, column.cast.target)
    return f"CASE WHEN {absent} THEN {default} ELSE {value} END"


def _typed_literal(dialect: Dialect, text: str, target: Type) -> str:
    """Return SQL for a value that a declaration spells plainly."""
    given = target.read(text)
    if target.kind == "binary":
        return dialect.parse(dialect.string(given.hex()), target)
    if target.kind == "timestamptz":
        return dialect.from_utc(dialect.literal(given))
    return dialect.cast(dialect.literal(given), target)
