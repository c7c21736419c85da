"""A table's state, as values."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict

D = TypeVar("D", bound="Details")


class Details(BaseModel):
    """What a source or the merge remembers between runs. Each has its own subclass, whose fields are stored names."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def over(self, stored: str | None) -> str:
        """The JSON to store: the fields that were given, over those of the `stored` JSON."""
        return json.dumps(json.loads(stored or "{}") | self.model_dump(mode="json", exclude_unset=True))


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
    details: str | None = None  # JSON, which `recall` reads
    updated_at: datetime | None = None  # of this row
    read_at: datetime = datetime.min  # the warehouse's clock

    def recall(self, kind: type[D]) -> D:
        """The details, as their owner declares them."""
        return kind.model_validate_json(self.details or "{}")
