"""Watching pending files from poll to poll, until they have stood still.

A copy can keep an old modification time, so only a fingerprint that was seen to stay the same counts. What is
remembered must fit in a sensor's cursor, so only the newest files are watched one by one, and the others as sets.
"""

from collections.abc import Sequence
from typing import NamedTuple

from incremental_assets.core.digests import mark
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.polling import PollState

_ONE_BY_ONE = 16


class Watched(NamedTuple):
    """One file, or a set of files that settle together."""

    version: str  # a mark, which differs once any of them changes
    paths: list[str]
    settles_at: float


def watch(pending: Sequence[Delivery], remembered: PollState, *, now: float, settle: float) -> list[Watched]:
    """Return when the pending files will have stood still for `settle` seconds, the newest first, and remember them."""
    newest_first = sorted(pending, key=lambda delivery: (_time(delivery), delivery.path), reverse=True)
    older = newest_first[_ONE_BY_ONE:]
    # The backlog keeps its members while it settles. If each new file pushed another one in, it never would.
    backlog = [delivery for delivery in older if _time(delivery) <= remembered.backlog_until]
    if not backlog or _version(backlog) not in remembered.pending:
        backlog = older
    sets = [[delivery] for delivery in newest_first[:_ONE_BY_ONE]]
    sets += filter(None, [older[: len(older) - len(backlog)], backlog])

    first_seen = {}
    watched = []
    for deliveries in sets:
        version = _version(deliveries)
        first_seen[version] = min(remembered.pending.get(version, now), now)
        watched.append(Watched(version, [delivery.path for delivery in deliveries], first_seen[version] + settle))
    remembered.pending = first_seen
    remembered.backlog_until = _time(backlog[0]) if backlog and watched[-1].settles_at > now else 0.0
    return watched


def _time(delivery: Delivery) -> float:
    return delivery.last_changed.timestamp()


def _version(deliveries: Sequence[Delivery]) -> str:
    return mark([(delivery.path, delivery.fingerprint) for delivery in deliveries])
