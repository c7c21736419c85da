"""What a warehouse's reader of a log is called in the source, and removing it once no table follows that log."""

from incremental_assets.core.digests import digest
from incremental_assets.core.errors import DatabaseError
from incremental_assets.declaration import Declaration, Log
from incremental_assets.engines.change_log import ChangeLog, LogNames
from incremental_assets.state.session import Session

PREFIX = "incremental_assets_"


def log_names(declaration: Declaration, connection: str) -> LogNames:
    """Return the slot and the publication of a connection: as declared, or else named after the warehouse.

    The name goes by where the warehouse is, and not by anything that it stores. So a copy of it takes no changes away
    from the original, and a warehouse that is made anew finds its old slot in place of leaving that to grow.
    """
    declared = [settings.log for settings in declaration.following(connection).values()]
    given = next((log for log in declared if isinstance(log, Log)), Log())
    place = [declaration.warehouse.place(declaration.root), declaration.schemas.incremental, declaration.name]
    own_name = PREFIX + digest(str([*place, connection]), 12)
    return LogNames(
        slot=given.slot or own_name,
        publication=given.publication or own_name,
        keeps_publication=given.publication is None,
    )


def change_log(session: Session, connection: str) -> ChangeLog:
    """Return the log of one of a session's connections."""
    return session.reader(connection).change_log(log_names(session.declaration, connection))


def detach_if_abandoned(session: Session, connection: str, *, used: LogNames) -> None:
    """Remove the slot that a table has `used`, if it is this warehouse's own and no table follows it any more."""
    if session.declaration.following(connection):
        return
    try:
        if used.slot == log_names(session.declaration, connection).slot:
            for sentence in session.reader(connection).change_log(used).detach():
                session.log.info("%s: no table follows its log any more. %s", connection, sentence)
        elif session.reader(connection).change_log(used).retained_bytes() is not None:
            session.log.warning("%s: %s", connection, left_over(used))
    except DatabaseError as error:  # the load does not depend on it
        session.log.warning("%s: %s It could not be dropped: %s", connection, left_over(used), error)


def left_over(used: LogNames) -> str:
    """Return the warning about a slot that is no longer read, and that is not ours to drop."""
    return (
        f"The slot {used.slot} is no longer read, and may keep the source's log until its disk is full. Unless another "
        f"warehouse reads it, run: SELECT pg_drop_replication_slot('{used.slot}');"
    )
