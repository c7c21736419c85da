"""Upgrading the details that formats 1 and 2 stored for a Bronze table."""

from typing import Any

from incremental_assets.declaration import Bronze


def upgrade(details: dict[str, Any], bronze: Bronze) -> dict[str, Any]:
    """Return the details as the present format has them."""
    return details
