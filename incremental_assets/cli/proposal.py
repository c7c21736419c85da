"""A proposed pipeline, and its text as commented YAML.

A proposal is made of plain dicts. Each dict is a nested block of the file, and any other value takes one line. A `Line`
gives such a value a comment, or switches it off. ruamel.yaml writes the text.
"""

import io
import re
import sys
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark
from ruamel.yaml.scalarstring import DoubleQuotedScalarString
from ruamel.yaml.tokens import CommentToken

from incremental_assets.core import names
from incremental_assets.core.secrets import secrets_in

_COMMENT_COLUMN = 36
_INDENT = 2
_LONGEST_TABLE_NAME = 44
_TITLES = {
    "warehouse": "Proposed by `incremental-assets init`, and yours to edit.",
    "connections": "Any setting may be {env: NAME}, which keeps it out of this file.",
    "replicate": (
        "Each table becomes a Bronze with every version, and a Silver that equals it. Without a `cursor`, each\n"
        "run brings deletes too. `init --update` adds new tables."
    ),
    "bronze": "Bronze keeps every row as it was delivered.",
    "silver": "Silver has one typed row per key. A row that does not fit goes to <table>__rejects.",
}


@dataclass(frozen=True)
class Line:
    """A setting that is written on one line, with its comment."""

    value: Any
    comment: str = ""
    active: bool = True  # if not, it is commented out, for the user to switch on


@dataclass
class Proposal:
    """The blocks of a pipeline.yaml, and what to tell the user about them."""

    connections: dict[str, Any] = field(default_factory=dict)
    replicate: dict[str, Any] = field(default_factory=dict)
    bronze: dict[str, Any] = field(default_factory=dict)
    silver: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def yaml(self) -> str:
        """Return the file's text: each block that is not empty, under its title."""
        blocks = {
            "warehouse": {
                "type": Line("duckdb", "or postgres, snowflake, oracle"),
                "path": Line("warehouse.duckdb", "relative paths start at this file's folder"),
            },
            "connections": self.connections,
            "replicate": self.replicate,
            "bronze": self.bronze,
            "silver": self.silver,
        }
        sections = []
        for name, block in blocks.items():
            if block:
                section = _block({name: block}, indent=0)
                section.yaml_set_start_comment(_TITLES[name])
                sections.append(_dump(section))
        return "\n".join(sections)

    def summary(self) -> Iterator[str]:
        """Yield what the user should know without opening the file."""
        for name, table in self.silver.items():
            key = table["key"]
            yield f"{name}: key {', '.join(key.value)} ({key.comment})"
        yield from self.notes

    def without_secret(self, url: str, variable: str) -> Line:
        """Return the line for a URL or a path, or for the variable that stands for it if it holds a secret."""
        if not _holds_secret(url):
            return Line(url)
        self.notes.append(f"The URL holds a secret, so it was not written down. Set {variable} to it.")
        return Line({"env": variable}, "the URL, which holds a secret")


def _holds_secret(url: str) -> bool:
    if "://" not in url:  # a local path, though it may look like user/password@host
        return False
    return any(secrets_in(url))


def table_name(text: str, taken: Collection[str] = ()) -> str:
    """Return a name that a declaration accepts, as close to `text` as its letters allow."""
    letters = unicodedata.normalize("NFKD", names.snake(text)).encode("ascii", "ignore").decode()
    name = re.sub("_+", "_", letters).lstrip("_0123456789")
    name = name[:_LONGEST_TABLE_NAME].rstrip("_")
    return names.distinct([*taken, name or "data"])[-1]


def one_or_list(items: Sequence[str]) -> str | list[str]:
    """Return the value of a setting that takes one item or several, as short as it can be written."""
    return items[0] if len(items) == 1 else list(items)


def describe_line(name: str, line: Line) -> str:
    """Describe a table's line in `replicate`, for someone who has not opened the file."""
    if not line.active:
        return f"{name}: left out: {printable(line.comment)}"
    settings = ", ".join(f"{role} {value_text(line.value[role])}" for role in ("key", "cursor") if role in line.value)
    if line.comment:
        return f"{name}: {settings} ({line.comment})"
    return f"{name}: {settings}"


def printable(text: str) -> str:
    """Return a text for one line of a file or a terminal, with line breaks and control characters escaped."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def value_text(value: Any) -> str:
    """Return a value as YAML on one line."""
    return _dump({"value": _inline(value)}).removeprefix("value: ").removesuffix("\n")


def line_text(name: str, line: Line, indent: int) -> str:
    """Return one line of a block as YAML, with its indentation and its comment, and without a line break."""
    margin = " " * indent
    if not line.active:
        margin += "# "
    entry = CommentedMap({_inline(name): _inline(line.value)})
    if line.comment:
        column = _comment_column(name, line, indent=len(margin))
        entry.yaml_add_eol_comment(_comment(line), name, column - len(margin))
    return margin + _dump(entry).removesuffix("\n")


def _block(block: Mapping[str, Any], indent: int) -> CommentedMap:
    """Convert a block whose keys will stand at `indent`. Lines that are switched off become comments in their place."""
    mapping = CommentedMap()
    switched_off: list[CommentToken] = []  # since the last key
    for name, value in block.items():
        if isinstance(value, Line) and not value.active:
            switched_off.append(CommentToken(line_text(name, value, indent) + "\n", CommentMark(0)))
            continue
        if isinstance(value, dict):
            mapping[_inline(name)] = _block(value, indent + _INDENT)
        elif isinstance(value, Line):
            mapping[_inline(name)] = _inline(value.value)
            if value.comment:
                mapping.yaml_add_eol_comment(_comment(value), name, _comment_column(name, value, indent))
        else:
            mapping[_inline(name)] = _inline(value)
        if switched_off:
            mapping.yaml_key_comment_extend(name, [None, switched_off])
            switched_off = []
    if switched_off:
        mapping.ca.comment = [None, None]  # without this, ruamel.yaml leaves out the comments at a mapping's end
        mapping.yaml_end_comment_extend(switched_off)
    return mapping


def _inline(value: Any) -> Any:
    """Convert a value so that ruamel.yaml writes it on one line."""
    if isinstance(value, dict):
        mapping = CommentedMap({_inline(key): _inline(item) for key, item in value.items()})
        mapping.fa.set_flow_style()
        return mapping
    if isinstance(value, list | tuple):
        sequence = CommentedSeq([_inline(item) for item in value])
        sequence.fa.set_flow_style()
        return sequence
    if isinstance(value, str) and not value.isprintable():
        return DoubleQuotedScalarString(value)  # the only style that escapes a line break
    return value


def _comment(line: Line) -> str:
    """Return a line's comment, escaped. It may quote a user's name, and a line break in that would end it."""
    return f"# {printable(line.comment)}"


def _comment_column(name: str, line: Line, indent: int) -> int:
    """Return where a line's comment starts: under the others, or two spaces after a line that is too long for that."""
    setting = _dump({_inline(name): _inline(line.value)}).removesuffix("\n")
    return max(_COMMENT_COLUMN, indent + len(setting) + 2)


def _dump(mapping: Mapping[str, Any]) -> str:
    writer = YAML()
    writer.version = (1, 1)  # as PyYAML reads the file, so that names such as `on` and `no` are quoted
    writer.width = sys.maxsize
    text = io.StringIO()
    writer.dump(mapping, text)
    return text.getvalue().removeprefix("%YAML 1.1\n---\n")
