"""How one run differs from the usual."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal, Self, cast, get_args

from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import utc

Mode = Literal["incremental", "backfill", "replay_rejects", "dismiss_rejects", "rebuild"]
Moment = datetime | date | str | None


@dataclass(frozen=True)
class Options:
    """The options of `Pipeline.run` and of the launchpad."""

    mode: Mode | Literal["reconcile", "retention", "erase"] = "incremental"
    since: datetime | None = None
    until: datetime | None = None
    dry_run: bool = False
    confirm: bool = False
    repair: bool | None = None  # of a reconciliation; None leaves it to the declaration
    # Set only in a run that the sensor asked for: the marks of the deliveries that it saw still changing.
    unsettled: frozenset[str] | None = None

    @property
    def is_polled(self) -> bool:
        """Whether the run is one of many that follow a source, as the sensor's are, and not one that a user started."""
        return self.unsettled is not None

    @classmethod
    def parse(cls, mode: str, since: Moment, until: Moment, dry_run: bool, confirm: bool) -> Self:
        """Check a user's options. Times without a zone are UTC."""
        if mode not in get_args(Mode):
            raise DeclarationError(f"{mode!r} is not a mode; use one of {', '.join(get_args(Mode))}.")
        start = _moment("since", since)
        end = _moment("until", until)
        has_range = start is not None or end is not None
        if mode == "backfill" and not has_range:
            raise DeclarationError("A backfill needs a range; give `since`, `until` or both.")
        if mode != "backfill" and has_range:
            raise DeclarationError(f"`since` and `until` mean nothing in mode {mode}; use mode backfill.")
        if start and end and start >= end:
            raise DeclarationError(f"`since` ({start}) is not before `until` ({end}); swap or widen them.")
        return cls(mode=cast(Mode, mode), since=start, until=end, dry_run=dry_run, confirm=confirm)


def _moment(name: str, value: Moment) -> datetime | None:
    """Read the time that the option `name` gives, if any."""
    if not value:
        return None
    try:
        return utc(datetime.fromisoformat(str(value)))
    except ValueError:
        raise DeclarationError(f"`{name}`: {value!r} is not a time; write it like 2026-10-01T09:30.") from None
