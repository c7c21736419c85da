"""The notices of a database source: what its cursors may have got wrong. Each stands until it is settled."""

from collections.abc import Sequence

from incremental_assets.sources.database.state import DatabaseDetails, edited_settings
from incremental_assets.sources.database.strategy import Strategy
from incremental_assets.sources.database.versions import Versions
from incremental_assets.state.notices import Notice, Notices, Remedy

EDITED = "settings_edited"
UNFILLED = "columns_unfilled"
DROPPED = "columns_dropped"
MOVING = "cursor_moves"
RESPELLED = "key_respelled"

_OR_CONFIRM = "or run with `confirm: true` to go on"
_MESSAGES: dict[str, tuple[str, tuple[Remedy, ...]]] = {
    EDITED: (
        "Rows behind the watermark may be missing, because {} changed after they were read. "
        f"Run `reconcile` with `repair` to load them, {_OR_CONFIRM} without them.",
        ("catch_up",),
    ),
    UNFILLED: (
        "The source gained {}, with values in rows that were loaded before and are NULL here. "
        f"Run `reconcile` with `repair` to load them, {_OR_CONFIRM} without them.",
        ("catch_up",),
    ),
    DROPPED: (
        "The source no longer has {}. Silver keeps the values that it has, and takes NULL for each row that changes. "
        "Run with `confirm: true` if that is right.",
        ("confirm",),
    ),
    MOVING: (
        "The cursor {} moves each time it is read, as now() does, so no window reaches its rows. "
        "Use a column that stores when a row changed.",
        ("load",),
    ),
    RESPELLED: (
        "A key changed only in case. To the source that is the same key, but here its old spelling stays as a second "
        f"row. Set `reconcile.deletes` and run `reconcile` with `repair`, {_OR_CONFIRM} with both.",
        ("confirm",),
    ),
}


def notice(code: str, subjects: Sequence[str] = ()) -> Notice:
    """Return the notice of a code, about some settings or columns."""
    message, cleared_by = _MESSAGES[code]
    named = ", ".join(f"`{name}`" for name in subjects)
    return Notice(code=code, message=message.format(named), cleared_by=cleared_by, subjects=tuple(subjects))


def find(strategy: Strategy, versions: Versions, *, confirm: bool, thorough: bool = False) -> Notices:
    """Return the notices that still stand, and any new ones. If `thorough`, look also for what is costly to find."""
    extract = strategy.extract
    state = versions.table.state
    stood = versions.table.notices
    details = state.load(DatabaseDetails)
    # Where DDL commits, a failed run may have given Bronze a new column already.
    had = details.columns or versions.table.columns

    edited = []
    if state.watermark and extract.time_cursors:  # after an edit, any other strategy reads all the rows
        edited = sorted({*stood.subjects(EDITED), *edited_settings(extract, state)})

    unfilled = [name for name in stood.subjects(UNFILLED) if name in extract.columns]
    passed = strategy.passed_rows(state)
    if versions.table.columns and passed and not edited:  # what settles an edit fills the columns too
        for name, field in extract.columns.items():
            if name in had:
                continue
            # One that comes back is wrong also where it has no value, since Bronze has its former ones.
            if name in stood.subjects(DROPPED) or extract.has_any(f"{field.sql} IS NOT NULL AND {passed}"):
                unfilled.append(name)

    dropped = [name for name in versions.lost_columns if name in had or name in stood.subjects(DROPPED)]

    # Looking costs a query, so a source that has been seen to work is spared it.
    has_worked = state.row_count and details.columns and not edited and not stood.get(MOVING)
    moving = strategy.moving_cursors() if thorough or not has_worked else []

    found = {EDITED: edited, UNFILLED: unfilled, DROPPED: dropped, MOVING: moving}
    notices = Notices().add(*(notice(code, subjects) for code, subjects in found.items() if subjects))
    if stood.get(RESPELLED) and extract.settings.cursor:
        notices = notices.add(notice(RESPELLED))
    return notices.without(DROPPED) if confirm else notices
