"""Upgrading the details that formats 1 and 2 stored for a Bronze table. Only a database source's have changed."""

from typing import Any

from incremental_assets.core.digests import digest
from incremental_assets.declaration import Bronze, Database

# Format 2 had a field for each lasting warning of a database source. A comparison settles them all.
_WARNINGS = ("edited", "unfilled", "dropped", "moving", "respelled")


def upgrade(details: dict[str, Any], bronze: Bronze) -> dict[str, Any]:
    """Return the details as the present format has them."""
    upgraded = {name: value for name, value in details.items() if name not in (*_WARNINGS, "unfit")}
    upgraded["has_invalid_rows"] = details.get("unfit", False)
    settings = bronze.source
    if not isinstance(settings, Database):
        return upgraded
    if "selection" in details:
        upgraded["selection"] = _without_format_1_digests(details["selection"], settings)
    if settings.cursor:
        if any(details.get(name) for name in _WARNINGS):
            upgraded["comparison_cause"] = "an earlier release left a warning"
        # Formats 1 and 2 deleted only where that was declared, and only a comparison stored `source_rows`.
        declares_deletes = "deletes" in settings.reconcile.model_fields_set
        upgraded["asks_before_deleting"] = not (declares_deletes and "source_rows" in details)
    return upgraded


def _without_format_1_digests(selection: dict[str, str | None], settings: Database) -> dict[str, str | None]:
    """Forget the settings that are as format 1 knew them, by their words alone, so that they pass for no edit."""
    kept = dict(selection)
    for name in ("connection", "table", "query", "where"):
        words = (getattr(settings, name) or "").split()
        if words and kept.get(name) == digest(" ".join(words), 16):
            del kept[name]
    return kept
