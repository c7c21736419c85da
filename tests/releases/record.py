"""Keep what a release stores and prints, for test_releases.py. Run it once, with that release installed:

python -m tests.releases.record 1
"""

import contextlib
import json
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from tests.servers import postgres

OWNER = r"[^\s']+@[^\s']+ pid \d+"


def dump_duckdb(folder, warehouse):
    with duckdb.connect(folder / "warehouse.duckdb") as db:
        tables = db.execute("SELECT schema_name, table_name, sql FROM duckdb_tables() ORDER BY 1, 2").fetchall()
        lines = [f"CREATE SCHEMA IF NOT EXISTS {schema};" for schema in sorted({table[0] for table in tables})]
        for schema, name, definition in tables:
            lines.append(definition)
            for row in db.execute(f"SELECT COLUMNS(*)::TEXT FROM {schema}.{name}").fetchall():
                values = ("NULL" if value is None else "'" + value.replace("'", "''") + "'" for value in row)
                lines.append(f"INSERT INTO {schema}.{name} VALUES ({', '.join(values)});")
    return "\n".join(lines)


def dump_postgres(folder, warehouse):
    command = [postgres.programs() / "pg_dump", "--inserts", "--no-owner", warehouse["url"]]
    dump = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return "\n".join(line for line in dump.splitlines() if line and not line.startswith(("--", "\\")))


def record(release):
    home = Path(__file__).parent / release
    story, program = (import_module(f"tests.releases.{release}.{name}") for name in ("story", "program"))
    with postgres.start() as cluster, cluster.database() as database:
        for engine, warehouse, dump in (("duckdb", {}, dump_duckdb), ("postgres", database, dump_postgres)):
            with TemporaryDirectory() as folder:
                shutil.copy(home / "pipeline.yaml", folder)
                pipeline = story.declare(Path(folder), warehouse)
                story.first_period(pipeline)
                (home / f"{engine}.sql").write_text(re.sub(OWNER, "loader", dump(Path(folder), warehouse)) + "\n")
                report = json.dumps(story.later_period(pipeline), indent=1)
                (home / f"{engine}.json").write_text(report + "\n")
    with TemporaryDirectory() as folder, contextlib.chdir(folder):
        (home / "program.txt").write_text("".join(f"{line}\n" for line in sorted(set(program.main()))))


if __name__ == "__main__":
    record(sys.argv[1])
