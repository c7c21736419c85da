"""What a cast is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from incremental_assets.core import dates
from incremental_assets.core.types import Type

Step = Callable[[str], str]  # from the SQL of a text to that of the next text, or at last of the value
Rule = tuple[str, list[Step]]  # for one type: the pattern of its plain spelling, and the steps that read the others


@dataclass(frozen=True)
class Cast:
    """How one column gets its type."""

    source: Type
    target: Type
    formats: Sequence[str] = ()
    null_values: Sequence[str] = ()
    decimal_separator: Literal[".", ","] | None = None
    trim: bool = False
    default: str | None = None  # as `Type.read` takes it
    empty_is_null: bool = False  # for `default`: empty text has no value either

    @property
    def reads_numbers(self) -> bool:
        """Whether the decimal separator matters to it."""
        return self.target.is_number or any(format in dates.SERIALS for format in self.formats)
