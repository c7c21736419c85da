"""The effect that an edit of each setting has on the rows that were loaded before it.

test_effects.py holds this table against the models, against what runs really do, and against the runbook.
"""

from enum import Enum

from incremental_assets.declaration.base import Model
from incremental_assets.declaration.bronze import Bronze, Database, External, ExternalReconcile, Log, Reconcile
from incremental_assets.declaration.files import Files
from incremental_assets.declaration.project import Declaration, Schemas
from incremental_assets.declaration.python import Python
from incremental_assets.declaration.replicate import Replicate
from incremental_assets.declaration.rules import Rule
from incremental_assets.declaration.silver import Column, DeletedWhen, History, Silver, TruncatedWhen


class Effect(Enum):
    """The action of the run that follows an edit."""

    NONE = "Nothing: it applies from now on"
    APPLY = "Applies it to the whole table, by itself"
    STOP = "Stops, until it is undone or confirmed"


NONE, APPLY, STOP = Effect


# A setting that is a block of further settings has its effect when it is added, removed or leads somewhere else.
EFFECTS: dict[type[Model], dict[Effect, str]] = {
    Declaration: {
        NONE: "name warehouse schemas lock_timeout samples parallel replicate bronze silver",
        STOP: "connections hash_key",
    },
    Schemas: {APPLY: "silver", STOP: "incremental bronze"},
    Bronze: {
        NONE: "description schedule freshness poll_interval retention files database python",
        STOP: "target_table external protect",
    },
    Files: {
        NONE: "path pattern exclude full_load growing settle storage_options",
        APPLY: "captured_at format encoding delimiter skip_rows column_names quote escape partitions records flatten "
        "debezium sheet binary_as snapshot",
    },
    Database: {
        NONE: "overlap granularity chunk_rows warn_held_after reconcile",
        APPLY: "table query columns column_types where key cursor log timezone start",
        STOP: "connection",
    },
    Reconcile: {NONE: "schedule repair deletes max_delete_ratio"},
    Log: {APPLY: "slot publication"},
    Replicate: {NONE: "tables exclude prefix", APPLY: "schema_"},  # and each line's settings, as in their own blocks
    External: {NONE: "deps late_within reconcile", APPLY: "table", STOP: "ingest_timestamp update_timestamp"},
    ExternalReconcile: {NONE: "schedule"},
    Python: {NONE: "deps", APPLY: "snapshot", STOP: "function"},
    Silver: {
        NONE: "description schedule freshness max_reject_ratio max_delete_ratio adopt",
        APPLY: "key order_by sql deleted_when columns target_table on_bad_value null_values decimal_separator trim "
        "guessed rules ignore_changes changes history skip_snapshots truncated_when replace_by unnest when_absent",
        STOP: "source",
    },
    Column: {NONE: "optional", APPLY: "type source_column format default null_values decimal_separator"},
    History: {APPLY: "valid_from"},
    Rule: {APPLY: "check on_fail"},
    DeletedWhen: {NONE: "optional", APPLY: "column values"},
    TruncatedWhen: {APPLY: "column values"},
}


def settings_with(model: type[Model], effect: Effect) -> list[str]:
    """Return the settings of a block that have an effect."""
    return EFFECTS[model].get(effect, "").split()
