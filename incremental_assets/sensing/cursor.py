"""What a sensor remembers between ticks. Losing it costs a second poll, never a row."""

import base64
import zlib
from typing import Self

from pydantic import BaseModel

from incremental_assets.sources.polling import PollState


class Asked(BaseModel):
    """The last request for a table, kept while its causes last."""

    causes: list[str]
    at: float
    attempt: int
    busy_at: float = 0.0  # when its run was last seen under way


class Cursor(BaseModel):
    """All that the sensor remembers."""

    requests: int = 0
    watches: dict[str, PollState] = {}  # by Bronze's name
    asked: dict[str, Asked] = {}  # by table key

    @classmethod
    def read(cls, text: str | None) -> Self:
        """Return the stored cursor, or a blank one in place of any that cannot be read."""
        try:
            return cls.model_validate_json(zlib.decompress(base64.b64decode(text or "")))
        except (ValueError, zlib.error):
            return cls()

    def write(self) -> str:
        """Return the cursor as text. It is compressed, since Dagster's MySQL storage holds 64 KB."""
        return base64.b64encode(zlib.compress(self.model_dump_json(exclude_defaults=True).encode())).decode()
