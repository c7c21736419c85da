"""The databases. Each has a module named as its `type`, which alone imports its driver."""

from datetime import timedelta
from importlib import import_module
from pathlib import Path

from incremental_assets.declaration.databases import Warehouse
from incremental_assets.engines.warehouse import Engine
from incremental_assets.sql.dialect import Dialect, Field, Table

__all__ = ["Dialect", "Engine", "Field", "Table", "connect"]


def connect(settings: Warehouse, root: Path, lock_timeout: timedelta, owner: str) -> Engine:
    """Open a session. `owner` is how others who wait for its locks are told who holds them."""
    engine: type[Engine] = import_module(f"{__name__}.{settings.type}").ENGINE
    return engine(settings, root, lock_timeout, owner)
