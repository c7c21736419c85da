"""incremental-assets, following the log of some tables. `settings` are those of the pipeline's file."""

from typing import Any

from incremental_assets import Pipeline


def run(settings: dict[str, Any]) -> int:
    """The versions that were merged."""
    return sum(result.rows_read for key, result in Pipeline(**settings).run().items() if key.startswith("silver/"))
