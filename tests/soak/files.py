"""A round of files: a change log and snapshots, both with history, whose days come in any order.

They must end as in a warehouse that got all the files at once, and was left alone.
"""

from datetime import datetime, timedelta

from incremental_assets import Pipeline
from tests.soak.attacks import Attacks
from tests.soak.project import Project
from tests.soak.verdict import INCIDENTAL, check_books, check_quiet, check_same, expect

TABLES = {
    "orders": {
        "order_by": ["updated_at"],
        "deleted_when": {"column": "op", "values": ["D"]},
        "columns": {"id": "bigint", "amount": "decimal(12,2)", "note": "text", "updated_at": "timestamp"},
    },
    "prices": {"columns": {"id": "bigint", "amount": "decimal(12,2)"}},  # delivered as snapshots
}


def declare(place, **bronze):
    files = {name: {"path": place.folder / name, "snapshot": name == "prices"} for name in TABLES}
    pipeline = Pipeline(
        warehouse=place.warehouse,
        bronze={name: {"files": files[name] | {"captured_at": "%Y%m%d.csv"}, **bronze} for name in TABLES},
        silver={
            name: {"source": name, "key": "id", "changes": True, "history": True, **TABLES[name]} for name in TABLES
        },
    )
    return Project("files", pipeline, place)


def deliveries(rng, days, rows, punctual_from=None):
    """For each day, the files' text by path. From the day `punctual_from` on, no row is of an earlier day."""
    sent = []
    values = {}
    prices = dict.fromkeys(range(rows // 4), "1.00")

    def amount():
        return f"{rng.randrange(500) / 4:.2f}"

    def order(now, delay):
        key = rng.randrange(rows)
        moment = now + timedelta(seconds=rng.randrange(86400))
        if key not in values or rng.random() < 0.4:  # or else only the time is new, which starts no version
            values[key] = f'{amount()},"茶, {rng.randrange(3)}"'
        forms = {
            f"{key},{values[key]},{moment},U": 60,
            rng.choice(sent or [f"{key},0,,{moment},U"]): 15,  # sent again
            f"{key},{amount()},late,{moment - delay},U": 10,
            f"{key},,,{moment},D": 9,
            f"{key},n/a,bad,{moment},U": 3,
            f",{amount()},keyless,{moment},U": 1,
            f"{key},{amount()},one,too many,{moment},U": 2,
        }
        sent.append(rng.choices(list(forms), list(forms.values()))[0])
        return sent[-1]

    for day in range(days):
        now = datetime(2026, 3, 1) + timedelta(days=day)
        punctual = punctual_from is not None and day >= punctual_from
        if punctual:
            sent.clear()
        orders = [order(now, timedelta(days=0 if punctual else 3)) for _ in range(rows)]
        prices |= {key: amount() for key in rng.sample(sorted(prices), len(prices) // 5)}
        listed = [f"{key},{price}" for key, price in prices.items() if rng.random() < 0.9]
        yield {
            f"orders/{now:%Y%m%d}.csv": "\n".join(["id,amount,note,updated_at,op", *orders]),
            f"prices/{now:%Y%m%d}.csv": "\n".join(["id,amount", *listed]),
        }


def load_at_once(project, days):
    for files in days:
        project.deliver(files)
    project.pipeline.run()
    return project.tables()


def incidental(label):
    """A snapshot that only repeats a row does not rewrite it, so its capture time tells how the runs fell."""
    return INCIDENTAL | ({"audit__ingest_timestamp"} if label == "silver.prices" else set())


def check(tables, undisturbed):
    """Raise Damage unless the tables are as after an undisturbed run, and their books agree with them."""

    def without(label):
        # The feed and the runs tell how the deliveries were batched, which a kill does change.
        return None if label.endswith(("__changes", ".runs", ".job_state", ".format_version")) else incidental(label)

    def version(found):  # a creation that is cut short goes through the earlier ones too
        return max(row["version"] for row in found["incremental.format_version"])

    check_same(tables, undisturbed, without)
    expect(version(tables), version(undisturbed), "the format")
    check_books(tables, TABLES, snapshots=["prices"])


def count_compared(figures, tables):
    figures["Bronze rows compared"] += sum(len(tables[f"bronze.{name}"]) for name in TABLES)
    figures["versions in history compared"] += sum(len(tables[f"silver.{name}__history"]) for name in TABLES)


def play(arena, rows, kills):
    """Attack once after each day's delivery, so that every run has rows to write."""
    with arena.place() as place:
        attacks = Attacks(arena, project := declare(place))
        plan = attacks.plan(kills)
        days = list(deliveries(arena.rng, len(plan), rows))
        for files, attack in zip(arena.rng.sample(days, len(days)), plan, strict=True):  # so whole files come late too
            project.deliver(files)
            attack()
        attacks.finish()
        check_quiet(project.pipeline.run())
        tables = project.tables()
    with arena.place() as place:
        check(tables, load_at_once(declare(place), days))
    count_compared(arena.figures, tables)
