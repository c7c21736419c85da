"""Schema evolution: how the Silver table that exists must change to fit its declaration.

`compare` holds the signature that built the table against the present one. An edit applies to the whole table at
once: all of Bronze is merged again, or the table is rebuilt from it. A table that someone else made can be adopted.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import Schema, Type
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import AUDIT_COLUMNS, OWN_COLUMNS, RECORD_ORIGIN, TIMESTAMPS
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.scope import Reads
from incremental_assets.silver.state import Definition, Signature, SilverDetails
from incremental_assets.sql import casts, ddl
from incremental_assets.sql.dialect import Dialect, Field, Fields
from incremental_assets.sql.expressions import any_null, flag, same_key, select_as, select_list
from incremental_assets.state.run import Run

KEY_READING = "key reading"  # among the parts that are redefined: the same rows give other keys than they did


class Alteration(Enum):
    """What is done to the table itself."""

    CREATE = auto()
    ADOPT = auto()  # the table exists, but we have no state for it
    IN_PLACE = auto()  # at most, columns are added, widened or dropped
    REPLACE = auto()  # the table is made anew, with other columns
    REKEY = auto()  # the table is made anew under another key, so that old and new rows cannot be matched


@dataclass(frozen=True, kw_only=True)
class SchemaChange:
    """The table as it stands, and what this run must do to it beyond merging new rows."""

    alteration: Alteration
    reads: Reads  # the least that must be read
    fields: Fields  # empty if there is no table yet
    before: Signature | None = None  # the declaration that built the table
    adopted: bool = False  # someone else defined its columns, as this run or an earlier one has found
    redefined: frozenset[str] = frozenset()  # the parts of its Definition that changed
    added: tuple[str, ...] = ()  # columns that the old rows have no value for
    dropped: tuple[str, ...] = ()  # columns that go, in place
    recast: tuple[str, ...] = ()  # columns that are read in another way than they were
    edited_rules: tuple[str, ...] = ()  # rules that were added, changed or removed
    edits: tuple[str, ...] = ()  # in words, the edits that can be applied to a row only if Bronze still has it

    @property
    def replaces(self) -> bool:
        """Whether the table is made anew."""
        return self.alteration in (Alteration.REPLACE, Alteration.REKEY)

    @property
    def rekeys(self) -> bool:
        """Whether every old row goes, and every new one is an insert."""
        return self.alteration is Alteration.REKEY

    @property
    def reshapes(self) -> bool:
        """Whether a reader of the table sees other columns than before."""
        return bool(self.added or self.dropped or self.replaces)

    @property
    def same_keys(self) -> bool:
        """Whether each of Bronze's rows has the key that it had."""
        return not self.rekeys and self.redefined.isdisjoint({"source", "sql", "unnest", KEY_READING})


def compare(run: Run, plan: Plan, details: SilverDetails, *, new: Signature) -> SchemaChange:
    """Compare the table with the `new` signature. Stops if the change would drop someone else's columns."""
    fields = run.db.find(plan.table)
    old = details.signature
    if fields is None:
        return SchemaChange(alteration=Alteration.CREATE, reads=Reads.ALL, fields={})
    if old is None:
        _check_adoptable(run.db, plan, fields)
        return SchemaChange(alteration=Alteration.ADOPT, reads=Reads.ALL, fields=fields, adopted=plan.silver.adopt)

    old_types = {name: old_type for name, old_type in old.types.items() if name in fields}
    if details.adopted:
        old_types |= _newly_adopted_columns(plan, fields, old_types)
    added = [name for name in plan.shown if name not in old_types]
    dropped = [name for name in old_types if name not in plan.shown]
    retyped = [
        name
        for name, new_type in plan.shown.items()
        if name in old_types
        and not (new_type.holds(old_types[name]) and can_take(plan.dialect, fields[name], new_type))
    ]
    recast = list(dict.fromkeys([*_recast_columns(old, new), *_read_from(plan, new.retyped_in_bronze(old))]))
    redefined = _redefined_parts(old.identity, new.identity)
    key_is_recast = not set(recast).isdisjoint(plan.key)
    if key_is_recast and not redefined and not retyped and _gives_other_keys(run.db, plan, old=old, new=new):
        redefined.append(KEY_READING)

    breaks = [_describe_redefinition(part, old.identity, new.identity) for part in redefined]
    breaks += [f"{name} changed from {old_types[name]} to {plan.schema[name]}, which is not wider" for name in retyped]

    if not {"key", "record_fields"}.isdisjoint(redefined) or not set(retyped).isdisjoint(plan.key):
        alteration = Alteration.REKEY
    elif retyped:
        alteration = Alteration.REPLACE
    else:
        alteration = Alteration.IN_PLACE
    foreign_columns = list(dropped) if details.adopted else []
    if alteration is not Alteration.IN_PLACE:
        foreign_columns += [name for name in fields if name not in (*old_types, *plan.schema, *AUDIT_COLUMNS)]
    if foreign_columns:
        _stop_at_foreign_columns(run, foreign_columns)

    edited_rules = [name for name in old.rules | new.rules if old.rules.get(name) != new.rules.get(name)]
    edits = [*breaks, *_describe_edits(old, new, added=added, recast=recast, edited_rules=edited_rules)]
    if breaks:
        reads = Reads.REBUILD
    elif edits or added or _bears_on_old_rows(run, plan, old=old, new=new):
        reads = Reads.ALL
    else:
        reads = Reads.NEW
    return SchemaChange(
        alteration=alteration,
        reads=reads,
        fields=fields,
        before=old,
        adopted=details.adopted and alteration is Alteration.IN_PLACE,
        redefined=frozenset(redefined),
        added=tuple(added),
        dropped=tuple(dropped) if alteration is Alteration.IN_PLACE else (),
        recast=tuple(recast),
        edited_rules=tuple(edited_rules),
        edits=tuple(edits),
    )


def can_take(dialect: Dialect, field: Field, column_type: Type) -> bool:
    """Return whether a column takes values of a type, as it is or once it is widened in place."""
    return ddl.fits(dialect, field, column_type) or ddl.can_widen(dialect, field, column_type)


def current_rows(plan: Plan, change: SchemaChange) -> str | None:
    """Return a SELECT of Silver's rows with the declared columns, whether or not the table has them yet."""
    dialect = plan.dialect
    if not change.fields:
        return None
    schema = plan.schema | AUDIT_COLUMNS
    select = select_as(dialect, plan.table, fields=change.fields, schema=schema)
    if not change.adopted:
        return select
    columns = {}
    for name, column_type in schema.items():
        columns[name] = dialect.quote(name)
        # Under its collation a change of case could pass for none. The key keeps its own, and with it its index.
        if column_type.kind == "text" and name not in plan.key:
            columns[name] = dialect.uncollated(columns[name])
    return f"SELECT {select_list(dialect, columns)} FROM ({select}) a"


# What an edit of the declaration has changed


def _redefined_parts(old: Definition, new: Definition) -> list[str]:
    """Return the names of the parts of the definition that have changed. One more source changes none."""
    changed = [part for part, value in new if value != getattr(old, part)]
    if "source" in changed and set(old.source.split(", ")) <= set(new.source.split(", ")):
        changed.remove("source")
    in_both = old.timestamps.keys() & new.timestamps.keys()
    if "timestamps" in changed and all(old.timestamps[bronze] == new.timestamps[bronze] for bronze in in_both):
        changed.remove("timestamps")
    return changed


def _recast_columns(old: Signature, new: Signature) -> list[str]:
    """Return the columns that are read in another way than they were."""
    recast = []
    for name, column_type in new.types.items():
        if name not in old.casts:
            continue
        declared_in_both = name in old.source_columns and name in new.source_columns
        other_fields = declared_in_both and old.source_columns[name] != new.source_columns[name]
        can_be_nulled = column_type.kind != "text" and name not in new.identity.key
        other_policy = can_be_nulled and old.on_bad_value != new.on_bad_value
        other_trim = column_type.kind == "text" and old.trim != new.trim
        if old.casts[name] != new.casts[name] or other_fields or other_policy or other_trim:
            recast.append(name)
    return recast


def _read_from(plan: Plan, bronze_columns: list[str]) -> list[str]:
    """Return Silver's columns that are made of any of some of Bronze's."""
    if not bronze_columns:
        return []
    lineage = plan.lineage()
    return [name for name in lineage if any(names.find(source, bronze_columns) for source in lineage[name])]


def _gives_other_keys(db: Warehouse, plan: Plan, *, old: Signature, new: Signature) -> bool:
    """Return whether a new way to read the key changes any that Silver has.

    Often it does not, as when `decimal_separator` is set for the sake of another column.
    """
    for name in plan.key:
        if not set(old.source_columns.get(name, ())) <= set(new.source_columns.get(name, ())):
            return True
    dialect = plan.dialect
    typed, _ = casts.apply(
        dialect,
        f"({plan.select_all_inputs('', {})})",
        kept=[dialect.quote(name) for name in TIMESTAMPS],
        casts=plan.values_to_cast(plan.key),
        inputs=plan.raw_identifiers,
    )
    version = [*TIMESTAMPS, *plan.key]
    versions = db.work("keys", f"SELECT DISTINCT {dialect.listed(version)} FROM {typed} c")
    stored = select_as(dialect, plan.table, fields=db.describe(plan.table), schema=plan.version)
    # Rows of a load that Bronze no longer has cannot be judged.
    loads = f"(SELECT DISTINCT {dialect.listed(TIMESTAMPS)} FROM {versions})"
    rekeyed = db.count(
        f"({stored}) t JOIN {loads} l ON {same_key(dialect, TIMESTAMPS, left='l', right='t')} "
        f"LEFT JOIN {versions} v ON {same_key(dialect, version, left='v', right='t')} "
        f"WHERE v.{dialect.quote(plan.key[0])} IS NULL"
    )
    return rekeyed > 0


def _bears_on_old_rows(run: Run, plan: Plan, *, old: Signature, new: Signature) -> bool:
    """Return whether an edit that breaks nothing still needs all of Bronze to be merged again."""
    if old.columns != new.columns or old.hashed != new.hashed or old.changes != new.changes or old.clock != new.clock:
        return True
    toggled = set(old.skipped) ^ set(new.skipped)
    if not toggled:
        return False
    return any(snapshot.is_among(toggled) for snapshot in plan.loaded_snapshots(run.store, run.state.watermark))


def _describe_edits(
    old: Signature, new: Signature, *, added: list[str], recast: list[str], edited_rules: list[str]
) -> list[str]:
    """Return the edits that leave the keys and their order alone, and by which each row must be judged again."""
    edits = []
    # Without `columns`, a column is added because Bronze has just gained it, so that no older row had a value.
    if added and (old.source_columns or new.source_columns):
        edits.append(f"{', '.join(added)} was added")
    if recast:
        edits.append(f"the way to read {', '.join(recast)} changed")
    if (old.when_absent == "keep") != (new.when_absent == "keep"):
        edits.append("`when_absent` changed")
    for rule in edited_rules:
        if old.rejects_by(rule) or new.rejects_by(rule):
            edits.append(f"the rule {rule} changed")
    if new.clock and new.clock != old.clock:
        edits.append("`history` changed")
    elif new.clock and set(new.hashed) - set(old.hashed) - set(added):
        edits.append("`ignore_changes` changed")
    return edits


def _describe_redefinition(part: str, old: Definition, new: Definition) -> str:
    if part == KEY_READING:
        return "the way to read the key changed, so that its rows would get other keys"
    if part == "timestamps":
        return "`ingest_timestamp` or `update_timestamp` of its source changed"
    if part == "protect":
        return f"`protect` has rewritten {', '.join(old.protect)}"
    if part == "record_fields":
        return "the columns by which its records are told apart changed"
    if part in ("sql", "deleted_when", "truncated_when") or (part == "key" and RECORD_ORIGIN in (*old.key, *new.key)):
        return f"`{part}` changed"
    return f"`{part}` changed from {getattr(old, part)} to {getattr(new, part)}"


def _stop_at_foreign_columns(run: Run, columns: list[str]) -> None:
    """Stop before columns are dropped that someone else has made."""
    listed = ", ".join(columns)
    run.stop(
        f"undeclared columns: {listed}",
        f"The edit of {run.table.label} would drop its undeclared columns ({listed}), which someone else has made. "
        "Nothing was written. Undo the edit, or copy them elsewhere and run with `confirm: true`.",
    )


# Adopting a table whose columns someone else defined


def _check_adoptable(db: Warehouse, plan: Plan, fields: Fields) -> None:
    """Raise unless a table of which there is no state may be taken over, and fits the declaration."""
    dialect = plan.dialect
    # With our columns it is ours: its state was lost, or its first run ended between DDL and COMMIT.
    is_ours = OWN_COLUMNS.keys() <= fields.keys()
    if not plan.silver.adopt and not is_ours:
        raise DeclarationError(
            f"{plan.table.label} exists, and was not made by this pipeline. Set `adopt: true` to take it over with "
            "its rows, or set another `target_table`."
        )
    audit_columns = {name: audit_type for name, audit_type in AUDIT_COLUMNS.items() if name in fields}
    reasons = _misfits(dialect, fields, plan.shown | audit_columns)
    if not reasons:
        key = dialect.listed(plan.key)
        keyless = any_null(dialect, plan.key)
        bad_keys = db.count(f"(SELECT {key} FROM {plan.table} GROUP BY {key} HAVING COUNT(*) > 1 OR {keyless}) k")
        if bad_keys:
            reasons.append(f"{bad_keys} of its keys are repeated or NULL")
    if reasons:
        raise DeclarationError(
            f"{plan.table.label} cannot be adopted, and was not touched: {'; '.join(reasons)}. "
            "Change the table or the declaration so that they agree."
        )


def _newly_adopted_columns(plan: Plan, fields: Fields, old_types: Schema) -> Schema:
    """Return the newly declared columns that an adopted table has already. What Bronze changes in them is an update."""
    taken = {name: new_type for name, new_type in plan.schema.items() if name in fields and name not in old_types}
    reasons = _misfits(plan.dialect, fields, taken)
    if reasons:
        raise DeclarationError(
            f"{plan.table.label} has the new column already, and was not touched: {'; '.join(reasons)}. "
            "Change the table or the declaration so that they agree."
        )
    return taken


def _misfits(dialect: Dialect, fields: Fields, schema: Schema) -> list[str]:
    """Return the reasons why someone else's columns cannot take rows of `schema`."""
    reasons = []
    for name, column_type in schema.items():
        field = fields.get(name)
        if field is None or field.sql != dialect.quote(name):
            reasons.append(f"it has no column {dialect.quote(name)}")
            continue
        is_zoned_audit_column = name in AUDIT_COLUMNS and field.type.kind == "timestamptz"
        if not ddl.fits(dialect, field, column_type) and not is_zoned_audit_column:
            reasons.append(f"its {name} is {field.type}, which cannot hold every {column_type}")
        elif field.type.large and not column_type.large:
            reasons.append(f"its {name} is a LOB, which cannot be compared as plain text")
    return reasons


def check_values_kept(db: Warehouse, plan: Plan, fields: Fields, *, written: str, stored: str) -> None:
    """Raise if the rows `stored` in an adopted table are not as they were `written`. Both are SELECTs.

    The table's types or triggers may round, cut or pad a value.
    """
    dialect = plan.dialect
    # The columns that this run has added or widened are of our own types.
    checked = {
        name: column_type
        for name, column_type in (plan.schema | plan.order).items()
        if name in fields and ddl.fits(dialect, fields[name], column_type)
    }
    checked |= {name: plan.order[name] for name in TIMESTAMPS if name in fields}
    checked |= {name: plan.schema[name] for name in plan.key}
    sums = []
    for name, column_type in checked.items():
        column = dialect.quote(name)
        sums.append(f"SUM({flag(dialect.differs(f'w.{column}', f't.{column}', column_type))})")
    on = same_key(dialect, plan.key, left="t", right="w")
    counts = db.row(f"SELECT {', '.join(sums)} FROM ({written}) w LEFT JOIN ({stored}) t ON {on}")
    changed = [name for name, count in zip(checked, counts, strict=True) if count]
    if changed:
        raise DeclarationError(
            f"{plan.table.label} changes values of {', '.join(changed)} as it stores them. No row was written. "
            "Give the column a type that keeps every digit and character, or remove the trigger that sets it."
        )
