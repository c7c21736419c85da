"""A Silver table's notices: what is wrong with it beyond one run, until the cause is gone or the user accepts it.

Each function takes the list as it stands, with something that the merge has found, and returns the list that follows.
"""

from collections.abc import Sequence

from incremental_assets.silver.schema_evolution import SchemaChange
from incremental_assets.silver.scope import MergeScope
from incremental_assets.state.counts import Recount
from incremental_assets.state.notices import Notice, Notices, Remedy

# The codes, which are stored
_RECAST = "recast"
_EDITED_RULE = "rule:"  # followed by the rule's name
_EDITED = "edited"  # followed by the suffix of a companion table, or by nothing for Silver itself
_LOST = "lost"
_PARTS = "parts"
_WITHDRAWN = "withdrawn"
_SKIPPED = "skipped"

_ACCEPT = "To keep it as it is, run with `confirm: true`."
# This follows from `SilverDetails.repeated_keys`, which a check can set without a merge.
REPEATED_KEYS = f"Some keys were found to have several rows. A rebuild leaves each with one. {_ACCEPT}"


def warnings(notices: Notices, *, repairs: Sequence[str] = (), repeated_keys: int) -> tuple[str, ...]:
    """Return the notices as a result's warnings. `repairs` are told once, after the edits that are not applied."""
    columns = [notice.message for notice in notices.notices if notice.code == _RECAST]
    rules = [notice.message for notice in notices.notices if notice.code.startswith(_EDITED_RULE)]
    others = list(notices.without(*_unapplied_edits(notices)).messages)
    if repeated_keys:
        others.append(REPEATED_KEYS)
    return (*columns, *rules, *repairs, *others)


# Edits by hand


def with_edit_by_hand(notices: Notices, suffix: str, recount: Recount) -> Notices:
    """Add that someone else has changed the number of rows in Silver, or in its companion table of a `suffix`."""
    remedy: Remedy = "full_merge" if suffix else "rebuild"
    message = f"{recount}, so someone else has changed it. A rebuild makes it what Bronze gives. {_ACCEPT}"
    return notices.add(Notice(code=_EDITED + suffix, message=message, cleared_by=("confirm", remedy)))


def silver_was_edited(notices: Notices) -> bool:
    """Return whether someone else has added or removed rows of Silver since its last rebuild."""
    return notices.get(_EDITED) is not None


# Edits of the declaration


def with_unapplied_edits(notices: Notices, change: SchemaChange) -> Notices:
    """Add the edits of columns and rules that apply to new rows only."""
    if change.recast:
        columns = tuple(dict.fromkeys([*notices.subjects(_RECAST), *change.recast]))
        notices = notices.add(_unapplied_edit(_RECAST, f"The way to read {', '.join(columns)}", columns))
    for rule in change.edited_rules:
        notices = notices.add(_unapplied_edit(_EDITED_RULE + rule, f"The rule {rule}", (rule,)))
    return notices


def has_unapplied_edits(notices: Notices) -> bool:
    """Return whether Silver may have rows that were read or judged in another way than is declared."""
    return bool(_unapplied_edits(notices))


def _unapplied_edit(code: str, edited: str, subjects: tuple[str, ...]) -> Notice:
    message = (
        f"{edited} changed, and applies to new rows only. Use mode replay_rejects for the rejected rows, and rebuild "
        f"for all. {_ACCEPT}"
    )
    return Notice(code=code, message=message, cleared_by=("confirm", "rebuild"), subjects=subjects)


def _unapplied_edits(notices: Notices) -> list[str]:
    return [notice.code for notice in notices.notices if notice.code == _RECAST or notice.code.startswith(_EDITED_RULE)]


# What a merge reads


def after_reading(notices: Notices, scope: MergeScope, *, reloaded: bool) -> Notices:
    """Drop the notices that a merge of some scope ends. `reloaded` says that Bronze has read files again."""
    if scope.full:
        notices = notices.after("full_merge")
    if scope.rebuild:
        notices = notices.after("rebuild")
    if reloaded:
        notices = notices.after("reload")
    return notices


def with_lost_rows(notices: Notices, rows: int) -> Notices:
    """Add that rows left Bronze before they were merged."""
    message = (
        f"{rows} rows were deleted from Bronze before they were merged here. A backfill with "
        f"`confirm: true` loads again those whose files are still in the folder. {_ACCEPT}"
    )
    return notices.add(Notice(code=_LOST, message=message, cleared_by=("confirm", "reload")))


def with_unread_rows(notices: Notices, *, unread: int, withdrawn: int) -> Notices:
    """Note the rows that a full merge left `unread`, since Bronze lacks them, and how many of them are `withdrawn`."""
    if not unread:
        notices = notices.without(*_unapplied_edits(notices))
    if not withdrawn:
        return notices
    message = (
        f"{withdrawn} rows may come from the earlier reading of a file that has been read again. Bronze no "
        "longer has them to tell. Restore Bronze by a backfill with `confirm: true`; then a rebuild with "
        f"`confirm: true` removes those that are wrong. {_ACCEPT}"
    )
    return notices.add(Notice(code=_WITHDRAWN, message=message, cleared_by=("confirm", "full_merge")))


# Snapshots


def with_snapshot_parts(notices: Notices, warning: str | None) -> Notices:
    """Replace the verdict on whether the newest snapshots look like parts of one. `warning` is None if they do not."""
    notices = notices.without(_PARTS)
    if warning is None:
        return notices
    return notices.add(Notice(code=_PARTS, message=warning, cleared_by=("confirm",)))


def with_newest_snapshot(notices: Notices, *, purged: str | None, skips_changed: bool) -> Notices:
    """Note whether skipping a snapshot could not undo it, since Bronze has lost rows of the `purged` one before it."""
    if not purged:
        return notices.without(_SKIPPED)
    if not skips_changed:
        return notices
    message = (
        f"{purged} is now the newest snapshot, but Bronze has lost rows of it, so Silver may still hold what "
        "a skipped one brought. Deliver a good snapshot, or restore that one by a backfill with `confirm: "
        f"true`. {_ACCEPT}"
    )
    return notices.add(Notice(code=_SKIPPED, message=message, cleared_by=("confirm",)))
