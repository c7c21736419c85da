"""A round of files in which erasures are killed, while later deliveries bring the same keys again.

A killed erasure has removed its keys from every table or from none. At the end the tables must be as where all the
files were loaded at once, and all those keys then erased.
"""

from tests.soak import files
from tests.soak.attacks import Attacks
from tests.soak.verdict import check_quiet, check_same, expect

KEYS_AT_ONCE = 3
TABLES = ("bronze.orders", "silver.orders", "silver.orders__history", "silver.orders__rejects")


def rows_of(tables, keys):
    """How many rows each table has of some keys."""
    texts = set(map(str, keys))
    return {label: sum(str(row["id"]) in texts for row in tables[label]) for label in TABLES}


def check_all_or_none(before, after):
    """Raise Damage if an erasure has removed only some of its keys' rows."""
    if any(after.values()):
        expect(after, before, "the rows of keys whose erasure was cut short")


def check(tables, undisturbed, erased):
    """Raise Damage if an erased key is back, or another has suffered."""
    expect(rows_of(tables, erased), dict.fromkeys(TABLES, 0), "the rows of erased keys")
    check_same(tables, undisturbed, lambda label: files.incidental(label) if label in TABLES else None)


def play(arena, rows, kills):
    erased = []
    with arena.place() as place:
        project = files.declare(place)
        attacks = Attacks(arena, project)
        plan = attacks.plan(kills)
        days = list(files.deliveries(arena.rng, len(plan), rows))
        for day, attack in zip(days, plan, strict=True):
            project.deliver(day)
            project.pipeline.run()
            tables = project.tables()
            keys = arena.rng.sample(sorted(row["id"] for row in tables["silver.orders"]), KEYS_AT_ONCE)
            attacks.project = project._replace(erasing=("silver/orders", [{"id": key} for key in keys]))
            attack("erase")
            check_all_or_none(rows_of(tables, keys), rows_of(project.tables(), keys))
            project.pipeline.erase("silver/orders", id=keys)
            erased += keys
        attacks.finish()
        check_quiet(project.pipeline.run())
        tables = project.tables()
    with arena.place() as place:
        undisturbed = files.declare(place)
        files.load_at_once(undisturbed, days)
        undisturbed.pipeline.erase("silver/orders", id=erased)
        check(tables, undisturbed.tables(), erased)
    arena.figures["keys erased"] += len(erased)
