"""How the Silver table that exists must change to fit its declaration."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from incremental_assets.core.errors import ConfirmationNeeded, DeclarationError
from incremental_assets.core.types import Schema, Type
from incremental_assets.engines import Warehouse
from incremental_assets.silver import adoption
from incremental_assets.silver import state as memory
from incremental_assets.silver.columns import AUDIT_COLUMNS
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.scope import Reads
from incremental_assets.silver.state import Signature, SilverDetails
from incremental_assets.sql import ddl
from incremental_assets.sql.dialect import Field, Fields
from incremental_assets.sql.expressions import select_as, select_list

KEY_READING = "key reading"  # among the parts that are redefined: the same rows now give other keys


class Alteration(Enum):
    """What is done to the table itself."""

    CREATE = auto()
    ADOPT = auto()  # it exists, but we have no state for it
    IN_PLACE = auto()  # at most, columns are added or widened
    REPLACE = auto()  # it is made anew, with other columns
    REKEY = auto()  # the same under another key, so that old and new rows cannot be matched


@dataclass(frozen=True)
class Change:
    """The table as it stands, and what this run must do to it beyond merging new rows."""

    alteration: Alteration
    reads: Reads  # the least that must be read
    fields: Fields  # empty if there is no table yet
    before: Signature | None = None  # the declaration that built it
    added: tuple[str, ...] = ()  # columns that the old rows have no value for
    redefined: frozenset[str] = frozenset()  # the parts of its Definition that changed
    foreign: bool = False  # someone else defined its columns, in this run or an earlier one
    recast: tuple[str, ...] = ()  # columns that are read in another way from now on, and rules that were edited
    dropped: tuple[str, ...] = ()  # columns that go, in place

    @property
    def replaces(self) -> bool:
        """Whether the table is made anew."""
        return self.alteration in (Alteration.REPLACE, Alteration.REKEY)

    @property
    def rekeys(self) -> bool:
        """Whether every old row goes, and every new one is an insert."""
        return self.alteration is Alteration.REKEY

    @property
    def other_source(self) -> bool:
        """Whether the rows come from another table or query than before."""
        return bool(self.redefined & {"source", "sql"})

    @property
    def same_keys(self) -> bool:
        """Whether each of Bronze's rows has the key that it had."""
        return not (self.rekeys or self.other_source or KEY_READING in self.redefined)


@dataclass(frozen=True)
class Past:
    """What is known of the table's earlier runs. The questions cost a query, so they are asked only if need be."""

    details: SilverDetails
    ever_had_rows: Callable[[], bool]
    merged_any: Callable[[Sequence[str]], bool]  # of some snapshots, which are named as in `skip_snapshots`
    has_other_keys: Callable[[Signature, Signature], bool]  # than the rows would get, if read in the second way


def compare(db: Warehouse, plan: Plan, past: Past, *, key: str, rebuild: bool, confirm: bool) -> Change:
    """Compare the table of `key` with its declaration. Raises if only a rebuild can reconcile them."""
    fields, old, new = db.find(plan.table), past.details.signature, memory.signature(plan)
    if fields is None:
        return Change(Alteration.CREATE, Reads.ALL, {})
    if old is None:
        adoption.check_adoptable(db, plan, fields)
        return Change(Alteration.ADOPT, Reads.ALL, fields, foreign=plan.silver.adopt)

    types = {name: type for name, type in old.types.items() if name in fields}
    if past.details.adopted:
        types |= _adopted_columns(plan, fields, types)
    redefined = memory.redefined(plan, old.identity, new.identity)
    dropped = [name for name in types if name not in plan.schema]
    retyped = [name for name in plan.schema if name in types and not _widens(plan, name, types[name], fields[name])]
    recast = memory.recast(old, new)
    if set(recast) & set(plan.key) and not (redefined or retyped) and past.has_other_keys(old, new):
        redefined.append(KEY_READING)
    breaks = [
        *(_describe(part, old, new) for part in redefined),
        *(f"{name} changed from {types[name]} to {plan.schema[name]}, which is not wider" for name in retyped),
    ]
    # Dropping a column needs no row of Bronze, so it is open to a table that a rebuild would cut short.
    may_drop = bool(dropped and not breaks)
    in_place = may_drop and confirm and not rebuild
    breaks += [] if in_place else [f"{name} is no longer a column" for name in dropped]
    if breaks and not rebuild and past.ever_had_rows():
        raise DeclarationError(
            f"{plan.table.label} was built from another declaration: {'; '.join(breaks)}. Nothing was written. "
            f'Undo that, or rebuild it: `mode: rebuild` in the launchpad, or run(select="{key}", mode="rebuild").'
            + " Or drop the column, and keep every row, with `confirm: true`."
            * may_drop
        )

    alteration = Alteration.REPLACE if retyped or (dropped and not in_place) else Alteration.IN_PLACE
    if "key" in redefined or set(retyped) & set(plan.key):
        alteration = Alteration.REKEY
    theirs = [name for name in fields if name not in (*types, *plan.schema, *AUDIT_COLUMNS)]
    if alteration is not Alteration.IN_PLACE and theirs and not confirm:
        raise ConfirmationNeeded(
            f"This rebuild makes {plan.table.label} anew, which would drop its undeclared columns "
            f"({', '.join(theirs)}). Nothing was written. Copy them elsewhere first, and run with `confirm: true`."
        )
    added = tuple(name for name in plan.schema if name not in types)
    skips = sorted({*old.skipped} ^ {*new.skipped})
    again = added or any(getattr(old, part) != getattr(new, part) for part in ("columns", "hashed", "changes", "clock"))
    return Change(
        alteration,
        Reads.REBUILD if breaks else Reads.ALL if again or (skips and past.merged_any(skips)) else Reads.NEW,
        fields,
        before=old,
        added=added,
        redefined=frozenset(redefined),
        foreign=past.details.adopted and alteration is Alteration.IN_PLACE,
        recast=(*recast, *memory.edited_rules(old, new)),
        dropped=tuple(dropped) if in_place else (),
    )


def _adopted_columns(plan: Plan, fields: Fields, known: Schema) -> Schema:
    """The newly declared columns that an adopted table has already. What Bronze changes in them is an update."""
    taken = {name: type for name, type in plan.schema.items() if name in fields and name not in known}
    if reasons := adoption.misfits(plan.dialect, fields, taken):
        raise DeclarationError(
            f"{plan.table.label} has the new column already, and was not touched: {'; '.join(reasons)}. "
            "Change the table or the declaration so that they agree."
        )
    return taken


def _widens(plan: Plan, name: str, old: Type, field: Field) -> bool:
    """Whether a column can have its declared type in place, and lose no value."""
    d, new = plan.dialect, plan.schema[name]
    return new.holds(old) and (ddl.fits(d, field, new) or ddl.can_widen(d, field, new))


def _describe(part: str, old: Signature, new: Signature) -> str:
    if part == KEY_READING:
        return "the way to read the key changed, so that its rows would get other keys"
    if part == "timestamps":
        return "`ingest_timestamp` or `update_timestamp` of its source changed"
    values = f" from {getattr(old.identity, part)} to {getattr(new.identity, part)}"
    return f"`{part}` changed{'' if part == 'sql' else values}"


def current_rows(plan: Plan, change: Change) -> str | None:
    """A SELECT of Silver's rows with the declared columns, whether or not the table has them yet."""
    d, schema = plan.dialect, plan.stored
    if not change.fields:
        return None
    select = select_as(d, plan.table, change.fields, schema)
    if not change.foreign:
        return select
    # Under its collation a change of case could pass for none. The key keeps its own, and with it its index.
    texts = {n: d.uncollated(d.quote(n)) for n, type in schema.items() if type.kind == "text" and n not in plan.key}
    return f"SELECT {select_list(d, {name: d.quote(name) for name in schema} | texts)} FROM ({select}) a"
