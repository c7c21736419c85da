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


def plain(message: str) -> str:
    """Return one of our messages for a place that shows no Markdown, such as a log."""
    return message.replace("`", "")


def sentences(message: str) -> Markup:
    """Return one of our messages on one line. Each of its lines ends a sentence, and no backtick is left to show."""
    lines = [" ".join(line.split()) for line in plain(message).splitlines() if line.strip()]
    ended = [line if line.endswith((".", ":", ";", "?", "!")) else f"{line}." for line in lines]
    return text(" ".join(ended), SENTENCE_LENGTH)


def pairs(values: Mapping[str, object]) -> Markup:
    """Return the first few values with their names, for one cell."""
    shown = [f"{text(name)}: {text(value)}" for name, value in list(values.items())[:PAIRS]]
    if len(values) > PAIRS:
        shown.append("…")
    return Markup(", ".join(shown))


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], length: int = VALUE_LENGTH, *, most_rows: int = ROWS
) -> str:
    """Return a table of the first rows, with a note of how many more there are."""
    body = list(rows)
    lines = [header, ["---"] * len(header)]
    for row in body[:most_rows]:
        lines.append([text(cell, length) for cell in row])
    markdown = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    if len(body) > most_rows:
        markdown += f"\n\nand {len(body) - most_rows} more"
    return markdown
