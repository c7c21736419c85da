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
    place: str  # where it is written in the file
    page: str = ""  # which explains it

    @property
    def link(self) -> str:
        return f"[{self.title}](#{self.title.lower().replace(' ', '-')})"


_EITHER = "under `warehouse` or `connections.<name>`"
BLOCKS = [
    Block(models.Declaration, "Pipeline", "at the top of the file"),
    Block(models.Schemas, "Schemas", "under `schemas`", "concepts.md#tables"),
    Block(models.Bronze, "Bronze", "under `bronze.<name>`", "concepts.md#bronze"),
    Block(models.Files, "Files", "under `bronze.<name>.files`", "files.md"),
    Block(models.Database, "Database", "under `bronze.<name>.database`", "sources.md"),
    Block(models.Reconcile, "Reconcile", "under `bronze.<name>.database.reconcile`", "sources.md#reconcile"),
    Block(models.External, "External", "under `bronze.<name>.external`", "sources.md#an-external-bronze"),
    Block(
        models.ExternalReconcile,
        "External reconcile",
        "under `bronze.<name>.external.reconcile`",
        "sources.md#bounding-the-scan",
    ),
    Block(models.Python, "Python", "under `bronze.<name>.python`", "python.md"),
    Block(models.Replicate, "Replicate", "under `replicate.<connection>`", "databases.md#replicate"),
    Block(models.Silver, "Silver", "under `silver.<name>`", "concepts.md#the-merge"),
    Block(models.Column, "Column", "under `silver.<name>.columns.<column>`", "values.md"),
    Block(models.DeletedWhen, "Deleted when", "under `silver.<name>.deleted_when`", "concepts.md#deletes"),
    Block(models.History, "History", "under `silver.<name>.history`", "history.md"),
    Block(models.Rule, "Rule", "under `silver.<name>.rules.<rule>`", "rejects.md#rules"),
    Block(models.DuckDB, "DuckDB", "under `warehouse`", "duckdb.md"),
    Block(models.Postgres, "PostgreSQL", _EITHER, "postgres.md"),
    Block(models.MySQL, "MySQL", "under `connections.<name>`", "mysql.md"),
    Block(models.Oracle, "Oracle", _EITHER, "oracle.md"),
    Block(models.Snowflake, "Snowflake", _EITHER, "snowflake.md"),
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
    "Files.pattern": "files.md#landing-folders",
    "Files.captured_at": "files.md#capture-time",
    "Files.snapshot": "files.md#snapshots-in-parts",
    "Files.growing": "files.md#files-that-grow",
    "Files.format": "files.md#formats",
    "Files.encoding": "files.md#encodings",
    "Files.skip_rows": "files.md#dialects",
    "Files.column_names": "files.md#files-without-a-header",
    "Files.escape": "files.md#quotes-and-escapes",
    "Files.partitions": "files.md#partitions",
    "Files.records": "files.md#nested-json",
    "Files.sheet": "files.md#workbooks",
    "Files.binary_as": "files.md#formats",
    "Files.storage_options": "files.md#object-storage",
    "Database.cursor": "sources.md#choosing-a-cursor",
    "Database.column_types": "sources.md#types",
    "Database.overlap": "sources.md#late-commits",
    "External.table": "sources.md#an-external-bronze",
    "Silver.schedule": "dagster.md#schedules-and-freshness",
    "Silver.source": "sources.md#several-sources",
    "Silver.sql": "sources.md#silver-from-sql",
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
    """The whole of docs/settings.md."""
    schema = json_schema()
    described = schema["$defs"] | {"Declaration": schema}
    contents = f"The blocks are {', '.join(block.link for block in BLOCKS[:-1])} and {BLOCKS[-1].link}.\n"
    return "\n".join([INTRODUCTION, contents, *(_section(block, described[block.model.__name__]) for block in BLOCKS)])


def _section(block: Block, schema: Schema) -> str:
    fields = {field.alias or name: field for name, field in block.model.model_fields.items()}
    if block.model is models.Declaration:
        fields["environments"] = FieldInfo(default=None)  # one is chosen before the models see the file
    rows = [_row(block, name, field, schema) for name, field in fields.items()]
    more = f" [More]({block.page})" if block.page else ""
    lines = [
        f"## {block.title}\n",
        schema["description"],
        f"These settings go {block.place}.{more}\n",
        *(f"| {' | '.join(row)} |" for row in [["Setting", "Takes", "Meaning", "Default"], ["---"] * 4, *rows]),
    ]
    return "\n".join(lines) + "\n"


def _row(block: Block, name: str, field: FieldInfo, schema: Schema) -> list[str]:
    setting = schema["properties"][name]
    description = "It chooses this kind of database." if "const" in setting else setting.get("description", "")
    meaning, _, in_words = description.partition("Default: ")
    if more := MORE.get(f"{block.model.__name__}.{name}"):
        meaning = f"{meaning.strip()} [More]({more})"
    default = "required" if name in schema.get("required", ()) else in_words.removesuffix(".") or _yaml(field.default)
    return [f"`{name}`", _takes(setting), meaning.strip(), default]


def _takes(setting: Schema) -> str:
    kinds = list(dict.fromkeys(_kinds(setting)))
    if "text" in kinds:  # which YAML may have read as a number or a boolean
        kinds = [kind for kind in kinds if kind not in ("integer", "number", "`true`", "`false`")]
    return ", ".join(kinds)


def _kinds(setting: Schema) -> Iterator[str]:
    """What a setting takes, other than null and `{env: NAME}`."""
    kind, inner = setting.get("type"), setting.get("additionalProperties")
    if choices := setting.get("anyOf", setting.get("oneOf")):
        for choice in choices:
            yield from _kinds(choice)
    elif "const" in setting or "enum" in setting:
        yield from map(_yaml, setting.get("enum") or [setting["const"]])
    elif setting.get("$ref") in _LINKS:
        yield _LINKS[setting["$ref"]]
    elif kind == "object" and isinstance(inner, dict) and (blocks := [k for k in _kinds(inner) if k.startswith("[")]):
        yield f"mapping of {', '.join(blocks)}"
    elif kind == "boolean":
        yield from ("`true`", "`false`")
    elif isinstance(kind, list):
        yield "list" if "array" in kind else "duration"
    elif "maximum" in setting:
        yield f"{setting['minimum']} to {setting['maximum']}"
    elif kind in _KINDS:
        yield _KINDS[kind]


def _yaml(value: object) -> str:
    """A value as it is written in the file. Empty for one that says nothing."""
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
