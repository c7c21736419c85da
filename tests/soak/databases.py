"""A round of database sources: a time cursor, an integer cursor and a table without one, changed before each attack.

Silver must end equal to the source. Nothing is reconciled, since a repair would hide a row that a load had lost.
"""

from collections import Counter

from incremental_assets import Pipeline
from tests.soak.attacks import Attacks
from tests.soak.project import Project
from tests.soak.source import CURSORS, source, version
from tests.soak.verdict import check_books, check_quiet, check_rebuilt, expect, total


def declare(place, connection, rows, **shared):
    # Without an overlap, nothing makes up for a watermark that went too far.
    cursors = {name: {"cursor": cursor, "overlap": 0, "chunk_rows": rows // 2} for name, cursor in CURSORS.items()}
    tables = {name: cursors[name] if cursor else {} for name, cursor in CURSORS.items()}
    replicate = {"shop": {"key": "id", "changes": True, "tables": tables, **shared}}
    pipeline = Pipeline(warehouse=place.warehouse, connections={"shop": connection}, replicate=replicate)
    return Project("database sources", pipeline, place)


def check(tables, shop):
    """Raise Damage unless Silver equals the source, Bronze has no version twice, and the books agree with them."""
    for name in CURSORS:
        bronze = f"bronze.{name}"
        silver = f"silver.{name}"
        expect(Counter(map(version, tables[silver])), Counter(map(version, shop.rows(name))), silver)
        # Which versions it has depends on when the loads committed.
        versions = Counter(version(row) for row in tables[bronze] if not row.get("audit__deleted"))
        deletes = Counter(row["id"] for row in tables[bronze] if row.get("audit__deleted"))
        expect(versions, versions & shop.versions[name], f"the versions in {bronze}")
        expect(deletes, deletes & shop.deletes[name], f"the deletes in {bronze}")
    check_books(tables, CURSORS)


def play(arena, rows, kills, purging=False):
    with arena.place() as place, source(arena.source_server, arena.rng, rows) as (connection, shop):
        attacks = Attacks(arena, project := declare(place, connection, rows, retention=0 if purging else None))
        for number, attack in enumerate(attacks.plan(kills)):
            shop.change()
            if purging and number % 4 == 0:
                project.pipeline.run()  # so that there are rows to purge
            attack("purge" if purging and number % 4 >= 2 else "run")
        shop.commit()
        attacks.finish()
        if purging:
            project.pipeline.purge()
        check_quiet(project.pipeline.run())
        check(tables := project.tables(), shop)
        if purging:
            project.pipeline.run(mode="rebuild")
            check_rebuilt(project.tables(), tables)
    arena.figures["source rows compared"] += sum(len(tables[f"silver.{name}"]) for name in CURSORS)
    arena.figures["rows purged"] += sum(total(tables, f"bronze.{name}", "deleted_rows") for name in CURSORS)


def play_with_retention(arena, rows, kills):
    play(arena, rows, kills, purging=True)
