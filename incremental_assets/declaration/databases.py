"""The declarations of warehouses and source databases."""

import sys
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, SecretStr

from incremental_assets.core.errors import redacted
from incremental_assets.core.secrets import secrets_in, without_secrets
from incremental_assets.declaration.base import SENSITIVE, DriverOptions, Duration, Env, Model, as_text, refuse_mask


def _unmasked(value: Any) -> Any:
    """Return a secret as text, unless it is only the mask of one."""
    refuse_mask(value)
    return as_text(value)


Setting = Annotated[str | Env, BeforeValidator(as_text, str | int | Env)]
Secret = Annotated[SecretStr | Env, BeforeValidator(_unmasked, str | int | Env)]


class Connection(Model):
    """The settings by which a database is reached. `{env: NAME}` is read at each connection, never at load."""

    bills_for_uptime: ClassVar[bool] = False  # so that frequent queries, which keep it awake, cost money

    @classmethod
    def _reads_env_at_load(cls, key: str) -> bool:
        """Read at load only the settings that no driver is given, so that definitions load without secrets."""
        return key in ("lease", "schemas_are_users", "thick")

    def resolved(self) -> dict[str, Any]:
        """Return the settings that have a value, in plain text."""
        return {key.rstrip("_"): _plain(value) for key, value in self if value is not None and key != "type"}

    def known(self) -> dict[str, Any]:
        """Return the settings that can be told without reading the environment."""
        return {key.rstrip("_"): value for key, value in self if not isinstance(value, Env | SecretStr | None)}

    def public(self) -> dict[str, str]:
        """Return the settings as they may be shown: variables by name, secrets masked."""
        shown = {}
        for key, value in self:
            if isinstance(value, Env):
                shown[key.rstrip("_")] = f"env:{value.env}"
            elif value is not None and not isinstance(value, dict):
                shown[key.rstrip("_")] = without_secrets(str(value))
        return shown

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        """Show the settings without the password that Oracle's `dsn` may hold."""
        for name, value in super().__repr_args__():
            yield name, without_secrets(value) if isinstance(value, str) else value

    def address(self) -> str:
        """Return where the connection leads: by default all its settings that can hold no secret."""
        harmless = [f"{key}={value}" for key, value in self.resolved().items() if not any(_secrets({key: value}))]
        return " ".join(harmless)

    def place(self, root: Path) -> str:
        """Return what tells a warehouse from all others, and stays the same under another password or option."""
        return self.address()

    def redact(self, message: str) -> str:
        """Return a message without this connection's secrets."""
        return redacted(message, _secrets(self.resolved()))


def _plain(value: Any) -> Any:
    """Return a setting with its variables read and its secrets revealed."""
    value = Env.substitute(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.get_secret_value() if isinstance(value, SecretStr) else value


def _secrets(settings: dict[str, Any]) -> Iterator[str]:
    """Yield the texts in some settings that no message may show."""
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _secrets(value)
        elif SENSITIVE.search(key):
            yield str(value)
        elif key == "url":
            yield value
            yield from secrets_in(value, shortest_piece=1)
        elif key == "dsn":
            yield from secrets_in(value)


class DuckDB(Connection):
    """An embedded DuckDB file."""

    type: Literal["duckdb"] = "duckdb"
    path: Setting = "warehouse.duckdb"
    """The database file."""
    memory_limit: Setting | None = None
    """Such as 2GB. Larger work spills to disk. Default: 500 MB for each thread, and more if a run needs it."""
    threads: int | Env | None = None
    """How many threads DuckDB may use. Default: DuckDB's own choice."""

    def place(self, root: Path) -> str:
        return str((root / Path(self.resolved()["path"]).expanduser()).resolve())


class Postgres(Connection):
    """PostgreSQL 15 or later."""

    type: Literal["postgres"] = "postgres"
    url: Secret
    """A libpq URL or connection string. A server that is not local is verified, unless `sslmode` says otherwise."""
    password: Secret | None = None
    """The password, unless the URL or a password file holds it."""

    def place(self, root: Path) -> str:
        without_login = without_secrets(self.resolved()["url"]).rpartition("@")[2]
        server_and_database = without_login.rpartition("//")[2].partition("?")[0]
        return server_and_database if server_and_database.strip("/") else without_login


class MySQL(Connection):
    """MySQL 8 or MariaDB, as a source. It needs the extra `mysql`."""

    type: Literal["mysql"] = "mysql"
    url: Secret
    """A URL such as `mysql://user@host:3306/database`. A server that is not local is verified, unless `ssl_mode` says
    otherwise."""
    password: Secret | None = None
    """The password, unless the URL holds it."""


class Oracle(Connection):
    """Oracle 19c or later, through python-oracledb."""

    type: Literal["oracle"] = "oracle"
    dsn: Setting
    """An Easy Connect string, a connect descriptor, or an alias in `tnsnames.ora`. A server that is not local is
    verified, unless this starts with `tcp://`."""
    user: Setting
    """The user to log in as."""
    password: Secret
    """That user's password."""
    config_dir: Setting | None = None
    """The folder of `tnsnames.ora`."""
    wallet_location: Setting | None = None
    """The folder of a wallet for mutual TLS."""
    wallet_password: Secret | None = None
    """The wallet's password."""
    schemas_are_users: bool = False
    """Keep the tables in the schemas of other users, and not under name prefixes in this user's own."""
    thick: bool = False
    """Connect through an installed Oracle Client, as Native Network Encryption requires."""

    def address(self) -> str:
        without_login = self.resolved()["dsn"].rpartition("@")[2]
        return "".join(without_login.lower().split())

    def place(self, root: Path) -> str:
        return f"{self.resolved()['user'].lower()}@{self.address()}"  # the tables are in the user's schema


class Snowflake(Connection):
    """Snowflake. In Python, dagster-snowflake's `SnowflakeResource` serves in its place, and has the same names."""

    bills_for_uptime: ClassVar[bool] = True

    type: Literal["snowflake"] = "snowflake"
    account: Setting
    """The account's identifier, such as `myorg-myaccount`."""
    user: Setting
    """The user to log in as."""
    database: Setting
    """The database that holds the three schemas, or the tables of a source."""
    schema_: Setting | None = Field(default=None, alias="schema")
    """Where bare table names are looked up and temporary tables are made. Default: the session's, or else the first
    that the role sees."""
    warehouse: Setting | None = None
    """The virtual warehouse that runs the statements. Default: the user's."""
    role: Setting | None = None
    """The role to use. Default: the user's."""
    password: Secret | None = None
    """A password or a programmatic access token. Give one of `password`, `private_key` and `private_key_path`."""
    private_key: Secret | None = None
    """A private key as PEM, or as PEM in base64."""
    private_key_path: Setting | None = None
    """The file of a private key."""
    private_key_password: Secret | None = None
    """The password of an encrypted key."""
    authenticator: Setting | None = None
    """A way to log in, such as `oauth`. A long run logs in again to renew its lease, so avoid those that prompt."""
    client_prefetch_threads: int | Env | None = None
    """How many threads the connector downloads results with."""
    client_session_keep_alive: bool | Env | None = None
    """Have the connector keep an idle session from expiring."""
    login_timeout: int | Env | None = None
    """The seconds that a login may take."""
    network_timeout: int | Env | None = None
    """The seconds that the connector's other requests may take. It neither cancels a statement nor limits the retries
    of one: for that, set `STATEMENT_TIMEOUT_IN_SECONDS` in `session_parameters`."""
    ocsp_response_cache_filename: Setting | None = None
    """Where the connector caches its checks of certificates."""
    validate_default_parameters: bool | Env | None = None
    """Have the login fail if the database, schema or warehouse does not exist."""
    additional_snowflake_connection_args: DriverOptions | None = Field(default=None, repr=False)
    """Further arguments for the connector, such as `session_parameters`."""
    lease: Duration = timedelta(minutes=5)
    """How long a run that stopped renewing its claim on a table keeps it."""

    def address(self) -> str:
        return "{account}/{database}".format_map(self.resolved()).lower()


def _from_resource(given: Any) -> Any:
    """Return dagster-snowflake's `SnowflakeResource` as our settings, and anything else as it is.

    Its other settings, such as `autocommit` and `timezone`, hold only for the connections that it opens itself.
    """
    package = sys.modules.get("dagster_snowflake")  # slow to import, and whoever has a resource has done so
    if package is None or not isinstance(given, package.SnowflakeResource):
        return given
    settings = {name: getattr(given, name, None) for name in Snowflake.model_fields}
    return {name: value for name, value in settings.items() if value is not None} | {"type": "snowflake"}


WarehouseSettings = Annotated[
    DuckDB | Postgres | Oracle | Snowflake, Field(discriminator="type"), BeforeValidator(_from_resource)
]
SourceDatabase = Annotated[
    Postgres | MySQL | Oracle | Snowflake, Field(discriminator="type"), BeforeValidator(_from_resource)
]
