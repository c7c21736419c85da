"""Record what a release stores, on DuckDB and on PostgreSQL.

Write the format's pipeline.yaml and story.py, and run this once, with that release's code:

python -m tests.releases.record 2
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import incremental_assets
from incremental_assets.state.tables import FORMAT_VERSION
from tests.releases.projects import HERE, connect, empty_project, story_of
from tests.servers import postgres

OWNER = r"[^\s']+@[^\s']+ pid \d+"  # it names the user and the machine


def literal(text):
    if text is None:
        return "NULL"
    return "'" + text.replace("'", "''") + "'"


def dump_duckdb(pipeline):
    with connect(pipeline) as db:
        tables = db.execute("SELECT schema_name, table_name, sql FROM duckdb_tables() ORDER BY 1, 2").fetchall()
        schemas = sorted({schema for schema, _, _ in tables})
        lines = [f"CREATE SCHEMA IF NOT EXISTS {schema};" for schema in schemas]
        for schema, name, definition in tables:
            lines.append(definition)
            for row in db.execute(f"SELECT COLUMNS(*)::TEXT FROM {schema}.{name}").fetchall():
                lines.append(f"INSERT INTO {schema}.{name} VALUES ({', '.join(map(literal, row))});")
    return "\n".join(lines)


def dump_postgres(url):
    command = [postgres.programs() / "pg_dump", "--inserts", "--no-owner", url]
    dump = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    return "\n".join(line for line in dump.splitlines() if line and not line.startswith(("--", "\\")))


def record(version, warehouse):
    """Write the .sql and the .json file of one engine."""
    story = story_of(version)
    engine = warehouse["type"]
    with TemporaryDirectory() as folder, empty_project(version, Path(folder), warehouse) as pipeline:
        story.first_period(pipeline)
        dump = dump_postgres(warehouse["url"]) if engine == "postgres" else dump_duckdb(pipeline)
        report = json.dumps(story.later_period(pipeline), indent=1, ensure_ascii=False)
    home = HERE / str(version)
    (home / f"{engine}.sql").write_text(re.sub(OWNER, "loader", dump) + "\n", encoding="utf-8")
    (home / f"{engine}.json").write_text(report + "\n", encoding="utf-8")


def main(version):
    package = Path(incremental_assets.__file__).parent
    if version != FORMAT_VERSION:
        sys.exit(f"{package} stores format {FORMAT_VERSION}. Record format {version} with the release that stored it.")
    print(f"Recording format {version} with {package}")
    record(version, {"type": "duckdb"})
    with postgres.start() as cluster, cluster.database() as warehouse:
        record(version, warehouse)


if __name__ == "__main__":
    main(int(sys.argv[1]))
