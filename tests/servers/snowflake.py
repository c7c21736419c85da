"""Snowflake: the account that TEST_SNOWFLAKE_* name, or else the real connector against a stand-in."""

import os
import uuid
from contextlib import closing, contextmanager

from tests.servers import settings_from_environment

_SETTINGS = ("account", "user", "password", "private_key_path", "private_key_password", "warehouse", "role")
REAL = "TEST_SNOWFLAKE_ACCOUNT" in os.environ


def new_name():
    return f"INCREMENTAL_TEST_{uuid.uuid4().hex[:12].upper()}"


class Account:
    """A real account, whose role may create databases."""

    def __init__(self, settings, cursor):
        self.settings = settings
        self.cursor = cursor

    @contextmanager
    def database(self):
        name = new_name()
        self.cursor.execute(f"CREATE TRANSIENT DATABASE {name} DATA_RETENTION_TIME_IN_DAYS = 0")
        try:
            yield {"type": "snowflake", "database": name, **self.settings}
        finally:
            self.cursor.execute(f"DROP DATABASE {name}")


@contextmanager
def real_account():
    from dagster_snowflake import SnowflakeResource

    settings = settings_from_environment("TEST_SNOWFLAKE", _SETTINGS)
    if "private_key_path" in settings:
        settings["private_key_path"] = os.path.realpath(settings["private_key_path"])
    with SnowflakeResource(**settings).get_connection() as connection, closing(connection):
        yield Account(settings, connection.cursor())


def start():
    if REAL:
        return real_account()
    from tests.servers.snowflake_standin import serve

    return serve()
