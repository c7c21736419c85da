"""Counting what a merge adds to a history, and checking the history once it is written."""

from typing import NamedTuple

from incremental_assets.core import names
from incremental_assets.engines import Warehouse
from incremental_assets.silver.history.layout import HISTORY
from incremental_assets.silver.history.revision import Revision
from incremental_assets.silver.history.timeline import SHOWN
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


def invalid_keys(db: Warehouse, revision: Revision, silver: str) -> int:
    """How many of the revised keys have versions that overlap, or an open one that is not their row in `silver`."""
    d, q, plan, type = db.dialect, db.dialect.quote, revision.layout.plan, revision.layout.clock_type
    key, first = d.listed(plan.key), q(plan.key[0])
    start, end, following = (d.ordered(q(name), type) for name in (names.VALID_FROM, names.VALID_TO, _NEXT))

    def revised(relation: object) -> str:
        among = f" WHERE ({key}) IN (SELECT {key} FROM {revision.keys})" if revision.keys else ""
        return f"{relation} r{among}"

    intervals = (
        f"SELECT {d.listed([*plan.key, names.VALID_FROM, names.VALID_TO])}, "
        f"LEAD({start}) OVER (PARTITION BY {key} ORDER BY {start}) AS {q(_NEXT)} FROM "
        f"{revised(d.beside(plan.table, HISTORY))}"
    )
    overlap = f"{end} <= {start} OR {end} > {following} OR ({end} IS NULL AND {following} IS NOT NULL)"
    open_versions = f"SELECT * FROM {revision.timeline} v WHERE {q(SHOWN)} = 1 AND {q(names.VALID_TO)} IS NULL"
    differs = " OR ".join(d.differs(f"h.{q(name)}", f"t.{q(name)}", type) for name, type in plan.schema.items())
    either = ", ".join(f"COALESCE(h.{q(name)}, t.{q(name)}) AS {q(name)}" for name in plan.key)
    return db.count(
        f"(SELECT {key} FROM ({intervals}) i WHERE {overlap} UNION "
        f"SELECT {either} FROM ({open_versions}) h FULL JOIN (SELECT * FROM {revised(f'({silver})')}) t "
        f"ON {same_key(d, plan.key, 'h', 't')} WHERE h.{first} IS NULL OR {differs}) k"
    )
