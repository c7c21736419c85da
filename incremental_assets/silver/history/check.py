"""Counting what a merge adds to a history, and checking the history once it is written."""

from datetime import datetime
from typing import NamedTuple

from incremental_assets.core import names
from incremental_assets.core.types import TIMESTAMP
from incremental_assets.engines import Warehouse
from incremental_assets.silver.history.events import IS_STAGED
from incremental_assets.silver.history.layout import HISTORY
from incremental_assets.silver.history.revision import Revision
from incremental_assets.silver.history.timeline import SHOWN, event_hash
from incremental_assets.silver.state import Signature
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, same_key

_NEW = "audit__new"
_OLD = "audit__old"
_UNTIL = "audit__until"
_NEXT = "audit__next"
_GAP = "audit__gap"


class VersionCounts(NamedTuple):
    """The versions that a revision writes and takes out, and how many its keys gain."""

    written: int
    removed: int
    added: int
    late: int  # the added versions that start before the newest row that their key had


def count_versions(db: Warehouse, revision: Revision) -> VersionCounts:
    """Compare the versions of a revision with those that it replaces."""
    dialect = db.dialect
    quote = dialect.quote
    layout = revision.layout
    shown = f"{revision.timeline} t WHERE {quote(SHOWN)} = 1"
    if not revision.replaced:
        written = db.count(shown)
        return VersionCounts(written=written, removed=0, added=written, late=0)

    key = dialect.listed(layout.plan.key)
    start = quote(names.VALID_FROM)
    new = quote(_NEW)
    old = quote(_OLD)
    until = quote(_UNTIL)
    seen = dialect.literal(revision.last_captured) if layout.folds and revision.last_captured else layout.seen("h")
    versions = (
        f"SELECT {key}, {start}, 0 AS {new}, 1 AS {old}, COALESCE({quote(names.VALID_TO)}, {seen}) AS {until} "
        f"FROM ({revision.replaced}) h UNION ALL SELECT {key}, {start}, 1, 0, NULL FROM {shown}"
    )
    starts = (
        f"SELECT {key}, {start}, SUM({new}) AS {new}, SUM({old}) AS {old}, "
        f"MAX(MAX({dialect.ordered(until, layout.valid_from_type)})) OVER (PARTITION BY {key}) AS {until} "
        f"FROM ({versions}) v GROUP BY {key}, {start}"
    )
    early = flag(f"{old} = 0 AND {dialect.ordered(start, layout.valid_from_type)} < {until}")
    keys = f"SELECT SUM({new}) AS n, SUM({old}) AS o, SUM({early}) AS e FROM ({starts}) s GROUP BY {key}"
    sums = db.row(f"SELECT SUM(n), SUM(o), SUM(GREATEST(n - o, 0)), SUM(LEAST(GREATEST(n - o, 0), e)) FROM ({keys}) k")
    return VersionCounts(*(int(number or 0) for number in sums))


def count_rows_amid_purged(
    db: Warehouse, revision: Revision, *, merged_until: datetime | None, purged_until: datetime
) -> int:
    """Return how many new rows come between two old ones of equal values, where a purge may have taken more of those.

    A row is new if it was loaded after `merged_until`, or without that time if the merge has staged it.
    """
    plan = revision.layout.plan
    dialect = db.dialect
    quote = dialect.quote
    key = dialect.listed(plan.key)
    loaded = quote(names.UPDATED)
    row_hash = quote(names.ROW_HASH)
    old = quote(_OLD)
    gap = quote(_GAP)  # the number of old rows up to this one
    is_old = flag(f"{loaded} <= {dialect.literal(merged_until)}" if merged_until else f"{quote(IS_STAGED)} = 0")
    window = f"PARTITION BY {key} ORDER BY {revision.events.order()} ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"
    placed = db.work(
        "placed",
        f"SELECT {key}, {loaded}, {event_hash(plan)} AS {row_hash}, {is_old} AS {old}, "
        f"SUM({is_old}) OVER ({window}) AS {gap} FROM ({revision.rows}) m",
    )
    gaps = (
        f"SELECT p.*, LEAD({row_hash}) OVER (PARTITION BY {key} ORDER BY {gap}) AS {quote(_NEXT)} "
        f"FROM {placed} p WHERE {old} = 1"
    )
    return db.count(
        f"{placed} n JOIN ({gaps}) g ON {same_key(dialect, [*plan.key, _GAP], left='g', right='n')} "
        f"WHERE n.{old} = 0 AND g.{loaded} <= {dialect.literal(purged_until)} "
        f"AND g.{quote(_NEXT)} = g.{row_hash} AND n.{row_hash} <> g.{row_hash}"
    )


def count_invalid_keys(db: Warehouse, silver: Table, built_from: Signature, *, revision: Revision | None = None) -> int:
    """Return how many keys have versions that overlap, or an open one that is not Silver's row.

    Only the keys of a `revision` are looked at, if one is given.
    """
    dialect = db.dialect
    quote = dialect.quote
    types = built_from.types
    key_columns = built_from.identity.key
    key = dialect.listed(key_columns)
    history = dialect.companion(silver, HISTORY)
    among = f" WHERE ({key}) IN (SELECT {key} FROM {revision.keys})" if revision and revision.keys else ""

    time_type = types.get(built_from.clock or "", TIMESTAMP)
    start = dialect.ordered(quote(names.VALID_FROM), time_type)
    end = dialect.ordered(quote(names.VALID_TO), time_type)
    next_start = dialect.ordered(quote(_NEXT), time_type)
    intervals = (
        f"SELECT {dialect.listed([*key_columns, names.VALID_FROM, names.VALID_TO])}, "
        f"LEAD({start}) OVER (PARTITION BY {key} ORDER BY {start}) AS {quote(_NEXT)} FROM {history} r{among}"
    )
    overlaps = f"{end} <= {start} OR {end} > {next_start} OR ({end} IS NULL AND {next_start} IS NOT NULL)"
    overlapping = f"SELECT {key} FROM ({intervals}) i WHERE {overlaps}"

    is_open = f"{quote(names.VALID_TO)} IS NULL"
    if revision:  # it has written its keys' open versions anew, and its own copy of them costs less to read
        open_versions = f"SELECT * FROM {revision.timeline} v WHERE {quote(SHOWN)} = 1 AND {is_open}"
    else:
        open_versions = f"SELECT * FROM {history} v WHERE {is_open}"
    silver_rows = f"SELECT {dialect.listed(types)} FROM {silver} r{among}"
    differs = " OR ".join(dialect.differs(f"h.{quote(name)}", f"t.{quote(name)}", types[name]) for name in types)
    either_key = ", ".join(f"COALESCE(h.{quote(name)}, t.{quote(name)}) AS {quote(name)}" for name in key_columns)
    disagreeing = (
        f"SELECT {either_key} FROM ({open_versions}) h "
        f"FULL JOIN ({silver_rows}) t ON {same_key(dialect, key_columns, left='h', right='t')} "
        f"WHERE h.{quote(key_columns[0])} IS NULL OR {differs}"
    )
    return db.count(f"({overlapping} UNION {disagreeing}) k")
