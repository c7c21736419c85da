"""Erasing people: one transaction deletes what `search` has found, and stores the sizes that the next run expects."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from incremental_assets.bronze import rejects as bronze_rejects
from incremental_assets.bronze.emptied import noting
from incremental_assets.bronze.erasures import ErasureDetails, Erasures
from incremental_assets.bronze.manifest import Manifest
from incremental_assets.core import names
from incremental_assets.core.errors import IncrementalError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.redaction import message_of
from incremental_assets.core.results import ErasureResult, PurgeResult
from incremental_assets.declaration import Declaration
from incremental_assets.pipeline.erasure import malformed
from incremental_assets.pipeline.erasure.people import People
from incremental_assets.pipeline.erasure.search import InSilver, Request, Search, among, row_of, under_former_names
from incremental_assets.pipeline.matching import emptied_scopes
from incremental_assets.pipeline.selection import run_tables
from incremental_assets.pipeline.table import check_name
from incremental_assets.silver.outputs.changes import ChangesOutput, erasing, former_columns
from incremental_assets.silver.rejects.new import REJECT_ID
from incremental_assets.silver.rejects.stored import REJECTS, count_open
from incremental_assets.silver.state import SilverDetails
from incremental_assets.silver.steps.rules import count_failing_rows
from incremental_assets.sources import source_of
from incremental_assets.sql.dialect import Table
from incremental_assets.state.counts import sizes_less
from incremental_assets.state.model import Details
from incremental_assets.state.protocol import perform, retrying, transaction
from incremental_assets.state.run import TICK, Run
from incremental_assets.state.session import Session


@dataclass(kw_only=True)
class _Removal:
    """What an erasure does to one table and to those beside it."""

    run: Run
    statements: list[str] = field(default_factory=list)
    rows: dict[str, int] = field(default_factory=dict)  # that it removes, by suffix
    details: Callable[[], Sequence[Details]] = tuple  # to store, once the statements have run
    shares_keys: bool = False

    def delete(self, suffix: str, table: Table, condition: str) -> int:
        """Add the deletion of some rows, and return their number."""
        self.rows[suffix] = self.run.db.count(f"{table} WHERE {condition}")
        if self.rows[suffix]:
            self.statements.append(f"DELETE FROM {table} WHERE {condition}")
        return self.rows[suffix]


def erase(session: Session, key: TableKey, people: People, *, dry_run: bool) -> ErasureResult:
    """Erase some people of a Silver from its Bronzes, from every Silver of those, and from the tables beside them."""
    declaration = session.declaration
    related = {each for bronze in declaration.upstream(key) for each in declaration.with_readers(bronze.name)}
    keys = [each for each in declaration.tables if each in related and _is_written(declaration, each)]
    for each in keys:
        check_name(session, each)
    # A mistake in the request shows before any table is claimed, and so leaves none FAILED.
    retrying(session, [key])(Request, session, key, people)

    runs = [Run(session, each, Options("erase", dry_run=dry_run)) for each in keys]
    removals: list[_Removal] = []
    erased_keys = 0
    not_found = 0

    def attempt() -> None:
        nonlocal erased_keys, not_found
        search = Search(session, Request(session, key, people))
        erased_keys = search.erased_keys
        not_found = search.people_not_found()
        removals[:] = [(_of_bronze if run.key.layer == "bronze" else _of_silver)(run, search) for run in runs]
        if not dry_run:
            _commit(removals)

    perform(runs, attempt)
    removed = {f"{each.run.key}{suffix}": rows for each in removals for suffix, rows in each.rows.items() if rows}
    warnings = []
    if not_found:
        warnings.append(
            f"No row of Bronze had the values of {not_found} of the {len(people.values)} who were named. Unless they "
            "are gone already, check their letter case, and for a hashed column any padding."
        )
    if not dry_run:
        warnings += _merge_again(session, [each.run.key for each in removals if each.shares_keys])
    return ErasureResult(
        erased_keys=erased_keys,
        removed_rows=removed,
        beyond_reach=_beyond_reach(declaration, key, keys),
        warnings=tuple(warnings),
        dry_run=dry_run,
    )


def _is_written(declaration: Declaration, key: TableKey) -> bool:
    return key.layer == "silver" or source_of(declaration, key.name).traits.materialized


def _of_bronze(run: Run, search: Search) -> _Removal:
    db = run.db
    dialect = db.dialect
    traits = source_of(run.session.declaration, run.key.name).traits
    remembered = search.remembered(run.key.name)
    removal = _Removal(run=run, statements=Erasures(run).adding(remembered, silver=search.plan.table))
    details: list[Details] = [ErasureDetails(has_erasures=True)]
    removal.details = lambda: details

    rows = search.rows_in(run.key.name)
    if rows:
        is_erased = among(row_of(dialect, db.describe(run.table)).values(), rows)
        if removal.delete("", run.table, is_erased) != db.count(rows):
            raise IncrementalError(
                f"The rows of {run.table.label} cannot be told apart by their audit columns, which `sql` or someone "
                "else has changed. Nothing was erased. Select those columns as they are, or load the table again."
            )
    if rows and removal.rows[""]:
        emptied = emptied_scopes(run, rows, identity=lambda plan: row_of(dialect, plan.fields))
        removal.statements += noting(run, emptied)
        removal.statements += Manifest(run.store, run.table).without(f"SELECT * FROM {rows}")
        version = [names.UPDATED, names.ROW_NUMBER]
        for suffix in traits.caches:
            cache = dialect.companion(run.table, suffix)
            if db.find(cache):
                removal.statements.append(dialect.delete(cache, version, f"SELECT * FROM {rows}"))

    rejects = dialect.companion(run.table, bronze_rejects.SUFFIX)
    # The reject of a table's row is named by its key. A malformed line may be anyone's, so it loses only its text.
    column = names.SOURCE_FILE if traits.mirrors_a_table else bronze_rejects.CONTENT
    people = [person for each in remembered.values() for person in each]
    is_theirs = malformed.naming(db, rejects, people, column=column) if db.find(rejects) else None
    if is_theirs and traits.mirrors_a_table:
        removal.delete(bronze_rejects.SUFFIX, rejects, is_theirs)
        details.append(bronze_rejects.RejectDetails(open_rejects=None))
    elif is_theirs:
        removal.rows[bronze_rejects.SUFFIX] = db.count(f"{rejects} WHERE {is_theirs}")
        removal.statements.append(f"UPDATE {rejects} SET {dialect.quote(column)} = NULL WHERE {is_theirs}")
    return removal


def _of_silver(run: Run, search: Search) -> _Removal:
    removal = _Removal(run=run)
    found = search.in_silver(run.key.name)
    signature = run.state.load(SilverDetails).signature
    if not (found and signature):  # it has merged nothing yet
        return removal
    dialect = run.db.dialect
    for suffix, (table, fields) in found.tables.items():
        if suffix == REJECTS:
            assert found.rejects
            removal.delete(suffix, table, among([dialect.quote(REJECT_ID)], found.rejects))
        elif condition := found.keys.among_stored(dialect, fields):
            if suffix == ChangesOutput.suffix:
                if former := former_columns(fields, present=signature.casts):
                    condition += f" OR ({under_former_names(dialect, found.keys, fields, former=former)})"
                removal.rows[suffix], statements = erasing(run, table, condition, key=signature.identity.key)
                removal.statements += statements
            else:
                removal.delete(suffix, table, condition)
    removal.shares_keys = found.shares_keys
    removal.details = lambda: [_findings_left(run, found, removal.rows)]
    return removal


def _findings_left(run: Run, found: InSilver, removed: Mapping[str, int]) -> SilverDetails:
    """Return what a Silver's checks go by, as it is once the rows are gone."""
    before = run.state.load(SilverDetails)
    silver = run.session.declaration.silver[run.key.name]
    failing = {rule: count_failing_rows(run.db, silver, run.table, rule=rule) for rule in before.failing_rows}
    return SilverDetails(
        open_reasons=count_open(run.db, *found.tables[REJECTS]) if removed.get(REJECTS) else before.open_reasons,
        failing_rows={rule: rows for rule, rows in failing.items() if rows},
        lacks_keys=before.lacks_keys or found.shares_keys,
    )


def _commit(removals: Sequence[_Removal]) -> None:
    with transaction([each.run for each in removals]):
        for each in removals:
            each.run.write(each.statements)
        details = [each.details() for each in removals]
        # Every record follows every write, since on Snowflake it locks the table of states for everyone.
        for each, its_details in zip(removals, details, strict=True):
            run = each.run
            rows = each.rows.get("", 0)
            counted = {suffix: rows for suffix, rows in each.rows.items() if suffix != ChangesOutput.suffix}
            has_fed = each.rows.get(ChangesOutput.suffix)
            run.record(
                PurgeResult(status="SUCCESS", watermark=run.state.watermark, purged_rows=rows),
                row_count=run.state.row_count - rows,
                changed=any(each.rows.values()),
                written_at=run.write_time() + TICK if has_fed else None,
                details=[sizes_less(run.state, counted), *its_details],
            )


def _merge_again(session: Session, keys: Sequence[TableKey]) -> tuple[str, ...]:
    """Give some Silvers back the keys that other people's rows have too. Return a warning for each that fails."""
    if not keys:
        return ()
    with closing(run_tables(session, keys, Options())) as outcomes:
        return tuple(
            f"{key} lacks some keys that others' rows have too, until a run of it succeeds: {message_of(outcome)}"
            for key, outcome in outcomes
            if isinstance(outcome, Exception)
        )


def _beyond_reach(declaration: Declaration, named: TableKey, keys: Sequence[TableKey]) -> tuple[str, ...]:
    places = [source_of(declaration, key.name).origin() for key in declaration.upstream(named)]
    if declaration.silver[named.name].sql:
        places.append(f"the rows of Bronze that the `sql` of {named} leaves out")
    for key in keys:
        places += [f"{other}, which {key} reads too" for other in declaration.upstream(key) if other not in keys]
        if key.layer == "silver" and declaration.silver[key.name].changes:
            places.append(f"the key of each delete in {key}__changes, and what its readers have stored")
    places.append("the warehouse's backups, its time travel, and its free space until that is used again")
    if declaration.samples:
        places.append("the samples that Dagster has stored")
    if declaration.hash_key is None:
        places.append(
            "the record of this erasure, against which a guessed key can be tested, since there is no `hash_key`"
        )
    return tuple(dict.fromkeys(places))
