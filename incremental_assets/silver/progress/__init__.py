"""Which of Bronze's rows Silver has merged, and so which ones a run must read."""

from incremental_assets.silver.progress.base import Progress
from incremental_assets.silver.progress.checksums import HourlyChecksums
from incremental_assets.silver.progress.watermark import Watermark
from incremental_assets.sources import Source

__all__ = ["Progress", "progress_of"]


def progress_of(source: Source) -> type[Progress]:
    """How progress through a source's Bronze is kept."""
    return Watermark if source.managed else HourlyChecksums
