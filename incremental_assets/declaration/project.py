"""The declaration of a whole pipeline, and how it is read from YAML."""

import os
import warnings
from collections.abc import Hashable
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import Field, PrivateAttr, ValidationError, model_validator

from incremental_assets.core.errors import DeclarationError
from incremental_assets.declaration.base import Duration, Model, Name
from incremental_assets.declaration.bronze import Bronze
from incremental_assets.declaration.databases import DuckDB, Source, Warehouse
from incremental_assets.declaration.silver import Silver

# For the errors that pydantic words for programmers.
_REMEDIES = {
    "missing": "this setting is required; add it",
    "union_tag_not_found": "add a `type`, such as postgres",
    **dict.fromkeys(("model_type", "model_attributes_type", "dict_type"), "write settings here, each as `name: value`"),
}


class Schemas(Model):
    """The names of the three schemas."""

    bronze: Name = "bronze"
    silver: Name = "silver"
    incremental: Name = "incremental"


class Declaration(Model):
    """A warehouse, and the Bronze and Silver tables in it."""

    name: Name | None = None
    """Prefixes asset keys, jobs, sensors and resources, so that pipelines can share a code location."""
    warehouse: Warehouse = DuckDB()
    connections: dict[str, Source] = {}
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
        try:
            with Path(path).open("rb") as file:
                declaration = cls.model_validate(yaml.load(file, _Loader))
        except OSError as error:
            raise DeclarationError(f"Cannot read {path}: {error.strerror}.") from None
        except yaml.YAMLError as error:
            raise DeclarationError(f"{path} is not valid YAML: {error}") from None
        except ValidationError as error:
            raise DeclarationError("\n".join(f"{path}: {_explain(e)}" for e in error.errors())) from None
        declaration._root = Path(path).absolute().parent
        return declaration

    @property
    def root(self) -> Path:
        """The folder at which relative paths start."""
        return self._root

    @property
    def keys(self) -> list[str]:
        """The tables' keys, such as bronze/orders, each after the one that it reads."""
        return [f"bronze/{name}" for name in self.bronze] + [f"silver/{name}" for name in self.silver]

    def readers(self, bronze: str) -> dict[str, Silver]:
        """The Silver tables that read a Bronze table."""
        return {name: table for name, table in self.silver.items() if table.source == bronze}

    def family(self, bronze: str) -> list[str]:
        """The keys of a Bronze table and of the Silver tables that read it."""
        return [f"bronze/{bronze}", *(f"silver/{name}" for name in self.readers(bronze))]

    @model_validator(mode="after")
    def _references_resolve(self) -> Self:
        for name, bronze in self.bronze.items():
            connection = bronze.database and bronze.database.connection
            if connection and connection not in self.connections:
                raise ValueError(f"bronze.{name}: no connection is named {connection!r}; add it to `connections`")
        for name, silver in self.silver.items():
            if silver.source not in self.bronze:
                known = ", ".join(self.bronze)
                raise ValueError(f"silver.{name}: no Bronze table is named {silver.source!r}; use one of {known}")
            self._check_silver(f"silver.{name}", silver, self.bronze[silver.source])
        return self

    def _check_silver(self, where: str, silver: Silver, bronze: Bronze) -> None:
        if silver.order_by and (bronze.snapshot or bronze.marks_deletes):
            raise ValueError(
                f"{where}: a delete inferred from a snapshot or by reconcile has no value for "
                f"{list(silver.order_by)}; remove `order_by`, so that versions go by capture time"
            )
        if bronze.database and bronze.marks_deletes and len(silver.key) < len(bronze.database.key):
            raise ValueError(
                f"{where}: reconcile deletes by {list(bronze.database.key)}, so one row that is gone would delete "
                f"all that share its {list(silver.key)}; use the same key, or switch `reconcile.deletes` off"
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

    @model_validator(mode="after")
    def _targets_differ(self) -> Self:
        owners: dict[str, str] = {}
        for layer, tables in (("bronze", self.bronze), ("silver", self.silver)):
            for name, table in tables.items():
                external = isinstance(table, Bronze) and table.external
                default = f"{getattr(self.schemas, layer)}.{name}"
                target = (external.table if external else table.target_table or default).lower()
                if owners.setdefault(target, f"{layer}.{name}") != f"{layer}.{name}":
                    raise ValueError(
                        f"{layer}.{name} and {owners[target]} are both the table {target}; "
                        "give one another `target_table`"
                    )
        return self


def own_file() -> Path | None:
    """The user's pipeline: the file that INCREMENTAL_ASSETS_PIPELINE names, else ./pipeline.yaml if it exists."""
    if named := os.environ.get("INCREMENTAL_ASSETS_PIPELINE"):
        return Path(named)
    here = Path("pipeline.yaml")
    return here if here.exists() else None


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Refuses a repeated key, of which PyYAML keeps the last, and reads keys such as `no` as text."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is given twice", key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return dict(super().construct_mapping(node, deep))


def _explain(error: Any) -> str:
    """A validation error as its place, its cause and a remedy."""
    place, kind, value = [str(part) for part in error["loc"] if part != "[key]"], error["type"], error["input"]
    message: str = _REMEDIES.get(kind) or error["msg"].removeprefix("Value error, ")
    if value is None and kind != "value_error":
        message = "it is empty; give it a value"
    elif kind not in ("value_error", *_REMEDIES) and place[0] not in ("warehouse", "connections"):
        # Never a connection's value or a block, which may hold a secret.
        message += "" if value and isinstance(value, dict | list) else f", not {value!r}"
    return f"{'.'.join(place)}: {message}" if place else message
