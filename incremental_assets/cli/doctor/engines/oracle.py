"""Oracle's traps. The login itself says when thick mode is needed, and `bulk load` tries the order of LOB binds."""

from incremental_assets.cli.doctor.checks import REPORT_IT, Finding, check, failed, passed, unchecked, warned
from incremental_assets.cli.doctor.engines.base import Engine
from incremental_assets.core import types
from incremental_assets.core.errors import AccessDenied, MissingObject
from incremental_assets.core.types import Type
from incremental_assets.engines import Reader
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag
from incremental_assets.state.session import Session

_ASK = "Ask the database's administrator for this setting."
_SESSIONS_PER_RUN = 2  # one works, and one holds the lock


@check(_ASK, on_error=unchecked)
def character_set(session: Session) -> Finding:
    """The warehouse can hold any text. Where it cannot, Oracle replaces characters without a word."""
    (language,) = session.db.row("SELECT SYS_CONTEXT('USERENV', 'LANGUAGE') FROM dual")
    name = language.rpartition(".")[2]
    remedy = "Use a database whose character set is AL32UTF8."
    if name == "UTF8":
        return warned("Oracle's UTF8 is CESU-8, in which an emoji takes six bytes and has another hash.", remedy)
    if name != "AL32UTF8":
        return failed(f"The database stores text as {name}, so files and other databases cannot be loaded.", remedy)
    return passed("AL32UTF8.")


@check("Have COMPATIBLE raised to 12.2 or later.")
def long_names(session: Session) -> Finding:
    """Names may have more than 30 bytes. Reading COMPATIBLE itself would take a grant."""
    session.db.row(f"SELECT 1 AS {'n' * 40} FROM dual")
    return passed("A name may have over 30 bytes.")


@check(REPORT_IT)
def lob_hashes(session: Session) -> Finding:
    """A CLOB can be hashed."""
    db = session.db
    dialect = db.dialect
    clob = dialect.cast(dialect.string("text"), types.LARGE_TEXT)
    try:
        db.row(f"SELECT {dialect.sha256(clob)} AS h FROM dual")
    except AccessDenied:
        return warned(
            "DBMS_CRYPTO cannot be called, so no CLOB or BLOB can be merged into Silver.",
            f"If any table has one: GRANT EXECUTE ON SYS.DBMS_CRYPTO TO {_user(db)}",
        )
    return passed("DBMS_CRYPTO can be called.")


@check(_ASK, on_error=unchecked)
def profile(session: Session) -> Finding:
    """The user's profile allows a run its sessions, and does not end the idle one that holds its lock."""
    rows = session.db.rows("SELECT * FROM user_resource_limits")  # a name and its limit, as text
    limits = {name: int(limit) for name, limit in rows if str(limit).isdigit()}
    needed = _SESSIONS_PER_RUN * session.declaration.parallel
    if limits.get("SESSIONS_PER_USER", needed) < needed:
        return failed(
            f"SESSIONS_PER_USER is {limits['SESSIONS_PER_USER']}, and a run takes {needed}.",
            "Have it raised in this user's profile, with room for the sensor, or lower `parallel`.",
        )
    times = [f"{name} is {limits[name]} minutes" for name in ("IDLE_TIME", "CONNECT_TIME") if name in limits]
    if times:
        return warned(
            f"{' and '.join(times)}. A longer run loses its lock, which an idle session holds.",
            "Have that raised above the longest run, in this user's profile.",
        )
    return passed("It allows a run its sessions, for as long as it takes.")


@check("Convert BOOLEAN and JSON columns to text, in `query`. Please send us this output in a bug report.")
def newer_types(session: Session, connection: str | None) -> Finding | None:
    """From 23ai on a source may have BOOLEAN and JSON columns, which our SQL must be able to read and compare."""
    db = session.reader(connection)
    major_version = int(_version(db).partition(".")[0])
    if major_version < 23:
        return None
    differ = db.dialect.differs("JSON('[1]')", "JSON('[2]')", Type("other", native="JSON"))
    found = db.row(f"SELECT {db.dialect.to_text('TRUE', types.BOOLEAN)} AS b, {flag(differ)} AS j FROM dual")
    if found != ("true", 1):
        return failed(f"TRUE as text, and whether two JSON values differ, gave {found}.", newer_types.remedy)
    return passed("BOOLEAN and JSON can be read and compared.")


@check(_ASK, on_error=unchecked)
def running_writes(session: Session, connection: str | None) -> Finding:
    """GV$SESSION shows a statement before its first write, and the zone in which transactions' starts are given."""
    db = session.reader(connection)
    try:
        db.count("gv$session WHERE 1 = 0")
    except (MissingObject, AccessDenied):
        return warned(
            "A statement is seen only from its first write, so `overlap` must cover the time before that.",
            f"GRANT SELECT ON SYS.GV_$SESSION TO {_user(db)}",
        )
    return passed("GV$SESSION shows them.")


def _user(db: Reader) -> str:
    return str(db.row("SELECT USER FROM dual")[0])


def _version(db: Reader) -> str:
    return str(db.connection.version)  # as the server gave it at login


def _tables(db: Reader, prefix: str) -> list[Table]:
    rows = db.rows(f"SELECT owner, table_name FROM all_tables WHERE INSTR(table_name, {db.dialect.string(prefix)}) = 1")
    return [Table(tuple(row)) for row in rows]


ENGINE = Engine(
    "Oracle",
    version=_version,
    oldest=19,
    as_warehouse=[character_set, long_names, lob_hashes, profile],
    as_source=[running_writes, newer_types],
    schemas=lambda db: [],  # a schema is a user, whom no run creates
    tables=_tables,
)
