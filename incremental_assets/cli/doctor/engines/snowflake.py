"""Snowflake's traps, most of which cost credits and not rows."""

from typing import Any

from incremental_assets.cli.doctor.checks import Finding, check, failed, passed, unchecked, warned
from incremental_assets.cli.doctor.engines.base import Engine
from incremental_assets.core.errors import DatabaseError, TransientError
from incremental_assets.declaration import Declaration
from incremental_assets.engines import Reader
from incremental_assets.sources import source_of
from incremental_assets.sources.polling import SELDOM
from incremental_assets.sql.dialect import quoted
from incremental_assets.state.session import Session

_TOKEN_START = "eyJ"  # of a JWT. Snowflake does not promise that an access token is one, so this is a guess.


def _show(db: Reader, what: str) -> list[dict[str, Any]]:
    """Return the rows of a SHOW by column name, since Snowflake adds columns in between. It wakes no warehouse."""

    def read(cursor: Any) -> list[dict[str, Any]]:
        columns = [column[0].lower() for column in cursor.description]
        return [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()]

    return db.run(f"SHOW {what}", read)


def _schemas(db: Reader) -> list[str]:
    return [row["name"] for row in _show(db, "TERSE SCHEMAS")]


@check("")
def authentication(session: Session, connection: str | None = None) -> Finding:
    """The login does not rest on a password alone."""
    settings = session.reader(connection).settings.resolved()
    by_password = "password" in settings and settings.get("authenticator", "snowflake").lower() == "snowflake"
    if by_password and not settings["password"].startswith(_TOKEN_START):
        return warned(
            "It seems to log in by password alone, which Snowflake is phasing out.",
            "Give a service user a key pair and set `private_key_path`, or put an access token in `password`.",
        )
    return passed("It is by a key, a token or an authenticator.")


@check("See in SHOW WAREHOUSES that `auto_resume` is true, and `auto_suspend` is about 60.", on_error=unchecked)
def compute(session: Session, connection: str | None = None) -> Finding:
    """The session has a virtual warehouse, which wakes for a run and sleeps between two polls."""
    warehouses = _show(session.reader(connection), "WAREHOUSES")
    current = next((row for row in warehouses if row["is_current"] == "Y"), None)
    if current is None:
        return failed(
            "The session has no virtual warehouse. The login succeeds even if this role may not use the one named.",
            "Set `warehouse`, and GRANT USAGE ON WAREHOUSE to this role.",
        )
    name = current["name"]
    if str(current["auto_resume"]).lower() != "true":
        detail = f"{name} does not resume by itself, so runs fail while it is suspended."
        remedy = f"ALTER WAREHOUSE {quoted(name)} SET AUTO_RESUME = TRUE"
        return failed(detail, remedy) if current["state"] == "SUSPENDED" else warned(detail, remedy)
    seconds = int(current["auto_suspend"] or 0)
    poll = _shortest_poll(session.declaration, connection)
    if not 0 < seconds < poll:
        sleeps = f"suspends after {seconds} s" if seconds else "never suspends"
        return warned(
            f"{name} {sleeps}, and the sensor polls every {poll:g} s. While polls find work, it is billed all day.",
            f"ALTER WAREHOUSE {quoted(name)} SET AUTO_SUSPEND = 60, and keep each `poll_interval` well above that.",
        )
    return passed(f"{name} ({current['size']}) resumes by itself, and suspends after {seconds} s.")


def _shortest_poll(pipeline: Declaration, connection: str | None) -> float:
    """Return the fewest seconds between two polls of a connection. Every poll reaches the warehouse, which is None."""
    intervals = []
    for name, bronze in pipeline.bronze.items():
        if connection is None or connection == bronze.source.connection_name():
            intervals.append(source_of(pipeline, name).pace(SELDOM).poll)
    return min(intervals, default=SELDOM)


@check("See in SHOW PARAMETERS that DEFAULT_DDL_COLLATION is unset on the three schemas.", on_error=unchecked)
def collation(session: Session) -> Finding:
    """New text columns compare exactly. A schema that is still to be made will inherit the database's setting."""
    db = session.db
    existing = _schemas(db)
    schemas = [db.dialect.cased(name) for _, name in session.declaration.schemas]
    database = f"DATABASE {quoted(db.dialect.settings['database'])}"
    scopes = [f"SCHEMA {quoted(name)}" if name in existing else database for name in schemas]
    for scope in dict.fromkeys(scopes):
        (parameter,) = _show(db, f"PARAMETERS LIKE 'DEFAULT_DDL_COLLATION' IN {scope}")
        if parameter["value"]:
            return failed(
                f"New columns in {scope} get the collation {parameter['value']}, so two keys can pass for one.",
                f"ALTER {scope} SET DEFAULT_DDL_COLLATION = ''",
            )
    return passed("Text is compared exactly.")


@check("Try again.", on_error=unchecked)
def free_polling(scratch: Session) -> Finding:
    """A table's last change can be read from metadata. It looks at the table that `polling` has changed."""
    db = scratch.db
    table = db.dialect.table(scratch.declaration.schemas.bronze, "polled")
    try:
        (token,) = db.row(f"SELECT SYSTEM$LAST_CHANGE_COMMIT_TIME({db.dialect.string(str(table))})")
    except TransientError:
        raise
    except DatabaseError:
        token = None
    if not token:
        return warned(
            "SYSTEM$LAST_CHANGE_COMMIT_TIME gave no answer, so each poll of a table here wakes the warehouse.",
            "Give each external Bronze a long `poll_interval`.",
        )
    return passed("SYSTEM$LAST_CHANGE_COMMIT_TIME answers, so a poll wakes no warehouse.")


ENGINE = Engine(
    "Snowflake",
    version=lambda db: str(db.row("SELECT CURRENT_VERSION()")[0]),
    as_warehouse=[authentication, compute, collation],
    as_source=[authentication, compute],
    trials=[free_polling],
    schemas=_schemas,
)
