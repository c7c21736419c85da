"""The table `erasures`, which keeps erased rows from being loaded again.

It has a hash of each erased key, and never the key. A key is a Silver's, so that `002` is known for the `2` that was
erased. Only the merge can read a row that way, and the loader is given its `Matching`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from incremental_assets.bronze.emptied import EmptiedScope, noting
from incremental_assets.core import arrays, names
from incremental_assets.core.digests import digest
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.hashing import HashKey
from incremental_assets.core.types import BIGINT, TEXT, TIMESTAMP, Schema
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import select_list
from incremental_assets.state.model import Details
from incremental_assets.state.run import Run
from incremental_assets.state.tables import ERASURES

_OWN_NUMBER = "audit__own_number"
_NO_KEY = HashKey("")
# What a merge may expect of Bronze, and rows on their way there may still lack
_EXPECTED: Schema = {
    names.INGESTED: TIMESTAMP,
    names.UPDATED: TIMESTAMP,
    names.SOURCE_FILE: TEXT,
    names.ROW_NUMBER: BIGINT,
}

Person = Sequence[str]  # the text of each column of a criterion


class Criterion(BaseModel):
    """The columns by which erased rows are known."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    silver: str
    columns: tuple[str, ...]
    unless: tuple[str, ...] = ()  # a row with a value in each of these, its key, is known by that alone
    types: tuple[str, ...]  # of the `columns`, and then of the others
    hashed: tuple[str, ...] = ()  # those of the `columns` that had hashes


class Unrecognisable(Exception):
    """Rows can no longer be read as they were when some were erased. The message says what has changed."""


class Matching(NamedTuple):
    """Reads a work table of rows for a run's Bronze as its Silvers do."""

    identify: Callable[
        [Run, Criterion, Table], str
    ]  # gives a SELECT of each one's ROW_NUMBER and its criterion's texts
    find_emptied: Callable[[Run, Table, Table], Sequence[EmptiedScope]]  # takes the erased ones' ROW_NUMBERs too


class ErasureDetails(Details):
    """Whether rows have been erased from a Bronze table."""

    has_erasures: bool | None = None  # None until `erasures` has been asked
    given_up: list[str] = []  # a digest of each criterion that is unrecognisable, as the user has confirmed


class Admitted(NamedTuple):
    """Some rows without the erased ones."""

    select: str
    erased_rows: int
    statements: Sequence[str] = ()  # to commit with them


@dataclass(frozen=True)
class _Kind:
    criterion: Criterion
    key_check: str


class Erasures:
    """What has been erased from a run's Bronze table."""

    def __init__(self, run: Run, matching: Matching | None = None) -> None:
        self._run = run
        self._matching = matching
        self._table = run.store.erasures
        self._given_up = list(run.state.load(ErasureDetails).given_up)

    @cached_property
    def _digests(self) -> dict[_Kind, set[str]]:
        run = self._run
        has_erasures = run.state.load(ErasureDetails).has_erasures
        if has_erasures is False:
            return {}
        rows = []
        if run.db.find(self._table):
            rows = self._read()
            if not rows and not run.state.row_count:
                self._check_was_not_renamed()
        elif has_erasures:
            run.stop(
                "erasures are gone",
                f"Rows were erased from {run.table.label}, but {self._table.label} is gone, so they could be loaded "
                "again. Restore it. Or run with `confirm: true`, and erase them again.",
                may_preview=False,
            )
        by_text: dict[tuple[str, str], set[str]] = defaultdict(set)
        for row in rows:
            by_text[row["criterion"], row["key_check"]].add(row["digest"])
        return {_Kind(Criterion.model_validate_json(text), check): found for (text, check), found in by_text.items()}

    def _read(self) -> list[dict[str, Any]]:
        """Return the rows of `erasures` for the table, and for its Silvers, which may have had another Bronze."""
        run = self._run
        dialect = run.db.dialect
        _, *silvers = run.session.declaration.with_readers(run.key.name)
        identities = [dialect.literal(dialect.identity(run.session.table(key))) for key in silvers]
        conditions = [
            run.store.rows_of(run.table),
            *(f"{dialect.quote('silver_name')} = {each}" for each in identities),
        ]
        wanted = dict.fromkeys(["criterion", "key_check", "digest"], TEXT)
        return run.store.read(self._table, wanted, f"({' OR '.join(conditions)}) AND {dialect.quote('path')} IS NULL")

    def _check_was_not_renamed(self) -> None:
        """Stop a table's first load if it has the key of one that people were erased from, and that is not declared."""
        run = self._run
        dialect = run.db.dialect
        declaration = run.session.declaration
        declared = {dialect.identity(run.session.table(key)) for key in declaration.tables}
        keys = {frozenset(silver.key) for silver in declaration.readers(run.key.name).values()}
        erased = run.db.rows(
            f"SELECT DISTINCT {dialect.listed(['table_name', 'silver_name', 'criterion'])} FROM {self._table} "
            f"WHERE {dialect.quote('path')} IS NULL"
        )
        former = set()
        for bronze, silver, text in erased:
            criterion = Criterion.model_validate_json(text)
            has_its_key = frozenset(criterion.unless or criterion.columns) in keys or frozenset() in keys
            if has_its_key and declared.isdisjoint([bronze, silver]):
                former.add(bronze)
        if not former:
            return
        name = dialect.quote("table_name")
        new = dialect.literal(dialect.identity(run.table))
        moves = [
            f"UPDATE {self._table} SET {name} = {new} WHERE {name} = {dialect.literal(old)};" for old in sorted(former)
        ]
        run.stop(
            "erasures of another name",
            f"People were erased from {' and '.join(sorted(former))}, which this pipeline does not declare. If "
            f"{run.table.label} is its new name, they would be loaded again. Nothing was loaded. To keep them out, "
            f"run: {' or '.join(moves)} If this table has other data, run with `confirm: true`.",
            may_preview=False,
        )

    @property
    def any(self) -> bool:
        """Whether there are any."""
        return bool(self._digests)

    @property
    def details(self) -> ErasureDetails | None:
        """What to remember, if it has been looked up."""
        return ErasureDetails(has_erasures=self.any, given_up=self._given_up) if "_digests" in vars(self) else None

    def admitted(self, select: str, *, bronze: Schema) -> Admitted:
        """Return the rows of a SELECT that have not been erased. The table has the columns `bronze` so far."""
        if not self.any:
            return Admitted(select, 0)
        db = self._run.db
        dialect = db.dialect
        number = dialect.quote(names.ROW_NUMBER)
        own = {name: field.sql for name, field in db.describe(f"({select})").items()}
        columns = {name: dialect.cast("NULL", column_type) for name, column_type in (bronze | _EXPECTED).items()} | own
        columns[_OWN_NUMBER] = columns[names.ROW_NUMBER]
        columns[names.ROW_NUMBER] = dialect.cast("ROW_NUMBER() OVER (ORDER BY 1)", BIGINT)
        numbered = db.work("arriving", f"SELECT {select_list(dialect, columns)} FROM ({select}) a")

        erased = sorted({row for kind in self._digests for row in self._erased_among(numbered, kind)})
        if names.ROW_NUMBER in own:
            own[names.ROW_NUMBER] = dialect.quote(_OWN_NUMBER)
        left = f"SELECT {select_list(dialect, own)} FROM {numbered} a"
        if not erased:
            return Admitted(left, 0)
        assert self._matching
        batch = arrays.record_batch({names.ROW_NUMBER: arrays.integer_array(erased)})
        numbers = db.stage("erased", {names.ROW_NUMBER: BIGINT}, [batch])
        left += f" WHERE NOT EXISTS (SELECT 1 FROM {numbers} e WHERE e.{number} = a.{number})"
        return Admitted(left, len(erased), noting(self._run, self._matching.find_emptied(self._run, numbered, numbers)))

    def _erased_among(self, rows: Table, kind: _Kind) -> list[int]:
        """Return the numbers of the rows that meet one criterion. They are hashed here, since SQL never has the key."""
        assert self._matching
        key = self._key_for(kind)
        schema = {names.ROW_NUMBER: BIGINT} | dict.fromkeys(kind.criterion.columns, TEXT)
        digests = self._digests[kind]
        try:
            select = self._matching.identify(self._run, kind.criterion, rows)
        except Unrecognisable as change:
            self._give_up(kind.criterion, change)
            return []
        erased = []
        for batch in self._run.db.stream(select, schema):
            numbers, *texts = (column.to_pylist() for column in batch.columns)
            hashes = _hashes(key, zip(*texts, strict=True))
            erased += [number for number, found in zip(numbers, hashes, strict=True) if found in digests]
        return erased

    def _give_up(self, criterion: Criterion, change: Unrecognisable) -> None:
        name = digest(criterion.model_dump_json())
        if name in self._given_up:
            return
        rows = "Those of their rows that have no key" if criterion.unless else "Their rows"
        self._run.stop(
            f"erasures by {name}",
            f"People were erased from {self._run.table.label} by {', '.join(criterion.columns)} of "
            f"silver/{criterion.silver}, but {change}. {rows} could come back. Nothing was loaded. Undo that edit. Or "
            "run with `confirm: true`, and erase those people again.",
            may_preview=False,
        )
        self._given_up.append(name)

    def _key_for(self, kind: _Kind) -> HashKey:
        for key in (self._run.session.declaration.read_hash_key(), _NO_KEY):
            if key and key.check == kind.key_check:
                return key
        raise DeclarationError(
            f"The rows that were erased from {self._run.table.label} are known by hashes of another `hash_key`, so "
            "they would be loaded again. Nothing was loaded. Give the `hash_key` that it had."
        )

    def adding(self, people: Mapping[Criterion, Sequence[Person]], *, silver: Table) -> list[str]:
        """Return the statements that remember some more people. Unless the run is dry, this makes the table."""
        run = self._run
        db = run.db
        key = run.session.declaration.read_hash_key() or _NO_KEY
        for kind in self._digests:
            self._key_for(kind)
        rows = []
        for criterion, each in people.items():
            new = set(_hashes(key, each)) - self._digests.get(_Kind(criterion, key.check), set())
            tables = map(db.dialect.identity, (run.table, silver))
            shared = (*tables, run.batch_id, run.now(), criterion.model_dump_json(), key.check)
            rows += [(*shared, found, None, None) for found in sorted(new)]
        if not rows or run.options.dry_run:
            return []
        if not db.find(self._table):
            db.ensure(db.dialect.create_table(self._table, ERASURES))
        staged = db.stage_rows("erasures", ERASURES, rows)
        return [db.dialect.insert(self._table, ERASURES, f"SELECT * FROM {staged} e")]


def _hashes(key: HashKey, people: Iterable[Person]) -> list[str]:
    """Return the hash of each person. None is like that of a protected value, with which it could be joined."""
    return key.hash_each(b"\xfe" + "\0".join(person).encode() for person in people)
