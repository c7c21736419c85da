"""Random histories of what people do to folders, settings and tables, compared with a plain-Python model.

After each run, either Silver equals the model, or the user was told and the remedy that was named makes it so.
"""

import os
import posixpath
import shutil
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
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
    moved: bool = False  # since the last run
    snapshot: str | None = None
    original: "File | None" = field(default=None, repr=False)  # if it is a copy that has not been loaded


class Habits(RuleBasedStateMachine):
    def __init__(self, server, flavour):
        super().__init__()
        self.stack, self.flavour = ExitStack(), flavour
        folder = Path(self.stack.enter_context(TemporaryDirectory()))
        self.site = site = Site(self.stack.enter_context(server.database()), folder)
        settings = FLAVOURS[flavour] | {"files": {"captured_at": None, **FLAVOURS[flavour].get("files", {})}}
        site.declare({"id": "text", "v": "text", "n": "integer"}, changes=True, max_delete_ratio=1, **settings)
        self.settings = {
            name: site.config["bronze"]["t"]["files"] if name == "encoding" else site.silver for name in EDITS
        }
        for name, (first, _) in EDITS.items():
            self.settings[name][name] = first
        self.files, self.loads, self.names, self.runs = [], [], 0, 0
        self.purged = self.feed_consumed = False
        self.spent = set()  # the habits that take several runs, and so come once in a history

    def teardown(self):
        with self.stack:
            if self.files and not sys.exception():
                self.run(None)  # or the last habits would go untried

    # The model

    def note_loads(self, warnings):
        """Enter what a run has loaded, as (capture time, run, path), snapshot and rows."""
        self.runs += 1
        for file in self.files:
            file.moved = False
        new = sorted((file for file in self.files if file.loaded < len(file.rows)), key=lambda file: file.path)
        for file in new:
            snapshot, rows = f"{file.path}@{self.runs}", file.rows[file.loaded if self.flavour == "flagged" else 0 :]
            if self.flavour == "folder":
                snapshot = file.snapshot = file.snapshot or posixpath.dirname(file.path)
            # A copy must change nothing, unless the user is told of it.
            if not file.original or f"{file.path} has the content" in warnings:
                self.loads.append(((file.hour, self.runs, file.path), snapshot, list(rows)))
            else:
                self.loads.append(((file.hour, self.runs, file.path), snapshot, list(rows), "unannounced"))
            file.loaded, file.original = len(file.rows), None

    def model(self, without_fresh_copies=False):
        silver, letter = self.site.silver, "è".encode("cp1252").decode(self.settings["encoding"]["encoding"])

        def text(value):
            value = value.replace("è", letter)
            return None if value in silver["null_values"] else value.strip() if silver["trim"] else value

        loads = [load[:3] for load in self.loads if not (without_fresh_copies and load[3:] and load[0][1] == self.runs)]
        groups = {}
        for order, snapshot, rows in sorted(loads, key=lambda load: load[0][1:]):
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
        if file.moved or file.original or any(other.original is file for other in self.files):
            self.run(None)  # a file that both grew and moved is known only with `growing`
        file.hour = max(file.hour, hour)
        self.write(file, rows)

    @rule(number=ANY, away=st.booleans())
    def move_or_rename(self, number, away):
        file = self.pick(number)
        if 0 < file.loaded < len(file.rows) or file.original or any(other.original is file for other in self.files):
            self.run(None)
        folder = posixpath.dirname(file.path)
        path = self.name("archive" if away and self.flavour != "folder" else folder)
        (self.site.landing / file.path).rename(self.site.landing / path)
        file.path, file.moved = path, True

    @precondition(lambda self: self.flavour != "folder" and "copy" not in self.spent)
    @rule(number=ANY)
    def copy(self, number):
        self.spent.add("copy")
        self.run(None)
        file = self.pick(number)
        self.files.append(copy := File(self.name("copies"), file.hour, list(file.rows), original=file))
        shutil.copy2(self.site.landing / file.path, self.site.landing / copy.path)
        self.run(None)

    # Settings and tables

    @rule(name=st.sampled_from(sorted(EDITS)))
    def edit_a_setting(self, name):
        first, second = EDITS[name]
        self.settings[name][name] = second if self.settings[name][name] == first else first

    @rule(which=st.sampled_from(["1 = 1", "id = '1'", "v = 'a'"]))
    def purge_bronze(self, which):
        with suppress(MissingObject):
            self.site.sql(f"DELETE FROM {{bronze}} WHERE {which}")
        self.purged = True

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
        self.loads, self.purged = [], False
        for file in self.files:
            file.loaded = 0
        self.run(None, then_rebuild=True)

    # Runs

    def attempt(self, **options):
        """Run, and give all that the user is told."""
        try:
            results, said = self.site.pipeline.run(**options), []
        except RunFailed as failure:
            results, said = failure.results, [str(failure)]
        if merged := results.get("silver/t"):
            counts(merged)
            self.row_count = merged.row_count
        return " ".join([*said, *(warning for result in results.values() for warning in result.warnings)])

    def remedy(self, said):
        """The options of the run that a message asks for. None if it asks for none."""
        if "gone or hidden" in said:
            return {"confirm": True, "select": "bronze/t"}
        lost = ("deleted from Bronze", "Restore Bronze", "Bronze has lost", "Bronze still has", "rebuild", "backfill")
        if self.purged and any(
            words
            in said.replace("a rebuild has only", "").replace("a backfill with `confirm: true` loads again what", "")
            for words in lost
        ):
            self.purged = False
            return BACKFILL | {"confirm": True}
        if "A backfill of their capture times" in said:
            return BACKFILL
        if "removes those that are wrong" in said:
            return {"mode": "rebuild", "confirm": True}
        if "rebuild it" in said or "rebuild for all" in said or "A rebuild makes it" in said:
            return {"mode": "rebuild"}
        return None

    @rule(fault=st.none() | FAULTS)
    def run(self, fault, then_rebuild=False):
        first = ""
        if fault:
            with failing_at(fault[0], fault[1]("injected")), suppress(KeyboardInterrupt):
                first = self.attempt()
        said = history = f"{first} {self.attempt()}"
        for _ in range(5):
            if not (options := self.remedy(said)):
                break
            said = self.attempt(**options)
            history += f"\n{options}: {said}"
        else:
            pytest.fail(f"The remedies do not end it: {history}")
        if then_rebuild:
            self.attempt(mode="rebuild", confirm=True)
        self.note_loads(history)
        found = dict(self.site.rows("id", "v"))
        assert found == self.model(without_fresh_copies=True), history
        assert self.row_count == len(found), history
        if not self.feed_consumed:
            feed = self.site.rows("audit__changed_at", "id", "audit__operation", "v", table="silver/t__changes")
            last = {id: (operation, v) for _, id, operation, v in feed}
            assert {id: v for id, (operation, v) in last.items() if operation != "delete"} == found, history


@pytest.mark.parametrize("flavour", FLAVOURS)
@pytest.mark.everywhere
@pytest.mark.exhaustive("snowflake", "oracle")
def test_silver_equals_the_model_or_the_named_remedy_makes_it_so(engine, servers, flavour, monkeypatch, request):
    try_histories(lambda: Habits(servers(engine), flavour), HISTORIES[engine], 8, monkeypatch, request)
