"""Landing folders: `Landing` lists and fetches their files, and `Reader` turns each into a DuckDB SELECT."""

from incremental_assets.sources.files.landing.folder import Landing, Listing
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.files.reading.reader import Reader

__all__ = ["Delivery", "Landing", "Listing", "Parsed", "Reader"]
