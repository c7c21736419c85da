"""Every engine reads the same text as the same value, and refuses the same text."""

import base64
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from incremental_assets.core import types
from incremental_assets.core.types import TEXT, Type
from incremental_assets.sql import casts
from incremental_assets.sql.casts import Cast

BAD = "rejected"
OCTOBER_1 = date(2026, 10, 1)
HALF_PAST_NINE = datetime(2026, 10, 1, 9, 30)


def each(value, *spellings):
    return dict.fromkeys(spellings, value)


def connect_decimal(unscaled):
    size = (unscaled if unscaled >= 0 else ~unscaled).bit_length() // 8 + 1
    return base64.b64encode(unscaled.to_bytes(size, signed=True, byteorder="big")).decode()


UNSCALED = [0, 10**38 - 1, 1 - 10**38, *(sign * 7**power for sign in (1, -1) for power in range(0, 45, 2))]
UNSCALED += [sign * 2**bits + step for sign in (1, -1) for bits in (7, 15, 63, 119) for step in (-1, 0)]

CASES = {
    "decimal(38,4) in Base64": (
        {"formats": ["base64_decimal"]},
        {connect_decimal(number): Decimal(f"{number}E-4") for number in UNSCALED}
        | each(BAD, *map(connect_decimal, [10**38, -(10**38), 2**127 - 1, -(2**127), 2**130])),
    ),
    "decimal(9,2) in Base64": (
        {"formats": ["base64_decimal"]},
        {"B88=": Decimal("19.99"), "/wY=": Decimal("-2.5"), "AAAB": Decimal("0.01"), "NULL": Decimal("34905.07")}
        | each(None, None, "")
        | each(BAD, "19.99", "B88", "B===", "=", "B8=8", connect_decimal(10**9)),
    ),
    "bigint at the end of a name": (
        {"formats": ["trailing_number"]},
        {"db2-bin.000009": 9, "mysql-bin.1000000": 10**6, "12": 12, "": None, "mysql-bin": BAD},
    ),
    "bigint": (
        {},
        each(28, "28", "28.0", "+28", " 28 ", "028", "2.8e1", "280E-1", "２８", "28.", "28,0", "\u00a028")
        | each(1234567, "1,234,567", "1.234.567", "1 234 567", "1'234'567", "12,34,567")
        | each(-5, "-5", "−5")
        | each(0, "0", "-0", "0.000", "0e5")
        | each(None, None, "", "  ", "NULL", "null", "\\N")
        | {"9223372036854775807": 2**63 - 1, "-9223372036854775808": -(2**63), "9007199254740993": 2**53 + 1}
        | each(BAD, "1.5", "n/a", "1,234", "9223372036854775808", "1e19", "1_000", "0x10", "E", "1e", "--1", ".")
        | each(BAD, "1,23,4", "12 34", "1e-1", "$5", "5%", "1\n2", "٣", "1|2", "1e999"),
    ),
    "integer": ({}, {"2147483647": 2**31 - 1, "-2147483648": -(2**31), "2147483648": BAD, "7": 7}),
    "decimal(18,2)": (
        {},
        each(Decimal("1.5"), "1.5", "1.50", "1.500", "1,5", "15e-1", "0.15E+1", "１．５", "1.5" + "0" * 50)
        | each(Decimal("1234.56"), "1,234.56", "1.234,56", "1 234,56", "1\u202f234.56")
        | each(Decimal("0.5"), ".5", "0,500")
        | {"9999999999999999.99": Decimal("9999999999999999.99"), "1e15": Decimal(10**15), "-0.01": Decimal("-0.01")}
        | each(BAD, "1.005", "1e-3", "10000000000000000", "1e16", "1,234", "NaN", "inf", "1.2.3"),
    ),
    "decimal(38,18)": ({}, {text: Decimal(text) for text in ("98765432109876543.21", "9" * 20 + "." + "9" * 18)}),
    "decimal(2,2)": ({}, {"0.25": Decimal("0.25"), "00.25": Decimal("0.25"), "1": BAD}),
    "decimal(9,3) with commas": (
        {"decimal_separator": ","},
        {"1,234": Decimal("1.234"), "1.234": Decimal(1234), "1.234,5": Decimal("1234.5"), "7": Decimal(7), "1.5": BAD},
    ),
    "decimal(9,3) with points": (
        {"decimal_separator": "."},
        {"1,234": Decimal(1234), "1.234": Decimal("1.234"), "1,5": BAD},
    ),
    "bigint with null_values": ({"null_values": ["n/a", "-999"]}, each(None, "n/a", " -999") | {"-99": -99}),
    "double": (
        {},
        {"0.1": 0.1, "1e-7": 1e-7, "0.30000000000000004": 0.1 + 0.2, "-1,5": -1.5, "1.5E300": 1.5e300}
        | each(BAD, "1e999", "1e-999", "nan", "x"),
    ),
    "boolean": (
        {},
        each(True, "true", "TRUE", "T", "yes", "Y", "1", " on")
        | each(False, "False", "f", "No", "n", "0", "off")
        | {"": None, "2": BAD, "maybe": BAD},
    ),
    "date": (
        {},
        each(OCTOBER_1, "2026-10-01", "2026/10/01", "2026.10.1", "20261001", "1 Oct 2026", "01-OCT-2026")
        | each(OCTOBER_1, "October 1, 2026", "Thu, 1 Oct 2026", "2026年10月1日", "２０２６／１０／０１")
        | each(OCTOBER_1, "2026-10-01 00:00:00", "2026-10-01T00:00:00.000Z", "2026/10/01 0:00")
        | {"2024-02-29": date(2024, 2, 29), "2000-02-29": date(2000, 2, 29), "9999-12-31": date.max}
        | each(BAD, "2026-02-29", "1900-02-29", "2026-04-31", "2026-13-01", "0000-01-01", "2009", "2001?")
        | each(BAD, "01/10/2026", "13.10.2026", "2026-10-01 09:30", "1 Octopus 2026", "today", "1790000000")
        | each(OCTOBER_1, "Thursday, October 1, 2026", "Thurs 1 Oct 2026")
        | each(BAD, "before 1 Oct 2026", "until Oct 1, 2026"),
    ),
    "date day first": (
        {"formats": ["%d/%m/%Y", "%d.%m.%y", "%d%m%Y"]},
        each(OCTOBER_1, "01/10/2026", "1/10/2026", "01.10.26", "01102026", "2026-10-01")
        | {"31.12.99": date(1999, 12, 31), "10/13/2026": BAD, "30/02/2026": BAD, "1102026": BAD},
    ),
    "date swapped": ({"formats": ["%Y-%d-%m"]}, {"2026-01-10": OCTOBER_1, "2026-01-13": BAD}),
    "timestamp": (
        {},
        each(HALF_PAST_NINE, "2026-10-01 09:30:00", "2026-10-01T09:30", "2026/10/1 9:30", "20261001T093000")
        | each(HALF_PAST_NINE, "2026-10-01T09:30:00Z", "2026-10-01 18:30:00+09:00", "2026-10-01 09:30:00+00")
        | each(HALF_PAST_NINE, "2026-10-01T06:00:00-0330", "2026-10-01 09:30:00 UTC", "1 Oct 2026 9:30 am")
        | each(HALF_PAST_NINE, "2026年10月1日 9時30分", "2026-10-01 09:30:00.000000000", "20261001093000")
        | {"2026-10-01": datetime(2026, 10, 1), "2026-10-01 12:05 AM": datetime(2026, 10, 1, 0, 5)}
        | {
            "2026-10-01 12:05 PM": datetime(2026, 10, 1, 12, 5),
            "2026-10-01 9:30 PM": datetime(2026, 10, 1, 21, 30),
        }
        | each(datetime(2026, 10, 1, 9, 30, 0, 120000), "2026-10-01 09:30:00.12", "2026-10-01T09:30:00,12Z")
        | {"2026-10-01T09:30:00.765432": datetime(2026, 10, 1, 9, 30, 0, 765432)}
        | each(HALF_PAST_NINE, "2026-10-01T09:30:00", "2026-10-01T09:30:00.000+00:00", "2026-10-01T10:00:00+00:30")
        | each(BAD, "2026-02-30T09:30:00Z", "2026-10-01T24:00:00Z", "2026-10-01T09:30:00ZZ")
        | each(BAD, "2026-10-01 09:30:00.7654321", "2026-10-01 24:00", "2026-10-01 09:61", "2026-10-01 13:00 PM")
        | each(BAD, "2026-10-01 09:30 EST", "2026-10-01 09:30+25:00", "9999-12-31 23:00-05", "2026-10-01 9")
        | each(BAD, "2026-10-01 09:30.5", "2026-10-01 9:305"),
    ),
    "timestamp month first": (
        {"formats": ["%m/%d/%Y %I:%M %p"]},
        {"10/01/2026 9:30 AM": HALF_PAST_NINE, "10/01/2026": BAD},
    ),
    "timestamp in seconds": (
        {"formats": ["epoch_s", "%d/%m/%Y"]},
        each(datetime(2026, 1, 1), "1767225600", "1767225600.0", "1.7672256e9", "01/01/2026", "2026-01-01")
        | {"0": datetime(1970, 1, 1), "-0.000001": datetime(1969, 12, 31, 23, 59, 59, 999999)}
        | {"1767225600,25": datetime(2026, 1, 1, 0, 0, 0, 250000), "-62135596800": datetime.min}
        | {"253402300799.999999": datetime.max, "20261001": datetime(1970, 8, 23, 12, 3, 21)}
        | each(BAD, "0.0000001", "253402300800", "-62135596801", "1767225600000", "1e30", "#5", "#N/A", "x"),
    ),
    "timestamptz in milliseconds": (
        {"formats": ["epoch_ms"]},
        {"1767225600123.5": datetime(2026, 1, 1, 0, 0, 0, 123500, UTC), "0.0001": BAD},
    ),
    "timestamp in microseconds": (
        {"formats": ["epoch_us"]},
        {"253402300799999999": datetime.max, "-1": datetime(1969, 12, 31, 23, 59, 59, 999999), "1.5": BAD},
    ),
    "date in days": (
        {"formats": ["epoch_days"]},
        {"20727": OCTOBER_1, "-719162": date.min, "-141431": date(1582, 10, 11), "11016": date(2000, 2, 29)}
        | {"20727.5": BAD},
    ),
    "timestamp of Excel": (
        {"formats": ["excel"]},
        each(HALF_PAST_NINE, "46296.395833333336", "46296.3958333333", "46296,39583333", "2026-10-01 09:30")
        | {"1": datetime(1900, 1, 1), "59.5": datetime(1900, 2, 28, 12), "61": datetime(1900, 3, 1)}
        | each(BAD, "60", "0.5", "-1", "46,296", "2958466"),
    ),
    "binary": ({}, each(b"\x00\xff", "00ff", "00FF", "0x00ff", " \\x00ff") | each(BAD, "0ff", "AP8=") | {"": None}),
    "integer with a default": ({"default": "-1"}, each(-1, None, "", "NULL") | {"0": 0, "x": BAD}),
    "timestamptz with a default": ({"default": "2026-10-01 09:30"}, {None: HALF_PAST_NINE.replace(tzinfo=UTC)}),
    "timestamptz": (
        {},
        each(HALF_PAST_NINE.replace(tzinfo=UTC), "2026-10-01 09:30:00", "2026-10-01T18:30:00+09:00"),
    ),
    "text": (
        {"trim": True, "null_values": ["-"]},
        {" a b\t": "a b", "NULL": "NULL", " - ": None, "00123": "00123"},
    ),
}


def cast_all(db, cast, values):
    """Return each value's result, and its reason if it is rejected."""
    dialect = db.dialect
    batch = pa.record_batch([pa.array(range(len(values))), pa.array(values, cast.source.arrow())], names=["n", "v"])
    table = db.stage("values", {"n": types.BIGINT, "v": cast.source}, [batch])
    position = dialect.quote("n")
    source = dialect.quote("v")
    relation, failed = casts.apply(dialect, str(table), [position, source], casts={"typed": (source, cast)})
    reason = f"CASE WHEN {failed['typed']} THEN {casts.reason(dialect, source, cast)} END" if failed else "NULL"
    rows = db.rows(f"SELECT {dialect.quote('typed')}, {reason} FROM {relation} r ORDER BY {position}")
    return [(BAD, why) if why else (cast.target.python(value), None) for value, why in rows]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.exhaustive("snowflake")
def test_text_is_read_exactly_or_rejected(db, case):
    options, expected = CASES[case]
    results = cast_all(db, Cast(TEXT, Type.parse(case.split()[0]), **options), list(expected))
    assert {text: value for text, (value, _) in zip(expected, results, strict=True)} == expected


def test_a_reason_names_the_setting_that_settles_it(db):
    [(_, day), *numbers] = cast_all(db, Cast(TEXT, types.DATE), ["01/10/2026", "1767225600", "1767225600000", "46106"])
    assert [why.partition("`format` to ")[2] for _, why in numbers] == ["epoch_s", "epoch_ms", "excel or epoch_days"]
    [(_, comma), (_, fraction)] = cast_all(db, Cast(TEXT, types.BIGINT), ["1,234", "1.5"])
    assert "`format`" in day
    assert "`decimal_separator`" in comma
    assert "rounding" in fraction


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("decimal(12,3)", "bigint", {Decimal("28.000"): 28, Decimal("1.500"): BAD, Decimal(0): 0, Decimal(100): 100}),
        ("decimal(12,3)", "decimal(9,2)", {Decimal("0.500"): Decimal("0.5"), Decimal("1.005"): BAD}),
        ("double", "decimal(9,2)", {0.1: Decimal("0.1"), 0.1 + 0.2: BAD}),
        ("bigint", "integer", {5: 5, 2**31: BAD}),
        ("timestamp", "date", {datetime(2026, 10, 1): OCTOBER_1, HALF_PAST_NINE: BAD}),
        ("timestamptz", "timestamp", {HALF_PAST_NINE.replace(tzinfo=UTC): HALF_PAST_NINE}),
        ("decimal(12,3)", "text", {Decimal("0.500"): "0.5", Decimal("-10"): "-10"}),
        ("boolean", "text", {True: "true", None: None}),
    ],
)
def test_typed_values_are_cast_as_strictly(db, source, target, expected):
    results = cast_all(db, Cast(Type.parse(source), Type.parse(target)), list(expected))
    assert [value for value, _ in results] == list(expected.values())
