"""Prints docs/settings.md, which is made from the models in incremental_assets/declaration. Run `make reference`.

A setting's description is the text under its field. If that ends in "Default: ...", the words stand for the default.
"""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any, NamedTuple

from pydantic.fields import FieldInfo

from incremental_assets import declaration as models
from incremental_assets.declaration.base import Model
from incremental_assets.declaration.schema import json_schema

Schema = dict[str, Any]

INTRODUCTION = """\
<!-- Made by `make reference` from the models in incremental_assets/declaration. Edit those, and not this file. -->

# Settings

This page lists every setting of `pipeline.yaml`, block by block. [Configuration](configuration.md) explains how the
file is written, and the [runbook](runbook.md#the-declaration-must-change) says what an edit does to the rows that are
already loaded.
"""


class Block(NamedTuple):
    """A section of the page."""

    model: type[Model]
    title: str
    place: str  # where the block is written in the file
    page: str = ""  # the page of the manual that explains the block

    @property
    def link(self) -> str:
        return f"[{self.title}](#{self.title.lower().replace(' ', '-')})"


_EITHER = "under `warehouse` or `connections.<name>`"
BLOCKS = [
    Block(models.Declaration, "Pipeline", "at the top of the file"),
    Block(models.Schemas, "Schemas", "under `schemas`", page="concepts.md#tables"),
    Block(models.Bronze, "Bronze", "under `bronze.<name>`", page="concepts.md#bronze"),
    Block(models.Files, "Files", "under `bronze.<name>.files`", page="files.md"),
    Block(models.Database, "Database", "under `bronze.<name>.database`", page="sources.md"),
    Block(models.Reconcile, "Reconcile", "under `bronze.<name>.database.reconcile`", page="sources.md#reconcile"),
    Block(models.Log, "Log", "under `bronze.<name>.database.log`", page="postgres.md#the-log"),
    Block(models.External, "External", "under `bronze.<name>.external`", page="inputs.md#an-external-bronze"),
    Block(
        models.ExternalReconcile,
        "External reconcile",
        "under `bronze.<name>.external.reconcile`",
        page="inputs.md#bounding-the-scan",
    ),
    Block(models.Python, "Python", "under `bronze.<name>.python`", page="python.md"),
    Block(models.Replicate, "Replicate", "under `replicate.<connection>`", page="databases.md#replicate"),
    Block(models.Silver, "Silver", "under `silver.<name>`", page="concepts.md#the-merge"),
    Block(models.Column, "Column", "under `silver.<name>.columns.<column>`", page="values.md"),
    Block(models.DeletedWhen, "Deleted when", "under `silver.<name>.deleted_when`", page="concepts.md#deletes"),
    Block(models.TruncatedWhen, "Truncated when", "under `silver.<name>.truncated_when`", page="recipes.md#debezium"),
    Block(models.History, "History", "under `silver.<name>.history`", page="history.md"),
    Block(models.Rule, "Rule", "under `silver.<name>.rules.<rule>`", page="rejects.md#rules"),
    Block(models.DuckDB, "DuckDB", "under `warehouse`", page="duckdb.md"),
    Block(models.Postgres, "PostgreSQL", _EITHER, page="postgres.md"),
    Block(models.MySQL, "MySQL", "under `connections.<name>`", page="mysql.md"),
    Block(models.Oracle, "Oracle", _EITHER, page="oracle.md"),
    Block(models.Snowflake, "Snowflake", _EITHER, page="snowflake.md"),
]

# The settings of which the manual says more in a place of its own.
MORE = {
    "Declaration.name": "dagster.md#two-pipelines",
    "Declaration.samples": "metadata.md#private-data",
    "Declaration.parallel": "dagster.md#several-tables-at-once",
    "Declaration.environments": "configuration.md#environments",
    "Bronze.schedule": "dagster.md#schedules-and-freshness",
    "Bronze.poll_interval": "dagster.md#the-sensor",
    "Bronze.retention": "retention.md",
    "Files.pattern": "landing.md#landing-folders",
    "Files.captured_at": "landing.md#capture-time",
    "Files.snapshot": "landing.md#snapshots-in-parts",
    "Files.growing": "landing.md#files-that-grow",
    "Files.format": "files.md#formats",
    "Files.encoding": "files.md#encodings",
    "Files.skip_rows": "files.md#dialects",
    "Files.column_names": "files.md#files-without-a-header",
    "Files.escape": "files.md#quotes-and-escapes",
    "Files.partitions": "files.md#partitions",
    "Files.records": "files.md#nested-json",
    "Files.sheet": "files.md#workbooks",
    "Files.binary_as": "files.md#formats",
    "Files.storage_options": "landing.md#object-storage",
    "Database.cursor": "sources.md#choosing-a-cursor",
    "Database.log": "log.md",
    "Database.column_types": "sources.md#types",
    "Database.overlap": "sources.md#late-commits",
    "External.table": "inputs.md#an-external-bronze",
    "Silver.schedule": "dagster.md#schedules-and-freshness",
    "Silver.source": "inputs.md#several-sources",
    "Silver.sql": "inputs.md#silver-from-sql",
    "Silver.skip_snapshots": "runbook.md#a-snapshot-would-delete-too-much",
    "Silver.changes": "concepts.md#the-change-feed",
    "Silver.adopt": "migrating.md#keeping-the-target-table",
    "Silver.null_values": "values.md#null-and-empty",
    "Silver.decimal_separator": "values.md#what-is-never-guessed",
    "Column.format": "values.md#what-is-never-guessed",
    "Oracle.schemas_are_users": "oracle.md#names",
    "Oracle.thick": "oracle.md#thick-mode",
    "Snowflake.lease": "snowflake.md#the-lease",
}

_LINKS = {f"#/$defs/{block.model.__name__}": block.link for block in BLOCKS}
_KINDS = {"string": "text", "integer": "integer", "number": "number", "array": "list", "object": "mapping"}
_UNITS = {"d": timedelta(days=1), "h": timedelta(hours=1), "m": timedelta(minutes=1), "s": timedelta(seconds=1)}


def page() -> str:
    """Return the whole of docs/settings.md."""
    schema = json_schema()
    described = schema["$defs"] | {"Declaration": schema}
    contents = f"The blocks are {', '.join(block.link for block in BLOCKS[:-1])} and {BLOCKS[-1].link}.\n"
    sections = [_section(block, described[block.model.__name__]) for block in BLOCKS]
    return "\n".join([INTRODUCTION, contents, *sections])


def _section(block: Block, schema: Schema) -> str:
    """Return the heading, the introduction and the table of one block."""
    fields = {field.alias or name: field for name, field in block.model.model_fields.items()}
    if block.model is models.Declaration:
        fields["environments"] = FieldInfo(default=None)  # one is chosen before the models see the file
    rows = [["Setting", "Takes", "Meaning", "Default"], ["---"] * 4]
    rows += [_row(block, schema, name=name, field=field) for name, field in fields.items()]
    more = f" [More]({block.page})" if block.page else ""
    lines = [
        f"## {block.title}\n",
        schema["description"],
        f"These settings go {block.place}.{more}\n",
        *(f"| {' | '.join(row)} |" for row in rows),
    ]
    return "\n".join(lines) + "\n"


def _row(block: Block, schema: Schema, *, name: str, field: FieldInfo) -> list[str]:
    """Return the cells of one setting's row."""
    setting = schema["properties"][name]
    description = "It chooses this kind of database." if "const" in setting else setting.get("description", "")
    meaning, _, in_words = description.partition("Default: ")
    if more := MORE.get(f"{block.model.__name__}.{name}"):
        meaning = f"{meaning.strip()} [More]({more})"
    if name in schema.get("required", ()):
        default = "required"
    elif in_words:
        default = in_words.removesuffix(".")
    else:
        default = _yaml(field.default)
    return [f"`{name}`", _takes(setting), meaning.strip(), default]


def _takes(setting: Schema) -> str:
    """Return the cell that lists the kinds of value that a setting takes."""
    kinds = list(dict.fromkeys(_kinds(setting)))
    if "text" in kinds:  # which YAML may have read as a number or a boolean
        kinds = [kind for kind in kinds if kind not in ("integer", "number", "`true`", "`false`")]
    return ", ".join(kinds)


def _kinds(setting: Schema) -> Iterator[str]:
    """Yield the kinds of value that a setting takes, other than null and `{env: NAME}`."""
    kind = setting.get("type")
    if choices := setting.get("anyOf", setting.get("oneOf")):
        for choice in choices:
            yield from _kinds(choice)
    elif "const" in setting or "enum" in setting:
        yield from map(_yaml, setting.get("enum") or [setting["const"]])
    elif setting.get("$ref") in _LINKS:
        yield _LINKS[setting["$ref"]]
    elif kind == "object" and _blocks_within(setting):
        yield f"mapping of {', '.join(_blocks_within(setting))}"
    elif kind == "boolean":
        yield from ("`true`", "`false`")
    elif isinstance(kind, list):
        yield "list" if "array" in kind else "duration"
    elif "maximum" in setting:
        yield f"{setting['minimum']} to {setting['maximum']}"
    elif kind in _KINDS:
        yield _KINDS[kind]


def _blocks_within(mapping: Schema) -> list[str]:
    """Return the links to the blocks that a mapping takes as its values."""
    values = mapping.get("additionalProperties")
    if not isinstance(values, dict):
        return []
    return [kind for kind in _kinds(values) if kind in _LINKS.values()]


def _yaml(value: object) -> str:
    """Return a value as it is written in the file. Empty for one that says nothing."""
    if value is None or value in ((), {}) or isinstance(value, Model):
        return ""
    if isinstance(value, tuple):
        return f"`[{', '.join(value)}]`"
    if isinstance(value, timedelta):
        unit = next(unit for unit, length in _UNITS.items() if not value % length)
        return f"`{value // _UNITS[unit]}{unit}`"
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    return f'`"{value}"`' if value in (".", ",") else f"`{value}`"


if __name__ == "__main__":
    print(page(), end="")
