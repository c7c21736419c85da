"""A table's state, as values."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from incremental_assets.state.tables import FORMAT_VERSION

D = TypeVar("D", bound="Details")

FORMAT_FIELD = "format"  # of the JSON in `job_state.details`: the format in which it was written


class Details(BaseModel):
    """A part of what a table remembers between runs.

    Each part is a subclass. All of a table's parts share one JSON object, so the fields' names are stored names.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    def over(self, stored: str | None) -> str:
        """Return the JSON to store: the fields that were given, written over those of the `stored` JSON."""
        given = self.model_dump(mode="json", exclude_unset=True)
        return json.dumps(json.loads(stored or "{}") | given | {FORMAT_FIELD: FORMAT_VERSION})


@dataclass(frozen=True)
class State:
    """A table's row in `job_state`."""

    table_name: str
    status: Literal["IDLE", "RUNNING", "FAILED"] = "IDLE"
    watermark: datetime | None = None
    row_count: int = 0
    owner: str | None = None
    lease_until: datetime | None = None
    batch_id: str | None = None  # of the last commit
    data_version: str | None = None
    revision: int = 0  # counts the commits
    last_started_at: datetime | None = None
    last_finished_at: datetime | None = None
    last_written_at: datetime | None = None  # the newest time that a run put on the table's rows
    last_error: str | None = None
    details: str | None = None  # JSON, which `load` reads
    updated_at: datetime | None = None  # of this row
    synced_until: datetime | None = None  # up to when the table is known to agree with its source
    read_at: datetime = datetime.min  # the warehouse's clock

    def load(self, part: type[D]) -> D:
        """Return one part of the details."""
        return part.model_validate_json(self.details or "{}")


def synced_until_of_all(states: Sequence[State]) -> datetime | None:
    """Return the time up to which each of some tables agrees with its source, or None if one has no such time."""
    times = [state.synced_until for state in states if state.synced_until]
    return min(times) if len(times) == len(states) else None


def lag_seconds(synced_until: datetime | None, *, now: datetime) -> float:
    """Return how far behind its source a table may be, or 0 if it has never agreed with it."""
    return round(max((now - synced_until).total_seconds(), 0), 3) if synced_until else 0.0
