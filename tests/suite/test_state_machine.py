"""Random histories, compared with a plain-Python model of the promises."""

import re
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from incremental_assets import ConfirmationNeeded, DatabaseError, RunFailed
from incremental_assets.core.errors import TransientError
from incremental_assets.state import protocol
from tests.site import Site, counts, failing_at

HISTORIES = {"duckdb": 12, "postgres": 12, "snowflake": 2, "oracle": 2}  # with --all, and else a quarter
FLAVOURS = {
    "ordered": {"order_by": ["version"], "deleted_when": {"column": "op", "values": ["D"]}},
    "flagged": {"deleted_when": {"column": "op", "values": ["D"]}},
    "snapshot": {"files": {"snapshot": True}},
}


@dataclass(frozen=True)
class Row:
    id: int | None
    n: int | str | None
    version: int | None
    op: str


ROWS = st.lists(
    st.builds(
        Row,
        st.sampled_from([1, 2, 3, 4, 1, 2, 3, 4, None]),
        st.sampled_from([1, 2, 1, 2, None, "bad", "big"]),
        st.sampled_from([1, 2, None]),
        st.sampled_from("UUUD"),
    ),
    max_size=5,
)
HOURS = st.integers(8, 11)
FAULTS = st.tuples(st.integers(1, 60), st.sampled_from([DatabaseError, TransientError, KeyboardInterrupt]))


def run_past_doubtful_snapshots(site, files, **options):
    """Run, and confirm each stop. Only a snapshot may cause one, and only for what the `files` bear out.

    `files` are pairs of the hour of capture and the rows, in the order of delivery.
    """
    for attempt in range(len(files) + 1):
        try:
            return site.run(**options, confirm=attempt > 0)
        except RunFailed as failure:
            assert isinstance(failure.__cause__, ConfirmationNeeded), failure
            named = re.search(r"The snapshot \d+T\d+_(\d+)\.csv", str(failure))
            assert named, failure
            number = int(named[1]) - 1
            hour, rows = files[number]
            if "shares no key" in str(failure):
                assert hour in [earlier for earlier, _ in files[:number]], failure
            else:
                assert "rejected for their key" in str(failure) and None in [row.id for row in rows], failure
            if options.get("dry_run"):
                return failure.results["silver/t"]
    pytest.fail("Confirming does not end the stops.")


class History(RuleBasedStateMachine):
    """Files arrive late, twice and with bad values, while runs fail and repeat, and keys are erased."""

    def __init__(self, server, flavour):
        super().__init__()
        self.stack = ExitStack()
        self.flavour = flavour
        folder = Path(self.stack.enter_context(TemporaryDirectory()))
        self.site = Site(self.stack.enter_context(server.database()), folder)
        columns = {"id": "bigint", "n": {"type": "integer"}, "version": "integer"}
        self.site.declare(columns, changes=True, max_delete_ratio=1, **FLAVOURS[flavour])
        self.files = []
        self.merged = {}
        self.erased = set()

    def teardown(self):
        self.stack.close()

    def good(self, row):
        deletes = row.op == "D" and self.flavour != "snapshot"
        too_big = row.n == "big" and self.site.silver["columns"]["n"]["type"] == "integer"
        is_bad = row.n == "bad" and "null_values" not in self.site.silver["columns"]["n"]
        breaks_rule = row.n == 2 and "rules" in self.site.silver
        return row.id is not None and (deletes or not (is_bad or too_big or breaks_rule))

    def model(self):
        """What one merge of all the files gives."""
        versions = []
        for number, (hour, rows) in enumerate(self.files):
            for position, row in enumerate(rows):
                order = (row.version or 0) if self.flavour == "ordered" else 0
                value = (
                    None
                    if row.op == "D" and self.flavour != "snapshot"
                    else ({"big": 2**40, "bad": None}.get(row.n, row.n), row.version)
                )
                versions += [((order, hour, number, position), row.id, value)] * self.good(row)
            if self.flavour == "snapshot":
                versions += [((0, hour, number, 0), id, None) for id in {1, 2, 3, 4} - {row.id for row in rows}]
        newest = {id: value for _, id, value in sorted(versions, key=lambda version: version[0])}
        return {id: value for id, value in newest.items() if value and id not in self.erased}

    @initialize(hour=HOURS, rows=ROWS)
    def start(self, hour, rows):
        self.deliver(hour, rows)

    @rule(hour=HOURS, rows=ROWS)
    def deliver(self, hour, rows):
        self.files.append((hour, rows))
        cells = [(row.id, 2**40 if row.n == "big" else row.n, row.version, row.op) for row in rows]
        self.site.deliver("id,n,version,op", *(",".join(str(cell or "") for cell in row) for row in cells), hour=hour)

    @rule(hour=HOURS, data=st.data())
    def resend(self, hour, data):
        self.deliver(hour, data.draw(st.sampled_from(self.files))[1])

    @rule(hour=HOURS, rows=ROWS, fault=st.none() | FAULTS)
    def deliver_and_run(self, hour, rows, fault):
        self.deliver(hour, rows)
        self.run("incremental", fault)

    @precondition(lambda self: self.site.silver["columns"]["n"]["type"] == "integer")
    @rule(fault=st.none() | FAULTS)
    def widen(self, fault):
        self.site.silver["columns"]["n"]["type"] = "bigint"
        self.run("incremental", fault)

    @rule(setting=st.sampled_from(["null_values", "rules"]), fault=st.none() | FAULTS)
    def edit(self, setting, fault):
        """Add a setting that bears on the rows so far, or take it away again."""
        block = self.site.silver if setting == "rules" else self.site.silver["columns"]["n"]
        if not block.pop(setting, None):
            block[setting] = {"not_two": "n <> 2"} if setting == "rules" else ["bad"]
        self.run("incremental", fault)

    @rule(id=st.integers(1, 4), hour=HOURS, unmerged=ROWS, fault=st.none() | FAULTS)
    def erase(self, id, hour, unmerged, fault):
        self.run("incremental", None)
        self.deliver(hour, unmerged)
        self.site.run(select="bronze/t")
        if fault:
            with failing_at(fault[0], fault[1]("injected")), suppress(DatabaseError, KeyboardInterrupt):
                self.site.pipeline.erase("silver/t", id=id)
        self.site.pipeline.erase("silver/t", id=id)
        self.erased.add(id)
        self.merged.pop(id, None)
        assert {row[0] for row in self.site.rows()} == set(self.merged)
        self.run("incremental", None)

    @rule(
        mode=st.sampled_from(["incremental", "backfill", "replay_rejects", "rebuild"]),
        fault=st.none() | FAULTS,
        preview=st.booleans(),
    )
    def run(self, mode, fault, preview=False):
        options = {"mode": mode} | (
            {"since": "2026-10-01T09:00", "until": "2026-10-01T11:00"} if mode == "backfill" else {}
        )
        if fault:
            with failing_at(fault[0], fault[1]("injected")), suppress(RunFailed, KeyboardInterrupt):
                self.site.run(**options)
        foretold = None
        if preview:
            foretold = counts(run_past_doubtful_snapshots(self.site, self.files, **options, dry_run=True))
        result = run_past_doubtful_snapshots(self.site, self.files, **options)
        expected = self.model()
        assert result.warnings == ()
        assert {id: (n, version) for id, n, version in self.site.rows()} == expected
        assert result.row_count == len(expected)
        found = counts(result)
        assert foretold in (None, found)
        if not fault:
            kept = {id for id in expected if id in self.merged}
            hashed = slice(1) if self.flavour == "ordered" else slice(2)
            assert [found.get(action, 0) for action in ("inserted", "updated", "deleted")] == [
                len(expected) - len(kept),
                sum(expected[id][hashed] != self.merged[id][hashed] for id in kept),
                len(self.merged) - len(kept),
            ]
        self.merged = expected
        self.check_accounts()

    def check_accounts(self):
        delivered = [row for _, rows in self.files for row in rows if row.id not in self.erased]
        assert len(self.site.rows(table="bronze/t")) == len(delivered)
        assert len(self.site.rows(table="silver/t__rejects")) == sum(not self.good(row) for row in delivered)
        feed = self.site.rows(
            "audit__changed_at", "id", "audit__operation", "n", "idempotency_key", table="silver/t__changes"
        )
        replayed = {}
        for _, id, operation, n, _ in feed:
            if id in self.erased:
                assert (operation, n) == ("delete", None)
                continue
            assert (id in replayed) == (operation != "insert")
            replayed[id] = n
            if operation == "delete":
                del replayed[id]
        assert replayed == {id: n for id, (n, _) in self.merged.items()}
        assert max(Counter(row[-1] for row in feed).values(), default=1) == 1


def try_histories(machine, histories, steps, monkeypatch, request):
    monkeypatch.setattr(protocol, "RETRY_DELAYS", (0, 0))
    run_state_machine_as_test(
        machine,
        settings=settings(
            max_examples=request.config.getoption("histories")
            or histories // (1 if request.config.getoption("all") else 4)
            or 1,
            stateful_step_count=steps,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],  # shrinking would replay hundreds of histories
            suppress_health_check=list(HealthCheck),
        ),
    )


@pytest.mark.parametrize("flavour", FLAVOURS)
@pytest.mark.everywhere
@pytest.mark.exhaustive("snowflake", "oracle")
def test_increments_equal_the_model(engine, servers, flavour, monkeypatch, request):
    try_histories(lambda: History(servers(engine), flavour), HISTORIES[engine], 8, monkeypatch, request)
