"""The context of a merge: what it finds before it reads a row, and what none of its steps changes.

That is how the table stands, how it must change, and which rows are due.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from incremental_assets.core import names
from incremental_assets.core.types import utc
from incremental_assets.engines import Warehouse
from incremental_assets.silver.losses import BronzeLosses
from incremental_assets.silver.outputs import OUTPUTS, Output, output_probes
from incremental_assets.silver.outputs.rejects import RejectsOutput
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.progress import MergeProgress
from incremental_assets.silver.rejects.stored import REJECTS, StoredRejects
from incremental_assets.silver.schema_evolution import Alteration, SchemaChange, compare, current_rows
from incremental_assets.silver.scope import MergeScope, Reads
from incremental_assets.silver.state import Signature, SilverDetails, signature_of
from incremental_assets.silver.steps.delivered import DeliveredSnapshots, find_snapshots, least_reads
from incremental_assets.state.counts import Recount, recount
from incremental_assets.state.notices import Notices
from incremental_assets.state.run import TICK, Run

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
    merged_until: datetime | None  # the watermark in the table's state, unless the table is gone
    now: datetime  # the time that this merge puts on rows
    losses: BronzeLosses
    notices: Notices  # that this merge does not end. Each is a stop.
    remade: Mapping[str, Recount]  # the tables that someone has dropped or edited, and that are made again, by suffix
    edited: bool  # someone else has added or removed rows of Silver, or may have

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

    def find_snapshots(
        self, scope: MergeScope, *, known: DeliveredSnapshots | None = None
    ) -> DeliveredSnapshots | None:
        """Return the snapshots that a merge of some scope must consider, or None if the source gives none.

        What this merge has found of the `known` ones counts in place of what the last one has.
        """
        findings = known or self.details
        return find_snapshots(
            self.run.store,
            self.plan,
            scope,
            merged_until=self.merged_until,
            loaded_until=self.progress.watermark(),
            incomplete=findings.incomplete,
            confirmed=findings.confirmed,
        )


def establish(run: Run, plan: Plan) -> MergeContext:
    """Look at the table, its state and its inputs, and return the context of a merge."""
    details = run.state.load(SilverDetails)
    notices = run.state.load(Notices)
    signature = signature_of(plan)
    change = compare(run, plan, details, new=signature)
    scope = MergeScope.of(run.options).at_least(change.reads)
    if details.lacks_keys:
        scope = scope.at_least(Reads.ALL)

    # What has someone else done to the tables?
    outputs = [kind(run.db, plan) for kind in OUTPUTS]
    recounts = _recount(run, change, outputs)
    remade = {}
    for output in outputs:
        counted = recounts.get(output.suffix)
        if counted and (counted.found is None or (counted.edited and output.counted)):
            scope = scope.at_least(Reads.ALL)
            if counted.edited:
                remade[output.suffix] = counted
    edited = bool(notices.notices) or ("" in recounts and recounts[""].edited)
    merged_until = run.state.watermark
    if change.alteration is Alteration.CREATE:  # any progress is that of a table that someone dropped
        details = SilverDetails()
        notices = Notices()
        merged_until = None

    # Which rows are due?
    progress = MergeProgress(run.store, plan, details=details, watermark=merged_until, scope=scope)
    loaded_until = progress.watermark()
    if merged_until and loaded_until and not progress.scope.rebuild:
        reads = least_reads(run.store, plan, progress.scope, merged_until=merged_until, loaded_until=loaded_until)
        scope = progress.scope.at_least(reads)
        if scope != progress.scope:
            progress = MergeProgress(run.store, plan, details=details, watermark=merged_until, scope=scope)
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
        merged_until=merged_until,
        # The change feed dates what it owes from before this run one tick earlier, which must be a new time too.
        now=run.write_time() + TICK,
        losses=BronzeLosses(run.store, [each.bronze for each in plan.inputs]),
        notices=_notices_left(notices, progress),
        remade=remade,
        edited=edited,
    )


def _notices_left(notices: Notices, progress: MergeProgress) -> Notices:
    """Return the notices whose remedy is not the merge that is due."""
    if progress.scope.full:
        notices = notices.after("full_merge")
    if progress.scope.rebuild:
        notices = notices.after("rebuild")
    if progress.news.revised:
        notices = notices.after("reload")
    return notices


def _recount(run: Run, change: SchemaChange, outputs: Sequence[Output]) -> dict[str, Recount]:
    """Return the sizes of Silver and of its companion tables, by suffix, if it has been written before."""
    if change.before:
        suffixes = [output.suffix for output in outputs if output.wanted]
        probes = output_probes(run.db, run.table, run.state, suffixes=suffixes)
        return dict(zip(probes, recount(run.db, list(probes.values())), strict=True))
    if run.state.row_count and not change.fields:
        return {"": Recount(run.table, expected=run.state.row_count, found=None)}
    return {}


def _newest_update(db: Warehouse, rows: str) -> datetime | None:
    (newest,) = db.row(f"SELECT MAX({db.dialect.quote(names.UPDATED)}) FROM ({rows}) t")
    return utc(newest) if newest else None
