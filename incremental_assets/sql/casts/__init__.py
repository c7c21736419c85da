"""Strict casts, written once for all engines: a value either fits its type exactly, or becomes NULL.

No engine's own cast will do: they round 1.5 to a bigint, guess at dates, or fail the statement. So text is
checked by pattern before it is converted. The plain spelling of a value takes one match and one cast;
only the others go through the steps that rewrite them to it.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from incremental_assets.core.types import TEXT, TIMESTAMP
from incremental_assets.sql.casts import moments, numbers, words
from incremental_assets.sql.casts.model import Cast, Step
from incremental_assets.sql.dialect import Dialect
from incremental_assets.sql.expressions import flag

__all__ = ["WHITE_SPACE", "Cast", "apply", "has_fast_path", "reason", "to_sql"]

WHITE_SPACE = " \t\r\n\u00a0\u3000"
_WIDE = "０１２３４５６７８９＋－−．，／：\u3000\u00a0\u202f’", "0123456789+--.,/:   '"
_NULLS = ("NULL", "\\N")  # in any case, in every column but text

_MOMENTS = ("date", "timestamp", "timestamptz")
_RULES = {"boolean": words.boolean, "binary": words.binary, **dict.fromkeys(_MOMENTS, moments.moment)}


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
    pattern, steps = _RULES.get(target.kind, numbers.number)(d, cast)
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
        hints = moments.HINTS
    elif target.is_number:
        hints = numbers.hints(cast)
    else:
        return d.string("not binary in hex") if target.kind == "binary" else plain
    cases = " ".join(f"WHEN {d.matches(text, pattern)} THEN {d.string(hint)}" for pattern, hint in hints.items())
    return f"CASE {cases} ELSE {plain} END"


def _unless(d: Dialect, text: str, value: str, spellings: Sequence[str]) -> str:
    """`value`, or NULL where `text` is one of `spellings`."""
    if not spellings:
        return value
    return f"CASE WHEN {text} IN ({', '.join(map(d.literal, spellings))}) THEN NULL ELSE {value} END"
