"""The results that say what a run did to a table. The fields are named as the metadata in Dagster."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple


class Reject(NamedTuple):
    """A sample of a rejected row."""

    origin: str
    column: str
    value: str | None
    reason: str


@dataclass(frozen=True, kw_only=True)
class Result:
    """The facts that a run reports of every table."""

    status: str
    table_name: str = ""
    batch_id: str = ""
    watermark: datetime | None = None
    rejected_rows: int = 0
    open_rejects: int = 0  # of this run and of earlier ones
    sample_open_rejects: tuple[Reject, ...] = ()
    dismissed_rejects: int = 0
    synced_until: datetime | None = None  # up to when the table is known to agree with its source
    lag_seconds: float = 0.0  # the age of that
    duration_seconds: float = 0.0
    row_count: int = 0  # of the whole table
    columns: dict[str, str] = field(default_factory=dict)  # types by name
    data_version: str = ""  # moves only when rows change
    warnings: tuple[str, ...] = ()
    error: str | None = None  # why the table stands as failed, after this run or an earlier one
    dry_run: bool = False
    stops: tuple[str, ...] = ()  # at which a dry run would have stopped. Its counts are of a run that passes them.
    sql: tuple[str, ...] = ()  # of a dry run


class Chunk(NamedTuple):
    """A part of a time window that is committed on its own."""

    start: datetime | None
    end: datetime
    rows: int  # as counted beforehand


@dataclass(frozen=True, kw_only=True)
class BronzeResult(Result):
    """The result of a load. The status is SUCCESS, NO_NEW_DATA, or INCOMPLETE if it failed after a commit."""

    loaded_rows: int = 0
    loaded_files: int = 0
    erased_rows: int = 0  # that were delivered, and left out since they have been erased
    window_from: datetime | None = None
    window_to: datetime | None = None
    added_columns: tuple[str, ...] = ()
    refused_files: tuple[str, ...] = ()  # each with its cause
    chunks: tuple[Chunk, ...] = ()
    compared_at: datetime | None = None  # when the whole source was last compared with the table, and repaired from
    # The keys that the last comparison left unrepaired, by finding. A source gives None unless it has just compared.
    differences: dict[str, int] | None = None
    log_position: str | None = None  # up to which the table has the changes of its source's log
    retained_log_bytes: int | None = None  # that the source keeps for the warehouse's sake
    log_gaps: tuple[str, ...] = ()  # the last few spans of time whose versions are lost
    purged_rows: int = 0  # by `retention`, if a purge was due
    kept_rows: int = 0  # as old as the purged ones, but some table would miss them


class Change(NamedTuple):
    """A sample of an applied change. An update shows only the columns that changed."""

    action: str
    key: dict[str, Any]
    before: dict[str, Any]
    after: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class SilverResult(Result):
    """The result of a merge. The status is SUCCESS or NO_DATA_TO_MERGE.

    rows_read = rejected + duplicate + stale + unchanged + inserted + updated + deleted
    """

    rows_read: int = 0
    inserted_rows: int = 0
    updated_rows: int = 0
    deleted_rows: int = 0
    unchanged_rows: int = 0
    stale_rows: int = 0
    duplicate_rows: int = 0
    recovered_rows: int = 0  # changes made by rows that stood behind the watermark
    nulled_values: int = 0  # by `on_bad_value: set_null`
    duplicate_keys: int = 0  # among the keys touched, those that Silver holds more than once
    too_many_rejects: bool = False
    history_rows: int = 0  # of the whole history
    added_versions: int = 0
    late_versions: int = 0  # those added before the newest row of their key
    invalid_history_keys: int = 0  # whose versions overlap, or whose open version is not Silver's row
    rule_failures: dict[str, int] = field(default_factory=dict)  # among the rows read, by rule
    standing_rule_failures: dict[str, int] = field(default_factory=dict)  # open rejects, or Silver's rows, by rule
    max_update_timestamp: datetime | None = None  # the watermark before the run
    min_ingest_timestamp: datetime | None = None  # of the rows read
    updates_per_column: dict[str, int] = field(default_factory=dict)
    reject_reasons: dict[str, int] = field(default_factory=dict)
    column_lineage: dict[str, list[str]] = field(default_factory=dict)  # Bronze's columns by Silver's
    lineage_by_source: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # that lineage, for each Bronze
    sample_changes: tuple[Change, ...] = ()
    sample_rejects: tuple[Reject, ...] = ()

    @property
    def affected_rows(self) -> int:
        """The rows inserted, updated and deleted."""
        return self.inserted_rows + self.updated_rows + self.deleted_rows


@dataclass(frozen=True, kw_only=True)
class ReconcileResult(BronzeResult):
    """A comparison of a source with its Bronze. `loaded_rows` counts the corrections that were appended."""

    source_rows: int = 0
    missing_keys: int = 0  # in the source, not in Bronze
    different_keys: int = 0
    vanished_keys: int = 0  # in Bronze, no longer in the source
    pending_keys: int = 0  # changed since the last window, so the next run takes them
    unrepaired_keys: int = 0
    late_rows: int = 0  # of an external Bronze: they came after its `late_within`, and a Silver lacks them
    sample_keys: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # by finding


@dataclass(frozen=True, kw_only=True)
class PurgeResult(BronzeResult):
    """The result of a purge by `retention`. The status is SUCCESS or NOTHING_TO_PURGE."""

    @property
    def deleted_rows(self) -> int:
        """The purged rows, as the table `runs` counts them."""
        return self.purged_rows


@dataclass(frozen=True, kw_only=True)
class ErasureResult:
    """What an erasure has removed, or in a dry run would remove."""

    erased_keys: int  # of the table that was named
    removed_rows: dict[str, int]  # by table, such as "silver/customers__history", without those that lose none
    beyond_reach: tuple[str, ...]  # where the same data may still be
    warnings: tuple[str, ...] = ()
    dry_run: bool = False
