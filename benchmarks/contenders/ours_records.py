"""incremental-assets on records of other shapes. `settings` name the `shape`."""

from pathlib import Path
from typing import Any

from benchmarks.contenders import COLUMNS, lines_digest, ours
from incremental_assets import Pipeline

_LINES = {
    "source": "orders",
    "unnest": "lines",
    "replace_by": "order_id",
    "key": ["order_id", "position"],
    "order_by": "updated_at",
    "columns": {
        "order_id": "bigint",
        "position": {"type": "integer", "source_column": "audit__index"},
        "sku": {"type": "text", "source_column": "lines_sku"},
        "qty": {"type": "integer", "source_column": "lines_qty"},
        "updated_at": "timestamp",
    },
}


def load(folder: str, file: str, settings: dict[str, Any]) -> None:
    landing = Path(folder, "landing")
    landing.mkdir(exist_ok=True)
    (landing / Path(file).name).symlink_to(file)
    declared = ours.declaration(folder, {})
    silvers = declared["silver"]
    match settings["shape"]:
        case "patches":
            silvers["orders"]["when_absent"] = "keep"
        case "keyless":
            silvers["orders"] = {"source": "orders", "key": [], "columns": COLUMNS}
        case "children":
            silvers["order_lines"] = _LINES
    Pipeline(**declared).run()


def digest(folder: str, settings: object) -> object:
    return lines_digest(folder, "SELECT order_id, position, sku, qty FROM silver.order_lines")
