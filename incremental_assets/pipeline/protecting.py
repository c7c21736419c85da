"""Bringing the stored rows in line with an edit of `protect`, before any more are loaded.

Values that are now to be protected are rewritten in Bronze, in its Silvers and in all the tables beside them, in one
transaction. Each Silver is then rebuilt by its next merge, which gives it new row hashes and makes its rejects again.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import astuple

from incremental_assets.bronze import rejects
from incremental_assets.bronze.protection import ProtectionDetails, check_hash_key
from incremental_assets.core import arrays, names
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.core.types import TEXT
from incremental_assets.declaration.protection import Place, places
from incremental_assets.silver.outputs import OUTPUTS
from incremental_assets.silver.outputs.changes import ChangesOutput, former_columns
from incremental_assets.silver.rejects.stored import REJECTS
from incremental_assets.silver.state import SilverDetails
from incremental_assets.sources import source_of
from incremental_assets.sources.batch_store import MEMORY_BUDGET, BatchStore
from incremental_assets.sql import ddl
from incremental_assets.sql.dialect import Field, Fields, Table
from incremental_assets.sql.expressions import select_list
from incremental_assets.state.claim import Claim
from incremental_assets.state.counts import Count, CountDetails
from incremental_assets.state.model import State
from incremental_assets.state.protocol import transaction
from incremental_assets.state.run import Run

_OLD = "audit__old"  # the SHA-256 of a value, by which it is joined with its replacement
_NEW = "audit__new"
_HASH = "[0-9a-f]{64}"

PlacesByColumn = Mapping[str, Sequence[Place]]


def bring_in_line(run: Run) -> None:
    """Stop if a Bronze table's rows are protected otherwise than is declared. With `confirm`, rewrite them."""
    declaration = run.session.declaration
    declared = declaration.bronze[run.key.name].protect
    before = run.state.load(ProtectionDetails)
    fields = run.db.find(run.table) if declared or before.protected else None
    if not fields:
        return
    check_hash_key(declaration, run.key.name, run.state)

    wanted = places(declared, fields)
    _check_none_given_up(run, before, wanted)
    new = [place for place in wanted if before.protected.get(place.name) != place.action]
    stored = [place for place in new if _has_values(run, _with_former(place.column, fields).values())]
    if stored:
        listed = ", ".join(dict.fromkeys(place.entry for place in stored))
        run.stop(
            f"stored before `protect`: {listed}",
            f"`protect` names {listed}, which {run.table.label} has stored already. Nothing was written. To rewrite "
            "those values in it, in its Silvers and in the tables beside them, run with `confirm: true`. That cannot "
            "be undone.",
        )
        if not run.options.dry_run:
            _rewrite(run, fields, stored)
    if not run.options.dry_run:  # they are empty by now
        drops = [
            f"ALTER TABLE {run.table} DROP COLUMN {field.sql}"
            for place in wanted
            if place.drops_column
            for field in _with_former(place.column, fields).values()
        ]
        run.write(run.db.altering(run.table, drops))


def _check_none_given_up(run: Run, before: ProtectionDetails, wanted: Sequence[Place]) -> None:
    still = [place.name for place in wanted]
    for name, action in before.protected.items():
        if action == "hash" and not any(name == each or name.startswith(f"{each}.") for each in still):
            run.stop(
                f"no longer protected: {name}",
                f"{run.table.label} has hashes in {name}, which `protect` no longer names. Nothing was loaded. Name it "
                "again. Or run with `confirm: true`, which loads its values as they are, beside those hashes.",
                may_preview=False,
            )


def _with_former(column: str, fields: Fields) -> dict[str, Field]:
    """Return a column, and those in which its values of an earlier type were set aside."""
    present = {column: fields[column]} if column in fields else {}
    return present | ddl.former_fields(column, fields)


def _has_values(run: Run, fields: Iterable[Field]) -> bool:
    has_value = " OR ".join(f"{field.sql} IS NOT NULL" for field in fields)
    return bool(run.db.rows(run.db.dialect.limit(f"SELECT 1 AS one FROM {run.table} WHERE {has_value}", 1)))


def _rewrite(run: Run, fields: Fields, stored: Sequence[Place]) -> None:
    session = run.session
    by_column = {place.column: [each for each in stored if each.column == place.column] for place in stored}
    statements = _rewriting(run, run.table, fields, by_column=by_column, cleared=[names.KEY_CLASS])
    statements += _clearing_companions(run)
    with ExitStack() as stack:
        details: dict[Claim, str] = {}
        for name in sorted(session.declaration.readers(run.key.name)):
            key = TableKey("silver", name)
            table = session.table(key)
            claim = Claim(session, table, owner=f"{session.owner} protect {run.batch_id}", title=str(key))
            _, state = stack.enter_context(claim.in_passing())
            of_silver = _places_in_silver(state, stored)
            statements += _rewriting_silver(run, table, state, by_column=of_silver | by_column)
            details[claim] = _marked_for_rebuild(state, of_silver, stored)

        before = run.state.load(ProtectionDetails)
        hash_key = session.declaration.hash_key_for(run.key.name)
        protection = ProtectionDetails(
            protected=before.protected | {place.name: place.action for place in stored},
            key_check=hash_key.check if hash_key else None,
            found_entries={place.entry: [] for place in stored if not place.path} | before.found_entries,
        )
        with transaction([run]):
            run.write(statements)
            for claim, text in details.items():
                claim.update({"details": text})
            run.record(
                BronzeResult(status="SUCCESS", watermark=run.state.watermark),
                row_count=run.state.row_count,
                changed=True,
                details=[protection, rejects.RejectDetails(open_rejects=None)],
                last=False,
            )


def _clearing_companions(run: Run) -> list[str]:
    """Return what empties the text of Bronze's rejects, and its caches."""
    db = run.db
    traits = source_of(run.session.declaration, run.key.name).traits
    # The reject of a table's row is named by its key. The comparison that follows finds it again.
    emptied = [*traits.caches, rejects.SUFFIX] if traits.mirrors_a_table else traits.caches
    statements = []
    for suffix in traits.companions:
        table = db.dialect.companion(run.table, suffix)
        if suffix in emptied and db.find(table):
            statements.append(f"DELETE FROM {table}")
        elif suffix == rejects.SUFFIX and db.find(table):
            statements.append(f"UPDATE {table} SET {db.dialect.quote(rejects.CONTENT)} = NULL")
    return statements


# A Silver


def _places_in_silver(state: State, stored: Sequence[Place]) -> dict[str, Sequence[Place]]:
    """Return what is to be protected in each column of a Silver, as its last merge has made them."""
    details = state.load(SilverDetails)
    if not details.signature:
        return {}
    protect = {place.entry: place.action for place in stored}
    lineage: Mapping[str, Sequence[str]] = details.signature.source_columns
    if details.signature.identity.sql and details.last_plan:
        lineage = details.last_plan.lineage
    found = {column: places(protect, lineage.get(column, [column])) for column in details.signature.columns}
    return {column: of_column for column, of_column in found.items() if of_column}


def _rewriting_silver(run: Run, silver: Table, state: State, *, by_column: PlacesByColumn) -> list[str]:
    signature = state.load(SilverDetails).signature
    statements = []
    for output in OUTPUTS:
        table = run.db.dialect.companion(silver, output.suffix) if output.suffix else silver
        fields = run.db.find(table)
        if not fields:
            continue
        if output.suffix == REJECTS:
            statements.append(f"DELETE FROM {table}")
            continue
        cleared = []
        if output.suffix == ChangesOutput.suffix:  # nothing says any more what its former columns were made of
            cleared = [names.ROW_HASH, *former_columns(fields, present=signature.casts if signature else fields)]
        statements += _rewriting(run, table, fields, by_column=by_column, cleared=cleared, may_have_hashes=True)
    return statements


def _marked_for_rebuild(state: State, of_silver: PlacesByColumn, stored: Sequence[Place]) -> str:
    """Return a Silver's details once it has been rewritten."""
    details = state.load(SilverDetails)
    signature = details.signature
    if not signature:
        return state.details or "{}"
    rewritten = [*signature.identity.protect, *(place.entry for place in stored)]
    hashed = [name for name, found in of_silver.items() if _is_hashed_whole(found)]
    update = {
        "identity": signature.identity.model_copy(update={"protect": rewritten}),
        "columns": signature.columns | dict.fromkeys(hashed, astuple(TEXT)),
    }
    sizes = dict(state.load(CountDetails).counts or {})
    if REJECTS in sizes:
        sizes[REJECTS] = Count(rows=0)
    marked = SilverDetails(signature=signature.model_copy(update=update), open_reasons=None)
    return CountDetails(counts=sizes).over(marked.over(state.details))


# Any table


def _is_hashed_whole(of_column: Sequence[Place]) -> bool:
    return not of_column[0].path and of_column[0].action == "hash"


def _rewriting(
    run: Run,
    table: Table,
    fields: Fields,
    *,
    by_column: PlacesByColumn,
    cleared: Sequence[str],
    may_have_hashes: bool = False,
) -> list[str]:
    """Return the statements that protect some columns of a table, and empty the `cleared` ones.

    A column that is to hold hashes is made text at once, which loses nothing. A Silver `may_have_hashes` there
    already, from another source.
    """
    db = run.db
    dialect = db.dialect
    affected = {name: found for column, found in by_column.items() for name in _with_former(column, fields)}
    if not (affected or set(cleared) & fields.keys()):
        return []
    if db.computes(table, names.ROW_HASH):  # the rebuild that follows fills it
        run.write(db.altering(table, db.stop_computing(table, names.ROW_HASH, TEXT)))
        fields = db.describe(table)
    typed = [name for name, found in affected.items() if _is_hashed_whole(found) and fields[name].type.kind != "text"]
    if typed:
        run.write(db.altering(table, dialect.widen(table, fields, dict.fromkeys(typed, TEXT))))
        fields = db.describe(table)

    values = {name: f"t.{field.sql}" for name, field in fields.items()}
    joins = ""
    for number, (name, found) in enumerate(affected.items()):
        if found[0].drops_column:
            cleared = [*cleared, name]
            continue
        text = dialect.to_text(values[name], fields[name].type)
        condition = f"{values[name]} IS NOT NULL"
        if may_have_hashes:
            condition += f" AND NOT ({dialect.matches(text, _HASH)})"
        replacements = _replacements(run, f"{table} t WHERE {condition}", text, found, like=fields[name])
        alias = f"r{number}"
        joins += f" LEFT JOIN {replacements} {alias} ON {alias}.{dialect.quote(_OLD)} = {dialect.sha256(text)}"
        new = f"{alias}.{dialect.quote(_NEW)}"
        if fields[name].type.kind != "text":  # a warehouse's own JSON, or what `sql` has made of the JSON
            new = dialect.cast(new if fields[name].type.kind == "other" else "NULL", fields[name].type)
        values[name] = f"CASE WHEN {alias}.{dialect.quote(_OLD)} IS NULL THEN {values[name]} ELSE {new} END"
    values |= {name: dialect.cast("NULL", fields[name].type) for name in cleared if name in fields}
    rewritten = db.work("protected", f"SELECT {select_list(dialect, values)} FROM {table} t{joins}")
    columns = ", ".join(field.sql for field in fields.values())
    return [f"DELETE FROM {table}", f"INSERT INTO {table} ({columns}) SELECT * FROM {rewritten}"]


def _replacements(run: Run, rows: str, text: str, found: Sequence[Place], *, like: Field) -> Table:
    """Return a work table with what each `text` of a FROM clause becomes. That is worked out here, with the key."""
    import pyarrow as pa

    from incremental_assets.bronze import masking

    db = run.db
    dialect = db.dialect
    key = run.session.declaration.hash_key_for(run.key.name)
    schema = {_OLD: TEXT, _NEW: like.type if like.type.kind == "text" else TEXT}
    digested = f"SELECT {select_list(dialect, {_OLD: dialect.sha256(text), _NEW: text})} FROM {rows}"
    old = dialect.quote(_OLD)
    numbered = f"SELECT d.*, ROW_NUMBER() OVER (PARTITION BY {old} ORDER BY {old}) AS n FROM ({digested}) d"
    with temporary_folder() as scratch:
        store = BatchStore(scratch, MEMORY_BUDGET)
        kept = []
        for batch in filter(len, db.stream(f"SELECT {dialect.listed(schema)} FROM ({numbered}) v WHERE n = 1", schema)):
            contents = masking.contents_of(batch.column(1), is_text=True)
            if found[0].path:
                new = pa.array(masking.FieldMask(found, key).applied(contents), pa.binary()).cast(pa.string())
            else:
                assert key
                new = masking.hashed(contents, key, null_values=run.session.declaration.null_values_of(run.key.name))
            kept.append(store.put(arrays.record_batch({_OLD: batch.column(0), _NEW: new})))
        return db.stage("replacements", schema, map(store.get, kept))
