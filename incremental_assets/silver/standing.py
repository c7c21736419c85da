"""What is wrong with a Silver table beyond one run: each warning is repeated until its cause is gone or accepted."""

from collections.abc import Mapping, Sequence

from incremental_assets.silver.outputs import Output
from incremental_assets.silver.scope import Reads, Scope
from incremental_assets.silver.state import RULE, SilverDetails
from incremental_assets.sources.loads import News
from incremental_assets.state.counts import Recount

_ACCEPT = "To keep it as it is, run with `confirm: true`."
REPEATED = f"Some keys were found to have several rows. A rebuild leaves each with one. {_ACCEPT}"
# The topics. The first is followed by a table's suffix.
_EDITED, _LOST, _PARTS, _WITHDRAWN, _SKIPPED = "edited", "lost", "parts", "withdrawn", "skipped"


class Standing:
    """The warnings that stand, as one merge finds and leaves them."""

    def __init__(self, details: SilverDetails) -> None:
        self.by_topic, self.recast = dict(details.standing), list(details.recast)
        self.repeated_keys, self.invalid_history_keys = details.repeated_keys, details.invalid_history_keys
        self._mended: list[str] = []

    @property
    def silver_was_edited(self) -> bool:
        """Whether someone else has added or removed rows since the last rebuild."""
        return _EDITED in self.by_topic

    def note_counts(self, recounts: Mapping[str, Recount], outputs: Sequence[Output]) -> Reads:
        """Note what was done by hand. Returns what must be read to mend the tables that cannot wait for a rebuild."""
        reads = Reads.NEW
        for output in outputs:
            if not (counted := recounts.get(output.suffix)):
                continue
            rows_matter = counted.edited and (output.counted or not output.suffix)
            if counted.found is None or (rows_matter and output.consulted):
                reads = Reads.ALL
                if counted.edited:
                    self._mended.append(f"{counted}, and has been made again from the rows that Bronze still has.")
            elif rows_matter:
                self.by_topic[_EDITED + output.suffix] = (
                    f"{counted}, so someone else has changed it. A rebuild makes it what Bronze gives. {_ACCEPT}"
                )
        return reads

    def note_merge(self, scope: Scope, recast: Sequence[str], news: News, by_retention: bool) -> None:
        """Note what this merge brings, and drop what it mends. `by_retention` says who took any lost rows."""
        self.recast = list(dict.fromkeys([*self.recast, *recast]))
        self.invalid_history_keys *= not scope.whole
        self.repeated_keys *= not scope.rebuild
        for topic in list(self.by_topic):
            beside = topic.startswith(_EDITED) and topic != _EDITED
            if (scope.whole and beside) or (scope.rebuild and topic == _EDITED) or (news.revised and topic == _LOST):
                del self.by_topic[topic]
        if by_retention:
            self._mended.append(
                "Bronze has been purged by `retention`, so this table starts from the rows that are left."
            )
        elif news.lost_rows and not news.revised:
            self.by_topic[_LOST] = (
                f"{news.lost_rows} rows were deleted from Bronze before they were merged here. A backfill with "
                f"`confirm: true` loads again those whose files are still in the folder. {_ACCEPT}"
            )

    def note_whole_merge(self, untouched: int, withdrawn: int) -> None:
        """Note the rows that Bronze no longer has, and so were not read anew, and how many of them are withdrawn."""
        self.recast = self.recast if untouched else []
        self.by_topic.pop(_WITHDRAWN, None)
        if withdrawn:
            self.by_topic[_WITHDRAWN] = (
                f"{withdrawn} rows may come from the earlier reading of a file that has been read again. Bronze no "
                "longer has them to tell. Restore Bronze by a backfill with `confirm: true`; then a rebuild with "
                f"`confirm: true` removes those that are wrong. {_ACCEPT}"
            )

    def note_parts(self, warning: str | None, replace: bool) -> None:
        """Note whether the newest snapshots look like parts of one. Only new ones `replace` an earlier verdict."""
        if replace:
            self.by_topic.pop(_PARTS, None)
            self.by_topic |= {_PARTS: warning} if warning else {}

    def note_decider(self, purged: str | None, skips_changed: bool) -> None:
        """Note whether a skipped snapshot could not be undone, since Bronze has lost the `purged` one before it."""
        if not purged:
            self.by_topic.pop(_SKIPPED, None)
        elif skips_changed:
            self.by_topic[_SKIPPED] = (
                f"{purged} is now the newest snapshot, but Bronze has lost rows of it, so Silver may still hold what "
                "a skipped one brought. Deliver a good snapshot, or restore that one by a backfill with `confirm: "
                f"true`. {_ACCEPT}"
            )

    def accept(self) -> None:
        """The user has said that the table is right as it is."""
        self.by_topic, self.recast, self.repeated_keys, self.invalid_history_keys = {}, [], 0, 0

    def warnings(self) -> list[str]:
        """All that the user should be told now."""
        rules = [name for name in self.recast if name.startswith(RULE)]
        columns = [name for name in self.recast if name not in rules]
        edits = [f"The way to read {', '.join(columns)}"] * bool(columns) + [rule.capitalize() for rule in rules]
        remedy = f"Use mode replay_rejects for the rejected rows, and rebuild for all. {_ACCEPT}"
        unapplied = [f"{edit} changed, and applies to new rows only. {remedy}" for edit in edits]
        return [*unapplied, *self._mended, *self.by_topic.values(), *[REPEATED] * bool(self.repeated_keys)]
