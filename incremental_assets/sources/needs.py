"""The columns that a delivery must have, so that no Silver table blanks its values."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from incremental_assets.core import names
from incremental_assets.declaration import DeletedWhen


@dataclass(frozen=True)
class Need:
    """A column that a Silver table reads, under any of several names."""

    silver: str
    names: Sequence[str]
    optional: bool = False
    unless: DeletedWhen | None = None  # rows that this marks as deletes do without it
    key: bool = False  # it is a part of that table's key
    inherited: bool = False  # that table declares no columns, and has this one only because Bronze does

    def is_met(self, columns: Collection[str]) -> bool:
        """Return whether a delivery with these columns will do."""
        return self.optional or any(names.find(name, columns) for name in self.names)


@dataclass(frozen=True)
class Needs:
    """What the Silver tables that read a Bronze need of its deliveries."""

    silvers: Collection[str]
    columns: Callable[[Sequence[str]], list[Need]]  # given the columns that Bronze has so far
    decimal_comma: bool  # some read 1.125 as over a thousand, so they must be told where it was a number, not text

    def wanted(self, known: Sequence[str]) -> list[str]:
        """Return the names that the Silver tables look for, as headers fold to them."""
        return [names.snake(name) for need in self.columns(known) for name in need.names]

    def awaited(self, known: Sequence[str], delivered: Collection[str]) -> dict[str, Need]:
        """Return, by the column that Bronze must get for them, the needs that no delivery has met.

        In a format where a row leaves out what is NULL, such a column may only be rare.
        """
        if not delivered:
            return {}
        unmet = [need for need in self.columns(known) if not need.key and not need.is_met(delivered)]
        return {names.snake(need.names[0]): need for need in unmet}

    def unmet(self, columns: Collection[str], known: Sequence[str], arriving: Collection[str]) -> list[Need]:
        """Return the needs that refuse a delivery. Bronze has the `known` columns, and this run brings `arriving`.

        A column that no delivery has ever had is likely a typo, which must fail only its own Silver. Only if Bronze
        is new and no Silver could use what arrives is the delivery itself the likelier fault.
        """
        ever = dict.fromkeys([*known, *arriving])
        lacking = [need for need in self.columns(known) if not need.is_met(columns)]
        never_met = [need for need in lacking if not need.is_met(ever)]
        if not known and {need.silver for need in never_met} == set(self.silvers):
            return lacking
        return [need for need in lacking if need not in never_met]


def explain(lacking: Sequence[Need], columns: Collection[str], advice: str = "") -> str:
    """Return why a delivery with some `columns` is refused, and what to do. `advice` names a likelier remedy."""
    wanted = ", ".join(dict.fromkeys(" or ".join(need.names) for need in lacking))
    where = f"{advice} Or, in" if advice else "In"
    has = f" (it has {', '.join(columns)})" if columns else ""
    return (
        f"it lacks {wanted}, which silver/{lacking[0].silver} needs{has}. {where} that "
        "table's `columns`, add a new name to `source_column`, or mark the column `optional: true`."
    )
