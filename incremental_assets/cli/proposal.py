"""A proposed pipeline, and its text as commented YAML."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from incremental_assets.core import names

_COMMENT_COLUMN = 36


@dataclass(frozen=True)
class Line:
    """A setting that is written on one line, with its comment."""

    value: Any
    comment: str = ""
    active: bool = True  # if not, it is commented out, for the user to switch on


@dataclass
class Proposal:
    """The blocks of a pipeline.yaml. In them a dict is a nested block, and anything else takes one line."""

    connections: dict[str, Any] = field(default_factory=dict)
    replicate: dict[str, Any] = field(default_factory=dict)
    bronze: dict[str, Any] = field(default_factory=dict)
    silver: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def yaml(self) -> str:
        """The file's text."""
        warehouse = {
            "type": Line("duckdb", "or postgres, snowflake, oracle"),
            "path": Line("warehouse.duckdb", "relative paths start at this file's folder"),
        }
        sections = {
            "Proposed by `incremental-assets init`, and yours to edit.": {"warehouse": warehouse},
            "Any setting may be {env: NAME}, which keeps it out of this file.": {"connections": self.connections},
            "Each table becomes a Bronze with every version, and a Silver that equals it. Without a `cursor`, each\n"
            "# run brings deletes too. `init --update` adds new tables.": {"replicate": self.replicate},
            "Bronze keeps every row as it was delivered.": {"bronze": self.bronze},
            "Silver has one typed row per key. A row that does not fit goes to <table>__rejects.": {
                "silver": self.silver
            },
        }
        texts = [
            "\n".join([f"# {title}", *block_lines(block)]) for title, block in sections.items() if all(block.values())
        ]
        return "\n\n".join(texts) + "\n"

    def summary(self) -> Iterator[str]:
        """What the user should know without opening the file."""
        for name, table in self.silver.items():
            yield f"{name}: key {', '.join(table['key'].value)} ({table['key'].comment})"
        yield from self.warnings

    def without_secret(self, url: str, variable: str) -> Line:
        """A URL, or the variable that stands for it if it may hold a password or a token."""
        if not re.search(r"://.*:.*@|\?.*(pass|secret|token|key|sig)", url, re.IGNORECASE | re.DOTALL):
            return Line(url)
        self.warnings.append(f"The URL holds a secret, so it was not written down. Set {variable} to it.")
        return Line({"env": variable}, "the URL, which holds a secret")


def table_name(text: str, taken: Collection[str] = ()) -> str:
    """A name that a declaration accepts, as close to `text` as its letters allow."""
    letters = unicodedata.normalize("NFKD", names.snake(text)).encode("ascii", "ignore").decode()
    name = re.sub("_+", "_", letters).lstrip("_0123456789")[:44].rstrip("_") or "data"
    return names.distinct([*taken, name])[-1]


def flow(value: Any) -> str:
    """A value as YAML on one line."""

    class Dumper(yaml.SafeDumper):
        def represent_str(self, data: str) -> yaml.ScalarNode:
            style = None if data.isprintable() else '"'  # the only style that escapes a line break
            return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    Dumper.add_representer(str, Dumper.represent_str)
    text = yaml.dump(
        {"_": value},
        Dumper=Dumper,
        default_flow_style=isinstance(value, dict | list),
        allow_unicode=True,
        sort_keys=False,
        width=math.inf,
    ).rstrip("\n")
    return text[4:-1] if text.startswith("{") else text[3:]


def describe_line(name: str, line: Line) -> str:
    """A table's line in `replicate`, for someone who has not opened the file."""
    if not line.active:
        return f"{name}: left out: {line.comment}"
    settings = ", ".join(f"{role} {flow(line.value[role])}" for role in ("key", "cursor") if role in line.value)
    return f"{name}: {settings}{f' ({line.comment})' if line.comment else ''}"


def block_lines(block: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    """A block's text."""
    for key, value in block.items():
        if isinstance(value, dict):
            yield f"{indent}{flow(key)}:"
            yield from block_lines(value, indent + "  ")
            continue
        line = value if isinstance(value, Line) else Line(value)
        text = f"{indent}{'' if line.active else '# '}{flow(key)}: {flow(line.value)}"
        yield f"{text:<{_COMMENT_COLUMN - 2}}  # {line.comment}" if line.comment else text
