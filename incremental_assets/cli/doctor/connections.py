"""The checks of any database. `connection` is one of `connections`, or None for the warehouse."""

import re
from datetime import UTC, datetime, timedelta

from incremental_assets.bronze.protection import check_hash_key
from incremental_assets.cli.doctor.checks import Finding, check, first_few, passed, warned
from incremental_assets.cli.doctor.engines import engine_of
from incremental_assets.core.wording import count
from incremental_assets.state.session import Session
from incremental_assets.state.tables import FORMAT_VERSION

_MOST_SKEW = timedelta(minutes=1)


@check("Correct this database's settings in the pipeline's file.")
def login(session: Session, connection: str | None = None) -> Finding:
    """The login is accepted, a statement is answered, and the server is of a version that we support."""
    reader = session.reader(connection)
    reader.now()  # a pooler may accept a login and then refuse every transaction
    engine = engine_of(reader.settings)
    if engine.version is None:
        return passed(f"{reader.name}, of which doctor knows neither the version nor the traps.")
    version = engine.version(reader)
    major_version = int(re.findall(r"\d+", version)[0])
    if major_version < engine.oldest:
        return warned(
            f"{engine.title} {version} is older than {engine.oldest}, which this release is written for.",
            "Upgrade the server. Until then, the other checks show what works.",
        )
    return passed(f"{engine.title} {version}.")


@check("")
def tls(session: Session, connection: str | None = None) -> Finding | None:
    """A server that is not local has shown a certificate for its name."""
    verified = session.reader(connection).verifies_server
    if verified is None:
        return None
    if not verified:
        return warned(
            "The server's name is not verified, as its address or a variable asks. Another host could pose as it.",
            "Remove that mode or protocol, and name the server's CA if the system does not know it.",
        )
    return passed("The server has shown a certificate for its name.")


@check("Try again. If it persists, please send us this output in a bug report.")
def clock(session: Session, connection: str | None = None) -> Finding:
    """The server's clock, read as UTC, is this machine's."""
    reader = session.reader(connection)
    before = datetime.now(UTC)
    server_time = reader.now()
    after = datetime.now(UTC)
    skew = max(server_time - after, before - server_time)
    if skew > _MOST_SKEW:
        direction = "ahead of" if server_time > after else "behind"
        return warned(
            f"It is {skew.total_seconds():,.0f} seconds {direction} this machine's. "
            "Leases, windows and capture times rely on the clocks.",
            "Set both clocks by NTP, and check the time zone of the server's host.",
        )
    return passed("It is within a minute of this machine's.")


@check("Use the user and the `hash_key` that the runs use, with the release that they use or a later one.")
def state(session: Session) -> Finding:
    """The pipeline's state suits this release and the `hash_key`, and records no failure. It is only read."""
    store = session.store
    if not store.exists:
        return passed("No run has been made here yet.")
    stored = store.states()
    states = {}  # of this pipeline's tables
    for key in session.declaration.tables:
        identity = session.db.dialect.identity(session.table(key))
        if identity in stored:
            states[key] = stored[identity]
            if key.layer == "bronze":
                check_hash_key(session.declaration, key.name, states[key])
    failing = [str(key) for key in states if states[key].status == "FAILED"]
    if failing:
        return warned(f"The last run of {first_few(failing)} failed.", "`incremental-assets status` says why.")
    if store.version < FORMAT_VERSION:
        return warned(
            f"It is in format {store.version}. The next run migrates it to format {FORMAT_VERSION}.",
            "Read CHANGELOG.md first: an earlier release cannot use it afterwards.",
        )
    return passed(f"Format {store.version}, with {count(len(states), 'table')} of this pipeline.")
