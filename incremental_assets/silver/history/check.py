"""Counting what a merge adds to a history, and checking the history once it is written."""

from typing import NamedTuple

from incremental_assets.core import names
from incremental_assets.core.types import TIMESTAMP
from incremental_assets.engines import Warehouse
from incremental_assets.silver.history.layout import HISTORY
from incremental_assets.silver.history.revision import Revision
from incremental_assets.silver.history.timeline import SHOWN
from incremental_assets.silver.state import Signature
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, same_key

_NEW, _OLD, _UNTIL, _NEXT = "audit__new", "audit__old", "audit__until", "audit__next"


class Growth(NamedTuple):
    """The versions that a revision writes and takes out, and how many its keys gain."""

    written: int
    removed: int
    added: int
    late: int  # of those added: they start before the newest row that their key had


def count(db: Warehouse, revision: Revision) -> Growth:
    """Compare the versions of a revision with those that it replaces."""
    d, q, layout = db.dialect, db.dialect.quote, revision.layout
    shown = f"{revision.timeline} t WHERE {q(SHOWN)} = 1"
    if not revision.replaced:
        return Growth(written := db.count(shown), 0, written, 0)
    key, start = d.listed(layout.plan.key), q(names.VALID_FROM)
    new, old, until = map(q, (_NEW, _OLD, _UNTIL))
    seen = d.literal(revision.last_captured) if layout.folds and revision.last_captured else layout.seen("h")
    versions = (
        f"SELECT {key}, {start}, 0 AS {new}, 1 AS {old}, COALESCE({q(names.VALID_TO)}, {seen}) AS {until} "
        f"FROM ({revision.replaced}) h UNION ALL SELECT {key}, {start}, 1, 0, NULL FROM {shown}"
    )
    starts = (
        f"SELECT {key}, {start}, SUM({new}) AS {new}, SUM({old}) AS {old}, "
        f"MAX(MAX({d.ordered(until, layout.clock_type)})) OVER (PARTITION BY {key}) AS {until} "
        f"FROM ({versions}) v GROUP BY {key}, {start}"
    )
    early = flag(f"{old} = 0 AND {d.ordered(start, layout.clock_type)} < {until}")
    keys = f"SELECT SUM({new}) AS n, SUM({old}) AS o, SUM({early}) AS e FROM ({starts}) s GROUP BY {key}"
    sums = db.row(f"SELECT SUM(n), SUM(o), SUM(GREATEST(n - o, 0)), SUM(LEAST(GREATEST(n - o, 0), e)) FROM ({keys}) k")
    return Growth(*(int(number or 0) for number in sums))


def invalid_keys(db: Warehouse, silver: Table, built_from: Signature, revision: Revision | None = None) -> int:
    """How many keys have versions that overlap, or an open one that is not Silver's row. Of a `revision`, or of all."""
    d, q, types, columns = db.dialect, db.dialect.quote, built_from.types, built_from.identity.key
    key, history = d.listed(columns), d.companion(silver, HISTORY)
    clock = types.get(built_from.clock or "", TIMESTAMP)
    start, end, following = (d.ordered(q(name), clock) for name in (names.VALID_FROM, names.VALID_TO, _NEXT))
    among = f" WHERE ({key}) IN (SELECT {key} FROM {revision.keys})" if revision and revision.keys else ""
    intervals = (
        f"SELECT {d.listed([*columns, names.VALID_FROM, names.VALID_TO])}, "
        f"LEAD({start}) OVER (PARTITION BY {key} ORDER BY {start}) AS {q(_NEXT)} FROM {history} r{among}"
    )
    overlap = f"{end} <= {start} OR {end} > {following} OR ({end} IS NULL AND {following} IS NOT NULL)"
    # A revision has written its keys' open versions anew, and its own copy of them costs less to read.
    versions = f"{revision.timeline} v WHERE {q(SHOWN)} = 1 AND" if revision else f"{history} v WHERE"
    differs = " OR ".join(d.differs(f"h.{q(name)}", f"t.{q(name)}", type) for name, type in types.items())
    either = ", ".join(f"COALESCE(h.{q(name)}, t.{q(name)}) AS {q(name)}" for name in columns)
    return db.count(
        f"(SELECT {key} FROM ({intervals}) i WHERE {overlap} UNION "
        f"SELECT {either} FROM (SELECT * FROM {versions} {q(names.VALID_TO)} IS NULL) h "
        f"FULL JOIN (SELECT {d.listed(types)} FROM {silver} r{among}) t ON {same_key(d, columns, 'h', 't')} "
        f"WHERE h.{q(columns[0])} IS NULL OR {differs}) k"
    )
