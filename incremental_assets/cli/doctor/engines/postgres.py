"""PostgreSQL's traps. A pooler that shares the warehouse's session is refused by the login itself."""

from incremental_assets.cli.doctor.checks import Finding, check, failed, passed, unchecked, warned
from incremental_assets.cli.doctor.engines.base import Engine, first_column
from incremental_assets.engines import Reader
from incremental_assets.state.session import Session

_ASK = "Ask the database's administrator for this setting."


def _setting(db: Reader, name: str) -> str | None:
    """Return a setting of the server, or None if this version has no such setting."""
    (value,) = db.row(f"SELECT current_setting('{name}', true)")
    return None if value is None else str(value)


@check(_ASK, on_error=unchecked)
def character_set(session: Session) -> Finding:
    """The warehouse can hold any text."""
    encoding = _setting(session.db, "server_encoding")
    if encoding != "UTF8":
        return failed(
            f"The database stores text as {encoding}, and not as UTF-8.",
            "Use a database that was made with CREATE DATABASE ... ENCODING 'UTF8' TEMPLATE template0.",
        )
    return passed("UTF8.")


@check(_ASK, on_error=unchecked)
def source_encoding(session: Session, connection: str | None) -> Finding:
    """The source knows what its bytes mean, and so can send them as UTF-8."""
    encoding = _setting(session.reader(connection), "server_encoding")
    if encoding == "SQL_ASCII":
        return warned(
            "The database is SQL_ASCII, which takes any bytes. A text that is not UTF-8 will stop its table's load.",
            "Convert such columns in `query`, with convert_from.",
        )
    return passed(f"{encoding}.")


@check(_ASK, on_error=unchecked)
def timeouts(session: Session, connection: str | None = None) -> Finding:
    """Nothing ends a long statement, as a first load or a rebuild is."""
    db = session.reader(connection)
    limits = {name: _setting(db, name) for name in ("statement_timeout", "transaction_timeout")}
    in_force = [name for name, limit in limits.items() if limit not in (None, "0")]
    if in_force:
        described = " and ".join(f"{name} is {limits[name]}" for name in in_force)
        return warned(
            f"{described}. A longer load will fail.",
            f"Lift it for this user: ALTER ROLE ... SET {in_force[0]} = 0.",
        )
    return passed("No statement is cut short.")


@check(_ASK, on_error=unchecked)
def killed_runs(session: Session) -> Finding:
    """The server notices that a run has died, and frees its lock."""
    if _setting(session.db, "client_connection_check_interval") in (None, "0"):
        return warned(
            "The server cannot watch its clients, as on Windows. A killed run keeps its lock until its statement ends.",
            "Keep `lock_timeout` above the longest statement, or end that session with pg_terminate_backend.",
        )
    return passed("The server ends a killed run's statement.")


@check(_ASK, on_error=unchecked)
def slot_limit(session: Session, connection: str | None) -> Finding | None:
    """A slot that is no longer read cannot fill the source's disk."""
    if not (connection and session.declaration.following(connection)):
        return None
    limit = _setting(session.reader(connection), "max_slot_wal_keep_size")
    if limit == "-1":
        return warned(
            "The server keeps its log for a slot without limit, so its disk fills up if the pipeline stops running.",
            "Set a size that the disk can spare: ALTER SYSTEM SET max_slot_wal_keep_size = '20GB'; "
            "SELECT pg_reload_conf(); A slot that falls further behind is mended by a comparison.",
        )
    return passed(f"The server keeps at most {limit} for a slot.")


ENGINE = Engine(
    "PostgreSQL",
    version=lambda db: str(_setting(db, "server_version")),
    oldest=15,
    as_warehouse=[character_set, timeouts, killed_runs],
    as_source=[source_encoding, timeouts, slot_limit],
    schemas=first_column("SELECT nspname FROM pg_namespace"),  # the standard view hides those without a grant
)
