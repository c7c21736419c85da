"""The declaration of a whole pipeline."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PrivateAttr, model_validator

from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.hashing import HashKey
from incremental_assets.core.keys import TableKey
from incremental_assets.declaration import yaml_file
from incremental_assets.declaration.base import Duration, Env, Model, Name
from incremental_assets.declaration.bronze import Bronze, Database, Log
from incremental_assets.declaration.clocks import clock_fault
from incremental_assets.declaration.databases import DuckDB, Secret, SourceDatabase, WarehouseSettings
from incremental_assets.declaration.environments import choose
from incremental_assets.declaration.protection import places
from incremental_assets.declaration.replicate import Replicate
from incremental_assets.declaration.rules import Rule
from incremental_assets.declaration.silver import Silver

# What the databases whose log cannot be read have in its place
WITHOUT_LOG = {
    "oracle": "Oracle's log is not read; use a `cursor`, whose daily comparison finds the deletes, or none, which "
    "compares by checksums at each run",
    "snowflake": "Snowflake has no log to read; use a `cursor` or none, or declare the table as `external`, where its "
    "change token shows whether anything is new",
}


class Schemas(Model):
    """The names of the three schemas."""

    bronze: Name = "bronze"
    """The schema of the Bronze tables."""
    silver: Name = "silver"
    """The schema of the Silver tables."""
    incremental: Name = "incremental"
    """The schema of the state tables."""


class Declaration(Model):
    """A warehouse, and the Bronze and Silver tables in it."""

    name: Name | None = None
    """A prefix for asset keys, jobs, sensors and resources, so that pipelines can share a code location."""
    warehouse: WarehouseSettings = DuckDB()
    """The database that holds Bronze, Silver and the state. Its `type` says which kind. Default: the DuckDB file
    `warehouse.duckdb`."""
    connections: dict[str, SourceDatabase] = {}
    """The source databases, each under a name of your choice. Its `type` says which kind."""
    schemas: Schemas = Schemas()
    """Other names for the three schemas."""
    lock_timeout: Duration = timedelta(minutes=10)
    """How long a run waits for a table that another run holds, or that is locked in its source. With `0` it fails at
    once."""
    samples: bool = False
    """Show the values of sample changes, rejects and keys in Dagster, and in `run` without a terminal. A terminal and
    Python's results always show them."""
    hash_key: Secret | None = None
    """The secret with which `protect` hashes values, and by which erased keys are remembered. It can never change."""
    parallel: int = Field(default=1, ge=1)
    """How many tables run at once, each on connections of its own."""
    replicate: dict[str, Replicate] = {}
    """Tables to copy from a database, under the name of its connection. Each is added to `bronze` and `silver`."""
    bronze: dict[Name, Bronze] = {}
    """The Bronze tables, each under its name."""
    silver: dict[Name, Silver] = {}
    """The Silver tables, each under its name."""

    _root: Path = PrivateAttr(default_factory=Path.cwd)

    @classmethod
    def _reads_env_at_load(cls, key: str) -> bool:
        return key != "hash_key"

    @classmethod
    def from_yaml(cls, path: str | Path, environment: str | None = None) -> Self:
        """Read a declaration. Relative paths in it start at the file's folder.

        `environment` is one of its `environments`. Default: the one that INCREMENTAL_ASSETS_ENVIRONMENT names.
        """
        return cls.from_content(yaml_file.read(path), Path(path).absolute().parent, str(path), environment=environment)

    @classmethod
    def from_content(cls, content: Any, root: Path, origin: str, environment: str | None = None) -> Self:
        """Make a declaration from what its file would hold. Errors name `origin`."""
        declaration = yaml_file.validate(cls, choose(content, environment, origin), origin)
        declaration._root = root
        return declaration

    @property
    def root(self) -> Path:
        """The folder at which relative paths start."""
        return self._root

    def read_hash_key(self) -> HashKey | None:
        """Return the `hash_key`, if there is one. Raises if its variable is not set."""
        if self.hash_key is None:
            return None
        secret = self.hash_key.read() if isinstance(self.hash_key, Env) else self.hash_key.get_secret_value()
        if not secret:
            raise DeclarationError("`hash_key` is empty, so anyone could compute its hashes. Give a long random text.")
        return HashKey(secret)

    def hash_key_for(self, bronze: str) -> HashKey | None:
        """Return the `hash_key` if a Bronze table's `protect` needs it."""
        return self.read_hash_key() if self.bronze[bronze].needs_hash_key else None

    def null_values_of(self, bronze: str) -> set[str]:
        """Return the spellings of NULL that any Silver of a Bronze table declares."""
        spellings: set[str] = set()
        for silver in self.readers(bronze).values():
            spellings.update(silver.null_values, *(column.null_values or () for column in silver.columns.values()))
        return spellings

    @property
    def tables(self) -> dict[TableKey, Bronze | Silver]:
        """The declaration of every table, each after the ones that it reads."""
        bronze = {TableKey("bronze", name): table for name, table in self.bronze.items()}
        silver = {TableKey("silver", name): table for name, table in self.silver.items()}
        return {**bronze, **silver}

    def table(self, key: TableKey) -> Bronze | Silver:
        """Return the declaration of one table."""
        return self.bronze[key.name] if key.layer == "bronze" else self.silver[key.name]

    def connection_of(self, key: TableKey) -> str | None:
        """Return the entry of `connections` from which all of a table's rows come, if there is one."""
        names = {self.bronze[each.name].source.connection_name() for each in self.upstream(key) or [key]}
        return names.pop() if len(names) == 1 else None

    def upstream(self, key: TableKey) -> list[TableKey]:
        """Return the tables that a table reads."""
        if key.layer == "bronze":
            return []
        return [TableKey("bronze", name) for name in self.silver[key.name].sources]

    def readers(self, bronze: str) -> dict[str, Silver]:
        """Return the Silver tables that read a Bronze table."""
        return {name: table for name, table in self.silver.items() if bronze in table.sources}

    def with_readers(self, bronze: str) -> list[TableKey]:
        """Return a Bronze table, and then the Silver tables that read it."""
        return [TableKey("bronze", bronze), *(TableKey("silver", name) for name in self.readers(bronze))]

    def following(self, connection: str) -> dict[TableKey, Database]:
        """Return the Bronze tables that follow a connection's log, with their settings."""
        return {
            TableKey("bronze", name): bronze.database
            for name, bronze in self.bronze.items()
            if bronze.database and bronze.database.log and bronze.database.connection == connection
        }

    @model_validator(mode="after")
    def _expand_replicate(self) -> Self:
        for connection, block in self.replicate.items():
            if connection not in self.connections:
                raise ValueError(f"replicate: no connection is named {connection!r}; add it to `connections`")
            for name, bronze, silver in block.expand(connection):
                # A dump has the same two tables already.
                declared_bronze = self.bronze.setdefault(name, bronze)
                declared_silver = self.silver.setdefault(name, silver)
                if declared_bronze != bronze or declared_silver != silver:
                    line = name.removeprefix(block.prefix or "")
                    raise ValueError(
                        f"replicate.{connection}.tables.{line}: another table is named {name!r}; give the block that "
                        f"has not run yet a `prefix` of its own, or give this line another name, and `table: {line}`"
                    )
        if not self.bronze:
            raise ValueError("bronze: there is no table; add one here, or to `replicate`")
        return self

    @model_validator(mode="after")
    def _references_resolve(self) -> Self:
        for name, bronze in self.bronze.items():
            self._check_bronze(f"bronze.{name}", bronze)
        for name, silver in self.silver.items():
            for source in silver.sources:
                if source not in self.bronze:
                    known = ", ".join(self.bronze)
                    raise ValueError(f"silver.{name}: no Bronze table is named {source!r}; use one of {known}")
                self._check_silver(f"silver.{name}", silver, self.bronze[source])
                self._check_protected(f"silver.{name}", silver, self.bronze[source])
            own_table = silver.target_table or f"{self.schemas.silver}.{name}"
            for rule, declared in silver.rules.items():
                self._check_rule(f"silver.{name}.rules.{rule}", declared, own_table=own_table)
            if silver.sql:
                self._check_sql(f"silver.{name}", silver.sql, sources=silver.sources)
        return self

    @model_validator(mode="after")
    def _logs_can_be_read(self) -> Self:
        for connection, settings in self.connections.items():
            following = self.following(connection)
            if following and settings.type in WITHOUT_LOG:
                raise ValueError(f"bronze.{next(iter(following)).name}: `log`: {WITHOUT_LOG[settings.type]}")
            named = {(log.slot, log.publication) for each in following.values() if isinstance(log := each.log, Log)}
            if named and settings.type != "postgres":
                raise ValueError(f"connections.{connection}: only PostgreSQL has slots; write `log: true`")
            if len(named) > 1:
                raise ValueError(
                    f"connections.{connection}: one reader serves all its tables; give them the same `log`"
                )
        return self

    def _check_bronze(self, where: str, bronze: Bronze) -> None:
        connection = bronze.source.connection_name()
        if connection and connection not in self.connections:
            raise ValueError(f"{where}: no connection is named {connection!r}; add it to `connections`")
        if bronze.needs_hash_key and self.hash_key is None:
            raise ValueError(f"{where}: its `protect` needs a secret; add `hash_key: {{env: HASH_KEY}}` at the top")
        for asset in bronze.source.waits_for():
            if asset in self._written_assets():
                raise ValueError(
                    f"{where}: {asset} is loaded by this pipeline, which cannot run it before a Bronze "
                    "table; remove it from `deps`, or move one of the two to another pipeline"
                )

    def _written_assets(self) -> list[str]:
        """Return the Dagster keys of the tables that this pipeline writes, which an external Bronze is not."""
        prefix = f"{self.name}/" if self.name else ""
        return [
            f"{prefix}{key}"
            for key, table in self.tables.items()
            if not (isinstance(table, Bronze) and table.source.own_table())
        ]

    def _check_silver(self, where: str, silver: Silver, bronze: Bronze) -> None:
        """Refuse the settings of a Silver that cannot work with one of its sources, or on this warehouse."""
        has_deliveries = bool(bronze.files or bronze.python)
        goes_by_deliveries = has_deliveries and not silver.unnest and bool(silver.replace_by or not silver.key)
        replaces = bronze.snapshot or goes_by_deliveries
        infers_deletes = replaces or bronze.marks_deletes
        if bronze.database and bool(silver.key) != bool(bronze.database.key):
            raise ValueError(f"{where}: only one of it and its Bronze has a key; give both a `key`, or both `key: []`")
        if silver.replace_by and not (has_deliveries or silver.unnest):
            raise ValueError(
                f"{where}: `replace_by` goes by files or a function's calls; its source has none, so remove it"
            )
        if silver.unnest and bronze.files and bronze.files.full_load:
            raise ValueError(f"{where}: `unnest` cannot follow a `full_load`; unnest the parent's Silver downstream")
        if silver.truncated_when and (bronze.snapshot or bronze.database):
            raise ValueError(f"{where}: its source gives a table's rows, and no truncates; remove `truncated_when`")
        has_full_loads = bronze.files and bronze.files.full_load
        if has_full_loads and (silver.order_by or silver.truncated_when or replaces or len(silver.sources) > 1):
            raise ValueError(
                f"{where}: its source has `full_load`, which replaces rows by the order of the files; "
                "give it a key and that one source, and no `order_by`, `replace_by` or `truncated_when`"
            )
        if bronze.snapshot and len(silver.sources) > 1:
            raise ValueError(
                f"{where}: a snapshot is the whole table, so it would delete the other sources' keys; "
                "give it a Silver of its own, or put all the parts in one folder, with `snapshot: folder`"
            )
        if silver.when_absent == "keep" and bronze.snapshot:
            raise ValueError(
                f"{where}: a snapshot is the whole table, so it holds no patches; use `when_absent: clear`"
            )
        if silver.order_by and bronze.snapshot:
            raise ValueError(
                f"{where}: a delete inferred from a snapshot has no value for "
                f"{list(silver.order_by)}; remove `order_by`, so that versions go by capture time"
            )
        if 0 < len(silver.key) < len(bronze.source.delete_key()):
            raise ValueError(
                f"{where}: its source deletes by {list(bronze.source.delete_key())}, so one row that is gone "
                f"would delete all that share its {list(silver.key)}; "
                "use the same key, or a `cursor` with `reconcile: {deletes: false}`"
            )
        ordering = [name for name in (*silver.key, *silver.order_by, *silver.replace_by) if name in silver.columns]
        if self.warehouse.type == "oracle" and any(silver.columns[name].type.kind == "binary" for name in ordering):
            raise ValueError(
                f"{where}: Oracle cannot match or sort binary; declare `key`, `order_by` and `replace_by` as text"
            )
        valid_from = silver.clock
        if valid_from and valid_from in silver.columns:
            fault = clock_fault(valid_from, silver.columns[valid_from].type, infers_deletes=infers_deletes)
            if fault:
                raise ValueError(f"{where}: {fault}")
        if silver.skip_snapshots and not replaces:
            raise ValueError(f"{where}: its source has no `snapshot: true`; remove `skip_snapshots`")

    def _check_protected(self, where: str, silver: Silver, bronze: Bronze) -> None:
        """Refuse a Silver that wants of a protected column what Bronze will not have."""
        if silver.sql:
            return
        for name in silver.columns or (*silver.key, *silver.order_by, *silver.replace_by):
            column = silver.columns.get(name)
            sources = column.source_column if column and column.source_column else (name,)
            for place in places(bronze.protect, sources):
                if place.path:
                    continue
                if place.action == "drop" and len(silver.sources) == 1:
                    raise ValueError(f"{where}: `protect` drops {place.entry!r}; remove {name!r} here, or `hash` it")
                if place.action == "hash" and column and column.type.kind != "text":
                    raise ValueError(f"{where}: `protect` hashes {place.entry!r}; declare {name!r} as text")
                if name in silver.order_by:
                    raise ValueError(f"{where}: a hash has no order; remove {name!r} from `order_by` or `protect`")

    def _check_rule(self, where: str, rule: Rule, *, own_table: str) -> None:
        """Refuse a rule that is no condition on one row, or that would keep rows out for what Silver has by then."""
        from incremental_assets.declaration import conditions, queries  # few pipelines need sqlglot

        dialect = self.warehouse.type
        if fault := conditions.fault(rule.check, dialect):
            raise ValueError(f"{where}: {fault}")
        own_parts = tuple(own_table.replace('"', "").split("."))
        if rule.on_fail != "warn" and queries.tables_read(rule.check, dialect, {own_table: own_parts}):
            raise ValueError(
                f"{where}: it reads its own table, so its verdict would depend on how the rows are batched; "
                "set `on_fail: warn`, or check that downstream of Silver"
            )

    def _check_sql(self, where: str, sql: str, *, sources: Sequence[str]) -> None:
        """Refuse a Silver's `sql` whose increments would not equal a rebuild."""
        from incremental_assets.declaration import queries  # few pipelines need sqlglot

        whole_loads = not any(self.bronze[name].source.own_table() for name in sources)
        if fault := queries.fault(sql, self.warehouse.type, whole_loads=whole_loads):
            raise ValueError(f"{where}: `sql` {fault}")
