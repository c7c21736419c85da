"""A Silver table's open rejects, over one merge. While it has none, and rejects none, this costs no statement."""

from collections import Counter
from dataclasses import replace

from incremental_assets.core.results import SilverResult
from incremental_assets.silver.columns import RANK
from incremental_assets.silver.outputs import Judged
from incremental_assets.silver.outputs.rejects import Rejects
from incremental_assets.silver.outputs.tombstones import Tombstones
from incremental_assets.silver.scope import Reads, Scope
from incremental_assets.silver.situation import Situation
from incremental_assets.silver.steps import close, reject, rules
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import select_list


class OpenRejects:
    """`by_reason` counts them: as the last merge left them, and after `judge` as this one will."""

    def __init__(self, situation: Situation) -> None:
        self._s, self._rejects, self._d = situation, situation.output(Rejects), situation.plan.dialect
        self._dismiss, counted = situation.run.options.mode == "dismiss_rejects", situation.recounts.get(Rejects.suffix)
        # No merge has judged those of format 1, or those that someone else has put there.
        self._unjudged = situation.details.open_reasons is None or bool(counted and counted.edited)
        self.by_reason = Counter(situation.details.open_reasons)
        self.verdicts: close.Verdicts | None = None

    def judge(self, batch: Judged | None) -> None:
        """Hold the open rejects and the new ones against what may close them. Raises if a rule stops the merge."""
        s, rejects, selects = self._s, self._rejects, []
        rejudged = rejects.rejudged(batch) if batch else None
        due = self._unjudged or (self.by_reason and (batch or self._dismiss))
        if due and rejects.fields and rejudged != "":
            stored = rejects.select(f"{rejects.is_open} AND NOT ({rejudged or '1 = 0'})")
            selects.append(self._as_read(f"({stored})", is_new=False))
        if batch and batch.rejected:
            selects.append(self._as_read(batch.rejected, is_new=True))
        if not selects:
            self.by_reason = Counter() if due else self.by_reason
            return

        snapshots = s.snapshots(Scope(Reads.RANGE)) if self._unjudged else batch.snapshots if batch else None
        closed = self._closed() if rejudged is not None else None
        evidence = close.Evidence(self._versions(batch), snapshots, self._unjudged, closed, self._dismiss)
        self.verdicts = close.judge(s.db, s.plan, " UNION ALL ".join(selects), s.irregular, evidence, s.now)
        self.by_reason = self.verdicts.open_new + self.verdicts.open_stored
        rules.check_fatal(s.plan, self.verdicts.open_new)

    def _as_read(self, rejects: Table | str, is_new: bool) -> str:
        plan, d = self._s.plan, self._d
        columns = {plan.raw(name): f"r.{d.quote(name)}" for name in plan.fields}
        columns |= {name: f"r.{d.quote(name)}" for name in reject.ADDED_COLUMNS} | {close.IS_NEW: str(int(is_new))}
        return f"SELECT {select_list(d, columns)} FROM {rejects} r"

    def _versions(self, batch: Judged | None) -> list[str]:
        """SELECTs of the good rows that were read, and of Silver's rows and tombstones unless they are old news."""
        s, d = self._s, self._d
        versions = [f"SELECT * FROM {batch.staged} s WHERE {d.quote(RANK)} IS NOT NULL"] if batch else []
        if s.scope.rebuild or not (self._unjudged or (batch and batch.rejected)):
            return versions
        unplaced = "".join(f", {d.cast('NULL', s.plan.delivered[name])} AS {d.quote(name)}" for name in s.plan.position)
        stored = filter(None, (s.current, s.output(Tombstones).stored()))
        return [*versions, *(f"SELECT t.*{unplaced} FROM ({rows}) t" for rows in stored)]

    def _closed(self) -> str:
        """A SELECT of how each stored reject was closed, so that judging its row again does not reopen it."""
        d, id = self._d, self._d.quote(reject.REJECT_ID)
        closure = {name: f"MAX(r.{d.quote(name)})" for name in close.CLOSURE}
        if self._dismiss:
            now = dict(zip(closure, map(d.literal, (self._s.now, close.DISMISSED)), strict=True))
            closure = {name: f"COALESCE({sql}, {now[name]})" for name, sql in closure.items()}
        return f"SELECT {id}, {select_list(d, closure)} FROM ({self._rejects.select()}) r GROUP BY {id}"

    def report(self, result: SilverResult) -> SilverResult:
        """A result with what is open once the merge has committed."""
        s, verdicts, rejects = self._s, self.verdicts, self._rejects
        if self.by_reason and s.samples:
            judged = verdicts and f"{verdicts.table} WHERE {self._d.quote(close.CLOSED_BY)} IS NULL"
            rows = judged or f"({rejects.select(rejects.is_open)}) r"
            result = replace(result, sample_open_rejects=reject.samples(s.db, s.plan.position, rows, s.samples))
        return replace(
            result,
            open_rejects=self.by_reason.total(),
            dismissed_rejects=verdicts.closed_stored if verdicts and self._dismiss else 0,
            standing_rule_failures=rules.among(s.plan.silver, self.by_reason),
        )
