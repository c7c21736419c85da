"""What the sensor is told of the tables by whoever shows them and starts their runs."""

from collections.abc import Collection
from dataclasses import dataclass

from incremental_assets.core.keys import TableKey


@dataclass(frozen=True, kw_only=True)
class Shown:
    """The tables of which something is known that the warehouse does not say."""

    busy: Collection[TableKey] = ()  # an unfinished run has yet to get to their end
    red: Collection[TableKey] = ()  # they show as failed, which only a run of them can end
    aging: Collection[TableKey] = ()  # they have a `freshness`, and have not run for half of it
    unchecked: Collection[TableKey] = ()  # a run has wiped their checks
