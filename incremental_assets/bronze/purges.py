"""What a Bronze table remembers of `retention`."""

from datetime import datetime

from incremental_assets.state.model import Details


class PurgeDetails(Details):
    """How far Bronze has been purged."""

    purged_until: datetime | None = None  # loads up to this time may lack the rows that no table would miss
