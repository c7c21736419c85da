"""History, open rejects and retention against a plain-Python model, while rows come late and runs are killed."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from incremental_assets import RunFailed
from tests.kills import killer
from tests.site import Site, counts, failing_at
from tests.suite.history_model import versions
from tests.suite.test_state_machine import FAULTS, run_past_doubtful_snapshots, try_histories

HISTORIES = {"duckdb": 9, "postgres": 4, "snowflake": 1, "oracle": 1}  # with --all, and else a quarter
DELETES = {"deleted_when": {"column": "op", "values": ["D"]}}
SNAPSHOTS = {"files": {"snapshot": True}, "max_delete_ratio": 1}
OWN_CLOCK = {"history": {"valid_from": "at"}, "ignore_changes": ["seen", "at"]}
FLAVOURS = {
    "by_order": {"order_by": ["at"], **DELETES},
    "by_capture": DELETES,
    "own_clock": {"order_by": ["lsn"], **OWN_CLOCK, **DELETES},
    "snapshots": SNAPSHOTS,
    "dated_snapshots": SNAPSHOTS | OWN_CLOCK,
}
COLUMNS = {"id": "bigint", "n": "integer", "seen": "integer", "lsn": "integer", "at": "timestamp"}
BEGINNING = datetime(1900, 1, 1)  # from when a key's first row holds, if it has no time


def at(hour):
    return hour and datetime(2026, 10, 1, hour)


@dataclass(frozen=True)
class Row:
    id: int | None
    n: int | str | None
    seen: int
    lsn: int
    hour: int | None
    op: str


HOURS = st.integers(8, 14)
ROWS = st.lists(
    st.builds(
        Row,
        st.sampled_from([1, 2, 3] * 5 + [None]),
        st.sampled_from([1, 1, 1, 1, 2, 2, None, "bad", -1]),
        st.integers(1, 2),
        st.integers(1, 5),
        st.sampled_from([*range(8, 15)] * 2 + [None]),
        st.sampled_from("UUUUD"),
    ),
    min_size=1,
    max_size=5,
)


class Machine(RuleBasedStateMachine):
    def __init__(self, server, flavour, kill):
        super().__init__()
        self.stack = ExitStack()
        self.flavour = flavour
        self.kill = kill
        self.site = Site(
            self.stack.enter_context(server.database()), Path(self.stack.enter_context(TemporaryDirectory()))
        )
        settings = {"history": True, "ignore_changes": ["seen"], "rules": {"positive": "n > 0"}} | FLAVOURS[flavour]
        self.site.declare(COLUMNS, **settings)
        self.snapshots = "files" in settings
        self.order_by = settings.get("order_by")
        self.apart = {"id", *settings["ignore_changes"], *(self.order_by or ())}
        self.files = []
        self.purged = False
        self.versions = 0

    def teardown(self):
        self.stack.close()

    def deletes(self, row):
        return row.op == "D" and not self.snapshots

    def good(self, row):
        return bool(row.id and (self.deletes(row) or row.n not in ("bad", -1)))

    def in_order(self, id):
        """A key's rows as (place, hour of capture, row). An absence from a snapshot has no row."""
        found = []
        for number, (hour, rows) in enumerate(self.files):
            own = [(position, row) for position, row in enumerate(rows) if row.id == id]
            for position, row in own or [(0, None)] * self.snapshots:
                lead = (row.lsn if self.order_by == ["lsn"] else row.hour or 0) if self.order_by else 0
                found.append(((lead, hour, number, position), hour, row))
        return sorted(found, key=lambda event: event[0])

    def history(self):
        found = []
        for id in (1, 2, 3):
            events = []
            for _, hour, row in self.in_order(id):
                if row is None:
                    if events and events[-1][1]:
                        events.append((at(hour), None, None))
                elif self.good(row):
                    shown = {"id": id, "n": row.n, "seen": row.seen, "lsn": row.lsn, "at": at(row.hour)}
                    compared = None if self.deletes(row) else [v for name, v in shown.items() if name not in self.apart]
                    clock = hour if self.flavour in ("by_capture", "snapshots") else row.hour
                    time = at(clock) or BEGINNING
                    if events and self.flavour in ("own_clock", "dated_snapshots"):
                        is_undated_change = not clock and compared != events[-1][1]
                        returns = self.snapshots and events[-1][1] is None and time <= events[-1][0]
                        if is_undated_change or returns:
                            time = at(hour)
                    events.append((time, compared, tuple(shown.values())))
            found += [(*shown, start, end, end is None) for shown, start, end in versions(events)]
        return found

    def open_rejects(self):
        """The least and the most: a reject without an order value is closed only by what is merged with it or later."""
        last = max((hour, number) for number, (hour, _) in enumerate(self.files))
        keyless = [(hour, n) for n, (hour, rows) in enumerate(self.files) for row in rows if row.id is None]
        sure = sum(file == last or not self.snapshots for file in keyless)
        unsure = 0
        for id in (1, 2, 3):
            rows = self.in_order(id)
            for number, (_, _, row) in enumerate(rows):
                if row and not self.good(row):
                    if self.order_by == ["at"] and not row.hour:
                        unsure += 1
                    else:
                        sure += not any(later is None or self.good(later) for _, _, later in rows[number + 1 :])
        return sure, sure + unsure

    @initialize(hour=HOURS, rows=ROWS)
    def start(self, hour, rows):
        self.deliver(hour, rows)

    @rule(hour=HOURS, rows=ROWS)
    def deliver(self, hour, rows):
        if self.purged:  # what belongs among the rows that are gone would stop the table
            hour = min(max(hour for hour, _ in self.files) + 1, 23)
            rows = [Row(r.id, r.n, r.seen, hour, hour, r.op) for r in rows]
        self.files.append((hour, rows))
        cells = [(row.id, row.n, row.seen, row.lsn, at(row.hour), row.op) for row in rows]
        self.site.deliver(
            "id,n,seen,lsn,at,op", *(",".join(str(cell or "") for cell in row) for row in cells), hour=hour
        )

    @rule(hour=HOURS, data=st.data(), times=st.integers(1, 3))
    def resend(self, hour, data, times):
        rows = data.draw(st.sampled_from(self.files))[1]
        for later in range(times):
            self.deliver(hour + later, rows)
        self.run("incremental", None)

    @rule(hour=HOURS, rows=ROWS, fault=st.none() | FAULTS, statement=st.none() | st.integers(15, 60))
    def deliver_and_run(self, hour, rows, fault, statement):
        self.deliver(hour, rows)
        if statement and self.kill:
            self.kill(self.site.path, statement)
        self.run("incremental", fault or (statement and self.kill and (999, RunFailed)))

    @precondition(lambda self: 3 < len(self.files) < 8)
    @rule(fault=st.none() | FAULTS)
    def purge(self, fault):
        self.run("incremental", None)
        self.site.config["bronze"]["t"]["retention"] = 0  # any earlier, and the first run would purge
        if fault:
            with failing_at(fault[0], fault[1]("injected")), suppress(RunFailed, KeyboardInterrupt):
                self.site.pipeline.purge()
        before = len(self.site.rows(table="bronze/t"))
        foretold = self.site.pipeline.purge(dry_run=True)["bronze/t"]
        result = self.site.pipeline.purge()["bronze/t"]
        assert result.warnings == ()
        assert foretold.purged_rows == result.purged_rows == before - len(self.site.rows(table="bronze/t"))
        self.purged = True
        self.run("incremental", None)
        self.run("rebuild", None)

    @rule(mode=st.sampled_from(["backfill", "replay_rejects", "rebuild"]), fault=st.none() | FAULTS)
    def run(self, mode, fault):
        options = {"mode": mode} | ({"since": at(9), "until": at(12)} if mode == "backfill" else {})
        if fault:
            with failing_at(fault[0], fault[1]("injected")), suppress(RunFailed, KeyboardInterrupt):
                self.site.run(**options)
        result = run_past_doubtful_snapshots(self.site, self.files, **options)
        expected = self.history()
        counts(result)
        interval = ("audit__valid_from", "audit__valid_to", "audit__is_current")
        assert sorted(self.site.rows(*COLUMNS, *interval, table="silver/t__history"), key=_start) == expected
        assert self.site.rows() == [version[:5] for version in expected if version[-1]]
        assert (result.history_rows, result.invalid_history_keys) == (len(expected), 0)
        assert fault or result.added_versions >= len(expected) - self.versions
        assert result.warnings == ()
        least, most = self.open_rejects()
        closed = self.site.rows("audit__closed_at", table="silver/t__rejects")
        assert least <= result.open_rejects == closed.count((None,)) <= most
        self.versions = len(expected)


def _start(version):
    return version[0], version[5]


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_history_equals_the_model(engine, servers, flavour, monkeypatch, request):
    try_histories(lambda: Machine(servers(engine), flavour, None), HISTORIES[engine], 8, monkeypatch, request)


@pytest.mark.engines("duckdb", "postgres")
@pytest.mark.parametrize("flavour", FLAVOURS)
@pytest.mark.closes_duckdb
@pytest.mark.exhaustive
def test_history_equals_the_model_after_kills(engine, servers, flavour, monkeypatch, request):
    with killer() as kill:
        try_histories(lambda: Machine(servers(engine), flavour, kill), 2, 8, monkeypatch, request)
