"""<table>__rejects: what was delivered, and could not become a row. Each is open until dismissed or repaired."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, TypeVar

from incremental_assets.bronze.batch import SelectRows
from incremental_assets.bronze.manifest import Load
from incremental_assets.core import names
from incremental_assets.core.results import BronzeResult, Reject
from incremental_assets.core.types import BIGINT, LARGE_TEXT, TEXT, TIMESTAMP, Schema
from incremental_assets.sql import ddl
from incremental_assets.sql.dialect import Dialect, Fields
from incremental_assets.sql.expressions import any_of
from incremental_assets.sql.script import Script
from incremental_assets.state.model import Details
from incremental_assets.state.run import Run

R = TypeVar("R", bound=BronzeResult)

SUFFIX = "__rejects"
LINE = "audit__line"
CONTENT = "audit__text"
REJECTS: Schema = {
    names.SOURCE_FILE: TEXT,
    LINE: BIGINT,
    CONTENT: LARGE_TEXT,
    names.REASON: TEXT,
    names.BATCH: TEXT,
    names.UPDATED: TIMESTAMP,
}

_SAMPLES = 5
_REPAIRED = "Since mended: "  # goes before the reason


def from_lines(dialect: Dialect, first_lines: Mapping[Load, int]) -> str:
    """Return the condition of the rejects of some loads, each from a line on."""
    quote = dialect.quote
    conditions = [
        f"{quote(names.SOURCE_FILE)} = {dialect.literal(load.path)} "
        f"AND {quote(names.UPDATED)} = {dialect.literal(load.loaded_at)} AND {quote(LINE)} >= {line}"
        for load, line in first_lines.items()
    ]
    return any_of(conditions)


class RejectDetails(Details):
    """How many of a Bronze table's rejects are open."""

    open_rejects: int | None = None  # None until they have been counted


class _Open(NamedTuple):
    """The open rejects."""

    total: int = 0
    samples: tuple[Reject, ...] = ()  # the newest few


class Rejects:
    """A Bronze table's rejects, for the length of one commit. While none is open, a load does not look at them."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._table = run.db.dialect.companion(run.table, SUFFIX)
        # What an earlier commit of this run rejected has not been seen by anyone yet.
        self._dismisses = run.options.mode == "dismiss_rejects" and not run.results
        self._open_before = _Open()
        if run.state.load(RejectDetails).open_rejects != 0 and self._fields:
            self._open_before = self._read_open(can_be_closed=names.CLOSED in self._fields)

    @cached_property
    def _fields(self) -> Fields | None:
        return self._run.db.find(self._table)

    def script(self, added: Sequence[SelectRows], *, repaired: str | None, create: bool) -> Script:
        """Return what dismisses the earlier rejects if the run is to, closes the `repaired` ones, and adds new ones.

        The table is made when it is first needed, and with `create` in any case.
        """
        dialect = self._run.db.dialect
        closed = dialect.quote(names.CLOSED)
        reason = dialect.quote(names.REASON)
        now = dialect.literal(self._run.now())
        statements = []
        if self._dismisses and self._open_before.total:
            statements.append(f"UPDATE {self._table} SET {closed} = {now} WHERE {closed} IS NULL")
        if repaired and self._fields:
            sets = f"{closed} = COALESCE({closed}, {now}), {reason} = '{_REPAIRED}' || {reason}"
            unmarked = f"SUBSTR({reason}, 1, {len(_REPAIRED)}) <> '{_REPAIRED}'"
            statements.append(f"UPDATE {self._table} SET {sets} WHERE {unmarked} AND {repaired}")
        statements += [dialect.insert(self._table, rows.columns, rows.select) for rows in added]
        if not (statements or create):
            return Script()
        schema = REJECTS | {names.CLOSED: TIMESTAMP}
        return Script(ddl.conform(dialect, self._table, self._fields, schema=schema), statements)

    def report(self, result: R, *, changed: bool = False) -> R:
        """Return a result with the rejects that are open. `changed` says that a script has added or repaired some."""
        run = self._run
        found = _Open() if self._dismisses else self._open_before
        if run.options.dry_run:
            found = found._replace(total=found.total + result.rejected_rows)
        elif changed:
            found = self._read_open(can_be_closed=True)
        return replace(
            result,
            open_rejects=found.total,
            sample_open_rejects=found.samples,
            dismissed_rejects=self._open_before.total if self._dismisses else 0,
        )

    def _read_open(self, *, can_be_closed: bool) -> _Open:
        dialect = self._run.db.dialect
        is_open = f"{dialect.quote(names.CLOSED)} IS NULL" if can_be_closed else "1 = 1"
        columns = f"{dialect.listed([names.SOURCE_FILE, LINE, names.REASON])}, COUNT(*) OVER ()"
        newest_first = f"{dialect.quote(names.UPDATED)} DESC, 1, 2"
        select = f"SELECT {columns} FROM {self._table} WHERE {is_open} ORDER BY {newest_first}"
        total = 0
        samples = []
        for path, line, reason, count in self._run.db.rows(dialect.limit(select, _SAMPLES)):
            total = int(count)
            origin = f"{path}, line {line}" if line else path
            samples.append(Reject(origin=origin, column="", value=None, reason=reason))
        return _Open(total, tuple(samples))
