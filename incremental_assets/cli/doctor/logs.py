"""The checks of a connection whose log is followed. They make nothing in the source.

Each is given the pipeline as it is `declared`, since a slot is named after its warehouse, and the session's may be a
scratch one.
"""

from contextlib import suppress

from incremental_assets.cli.doctor.checks import Finding, check, failed, first_few, passed, unchecked, warned
from incremental_assets.core.errors import IncrementalError
from incremental_assets.core.wording import count
from incremental_assets.declaration import Declaration
from incremental_assets.engines.change_log import ChangeLog, Obstacle
from incremental_assets.pipeline import health
from incremental_assets.sources.database import slots
from incremental_assets.sources.log.followers import extract_of, logged_table
from incremental_assets.state.session import Session

_GRANTS = (
    "Let this user read the log. In PostgreSQL: ALTER ROLE <user> REPLICATION; "
    "In MySQL: GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO <user>;"
)


def _log(session: Session, connection: str, declared: Declaration) -> ChangeLog:
    return session.reader(connection).change_log(slots.log_names(declared, connection))


@check(_GRANTS)
def log(session: Session, connection: str, declared: Declaration) -> Finding:
    """The server writes a log that has whole rows, and this user may read it."""
    obstacles = _log(session, connection, declared).obstacles()
    if obstacles:
        return failed("\n".join(each.cause for each in obstacles), "\n".join(each.remedy for each in obstacles))
    return passed("It can be read.")


@check(_GRANTS)
def logged_tables(session: Session, connection: str, declared: Declaration) -> Finding:
    """The log serves every table that is to follow it."""
    tables = {}
    for key in session.declaration.following(connection):
        with suppress(IncrementalError):  # the table's own checks report it
            tables[key.name] = logged_table(extract_of(session, key))
    coverage = _log(session, connection, declared).coverage(tables, once_attached=True)
    hindered: dict[Obstacle, list[str]] = {}
    for name, each in coverage.items():
        if each.obstacle:
            hindered.setdefault(each.obstacle, []).append(name)
    if not hindered:
        return passed(f"It serves {count(len(tables), 'table')}.")
    causes = "\n".join(f"{first_few(names)}: {obstacle.cause}" for obstacle, names in hindered.items())
    remedies = "\n".join(obstacle.remedy for obstacle in hindered)
    if any(each.is_unpublished for each in coverage.values()):
        return failed(causes, remedies)
    return warned(f"{causes}\nSuch a table is compared by checksums.", remedies)


@check(_GRANTS)
def log_retention(session: Session, connection: str, declared: Declaration) -> Finding | None:
    """The source keeps little log for this warehouse's sake."""
    retained = _log(session, connection, declared).retained_bytes()
    if retained is None:
        return None
    if retained > health.MUCH_RETAINED_LOG:
        return warned(health.retained_log(retained), health.RETAINED_LOG_REMEDY)
    return passed(health.retained_log(retained))


@check(_GRANTS, on_error=unchecked)
def other_slots(session: Session, connection: str, declared: Declaration) -> Finding | None:
    """No slot of another warehouse, or of this one before it was moved, has stopped being read."""
    if declared.connections[connection].type != "postgres":
        return None
    in_use = {slots.log_names(declared, name).slot for name in declared.connections if declared.following(name)}
    found = session.reader(connection).rows(
        "SELECT slot_name FROM pg_replication_slots "
        f"WHERE starts_with(slot_name, '{slots.PREFIX}') AND database = current_database()"
    )
    others = [name for (name,) in found if name not in in_use]
    if not others:
        return None
    dropping = " ".join(f"SELECT pg_drop_replication_slot('{name}');" for name in others)
    return warned(
        f"This pipeline does not read {first_few(others)}, for which the source keeps its log.",
        f"Unless another warehouse does, run: {dropping}",
    )
