"""A table's result as Dagster metadata."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from datetime import datetime
from typing import Any

import dagster as dg

from incremental_assets.core import names
from incremental_assets.core.log import log
from incremental_assets.core.results import Change, Reject, Result, SilverResult
from incremental_assets.core.types import utc
from incremental_assets.wiring import markdown

Metadata = dict[str, dg.MetadataValue[Any]]

_STANDARD_NAMES = {
    "table_name": "dagster/table_name",
    "row_count": "dagster/row_count",
    "columns": "dagster/column_schema",
    "column_lineage": "dagster/column_lineage",
}
_SHOWN_ELSEWHERE = {"data_version", "sql", "dry_run", "too_many_rejects", "duplicate_keys", "lineage_by_source"}
_SHOWN_ELSEWHERE |= {"invalid_history_keys", "standing_rule_failures"}
_OF_HISTORY = ("history_rows", "added_versions", "late_versions")
# The UI lists entries in the order given, so what a reader looks for comes first.
_FIRST = """
    status refused_files warnings purged_rows loaded_files loaded_rows rows_read inserted_rows updated_rows deleted_rows
    unchanged_rows stale_rows duplicate_rows rejected_rows affected_rows open_rejects
    added_versions late_versions history_rows rule_failures
    updates_per_column sample_changes reject_reasons sample_rejects
"""
_AUDIT_COLUMNS = {
    names.INGESTED: "When the data was captured.",
    names.UPDATED: "When it was written to Bronze.",
    names.BATCH: "The load that wrote the row.",
    names.SOURCE_FILE: "The file that delivered the row.",
    names.ROW_NUMBER: "The row's position in its delivery.",
    names.DELETED: "Marks a key that is gone from the source.",
    names.NUMBERS: "The columns in which the file held a number, whose point is a decimal point.",
    names.ROW_HASH: "SHA-256 of the values whose changes count.",
    names.CREATED: "When the key was inserted.",
    names.CHANGED: "When its values last changed.",
}


def of(result: Result, sources: Mapping[str, dg.AssetKey] | None = None, log: logging.Logger = log) -> Metadata:
    """Each field of a result under its own name. `sources` are the assets that a Silver reads, by Bronze's name.

    Numbers are kept even when zero, so that plots have no gaps. Empty tables and missing times are left out.
    """
    values = {f.name: getattr(result, f.name) for f in fields(result) if f.name not in _SHOWN_ELSEWHERE}
    if isinstance(result, SilverResult):
        values["affected_rows"] = result.affected_rows
        values |= {} if result.history_rows else dict.fromkeys(_OF_HISTORY)  # most tables keep none
    values["dismissed_rejects"] = result.dismissed_rejects or None
    forms = _FORMS | {"column_lineage": lambda _: _lineage(result, sources or {})}
    metadata: Metadata = {}
    for name, value in (dict.fromkeys(_FIRST.split()) | values).items():
        if value or isinstance(value, int | float):
            try:
                metadata[_STANDARD_NAMES.get(name, name)] = forms.get(name, _plain)(value)
            except Exception as error:  # the data is committed, and its report must not undo the run's success
                log.warning("%s: %s cannot be shown (%s)", result.table_name, name, type(error).__name__)
    return metadata


def pick(metadata: Metadata, *names: str) -> Metadata:
    """Those of some entries that are there."""
    return {name: metadata[name] for name in names if name in metadata}


def standing(metadata: Metadata) -> Metadata:
    """The entries that describe a table and not a run, for a run that has left it alone."""
    return pick(metadata, "status", "warnings", "open_rejects", "watermark", *_STANDARD_NAMES.values())


def preview(metadata: Metadata) -> Metadata:
    """A dry run's entries: all of them Markdown, since Dagster would plot numbers among those of real runs."""
    counts = [(name, entry.value) for name, entry in metadata.items() if isinstance(entry, dg.IntMetadataValue)]
    tables = {name: entry for name, entry in metadata.items() if isinstance(entry, dg.MarkdownMetadataValue)}
    return {"dry_run_counts": dg.MetadataValue.md(markdown.table(["Count", "Value"], counts)), **tables}


def _plain(value: Any) -> dg.MetadataValue[Any]:
    match value:
        case int():
            return dg.MetadataValue.int(value)
        case float():
            return dg.MetadataValue.float(value)
        case datetime():
            return dg.MetadataValue.timestamp(utc(value))
    return dg.MetadataValue.text(str(value))


def _schema(columns: Mapping[str, str]) -> dg.MetadataValue[Any]:
    described = [dg.TableColumn(name, type, _AUDIT_COLUMNS.get(name)) for name, type in columns.items()]
    return dg.MetadataValue.table_schema(dg.TableSchema(described))


def _lineage(result: Result, assets: Mapping[str, dg.AssetKey]) -> dg.MetadataValue[Any]:
    assert isinstance(result, SilverResult)
    deps: dict[str, list[dg.TableColumnDep]] = {name: [] for name in result.column_lineage}
    for source, lineage in result.lineage_by_source.items():
        for name, columns in lineage.items():
            deps[name] += [dg.TableColumnDep(assets[source], column) for column in columns]
    return dg.MetadataValue.column_lineage(dg.TableColumnLineage(deps))


def _table(
    *header: str, rows: Callable[[Any], Iterable[Any]] = list, length: int = markdown.VALUE_LENGTH
) -> Callable[[Any], dg.MetadataValue[Any]]:
    return lambda value: dg.MetadataValue.md(markdown.table(header, rows(value), length))


def _largest_first(counts: Mapping[str, int]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda item: -item[1])


def _change(change: Change) -> tuple[markdown.Markup, markdown.Markup]:
    values = change.before | change.after
    for name in change.before.keys() & change.after.keys():
        values[name] = markdown.Markup(f"{markdown.text(change.before[name])} → {markdown.text(change.after[name])}")
    return markdown.Markup(f"**{change.action}** {markdown.pairs(change.key)}"), markdown.pairs(values)


def _reject(reject: Reject) -> tuple[str, markdown.Markup]:
    value = f"{markdown.pairs({reject.column: reject.value})} — " if reject.column else ""
    return reject.origin, markdown.Markup(f"{value}{markdown.text(reject.reason, _LONG)}")


_LONG = markdown.SENTENCE_LENGTH
_FORMS: dict[str, Callable[[Any], dg.MetadataValue[Any]]] = {
    "columns": _schema,
    "warnings": _table("Warning", rows=zip, length=_LONG),
    "refused_files": _table("File and cause", rows=zip, length=_LONG),
    "added_columns": _table("Column", rows=zip),
    "chunks": _table("From", "To", "Rows", rows=lambda chunks: [(c.start or "the start", *c[1:]) for c in chunks]),
    "updates_per_column": _table("Column", "Updates", rows=_largest_first),
    "reject_reasons": _table("Reason", "Rows", rows=_largest_first, length=_LONG),
    # Two columns each, since the UI gives a table little width.
    "sample_changes": _table("Change", "Values", rows=lambda changes: map(_change, changes)),
    **dict.fromkeys(
        ("sample_rejects", "sample_open_rejects"),
        _table("Origin", "Value and reason", rows=lambda rejects: map(_reject, rejects), length=_LONG),
    ),
    "rule_failures": _table("Rule", "Rows", rows=_largest_first),
    "sample_keys": _table(
        "Finding",
        "Key",
        # A few of each, so that one finding does not crowd out the others.
        rows=lambda found: [(finding, markdown.pairs(key)) for finding, keys in found.items() for key in keys[:6]],
    ),
}
