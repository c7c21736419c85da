"""incremental-assets, copying a table without a cursor into Bronze."""

from typing import Any

from incremental_assets import Pipeline


def run(folder: str, url: str, table: str, settings: dict[str, Any]) -> int:
    pipeline = Pipeline.model_validate(
        {
            "warehouse": {"type": "duckdb", "path": f"{folder}/{table}.duckdb", **settings},
            "connections": {"source": {"type": "postgres", "url": url}},
            "replicate": {"source": {"tables": {table: {"key": "order_id"}}}},
        }
    )
    return int(pipeline.run(select=f"bronze/{table}")[f"bronze/{table}"].loaded_rows)
