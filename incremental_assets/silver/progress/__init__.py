"""Which of Bronze's rows Silver has merged, and so which ones a run must read."""

from incremental_assets.silver.progress.base import Progress
from incremental_assets.silver.progress.overall import Overall, position, progress_of

__all__ = ["Overall", "Progress", "position", "progress_of"]
