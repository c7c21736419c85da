"""Patches against a plain-Python model, with late records, deletes, truncates, purges and killed runs."""

import json
import random
from collections import Counter
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from incremental_assets import RunFailed
from tests.kills import killer
from tests.site import Site, counts, failing_at
from tests.suite.history_model import versions
from tests.suite.test_state_machine import FAULTS, try_histories

HISTORIES = {"duckdb": 4, "postgres": 2, "snowflake": 1, "oracle": 1}
UNAVAILABLE = "__debezium_unavailable_value"
DELETES = {"deleted_when": {"column": "op", "values": ["D"]}}
TRUNCATES = {"truncated_when": {"column": "op", "values": ["T"]}}
SHAPES = {
    "by_position": {"when_absent": "keep", "order_by": ["lsn"], **DELETES},
    "by_capture": {"when_absent": "keep", **DELETES, "rules": {"small": "n < 9"}},
    "with_truncates": {"when_absent": "keep", "order_by": ["lsn"], **DELETES, **TRUNCATES},
    "only_unavailable_values": {"when_absent": "clear", "order_by": ["lsn"], **DELETES},
}
COLUMNS = {
    "id": "bigint",
    "a": {"type": "text", "optional": True},
    "b": {"type": "text", "default": "none"},
    "n": {"type": "integer", "optional": True},
    "lsn": "integer",
}
DEFAULTS = {"a": None, "b": "none", "n": None}
MODES = ["incremental"] * 6 + ["backfill", "replay_rejects", "rebuild"]


def replay(settings, deliveries):
    """Return Silver's rows and the versions of its history, given the deliveries as (hour, records)."""
    is_ordered = "order_by" in settings
    steps = [
        ((record["lsn"] if is_ordered else 0, hour, number, position), record)
        for number, (hour, records) in enumerate(deliveries)
        for position, record in enumerate(records)
    ]
    live = {}
    events = {}
    for (lsn, hour, _, _), record in sorted(steps, key=lambda step: step[0]):
        time = lsn or datetime(2026, 10, 1, hour)
        is_truncate = record["op"] == "T" and "truncated_when" in settings
        if is_truncate or record["op"] == "D":
            for key in list(live) if is_truncate else [record["id"]]:
                live.pop(key, None)
                events.setdefault(key, []).append((time, None, None))
        elif record.get("n") != "bad" and not (record.get("n") == 9 and "rules" in settings):
            row = dict(live.get(record["id"], DEFAULTS), id=record["id"], lsn=record["lsn"])
            for name, default in DEFAULTS.items():
                is_kept = record.get(name) == UNAVAILABLE or (name not in record and settings["when_absent"] == "keep")
                if not is_kept:
                    row[name] = record.get(name) or default
            live[record["id"]] = row
            values = tuple(row[name] for name in COLUMNS)
            events.setdefault(record["id"], []).append((time, values[:4] if is_ordered else values, values))
    rows = Counter(tuple(row[name] for name in COLUMNS) for row in live.values())
    return rows, Counter((*values, start, end) for each in events.values() for values, start, end in versions(each))


class Trial:
    """A site and the deliveries that it has had. `chance` picks the records."""

    def __init__(self, site, shape, chance, *, history):
        self.site = site
        self.settings = SHAPES[shape]
        self.chance = chance
        self.history = history
        self.deliveries = []
        self.is_purged = False
        site.declare(COLUMNS, changes=True, history=history, max_delete_ratio=1, max_reject_ratio=1, **self.settings)

    def deliver(self):
        choice = self.chance.choice
        fields = {
            "a": ["x", "y", None, UNAVAILABLE],
            "b": ["p", "q", None, UNAVAILABLE],
            "n": [1, 2, 2, None, 9, "bad"],
        }
        # Some files lack a field altogether, so that Bronze gains its column late, and some have only whole records.
        given = [name for name in fields if self.chance.random() < 0.7]
        share = choice([0.5, 0.5, 1])
        records = []
        for _ in range(self.chance.randint(1, 5)):
            record = {"id": choice([1, 2, 3]), "lsn": self.chance.randint(1, 6) + len(self.deliveries) // 2}
            record |= {"op": choice("UUUUUUUUUDDT"), "file": len(self.deliveries)}
            records.append(record | {name: choice(fields[name]) for name in given if self.chance.random() < share})
        hour = self.chance.randint(8, 13)
        self.deliveries.append((hour, records))
        self.site.deliver(*map(json.dumps, records), hour=hour, suffix=".jsonl")

    def purge(self):
        self.run()
        self.site.config["bronze"]["t"]["retention"] = 0
        self.is_purged = True
        assert self.site.pipeline.purge()["bronze/t"].warnings == ()
        assert self.run("rebuild").affected_rows == 0

    def run(self, mode="incremental", *, preview=False):
        options = {"mode": mode}
        if mode == "backfill" and self.is_purged:  # which would load the purged rows again
            options = {}
        elif mode == "backfill":
            options |= {"since": "2026-10-01T09:00", "until": "2026-10-01T11:00"}
        foretold = counts(self.site.run(**options, dry_run=True)) if preview else None
        result = self.site.run(**options)
        assert foretold in (None, counts(result))
        assert result.warnings == ()

        rows, history = replay(self.settings, self.deliveries)
        assert Counter(self.site.rows(*COLUMNS)) == rows
        if self.history:
            found = self.site.rows(*COLUMNS, "audit__valid_from", "audit__valid_to", table="silver/t__history")
            assert Counter(found) == history
            assert result.invalid_history_keys == 0
        self.check_feed(rows)
        return result

    def check_feed(self, rows):
        assert self.site.pipeline.read("silver/t__changes")["idempotency_key"].is_unique
        replayed = {}
        feed = self.site.rows("audit__changed_at", "audit__operation", "id", "a", "b", "n", table="silver/t__changes")
        for _, operation, key, *values in feed:
            assert (key in replayed) == (operation != "insert")
            replayed[key] = (key, *values)
            if operation == "delete":
                del replayed[key]
        assert set(replayed.values()) == {row[:4] for row in rows}


def play(site, shape, seed, *, steps):
    chance = random.Random(f"{shape} {seed}")
    trial = Trial(site, shape, chance, history=seed % 2 == 0)
    for _ in range(steps):
        for _ in range(chance.choice([1, 1, 2])):
            trial.deliver()
        if chance.random() < 0.2:
            trial.purge()
        else:
            trial.run(chance.choice(MODES), preview=chance.random() < 0.2)
    trial.run()
    assert trial.run("rebuild").affected_rows == 0


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.everywhere
@pytest.mark.exhaustive("postgres", "snowflake", "oracle")
def test_a_few_patches_give_what_the_model_does(site, shape):
    play(site, shape, seed=0, steps=3)


@pytest.mark.parametrize("seed", [1, 2, 3, 4])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.engines("duckdb")
@pytest.mark.exhaustive
def test_many_patches_give_what_the_model_does(site, shape, seed):
    play(site, shape, seed, steps=8)


class Machine(RuleBasedStateMachine):
    def __init__(self, server, kill):
        super().__init__()
        self.stack = ExitStack()
        self.kill = kill
        folder = Path(self.stack.enter_context(TemporaryDirectory()))
        self.site = Site(self.stack.enter_context(server.database()), folder)

    def teardown(self):
        self.stack.close()

    @initialize(shape=st.sampled_from(list(SHAPES)), seed=st.integers(0, 999), history=st.booleans())
    def start(self, shape, seed, history):
        self.trial = Trial(self.site, shape, random.Random(seed), history=history)
        self.trial.deliver()

    @rule(mode=st.sampled_from(MODES), fault=FAULTS)
    def fail_and_run(self, mode, fault):
        self.trial.deliver()
        statement, error = fault
        with failing_at(statement + 20, error("injected")), suppress(RunFailed, KeyboardInterrupt):
            self.site.run()
        self.trial.run(mode)

    @rule(statement=st.integers(10, 90))
    def be_killed_and_run(self, statement):
        self.trial.deliver()
        if self.kill:
            self.kill(self.site.path, statement)
        self.trial.run()

    @rule()
    def purge(self):
        self.trial.purge()


@pytest.mark.exhaustive
@pytest.mark.closes_duckdb
def test_runs_that_fail_or_are_killed_give_what_the_model_does(engine, servers, monkeypatch, request):
    with ExitStack() as stack:
        kill = stack.enter_context(killer()) if engine in ("duckdb", "postgres") else None
        try_histories(lambda: Machine(servers(engine), kill), HISTORIES[engine], 6, monkeypatch, request)
