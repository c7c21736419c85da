"""A round of patches, child tables, replaced days and a log without a key, whose days come in any order.

They must end as in a warehouse that got all the files at once, and was left alone.
"""

import json
from datetime import datetime, timedelta

from incremental_assets import Pipeline
from tests.soak import files
from tests.soak.attacks import Attacks
from tests.soak.project import Project
from tests.soak.verdict import INCIDENTAL, check_quiet, check_same

PATCHED = {
    "source": "accounts",
    "order_by": "at",
    "deleted_when": {"column": "op", "values": ["D"]},
    "when_absent": "keep",
    "max_delete_ratio": 1,
}
SILVERS = {
    "accounts": PATCHED
    | {
        "key": "id",
        "history": True,
        "columns": {"id": "bigint", "plan": "text", "seats": "integer", "at": "timestamp"},
    },
    "users": PATCHED
    | {
        "key": ["id", "name"],
        "unnest": "users",
        "replace_by": "id",
        "columns": {"id": "bigint", "name": {"type": "text", "source_column": "users_name"}, "at": "timestamp"},
    },
    "sales": {
        "source": "sales",
        "key": ["day", "shop"],
        "replace_by": "day",
        "max_delete_ratio": 1,
        "columns": {"day": "date", "shop": "integer", "sold": "integer"},
    },
    "clicks": {"source": "clicks", "key": [], "columns": {"page": "text"}},
}
COMPARED = [
    *(f"bronze.{name}" for name in ("sales", "clicks")),
    *(f"silver.{name}" for name in (*SILVERS, "accounts__history")),
]


def declare(place):
    bronze = {
        name: {"files": {"path": place.folder / name, "captured_at": "%Y%m%d.*"}}
        for name in ("accounts", "sales", "clicks")
    }
    return Project("other shapes", Pipeline(warehouse=place.warehouse, bronze=bronze, silver=SILVERS), place)


def deliveries(rng, days, rows):
    """For each day, the files' text by path."""

    def account(moment, share_of_fields):
        fields = {
            "plan": rng.choice(["free", "team", None]),
            "seats": rng.randrange(9),
            "users": [{"name": name} for name in rng.sample("abcde", rng.randrange(1, 4))],
        }
        record = {"id": rng.randrange(rows // 2), "at": str(moment), "op": "U"}
        if share_of_fields < 1 and rng.random() < 0.05:
            return json.dumps(record | {"op": "D"})
        return json.dumps(record | {name: value for name, value in fields.items() if rng.random() < share_of_fields})

    for day in range(days):
        now = datetime(2026, 3, 1) + timedelta(days=day)
        moments = [now + timedelta(seconds=second) for second in rng.sample(range(86400), rows)]
        accounts = [account(moment, 1 if number % 4 == 0 else 0.5) for number, moment in enumerate(moments)]
        sales = [
            f"{(now - timedelta(days=back)).date()},{shop},{rng.randrange(3)}"
            for back in range(3)
            for shop in rng.sample(range(rows // 8), rows // 10)
        ]
        clicks = [rng.choice(["home", "cart", "pay"]) for _ in range(rows // 4)]
        yield {
            f"accounts/{now:%Y%m%d}.jsonl": "\n".join(accounts) + "\n",
            f"sales/{now:%Y%m%d}.csv": "\n".join(["day,shop,sold", *sales]) + "\n",
            f"clicks/{now:%Y%m%d}.csv": "\n".join(["page", *clicks]) + "\n",
        }


def check(tables, undisturbed):
    """Raise Damage unless the rows are as after an undisturbed run."""

    def without(label):
        if label not in COMPARED:
            return None
        # A day that is only repeated is not rewritten, and a keyless row is known by its load.
        by_table = {"silver.sales": {"audit__ingest_timestamp"}, "silver.clicks": {"audit__origin"}}
        return INCIDENTAL | by_table.get(label, set())

    check_same(tables, undisturbed, without)


def play(arena, rows, kills):
    with arena.place() as place:
        project = declare(place)
        attacks = Attacks(arena, project)
        plan = attacks.plan(kills)
        days = list(deliveries(arena.rng, len(plan), rows))
        for day, attack in zip(arena.rng.sample(days, len(days)), plan, strict=True):
            project.deliver(day)
            attack()
        attacks.finish()
        check_quiet(project.pipeline.run())
        tables = project.tables()
    with arena.place() as place:
        check(tables, files.load_at_once(declare(place), days))
    arena.figures["rows of other shapes compared"] += sum(len(tables[label]) for label in COMPARED)
