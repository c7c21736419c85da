"""The checks of values that drivers and engines are known to get wrong, each with what it must come out as."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import zip_longest
from typing import Any

from incremental_assets.cli.doctor.checks import REPORT_IT, Finding, check, failed, first_few, passed
from incremental_assets.core import types
from incremental_assets.core.types import BIGINT, DOUBLE, TEXT, Schema, Type
from incremental_assets.engines import Warehouse
from incremental_assets.engines.reader import record_batch
from incremental_assets.sql import casts as sql_casts
from incremental_assets.sql.casts import Cast
from incremental_assets.sql.dialect import Table
from incremental_assets.state.session import Session

_REMEDY = f"See first to any failure above, such as the character set. {REPORT_IT}"
_TEXTS = ['it\'s "so"', "C:\\new\\", "\\N", "100% %s $1 $$ :x ?", "-- /* ;", "a\nb\tc", " padded ", "Kočka 東京都 😀"]
_AWKWARD: dict[Type, Sequence[object]] = {
    types.LARGE_TEXT: ["long é " * 6000],  # before a long text, which Oracle cannot bind after a LOB
    types.BINARY: [b"\x00\xff'\\"],
    TEXT: [*_TEXTS, "x" * 3000],
    types.INTEGER: [-(2**31), 2**31 - 1],
    BIGINT: [-(2**63), 2**63 - 1, 2**53 + 1],
    Type("decimal", 38, 10): [Decimal("9" * 28 + "." + "9" * 10), Decimal("-0.0000000001")],
    DOUBLE: [0.1 + 0.2, -1.5e300, 1e-7],
    types.BOOLEAN: [True, False],
    types.DATE: [date(1582, 1, 1), date.max],
    types.TIMESTAMP: [datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(9999, 12, 31, 23, 59, 59)],
    types.TIMESTAMPTZ: [datetime(2026, 11, 1, 7, 30, 0, 1, UTC)],  # in an hour that some zones have twice
}

_REJECTED = "rejected"
_MORNING = datetime(2026, 10, 1, 9, 30)
_CASTS: dict[Cast, Mapping[str, object]] = {
    Cast(TEXT, BIGINT): {"9007199254740993": 2**53 + 1, "2.8e1": 28, "２８": 28, "1.5": _REJECTED, "E": _REJECTED},
    Cast(TEXT, Type("decimal", 18, 2)): {"1.234,56": Decimal("1234.56"), ".5": Decimal("0.5"), "1.005": _REJECTED},
    Cast(TEXT, DOUBLE): {"0.30000000000000004": 0.1 + 0.2, "1e999": _REJECTED},
    Cast(TEXT, types.BOOLEAN): {"Yes": True, "0": False, "NULL": None, "2": _REJECTED},
    Cast(TEXT, types.DATE): {"20261001": _MORNING.date(), "2026-02-29": _REJECTED, "01/10/2026": _REJECTED},
    Cast(TEXT, types.TIMESTAMP, ("%m/%d/%Y %I:%M %p",)): {
        "10/01/2026 9:30 AM": _MORNING,
        "2026-10-01T18:30:00.000001+09:00": _MORNING.replace(microsecond=1),
        "2026-10-01 24:00": _REJECTED,
    },
}

# A row's hash is made of its values as text, so these must not depend on the session's settings.
_SPELLINGS: Sequence[tuple[Type, object, str]] = [
    *((TEXT, text, text) for text in _TEXTS),
    (Type("decimal", 9, 3), Decimal("-0.500"), "-0.5"),
    (BIGINT, 2**53 + 1, "9007199254740993"),
    (types.BOOLEAN, True, "true"),
    (types.DATE, _MORNING.date(), "2026-10-01"),
    (types.TIMESTAMP, _MORNING.replace(microsecond=120), "2026-10-01 09:30:00.00012"),
]


@check(_REMEDY)
def bulk_load(session: Session) -> Finding:
    """Awkward values of every type come back from the bulk path as they were sent."""
    table, schema = _stage(session.db, _AWKWARD.items())
    columns = _read_columns(session.db, table, schema)
    wrong = []
    for (value_type, sent_values), got_values in zip(_AWKWARD.items(), columns.values(), strict=True):
        for sent, got in zip_longest(sent_values, got_values):
            if got != sent:
                wrong.append(_difference(f"{value_type} {_shown(sent)}", got, sent))
    total = sum(len(values) for values in _AWKWARD.values())
    return _judge(wrong, f"{total} awkward values of every type came back unchanged.")


@check(_REMEDY)
def doubles(session: Session) -> Finding:
    """Neighbouring doubles differ, by comparison and as text. If not, an update would pass for no change."""
    db = session.db
    dialect = db.dialect
    neighbours = (0.3, 0.1 + 0.2)
    table, schema = _stage(db, [(DOUBLE, [value]) for value in neighbours])
    left, right = map(dialect.quote, schema)
    differ, *texts = db.row(
        f"SELECT CASE WHEN {dialect.differs(left, right, DOUBLE)} THEN 1 ELSE 0 END, "
        f"{dialect.to_text(left, DOUBLE)}, {dialect.to_text(right, DOUBLE)} FROM {table}"
    )
    wrong = []
    if not differ:
        wrong.append(f"{neighbours[0]} and {neighbours[1]} are taken for equal.")
    for value, text in zip(neighbours, texts, strict=True):
        if float(text) != value:
            wrong.append(f"{value} as text is {text}.")
    return _judge(wrong, "Neighbours differ, and their text has every digit.")


@check(_REMEDY)
def casts(session: Session) -> Finding:
    """Text is read exactly or rejected, where the engine's own cast would round or guess."""
    outcomes = _cast_all(session.db)
    wrong = []
    for cast, cases in _CASTS.items():
        # A column with fewer cases than the longest is filled up with NULL.
        for (text, expected), got in zip(cases.items(), outcomes[cast][: len(cases)], strict=True):
            if got != expected:
                wrong.append(_difference(f"{_shown(text)} as {cast.target}", got, expected))
    total = sum(len(cases) for cases in _CASTS.values())
    return _judge(wrong, f"{total} texts were read exactly, or rejected.")


@check(_REMEDY)
def hashes(session: Session) -> Finding:
    """The warehouse's SHA-256 of a value is Python's."""
    dialect = session.db.dialect
    columns = []
    for number, (value_type, value, _) in enumerate(_SPELLINGS):
        as_text = dialect.to_text(dialect.cast(dialect.literal(value), value_type), value_type)
        columns.append(f"{dialect.sha256(as_text)} AS {dialect.quote(f'hash_{number}')}")
    digests = session.db.row(f"SELECT {', '.join(columns)}{dialect.no_table}")
    wrong = []
    for (value_type, _, text), digest in zip(_SPELLINGS, digests, strict=True):
        if digest != hashlib.sha256(text.encode()).hexdigest():
            wrong.append(f"The hash of the {value_type} {_shown(text)} is not its SHA-256.")
    return _judge(wrong, f"{len(_SPELLINGS)} values have their known SHA-256.")


def _cast_all(db: Warehouse) -> dict[Cast, list[object]]:
    """Apply each of `_CASTS` to a column of its texts. Return what each text became: a value, or `_REJECTED`."""
    dialect = db.dialect
    quote = dialect.quote
    table, texts = _stage(db, [(TEXT, list(cases)) for cases in _CASTS.values()])
    typed = {f"typed_{name}": (quote(name), cast) for name, cast in zip(texts, _CASTS, strict=True)}
    relation, failures = sql_casts.apply(dialect, str(table), kept=[quote("position")], casts=typed)
    flags = [f"CASE WHEN {failures[name]} THEN 1 ELSE 0 END AS {quote(f'failed_{name}')}" for name in typed]
    result = db.work("casts", f"SELECT {dialect.listed(['position', *typed])}, {', '.join(flags)} FROM {relation} c")

    value_types = {name: cast.target for name, (_, cast) in typed.items()}
    flag_types = {f"failed_{name}": BIGINT for name in typed}
    columns = _read_columns(db, result, value_types | flag_types)
    outcomes = {}
    for name, (_, cast) in typed.items():
        rows = zip(columns[name], columns[f"failed_{name}"], strict=True)
        outcomes[cast] = [_REJECTED if has_failed else value for value, has_failed in rows]
    return outcomes


def _stage(db: Warehouse, columns: Iterable[tuple[Type, Sequence[object]]]) -> tuple[Table, Schema]:
    """Upload columns side by side, the shorter ones filled with NULL. Each row also gets its `position`."""
    column_types, values = zip(*columns, strict=True)
    schema = {f"value_{number}": column_type for number, column_type in enumerate(column_types)}
    with_position = {"position": BIGINT} | schema
    rows = [(position, *row) for position, row in enumerate(zip_longest(*values))]
    table = db.stage("values", with_position, [record_batch(with_position, rows)])
    return table, schema


def _read_columns(db: Warehouse, table: Table, schema: Schema) -> dict[str, list[Any]]:
    """Return each column's values, in the order of `position`."""
    rows = db.rows(f"SELECT {db.dialect.listed(schema)} FROM {table} ORDER BY {db.dialect.quote('position')}")
    columns = {}
    for number, (name, column_type) in enumerate(schema.items()):
        columns[name] = [column_type.python(row[number]) for row in rows]
    return columns


def _judge(wrong: Sequence[str], all_clear: str) -> Finding:
    if wrong:
        return failed(first_few(wrong, "\n"), _REMEDY)
    return passed(all_clear)


def _difference(what: str, got: object, expected: object) -> str:
    return f"{what} gave {_shown(got)}, not {_shown(expected)}."


def _shown(value: object) -> str:
    if value is None:
        return "NULL"
    text = ascii(value) if isinstance(value, str | bytes) else str(value)
    if len(text) > 60:
        return f"{text[:40]}... ({len(text):,} characters)"
    return text
