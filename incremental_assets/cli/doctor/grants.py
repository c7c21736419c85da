"""The warehouse's grants, found by using them: roles and policies make a catalogue's answer unreliable."""

from contextlib import suppress

from incremental_assets.cli.doctor.checks import Finding, check, failed, passed
from incremental_assets.cli.doctor.scratch import Scratch
from incremental_assets.core.errors import DatabaseError, TransientError
from incremental_assets.core.types import BIGINT, TEXT
from incremental_assets.engines import Warehouse
from incremental_assets.sources import source_of
from incremental_assets.sql.dialect import Table
from incremental_assets.state.names import locate

_GRANT = "Give this user the grants that the error names."


@check(_GRANT)
def grants(scratch: Scratch) -> Finding:
    """A table can be made, indexed, filled, altered and dropped in each schema that the pipeline writes."""
    db = scratch.db
    usable = []
    to_be_made = []
    refusals = []
    for schema in _written_schemas(scratch):
        name = Table(schema).label or "the user's own schema"
        wanted = Table((*schema, db.dialect.cased("grants")))
        is_missing = scratch.lacks_schema_of(wanted)
        table = scratch.twin(wanted)
        try:
            if is_missing:
                db.ensure(db.dialect.create_schema(table))
                _try_table(db, table)
                to_be_made.append(name)
            else:
                _try_table(db, table)
                usable.append(name)
        except TransientError:
            raise
        except DatabaseError as error:
            what = f"{name} does not exist, and cannot be made" if is_missing else f"Cannot keep tables in {name}"
            refusals.append(f"{what}: {str(error).splitlines()[0]}")
    if refusals:
        return failed("\n".join(refusals), db.grants)
    sentences = []
    if usable:
        sentences.append(f"Can keep tables in {', '.join(usable)}.")
    if to_be_made:
        sentences.append(f"Can make schemas, so the first run will make {', '.join(to_be_made)}.")
    return passed(" ".join(sentences))


@check(_GRANT)
def work_tables(scratch: Scratch) -> Finding:
    """A query's result can be kept for the length of a run."""
    db = scratch.db
    db.work("grants", f"SELECT 1 AS {db.dialect.quote('id')}{db.dialect.no_table}")
    db.drop_work()
    return passed("Can make and drop them.")


def _written_schemas(scratch: Scratch) -> list[tuple[str, ...]]:
    """Return the schemas of the tables that the pipeline writes, and of its state, each as the parts of its name."""
    pipeline = scratch.pipeline
    # The scratch session's own dialect gives scratch names, and a fresh one gives the user's.
    dialect = type(scratch.db.dialect)(scratch.db.dialect.settings)
    tables = []
    for key in pipeline.tables:
        if key.layer == "silver" or source_of(pipeline, key.name).traits.materialized:
            tables.append(locate(dialect, pipeline, key))
    tables.append(dialect.table(pipeline.schemas.incremental, "job_state"))
    return list(dict.fromkeys(table.parts[:-1] for table in tables))


def _try_table(db: Warehouse, table: Table) -> None:
    """Do all that a run does to a table, and drop it."""
    dialect = db.dialect
    db.ensure(dialect.create_table(table, {"id": BIGINT}))
    try:
        db.ensure([*dialect.create_index(table, "key", ["id"]), *dialect.add_columns(table, {"name": TEXT})])
        db.execute(dialect.insert_row(table, {"id": 1}))  # Oracle asks for a quota only at the first row
    except BaseException:
        with suppress(DatabaseError):  # `cleanup` would not look in another database
            db.execute(dialect.drop_work(table))
        raise
    db.execute(dialect.drop_work(table))
