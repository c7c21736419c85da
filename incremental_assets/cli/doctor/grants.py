"""The warehouse's grants, found by using them: roles and policies make a catalogue's answer unreliable."""

from contextlib import suppress

from incremental_assets.cli.doctor.checks import Finding, check, failed, passed
from incremental_assets.cli.doctor.scratch import Scratch
from incremental_assets.core.errors import DatabaseError, TransientError
from incremental_assets.core.types import BIGINT, TEXT
from incremental_assets.engines import Warehouse
from incremental_assets.sql.dialect import Table
from incremental_assets.state.session import locate

_GRANT = "Give this user what is listed under Least grants, on the warehouse's page in docs/."


@check(_GRANT)
def grants(scratch: Scratch) -> Finding:
    """A table can be made, indexed, filled, altered and dropped in each schema that the pipeline writes."""
    db, usable, missing, refusals = scratch.db, list[str](), list[str](), list[str]()
    for place in _places(scratch):
        name, wanted = Table(place).label or "the user's own schema", Table((*place, db.dialect.cased("grants")))
        is_missing, table = scratch.lacks_schema_of(wanted), scratch.twin(wanted)
        try:
            db.ensure(db.dialect.create_schema(table) if is_missing else [])
            _use(db, table)
            (missing if is_missing else usable).append(name)
        except TransientError:
            raise
        except DatabaseError as error:
            what = f"{name} does not exist, and cannot be made" if is_missing else f"Cannot keep tables in {name}"
            refusals.append(f"{what}: {str(error).splitlines()[0]}")
    if refusals:
        return failed("\n".join(refusals), _GRANT)
    said = [f"Can keep tables in {', '.join(usable)}."] * bool(usable)
    said += [f"Can make schemas, so the first run will make {', '.join(missing)}."] * bool(missing)
    return passed(" ".join(said))


@check(_GRANT)
def work_tables(scratch: Scratch) -> Finding:
    """A query's result can be kept for the length of a run."""
    db, d = scratch.db, scratch.db.dialect
    db.work("grants", f"SELECT 1 AS {d.quote('id')}{d.no_table}")
    db.drop_work()
    return passed("Can make and drop them.")


def _places(scratch: Scratch) -> list[tuple[str, ...]]:
    """The schemas of the state, and of the tables that the pipeline writes."""
    pipeline = scratch.pipeline
    d = type(scratch.db.dialect)(scratch.db.dialect.settings)  # one that gives the user's names
    theirs = {name for name, bronze in pipeline.bronze.items() if bronze.source.own_table()}
    written = [key for key in pipeline.tables if not (key.layer == "bronze" and key.name in theirs)]
    tables = [*(locate(d, pipeline, key) for key in written), d.table(pipeline.schemas.incremental, "job_state")]
    return list(dict.fromkeys(table.parts[:-1] for table in tables))


def _use(db: Warehouse, table: Table) -> None:
    d = db.dialect
    db.ensure(d.create_table(table, {"id": BIGINT}))
    try:
        db.ensure([*d.create_index(table, "key", ["id"]), *d.add_columns(table, {"name": TEXT})])
        db.execute(d.insert_row(table, {"id": 1}))  # Oracle asks for a quota only at the first row
    except BaseException:
        with suppress(DatabaseError):  # `cleanup` would not look in another database
            db.execute(d.drop_work(table))
        raise
    db.execute(d.drop_work(table))
