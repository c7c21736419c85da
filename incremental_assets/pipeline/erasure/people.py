"""The people whom a user names for erasure. No message quotes a value."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.hashing import text_of
from incremental_assets.core.types import Type
from incremental_assets.declaration import Declaration
from incremental_assets.pipeline.matching import hashed_columns
from incremental_assets.silver.plan import Plan


@dataclass(frozen=True)
class People:
    """Some people, each as a text for each of the same columns."""

    columns: tuple[str, ...]
    values: Sequence[tuple[str, ...]]

    @classmethod
    def of(cls, records: Iterable[Mapping[str, object]]) -> Self:
        """Read records such as `{"id": 2}`. In each, one column may have a list, which stands for several people."""
        people = [person for record in records for person in _each_of(record)]
        if not people or not people[0]:
            raise DeclarationError("Nobody is named. Give a column and its value, as in id=2.")
        columns = tuple(people[0])
        if any(person.keys() != set(columns) for person in people):
            raise DeclarationError(f"Not everyone is named by {', '.join(columns)}. Erase the others in another call.")
        values = [tuple(_text(name, person[name]) for name in columns) for person in people]
        return cls(columns, list(dict.fromkeys(values)))

    def in_table(self, table: str, columns: Iterable[str]) -> Self:
        """Return the people under the names that their columns have among a table's."""
        known = [name for name in columns if not name.startswith(names.AUDIT)]
        found = []
        for name in self.columns:
            column = names.find(name, known)
            if column is None or column in found:
                raise DeclarationError(
                    f"{table} has no column {name}, or it is named twice. It has {', '.join(known)}."
                )
            found.append(column)
        return type(self)(tuple(found), self.values)

    def as_stored(self, plan: Plan, declaration: Declaration, bronze: str) -> list[tuple[str, ...]]:
        """Return the people as a Silver has them from one Bronze, in the texts of `matching`."""
        hash_key = declaration.hash_key_for(bronze)
        hashed = hashed_columns(declaration, plan, bronze, columns=self.columns)
        by_column = []
        for name, texts in zip(self.columns, zip(*self.values, strict=True), strict=True):
            if hash_key and name in hashed:
                by_column.append([hash_key.hash(text) for text in texts])
            else:
                by_column.append([_respelled(name, text, plan.schema[name]) for text in texts])
        return list(dict.fromkeys(zip(*by_column, strict=True)))


def _each_of(record: Mapping[str, object]) -> list[Mapping[str, object]]:
    several = {name: value for name, value in record.items() if _is_several(value)}
    if len(several) > 1:
        raise DeclarationError(
            f"{' and '.join(several)} each have several values, which leaves open how they pair up. Give a list with a "
            "record for each person."
        )
    for name, values in several.items():
        assert isinstance(values, Iterable)
        return [{**record, name: value} for value in values]
    return [record]


def _is_several(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _text(column: str, value: object) -> str:
    text = "" if value is None else text_of(value)
    if not text.strip():
        raise DeclarationError(f"A value of {column} is empty, which names nobody. Leave it out.")
    return text


def _respelled(column: str, text: str, column_type: Type) -> str:
    """Return the text of a typed column's value, which a user has spelled plainly."""
    if column_type.kind in ("text", "other"):
        return text
    if column_type.kind == "double":
        raise DeclarationError(f"{column} is double, which cannot be matched exactly. Erase by another column.")
    try:
        return text_of(Decimal(text) if column_type.exact else column_type.read(text.strip()))
    except (ValueError, ArithmeticError):
        raise DeclarationError(
            f"{column} is {column_type}, and a value that is given for it is not. Write it plainly, as in 2, true or "
            "2026-10-01."
        ) from None
