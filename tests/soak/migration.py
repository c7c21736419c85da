"""A round on the warehouses that earlier releases left, whose migration is killed again and again.

The run that gets through must leave every table, and every count, as one that migrated undisturbed.
"""

from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime

from incremental_assets import Pipeline
from incremental_assets.state.tables import COUNTS, FORMAT_VERSION
from tests.releases.projects import editing_declaration, restored_project, story_of
from tests.soak.attacks import Attacks
from tests.soak.project import Project
from tests.soak.runner import Runner
from tests.soak.verdict import INCIDENTAL, check_same, expect

EARLIER_FORMATS = range(1, FORMAT_VERSION)
KILLS_IN_A_ROW = 7
_STATE = ("table_name", "status", "owner", "row_count", "last_error")
# The tables whose rows come from a database or a function, and so are dated by the run that reads them.
_DATED_BY_THE_RUN = ("customers", "names", "payments", "products", "tickets", "teams")


@contextmanager
def released(place, now, version=1):
    """Give the project and the warehouse of a format's release, with new files and source rows waiting."""
    with restored_project(version, place.folder, place.warehouse) as pipeline:
        story_of(version).deliver_later(pipeline, now)
        with editing_declaration(place.folder) as declaration:
            _avoid_stops(declaration, version)
            for bronze in declaration["bronze"].values():
                if "files" in bronze:
                    bronze["files"]["settle"] = 0
        yield Project("a migrated warehouse", Pipeline.from_yaml(place.folder / "pipeline.yaml"), place)


def _avoid_stops(declaration, version):
    """Leave out what stops an upgraded pipeline until its user decides. tests/releases has those stops."""
    if version == 1:
        declaration["bronze"]["names"]["database"]["reconcile"] = {"schedule": None}
    else:
        del declaration["bronze"]["tickets"]
        del declaration["silver"]["tickets"]
        del declaration["silver"]["clicks"]


def check(tables, undisturbed):
    """Raise Damage unless the rows, the state and the sums of the counts are as after an undisturbed run."""

    def without(label):
        if label == "etl.runs":
            return None
        if label == "etl.job_state":
            return set(tables[label][0]) - set(_STATE)
        if label.endswith("__changes"):  # the key is made of the row's version, and so of the time of its load
            return INCIDENTAL | {"idempotency_key"}
        if label.removesuffix("__deleted").endswith(_DATED_BY_THE_RUN):
            return INCIDENTAL | {"audit__ingest_timestamp"}
        return INCIDENTAL

    check_same(_with_undated_calls(tables), _with_undated_calls(undisturbed), without)
    expect(_sums(tables["etl.runs"]), _sums(undisturbed["etl.runs"]), "the sums of the counts")


def _with_undated_calls(tables):
    """Return the tables without the time and the batch by which `loaded_files` knows each call of a function."""
    entries = []
    for entry in tables["etl.loaded_files"]:
        undated = entry | {"withdrawn_at": entry["withdrawn_at"] is not None}  # the time is that of a run
        is_call = entry["table_name"].endswith(_DATED_BY_THE_RUN)
        entries.append(undated | {"captured_at": None, "sha256": None} if is_call else undated)
    return tables | {"etl.loaded_files": entries}


def _sums(runs):
    sums = Counter()
    for run in runs:
        sums.update({(run["table_name"], count): run[count] or 0 for count in COUNTS})
    return sums


def play(arena, rows, kills):
    """Share the kills among the earlier formats. `rows` is not used, since the warehouses are recorded."""
    for version in EARLIER_FORMATS:
        _attack(arena, version, kills=max(kills // len(EARLIER_FORMATS), 1))


def _attack(arena, version, kills):
    now = datetime.now(UTC)
    with arena.place() as place, released(place, now, version) as project:
        run = Runner(project)
        run.succeed()
        length = run.steps.index("MIGRATED") - run.steps.index("MIGRATING")
        undisturbed = project.tables()
    while kills > 0:
        with arena.place() as place, released(place, now, version) as project:
            attacks = Attacks(arena, project)
            # The earliest first, since nothing is left to kill once the new version is committed.
            for step in sorted(arena.rng.choices(range(length), k=min(kills, KILLS_IN_A_ROW))):
                kills -= 1
                if not attacks.kill_migration(step):
                    break
            attacks.start().succeed()
            check(project.tables(), undisturbed)
        arena.figures["migrated warehouses compared"] += 1
