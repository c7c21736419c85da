"""<table>__rejects: what was delivered, and could not become a row. Each is open until dismissed or mended."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from incremental_assets.bronze.rows import Rows
from incremental_assets.core import names
from incremental_assets.core.results import BronzeResult, Reject
from incremental_assets.core.types import BIGINT, LARGE_TEXT, TEXT, TIMESTAMP, Schema
from incremental_assets.sql import ddl
from incremental_assets.sql.dialect import Fields
from incremental_assets.sql.script import Script
from incremental_assets.state.model import Details
from incremental_assets.state.run import Run

R = TypeVar("R", bound=BronzeResult)
SUFFIX, LINE, CONTENT, SAMPLES = "__rejects", "audit__line", "audit__text", 5
_MENDED = "Since mended: "
REJECTS: Schema = {
    names.SOURCE_FILE: TEXT,
    LINE: BIGINT,
    CONTENT: LARGE_TEXT,
    names.REASON: TEXT,
    names.BATCH: TEXT,
    names.UPDATED: TIMESTAMP,
}


class RejectDetails(Details):
    open_rejects: int | None = None  # None in format 1, which kept no count


class Rejects:
    """The table, for the length of one commit. While none of its rows is open, a load does not look at it."""

    def __init__(self, run: Run) -> None:
        self._run, self._table = run, run.db.dialect.companion(run.table, SUFFIX)
        self._added: Sequence[Rows] | None = None
        self._mended: str | None = None
        # What an earlier commit of this run rejected has not been seen by anyone yet.
        self._dismisses = run.options.mode == "dismiss_rejects" and not run.results
        self._stored = self._first_open() if run.state.load(RejectDetails).open_rejects != 0 else []

    @cached_property
    def _fields(self) -> Fields | None:
        return self._run.db.find(self._table)

    def keep(self, malformed: Sequence[Rows]) -> None:
        """Have the commit make the table, and add some rows to it."""
        self._added = malformed

    def close_mended(self, condition: str) -> None:
        """Have the commit close some rows, and say so in their reason."""
        self._mended = condition if self._fields else None

    def script(self) -> Script:
        """What dismisses the earlier rows, if the run is to, and adds the new ones."""
        run, d = self._run, self._run.db.dialect
        statements = [d.insert(self._table, rows.columns, rows.select) for rows in self._added or ()]
        closed, reason, now = d.quote(names.CLOSED), d.quote(names.REASON), d.literal(run.now())
        if self._mended:
            sets = f"{closed} = COALESCE({closed}, {now}), {reason} = '{_MENDED}' || {reason}"
            standing = f"SUBSTR({reason}, 1, {len(_MENDED)}) <> '{_MENDED}'"
            statements.insert(0, f"UPDATE {self._table} SET {sets} WHERE {standing} AND {self._mended}")
        if self._dismisses and self._stored:
            statements.insert(0, f"UPDATE {self._table} SET {closed} = {now} WHERE {closed} IS NULL")
        needed = statements or self._added is not None
        return Script(
            ddl.conform(d, self._table, self._fields, REJECTS | {names.CLOSED: TIMESTAMP}) if needed else [], statements
        )

    def report(self, result: R) -> R:
        """A result with the rows that are open, once the script has run."""
        run, stored = self._run, self._stored[0][-1] if self._stored else 0
        found = [] if self._dismisses else self._stored
        if (self._added or self._mended) and not run.options.dry_run:
            found = self._first(f"{run.db.dialect.quote(names.CLOSED)} IS NULL")
        samples = [Reject(f"{path}{f', line {line}' if line else ''}", "", None, why) for path, line, why, _ in found]
        return replace(
            result,
            open_rejects=(int(found[0][-1]) if found else 0) + result.rejected_rows * run.options.dry_run,
            sample_open_rejects=tuple(samples) if run.session.declaration.samples else (),
            dismissed_rejects=int(stored) * self._dismisses,
        )

    def _first_open(self) -> list[tuple[Any, ...]]:
        if not self._fields:
            return []
        return self._first(
            f"{self._run.db.dialect.quote(names.CLOSED)} IS NULL" if names.CLOSED in self._fields else "1 = 1"
        )

    def _first(self, condition: str) -> list[tuple[Any, ...]]:
        """The file, line and reason of the newest few rows, each with the number of all."""
        d, q = self._run.db.dialect, self._run.db.dialect.quote
        columns = f"{d.listed([names.SOURCE_FILE, LINE, names.REASON])}, COUNT(*) OVER ()"
        select = f"SELECT {columns} FROM {self._table} WHERE {condition} ORDER BY {q(names.UPDATED)} DESC, 1, 2"
        return self._run.db.rows(d.limit(select, SAMPLES))
