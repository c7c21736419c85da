"""Finding all that an erasure removes. It writes only work tables.

The table that the user names gives the keys that have ever had the values. Those give the rows of its Bronzes, and
those rows give the keys of every other Silver.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from incremental_assets.bronze.erasures import Criterion, Person
from incremental_assets.bronze.protection import check_hash_key
from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.types import TEXT
from incremental_assets.core.wording import count
from incremental_assets.engines.reader import record_batch
from incremental_assets.pipeline import inputs
from incremental_assets.pipeline.erasure.people import People
from incremental_assets.pipeline.matching import hashed_columns, plan_for, texts
from incremental_assets.silver.columns import POSITION
from incremental_assets.silver.inputs import Input
from incremental_assets.silver.outputs import OUTPUTS
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.rejects.new import REJECT_ID
from incremental_assets.silver.rejects.stored import REJECTS
from incremental_assets.silver.state import SilverDetails, declaration_digest
from incremental_assets.sql.dialect import Dialect, Fields, Table
from incremental_assets.sql.expressions import any_null, compared_text, flag, select_as, select_list
from incremental_assets.state.session import Session

_BRONZE = "audit__input"
_IS_MARKER = "audit__is_marker"  # a delete and a row of one commit can have the same number
ROW = (names.UPDATED, *POSITION, _IS_MARKER)  # tells a row of Bronze from all others


def row_of(dialect: Dialect, columns: Iterable[str]) -> dict[str, str]:
    """Return SQL for ROW, which is never NULL, in a relation that has some columns."""
    present = set(columns)
    path, number = (dialect.quote(name) if name in present else "NULL" for name in POSITION)
    is_marker = f"{dialect.quote(names.DELETED)} = {dialect.literal(True)}" if names.DELETED in present else "1 = 0"
    values = [dialect.quote(names.UPDATED), f"COALESCE({path}, '-')", f"COALESCE({number}, 0)", flag(is_marker)]
    return dict(zip(ROW, values, strict=True))


def among(values: Iterable[str], relation: Table | str) -> str:
    """Return the condition that some values are a row of a relation, which has just as many columns."""
    return f"({', '.join(values)}) IN (SELECT * FROM {relation} w)"


class Wanted(NamedTuple):
    """A work table with texts of some of a Silver's columns."""

    columns: Sequence[str]
    table: Table

    def among_texts(self, dialect: Dialect) -> str:
        """Return the condition that a row of `texts` is wanted."""
        return among(map(dialect.quote, self.columns), self.table)

    def among_stored(self, dialect: Dialect, fields: Fields) -> str | None:
        """Return the condition that a row of one of Silver's tables is wanted, unless that lacks the columns."""
        if not fields.keys() >= set(self.columns):
            return None
        return among(_stored_texts(dialect, fields, self.columns).values(), self.table)


def under_former_names(dialect: Dialect, keys: Wanted, feed: Fields, *, former: Sequence[str]) -> str:
    """Return the condition that a feed's row, from before its key was renamed, has a key in its `former` columns."""
    conditions = [f"({any_null(dialect, keys.columns)})"]
    for name in keys.columns:
        candidates = _stored_texts(dialect, feed, [name, *former]).values()
        anywhere = [f"{text} IN (SELECT {dialect.quote(name)} FROM {keys.table})" for text in candidates]
        conditions.append(f"({' OR '.join(anywhere)})")
    return " AND ".join(conditions)


def _stored_texts(dialect: Dialect, fields: Fields, columns: Iterable[str]) -> dict[str, str]:
    return {name: compared_text(dialect, dialect.value(fields[name]), fields[name].type) for name in columns}


@dataclass(frozen=True, kw_only=True)
class InSilver:
    """What an erasure removes from one Silver."""

    tables: Mapping[str, tuple[Table, Fields]]  # it and the tables beside it, by suffix
    keys: Wanted
    rejects: Table | None  # a work table of their ids
    shares_keys: bool  # some of the keys have rows in Bronze that stay


def plan_of(session: Session, key: TableKey, *, columns: Iterable[str]) -> Plan | None:
    """Return `plan_for` a Silver. Raises if its rows could not be traced to Bronze's."""
    silver = session.declaration.silver[key.name]
    table = session.table(key)
    signature = session.store.state(table).load(SilverDetails).signature
    is_edited = signature is not None and signature.declared != declaration_digest(silver)
    if is_edited or (signature is None and silver.adopt and session.db.find(table)):
        raise DeclarationError(f"{key} has not run as it is declared now. Nothing was erased. Run it first.")
    plan = plan_for(session, table, silver, columns=columns, bronzes=inputs.of(session, key))
    if plan and any(map(_is_materialized, plan.inputs)) and not set(POSITION) <= set(plan.position):
        raise DeclarationError(
            f"{key} does not know which rows of Bronze it reads. Nothing was erased. Select "
            f"{' and '.join(POSITION)} in its `sql`."
        )
    return plan


class Request:
    """Some people of a Silver. Making it checks that they can be looked for, and writes nothing."""

    def __init__(self, session: Session, key: TableKey, people: People) -> None:
        declaration = session.declaration
        silver = declaration.silver[key.name]
        for bronze in declaration.upstream(key):
            check_hash_key(declaration, bronze.name, session.store.state(session.table(bronze)))
        if silver.columns:
            people = people.in_table(str(key), silver.columns)
        if silver.unnest and not (silver.is_child and set(people.columns) <= set(silver.replace_by)):
            raise DeclarationError(
                f"The rows of {key} are parts of records, and Bronze can only lose whole ones. Erase from the parent's "
                "table, or from a child table by the columns of its `replace_by`."
            )
        plan = plan_of(session, key, columns=people.columns)
        if plan is None:
            raise DeclarationError(f"Nothing has been loaded for {key}, so its columns are not known. Run it first.")
        people = people.in_table(str(key), plan.schema)
        self.key = key
        self.plan = plan
        self.columns = people.columns
        self.values = {name: people.as_stored(plan, declaration, name) for name in silver.sources}  # by Bronze


class Search:
    """One attempt at finding a request's rows. Making it finds their keys, and their rows in Bronze."""

    def __init__(self, session: Session, request: Request) -> None:
        db = session.db
        plan = request.plan
        self._session = session
        self._db = db
        self._request = request
        self.plan = plan
        schema = dict.fromkeys(request.columns, TEXT)
        given = sorted({person for each in request.values.values() for person in each})
        self._values = Wanted(request.columns, db.stage("values", schema, [record_batch(schema, given)]))
        self._rows = self._read_bronze(plan, request.columns)
        self._keys = self._keys_of(plan, self._rows, self._values.among_texts(db.dialect), wanted=[self._values])
        self._wanted = [self._keys, self._values]
        self.erased_keys = db.count(self._keys.table)
        self._bronze_rows = {each.name: self._find_rows(each) for each in plan.inputs if _is_materialized(each)}
        for each in plan.inputs:
            if each.name not in self._bronze_rows and (rows := db.count(self._erased_of(each))):
                raise DeclarationError(
                    f"{each.bronze.table.label} has {count(rows, 'row')} of those keys, and is someone else's, so "
                    "nothing is deleted from it. Nothing was erased. Have them deleted there, and then erase again."
                )

    # The table that is named

    def _erased_of(self, source: Input) -> str:
        """Return a FROM clause of the rows of one Bronze that have the keys or the values."""
        dialect = self._db.dialect
        is_wanted = " OR ".join(wanted.among_texts(dialect) for wanted in self._wanted)
        return f"{self._rows} r WHERE {dialect.quote(_BRONZE)} = {dialect.literal(source.name)} AND ({is_wanted})"

    def _find_rows(self, source: Input) -> Table:
        return self._db.work("rows", f"SELECT DISTINCT {self._db.dialect.listed(ROW)} FROM {self._erased_of(source)}")

    def rows_in(self, bronze: str) -> Table | None:
        """Return a work table with the ROW of each row that a Bronze loses, if it has been loaded."""
        return self._bronze_rows.get(bronze)

    def people_not_found(self) -> int:
        """Return how many of the people have their values in no row of Bronze."""
        dialect = self._db.dialect
        columns = dialect.listed(self._request.columns)
        found = f"(SELECT DISTINCT {columns} FROM {self._rows} r WHERE {self._values.among_texts(dialect)}) f"
        return max(min(map(len, self._request.values.values())) - self._db.count(found), 0)

    def remembered(self, bronze: str) -> dict[Criterion, Sequence[Person]]:
        """Return how a Bronze's loads will know the people: by their keys, and a row that has none by their values."""
        key = self.plan.silver.key
        columns = self._request.columns
        values = self._request.values[bronze]

        def criterion(wanted: Sequence[str], *, unless: Sequence[str] = ()) -> Criterion:
            return Criterion(
                silver=self._request.key.name,
                columns=tuple(wanted),
                unless=tuple(unless),
                types=tuple(str(self.plan.schema[name]) for name in (*wanted, *unless)),
                hashed=hashed_columns(self._session.declaration, self.plan, bronze, columns=wanted),
            )

        if set(columns) == set(key):
            return {criterion(key): [tuple(each[columns.index(name)] for name in key) for each in values]}
        found: dict[Criterion, Sequence[Person]] = {criterion(columns, unless=key): values}
        if key:
            found[criterion(key)] = self._db.rows(f"SELECT * FROM {self._keys.table}")
        return found

    # Each Silver

    def in_silver(self, name: str) -> InSilver | None:
        """Return what a Silver of those Bronzes loses, or None if it has no rows yet."""
        db = self._db
        dialect = db.dialect
        is_named = name == self._request.key.name
        plan = (
            self.plan
            if is_named
            else plan_of(self._session, TableKey("silver", name), columns=self._columns_alike(name))
        )
        if plan is None:
            return None
        wanted = self._wanted if is_named else self._wanted_in(plan)
        is_erased = self._is_erased(plan)
        rows = self._rows if is_named else self._read_bronze(plan, ())
        keys = self._keys if is_named else self._keys_of(plan, rows, is_erased, wanted=wanted)
        staying = f"{rows} r WHERE {keys.among_texts(dialect)} AND {flag(is_erased)} = 0"
        tables = self._tables(plan)
        return InSilver(
            tables=tables,
            keys=keys,
            rejects=self._rejects(plan, *tables[REJECTS], wanted=wanted) if REJECTS in tables else None,
            shares_keys=not is_named and db.count(staying) > 0,
        )

    def _columns_alike(self, name: str) -> list[str]:
        """Return the declared columns of another Silver that may be those by which the people are known."""
        fields = {field for wanted in self._wanted for column in wanted.columns for field in self.plan.sources[column]}
        columns = self._session.declaration.silver[name].columns
        return [
            column
            for column, declared in columns.items()
            if any(names.find(source, fields) for source in declared.source_column or (column,))
        ]

    def _wanted_in(self, other: Plan) -> list[Wanted]:
        """Return what is wanted under another Silver's names. This finds its rows where Bronze has lost them."""
        plan = self.plan
        if other.silver.sql != plan.silver.sql or not set(other.silver.sources) <= set(plan.silver.sources):
            return []
        theirs = {(tuple(fields), other.schema[name]): name for name, fields in other.sources.items() if fields}
        found = []
        for wanted in self._wanted:
            columns = [theirs.get((tuple(plan.sources[name]), plan.schema[name]), "") for name in wanted.columns]
            if all(columns):
                found.append(Wanted(columns, wanted.table))
        return found

    def _is_erased(self, plan: Plan) -> str:
        """Return the condition that a row which `_read_bronze` gives is one that its Bronze loses."""
        dialect = plan.dialect
        conditions = [
            f"({dialect.quote(_BRONZE)} = {dialect.literal(name)} AND {among(map(dialect.quote, ROW), rows)})"
            for name, rows in self._bronze_rows.items()
        ]
        return " OR ".join(conditions) or "1 = 0"

    def _read_bronze(self, plan: Plan, columns: Sequence[str]) -> Table:
        """Return a work table with a Silver's key and some more columns for each row of its Bronzes."""
        dialect = plan.dialect
        selects = []
        for each in plan.inputs:
            more = row_of(dialect, plan.fields) | {_BRONZE: dialect.cast(dialect.literal(each.name), TEXT)}
            selects.append(texts(plan, plan.select_input(each, "", {}), columns=[*plan.key, *columns], more=more))
        return self._db.work("texts", " UNION ALL ".join(selects))

    def _tables(self, plan: Plan) -> dict[str, tuple[Table, Fields]]:
        tables = {each.suffix: plan.dialect.companion(plan.table, each.suffix) for each in OUTPUTS if each.suffix}
        found = {suffix: (table, self._db.find(table)) for suffix, table in {"": plan.table, **tables}.items()}
        return {suffix: (table, fields) for suffix, (table, fields) in found.items() if fields}

    def _keys_of(self, plan: Plan, rows: Table, condition: str, *, wanted: Sequence[Wanted]) -> Wanted:
        """Return the keys of Bronze's `rows` that meet a condition, and of the stored rows that are `wanted`."""
        dialect = plan.dialect
        selects = [f"SELECT {dialect.listed(plan.key)} FROM {rows} r WHERE {condition}"]
        for suffix, (table, fields) in self._tables(plan).items():
            if suffix == REJECTS or not fields.keys() >= set(plan.key):
                continue
            key = select_list(dialect, _stored_texts(dialect, fields, plan.key))
            conditions = filter(None, (each.among_stored(dialect, fields) for each in wanted))
            selects += [f"SELECT {key} FROM {table} t WHERE {is_wanted}" for is_wanted in conditions]
        found = f"({' UNION ALL '.join(selects)}) k WHERE NOT ({any_null(dialect, plan.key)})"
        return Wanted(plan.key, self._db.work("keys", f"SELECT DISTINCT {dialect.listed(plan.key)} FROM {found}"))

    def _rejects(self, plan: Plan, table: Table, fields: Fields, *, wanted: Sequence[Wanted]) -> Table:
        """Return a work table with the ids of a Silver's rejects that are copies of erased rows, or are `wanted`."""
        dialect = plan.dialect
        stored = select_as(dialect, table, fields=fields, schema=plan.delivered | {REJECT_ID: TEXT})
        as_read = {plan.raw(name): dialect.quote(name) for name in (*plan.fields, REJECT_ID)}
        found = texts(
            plan,
            f"SELECT {select_list(dialect, as_read)} FROM ({stored}) s",
            columns=[*plan.key, *(name for each in wanted for name in each.columns)],
            more=row_of(dialect, plan.fields) | {REJECT_ID: dialect.quote(REJECT_ID)},
        )
        conditions = [each.among_texts(dialect) for each in wanted]
        conditions += [among(map(dialect.quote, ROW), rows) for rows in self._bronze_rows.values()]
        is_erased = " OR ".join(conditions) or "1 = 0"
        return self._db.work("rejects", f"SELECT {dialect.quote(REJECT_ID)} FROM ({found}) r WHERE {is_erased}")


def _is_materialized(source: Input) -> bool:
    return source.bronze.source.traits.materialized
