"""The key of a declared table, such as silver/orders."""

from typing import Literal, NamedTuple


class TableKey(NamedTuple):
    """The name of a table in the pipeline. `str` gives the form that users write."""

    layer: Literal["bronze", "silver"]
    name: str

    def __str__(self) -> str:
        return f"{self.layer}/{self.name}"
