"""A round on the warehouse that the release of format 1 left, whose migration is killed again and again.

The run that gets through must leave every table, and every count, as one that migrated undisturbed.
"""

import os
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from unittest import mock

import duckdb
import psycopg
import yaml

from incremental_assets import Pipeline
from incremental_assets.state.tables import COUNTS
from tests.soak.attacks import Attacks
from tests.soak.project import Project
from tests.soak.runner import Runner
from tests.soak.verdict import INCIDENTAL, check_same, expect

story = import_module("tests.releases.1.story")
RELEASE = Path(story.__file__).parent
KILLS_IN_A_ROW = 7
_STATE = ("table_name", "status", "owner", "row_count", "last_error")


@contextmanager
def released(place, now):
    """The release's project and warehouse, with new files and source rows waiting."""
    warehouse = place.warehouse
    with psycopg.connect(warehouse["url"]) if "url" in warehouse else duckdb.connect(warehouse["path"]) as db:
        db.execute((RELEASE / f"{warehouse['type']}.sql").read_text(encoding="utf-8"))
        db.execute(f"UPDATE landed.customers SET credit = 21, updated_at = '{now:%F %T}' WHERE id = 2")
        db.execute("INSERT INTO landed.events VALUES ('3', '3', '2026-01-01 08:00', '2026-01-01 09:05')")
    declared = yaml.safe_load((RELEASE / "pipeline.yaml").read_text(encoding="utf-8")) | {"warehouse": warehouse}
    declared["bronze"]["orders"]["files"]["settle"] = 0
    (path := place.folder / "pipeline.yaml").write_text(yaml.safe_dump(declared, sort_keys=False))
    with mock.patch.dict(os.environ):
        story.set_variables("raw.orders" if "url" in warehouse else "warehouse.raw.orders")  # as the release had it
        pipeline = Pipeline.from_yaml(path)
        story.deliver(pipeline, story.FIRST_FILES | story.LATER_FILES)
        yield Project("a migrated warehouse", pipeline, place)


def check(tables, undisturbed):
    """Raise Damage unless the rows, the state and the sums of the counts are as after an undisturbed run."""

    def without(label):
        if label == "etl.runs":
            return None
        if label == "etl.job_state":
            return set(tables[label][0]) - set(_STATE)
        if label.endswith("__changes"):  # the key is made of the row's version, and so of the time of its load
            return INCIDENTAL | {"idempotency_key"}
        # A database's row is dated by the run that reads it.
        return INCIDENTAL | ({"audit__ingest_timestamp"} if label.endswith(("customers", "names")) else set())

    def sums(runs):
        found = Counter()
        for run in runs:
            found.update({(run["table_name"], count): run[count] or 0 for count in COUNTS})
        return found

    check_same(tables, undisturbed, without)
    expect(sums(tables["etl.runs"]), sums(undisturbed["etl.runs"]), "the sums of the counts")


def play(arena, rows, kills):
    now = datetime.now(UTC)
    with arena.place() as place, released(place, now) as project:
        (run := Runner(project)).succeed()
        length, undisturbed = run.steps.index("MIGRATED") - run.steps.index("MIGRATING"), project.tables()
    while kills > 0:
        with arena.place() as place, released(place, now) as project:
            attacks = Attacks(arena, project)
            # The earliest first, since nothing is left to kill once the new version is committed.
            for step in sorted(arena.rng.choices(range(length), k=min(kills, KILLS_IN_A_ROW))):
                kills -= 1
                if not attacks.kill_migration(step):
                    break
            attacks.start().succeed()
            check(project.tables(), undisturbed)
        arena.figures["migrated warehouses compared"] += 1
