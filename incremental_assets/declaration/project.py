"""The declaration of a whole pipeline."""

import warnings
from datetime import timedelta
from pathlib import Path
from typing import Self

from pydantic import Field, PrivateAttr, model_validator

from incremental_assets.core.keys import TableKey
from incremental_assets.declaration import yaml_file
from incremental_assets.declaration.base import Duration, Model, Name
from incremental_assets.declaration.bronze import Bronze
from incremental_assets.declaration.databases import DuckDB, SourceDatabase, WarehouseSettings
from incremental_assets.declaration.silver import Silver


class Schemas(Model):
    """The names of the three schemas."""

    bronze: Name = "bronze"
    silver: Name = "silver"
    incremental: Name = "incremental"


class Declaration(Model):
    """A warehouse, and the Bronze and Silver tables in it."""

    name: Name | None = None
    """Prefixes asset keys, jobs, sensors and resources, so that pipelines can share a code location."""
    warehouse: WarehouseSettings = DuckDB()
    connections: dict[str, SourceDatabase] = {}
    """Source databases, by name."""
    schemas: Schemas = Schemas()
    lock_timeout: Duration = timedelta(minutes=10)
    """How long a run waits for a table that another run holds."""
    samples: bool = True
    """Show sample changes, rejects and keys in results and in Dagster. Switch off for private data."""
    bronze: dict[Name, Bronze] = Field(min_length=1)
    silver: dict[Name, Silver] = {}

    _root: Path = PrivateAttr(default_factory=Path.cwd)

    @classmethod
    def from_yaml(cls, path: str | Path) -> Self:
        """Read a declaration. Relative paths in it start at the file's folder."""
        declaration = yaml_file.read(cls, path)
        declaration._root = Path(path).absolute().parent
        return declaration

    @property
    def root(self) -> Path:
        """The folder at which relative paths start."""
        return self._root

    @property
    def keys(self) -> list[str]:
        """The tables' keys, such as bronze/orders, each after the one that it reads."""
        return list(map(str, self.tables))

    @property
    def tables(self) -> dict[TableKey, Bronze | Silver]:
        """Every table's declaration, each after the one that it reads."""
        bronze = {TableKey("bronze", name): table for name, table in self.bronze.items()}
        return {**bronze, **{TableKey("silver", name): table for name, table in self.silver.items()}}

    def upstream(self, key: TableKey) -> TableKey | None:
        """The table that a table reads."""
        return TableKey("bronze", self.silver[key.name].source) if key.layer == "silver" else None

    def readers(self, bronze: str) -> dict[str, Silver]:
        """The Silver tables that read a Bronze table."""
        return {name: table for name, table in self.silver.items() if table.source == bronze}

    def family(self, bronze: str) -> list[str]:
        """`with_readers`, as text."""
        return list(map(str, self.with_readers(bronze)))

    def with_readers(self, bronze: str) -> list[TableKey]:
        """A Bronze table, and then the Silver tables that read it."""
        return [TableKey("bronze", bronze), *(TableKey("silver", name) for name in self.readers(bronze))]

    @model_validator(mode="after")
    def _references_resolve(self) -> Self:
        for name, bronze in self.bronze.items():
            connection = bronze.source.connection_name()
            if connection and connection not in self.connections:
                raise ValueError(f"bronze.{name}: no connection is named {connection!r}; add it to `connections`")
            if late := [key for key in bronze.source.waits_for() if self._writes(key)]:
                raise ValueError(
                    f"bronze.{name}: {late[0]} is loaded by this pipeline, which cannot run it before a Bronze "
                    "table; remove it from `deps`, or move one of the two to another pipeline"
                )
        for name, silver in self.silver.items():
            if silver.source not in self.bronze:
                known = ", ".join(self.bronze)
                raise ValueError(f"silver.{name}: no Bronze table is named {silver.source!r}; use one of {known}")
            self._check_silver(f"silver.{name}", silver, self.bronze[silver.source])
        return self

    def _writes(self, asset: str) -> bool:
        prefix = f"{self.name}/" if self.name else ""
        table = {f"{prefix}{key}": table for key, table in self.tables.items()}.get(asset)
        return table is not None and not (isinstance(table, Bronze) and table.source.own_table())

    def _check_silver(self, where: str, silver: Silver, bronze: Bronze) -> None:
        if silver.order_by and (bronze.snapshot or bronze.marks_deletes):
            raise ValueError(
                f"{where}: a delete inferred from a snapshot or by reconcile has no value for "
                f"{list(silver.order_by)}; remove `order_by`, so that versions go by capture time"
            )
        if len(silver.key) < len(bronze.source.delete_key()):
            raise ValueError(
                f"{where}: reconcile deletes by {list(bronze.source.delete_key())}, so one row that is gone "
                f"would delete all that share its {list(silver.key)}; "
                "use the same key, or switch `reconcile.deletes` off"
            )
        if silver.skip_snapshots and not bronze.snapshot:
            raise ValueError(f"{where}: its source has no `snapshot: true`; remove `skip_snapshots`")
        if silver.sql:
            from incremental_assets.declaration import queries

            if constructs := queries.beyond_one_row(silver.sql, self.warehouse.type):
                warnings.warn(
                    f"{where}: `sql` uses {' and '.join(constructs)}. Increments equal a rebuild only for SQL "
                    "that works row by row; move the rest into an asset downstream of Silver.",
                    stacklevel=2,
                )
