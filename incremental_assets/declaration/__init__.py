"""The models that declare a pipeline, in YAML or in Python."""

from incremental_assets.declaration.base import Env
from incremental_assets.declaration.bronze import Bronze, Database, External, ExternalReconcile, Log, Reconcile
from incremental_assets.declaration.databases import Connection, DuckDB, MySQL, Oracle, Postgres, Snowflake
from incremental_assets.declaration.files import Files
from incremental_assets.declaration.project import Declaration, Schemas
from incremental_assets.declaration.python import Python
from incremental_assets.declaration.replicate import Replicate
from incremental_assets.declaration.rules import Rule
from incremental_assets.declaration.silver import Column, DeletedWhen, History, Silver, TruncatedWhen

__all__ = [
    "Bronze",
    "Column",
    "Connection",
    "Database",
    "Declaration",
    "DeletedWhen",
    "DuckDB",
    "Env",
    "External",
    "ExternalReconcile",
    "Files",
    "History",
    "Log",
    "MySQL",
    "Oracle",
    "Postgres",
    "Python",
    "Reconcile",
    "Replicate",
    "Rule",
    "Schemas",
    "Silver",
    "Snowflake",
    "TruncatedWhen",
]
