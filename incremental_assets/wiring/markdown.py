"""Small Markdown tables in which every name and value stays plain text."""

import re
from collections.abc import Iterable, Mapping, Sequence

ROWS = 20
PAIRS = 6
VALUE_LENGTH = 80
SENTENCE_LENGTH = 500

# No more than could be markup, since logs show the text as it is. An underscore inside a word is none.
_MARKUP = re.compile(r"[\\`*\[\]<>#|~&$]|(?<![^\W_])_|_(?![^\W_])")


class Markup(str):
    """Text that is Markdown already."""


def text(value: object, length: int = VALUE_LENGTH) -> Markup:
    """Return a value as it may stand in a table's cell: on one line, cut short, and escaped."""
    if isinstance(value, Markup):
        return value
    if value is None:
        return Markup("*NULL*")
    if value == "":
        return Markup("*empty*")
    whole = value.hex() if isinstance(value, bytes) else str(value)
    printable = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in whole[:length])
    escaped = _MARKUP.sub(r"\\\g<0>", printable)
    if len(whole) > length:
        escaped += "…"
    return Markup(escaped)


def pairs(values: Mapping[str, object]) -> Markup:
    """Return the first few values with their names, for one cell."""
    shown = [f"{text(name)}: {text(value)}" for name, value in list(values.items())[:PAIRS]]
    if len(values) > PAIRS:
        shown.append("…")
    return Markup(", ".join(shown))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], length: int = VALUE_LENGTH) -> str:
    """Return a table of the first rows, with a note of how many more there are."""
    body = list(rows)
    lines = [header, ["---"] * len(header)]
    for row in body[:ROWS]:
        lines.append([text(cell, length) for cell in row])
    markdown = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    if len(body) > ROWS:
        markdown += f"\n\nand {len(body) - ROWS} more"
    return markdown
