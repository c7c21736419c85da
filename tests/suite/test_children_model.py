"""Child tables against a plain-Python model, with late files and killed runs.

The columns are those of the other shapes: `id` is the parent, `day` tells its children apart, and `lsn` is the order.
"""

import json
import random
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import initialize

from tests.kills import killer
from tests.suite import test_shapes_model as shapes
from tests.suite.history_model import versions
from tests.suite.test_state_machine import try_histories

ABSENT = "absent"  # in place of a list
DELETES = {"deleted_when": {"column": "op", "values": ["D"]}}
SHAPES = {
    "by_position": {"day": "audit__index", "order_by": ["lsn"], **DELETES},
    "by_a_field": {"day": "lines_day", "order_by": ["lsn"], **DELETES},
    "of_patches": {"day": "lines_day", "order_by": ["lsn"], "when_absent": "keep", **DELETES},
    "by_capture": {"day": "lines_day"},
}


@dataclass(frozen=True)
class Record:
    id: int | None
    lsn: int | str
    op: str
    lines: tuple[tuple[str | None, int | str], ...] | str | None  # pairs of day and n, or a value that is no list


class Model:
    """What a child table and its history should be, given each delivery's hour and records in order of arrival."""

    key = ("id", "day")

    def __init__(self, settings):
        self.settings = settings
        self.deliveries = []

    def children(self, record):
        """Return a record's good children by their day, and the days of all, or None if it decides nothing."""
        is_delete = record.op == "D" and "deleted_when" in self.settings
        if record.id is None or (record.lsn == "bad" and "order_by" in self.settings):
            return None
        if is_delete or not record.lines:
            return {}, set()
        if isinstance(record.lines, str):
            return None
        lines = record.lines
        if self.settings["day"] == "audit__index":
            lines = [(str(position), n) for position, (_, n) in enumerate(lines, 1)]
        good = {day: n for day, n in lines if day and "bad" not in (n, record.lsn)}
        return good, {day for day, _ in lines}

    def replay(self):
        """Return the table's rows, and the versions of its history."""
        is_ordered = "order_by" in self.settings
        steps = [
            ((record.lsn if is_ordered else 0, hour, number, position), record)
            for number, (hour, records) in enumerate(self.deliveries)
            for position, record in enumerate(records)
            if self.children(record)
        ]
        live = {}
        events = {}
        for (lead, hour, *_), record in sorted(steps):
            time = lead or datetime(2026, 10, 1, hour)
            good, held = self.children(record)
            for key in [key for key in live if key[0] == record.id and key[1] not in held]:
                del live[key]
                events[key].append((time, None, None))
            for day, n in good.items():
                values = (record.id, day, n, record.lsn)
                live[record.id, day] = values
                events.setdefault((record.id, day), []).append((time, values[:3] if is_ordered else values, values))
        history = Counter((*values, start, end) for each in events.values() for values, start, end in versions(each))
        return Counter(live.values()), history


class Trial(shapes.Trial):
    def __init__(self, site, shape, chance, *, history):
        self.site = site
        self.chance = chance
        self.history = history
        self.model = Model(SHAPES[shape])
        self.paths = []
        self.is_purged = False
        self.lines = 0
        settings = dict(SHAPES[shape])
        columns = shapes.COLUMNS | {
            "day": {"type": "text", "source_column": settings.pop("day")},
            "n": {"type": "integer", "source_column": "lines_n"},
        }
        settings |= {"unnest": "lines", "replace_by": "id", "key": ["id", "day"]}
        site.declare(columns, changes=True, history=history, max_reject_ratio=1, **settings)

    def some_rows(self, least=1):
        choice = self.chance.choice

        absent = [ABSENT] * 4 if "when_absent" in self.model.settings else []

        def lines():
            size = choice([0, 1, 2, 2, 3, 3])
            return tuple((choice([*"abc"] * 5 + [None]), choice([1, 1, 1, 2, 2, "bad"])) for _ in range(size))

        return [
            Record(
                id=choice([1, 2] * 8 + [None]),
                lsn=9 if self.is_punctual else choice([1, 2, 3, 4, 5, 6] * 2 + ["bad"]),
                op=choice("UUUUUUUD"),
                lines=choice([lines()] * 10 + [None, "[1,"] + absent),
            )
            for _ in range(self.chance.randint(least, 3))
        ]

    def text(self, rows):
        texts = []
        for record in rows:
            self.lines += 1
            lines = record.lines
            if isinstance(lines, tuple):
                lines = [{"day": day, "n": n} for day, n in lines]
            fields = vars(record) | {"lines": lines, "line": self.lines}
            texts.append(json.dumps({name: value for name, value in fields.items() if value != ABSENT}))
        return texts

    def deliver(self):
        hour = 14 if self.is_punctual else self.chance.randint(8, 13)
        records = self.some_rows()
        self.model.deliveries.append((hour, records))
        self.paths.append((self.site.deliver(*self.text(records), hour=hour, suffix=".jsonl"), hour))

    def edit_a_file(self):
        """Append to the last file, which has been loaded. Its new records are a later delivery of the same hour."""
        if self.is_punctual:
            return
        self.run()
        path, hour = self.paths[-1]
        records = self.some_rows()
        path.write_text(path.read_text() + "".join(f"{line}\n" for line in self.text(records)))
        self.model.deliveries.append((hour, records))
        self.run()

    def past_doubts(self, **options):
        return self.site.run(**options)


def play(site, shape, seed, *, steps):
    chance = random.Random(f"{shape} {seed}")
    trial = Trial(site, shape, chance, history=seed % 2 == 0)
    trial.deliver()
    for _ in range(steps):
        for _ in range(chance.choice([1, 1, 2])):
            trial.deliver()
        action = chance.choice(["run"] * 8 + ["edit", "purge"])
        if action == "run":
            trial.run(chance.choice(shapes.MODES), preview=chance.random() < 0.15)
        elif action == "edit":
            trial.edit_a_file()
        else:
            trial.purge()
    open_rejects = trial.run().open_rejects
    rebuilt = trial.run("rebuild")
    assert (rebuilt.affected_rows, rebuilt.open_rejects) == (0, open_rejects)


@pytest.mark.everywhere
@pytest.mark.exhaustive("postgres", "snowflake", "oracle")
def test_a_few_deliveries_give_what_the_model_does(site):
    play(site, "by_position", seed=0, steps=3)


@pytest.mark.parametrize("seed", [1, 2, 3, 4])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.engines("duckdb")
@pytest.mark.exhaustive
def test_many_deliveries_give_what_the_model_does(site, shape, seed):
    play(site, shape, seed, steps=8)


class Machine(shapes.Machine):
    @initialize(seed=st.integers(0, 999), history=st.booleans())
    def start(self, seed, history):
        self.trial = Trial(self.site, self.shape, random.Random(seed), history=history)
        self.trial.deliver()


@pytest.mark.exhaustive
@pytest.mark.closes_duckdb
def test_runs_that_fail_or_are_killed_give_what_the_model_does(engine, servers, monkeypatch, request):
    with ExitStack() as stack:
        kill = stack.enter_context(killer()) if engine in ("duckdb", "postgres") else None
        histories = shapes.HISTORIES[engine]
        try_histories(lambda: Machine(servers(engine), "by_a_field", kill), histories, 5, monkeypatch, request)
