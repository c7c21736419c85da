"""Column types, the same on every engine."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal, cast

if TYPE_CHECKING:
    import pyarrow as pa

Kind = Literal[
    "text", "integer", "bigint", "decimal", "double", "boolean", "date", "timestamp", "timestamptz",
    "binary", "other",
]  # fmt: skip
DECLARABLE = "text, integer, bigint, decimal(p,s), double, boolean, date, timestamp, timestamptz, binary"

INTEGER_LIMITS = {"integer": 2**31, "bigint": 2**63}  # the first number that each kind cannot hold
_INTEGER_DIGITS = {"integer": 10, "bigint": 19}


def utc(moment: datetime) -> datetime:
    """Return a timestamp from a database or a user in UTC, which it is taken to be in if it has no zone."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Type:
    """A column's type. An `other` is only found in databases, never declared."""

    kind: Kind
    precision: int | None = None  # None on a decimal: any number of digits, as Oracle's bare NUMBER
    scale: int = 0
    large: bool = False  # text that may need a LOB
    native: str = ""  # the engine's own name of an `other`

    @classmethod
    def parse(cls, text: str) -> Type:
        """Read a declared type."""
        name = text.lower().replace(" ", "")
        if found := re.fullmatch(r"decimal\((\d+),(\d+)\)", name):
            precision, scale = map(int, found.groups())
            if not (1 <= precision <= 38 and scale <= precision):
                raise ValueError(f"{text!r} needs 1 to 38 digits, and no more decimals than digits")
            return cls("decimal", precision, scale)
        if name.isalpha() and name in DECLARABLE.split(", "):
            return cls(cast(Kind, name))
        raise ValueError(f"{text!r} is not a type; use one of {DECLARABLE}")

    def __str__(self) -> str:
        if self.precision:
            return f"decimal({self.precision},{self.scale})"
        return self.native or self.kind

    @property
    def exact(self) -> bool:
        """Whether this is an exact number."""
        return self.kind in ("integer", "bigint", "decimal")

    @property
    def is_number(self) -> bool:
        """Whether this is a number, exact or not."""
        return self.exact or self.kind == "double"

    @property
    def whole_digits(self) -> int:
        """The number of digits before the point, for an exact number with a precision."""
        if self.kind in _INTEGER_DIGITS:
            return _INTEGER_DIGITS[self.kind]
        return (self.precision or 0) - self.scale

    def holds(self, other: Type) -> bool:
        """Return whether every value of `other` is a value of this type."""
        if self.kind == "decimal" and other.exact:
            if self.precision is None or other == NUMBER:
                return self.precision is None
            return self.whole_digits >= other.whole_digits and self.scale >= other.scale
        if self.kind in ("integer", "bigint") and other.precision:
            return other.scale == 0 and other.precision < self.whole_digits
        if self.kind == other.kind:
            return self.native == other.native and (self.large or not other.large)
        return (other.kind, self.kind) in {
            ("integer", "bigint"),
            ("integer", "double"),
            ("date", "timestamp"),
        }

    def python(self, value: Any) -> Any:
        """Return a driver's value as this type's own: Oracle has no boolean or pure date, and drops zones."""
        if value is None:
            return None
        match self.kind:
            case "integer" | "bigint":
                return int(value)
            case "decimal":
                return Decimal(value)
            case "boolean":
                return bool(value)
            case "date" if isinstance(value, datetime):
                return value.date()
            case "timestamp":
                return utc(value).replace(tzinfo=None)
            case "timestamptz":
                return utc(value)
        return value

    def read(self, text: str) -> Any:
        """Read a value of this type from its plain spelling, as in a declaration. Raises ValueError if it is none."""
        match self.kind:
            case "integer" | "bigint" | "decimal":
                return self._read_number(text)
            case "double" if math.isfinite(float(text)):
                return float(text)
            case "boolean" if text.lower() in ("true", "false"):
                return text.lower() == "true"
            case "date":
                return date.fromisoformat(text)
            case "timestamp" | "timestamptz":
                return self.python(datetime.fromisoformat(text))
            case "binary":
                return bytes.fromhex(text)
            case "text":
                return text
        raise ValueError(text)

    def _read_number(self, text: str) -> int | Decimal:
        number = Fraction(text)
        limit = INTEGER_LIMITS.get(self.kind, 10**self.whole_digits)
        needs_rounding = (number * 10**self.scale).denominator > 1
        if "/" in text or abs(number) >= limit or needs_rounding:
            raise ValueError(text)
        return Decimal(text) if self.scale else int(number)

    def arrow(self) -> pa.DataType:
        """Return the Arrow type that carries this one between systems."""
        import pyarrow as pa

        if self.precision:
            return pa.decimal128(self.precision, self.scale)
        return {
            "text": pa.string(),
            "integer": pa.int32(),
            "bigint": pa.int64(),
            "double": pa.float64(),
            "boolean": pa.bool_(),
            "date": pa.date32(),
            "timestamp": pa.timestamp("us"),
            "timestamptz": pa.timestamp("us", "UTC"),
            "binary": pa.binary(),
        }[self.kind]


TEXT = Type("text")
LARGE_TEXT = Type("text", large=True)
INTEGER = Type("integer")
BIGINT = Type("bigint")
NUMBER = Type("decimal")
DOUBLE = Type("double")
BOOLEAN = Type("boolean")
DATE = Type("date")
TIMESTAMP = Type("timestamp")
TIMESTAMPTZ = Type("timestamptz")
BINARY = Type("binary")

Schema = dict[str, Type]
