"""The warehouse as a Dagster resource."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import dagster as dg
from pydantic import Field

from incremental_assets.core.log import log
from incremental_assets.pipeline import Pipeline
from incremental_assets.state.session import Session


class WarehouseResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The warehouse of a pipeline.

    Example:
        @dg.asset(deps=[["silver", "orders"]])
        def order_count(incremental_warehouse: WarehouseResource) -> int:
            with incremental_warehouse.get_connection() as connection:
                return connection.execute("SELECT COUNT(*) FROM silver.orders").fetchone()[0]
    """

    settings: dict[str, str] = Field(description="As the pipeline declares them, without secrets. For reading only.")
    pipeline: ClassVar[Pipeline]

    @classmethod
    def of(cls, declared: Pipeline) -> "WarehouseResource":
        """Return the resource of a pipeline."""

        # For each run Dagster makes the resource anew from its config, which must hold no secret.
        class Warehouse(WarehouseResource):
            """The warehouse that holds the Bronze and Silver tables and their watermarks."""

            pipeline: ClassVar[Pipeline] = declared

        return Warehouse(settings=declared.warehouse.public())

    def session(self, caller: str, log: logging.Logger = log) -> Session:
        """Return a session, which connects when first used. Whoever waits for its locks is told of `caller`."""
        if self.settings != self.pipeline.warehouse.public():
            raise dg.Failure(
                "The warehouse's settings in this run's config are not the pipeline's. "
                "Remove them from the config, and make any change in the pipeline's `warehouse` block.",
                allow_retries=False,
            )
        return Session(self.pipeline, caller, log=log)

    @contextmanager
    def get_connection(self) -> Iterator[Any]:
        """Open the driver's own connection, in UTC and autocommit. On DuckDB it waits its turn for the file."""
        with self.session("a Dagster asset") as session:
            yield session.db.connection
