"""Finishing the tables that have nothing to do in a few statements for all, so that many tables cost little."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from incremental_assets.core.errors import DatabaseError, HasWork, MissingObject, TransientError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.results import Result
from incremental_assets.engines.warehouse import INLINE_ROWS, Described
from incremental_assets.pipeline.table import perform
from incremental_assets.silver import sizes
from incremental_assets.sources import Source, source_of
from incremental_assets.sql.dialect import Table
from incremental_assets.state import counts
from incremental_assets.state.model import State
from incremental_assets.state.quiet import QuietRun, record_together
from incremental_assets.state.session import Session
from incremental_assets.state.tables import FORMAT_VERSION

FEWEST = 3  # for fewer tables, a look that finds work would cost more than one that finds none saves


def finish(
    session: Session, keys: Sequence[TableKey], options: Options, described: Described
) -> Iterator[tuple[TableKey, Result]]:
    """Run those of some tables that are quiet. The others, and any that meet an error, are left to ordinary runs."""
    keys = [key for key in keys if _can_be_quiet(session, key)]
    if options != Options() or len(keys) < FEWEST:  # a sensor asks only for tables that have work
        return
    try:
        if session.store.version != FORMAT_VERSION:
            return
        states, read_at = session.store.states(), time.monotonic()
        for start in range(0, len(keys), INLINE_ROWS):
            likely = _likely(session, keys[start : start + INLINE_ROWS], states)
            runs = [QuietRun(session, key, options, state, read_at) for key, state in likely.items()]
            yield from _finish_group(session, runs, described).items()
    except DatabaseError:
        session.close()


def _can_be_quiet(session: Session, key: TableKey) -> bool:
    """Whether its step finds out at little cost that it has work."""
    declaration = session.declaration
    if key.layer == "bronze":
        return source_of(declaration, key.name).can_be_quiet
    return all(source_of(declaration, source.name).managed for source in declaration.upstream(key))


def _likely(session: Session, keys: Sequence[TableKey], states: Mapping[str, State]) -> dict[TableKey, State]:
    """The tables whose last run ended well, and came after the last load of their sources."""

    def state(key: TableKey) -> State:
        identity = session.db.dialect.identity(session.table(key))
        return states.get(identity) or State(identity)

    def is_likely(key: TableKey) -> bool:
        written = state(key).last_written_at
        loads = filter(None, (state(source).last_written_at for source in session.declaration.upstream(key)))
        return bool(state(key).status == "IDLE" and written and all(load <= written for load in loads))

    return {key: state(key) for key in keys if is_likely(key)}


def _finish_group(session: Session, runs: Sequence[QuietRun], described: Described) -> dict[TableKey, Result]:
    results = dict[TableKey, Result]()
    with session.db.only_reading(described):
        _read_ahead(session, runs)
        for run in runs:
            try:
                results[run.key], _ = perform(run)
            except TransientError:
                raise
            except Exception:
                continue
    session.db.statements.clear()
    with suppress(HasWork):
        if results:
            record_together(session.store, [run for run in runs if run.key in results])
        return results
    return {}


def _read_ahead(session: Session, runs: Sequence[QuietRun]) -> None:
    """Ask in a statement or two what each of the steps would ask for itself."""
    db, probes, by_kind = session.db, list[str](), defaultdict[type[Source], list[Table]](list)
    for run in runs:
        probes += counts.questions(db, run.table, run.state, sizes.uncounted() if run.key.layer == "silver" else ())
        if run.key.layer == "bronze":
            by_kind[type(source_of(session.declaration, run.key.name))].append(run.table)
    with suppress(MissingObject):
        db.scalars(probes)
    for kind, tables in by_kind.items():
        kind.read_ahead(session.store, tables)
