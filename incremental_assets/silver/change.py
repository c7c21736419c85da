"""How the Silver table that exists relates to its declaration, and the DDL that closes the gap."""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from incremental_assets.core import names
from incremental_assets.core.errors import ConfirmationNeeded, DeclarationError
from incremental_assets.core.types import TEXT, TIMESTAMP, Schema, Type
from incremental_assets.declaration import Silver
from incremental_assets.engines import Field
from incremental_assets.silver.plan import TIMESTAMPS, Plan
from incremental_assets.sql import ddl as layout
from incremental_assets.state.run import Run
from incremental_assets.state.store import LOADED_FILES

OWN_COLUMNS: Schema = {names.ROW_HASH: TEXT, names.CREATED: TIMESTAMP, names.CHANGED: TIMESTAMP}
AUDIT_COLUMNS: Schema = dict.fromkeys(TIMESTAMPS, TIMESTAMP) | OWN_COLUMNS


@dataclass(frozen=True)
class Shape:
    """The table as it stands, and what this run must do beyond merging new rows."""

    fields: dict[str, Field] | None  # None if there is no table yet
    remerge: bool = False  # read all of Bronze
    adopted: bool = False  # the rows are someone else's
    added: tuple[str, ...] = ()  # columns that the old rows have no value for
    dropped: tuple[str, ...] = ()
    replaced: bool = False  # the columns cannot be altered in place
    rekeyed: bool = False  # old and new rows cannot be matched
    old_key: tuple[str, ...] = ()
    same_rows: bool = True  # the source's rows have the keys that they had
    redefined: bool = False  # the declaration's identity changed
    resourced: bool = False  # of that, `source` or `sql`
    fed: bool = False  # the change feed has had every change so far
    foreign: bool = False  # someone else defined the columns, in this run or an earlier one
    warnings: tuple[str, ...] = ()


def signature(plan: Plan) -> dict[str, Any]:
    """What Silver remembers of the declaration that built it.

    It is stored, so each part is spelled out: a field that a class gains must not look like an edit.
    """
    sql = plan.silver.sql and re.sub(r"('[^']*')|\s+", lambda found: found[1] or " ", plan.silver.sql.strip())
    return {
        "declared": declared(plan.silver),
        "identity": {
            "source": plan.bronze_table.label,
            "key": list(plan.key),
            "order_by": list(plan.silver.order_by),
            "sql": sql and _digest(sql),
            "deleted_when": (when := plan.silver.deleted_when) and [names.fold(when.column), *sorted(when.values)],
            "snapshot": plan.bronze.snapshot,
        },
        "columns": {name: [t.kind, t.precision, t.scale, t.large, t.native] for name, t in plan.schema.items()},
        "hashed": list(plan.hashed),
        "changes": plan.silver.changes,
        "skipped": sorted(plan.silver.skip_snapshots),
        "casts": {
            name: _digest(json.dumps([cast.formats, cast.null_values, cast.decimal_separator, cast.trim]))
            for name, cast in plan.casts.items()
        },
    }


def declared(silver: Silver) -> str:
    """A digest of a declaration, by which a sensor sees that it was edited."""
    return _digest(silver.model_dump_json(exclude_defaults=True))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def inspect(run: Run, plan: Plan) -> Shape:
    """Compare the table with its declaration. Raises before any write if only a rebuild can reconcile them."""
    fields = run.db.find(run.table)
    if fields is None:
        run.start_over()
        return Shape(None, remerge=True)
    old, new, rebuild = run.state.details.get("signature"), signature(plan), run.options.mode == "rebuild"
    if old is None:
        _check_adoptable(run, plan, fields)
        return Shape(fields, remerge=True, adopted=True, foreign=plan.silver.adopt)

    types = {name: Type(*parts) for name, parts in old["columns"].items() if name in fields}
    foreign = run.state.details.get("adopted", False)
    if taken := {n: type for n, type in plan.schema.items() if foreign and n in fields and n not in types}:
        # The table's own column is adopted as the others were, so what Bronze changes in it is an update.
        if misfits := _misfits(run, fields, taken):
            raise DeclarationError(
                f"{run.table.label} has the new column already, and was not touched: {'; '.join(misfits)}. "
                "Change the table or the declaration so that they agree."
            )
        types |= taken
    added = tuple(name for name in plan.schema if name not in types)
    dropped = tuple(name for name in types if name not in plan.schema)
    retyped = [
        name
        for name, type in plan.schema.items()
        if name in types and not (type.holds(types[name]) and _usable(run, fields[name], type))
    ]
    moved = [part for part in new["identity"] if old["identity"][part] != new["identity"][part]]
    breaks = [
        *(
            f"`{part}` changed" + (f" from {old['identity'][part]} to {new['identity'][part]}" * (part != "sql"))
            for part in moved
        ),
        *(f"{name} changed from {types[name]} to {plan.schema[name]}, which is not wider" for name in retyped),
        *(f"{name} is no longer a column" for name in dropped),
    ]
    if breaks and not rebuild:
        raise DeclarationError(
            f"{run.table.label} was built from another declaration: {'; '.join(breaks)}. Nothing was written. "
            f'Undo that, or rebuild it: `mode: rebuild` in the launchpad, or run(select="{run.key}", mode="rebuild").'
        )
    recast = [name for name, cast in new["casts"].items() if old["casts"].get(name, cast) != cast]
    remerge = rebuild or bool(added) or any(old[part] != new[part] for part in ("columns", "hashed", "changes"))
    remerge = remerge or _any_merged(run, plan, set(old.get("skipped", ())) ^ set(new["skipped"]))
    warning = (
        f"The way to read {', '.join(recast)} changed, and applies to new rows only. Use mode replay_rejects "
        "for the rejected rows, or rebuild for all."
    )
    rekeyed = "key" in moved or any(name in retyped for name in plan.key)
    replaced, resourced = bool(retyped or dropped or rekeyed), bool({"sql", "source"} & set(moved))
    theirs = [name for name in fields if name not in (*types, *plan.schema, *AUDIT_COLUMNS)]
    if replaced and theirs and not run.options.confirm:
        raise ConfirmationNeeded(
            f"This rebuild makes {run.table.label} anew, which would drop its undeclared columns "
            f"({', '.join(theirs)}). Nothing was written. Copy them elsewhere first, and run with `confirm: true`."
        )
    return Shape(
        fields,
        remerge=remerge,
        added=added,
        dropped=dropped,
        replaced=replaced,
        rekeyed=rekeyed,
        same_rows=not (rekeyed or resourced),
        redefined=bool(moved or rekeyed),
        resourced=resourced,
        fed=old["changes"],
        foreign=foreign and not replaced,
        old_key=tuple(old["identity"]["key"]),
        warnings=(warning,) if recast and not remerge and run.options.mode == "incremental" else (),
    )


def _any_merged(run: Run, plan: Plan, snapshots: set[str]) -> bool:
    """Whether Silver is past any of the snapshots, which are named as in `skip_snapshots`."""
    if not (snapshots and run.state.watermark):
        return False
    files = run.books.read(run.books.loaded_files, LOADED_FILES, run.books.of(plan.bronze_table))
    return any(file["loaded_at"] <= run.state.watermark and snapshots & spellings(file) for file in files)


def spellings(file: dict[str, Any]) -> set[str]:
    """The names by which `skip_snapshots` can mean a row of loaded_files."""
    return {file["path"], f"{file['path']}@{file['batch_id']}"}


def _usable(run: Run, field: Field, type: Type) -> bool:
    return layout.fits(run.db.dialect, field, type) or layout.can_widen(run.db.dialect, field, type)


def _misfits(run: Run, fields: dict[str, Field], schema: Schema) -> list[str]:
    """Why someone else's columns cannot take rows of `schema`."""
    d, misfits = run.db.dialect, []
    for name, type in schema.items():
        field = fields.get(name)
        if field is None or field.sql != d.quote(name):
            misfits.append(f"it has no column {d.quote(name)}")
        elif not (layout.fits(d, field, type) or (name in AUDIT_COLUMNS and field.type.kind == "timestamptz")):
            misfits.append(f"its {name} is {field.type}, which cannot hold every {type}")
        elif field.type.large and not type.large:
            misfits.append(f"its {name} is a LOB, which cannot be compared as plain text")
    return misfits


def _check_adoptable(run: Run, plan: Plan, fields: dict[str, Field]) -> None:
    db, d, label = run.db, run.db.dialect, run.table.label
    # With our columns it is ours: its state was lost, or its first run ended between DDL and COMMIT.
    if not (plan.silver.adopt or OWN_COLUMNS.keys() <= fields.keys()):
        raise DeclarationError(
            f"{label} exists, and was not made by this pipeline. Set `adopt: true` to take it over with its rows, "
            "or set another `target_table`."
        )
    misfits = _misfits(run, fields, plan.schema | {n: t for n, t in AUDIT_COLUMNS.items() if n in fields})
    if not misfits:
        key, keyless = d.listed(plan.key), " OR ".join(f"{d.quote(name)} IS NULL" for name in plan.key)
        if bad := db.count(f"(SELECT {key} FROM {run.table} GROUP BY {key} HAVING COUNT(*) > 1 OR {keyless}) k"):
            misfits.append(f"{bad} of its keys are repeated or NULL")
    if misfits:
        raise DeclarationError(
            f"{label} cannot be adopted, and was not touched: {'; '.join(misfits)}. "
            "Change the table or the declaration so that they agree."
        )


def current(run: Run, plan: Plan, shape: Shape) -> str | None:
    """A SELECT of Silver's rows with the declared columns, whether or not the table has them yet."""
    d, schema = plan.dialect, plan.schema | AUDIT_COLUMNS
    if not shape.fields:
        return None
    select = layout.viewed(d, run.table, shape.fields, schema)
    if not shape.foreign:
        return select
    # Under its collation a change of case could pass for none. The key keeps its own, and with it its index.
    texts = {n: d.uncollated(d.quote(n)) for n, type in schema.items() if type.kind == "text" and n not in plan.key}
    return f"SELECT {layout.select_list(d, {name: d.quote(name) for name in schema} | texts)} FROM ({select}) a"


def ddl(run: Run, plan: Plan, shape: Shape) -> list[str]:
    """The DDL that creates the table, or adds and widens columns in place."""
    d, fields = plan.dialect, shape.fields
    # An adopted table keeps its own zoned audit timestamps.
    schema = plan.schema | {name: type for name, type in AUDIT_COLUMNS.items() if name not in (fields or ())}
    index = d.create_index(run.table, "key", plan.key, unique=True) if fields is None or shape.adopted else []
    return layout.conform(run.db, run.table, fields, schema) + index
