"""incremental-assets, with its defaults. `settings` go into the `warehouse:` block, but for `history` and `protect`."""

import resource
from pathlib import Path
from typing import Any

from benchmarks.contenders import COLUMNS, duckdb_digest, postgres_digest
from incremental_assets import Pipeline, build_definitions
from incremental_assets.sensing.tick import sense

Settings = dict[str, Any]
_LATE_WITHIN = "1m"  # the first load is older than that when the last increment comes


def declaration(folder: str | Path, settings: Settings) -> dict[str, Any]:
    """The pipeline that the folder's files go through."""
    warehouse = {"type": "postgres"} if "url" in settings else {"type": "duckdb", "path": f"{folder}/warehouse.duckdb"}
    silver = {"source": "orders", "key": "order_id", "order_by": "updated_at", "columns": COLUMNS}
    silver |= {name: value for name, value in settings.items() if name == "history"}
    bronze = {"files": {"path": f"{folder}/landing"}}
    bronze |= {name: value for name, value in settings.items() if name == "protect"}
    declared = {
        "warehouse": warehouse | {name: value for name, value in settings.items() if name not in silver | bronze},
        "bronze": {"orders": bronze},
        "silver": {"orders": silver},
    }
    return declared | {"hash_key": "of the benchmark"} if "protect" in bronze else declared


def cap_memory(megabytes: int) -> None:
    """As `ulimit -v` does."""
    resource.setrlimit(resource.RLIMIT_AS, (megabytes * 10**6,) * 2)


def load(folder: str, file: str, settings: Settings) -> None:
    landing = Path(folder, "landing")
    landing.mkdir(exist_ok=True)
    (landing / Path(file).name).symlink_to(file)
    run(folder, settings)


def run(folder: str, settings: Settings) -> None:
    Pipeline(**declaration(folder, settings)).run()


def rebuild(folder: str, settings: Settings) -> None:
    Pipeline(**declaration(folder, settings)).run(mode="rebuild")


def erase(folder: str, keys: list[int], settings: Settings) -> None:
    result = Pipeline(**declaration(folder, settings)).erase("silver/orders", order_id=keys)
    if result.erased_keys != len(keys):
        raise RuntimeError(f"{result.erased_keys} of {len(keys)} keys were erased")


def tick(folder: str, settings: Settings) -> None:
    _quiet_tick(Pipeline(**declaration(folder, settings)))


def external_run(folder: str, settings: Settings) -> None:
    _external(folder, settings).run()


def external_tick(folder: str, settings: Settings) -> None:
    _quiet_tick(_external(folder, settings))


def bounded_run(folder: str, settings: Settings) -> None:
    _external(folder, settings, _LATE_WITHIN).run()


def bounded_tick(folder: str, settings: Settings) -> None:
    _quiet_tick(_external(folder, settings, _LATE_WITHIN))


def _external(folder: str, settings: Settings, late_within: str | None = None) -> Pipeline:
    """Another pipeline, to which the first one's Bronze is someone else's."""
    bronze = {"orders": {"external": {"table": "bronze.orders", "late_within": late_within}}}
    schemas = {"silver": "other_silver", "incremental": "other_state"}
    return Pipeline(**declaration(folder, settings) | {"bronze": bronze, "schemas": schemas})


def _quiet_tick(pipeline: Pipeline) -> None:
    """A tick with no cursor, which can skip nothing."""
    if broken := sense(pipeline, None).broken:
        raise RuntimeError(broken)


def extract(folder: str, url: str, table: str, settings: Settings) -> int:
    source = {"connection": "source", "table": table, "key": "order_id", "cursor": "updated_at"}
    pipeline = Pipeline.model_validate(
        {
            "warehouse": declaration(folder, settings)["warehouse"],
            "connections": {"source": {"type": "postgres", "url": url}},
            "bronze": {"orders": {"database": source}},
        }
    )
    return int(pipeline.run()["bronze/orders"].loaded_rows)


def copy_tables(source: str, warehouse: str, tables: list[str], parallel: int) -> int:
    database = {"connection": "source", "key": "order_id", "cursor": "updated_at"}
    pipeline = Pipeline.model_validate(
        {
            "warehouse": {"type": "postgres", "url": warehouse},
            "connections": {"source": {"type": "postgres", "url": source}},
            "parallel": parallel,
            "bronze": {name: {"database": database | {"table": name}} for name in tables},
            "silver": {name: {"source": name, "key": "order_id"} for name in tables},
        }
    )
    return sum(result.row_count for key, result in pipeline.run().items() if key.startswith("silver"))


def define(path: str) -> None:
    build_definitions(Pipeline.from_yaml(path)).get_repository_def().load_all_definitions()


def digest(folder: str, settings: Settings) -> object:
    return postgres_digest(settings["url"]) if "url" in settings else duckdb_digest(folder)
