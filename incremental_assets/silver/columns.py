"""The columns that the merge adds to Silver, and the columns of its work tables."""

from datetime import UTC, datetime

from incremental_assets.core import names
from incremental_assets.core.types import BIGINT, TEXT, TIMESTAMP, Schema

TIMESTAMPS = (names.INGESTED, names.UPDATED)
POSITION = (names.SOURCE_FILE, names.ROW_NUMBER)  # orders the rows of one load
DECLARABLE = (names.INGESTED, names.SOURCE_FILE)  # the audit columns that may be a column's `source_column`
BRONZE = "audit__bronze"  # which of several sources a row is from

OWN_COLUMNS: Schema = {names.ROW_HASH: TEXT, names.CREATED: TIMESTAMP, names.CHANGED: TIMESTAMP}
AUDIT_COLUMNS: Schema = dict.fromkeys(TIMESTAMPS, TIMESTAMP) | OWN_COLUMNS

# What a table without a key has in its place
RECORD_ORIGIN = names.RECORD_ORIGIN  # the record's load. Where rows have no numbers, its timestamps and values.
RECORD_NUMBER = names.RECORD_NUMBER  # its place among the records of that origin
RECORD_KEY: Schema = {RECORD_ORIGIN: TEXT, RECORD_NUMBER: BIGINT}

# Of a staged row
COUNTED = "audit__counted"  # 0 for a row that is read only so that others rank rightly
FAULT = "audit__column"  # the column for which a row is rejected
IS_DELETE = "audit__is_delete"
IS_TRUNCATE = "audit__is_truncate"  # a truncate, or a record without elements. It is a delete too, and has no rank.
UNKNOWN_FLAG = "unknown flag"  # in FAULT, for a value of `deleted_when` that says neither. No column has such a name.
NULLED = "audit__nulled"  # how many of its values `on_bad_value` replaced
OUTRANKED = "audit__outranked"  # of a reject: 1 if a good row of its key came later in the same load
RANK = "audit__rank"  # 1 for a key's newest version, NULL for a row that takes no part
REPLAYED = "audit__replayed"  # in a replay, 1 for a row that was read from the rejects
SNAPSHOT = "audit__snapshot"  # the number of its snapshot, in order of capture

# Of a decision
ACTION = "audit__action"  # inserted, updated, deleted, unchanged or stale
WRITE = "audit__write"  # 1 if the version is to be stored
INFERRED = "audit__inferred"  # 1 for a delete that has no row
MISSING_FROM_BRONZE = "audit__unbacked"  # 1 if the decision overrides a version that Bronze no longer has
DIFFERS = "audit__differs"  # of an updated row, a 1 or 0 for each hashed column

DELETE_HASH = "f" * 64  # a delete's row hash: where nothing else orders two versions, the delete is the later
NO_TIME = datetime(1900, 1, 1, tzinfo=UTC)  # stands for a timestamp that is missing or infinite
