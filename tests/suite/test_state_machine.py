"""Random histories, compared with a plain-Python model of the promises."""

from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from incremental_assets import DatabaseError, RunFailed
from incremental_assets.core.errors import TransientError
from incremental_assets.state import protocol
from tests.site import Site, counts, failing_at

HISTORIES = {"duckdb": 12, "postgres": 12, "snowflake": 2, "oracle": 2}  # with --all, and else a third
FLAVOURS = {
    "ordered": {"order_by": ["version"], "deleted_when": {"column": "op", "values": ["D"]}},
    "flagged": {"deleted_when": {"column": "op", "values": ["D"]}},
    "snapshot": {"files": {"snapshot": True}, "max_delete_ratio": 1},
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


class History(RuleBasedStateMachine):
    """Files arrive late, twice and with bad values, while runs fail, repeat and change the declaration."""

    def __init__(self, server, flavour):
        super().__init__()
        self.stack, self.flavour = ExitStack(), flavour
        folder = Path(self.stack.enter_context(TemporaryDirectory()))
        self.site = Site(self.stack.enter_context(server.database()), folder)
        self.site.declare({"id": "bigint", "n": "integer", "version": "integer"}, changes=True, **FLAVOURS[flavour])
        self.files, self.merged = [], {}

    def teardown(self):
        self.stack.close()

    def good(self, row):
        deletes = row.op == "D" and self.flavour != "snapshot"
        too_big = row.n == "big" and self.site.silver["columns"]["n"] == "integer"
        return row.id is not None and (deletes or not (row.n == "bad" or too_big))

    def model(self):
        """What one merge of all the files gives."""
        versions = []
        for number, (hour, rows) in enumerate(self.files):
            for position, row in enumerate(rows):
                order = (row.version or 0) if self.flavour == "ordered" else 0
                value = (
                    None
                    if row.op == "D" and self.flavour != "snapshot"
                    else (2**40 if row.n == "big" else row.n, row.version)
                )
                versions += [((order, hour, number, position), row.id, value)] * self.good(row)
            if self.flavour == "snapshot":
                versions += [((0, hour, number, 0), id, None) for id in {1, 2, 3, 4} - {row.id for row in rows}]
        newest = {id: value for _, id, value in sorted(versions, key=lambda version: version[0])}
        return {id: value for id, value in newest.items() if value}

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

    @precondition(lambda self: self.site.silver["columns"]["n"] == "integer")
    @rule(fault=st.none() | FAULTS)
    def widen(self, fault):
        self.site.silver["columns"]["n"] = "bigint"
        self.run("incremental", fault)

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
        foretold = counts(self.site.run(**options, dry_run=True)) if preview else None
        result, expected = self.site.run(**options), self.model()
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
        delivered = [row for _, rows in self.files for row in rows]
        assert len(self.site.rows(table="bronze/t")) == len(delivered)
        assert len(self.site.rows(table="silver/t__rejects")) == sum(not self.good(row) for row in delivered)
        feed = self.site.rows(
            "audit__changed_at", "id", "audit__operation", "n", "idempotency_key", table="silver/t__changes"
        )
        replayed = {}
        for _, id, operation, n, _ in feed:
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
            or histories // (1 if request.config.getoption("all") else 3)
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
def test_increments_equal_the_model(engine, servers, flavour, monkeypatch, request):
    try_histories(lambda: History(servers(engine), flavour), HISTORIES[engine], 8, monkeypatch, request)
