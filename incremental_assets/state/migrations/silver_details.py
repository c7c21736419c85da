"""Upgrading the details that formats 1 and 2 stored for a Silver table."""

from typing import Any

from incremental_assets.declaration import Silver
from incremental_assets.engines import Warehouse


def upgrade(details: dict[str, Any], silver: Silver, *, db: Warehouse, last_error: str | None) -> dict[str, Any]:
    """Return the details as the present format has them. `db` is asked only for its dialect and its name."""
    return details
