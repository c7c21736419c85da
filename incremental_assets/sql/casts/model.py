"""The values that describe a cast: what is asked for, and how the text of one type is read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from incremental_assets.core import dates
from incremental_assets.core.types import Type

Step = Callable[[str], str]  # from the SQL of a text to that of the next text, or at last of the value
UNPADDED = "unpadded"  # the format of a number that has no leading zero or plus, which would make it a code
NO_TOTALS = "no totals"  # the format of a key of text that is never the label of a row of totals


class Reading(NamedTuple):
    """How text becomes a value of one type."""

    plain: str  # the pattern of the spelling that the engine's own cast reads. Empty if there is none.
    steps: list[Step]  # which read every other spelling
    nearly_plain: tuple[str, Step] | None = None  # the pattern of a common spelling, and what makes that one plain


@dataclass(frozen=True)
class Cast:
    """How one column gets its type."""

    source: Type
    target: Type
    formats: Sequence[str] = ()  # of a date or timestamp, for a number UNPADDED or an encoding, or for text NO_TOTALS
    null_values: Sequence[str] = ()
    decimal_separator: Literal[".", ","] | None = None
    trim: bool = False
    trim_where: str | None = None  # the condition of the rows that `trim` applies to, if not to all
    default: str | None = None  # as `Type.read` takes it
    empty_is_null: bool = False  # in a key: empty text has no value either

    @property
    def encoding(self) -> str | None:
        """The format in which text encodes a number, if it has one."""
        if self.source.kind != "text":
            return None
        return next((name for name in self.formats if name in dates.NUMBER_FORMATS), None)

    @property
    def reads_numbers(self) -> bool:
        """Whether the decimal separator matters to this cast."""
        return self.target.is_number or any(name in dates.SERIALS for name in self.formats)
