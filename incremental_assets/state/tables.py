"""The layout of the tables in the schema `incremental`."""

from incremental_assets.core.types import BIGINT, LARGE_TEXT, TEXT, TIMESTAMP, Schema

FORMAT_VERSION = 3  # of everything that is stored. `migrations` leads here from each earlier one.

TABLE_NAMES = ("job_state", "runs", "loaded_files", "locks", "format_version", "erasures")
COUNTS = (
    "loaded_files", "loaded_rows", "rows_read", "inserted_rows", "updated_rows", "deleted_rows",
    "unchanged_rows", "stale_rows", "duplicate_rows", "rejected_rows",
)  # fmt: skip

JOB_STATE: Schema = {
    "table_name": TEXT,
    "status": TEXT,
    "watermark": TIMESTAMP,
    "row_count": BIGINT,
    "owner": TEXT,
    "lease_until": TIMESTAMP,
    "batch_id": TEXT,
    "data_version": TEXT,
    "revision": BIGINT,
    "last_started_at": TIMESTAMP,
    "last_finished_at": TIMESTAMP,
    "last_written_at": TIMESTAMP,
    "last_error": TEXT,
    "details": LARGE_TEXT,
    "updated_by": TEXT,
    "updated_at": TIMESTAMP,
    "synced_until": TIMESTAMP,
}

RUNS: Schema = {
    "batch_id": TEXT,
    "table_name": TEXT,
    "run_mode": TEXT,
    "status": TEXT,
    "started_at": TIMESTAMP,
    "finished_at": TIMESTAMP,
    "window_from": TIMESTAMP,
    "window_to": TIMESTAMP,
    **dict.fromkeys(COUNTS, BIGINT),
    "error": TEXT,
    "owner": TEXT,
}

LOADED_FILES: Schema = {  # `bronze.manifest.Entry` says what these mean
    "table_name": TEXT,
    "path": TEXT,
    "loaded_at": TIMESTAMP,
    "captured_at": TIMESTAMP,
    "batch_id": TEXT,
    "sha256": TEXT,
    "file_stamp": TEXT,
    "size_bytes": BIGINT,
    "rejected_rows": BIGINT,
    "loaded_rows": BIGINT,
    "first_line": BIGINT,
    "reading": TEXT,
    "moved_to": TEXT,
    "snapshot_name": TEXT,
    "revises": TEXT,
    "withdrawn_at": TIMESTAMP,
    "first_load": TEXT,
    "footer": TEXT,
}

ERASURES: Schema = {  # made by the first erasure. `bronze.erasures` says what these mean.
    "table_name": TEXT,
    "silver_name": TEXT,
    "batch_id": TEXT,
    "erased_at": TIMESTAMP,
    "criterion": TEXT,
    "key_check": TEXT,
    "digest": TEXT,
    "path": TEXT,  # with `loaded_at`, only in the rows of `bronze.emptied`
    "loaded_at": TIMESTAMP,
}
