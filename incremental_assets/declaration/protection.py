"""`protect`: which values are hashed or dropped, and where among some columns they are."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator

from incremental_assets.core import names

Action = Literal["hash", "drop"]


def _paths(protect: dict[str, Action]) -> dict[str, Action]:
    for name in protect:
        if not all(map(spelling, name.split("."))) or name.lower().startswith(names.AUDIT):
            raise ValueError(f"{name!r} names no delivered value; write a column, or a path such as contact.email")
    return protect


Protect = Annotated[dict[str, Action], AfterValidator(_paths)]


def with_both_images(protect: Mapping[str, Action]) -> dict[str, Action]:
    """Return `protect` for Debezium's events, where what is in `after` comes again in the next one's `before`."""
    entries = {}
    for entry, action in protect.items():
        in_image = re.fullmatch(r"(?:before|after)[._](.+)", entry, re.IGNORECASE)
        for name in (f"after.{in_image[1]}", f"before.{in_image[1]}") if in_image else (entry,):
            entries[name] = action
    return entries


def spelling(name: str) -> str:
    """Return what a column's or a field's name is in every letter case and word style."""
    return names.letters(names.snake(name))


class Place(NamedTuple):
    """A column, or a field inside its JSON, that an entry of `protect` covers."""

    entry: str  # as it is declared
    action: Action
    column: str
    path: tuple[str, ...] = ()  # the `spelling` of each field on the way. Lists are passed through.

    @property
    def name(self) -> str:
        """What the place is stored under."""
        return ".".join([self.column, *self.path])

    @property
    def drops_column(self) -> bool:
        """Whether the whole column is left out."""
        return self.action == "drop" and not self.path


def places(protect: Mapping[str, Action], columns: Iterable[str]) -> list[Place]:
    """Return what `protect` covers among some columns.

    `contact.email` is a field of the column `contact`, and also the column that `flatten` makes of it.
    """
    found = []
    for column in columns if protect else ():
        if column.startswith(names.AUDIT):
            continue
        of_column = []
        for entry, action in protect.items():
            parts = entry.split(".")
            for length in range(1, len(parts) + 1):
                if spelling(".".join(parts[:length])) == spelling(column):
                    of_column.append(Place(entry, action, column, path=tuple(map(spelling, parts[length:]))))
        found += _outermost(of_column)
    return found


def _outermost(of_column: list[Place]) -> list[Place]:
    """Leave out the places that lie within others, so that no value is protected twice. To drop goes before to hash."""
    kept: list[Place] = []
    for place in sorted(of_column, key=lambda place: (len(place.path), place.action)):
        if not any(place.path[: len(outer.path)] == outer.path for outer in kept):
            kept.append(place)
    return kept
