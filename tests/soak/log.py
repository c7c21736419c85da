"""A round of tables that follow PostgreSQL's log, changed before each attack.

Silver must end equal to the source, and Bronze must have every version and every delete exactly once.
"""

from collections import Counter

from incremental_assets import Pipeline
from tests.soak import databases
from tests.soak.attacks import Attacks
from tests.soak.project import Project
from tests.soak.source import CURSORS, source, version
from tests.soak.verdict import check_quiet, expect


def declare(place, connection):
    replicate = {"shop": {"key": "id", "log": True, "changes": True, "tables": {name: {} for name in CURSORS}}}
    pipeline = Pipeline(warehouse=place.warehouse, connections={"shop": connection}, replicate=replicate)
    return Project("a log", pipeline, place)


def check(tables, shop):
    """Raise Damage unless the tables are as those of database sources must be, and Bronze lacks no change."""
    databases.check(tables, shop)
    for name in CURSORS:
        rows = tables[f"bronze.{name}"]
        versions = Counter(version(row) for row in rows if not row.get("audit__deleted"))
        deletes = Counter(row["id"] for row in rows if row.get("audit__deleted"))
        expect(versions, shop.versions[name], f"the versions in bronze.{name}")
        expect(deletes, shop.deletes[name], f"the deletes in bronze.{name}")


def play(arena, rows, kills):
    with arena.place() as place, source(arena.source_server, arena.rng, rows) as (connection, shop):
        project = declare(place, connection)
        attacks = Attacks(arena, project)
        first_copy_kills = kills // 6
        for _ in range(first_copy_kills):
            attacks.kill()
        attacks.finish()  # the versions from before the first copy would not be in the log
        for attack in attacks.plan(kills - first_copy_kills):
            shop.change()
            attack()
        shop.commit()
        attacks.finish()
        check_quiet(project.pipeline.run())
        tables = project.tables()
        check(tables, shop)
        shop.writer.execute("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
    arena.figures["versions from the log compared"] += sum(len(tables[f"bronze.{name}"]) for name in CURSORS)
