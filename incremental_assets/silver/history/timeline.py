"""From a key's events to its versions, in one window query. A version is a run of events with equal values."""

from incremental_assets.core import names
from incremental_assets.core.types import TEXT
from incremental_assets.silver.columns import DELETE_HASH, INFERRED, IS_DELETE
from incremental_assets.silver.history.events import IS_TRUNCATED, SINCE, TIME, Events
from incremental_assets.silver.history.layout import SEEN
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.steps.snapshots import CAPTURED
from incremental_assets.sql.expressions import flag, select_list

SHOWN = "audit__shown"  # 1 for the newest event of a version
_PLACE = "audit__place"  # the event's number among those of its key
_COUNTS = "audit__counts"  # 0 if a later event has the same time
_STARTS = "audit__starts"  # 1 for the first event of a version, of those that count
_ENDS = "audit__ends"  # 1 for the last
_SPARE = "audit__spare"  # a flag that one step computes, for the next to filter by
_SO_FAR = "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"


def to_store(events: Events, rows: str) -> str:
    """Return a SELECT of the events in `rows` that are to be stored, with the columns of both tables."""
    layout = events.layout
    plan = layout.plan
    dialect = plan.dialect
    quote = dialect.quote
    counts = f"{quote(_COUNTS)} = 1"
    began = f"CASE WHEN {quote(_STARTS)} = 1 THEN COALESCE({quote(SINCE)}, {quote(SEEN)}) END"
    latest_start = f"MAX({dialect.ordered(began, layout.valid_from_type)})"
    columns = {
        names.VALID_FROM: f"{latest_start} OVER ({_window(plan, _COUNTS)} {_SO_FAR})",
        SHOWN: flag(f"{counts} AND {quote(_ENDS)} = 1 AND {quote(IS_DELETE)} = 0"),
    }
    if layout.folds:
        is_kept = f"{quote(SHOWN)} = 1 OR ({counts} AND {quote(_STARTS)} = 1 AND {quote(IS_DELETE)} = 1)"
    elif events.delivered:  # the next snapshot's copy of a row takes its place
        is_repeated = [f"LEAD({quote(name)}) OVER ({_window(plan)}) = {quote(name)}" for name in (names.ROW_HASH, TIME)]
        columns[_SPARE] = flag(" AND ".join(is_repeated))
        is_kept = f"{quote(_SPARE)} = 0"
    elif layout.valid_from_leads:
        is_kept = counts
    else:
        is_kept = "1 = 1"
    if IS_TRUNCATED in events.columns:
        is_kept += f" AND {quote(IS_TRUNCATED)} = 0"
    dated = f"SELECT b.*, {select_list(dialect, columns)} FROM ({_with_bounds(events, rows)}) b"

    stored = {name: quote(name) for name in (*layout.superseded, names.VALID_FROM, names.VALID_TO, SEEN, SHOWN)}
    if events.delivered:
        stored[names.INGESTED] = quote(CAPTURED)
    if not layout.folds:
        return f"SELECT {select_list(dialect, stored)} FROM ({dated}) v WHERE {is_kept}"
    for name in layout.origin:
        stored[name] = f"FIRST_VALUE({stored[name]}) OVER ({_window(plan, _COUNTS, names.VALID_FROM)})"
    folded = f"SELECT {select_list(dialect, stored)}, {flag(is_kept)} AS {quote(_SPARE)} FROM ({dated}) v"
    return f"SELECT {dialect.listed(stored)} FROM ({folded}) f WHERE {quote(_SPARE)} = 1"


def essential(events: Events, rows: str) -> str:
    """Return a SELECT of the origins of the events without which the versions could come out otherwise.

    The others are amid events with the same values, of a key whose `valid_from` never runs backwards.
    """
    plan = events.layout.plan
    dialect = plan.dialect
    quote = dialect.quote
    was_held_back = flag(f"{quote(SEEN)} <> {quote(TIME)}")
    reasons = [
        f"({quote(_COUNTS)} = 1 AND {quote(_STARTS)} + {quote(_ENDS)} > 0)",
        _neighbour_differs(plan, "LAG", _window(plan)),
        _neighbour_differs(plan, "LEAD", _window(plan)),
        f"MAX({was_held_back}) OVER (PARTITION BY {dialect.listed(plan.key)}) = 1",
    ]
    marked = (
        f"SELECT {dialect.listed(events.layout.origin)}, {flag(' OR '.join(reasons))} AS {quote(SHOWN)} "
        f"FROM ({_with_bounds(events, rows)}) b"
    )
    return f"SELECT * FROM ({marked}) k WHERE {quote(SHOWN)} = 1"


def _with_bounds(events: Events, rows: str) -> str:
    """Return the events, marked by whether they count, and by whether a version starts or ends with them."""
    layout = events.layout
    plan = layout.plan
    dialect = plan.dialect
    quote = dialect.quote
    window = f"PARTITION BY {dialect.listed(plan.key)} ORDER BY {events.order()}"
    if layout.falls_back_on_capture:
        rows = _with_capture_times(events, rows, window)
    time = dialect.ordered(quote(TIME), layout.valid_from_type)
    if layout.valid_from_leads:
        seen = time
    else:
        seen = dialect.cast(f"MAX({time}) OVER ({window} {_SO_FAR})", layout.valid_from_type)
    places = {
        _PLACE: f"ROW_NUMBER() OVER ({window})",
        names.ROW_HASH: event_hash(plan),
        SEEN: seen,
        # Of the events at one time only the last counts, so that no interval is empty.
        _COUNTS: f"CASE WHEN LEAD({time}) OVER ({window}) <= {seen} THEN 0 ELSE 1 END",
    }
    placed = f"SELECT m.*, {select_list(dialect, places)} FROM ({rows}) m"

    counting = _window(plan, _COUNTS)
    bounds = {
        _STARTS: flag(_neighbour_differs(plan, "LAG", counting)),
        _ENDS: flag(_neighbour_differs(plan, "LEAD", counting)),
        names.VALID_TO: f"LEAD({quote(SEEN)}) OVER ({counting})",
    }
    return f"SELECT p.*, {select_list(dialect, bounds)} FROM ({placed}) p"


def event_hash(plan: Plan) -> str:
    """Return SQL for the hash of the event `m`, which is the same for all deletes."""
    dialect = plan.dialect
    return f"CASE WHEN {dialect.quote(IS_DELETE)} = 1 THEN {dialect.literal(DELETE_HASH)} ELSE {plan.row_hash('m')} END"


def _with_capture_times(events: Events, rows: str, window: str) -> str:
    """Return the events, with the capture time for each change that `valid_from` cannot date.

    That is a change without a value in that column, and the return of a key with a value from before it was missed.
    """
    layout = events.layout
    dialect = layout.plan.dialect
    quote = dialect.quote
    time = quote(TIME)
    row_hash = event_hash(layout.plan)
    has_no_time = f"{quote(layout.valid_from)} IS NULL"
    is_missed = layout.is_missed(
        is_delete=quote(IS_DELETE), inferred=quote(INFERRED), valid_from=quote(layout.valid_from)
    )
    missed_at = f"CASE WHEN {is_missed} THEN {time} END"
    is_undated_change = f"{has_no_time} AND LAG({row_hash}) OVER ({window}) <> {row_hash}"
    returns_unchanged = f"{quote(IS_DELETE)} = 0 AND {time} <= LAG({missed_at}) OVER ({window})"
    columns = {name: quote(name) for name in events.columns}
    columns[TIME] = f"CASE WHEN ({is_undated_change}) OR ({returns_unchanged}) THEN {_captured(events)} ELSE {time} END"
    return f"SELECT {select_list(dialect, columns)} FROM ({rows}) m"


def _captured(events: Events) -> str:
    """Return SQL for an event's capture time, in the type of `valid_from`. Without one it keeps its time."""
    quote = events.layout.plan.dialect.quote
    captured = quote(CAPTURED if events.delivered else names.INGESTED)
    return f"COALESCE({events.layout.as_valid_from(captured)}, {quote(TIME)})"


def _window(plan: Plan, *within: str) -> str:
    """Return a window over the events of a key that agree in the columns `within`, in their order."""
    return f"PARTITION BY {plan.dialect.listed([*plan.key, *within])} ORDER BY {plan.dialect.quote(_PLACE)}"


def _neighbour_differs(plan: Plan, function: str, window: str) -> str:
    """Return the condition that an event's neighbour, by LAG or LEAD, has other values, or that it has none."""
    row_hash = plan.dialect.quote(names.ROW_HASH)
    return plan.dialect.differs(f"{function}({row_hash}) OVER ({window})", row_hash, TEXT)
