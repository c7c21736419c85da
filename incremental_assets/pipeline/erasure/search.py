"""Finding all that an erasure removes. It writes only work tables.

The table that the user names gives the keys that have ever had the values. Those give the rows of its Bronzes, and
those rows give the keys of every other Silver.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from incremental_assets.bronze.erasures import Criterion, Person
from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.types import TEXT
from incremental_assets.engines.reader import record_batch
from incremental_assets.pipeline import inputs
from incremental_assets.pipeline.erasure.people import People
from incremental_assets.pipeline.matching import as_text, plan_for, record_key, texts
from incremental_assets.silver.columns import POSITION
from incremental_assets.silver.inputs import Input
from incremental_assets.silver.outputs import OUTPUTS
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.rejects.new import REJECT_ID
from incremental_assets.silver.rejects.stored import REJECTS
from incremental_assets.silver.state import SilverDetails, declaration_digest
from incremental_assets.sql.dialect import Dialect, Fields, Table
from incremental_assets.sql.expressions import any_null, flag, select_as, select_list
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


def _stored_texts(dialect: Dialect, fields: Fields, columns: Iterable[str]) -> dict[str, str]:
    return {name: as_text(dialect, dialect.value(fields[name]), fields[name].type) for name in columns}


@dataclass(frozen=True, kw_only=True)
class InSilver:
    """What an erasure removes from one Silver."""

    tables: Mapping[str, tuple[Table, Fields]]  # it and the tables beside it, by suffix
    keys: Wanted
    rejects: Table | None  # a work table of their ids
    shares_keys: bool  # some of the keys have rows in Bronze that stay


class Search:
    """One attempt at finding some people's rows. Making it only checks that they can be looked for."""

    def __init__(self, session: Session, key: TableKey, people: People) -> None:
        self._session = session
        self._db = session.db
        self._key = key
        silver = session.declaration.silver[key.name]
        if silver.columns:
            people = people.in_table(str(key), silver.columns)
        of_elements = [name for name in people.columns if silver.unnest and name not in record_key(silver)]
        if silver.unnest and (of_elements or not silver.is_child):
            raise DeclarationError(
                f"The rows of {key} are parts of records, and Bronze can only lose whole ones. Erase from the parent's "
                "table, or from a child table by the columns of its `replace_by`."
            )
        plan = self._plan(key.name, people.columns)
        if plan is None:
            raise DeclarationError(f"Nothing has been loaded for {key}, so its columns are not known. Run it first.")
        self.plan = plan
        self.people = people.in_table(str(key), plan.schema)
        self.values = self.people.as_stored(plan, session.declaration)
        self._bronze_rows: dict[str, Table] = {}
        self._wanted: list[Wanted] = []
        self._rows: Table | None = None

    def _plan(self, name: str, columns: Iterable[str]) -> Plan | None:
        session = self._session
        key = TableKey("silver", name)
        silver = session.declaration.silver[name]
        signature = session.store.state(session.table(key)).load(SilverDetails).signature
        if signature and signature.declared != declaration_digest(silver):
            raise DeclarationError(f"{key} was built from another declaration. Nothing was erased. Run it first.")
        plan = plan_for(session, session.table(key), silver, columns=columns, bronzes=inputs.of(session, key))
        if plan and any(map(_is_ours, plan.inputs)) and not set(POSITION) <= set(plan.position):
            raise DeclarationError(
                f"{key} does not know which rows of Bronze it reads. Nothing was erased. Select "
                f"{' and '.join(POSITION)} in its `sql`."
            )
        return plan

    # The table that is named

    def find_keys(self) -> int:
        """Find the keys that have ever had the values, and their rows in Bronze. Return the number of keys."""
        db = self._db
        dialect = db.dialect
        plan = self.plan
        schema = dict.fromkeys(self.people.columns, TEXT)
        values = Wanted(self.people.columns, db.stage("values", schema, [record_batch(schema, self.values)]))
        self._rows = self._read_bronze(plan, values.columns)
        keys = self._keys(plan, self._rows, values.among_texts(dialect), wanted=[values])
        self._wanted = [keys, values]

        is_erased = " OR ".join(wanted.among_texts(dialect) for wanted in self._wanted)
        for each in plan.inputs:
            of_input = f"{self._rows} r WHERE {dialect.quote(_BRONZE)} = {dialect.literal(each.name)} AND ({is_erased})"
            if _is_ours(each):
                self._bronze_rows[each.name] = db.work("rows", f"SELECT DISTINCT {dialect.listed(ROW)} FROM {of_input}")
            elif rows := db.count(of_input):
                raise DeclarationError(
                    f"{each.bronze.table.label} has {rows} rows of those keys, and is someone else's, so nothing is "
                    "deleted from it. Nothing was erased. Have them deleted there, and then erase again."
                )
        return db.count(keys.table)

    def rows_in(self, bronze: str) -> Table | None:
        """Return a work table with the ROW of each row that a Bronze loses, if it has been loaded."""
        return self._bronze_rows.get(bronze)

    def remembered(self) -> dict[Criterion, Sequence[Person]]:
        """Return by what later loads know the people: by their keys, and a row that has none by the given values."""
        key = self.plan.silver.key
        columns = self.people.columns
        if set(columns) == set(key):
            return {self._criterion(key): [tuple(each[columns.index(name)] for name in key) for each in self.values]}
        found: dict[Criterion, Sequence[Person]] = {self._criterion(columns, unless=key): self.values}
        if key:
            found[self._criterion(key)] = self._db.rows(f"SELECT * FROM {self._wanted[0].table}")
        return found

    def _criterion(self, columns: Sequence[str], *, unless: Sequence[str] = ()) -> Criterion:
        types = tuple(str(self.plan.schema[name]) for name in (*columns, *unless))
        return Criterion(silver=self._key.name, columns=tuple(columns), unless=tuple(unless), types=types)

    # Each Silver

    def in_silver(self, name: str) -> InSilver | None:
        """Return what a Silver of those Bronzes loses, or None if it has no rows yet."""
        db = self._db
        dialect = db.dialect
        is_named = name == self._key.name
        plan = self.plan if is_named else self._plan(name, self._columns_alike(name))
        if plan is None:
            return None
        wanted = self._wanted if is_named else self._wanted_in(plan)
        is_erased = self._is_erased(plan)
        rows = self._rows if is_named else self._read_bronze(plan, ())
        assert rows
        keys = self._wanted[0] if is_named else self._keys(plan, rows, is_erased, wanted=wanted)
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

    def _keys(self, plan: Plan, rows: Table, condition: str, *, wanted: Sequence[Wanted]) -> Wanted:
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


def _is_ours(source: Input) -> bool:
    return source.bronze.source.traits.materialized
