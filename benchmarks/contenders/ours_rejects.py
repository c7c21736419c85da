"""incremental-assets on files that are full of bad values. Each function returns the seconds of its last run."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from incremental_assets import Pipeline


def one_key(folder: str, warehouse: dict[str, str], rows: int) -> float:
    """Load versions of one key that are good and bad in turn."""
    pipeline = _delivered(folder, warehouse, (f"1,{'bad' if number % 2 else number}" for number in range(rows)))
    return _timed(pipeline, open_rejects=1)


def rebuild(folder: str, warehouse: dict[str, str], rows: int) -> float:
    """Rebuild a table that has an open reject for one key in a hundred."""
    pipeline = _delivered(folder, warehouse, (f"{key},{1 if key % 100 else 'bad'}" for key in range(rows)))
    pipeline.run()
    return _timed(pipeline, open_rejects=rows // 100, mode="rebuild")


def _delivered(folder: str, warehouse: dict[str, str], lines: Iterable[str]) -> Pipeline:
    landing = Path(folder, "landing")
    landing.mkdir(parents=True)
    (landing / "rows.csv").write_text("".join(f"{line}\n" for line in ("id,n", *lines)))
    content = {
        "warehouse": warehouse,
        "bronze": {"t": {"files": {"path": "landing"}}},
        "silver": {"t": {"source": "t", "key": "id", "columns": {"id": "bigint", "n": "integer"}}},
    }
    return Pipeline.from_content(content, Path(folder), origin="the benchmark", environment=None)


def _timed(pipeline: Pipeline, *, open_rejects: int, **options: Any) -> float:
    began = time.perf_counter()
    result = pipeline.run(**options)["silver/t"]
    if result.open_rejects != open_rejects:
        raise RuntimeError(result)
    return time.perf_counter() - began
