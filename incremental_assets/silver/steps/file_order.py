"""Stopping a merge in which only modification times order a key's versions, and the files' names say the opposite.

Copying a folder gives its files new times, in any order. The manifest shows which files stand out of the order of their
names, and mostly there are none. Only then are rows looked at, for a key that the two orders give different versions.
Where the names give the capture time, the same holds among files of one time, which go by the order of their runs.

In the SQL, `f` is a suspect file, and `a` and `b` are the versions that have one place by time and by name.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from incremental_assets.bronze.manifest import Entry, Manifest
from incremental_assets.core import names
from incremental_assets.core.types import INTEGER, TEXT, TIMESTAMP, Schema
from incremental_assets.core.wording import count
from incremental_assets.silver.columns import RANK
from incremental_assets.silver.inputs import Input
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.state import SilverDetails
from incremental_assets.silver.steps import names_order, read
from incremental_assets.sources.loads import Extent
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import same_key, select_list
from incremental_assets.state.run import Run

_FAMILY = "audit__family"
_NAME_RANK = "audit__name_rank"
_IS_NEW = "audit__is_new"
_SUSPECTS: Schema = {
    names.SOURCE_FILE: TEXT,
    names.UPDATED: TIMESTAMP,
    _FAMILY: INTEGER,
    _NAME_RANK: INTEGER,
    _IS_NEW: INTEGER,
}
_GROUP = "audit__group"  # the best RANK among the versions of a key that only their files can order
_BY_TIME = "audit__by_time"  # 1 for the newest of those by modification time
_BY_NAME = "audit__by_name"
_OTHER_FILE = "audit__other_file"


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """A load of a file, or a snapshot."""

    path: str
    captured_at: datetime
    loaded_at: datetime
    is_dated_by_name: bool
    is_new: bool  # no merge has given it its place yet
    contents: frozenset[str]  # the hashes of its files


@dataclass(frozen=True, kw_only=True)
class Suspect:
    """A delivery whose time and name place it differently against another of its family. One of the two is new."""

    delivery: Delivery
    family: int
    name_rank: int


# The files


def find_deliveries(run: Run, plan: Plan, source: Input, *, may_tie: bool) -> list[Delivery]:
    """Return an input's deliveries in the merge's order, or none if their names could not contradict that.

    `may_tie` says that a file to merge may have the capture time of one that another run has loaded.
    """
    bronze = source.bronze
    files = bronze.source.bronze.files
    # A file that grows has the time of its last line, and rotation gives the oldest log the highest number.
    if files is None or files.growing:
        return []
    if files.captured_at and not may_tie:
        return []
    if plan.extent is Extent.FILE:  # no file bears on another
        return []
    _, unchanged_times = read.load_times(plan)
    if names.SOURCE_FILE not in plan.fields or names.INGESTED not in unchanged_times:
        return []

    preview = bronze.preview
    manifest = Manifest(run.store, bronze.table, blank=preview is not None and preview.replaces)
    entries = manifest.amended(preview.loads if preview else ())
    placed_until = _placed_until(run, plan, source)
    is_dated_by_name = bool(files.captured_at)

    def delivery(path: str, parts: Sequence[Entry]) -> Delivery:
        loaded_at = min(part.loaded_at for part in parts)
        return Delivery(
            path=path,
            captured_at=min(part.captured_at for part in parts),
            loaded_at=loaded_at,
            is_dated_by_name=is_dated_by_name,
            is_new=placed_until is None or loaded_at > placed_until,
            contents=frozenset(part.sha256 for part in parts),
        )

    if plan.extent is Extent.TABLE:
        by_load = {entry.load: entry for entry in entries}
        deliveries = [
            delivery(snapshot.path, [by_load[part] for part in snapshot.parts])
            for snapshot in bronze.source.snapshots(run.store, bronze.table, preview, extent=Extent.TABLE)
            if not snapshot.is_among(plan.silver.skip_snapshots)
        ]
    else:
        deliveries = [delivery(entry.path, [entry]) for entry in entries]
    return sorted(deliveries, key=lambda each: (each.captured_at, each.loaded_at, each.path))


def _placed_until(run: Run, plan: Plan, source: Input) -> datetime | None:
    """Return the time up to which an input's loads were merged under the present key and order, and so have passed."""
    details = run.state.load(SilverDetails)
    if details.signature is None:
        return None
    built_with = details.signature.identity
    if tuple(built_with.key) != plan.key or tuple(built_with.order_by) != plan.silver.order_by:
        return None
    identity = plan.dialect.identity(source.bronze.table)
    return details.position(identity, watermark=run.state.watermark, several=plan.several).watermark


def find_suspects(deliveries: Sequence[Delivery]) -> list[Suspect]:
    """Return the suspects among some deliveries, which are in the merge's order."""
    # A file that is rewritten or appended to under its own name has a time that means what it says.
    first_loads: dict[str, Delivery] = {}
    for delivery in deliveries:
        first_loads.setdefault(delivery.path, delivery)
    files = list(first_loads.values())

    suspects = []
    for family, ranks in enumerate(_families(files)):
        after_higher = _lower_than_earlier(files, ranks)
        before_lower = _lower_than_earlier(files, {index: -ranks[index] for index in reversed(list(ranks))})
        for index in sorted(after_higher | before_lower):
            suspects.append(Suspect(delivery=files[index], family=family, name_rank=ranks[index]))
    return suspects


def _families(files: Sequence[Delivery]) -> Iterator[dict[int, int]]:
    """Yield the ranks of each family's names, by index. A time that is read from a name leaves only ties in doubt."""
    rivals = defaultdict(list)
    for index, file in enumerate(files):
        rivals[file.captured_at if file.is_dated_by_name else None].append(index)
    for indexes in rivals.values():
        if len(indexes) > 1 and any(files[index].is_new for index in indexes):
            for ranks in names_order.families([files[index].path for index in indexes]):
                yield {indexes[position]: rank for position, rank in ranks.items()}


def _lower_than_earlier(files: Sequence[Delivery], ranks: Mapping[int, int]) -> set[int]:
    """Return the indexes of the files that follow one of a higher rank in `ranks`, where either of the two is new."""
    found = set()
    highest = -math.inf
    highest_new = -math.inf
    for index, rank in ranks.items():
        is_new = files[index].is_new
        if rank < (highest if is_new else highest_new):
            found.add(index)
        highest = max(highest, rank)
        if is_new:
            highest_new = max(highest_new, rank)
    return found


# Their versions


def check_snapshots(run: Run, plan: Plan, suspects: Sequence[Suspect], *, newest: Delivery) -> None:
    """Stop if the names put another snapshot last than the `newest`, or with history, anywhere."""
    for family in {suspect.family for suspect in suspects}:
        by_time = [suspect for suspect in suspects if suspect.family == family]
        by_name = sorted(by_time, key=lambda suspect: suspect.name_rank)
        for timed, named in reversed(list(zip(by_time, by_name, strict=True))):
            matters = plan.silver.history or timed.delivery == newest
            if matters and timed.delivery.contents != named.delivery.contents:
                paths = (timed.delivery.path, named.delivery.path)
                at_stake = "which snapshot is the later"
                _stop(run, plan, paths, at_stake=at_stake, size=len(suspects), is_tie=newest.is_dated_by_name)
                return


def check_versions(run: Run, plan: Plan, suspects: Sequence[Suspect], *, staged: Table) -> None:
    """Stop if the names give any key other versions. `staged` has the suspects' rows, and all that came later."""
    db = run.db
    dialect = db.dialect
    quote = dialect.quote
    places = db.work("places", _places(plan, staged, _stage_suspects(run, suspects)))

    # Without history, only a key's newest version shows.
    shows = "1 = 1" if plan.silver.history else f"a.{quote(RANK)} = 1"
    path = quote(names.SOURCE_FILE)
    row_hash = quote(names.ROW_HASH)
    contested = db.work(
        "contested",
        f"SELECT {dialect.listed([*plan.key, RANK, names.SOURCE_FILE], 'a')}, b.{path} AS {quote(_OTHER_FILE)} "
        f"FROM {places} a JOIN {places} b ON {same_key(dialect, [*plan.key, _GROUP], left='a', right='b')} "
        f"AND a.{quote(_BY_TIME)} = b.{quote(_BY_NAME)} "
        f"WHERE a.{quote(_IS_NEW)} = 1 AND {shows} AND a.{row_hash} <> b.{row_hash}",
    )
    keys = db.count(f"(SELECT DISTINCT {dialect.listed(plan.key)} FROM {contested}) k")
    if keys:
        pair = dialect.listed([names.SOURCE_FILE, _OTHER_FILE])
        paths = db.row(dialect.limit(f"SELECT {pair} FROM {contested} ORDER BY {quote(RANK)}, {pair}", 1))
        at_stake = f"which version is the later for {count(keys, 'key')}"
        _stop(run, plan, paths, at_stake=at_stake, size=keys, is_tie=suspects[0].delivery.is_dated_by_name)


def check_scopes(run: Run, plan: Plan, suspects: Sequence[Suspect], *, rows: str) -> None:
    """Stop if the names give a value of `replace_by` to another file. A SELECT of `rows` has those of the suspects."""
    db = run.db
    dialect = db.dialect
    quote = dialect.quote
    scope = plan.snapshot_scope
    origin = [names.INGESTED, names.UPDATED, names.SOURCE_FILE]
    typed, _ = casts.apply(
        dialect,
        f"({rows})",
        kept=[quote(name) for name in origin],
        casts=plan.values_to_cast(scope),
        inputs=plan.raw_identifiers,
    )
    tied = f"PARTITION BY {dialect.listed(scope, 'm')}, f.{quote(_FAMILY)}"
    by_time = ", ".join(f"{dialect.ordered(f'm.{quote(name)}', plan.delivered[name])} DESC" for name in origin)
    columns = {name: f"m.{quote(name)}" for name in (*scope, names.SOURCE_FILE)}
    columns |= {
        _FAMILY: f"f.{quote(_FAMILY)}",
        _IS_NEW: f"MAX(f.{quote(_IS_NEW)}) OVER ({tied})",
        _BY_TIME: f"ROW_NUMBER() OVER ({tied} ORDER BY {by_time})",
        _BY_NAME: f"ROW_NUMBER() OVER ({tied} ORDER BY f.{quote(_NAME_RANK)} DESC, {by_time})",
    }
    held = db.work("holders", f"SELECT {dialect.listed([*scope, *origin])} FROM {typed} c")
    on = same_key(dialect, [names.SOURCE_FILE, names.UPDATED], left="f", right="m")
    places = db.work(
        "places",
        f"SELECT {select_list(dialect, columns)} FROM (SELECT DISTINCT * FROM {held}) m "
        f"JOIN {_stage_suspects(run, suspects)} f ON {on}",
    )
    shows = "1 = 1" if plan.silver.history else f"a.{quote(_BY_TIME)} = 1"
    path = quote(names.SOURCE_FILE)
    contested = db.rows(
        f"SELECT DISTINCT a.{path}, b.{path} FROM {places} a "
        f"JOIN {places} b ON {same_key(dialect, [*scope, _FAMILY], left='a', right='b')} "
        f"AND a.{quote(_BY_TIME)} = b.{quote(_BY_NAME)} "
        f"WHERE a.{quote(_IS_NEW)} = 1 AND {shows} AND a.{path} <> b.{path}"
    )
    if contested:
        paths = min(map(tuple, contested))
        is_tie = suspects[0].delivery.is_dated_by_name
        _stop(run, plan, paths, at_stake="which replaces the other", size=len(contested), is_tie=is_tie)


def _stage_suspects(run: Run, suspects: Sequence[Suspect]) -> str:
    files = []
    for suspect in suspects:
        delivery = suspect.delivery
        is_new = 1 if delivery.is_new else 0
        files.append((delivery.path, delivery.loaded_at, suspect.family, suspect.name_rank, is_new))
    return run.db.stage_rows("suspects", _SUSPECTS, files)


def _places(plan: Plan, staged: Table, suspects: str) -> str:
    """Return a SELECT of the suspects' rows, each with its place in both orders among the rows that tie with it."""
    dialect = plan.dialect
    quote = dialect.quote
    rank = f"m.{quote(RANK)}"
    tied = f"PARTITION BY {dialect.listed([*plan.key, *plan.silver.order_by], 'm')}, f.{quote(_FAMILY)}"
    columns = {name: f"m.{quote(name)}" for name in (*plan.key, RANK, names.SOURCE_FILE)}
    columns |= {
        names.ROW_HASH: plan.version_hash("m"),
        _GROUP: f"MIN({rank}) OVER ({tied})",
        _IS_NEW: f"MAX(f.{quote(_IS_NEW)}) OVER ({tied})",
        _BY_TIME: f"ROW_NUMBER() OVER ({tied} ORDER BY {rank})",
        _BY_NAME: f"ROW_NUMBER() OVER ({tied} ORDER BY f.{quote(_NAME_RANK)} DESC, {rank})",
    }
    on = same_key(dialect, [names.SOURCE_FILE, names.UPDATED], left="f", right="m")
    return f"SELECT {select_list(dialect, columns)} FROM {staged} m JOIN {suspects} f ON {on} WHERE {rank} IS NOT NULL"


def _stop(run: Run, plan: Plan, paths: Sequence[str], *, at_stake: str, size: int, is_tie: bool) -> None:
    pair = " and ".join(sorted(set(paths)))
    if is_tie:
        cause = f"Files such as {pair} have one capture time, and came in another order than their names"
        remedy = "Deliver the later one again under a higher number"
        if_right = "the one that came last is right"
    else:
        cause = f"The modification times of files such as {pair} give another order than their names, as after a copy"
        remedy = "Set `captured_at` in `files`, which reads the time from the names"
        if_right = "the modification times are right"
    if not plan.from_snapshots:
        remedy += ", or name a column that orders the versions in `order_by`"
    run.stop(
        f"order of files: {pair}",
        f"{cause}, and nothing else says {at_stake}. Nothing was written to {plan.table.label}. {remedy}. "
        f"If {if_right}, run with `confirm: true`.",
        size=size,
    )
