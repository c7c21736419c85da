"""A round of files whose Bronze is purged as they come, by purges that are killed.

Silver and its history must end as where nothing was purged, and Bronze as after one purge at the end. That is promised
only while no row comes later than `retention`, which is 0 here. So the late rows all come before the first purge.
"""

from tests.soak import files
from tests.soak.attacks import Attacks
from tests.soak.verdict import check_quiet, check_rebuilt, total

LATE_DAYS = 5
PURGES_A_DAY = 4  # one that is killed leaves its rows to the next


def expected(project, days):
    """The tables of a warehouse that is left alone. Only those that a purge thins out are taken after one."""
    whole = files.load_at_once(project, days)
    project.pipeline.purge()
    purged = project.tables()
    thinned = [label for name in files.TABLES for label in (f"bronze.{name}", f"silver.{name}__superseded")]
    return whole | {label: purged[label] for label in thinned}


def play(arena, rows, kills):
    with arena.place() as place:
        attacks = Attacks(arena, project := files.declare(place, retention=0))
        plan = attacks.plan(kills - kills // (PURGES_A_DAY + 1))
        daily = [plan[start : start + PURGES_A_DAY] for start in range(0, len(plan), PURGES_A_DAY)]
        days = list(files.deliveries(arena.rng, LATE_DAYS + 2 * len(daily), rows, punctual_from=LATE_DAYS))
        coming = iter(days)
        for _ in range(LATE_DAYS):
            project.deliver(next(coming))
        for purges in daily:
            project.deliver(next(coming))
            project.pipeline.run()  # so that there are rows to purge
            project.deliver(next(coming))
            attacks.kill()  # and often some that Silver has not merged, which must stay
            for attack in purges:
                attack("purge")
        attacks.finish()
        project.pipeline.purge()
        check_quiet(project.pipeline.run())
        tables = project.tables()
        project.pipeline.run(mode="rebuild")
        rebuilt = project.tables()
    with arena.place() as place:
        files.check(tables, expected(files.declare(place, retention=0), days))
    check_rebuilt(rebuilt, tables, files.incidental)
    files.count_compared(arena.figures, tables)
    arena.figures["rows purged"] += sum(total(tables, f"bronze.{name}", "deleted_rows") for name in files.TABLES)
