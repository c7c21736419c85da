"""Reading a few of a Silver's columns from Bronze, as texts that can be compared across tables and types.

The values pass through the Silver's own `sql` and casts, so that every spelling of a key is that key. An erasure
finds its rows this way, and a load those that it must leave out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from incremental_assets.bronze.emptied import EmptiedScope
from incremental_assets.bronze.erasures import Criterion, Matching, Unrecognisable
from incremental_assets.bronze.manifest import Load
from incremental_assets.bronze.table import Preview
from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.types import NUMBER, TEXT, TIMESTAMPTZ, Type
from incremental_assets.declaration import Column, Declaration, Silver
from incremental_assets.declaration.protection import places
from incremental_assets.pipeline import inputs
from incremental_assets.silver.inputs import Upstream, find_inputs
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.resolution import resolve
from incremental_assets.sources import source_of
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import any_null, compared_text, same_key, select_list
from incremental_assets.state.run import Run
from incremental_assets.state.session import Session


def record_key(silver: Silver) -> tuple[str, ...]:
    """Return the columns by which a Silver's rows are erased. A child table's go with their parent."""
    return silver.replace_by if silver.is_child else silver.key


def plan_for(
    session: Session, table: Table, silver: Silver, *, columns: Iterable[str], bronzes: Sequence[Upstream]
) -> Plan | None:
    """Return a plan of only a Silver's `record_key` and some more columns, or None before any delivery.

    So a fault in another column holds up neither an erasure nor a load.
    """
    key = record_key(silver)
    if key:
        wanted = {*key, *columns}
        silver = Silver.model_construct(
            source=silver.source,
            key=key,
            columns={column: declared for column, declared in silver.columns.items() if column in wanted},
            sql=silver.sql,
            unnest=None if silver.is_child else silver.unnest,
            when_absent=silver.when_absent,
            null_values=silver.null_values,
            decimal_separator=silver.decimal_separator,
            trim=silver.trim,
        )
    db = session.db
    found, _ = find_inputs(db, silver, bronzes, tables=inputs.named_in_sql(session, silver), need_all=True)
    if not any(each.is_delivered for each in found):
        return None
    return resolve(db, silver, table, bronzes=bronzes, inputs=found)


def texts(plan: Plan, rows: str, *, columns: Iterable[str], more: Mapping[str, str]) -> str:
    """Return a SELECT of the text of some of Silver's columns, for rows as a merge reads them, and of `more` SQL."""
    dialect = plan.dialect
    wanted = list(dict.fromkeys(columns))
    marked = {f"audit__more_{number}": sql for number, sql in enumerate(more.values())}
    typed, _ = casts.apply(
        dialect,
        f"(SELECT r.*, {select_list(dialect, marked)} FROM ({rows}) r)",
        kept=[dialect.quote(name) for name in marked],
        casts=plan.values_to_cast(wanted),
        inputs=plan.raw_identifiers,
    )
    values = {name: compared_text(dialect, dialect.quote(name), plan.schema[name]) for name in wanted}
    values |= dict(zip(more, map(dialect.quote, marked), strict=True))
    return f"SELECT {select_list(dialect, values)} FROM {typed} c"


def hashed_columns(declaration: Declaration, plan: Plan, bronze: str, *, columns: Iterable[str]) -> tuple[str, ...]:
    """Return those of some of Silver's columns that are made of one of a Bronze table's hashed ones."""
    lineage = plan.lineage_by_source().get(bronze, {})
    protect = declaration.bronze[bronze].protect
    return tuple(
        name
        for name in columns
        if any(place.action == "hash" and not place.path for place in places(protect, lineage.get(name, ())))
    )


def identify(run: Run, criterion: Criterion, rows: Table) -> str:
    """Return a SELECT of the number and the texts of the rows for a run's Bronze that could meet a criterion."""
    dialect = run.db.dialect
    plan = _plan_of(run, criterion, rows)
    hashed = hashed_columns(run.session.declaration, plan, run.key.name, columns=criterion.columns)
    for name, type_name in zip(criterion.columns, criterion.types, strict=False):
        was = _declarable(type_name)
        now = _declarable(str(plan.schema[name]))
        if (name in hashed) != (name in criterion.hashed):
            raise Unrecognisable(f"`protect` has changed for {name}")
        if was.kind != now.kind and not (was.exact and now.exact):
            raise Unrecognisable(f"{name} has changed from {was} to {now}")

    (arriving,) = [each for each in plan.inputs if each.name == run.key.name]
    more = {names.ROW_NUMBER: dialect.quote(names.ROW_NUMBER)}
    found = texts(plan, plan.select_input(arriving, "", {}), columns=[*criterion.columns, *criterion.unless], more=more)
    condition = f"NOT ({any_null(dialect, criterion.columns)})"
    if criterion.unless:
        condition += f" AND ({any_null(dialect, criterion.unless)})"
    return f"SELECT {dialect.listed([names.ROW_NUMBER, *criterion.columns])} FROM ({found}) t WHERE {condition}"


def _plan_of(run: Run, criterion: Criterion, rows: Table) -> Plan:
    """Return a plan that reads a criterion's columns from some rows.

    If its Silver no longer has them, another that declares them serves, and else Bronze's columns of those names.
    """
    session = run.session
    columns = [*criterion.columns, *criterion.unless]
    preview = _in_place_of_bronze(run, rows)
    readers = session.declaration.readers(run.key.name)
    able = [name for name, silver in readers.items() if silver.columns.keys() >= set(columns)]
    if criterion.silver in able or (criterion.silver in readers and not readers[criterion.silver].columns):
        able = [criterion.silver]
    if able:
        silver = readers[able[0]]
        bronzes = inputs.of(session, TableKey("silver", able[0]), {run.key: preview})
    else:
        types = dict(zip(columns, map(_declarable, criterion.types), strict=True))
        declared = {name: Column.model_construct(type=column_type) for name, column_type in types.items()}
        silver = Silver.model_construct(source=run.key.name, key=(), columns=declared)
        bronzes = [Upstream(source_of(session.declaration, run.key.name), run.table, preview=preview)]
    keyed = silver.model_copy(update={"key": criterion.unless or criterion.columns, "replace_by": (), "unnest": None})
    plan = None
    with suppress(DeclarationError):
        plan = plan_for(session, run.table, keyed, columns=columns, bronzes=bronzes)
    if not (plan and plan.schema.keys() >= set(columns) and names.ROW_NUMBER in plan.fields):
        raise Unrecognisable(f"no Silver can read {' and '.join(columns)} from these rows any more")
    return plan


def _in_place_of_bronze(run: Run, rows: Table) -> Preview:
    schema = {name: field.type for name, field in run.db.describe(rows).items()}
    return Preview(rows, schema, delivered=schema, loads=(), replaces=True)


def emptied_scopes(
    run: Run, erased: Table, *, identity: Callable[[Plan], Mapping[str, str]], preview: Preview | None = None
) -> list[EmptiedScope]:
    """Return the values of `replace_by` for which some load of a run's Bronze, or of a `preview`, has only erased rows.

    `identity` gives SQL for the columns by which the work table `erased` lists those.
    """
    session = run.session
    db = run.db
    dialect = db.dialect
    found = []
    for name, silver in session.declaration.readers(run.key.name).items():
        if not silver.replace_by or silver.unnest:
            continue
        key = TableKey("silver", name)
        bronzes = inputs.of(session, key, {run.key: preview} if preview else None)
        plan = None
        with suppress(DeclarationError):  # of that Silver, whose own run reports it
            plan = plan_for(session, session.table(key), silver, columns=silver.replace_by, bronzes=bronzes)
        if plan is None:
            continue
        group = [names.SOURCE_FILE, names.UPDATED, *silver.replace_by]
        own = {f"audit__own_{number}": sql for number, sql in enumerate(identity(plan).values())}
        more = {name: dialect.quote(name) for name in (names.SOURCE_FILE, names.UPDATED)} | own
        read = texts(plan, plan.select_input(plan.inputs[0], "", {}), columns=silver.replace_by, more=more)
        counts = f"SELECT {dialect.listed(group)}, COUNT(*) AS n FROM {db.work('scoped', read)} s"
        by_group = f"GROUP BY {dialect.listed(group)}"
        of_erased = f"{counts} WHERE ({dialect.listed(own)}) IN (SELECT * FROM {erased} w) {by_group}"
        on = f"{same_key(dialect, group, left='e', right='a')} AND e.n = a.n"
        rows = db.rows(f"SELECT {dialect.listed(group, 'e')} FROM ({of_erased}) e JOIN ({counts} {by_group}) a ON {on}")
        found += [EmptiedScope(key, Load(path, TIMESTAMPTZ.python(time)), values) for path, time, *values in rows]
    return found


def _emptied_on_arrival(run: Run, rows: Table, erased: Table) -> list[EmptiedScope]:
    number = {names.ROW_NUMBER: run.db.dialect.quote(names.ROW_NUMBER)}
    return emptied_scopes(run, erased, identity=lambda _: number, preview=_in_place_of_bronze(run, rows))


MATCHING = Matching(identify, _emptied_on_arrival)


def _declarable(type_name: str) -> Type:
    """Return the type of a name, or for a database's own type one whose values have the same texts."""
    try:
        return Type.parse(type_name)
    except ValueError:
        return NUMBER if type_name == str(NUMBER) else TEXT
