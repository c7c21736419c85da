"""A table's result as Dagster metadata.

Each field of a result becomes an entry of the same name. Numbers and times stay what they are, so that Dagster plots
them. Lists and samples become Markdown tables, by `_FORMS`.
"""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

import dagster as dg

from incremental_assets.core import names
from incremental_assets.core.log import log
from incremental_assets.core.results import Change, Chunk, PurgeResult, Reject, Result, SilverResult
from incremental_assets.core.types import utc
from incremental_assets.wiring import markdown

Metadata = dict[str, dg.MetadataValue[Any]]

_STANDARD_NAMES = {
    "table_name": "dagster/table_name",
    "row_count": "dagster/row_count",
    "columns": "dagster/column_schema",
    "column_lineage": "dagster/column_lineage",
}
_SHOWN_ELSEWHERE = {
    "data_version",
    "differences",
    "dry_run",
    "duplicate_keys",
    "invalid_history_keys",
    "lineage_by_source",
    "sql",
    "stops",
    "standing_rule_failures",
    "too_many_rejects",
}
_OF_HISTORY = ("history_rows", "added_versions", "late_versions")
# The UI lists entries in the order given, so what a reader looks for comes first.
_FIRST = """
    status error refused_files warnings synced_until lag_seconds purged_rows loaded_files loaded_rows erased_rows
    rows_read inserted_rows updated_rows deleted_rows unchanged_rows stale_rows duplicate_rows rejected_rows
    affected_rows open_rejects
    added_versions late_versions history_rows rule_failures
    updates_per_column sample_changes reject_reasons sample_rejects
"""
_KEYS_PER_FINDING = 6  # so that one finding does not crowd out the others
_AUDIT_COLUMNS = {
    names.INGESTED: "When the data was captured.",
    names.UPDATED: "When it was written to Bronze.",
    names.BATCH: "The load that wrote the row.",
    names.SOURCE_FILE: "The file that delivered the row.",
    names.ROW_NUMBER: "The row's position in its delivery.",
    names.DELETED: "Marks a key that is gone from the source.",
    names.NUMBERS: "The columns in which the file held a number, whose point is a decimal point.",
    names.NULLS: "Of a record that may lack fields, the ones that it gave as null.",
    names.KEY_CLASS: "A hash that is the same for the keys which the source takes for equal.",
    names.ROW_HASH: "SHA-256 of the values whose changes count.",
    names.CREATED: "When the key was inserted.",
    names.CHANGED: "When its values last changed.",
}


def of(result: Result, sources: Mapping[str, dg.AssetKey] | None = None, log: logging.Logger = log) -> Metadata:
    """Return a result's metadata. `sources` are the assets that a Silver reads, by Bronze's name."""
    forms = _FORMS | {"column_lineage": lambda _: _lineage(result, sources or {})}
    metadata: Metadata = {}
    for name, value in _shown_fields(result).items():
        try:
            form = forms.get(name, _plain)
            metadata[_STANDARD_NAMES.get(name, name)] = form(value)
        except Exception as error:  # the data is committed, and its report must not undo the run's success
            log.warning("%s: %s cannot be shown (%s)", result.table_name, name, type(error).__name__)
    return metadata


def pick(metadata: Metadata, *wanted: str) -> Metadata:
    """Return the `wanted` entries that are there."""
    return {name: metadata[name] for name in wanted if name in metadata}


def of_table(metadata: Metadata) -> Metadata:
    """Return the entries that describe a table and not a run, for a run that has left the table alone."""
    standing = ["status", "warnings", "synced_until", "lag_seconds", "open_rejects", "watermark"]
    return pick(metadata, *standing, *_STANDARD_NAMES.values())


def of_lag(result: Result) -> Metadata:
    """Return how far behind a table is, and why if it has failed."""
    values = _shown_fields(result)
    wanted = [name for name in ("error", "synced_until", "lag_seconds") if name in values]
    return {name: _FORMS.get(name, _plain)(values[name]) for name in wanted}


def _shown_fields(result: Result) -> dict[str, Any]:
    """Return the fields of a result that are shown, in order.

    Numbers are kept even when zero, so that plots have no gaps. Empty tables and missing times are left out.
    """
    values = {field.name: getattr(result, field.name) for field in fields(result) if field.name not in _SHOWN_ELSEWHERE}
    if isinstance(result, SilverResult):
        values["affected_rows"] = result.affected_rows
        if not result.history_rows:  # most tables keep none
            for name in _OF_HISTORY:
                del values[name]
    elif not isinstance(result, PurgeResult):  # a purge has an event of its own
        values.pop("purged_rows", None)
        values.pop("kept_rows", None)
    if values.get("refused_files"):  # which say the same
        del values["error"]
    if not result.synced_until:
        del values["lag_seconds"]
    if not result.dismissed_rejects:
        del values["dismissed_rejects"]
    first = {name: values[name] for name in _FIRST.split() if name in values}
    return {name: value for name, value in (first | values).items() if value or isinstance(value, int | float)}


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
    described = [dg.TableColumn(name, type_name, _AUDIT_COLUMNS.get(name)) for name, type_name in columns.items()]
    return dg.MetadataValue.table_schema(dg.TableSchema(described))


def _lineage(result: Result, assets: Mapping[str, dg.AssetKey]) -> dg.MetadataValue[Any]:
    assert isinstance(result, SilverResult)
    deps: dict[str, list[dg.TableColumnDep]] = {name: [] for name in result.column_lineage}
    for source, lineage in result.lineage_by_source.items():
        for name, columns in lineage.items():
            deps[name] += [dg.TableColumnDep(assets[source], column) for column in columns]
    return dg.MetadataValue.column_lineage(dg.TableColumnLineage(deps))


def _table(
    header: Sequence[str], to_rows: Callable[[Any], Iterable[Sequence[object]]], length: int = markdown.VALUE_LENGTH
) -> Callable[[Any], dg.MetadataValue[Any]]:
    """Return the form of a field that is shown as a Markdown table, whose rows `to_rows` makes of its value."""
    return lambda value: dg.MetadataValue.md(markdown.table(header, to_rows(value), length))


def _one_column(values: Iterable[object]) -> list[tuple[object]]:
    return [(value,) for value in values]


def _messages(messages: Iterable[str]) -> list[tuple[object]]:
    return _one_column(map(markdown.sentences, messages))


def _largest_first(counts: Mapping[str, int]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda item: item[1], reverse=True)


def _chunk_rows(chunks: Iterable[Chunk]) -> list[tuple[object, ...]]:
    return [(chunk.start or "the start", chunk.end, chunk.rows) for chunk in chunks]


def _change_rows(changes: Iterable[Change]) -> list[tuple[str, str]]:
    rows: list[tuple[str, str]] = []
    for change in changes:
        values = change.before | change.after
        for name in change.before.keys() & change.after.keys():
            before = markdown.text(change.before[name])
            after = markdown.text(change.after[name])
            values[name] = markdown.Markup(f"{before} → {after}")
        rows.append((markdown.Markup(f"**{change.action}** {markdown.pairs(change.key)}"), markdown.pairs(values)))
    return rows


def _reject_rows(rejects: Iterable[Reject]) -> list[tuple[str, str]]:
    rows: list[tuple[str, str]] = []
    for reject in rejects:
        reason = markdown.text(reject.reason, markdown.SENTENCE_LENGTH)
        if reject.value is not None:
            reason = markdown.Markup(f"{markdown.pairs({reject.column: reject.value})} — {reason}")
        elif reject.column:
            reason = markdown.Markup(f"{markdown.text(reject.column)} — {reason}")
        rows.append((reject.origin, reason))
    return rows


def _key_rows(keys_by_finding: Mapping[str, Sequence[Mapping[str, object]]]) -> list[tuple[str, str]]:
    return [
        (finding, markdown.pairs(key)) for finding, keys in keys_by_finding.items() for key in keys[:_KEYS_PER_FINDING]
    ]


# By field, how it is shown if not as a plain value. Samples have two columns, since the UI gives a table little width.
_FORMS: dict[str, Callable[[Any], dg.MetadataValue[Any]]] = {
    "columns": _schema,
    "error": lambda error: _table(["Cause and remedy"], _messages)([error]),
    "warnings": _table(["Warning"], _messages),
    "refused_files": _table(["File and cause"], _messages),
    "log_gaps": _table(["Versions are lost from"], _one_column, markdown.SENTENCE_LENGTH),
    "added_columns": _table(["Column"], _one_column),
    "chunks": _table(["From", "To", "Rows"], _chunk_rows),
    "updates_per_column": _table(["Column", "Updates"], _largest_first),
    "reject_reasons": _table(["Reason", "Rows"], _largest_first, markdown.SENTENCE_LENGTH),
    "rule_failures": _table(["Rule", "Rows"], _largest_first),
    "sample_changes": _table(["Change", "Values"], _change_rows),
    "sample_rejects": _table(["Origin", "Value and reason"], _reject_rows, markdown.SENTENCE_LENGTH),
    "sample_open_rejects": _table(["Origin", "Value and reason"], _reject_rows, markdown.SENTENCE_LENGTH),
    "sample_keys": _table(["Finding", "Key"], _key_rows),
}
