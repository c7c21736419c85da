"""`Engine`, in which each database states its own checks and catalogue queries. The defaults are standard SQL."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from incremental_assets.cli.doctor.checks import Check, Finding, check, unchecked
from incremental_assets.engines import Reader
from incremental_assets.pipeline import Pipeline
from incremental_assets.sql.dialect import Table
from incremental_assets.state.session import Session


def first_column(sql: str) -> Callable[[Reader], list[str]]:
    """Return a look-up that runs a query, and gives its first column as text."""
    return lambda db: [str(row[0]) for row in db.rows(sql)]


def _schemas(db: Reader) -> list[str]:
    return [name for (name,) in db.rows("SELECT schema_name FROM information_schema.schemata")]


def _tables(db: Reader, prefix: str) -> list[Table]:
    rows = db.rows(
        "SELECT table_catalog, table_schema, table_name FROM information_schema.tables "
        f"WHERE table_type = 'BASE TABLE' AND table_name LIKE {db.dialect.string(f'{prefix}%')}"
    )
    return [Table(tuple(row)) for row in rows]


def _as_it_is(pipeline: Pipeline, scratch_name: str) -> AbstractContextManager[Pipeline]:
    return nullcontext(pipeline)


@dataclass(frozen=True)
class Engine:
    """What doctor knows of one kind of database."""

    title: str
    version: Callable[[Reader], str] | None
    oldest: int = 0  # the major version that we are written for
    one_session: bool = False  # at a time, so that no transaction can be open beside a run
    as_warehouse: Sequence[Check] = ()  # each is given a Session
    as_source: Sequence[Check] = ()  # each is given a Session, and the connection's name
    trials: Sequence[Check] = ()  # each is given a Scratch
    schemas: Callable[[Reader], list[str]] = _schemas
    tables: Callable[[Reader, str], list[Table]] = _tables  # at least those whose names start with a prefix
    # Where connecting would create the warehouse, the pipeline with a scratch one in its place.
    without_creating: Callable[[Pipeline, str], AbstractContextManager[Pipeline]] = _as_it_is


@check("")
def traps(session: Session, connection: str | None = None) -> Finding:
    """An unknown engine never passes, since silence would be taken for a clean bill."""
    return unchecked(f"doctor knows none of {session.reader(connection).name}'s.", "Make a dry run.")


UNKNOWN = Engine("", version=None, as_warehouse=[traps], as_source=[traps])
