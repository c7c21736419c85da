"""From a key's events to its versions, in one window query."""

from incremental_assets.core import names
from incremental_assets.core.types import TEXT
from incremental_assets.silver.columns import DELETE_HASH, IS_DELETE
from incremental_assets.silver.history.events import SINCE, TIME, Events
from incremental_assets.silver.history.layout import SEEN
from incremental_assets.silver.steps.snapshots import CAPTURED
from incremental_assets.sql.expressions import flag, select_list

SHOWN = "audit__shown"  # 1 for the newest event of a version
_PLACE, _COUNTS, _STARTS, _ENDS = "audit__place", "audit__counts", "audit__starts", "audit__ends"
_SO_FAR = "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"


def to_store(events: Events, rows: str) -> str:
    """A SELECT of those of the events in `rows` that are to be stored, with the columns of both tables."""
    layout, d, q = events.layout, events.layout.plan.dialect, events.layout.plan.dialect.quote
    window = _window(events, _COUNTS)
    began = d.ordered(f"CASE WHEN {q(_STARTS)} = 1 THEN COALESCE({q(SINCE)}, {q(SEEN)}) END", layout.clock_type)
    shown = f"{q(_COUNTS)} = 1 AND {q(_ENDS)} = 1 AND {q(IS_DELETE)} = 0"
    columns = {names.VALID_FROM: f"MAX({began}) OVER ({window} {_SO_FAR})", SHOWN: flag(shown)}
    kept, spare = f"{q(_COUNTS)} = 1" if layout.clock_leads else "1 = 1", "audit__spare"
    if layout.folds:
        kept = f"{q(SHOWN)} = 1 OR ({q(_COUNTS)} = 1 AND {q(_STARTS)} = 1 AND {q(IS_DELETE)} = 1)"
    elif events.snapshots:  # the next snapshot's copy of a row takes its place
        columns[spare] = flag(
            " AND ".join(f"LEAD({q(n)}) OVER ({_window(events)}) = {q(n)}" for n in (names.ROW_HASH, TIME))
        )
        kept = f"{q(spare)} = 0"
    dated = f"SELECT b.*, {select_list(d, columns)} FROM ({_bounded(events, rows)}) b"

    stored = {name: q(name) for name in (*layout.superseded, names.VALID_FROM, names.VALID_TO, SEEN, SHOWN)}
    if events.snapshots:
        stored[names.INGESTED] = q(CAPTURED)
    if not layout.folds:
        return f"SELECT {select_list(d, stored)} FROM ({dated}) v WHERE {kept}"
    version = _window(events, _COUNTS, names.VALID_FROM)
    stored |= {name: f"FIRST_VALUE({stored[name]}) OVER ({version})" for name in layout.origin}
    folded = f"SELECT {select_list(d, stored)}, {flag(kept)} AS {q(spare)} FROM ({dated}) v"
    return f"SELECT {d.listed(stored)} FROM ({folded}) f WHERE {q(spare)} = 1"


def essential(events: Events, rows: str) -> str:
    """A SELECT of the origins of the events without which the versions could come out otherwise.

    The others are amid events with the same values, of a key whose clock never runs backwards.
    """
    layout, d, q = events.layout, events.layout.plan.dialect, events.layout.plan.dialect.quote
    backwards = f"MAX({flag(f'{q(SEEN)} <> {q(TIME)}')}) OVER (PARTITION BY {d.listed(layout.plan.key)}) = 1"
    edges = [_differs(events, function, _window(events)) for function in ("LAG", "LEAD")]
    needed = " OR ".join([f"({q(_COUNTS)} = 1 AND {q(_STARTS)} + {q(_ENDS)} > 0)", *edges, backwards])
    marked = f"SELECT {d.listed(layout.origin)}, {flag(needed)} AS {q(SHOWN)} FROM ({_bounded(events, rows)}) b"
    return f"SELECT * FROM ({marked}) k WHERE {q(SHOWN)} = 1"


def _bounded(events: Events, rows: str) -> str:
    """The events, marked by whether they count, and by whether a run of equal values starts or ends with them."""
    layout, d, q = events.layout, events.layout.plan.dialect, events.layout.plan.dialect.quote
    window = f"PARTITION BY {d.listed(layout.plan.key)} ORDER BY {events.order()}"
    time = d.ordered(q(TIME), layout.clock_type)
    seen = time if layout.clock_leads else d.cast(f"MAX({time}) OVER ({window} {_SO_FAR})", layout.clock_type)
    row_hash = f"CASE WHEN {q(IS_DELETE)} = 1 THEN {d.literal(DELETE_HASH)} ELSE {layout.plan.row_hash('m')} END"
    placed = {
        _PLACE: f"ROW_NUMBER() OVER ({window})",
        names.ROW_HASH: row_hash,
        SEEN: seen,
        # Of the events at one time only the last counts, so that no interval is empty.
        _COUNTS: f"CASE WHEN LEAD({time}) OVER ({window}) <= {seen} THEN 0 ELSE 1 END",
    }
    counting = _window(events, _COUNTS)
    bounds = {
        _STARTS: flag(_differs(events, "LAG", counting)),
        _ENDS: flag(_differs(events, "LEAD", counting)),
        names.VALID_TO: f"LEAD({q(SEEN)}) OVER ({counting})",
    }
    return f"SELECT p.*, {select_list(d, bounds)} FROM (SELECT m.*, {select_list(d, placed)} FROM ({rows}) m) p"


def _window(events: Events, *within: str) -> str:
    plan = events.layout.plan
    return f"PARTITION BY {plan.dialect.listed([*plan.key, *within])} ORDER BY {plan.dialect.quote(_PLACE)}"


def _differs(events: Events, function: str, window: str) -> str:
    """The condition that an event's neighbour has other values, or that it has none."""
    d = events.layout.plan.dialect
    return d.differs(f"{function}({d.quote(names.ROW_HASH)}) OVER ({window})", d.quote(names.ROW_HASH), TEXT)
