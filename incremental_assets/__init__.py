"""Dagster assets that load Bronze incrementally and merge it into Silver, accounting for every row."""

from __future__ import annotations

from typing import TYPE_CHECKING

from incremental_assets.core.errors import (
    ConfirmationNeeded,
    DatabaseError,
    DeclarationError,
    IncrementalError,
    LockError,
    RuleFailed,
    RunFailed,
)
from incremental_assets.core.results import BronzeResult, ErasureResult, PurgeResult, ReconcileResult, SilverResult
from incremental_assets.declaration import (
    Bronze,
    Column,
    Database,
    DeletedWhen,
    DuckDB,
    Env,
    External,
    ExternalReconcile,
    Files,
    History,
    Log,
    MySQL,
    Oracle,
    Postgres,
    Python,
    Reconcile,
    Replicate,
    Rule,
    Schemas,
    Silver,
    Snowflake,
    TruncatedWhen,
)
from incremental_assets.declaration.python import Checkpoint
from incremental_assets.pipeline import Pipeline

if TYPE_CHECKING:
    from dagster import Definitions

    from incremental_assets.wiring import PipelineComponent

__all__ = [
    "Bronze",
    "BronzeResult",
    "Checkpoint",
    "Column",
    "ConfirmationNeeded",
    "Database",
    "DatabaseError",
    "DeclarationError",
    "DeletedWhen",
    "DuckDB",
    "Env",
    "ErasureResult",
    "External",
    "ExternalReconcile",
    "Files",
    "History",
    "IncrementalError",
    "LockError",
    "Log",
    "MySQL",
    "Oracle",
    "Pipeline",
    "PipelineComponent",
    "Postgres",
    "PurgeResult",
    "Python",
    "Reconcile",
    "ReconcileResult",
    "Replicate",
    "Rule",
    "RuleFailed",
    "RunFailed",
    "Schemas",
    "Silver",
    "SilverResult",
    "Snowflake",
    "TruncatedWhen",
    "build_definitions",
]


def build_definitions(pipeline: Pipeline) -> Definitions:
    """Return a pipeline's assets, checks, jobs, sensors, schedules and resource, without connecting to anything.

    Example:
        defs = dagster.Definitions.merge(my_definitions, build_definitions(pipeline))
    """
    from incremental_assets import wiring  # so that `Pipeline.run` needs no Dagster

    return wiring.build(pipeline)


def __getattr__(name: str) -> object:
    if name != "PipelineComponent":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from incremental_assets.wiring import PipelineComponent  # so that importing the package needs no Dagster

    return PipelineComponent


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})  # it is how `dg` finds the component
