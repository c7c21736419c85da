"""The context of a merge: what it finds before it reads a row, and what none of its steps changes.

That is how the table stands, how it must change, and which rows are due.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from incremental_assets.bronze.purges import PurgeDetails
from incremental_assets.core import names
from incremental_assets.core.types import utc
from incremental_assets.engines import Warehouse
from incremental_assets.silver import notices as silver_notices
from incremental_assets.silver.outputs import OUTPUTS, Output, output_probes
from incremental_assets.silver.outputs.rejects import RejectsOutput
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.progress import MergeProgress
from incremental_assets.silver.rejects.stored import REJECTS, StoredRejects
from incremental_assets.silver.schema_evolution import Alteration, SchemaChange, compare, current_rows
from incremental_assets.silver.scope import MergeScope, Reads
from incremental_assets.silver.state import Signature, SilverDetails, signature_of
from incremental_assets.silver.steps.snapshots import Snapshots, arrived_in_order, find_snapshots
from incremental_assets.state.counts import Recount, recount
from incremental_assets.state.notices import Notices
from incremental_assets.state.run import TICK, Run
from incremental_assets.state.store import Store

OutputKind = TypeVar("OutputKind", bound=Output)
SAMPLES = 5  # of each kind of row that a result shows


@dataclass(frozen=True, kw_only=True)
class MergeContext:
    """One merge's starting point."""

    run: Run
    plan: Plan
    signature: Signature  # of the plan
    details: SilverDetails  # as the last merge left them
    change: SchemaChange
    progress: MergeProgress
    outputs: Sequence[Output]
    recounts: Mapping[str, Recount]  # the sizes of Silver and of its companion tables, by suffix
    current: str | None  # a SELECT of Silver's rows, if there is a table
    watermark: datetime | None  # the time up to which the rows of every input have been merged
    now: datetime  # the time that this merge puts on rows
    notices: Notices  # as they stand before any row is judged
    repairs: Sequence[str]  # warnings that only this run gives, of what it finds missing and does without
    edited: bool  # someone else has changed Silver since its last rebuild
    mixed: bool  # since all of Bronze was last merged, the way to judge a row has changed

    @property
    def db(self) -> Warehouse:
        """The warehouse."""
        return self.run.db

    @property
    def scope(self) -> MergeScope:
        """What the merge reads."""
        return self.progress.scope

    @property
    def samples(self) -> int:
        """How many rows of each kind the result may show."""
        return SAMPLES

    @property
    def irregular(self) -> list[str]:
        """The columns that are known to need the whole cast. A rebuild finds them afresh."""
        return [] if self.scope.rebuild else self.details.irregular

    @property
    def rejects(self) -> StoredRejects:
        """The rejects of earlier merges."""
        return self.output(RejectsOutput).stored

    @property
    def rejects_are_unjudged(self) -> bool:
        """Whether the table of rejects may have rows that no merge has tried to close, as when someone added some."""
        counted = self.recounts.get(REJECTS)
        return self.details.open_reasons is None or (counted is not None and counted.edited)

    def output(self, kind: type[OutputKind]) -> OutputKind:
        """Return one of the outputs."""
        return next(output for output in self.outputs if isinstance(output, kind))

    def find_snapshots(self, scope: MergeScope, incomplete: Sequence[str]) -> Snapshots | None:
        """Return the snapshots that a merge of some scope must consider, or None if the source gives none."""
        return find_snapshots(
            self.run.store,
            self.plan,
            scope,
            merged_until=self.run.state.watermark,
            loaded_until=self.progress.watermark(),
            incomplete=incomplete,
        )


def establish(run: Run, plan: Plan) -> MergeContext:
    """Look at the table, its state and its inputs, and return the context of a merge."""
    details = run.state.load(SilverDetails)
    notices = run.state.load(Notices)
    signature = signature_of(plan)
    change = compare(run, plan, details, new=signature)
    scope = MergeScope.of(run.options).at_least(change.reads)

    # What has someone else done to the tables?
    outputs = [kind(run.db, plan) for kind in OUTPUTS]
    recounts = _recount(run, change, outputs)
    repairs = []
    for output in outputs:
        counted = recounts.get(output.suffix)
        if counted is None:
            continue
        rows_were_edited = counted.edited and (output.counted or not output.suffix)
        if counted.found is None or (rows_were_edited and output.consulted):  # it cannot wait for a rebuild
            scope = scope.at_least(Reads.ALL)
            if counted.edited:
                repairs.append(f"{counted}, and has been made again from the rows that Bronze still has.")
        elif rows_were_edited:
            notices = silver_notices.with_edit_by_hand(notices, output.suffix, counted)
    if change.alteration is Alteration.CREATE:
        run.start_over()
        details = SilverDetails()
        notices = Notices()
    edited = silver_notices.silver_was_edited(notices)

    # Which rows are due?
    mixed = details.mixed or bool(change.recast or change.edited_rules)
    progress = MergeProgress(run.store, plan, details=details, watermark=run.state.watermark, scope=scope)
    if mixed and _history_judges_old_rows(run, plan, scope=scope, progress=progress):
        scope = scope.at_least(Reads.ALL)  # so that Silver agrees with it
        progress = MergeProgress(run.store, plan, details=details, watermark=run.state.watermark, scope=scope)

    news = progress.news
    notices = silver_notices.with_unapplied_edits(notices, change)
    notices = silver_notices.after_reading(notices, progress.scope, reloaded=news.revised)
    if news.lost_rows and not progress.merged_before and purged_until(run.store, plan):
        repairs.append("Bronze has been purged by `retention`, so this table starts from the rows that are left.")
    elif news.lost_rows and not news.revised:
        notices = silver_notices.with_lost_rows(notices, news.lost_rows)

    current = current_rows(plan, change)
    watermark = progress.merged_before
    if current and change.alteration is Alteration.ADOPT:  # its watermark is that of the job that filled it
        watermark = _newest_update(run.db, current)
    return MergeContext(
        run=run,
        plan=plan,
        signature=signature,
        details=details,
        change=change,
        progress=progress,
        outputs=outputs,
        recounts=recounts,
        current=current,
        watermark=watermark,
        # The change feed dates what it owes from before this run one tick earlier, which must be a new time too.
        now=run.write_time() + TICK,
        notices=notices,
        repairs=repairs,
        edited=edited,
        mixed=mixed,
    )


def purged_until(store: Store, plan: Plan) -> datetime | None:
    """Return the time up to which `retention` has taken rows from any input."""
    times = [store.state(each.bronze.table).load(PurgeDetails).purged_until for each in plan.inputs]
    return max((time for time in times if time), default=None)


def _recount(run: Run, change: SchemaChange, outputs: Sequence[Output]) -> dict[str, Recount]:
    """Return the sizes of Silver and of its companion tables, by suffix, if it has been written before."""
    if change.before:
        suffixes = [output.suffix for output in outputs if output.wanted]
        probes = output_probes(run.db, run.table, run.state, suffixes=suffixes)
        return dict(zip(probes, recount(run.db, list(probes.values())), strict=True))
    if run.state.row_count and not change.fields:
        return {"": Recount(run.table, expected=run.state.row_count, found=None)}
    return {}


def _history_judges_old_rows(run: Run, plan: Plan, *, scope: MergeScope, progress: MergeProgress) -> bool:
    """Return whether history is about to read all of Bronze, as it does unless snapshots arrive in order."""
    if not plan.silver.history or not plan.from_snapshots:
        return False
    if scope.reads is not Reads.NEW:
        return True
    return not arrived_in_order(plan.loaded_snapshots(run.store, progress.watermark()), run.state.watermark)


def _newest_update(db: Warehouse, rows: str) -> datetime | None:
    (newest,) = db.row(f"SELECT MAX({db.dialect.quote(names.UPDATED)}) FROM ({rows}) t")
    return utc(newest) if newest else None
