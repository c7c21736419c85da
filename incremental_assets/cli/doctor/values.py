"""Values that drivers and engines are known to get wrong, each beside what it must come out as."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import zip_longest
from typing import Any

from incremental_assets.cli.doctor.checks import REPORT_IT, Finding, check, failed, passed, some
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
    wrong = [
        _difference(f"{type} {_shown(sent)}", got, sent)
        for (type, values), column in zip(_AWKWARD.items(), _columns(session.db, table, schema), strict=True)
        for sent, got in zip_longest(values, column)
        if got != sent
    ]
    return _judge(wrong, f"{sum(map(len, _AWKWARD.values()))} awkward values of every type came back unchanged.")


@check(_REMEDY)
def doubles(session: Session) -> Finding:
    """Neighbouring doubles differ, by comparison and as text. If not, an update would pass for no change."""
    db, d, neighbours = session.db, session.db.dialect, (0.3, 0.1 + 0.2)
    table, schema = _stage(db, [(DOUBLE, [value]) for value in neighbours])
    left, right = map(d.quote, schema)
    differ, *texts = db.row(
        f"SELECT CASE WHEN {d.differs(left, right, DOUBLE)} THEN 1 ELSE 0 END, "
        f"{d.to_text(left, DOUBLE)}, {d.to_text(right, DOUBLE)} FROM {table}"
    )
    wrong = [] if differ else ["{} and {} are taken for equal.".format(*neighbours)]
    wrong += [f"{v} as text is {text}." for v, text in zip(neighbours, texts, strict=True) if float(text) != v]
    return _judge(wrong, "Neighbours differ, and their text has every digit.")


@check(_REMEDY)
def casts(session: Session) -> Finding:
    """Text is read exactly or rejected, where the engine's own cast would round or guess."""
    db, d = session.db, session.db.dialect
    table, texts = _stage(db, [(TEXT, list(cases)) for cases in _CASTS.values()])
    typed = {f"typed_{name}": (d.quote(name), cast) for name, cast in zip(texts, _CASTS, strict=True)}
    relation, failures = sql_casts.apply(d, str(table), [d.quote("position")], typed)
    flags = [f"CASE WHEN {failures[name]} THEN 1 ELSE 0 END AS {d.quote(f'failed_{name}')}" for name in typed]
    result = db.work("casts", f"SELECT {d.listed(['position', *typed])}, {', '.join(flags)} FROM {relation} c")
    schema = {name: cast.target for name, (_, cast) in typed.items()} | {f"failed_{n}": BIGINT for n in typed}
    columns = _columns(db, result, schema)

    def differences() -> Iterator[str]:
        for (cast, cases), values, rejected in zip(_CASTS.items(), columns, columns[len(typed) :], strict=False):
            outcomes = [_REJECTED if flag else value for value, flag in zip(values, rejected, strict=True)]
            for (text, expected), got in zip(cases.items(), outcomes[: len(cases)], strict=True):
                if got != expected:
                    yield _difference(f"{_shown(text)} as {cast.target}", got, expected)

    return _judge(list(differences()), f"{sum(map(len, _CASTS.values()))} texts were read exactly, or rejected.")


@check(_REMEDY)
def hashes(session: Session) -> Finding:
    """The warehouse's SHA-256 of a value is Python's."""
    db, d = session.db, session.db.dialect
    texts = [d.to_text(d.cast(d.literal(value), type), type) for type, value, _ in _SPELLINGS]
    columns = [f"{d.sha256(text)} AS {d.quote(f'hash_{number}')}" for number, text in enumerate(texts)]
    wrong = [
        f"The hash of the {type} {_shown(text)} is not its SHA-256."
        for (type, _, text), got in zip(_SPELLINGS, db.row(f"SELECT {', '.join(columns)}{d.no_table}"), strict=True)
        if got != hashlib.sha256(text.encode()).hexdigest()
    ]
    return _judge(wrong, f"{len(texts)} values have their known SHA-256.")


def _stage(db: Warehouse, columns: Iterable[tuple[Type, Sequence[object]]]) -> tuple[Table, Schema]:
    """Upload columns side by side, the shorter ones filled with NULL. Each row also gets its `position`."""
    kinds, values = zip(*columns, strict=True)
    schema = {f"value_{number}": type for number, type in enumerate(kinds)}
    numbered, rows = {"position": BIGINT} | schema, [(n, *row) for n, row in enumerate(zip_longest(*values))]
    return db.stage("values", numbered, [record_batch(numbered, rows)]), schema


def _columns(db: Warehouse, table: Table, schema: Schema) -> list[list[Any]]:
    rows = db.rows(f"SELECT {db.dialect.listed(schema)} FROM {table} ORDER BY {db.dialect.quote('position')}")
    return [[type.python(row[number]) for row in rows] for number, type in enumerate(schema.values())]


def _judge(wrong: Sequence[str], otherwise: str) -> Finding:
    return failed(some(wrong, "\n"), _REMEDY) if wrong else passed(otherwise)


def _difference(what: str, got: object, expected: object) -> str:
    return f"{what} gave {_shown(got)}, not {_shown(expected)}."


def _shown(value: object) -> str:
    text = ascii(value) if isinstance(value, str | bytes) else "NULL" if value is None else str(value)
    return text if len(text) <= 60 else f"{text[:40]}... ({len(text):,} characters)"
