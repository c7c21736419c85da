"""A pipeline in its place, and what its warehouse holds."""

from pathlib import Path
from typing import NamedTuple

from incremental_assets import Pipeline
from incremental_assets.state.session import Session

_TABLES = """
SELECT table_schema, table_name FROM information_schema.tables
WHERE table_type = 'BASE TABLE' AND table_schema NOT IN ('pg_catalog', 'information_schema')"""


class Place(NamedTuple):
    warehouse: dict
    folder: Path  # for what is delivered
    scratch: str  # for the runs' temporary files


class Project(NamedTuple):
    """Runs of the projects of one `kind` are about as long as each other."""

    kind: str
    pipeline: Pipeline
    place: Place
    erasing: tuple = ()  # the arguments of the job `erase`

    def deliver(self, files):
        for name, text in files.items():
            (path := self.place.folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")

    def tables(self):
        """The rows of every table in the warehouse, as dictionaries."""
        with Session(self.pipeline) as session:
            db = session.db

            def read(cursor):
                names = [column[0] for column in cursor.description]
                return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

            return {
                ".".join(parts): db.run(f"SELECT * FROM {db.dialect.table(*parts)}", read)
                for parts in sorted(db.rows(_TABLES))
            }
