"""incremental-assets with no Silver table, so that reading files is all that it does."""

from pathlib import Path

from benchmarks.contenders import duckdb_digest, ours
from benchmarks.contenders.ours import Settings, declaration
from incremental_assets import Pipeline

cap_memory = ours.cap_memory


def load(folder: str, file: str, settings: Settings) -> int:
    landing = Path(folder, "landing")
    landing.mkdir(parents=True, exist_ok=True)
    (landing / Path(file).name).symlink_to(file)
    return int(Pipeline(**declaration(folder, settings) | {"silver": {}}).run()["bronze/orders"].loaded_rows)


def digest(folder: str, settings: Settings) -> object:
    return duckdb_digest(folder, "bronze.orders")
