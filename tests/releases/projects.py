"""Setting up a release's project in a folder, and reaching its warehouse as another program would.

Every story.py has these functions:

- `declared(folder, warehouse)` is a context manager that gives the pipeline.
- `first_period(pipeline)` fills an empty warehouse. Only record.py calls it.
- `restore_sources(pipeline)` puts what lies outside the warehouse as the first period left it.
- `deliver_later(pipeline, now)` brings the later period's files and source rows.
- `later_period(pipeline)` runs the later period, and returns what the .json files hold.
"""

import json
import os
import shutil
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from unittest import mock

import duckdb
import psycopg
import yaml

HERE = Path(__file__).parent
RECORDED_FORMATS = sorted(int(path.parent.name) for path in HERE.glob("*/story.py"))
COUNTS = (
    "loaded_rows",
    "loaded_files",
    "rows_read",
    "rejected_rows",
    "duplicate_rows",
    "stale_rows",
    "unchanged_rows",
    "inserted_rows",
    "updated_rows",
    "deleted_rows",
    "recovered_rows",
    "row_count",
)


def story_of(version):
    return import_module(f"tests.releases.{version}.story")


def recorded(version, engine):
    """Return what the release of a format made of the later period."""
    return json.loads((HERE / str(version) / f"{engine}.json").read_text(encoding="utf-8"))


@contextmanager
def empty_project(version, folder, warehouse):
    """Give a release's pipeline in a folder, with nothing delivered. The story's variables are unset afterwards."""
    shutil.copy(HERE / str(version) / "pipeline.yaml", folder)
    with mock.patch.dict(os.environ), story_of(version).declared(folder, warehouse) as pipeline:
        yield pipeline


@contextmanager
def restored_project(version, folder, warehouse):
    """Give a release's pipeline, with its warehouse and its sources as the first period left them."""
    dump = (HERE / str(version) / f"{warehouse['type']}.sql").read_text(encoding="utf-8")
    with empty_project(version, folder, warehouse) as pipeline:
        execute(pipeline, dump)
        story_of(version).restore_sources(pipeline)
        yield pipeline


def read_declaration(folder):
    return yaml.safe_load((folder / "pipeline.yaml").read_text(encoding="utf-8"))


@contextmanager
def editing_declaration(folder):
    """Give the content of a folder's pipeline.yaml, and write it back afterwards."""
    declaration = read_declaration(folder)
    yield declaration
    (folder / "pipeline.yaml").write_text(yaml.safe_dump(declaration, sort_keys=False), encoding="utf-8")


def connect(pipeline):
    """Return a connection of the warehouse's own driver."""
    warehouse = read_declaration(pipeline.root)["warehouse"]
    if warehouse["type"] == "postgres":
        return psycopg.connect(warehouse["url"])
    return duckdb.connect(pipeline.root / warehouse["path"])


def execute(pipeline, statements):
    with connect(pipeline) as connection:
        connection.execute(statements)


def query(pipeline, select):
    with connect(pipeline) as connection:
        return connection.execute(select).fetchall()


def describe_counts(result, names=COUNTS):
    """Return a result's counts that are not zero, as in "loaded_rows=2 row_count=5"."""
    counts = {name: getattr(result, name, 0) for name in names}
    return " ".join(f"{name}={count}" for name, count in counts.items() if count)
