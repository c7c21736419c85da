"""Upgrading the details that formats 1 and 2 stored for a Bronze table. Only a database source's have changed."""

from typing import Any

from incremental_assets.core.digests import digest
from incremental_assets.declaration import Bronze, Database
from incremental_assets.state.notices import Notice, Notices

# Format 2 had a field for each lasting warning of a database source. These are the notices that they become. The
# source words each one at its next load.
_NOTICES = {
    "edited": Notice(code="settings_edited", message="", cleared_by=("catch_up",)),
    "unfilled": Notice(code="columns_unfilled", message="", cleared_by=("catch_up",)),
    "dropped": Notice(code="columns_dropped", message="", cleared_by=("confirm",)),
    "moving": Notice(code="cursor_moves", message="", cleared_by=("load",)),
    "respelled": Notice(code="key_respelled", message="", cleared_by=("confirm",)),
}


def upgrade(details: dict[str, Any], bronze: Bronze) -> dict[str, Any]:
    """Return the details as the present format has them."""
    upgraded = {name: value for name, value in details.items() if name not in _NOTICES and name != "unfit"}
    upgraded["has_invalid_rows"] = details.get("unfit", False)
    notices = Notices(notices=())
    for name, notice in _NOTICES.items():
        stored = details.get(name)
        if stored:
            subjects = tuple(stored) if isinstance(stored, list) else ()
            notices = notices.add(notice.model_copy(update={"subjects": subjects}))
    if isinstance(bronze.source, Database) and "selection" in details:
        upgraded["selection"] = _without_format_1_digests(details["selection"], bronze.source)
    return upgraded | notices.model_dump(mode="json")


def _without_format_1_digests(selection: dict[str, str | None], settings: Database) -> dict[str, str | None]:
    """Forget the settings that are as format 1 knew them, by their words alone, so that they pass for no edit."""
    kept = dict(selection)
    for name in ("connection", "table", "query", "where"):
        words = (getattr(settings, name) or "").split()
        if words and kept.get(name) == digest(" ".join(words), 16):
            del kept[name]
    return kept
