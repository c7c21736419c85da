"""Random histories of what people do to folders, settings and tables, compared with a plain-Python model.

After each run Silver equals the model, or else the run held something, wrote nothing wrong, and named a remedy that
works. A warning excuses nothing.
"""

import os
import posixpath
import re
import shutil
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from incremental_assets import RunFailed
from incremental_assets.core.errors import MissingObject
from tests.site import Site, counts, failing_at
from tests.suite.test_state_machine import FAULTS, try_histories

HISTORIES = {"duckdb": 8, "postgres": 4, "snowflake": 2, "oracle": 2}
FLAVOURS = {
    "flagged": {"deleted_when": {"column": "op", "values": ["D"]}},
    "snapshot": {"files": {"snapshot": True}},
    "folder": {"files": {"snapshot": "folder"}},
}
# The byte 0xE8 is è or č, as `encoding` has it.
ROWS = st.lists(
    st.tuples(
        st.sampled_from(["1", "2", "è", " 2"]),
        st.sampled_from(["a", "b", "è", "-"]),
        st.sampled_from(["1"] * 4 + ["bad"]),
        st.sampled_from("UUUD"),
    ),
    min_size=1,
    max_size=3,
)
HOURS = st.integers(8, 10)
ANY = st.integers(0, 99)
EDITS = {
    "encoding": ("cp1252", "cp1250"),
    "null_values": ([], ["-"]),
    "trim": (True, False),
    "ignore_changes": ([], ["n"]),
}
BACKFILL = {"mode": "backfill", "since": "2000-01-01"}


@dataclass
class File:
    path: str
    hour: int
    rows: list
    loaded: int = 0  # how many of its rows
    snapshot: str | None = None


def by_numbers(path):
    return [int(part) if part.isdigit() else part for part in re.split("([0-9]+)", path)]


class Habits(RuleBasedStateMachine):
    def __init__(self, server, flavour):
        super().__init__()
        self.stack = ExitStack()
        self.flavour = flavour
        folder = Path(self.stack.enter_context(TemporaryDirectory()))
        self.site = site = Site(self.stack.enter_context(server.database()), folder)
        settings = FLAVOURS[flavour] | {"files": {"captured_at": None, **FLAVOURS[flavour].get("files", {})}}
        site.declare({"id": "text", "v": "text", "n": "integer"}, changes=True, max_delete_ratio=1, **settings)
        self.settings = {
            name: site.config["bronze"]["t"]["files"] if name == "encoding" else site.silver for name in EDITS
        }
        for name, (first, _) in EDITS.items():
            self.settings[name][name] = first
        self.files = []
        self.loads = []
        self.names = 0
        self.runs = 0
        self.feed_consumed = False
        self.spent = set()  # the habits that take several runs, and so come once in a history

    def teardown(self):
        with self.stack:
            if self.files and not sys.exception():
                self.run(None)  # or the last habits would go untried

    # The model

    def note_loads(self):
        """Enter what a run has loaded, as (capture time, run, path), snapshot and rows."""
        self.runs += 1
        for file in self.files:
            if file.loaded == len(file.rows):
                continue
            snapshot = f"{file.path}@{self.runs}"
            if self.flavour == "folder":
                snapshot = file.snapshot = file.snapshot or posixpath.dirname(file.path)
            rows = file.rows[file.loaded :] if self.flavour == "flagged" else list(file.rows)
            self.loads.append(((file.hour, self.runs, by_numbers(file.path)), snapshot, rows))
            file.loaded = len(file.rows)

    def model(self):
        silver = self.site.silver
        letter = "è".encode("cp1252").decode(self.settings["encoding"]["encoding"])

        def text(value):
            value = value.replace("è", letter)
            if value in silver["null_values"]:
                return None
            return value.strip() if silver["trim"] else value

        groups = {}
        for order, snapshot, rows in sorted(self.loads, key=lambda load: load[0][1:]):
            first, parts = groups.get(snapshot, (order, []))
            groups[snapshot] = (min(first[0], order[0]) if first[1] == order[1] else first[0], *first[1:]), parts + rows
        table = {}
        for _, rows in sorted(groups.values(), key=lambda group: group[0]):
            if self.flavour != "flagged":
                table = {id: v for id, v in table.items() if id in {text(row[0]) for row in rows}}
            for id, v, n, op in rows:
                if op == "D" and self.flavour == "flagged":
                    table.pop(text(id), None)
                elif n != "bad":
                    table[text(id)] = text(v)
        return table

    # Folders

    def name(self, folder):
        self.names += 1
        (self.site.landing / folder).mkdir(parents=True, exist_ok=True)
        return f"{folder}/{self.names * 7 % 10}_{self.names}.csv"  # so that the order of names is not that of arrival

    def write(self, file, rows):
        with (path := self.site.landing / file.path).open("a", encoding="cp1252") as text:
            text.write("id,v,n,op,origin\n" * (not file.rows))
            text.writelines(f"{','.join(row)},{file.path}\n" for row in rows)  # so that no two files are the same
        file.rows += rows
        os.utime(path, (datetime(2026, 1, 1, file.hour, tzinfo=UTC).timestamp(),) * 2)

    def pick(self, number):
        return self.files[number % len(self.files)]

    @initialize(hour=HOURS, rows=ROWS)
    def start(self, hour, rows):
        self.deliver(hour, rows, 0)
        self.run(None)

    @rule(hour=HOURS, rows=ROWS, folder=st.integers(0, 2))
    def deliver(self, hour, rows, folder):
        self.files.append(file := File(self.name(f"in{folder}"), hour, []))
        self.write(file, rows)

    @precondition(lambda self: self.flavour == "flagged")
    @rule(number=ANY, hour=HOURS, rows=ROWS)
    def append(self, number, hour, rows):
        file = self.pick(number)
        file.hour = max(file.hour, hour)
        self.write(file, rows)

    @rule(number=ANY, away=st.booleans())
    def move_or_rename(self, number, away):
        file = self.pick(number)
        folder = posixpath.dirname(file.path)
        path = self.name("archive" if away and self.flavour != "folder" else folder)
        (self.site.landing / file.path).rename(self.site.landing / path)
        file.path = path

    @precondition(lambda self: self.flavour != "folder" and "copy" not in self.spent)
    @rule(number=ANY, copy=st.sampled_from([shutil.copy, shutil.copy2]))
    def copy(self, number, copy):
        """A copy, with its original's time or with that of today, is no delivery."""
        self.spent.add("copy")
        self.run(None)
        target = self.site.landing / self.name("copies")
        copy(self.site.landing / self.pick(number).path, target)
        self.run(None)
        target.unlink()

    # Settings and tables

    @rule(name=st.sampled_from(sorted(EDITS)))
    def edit_a_setting(self, name):
        first, second = EDITS[name]
        self.settings[name][name] = second if self.settings[name][name] == first else first

    @rule(which=st.sampled_from(["1 = 1", "id = '1'", "v = 'a'"]))
    def purge_bronze(self, which):
        with suppress(MissingObject):
            self.site.sql(f"DELETE FROM {{bronze}} WHERE {which}")

    @rule(
        suffix=st.sampled_from(["", "", "__rejects", "__deleted", "__changes"]),
        statement=st.sampled_from(
            ["DROP TABLE {silver}", "DELETE FROM {silver}", "DELETE FROM {silver} WHERE id = '1'"]
        ),
    )
    def edit_by_hand(self, suffix, statement):
        with suppress(MissingObject):
            self.site.sql(statement, suffix)
            if suffix == "__changes":
                self.feed_consumed = statement.startswith("DELETE")

    @precondition(lambda self: self.flavour != "folder" and "drop" not in self.spent)
    @rule()
    def drop_bronze(self):
        self.spent.add("drop")
        self.run(None)
        self.site.sql("DROP TABLE {bronze}")
        self.loads = []
        for file in self.files:
            file.loaded = 0
        self.run(None)
        self.settle(mode="rebuild")

    # Runs

    def silver_rows(self):
        with suppress(MissingObject):
            return self.site.rows("id", "v")
        return None

    def attempt(self, **options):
        """Run, and return the error of the table that held something. Such a run must write nothing wrong."""
        before = self.silver_rows()
        try:
            merged = self.site.pipeline.run(**options)["silver/t"]
        except RunFailed as failure:
            if "silver/t" not in failure.results:
                assert self.silver_rows() == before, failure
            return str(failure)
        counts(merged)
        assert merged.row_count == len(self.silver_rows())
        return None

    def settle(self, **options):
        """Run, and after each hold try the first remedy that it names, until a run ends well."""
        history = []
        pending = [options]
        while pending:
            assert len(history) < 10, f"The remedies do not end it: {history}"
            held = self.attempt(**pending[-1])
            history.append((pending[-1], held))
            if held is None:
                pending.pop()  # then the run that was held is tried again
            elif "A backfill loads again" in held and (BACKFILL, None) not in history:
                pending.append(BACKFILL)
            elif "someone else has changed it" in held:
                pending.append({"mode": "rebuild"})
            else:
                assert any(words in held for words in self.confirmable()), history
                pending[-1] = pending[-1] | {"confirm": True}
        return history

    def confirmable(self):
        """Words of the stops that this user has reason to confirm."""
        # The model goes by the files' times, and takes each snapshot for whole.
        reasons = ["If the modification times are right", "If it is right, run with"]
        if "drop" in self.spent:
            reasons += ["is gone or hidden", "Bronze no longer holds", "To go ahead with the rows that are left"]
        return reasons

    @rule(fault=st.none() | FAULTS)
    def run(self, fault):
        if fault:
            with failing_at(fault[0], fault[1]("injected")), suppress(KeyboardInterrupt, RunFailed):
                self.site.pipeline.run()
        history = self.settle()
        self.note_loads()
        found = dict(self.silver_rows())
        assert found == self.model(), history
        if not self.feed_consumed:
            feed = self.site.rows("audit__changed_at", "id", "audit__operation", "v", table="silver/t__changes")
            last = {id: (operation, v) for _, id, operation, v in feed}
            assert {id: v for id, (operation, v) in last.items() if operation != "delete"} == found, history


@pytest.mark.parametrize("flavour", FLAVOURS)
@pytest.mark.everywhere
@pytest.mark.exhaustive("snowflake", "oracle")
def test_silver_equals_the_model_or_the_named_remedy_makes_it_so(engine, servers, flavour, monkeypatch, request):
    try_histories(lambda: Habits(servers(engine), flavour), HISTORIES[engine], 8, monkeypatch, request)
