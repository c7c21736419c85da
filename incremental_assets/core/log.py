"""The package's logger."""

import logging
from typing import NamedTuple

from incremental_assets.core.keys import TableKey

log = logging.getLogger("incremental_assets")


class Progress(NamedTuple):
    """How far a table has come. A log record that reports this has it as its attribute `progress`."""

    key: TableKey
    done: int | None = None
    total: int | None = None
