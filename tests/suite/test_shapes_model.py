"""`replace_by`, `truncated_when` and `key: []` against a plain-Python model, with late files and killed runs."""

import random
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from incremental_assets import ConfirmationNeeded, RunFailed
from tests.kills import killer
from tests.site import Site, counts, failing_at
from tests.suite.history_model import versions
from tests.suite.test_state_machine import FAULTS, try_histories

HISTORIES = {"duckdb": 4, "postgres": 2, "snowflake": 1, "oracle": 1}
MARKERS = {"deleted_when": {"column": "op", "values": ["D"]}, "truncated_when": {"column": "op", "values": ["T"]}}
SHAPES = {
    "replaced_days": {"key": ["day", "id"], "replace_by": ["day"]},
    "keys_that_move": {"replace_by": ["day"], "deleted_when": MARKERS["deleted_when"]},
    "days_without_a_key": {"key": [], "replace_by": ["day"]},
    "records": {"key": []},
    "exports_without_a_key": {"key": [], "files": {"snapshot": True}},
    "truncates_by_position": {"order_by": ["lsn"], **MARKERS},
    "truncates_by_capture": MARKERS,
    "truncates_with_own_clock": {"order_by": ["lsn"], "history": {"valid_from": "n"}, **MARKERS},
}
COLUMNS = {"id": "bigint", "day": "text", "n": "integer", "lsn": "integer"}
MODES = ["incremental"] * 5 + ["backfill", "replay_rejects", "rebuild"]


@dataclass(frozen=True)
class Row:
    id: int | None
    day: str | None
    n: int | str
    lsn: int
    op: str


@dataclass(frozen=True)
class Delivery:
    """A file as it was written, with the lines that were appended to it."""

    file: int
    hour: int
    rows: tuple[Row, ...]


class Model:
    """What Silver and its history should be, given the deliveries in the order of their arrival."""

    def __init__(self, settings):
        self.settings = settings
        self.key = settings.get("key", ["id"])
        self.deliveries = []

    def is_truncate(self, row):
        return row.op == "T" and "truncated_when" in self.settings

    def is_delete(self, row):
        return row.op == "D" and "deleted_when" in self.settings

    def is_good(self, row):
        needed = [*self.key, *self.settings.get("replace_by", ())]
        is_placed = all(getattr(row, name) for name in needed)
        return self.is_truncate(row) or (is_placed and (self.is_delete(row) or row.n != "bad"))

    def key_of(self, row, record):
        return tuple(getattr(row, name) for name in self.key) or record

    def removes(self, delivery, key, row, origin):
        """Whether a delivery deletes a key whose last row came in an earlier one, its `origin`."""
        if key in [self.key_of(other, None) for other in delivery.rows]:
            return False
        if "replace_by" in self.settings:
            return row.day in [other.day for other in delivery.rows]
        if "files" in self.settings:
            return True
        return not self.key and delivery.file == origin.file

    def steps(self):
        """Each delivery and each of its rows, in the merge's order, with its time in the history."""
        found = []
        for number, delivery in enumerate(self.deliveries):
            captured = datetime(2026, 10, 1, delivery.hour)
            found.append(((0, delivery.hour, number, -1), captured, delivery, None))
            for position, row in enumerate(delivery.rows):
                lead = row.lsn if "order_by" in self.settings else 0
                time = lead or captured
                if "history" in self.settings:
                    time = 0 if row.n == "bad" else row.n
                found.append(((lead, delivery.hour, number, position), time, delivery, row))
        return sorted(found, key=lambda step: step[0])

    def replay(self):
        """Return Silver's rows, and the versions of the history."""
        live = {}
        events = {}

        def delete(keys, time):
            for key in keys:
                live.pop(key, None)
                events.setdefault(key, []).append((time, None, None))

        for place, time, delivery, row in self.steps():
            if row is None:
                delete([key for key, last in live.items() if self.removes(delivery, key, *last)], time)
            elif self.is_truncate(row):
                delete(list(live), time)
            elif self.is_good(row) and self.is_delete(row):
                delete([self.key_of(row, place)], time)
            elif self.is_good(row):
                key = self.key_of(row, place)
                live[key] = (row, delivery)
                values = (row.id, row.day, row.n, row.lsn)
                compared = values[:3] if "order_by" in self.settings else values
                events.setdefault(key, []).append((time, compared, values))
        rows = Counter((row.id, row.day, row.n, row.lsn) for row, _ in live.values())
        return rows, Counter((*values, start, end) for each in events.values() for values, start, end in versions(each))


class Trial:
    """A site and its model, to which the same things happen. `chance` picks the rows."""

    def __init__(self, site, shape, chance, *, history):
        self.site = site
        self.chance = chance
        self.history = history
        self.model = Model(SHAPES[shape])
        self.paths = []
        self.is_purged = False
        self.lines = 0
        site.declare(COLUMNS, changes=True, max_delete_ratio=1, max_reject_ratio=1, **SHAPES[shape])
        site.silver["history"] = SHAPES[shape].get("history", True) if history else False

    @property
    def is_punctual(self):
        """Whether nothing may come late, since a history would need the rows that were purged."""
        return self.is_purged and self.history

    def some_rows(self, least=0):
        choice = self.chance.choice
        return tuple(
            Row(
                id=choice([1, 2, 3] * 5 + [None]),
                day=choice(["a", "b", "c"] * 5 + [None]),
                n=choice([1, 1, 1, 2, 2, "bad"]),
                lsn=9 if self.is_punctual else choice([1, 2, 3, 4, 5, 6]),
                op=choice("UUUUUUDT"),
            )
            for _ in range(self.chance.randint(least, 5))
        )

    def text(self, rows):
        """Return the lines of some rows. Each has a number of its own, so that no file repeats another."""
        lines = []
        for row in rows:
            self.lines += 1
            lines.append(",".join(str(cell or "") for cell in (row.id, row.day, row.n, row.lsn, row.op, self.lines)))
        return lines

    def deliver(self):
        hour = 14 if self.is_punctual else self.chance.randint(8, 13)
        rows = self.some_rows(least=0 if self.paths else 1)
        self.model.deliveries.append(Delivery(len(self.paths), hour, rows))
        self.paths.append(self.site.deliver("id,day,n,lsn,op,line", *self.text(rows), hour=hour))

    def edit_a_file(self):
        """Rewrite a file, or append to it. It has been loaded, and is loaded again at once, which settles its order."""
        if self.is_punctual:
            return
        self.run()
        deliveries = self.model.deliveries
        file = self.chance.randrange(len(self.paths))
        last = max(number for number, each in enumerate(deliveries) if each.file == file)
        path = self.paths[file]
        rows = self.some_rows(least=0 if deliveries[last].rows else 1)
        lines = "".join(f"{line}\n" for line in self.text(rows))
        settings = self.model.settings
        if rows and "files" not in settings and self.chance.random() < 0.4:
            path.write_text(path.read_text() + lines)
            if "truncated_when" not in settings:  # the file as a whole is then the delivery
                rows = deliveries[last].rows + rows
                deliveries.append(replace(deliveries.pop(last), rows=rows))
                self.run()
                return
        else:
            path.write_text(f"id,day,n,lsn,op,line\n{lines}")
        deliveries.append(replace(deliveries[last], rows=rows))
        self.run()

    def purge(self):
        self.run()
        self.site.config["bronze"]["t"]["retention"] = 0
        self.is_purged = True
        assert self.site.pipeline.purge()["bronze/t"].warnings == ()
        assert self.run("rebuild").affected_rows == 0

    def past_doubts(self, **options):
        """Run, and confirm each stop. Only files that look like parts, or that have no key in a row, may cause one."""
        for attempt in range(len(self.model.deliveries) + 1):
            try:
                return self.site.run(**options, confirm=attempt > 0)
            except RunFailed as failure:
                assert isinstance(failure.__cause__, ConfirmationNeeded), failure
                assert "shares no" in str(failure) or "rejected for their key" in str(failure), failure
                if options.get("dry_run"):
                    return failure.results["silver/t"]
        pytest.fail("Confirming does not end the stops.")

    def run(self, mode="incremental", *, preview=False):
        options = {"mode": mode}
        if mode == "backfill" and self.is_purged:  # which would load the purged rows again
            options = {}
        elif mode == "backfill":
            options |= {"since": "2026-10-01T09:00", "until": "2026-10-01T11:00"}
        foretold = counts(self.past_doubts(**options, dry_run=True)) if preview else None
        result = self.past_doubts(**options)
        assert foretold in (None, counts(result))
        assert result.warnings == ()

        rows, history = self.model.replay()
        assert Counter(self.site.rows(*COLUMNS)) == rows
        assert result.row_count == rows.total()
        if self.history:
            found = self.site.rows(*COLUMNS, "audit__valid_from", "audit__valid_to", table="silver/t__history")
            assert Counter(found) == history
            assert result.invalid_history_keys == 0
        self.check_feed(rows)
        return result

    def check_feed(self, rows):
        key = self.model.key or ["audit__origin", "audit__ordinal"]
        feed = self.site.pipeline.read("silver/t__changes").sort_values("audit__changed_at")
        assert feed["idempotency_key"].is_unique
        replayed = {}
        for change in feed.to_dict("records"):
            its_key = tuple(change[name] for name in key)
            assert (its_key in replayed) == (change["audit__operation"] != "insert")
            replayed[its_key] = change["n"]
            if change["audit__operation"] == "delete":
                del replayed[its_key]
        assert Counter(replayed.values()) == Counter(row[2] for row in rows.elements())


def play(site, shape, seed, *, steps):
    chance = random.Random(f"{shape} {seed}")
    trial = Trial(site, shape, chance, history=seed % 2 == 0)
    trial.deliver()
    for _ in range(steps):
        action = chance.choice(["run"] * 6 + ["edit"] * 2 + ["purge"])
        for _ in range(chance.choice([1, 1, 2])):
            trial.deliver()
        if action == "run":
            trial.run(chance.choice(MODES), preview=chance.random() < 0.15)
        elif action == "edit":
            trial.edit_a_file()
        else:
            trial.purge()
    trial.run()
    assert trial.run("rebuild").affected_rows == 0


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.everywhere
@pytest.mark.exhaustive("postgres", "snowflake", "oracle")
def test_a_few_deliveries_give_what_the_model_does(site, shape):
    play(site, shape, seed=0, steps=3)


@pytest.mark.parametrize("seed", [1, 2, 3, 4])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.engines("duckdb")
@pytest.mark.exhaustive
def test_many_deliveries_give_what_the_model_does(site, shape, seed):
    play(site, shape, seed, steps=7)


class Machine(RuleBasedStateMachine):
    def __init__(self, server, shape, kill):
        super().__init__()
        self.stack = ExitStack()
        self.shape = shape
        self.kill = kill
        folder = Path(self.stack.enter_context(TemporaryDirectory()))
        self.site = Site(self.stack.enter_context(server.database()), folder)

    def teardown(self):
        self.stack.close()

    @initialize(seed=st.integers(0, 999), history=st.booleans())
    def start(self, seed, history):
        self.trial = Trial(self.site, self.shape, random.Random(seed), history=history)
        self.trial.deliver()

    @rule(mode=st.sampled_from(MODES), fault=FAULTS)
    def fail_and_run(self, mode, fault):
        self.trial.deliver()
        statement, error = fault
        with failing_at(statement + 20, error("injected")), suppress(RunFailed, KeyboardInterrupt):
            self.site.run()
        self.trial.run(mode)

    @rule(statement=st.integers(20, 80))
    def be_killed_and_run(self, statement):
        self.trial.deliver()
        if self.kill:
            self.kill(self.site.path, statement)
        self.trial.run()

    @rule()
    def edit_a_file(self):
        self.trial.edit_a_file()

    @rule()
    def purge(self):
        self.trial.purge()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.exhaustive
@pytest.mark.closes_duckdb
def test_runs_that_fail_or_are_killed_give_what_the_model_does(engine, servers, shape, monkeypatch, request):
    with ExitStack() as stack:
        kill = stack.enter_context(killer()) if engine in ("duckdb", "postgres") else None
        try_histories(lambda: Machine(servers(engine), shape, kill), HISTORIES[engine], 5, monkeypatch, request)
