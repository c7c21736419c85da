"""A Silver table's open rejects, over one merge. While it has none, and rejects none, this costs no statement."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from incremental_assets.core.results import Reject, SilverResult
from incremental_assets.silver.columns import RANK
from incremental_assets.silver.outputs import Judged
from incremental_assets.silver.outputs.rejects import Rejects
from incremental_assets.silver.steps import close, reject, rules
from incremental_assets.silver.steps.snapshots import Snapshots
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import select_list
from incremental_assets.state.run import Run


class OpenRejects:
    """`known` counts them by reason, as the last merge left them. None has them all judged afresh."""

    def __init__(self, run: Run, rejects: Rejects, known: dict[str, int] | None) -> None:
        self._run, self._rejects, self._plan, self._d = run, rejects, rejects.plan, rejects.plan.dialect
        self._dismiss, self.unjudged = run.options.mode == "dismiss_rejects", known is None
        self.by_reason = Counter(known)
        self.verdicts: close.Verdicts | None = None

    def judge(
        self,
        batch: Judged | None,
        stored_versions: Callable[[], Sequence[str | None]],
        snapshots: Callable[[], Snapshots | None],
        irregular: Sequence[str],
        now: datetime,
    ) -> None:
        """Hold the open rejects and the new ones against the batch, and against Silver's rows and tombstones."""
        rejects, d, q = self._rejects, self._d, self._d.quote
        rejudged, selects = rejects.rejudged(batch) if batch else None, []
        due = self.unjudged or (self.by_reason and (batch or self._dismiss))
        if due and rejects.fields and rejudged != "":
            stored = rejects.select(f"{rejects.is_open} AND NOT ({rejudged or '1 = 0'})")
            selects.append(self._as_read(f"({stored})", is_new=False))
        if batch and batch.rejected:
            selects.append(self._as_read(batch.rejected, is_new=True))
        if not selects:
            self.by_reason = Counter() if due else self.by_reason
            return

        versions = [f"SELECT * FROM {batch.staged} s WHERE {q(RANK)} IS NOT NULL"] if batch else []
        # An earlier merge has held the stored rejects against these.
        if (self.unjudged or (batch and batch.rejected)) and not (batch and batch.scope.rebuild):
            unplaced = "".join(f", {d.cast('NULL', self._plan.delivered[n])} AS {q(n)}" for n in self._plan.position)
            versions += [f"SELECT t.*{unplaced} FROM ({rows}) t" for rows in stored_versions() if rows]
        closed = self._closed(now) if rejudged is not None else None
        evidence = close.Evidence(versions, snapshots(), self.unjudged, closed, self._dismiss)
        self.verdicts = close.judge(self._run.db, self._plan, " UNION ALL ".join(selects), irregular, evidence, now)
        self.by_reason = self.verdicts.open_new + self.verdicts.open_stored
        rules.check_fatal(self._plan, self.verdicts.open_new)

    def _as_read(self, rejects: Table | str, is_new: bool) -> str:
        plan, d = self._plan, self._d
        columns = {plan.raw(name): f"r.{d.quote(name)}" for name in plan.fields}
        columns |= {name: f"r.{d.quote(name)}" for name in reject.ADDED_COLUMNS} | {close.IS_NEW: str(int(is_new))}
        return f"SELECT {select_list(d, columns)} FROM {rejects} r"

    def _closed(self, now: datetime) -> str:
        """A SELECT of how each stored reject was closed, so that judging its row again does not reopen it."""
        d, id = self._d, self._d.quote(reject.REJECT_ID)
        closure = {name: f"MAX(r.{d.quote(name)})" for name in close.CLOSURE}
        if self._dismiss:
            values = (now, close.DISMISSED)
            closure = {
                n: f"COALESCE({sql}, {d.literal(v)})" for (n, sql), v in zip(closure.items(), values, strict=True)
            }
        return f"SELECT {id}, {select_list(d, closure)} FROM ({self._rejects.select()}) r GROUP BY {id}"

    def report(self, result: SilverResult, samples: int) -> SilverResult:
        """A result with what is open once the merge has committed."""
        verdicts, rejects, shown = self.verdicts, self._rejects, tuple[Reject, ...]()
        if self.by_reason and samples:
            rows = (
                f"{verdicts.table} WHERE {self._d.quote(close.CLOSED_BY)} IS NULL"
                if verdicts
                else f"({rejects.select(rejects.is_open)}) r"
            )
            shown = reject.samples(self._run.db, self._plan.position, rows, samples)
        return replace(
            result,
            open_rejects=self.by_reason.total(),
            sample_open_rejects=shown,
            dismissed_rejects=verdicts.closed_stored if verdicts and self._dismiss else 0,
            standing_rule_failures=rules.among(self._plan.silver, self.by_reason),
        )
