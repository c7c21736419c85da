"""A proposed pipeline, and its text as commented YAML: a file of its own, or lines in a file that exists.

A proposal is made of plain dicts. Each dict is a nested block of the file, and any other value takes one line. A `Line`
gives such a value a comment, or switches it off. ruamel.yaml writes each name and value.

For a file that exists, ruamel.yaml also finds the place, and `Document` puts the new lines there. The file is not
dumped again as a whole, since that would even out its indentation, its spacing and its line endings.
"""

import io
import re
import sys
import textwrap
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from ruamel.yaml import YAML, MappingNode, Node, SequenceNode, tokens
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.secrets import secrets_in

Keys = tuple[str, ...]  # that lead from the top of a file to one of its blocks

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
                title = [f"# {line}" for line in _TITLES[name].splitlines()]
                sections.append("\n".join([*title, *block_lines({name: block}), ""]))
        return "\n".join(sections)

    def summary(self) -> Iterator[str]:
        """Yield what the user should know without opening the file."""
        for name, table in self.silver.items():
            key = table["key"]
            yield f"{name}: key {', '.join(key.value) or '[]'} ({key.comment})"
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


def table_name(text: str, taken: Collection[str] = (), prefix: str = "") -> str:
    """Return a name that a declaration accepts, as close to `text` as its letters allow, and free after `prefix`."""
    letters = unicodedata.normalize("NFKD", names.snake(text)).encode("ascii", "ignore").decode()
    name = re.sub("_+", "_", letters).lstrip("_0123456789")
    name = name[: _LONGEST_TABLE_NAME - len(prefix)].rstrip("_") or "data"
    return names.distinct([*taken, prefix + name])[-1].removeprefix(prefix)


def one_or_list(items: Sequence[str]) -> str | list[str]:
    """Return the value of a setting that takes one item or several, as short as it can be written."""
    return items[0] if len(items) == 1 else list(items)


def describe_line(name: str, line: Line) -> str:
    """Describe a table's line in `replicate`, for someone who has not opened the file."""
    if not line.active:
        return f"{name}: left out: {printable(line.comment)}"
    settings = ", ".join(f"{role} {value_text(line.value[role])}" for role in ("key", "cursor") if line.value.get(role))
    if line.comment:
        return f"{name}: {settings} ({line.comment})" if settings else f"{name}: {line.comment}"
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
    return _indented(entry, margin)


def block_lines(block: Mapping[str, Any], *, indent: int = 0, step: int = _INDENT) -> Iterator[str]:
    """Yield the lines of a block whose keys stand at `indent`. Each nested block goes `step` further in."""
    for name, value in block.items():
        if isinstance(value, dict) and value:
            yield _indented({_inline(name): None}, " " * indent)
            yield from block_lines(value, indent=indent + step, step=step)
        else:
            yield line_text(name, value if isinstance(value, Line) else Line(value), indent)


def _indented(entry: Mapping[str, Any], margin: str) -> str:
    """Return an entry as YAML behind a margin. A key that is very long, or has a line break, takes a second line."""
    return textwrap.indent(_dump(entry), margin).removesuffix("\n")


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


# Adding to a file that exists


class Document:
    """A YAML text, with the place of each of its nodes."""

    def __init__(self, text: str) -> None:
        self.text = text
        spaced = text.replace("\t", " ")  # ruamel.yaml refuses a tab before a comment, which our loader takes
        self._root = yaml_parser().compose(spaced)
        self._tokens = [token for token in yaml_parser().scan(spaced) if token.start_mark.index < token.end_mark.index]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a file that our loader has taken."""
        try:
            return cls(path.read_bytes().decode())  # not `read_text`, which would change the line endings
        except (UnicodeError, YAMLError):  # whose messages quote the text
            raise DeclarationError(f"{path} cannot be edited. Save it as plain YAML in UTF-8.") from None

    def find(self, keys: Keys) -> Node | None:
        """Return the node that some keys lead to, where it is written: for an alias, that is at its anchor."""
        node: Node | None = self._root
        for key in keys:
            node = _children(node).get(key)
        return node

    def comments(self, keys: Keys) -> Iterator[str]:
        """Yield each run of comments in a block or right below it, and in the blocks that it refers to."""
        mappings = _mappings_in(self.find(keys))
        starts = [token.end_mark.index for token in self._tokens]
        ends = [*(token.start_mark.index for token in self._tokens[1:]), len(self.text)]
        for start, end in zip(starts, ends, strict=True):
            gap = self.text[start:end]
            if "#" in gap and any(node.start_mark.index <= end and start <= node.end_mark.index for node in mappings):
                yield gap

    def with_entries(self, keys: Keys, entries: Mapping[str, Any]) -> "Document":
        """Return the document with more entries at the end of a block, which is made if it is not there."""
        mapping = self.find(keys)
        if not isinstance(mapping, MappingNode):
            return self.with_entries(keys[:-1], {keys[-1]: entries})
        if mapping.flow_style:
            return Document(self._added_in_braces(mapping, as_loaded(entries)))
        return Document(self._added_below(mapping, entries))

    def _added_below(self, mapping: MappingNode, entries: Mapping[str, Any]) -> str:
        """Return the text with lines at the end of an indented block, after any that are commented out."""
        if not entries:
            return self.text
        indent = _indent_of(mapping)
        # The node ends where the next setting starts. The blank lines and outer comments before that stay below ours.
        above = self.text[: mapping.end_mark.index].splitlines(keepends=True)
        while not (above[-1].strip() and above[-1].startswith(" " * indent)):
            above.pop()
        head = "".join(above)
        tail = self.text[len(head) :]
        if not head.endswith("\n"):
            head += self._line_ending()
        if mapping is self._root:
            head += self._line_ending()
        lines = block_lines(entries, indent=indent, step=self._indent_step())
        return head + "".join(line + self._line_ending() for line in lines) + tail

    def _added_in_braces(self, mapping: MappingNode, entries: Mapping[str, Any]) -> str:
        """Return the text with entries before a block's closing brace: a line for each, if the brace has its own."""
        if not entries:
            return self.text
        brace = mapping.end_mark.index - 1
        last = [token for token in self._tokens if token.end_mark.index <= brace][-1]
        head = self.text[: last.end_mark.index]
        if not isinstance(last, tokens.FlowEntryToken | tokens.FlowMappingStartToken):
            head += ","
        written = [line_text(name, Line(value), indent=0) for name, value in entries.items()]
        brace_line = self.text.rfind("\n", last.end_mark.index, brace) + 1
        if not (brace_line and mapping.value):
            space = " " if mapping.value else ""
            return head + space + ", ".join(written) + self.text[last.end_mark.index :]
        lines = f",{self._line_ending()}".join(" " * _indent_of(mapping) + line for line in written)
        return head + self.text[last.end_mark.index : brace_line] + lines + self._line_ending() + self.text[brace_line:]

    def _line_ending(self) -> str:
        return "\r\n" if "\r\n" in self.text else "\n"

    def _indent_step(self) -> int:
        """Return by how much the file indents a block."""
        for _, node in self._root.value:
            if isinstance(node, MappingNode) and not node.flow_style:
                return _indent_of(node) - _indent_of(self._root)
        return _INDENT


def yaml_parser() -> YAML:
    """Return a parser that tells where each node, token and event is."""
    parser = YAML(typ="safe", pure=True)
    parser.version = (1, 1)  # as PyYAML reads the file
    return parser


def _indent_of(mapping: MappingNode) -> int:
    first_key, _ = mapping.value[0]
    return int(first_key.start_mark.column)


def _children(node: Node | None) -> dict[str, Node]:
    """Return the values of a mapping by their keys, with those that `<<` brings in. Any other node has none."""
    if not isinstance(node, MappingNode):
        return {}
    children = {str(key.value): value for key, value in node.value}
    merged = children.pop("<<", None)
    for other in merged.value if isinstance(merged, SequenceNode) else [merged]:
        children = _children(other) | children
    return children


def _mappings_in(node: Node | None) -> list[MappingNode]:
    """Return a node and all that it holds or refers to, as far as they are mappings."""
    if isinstance(node, SequenceNode):
        return [mapping for item in node.value for mapping in _mappings_in(item)]
    if isinstance(node, MappingNode):
        return [node, *(mapping for _, value in node.value for mapping in _mappings_in(value))]
    return []


def as_loaded(block: Mapping[str, Any]) -> dict[str, Any]:
    """Return a proposed block as it will load: without comments, and without the lines that are switched off."""
    plain = {}
    for name, value in block.items():
        if isinstance(value, dict):
            plain[name] = as_loaded(value)
        elif not isinstance(value, Line):
            plain[name] = value
        elif value.active:
            plain[name] = value.value
    return plain
