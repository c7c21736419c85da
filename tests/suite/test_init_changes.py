"""Change files, from `init` and `run` alone: their types, their order, and the envelopes that are not Debezium's."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from incremental_assets import RunFailed
from tests.suite import test_init_feeds
from tests.suite.test_init_feeds import deliver, silver
from tests.test_cli import PIPELINE, proposed

init = test_init_feeds.init

NOON = 1772366400000  # of 1 March 2026, in milliseconds
DAY = 86_400_000


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def event(op, row, at, /, **source):
    """An event that the connector read `at` so many milliseconds after noon. By default it was made just then."""
    images = {"before": row if op == "d" else None, "after": None if op in "dt" else row}
    return images | {"source": {"table": "customers", "ts_ms": NOON + at} | source, "op": op, "ts_ms": NOON + at}


def field(name, kind, logical=None, **parameters):
    return {"field": name, "type": kind} | ({"name": logical, "parameters": parameters} if logical else {})


def amount(scale):
    parameters = {"scale": str(scale), "connect.decimal.precision": "10"}
    return field("amount", "bytes", "org.apache.kafka.connect.data.Decimal", **parameters)


def with_schema(payload, *fields):
    row = [field("id", "int32"), *fields]
    if "after" in payload:
        row = [{"field": side, "type": "struct", "fields": row} for side in ("before", "after")]
    return {"schema": {"type": "struct", "fields": row}, "payload": payload}


@pytest.mark.exhaustive
def test_the_schema_gives_the_types_whatever_the_first_values_look_like(init):
    fields = [
        amount(2),
        field("weight", "double"),
        field("zip", "string"),
        field("placed", "int32", "io.debezium.time.Date"),
        field("paid", "string", "io.debezium.time.ZonedTimestamp"),
    ]
    first = {"id": 1, "amount": "B88=", "weight": 0.5, "zip": "10115", "placed": 20513, "paid": None}
    second = {"id": 2, "amount": "/wY=", "weight": 0.125, "zip": "02134", "placed": -1, "paid": "2026-03-02T08:00:00Z"}
    init({"1.jsonl": lines(with_schema(event("r", first, 0, lsn=1), *fields))})
    deliver({"2.jsonl": lines(with_schema(event("c", second, 1, lsn=2), *fields))})
    assert silver(*first) == [
        (1, Decimal("19.99"), 0.5, "10115", date(2026, 3, 1), None),
        (2, Decimal("-2.50"), 0.125, "02134", date(1969, 12, 31), datetime(2026, 3, 2, 8, tzinfo=UTC)),
    ]
    after_truncate = [event("t", None, 2, lsn=3), event("c", first | {"id": 3}, 3, lsn=4)]
    deliver({"3.jsonl": lines(*(with_schema(each, *fields) for each in after_truncate))})
    assert silver("id") == [(3,)]


def test_decimals_that_the_converter_writes_as_numbers_are_read_as_such(init):
    init({"1.jsonl": lines(with_schema(event("r", {"id": 1, "amount": 1999}, 0, lsn=1), amount(0)))})
    assert silver("amount") == [(1999,)]
    # A line that is cut short sends its neighbours to another decoder.
    deliver({"2.jsonl": '{"cut\n' + lines(with_schema(event("c", {"id": 2, "amount": 1999}, 1, lsn=2), amount(0)))})
    assert silver("amount", rejected=1) == [(1999,), (1999,)]


def test_without_a_schema_a_fraction_is_a_double_unless_it_is_a_string(init):
    init({"1.jsonl": lines(event("r", {"id": 1, "weight": 0.5, "amount": "19.99"}, 0, lsn=1))})
    columns = proposed()["silver"]["customers"]["columns"]
    assert (columns["weight"]["type"], columns["amount"]["type"]) == ("double", "decimal(18,2)")


def test_a_scale_that_changes_within_the_sample_gives_a_type_for_both(init):
    events = [with_schema(event("c", {"id": n, "amount": "B88="}, n, lsn=n), amount(n)) for n in (4, 2)]
    init({"1.jsonl": lines(*events)})
    assert silver("amount") == [(Decimal("0.1999"),), (Decimal("19.99"),)]


@pytest.mark.exhaustive
def test_a_scale_and_a_unit_that_change_after_init_are_followed(init):
    def change(key, encoded, *, scale, unit, per_ms):
        row = {"id": key, "amount": encoded, "seen": NOON * per_ms, "opens": 5 * per_ms}
        seen = field("seen", "int64", f"io.debezium.time.{unit}Timestamp")
        opens = field("opens", "int64", f"io.debezium.time.{unit}Time")
        return with_schema(event("c", row, key, lsn=key), amount(scale), seen, opens)

    init({"1.jsonl": lines(change(1, "B88=", scale=2, unit="", per_ms=1))})
    silver()
    later = [change(key, encoded, scale=4, unit="Micro", per_ms=1000) for key, encoded in [(2, "Awzc"), (3, "B88=")]]
    deliver({"2.jsonl": lines(*later)})
    assert silver("amount", "seen", "opens", rejected=1) == [(Decimal("19.99"), datetime(2026, 3, 1, 12), 5000)] * 2
    PIPELINE.write_text(PIPELINE.read_text().replace("decimal(10,2)", "decimal(12,4)"))
    assert silver("id", "amount") == [(1, Decimal("19.99")), (2, Decimal("19.99")), (3, Decimal("0.1999"))]


def test_a_decimal_with_a_scale_for_each_row_is_a_number(init):
    number = field("amount", "struct", "io.debezium.data.VariableScaleDecimal")
    row = {"id": 1, "amount": {"scale": 2, "value": "/wY="}}
    init({"1.jsonl": lines(with_schema(event("r", row, 0, lsn=1), number))})
    assert silver("amount") == [(Decimal("-2.50"),)]


@pytest.mark.exhaustive
def test_another_tables_events_that_come_after_init_change_nothing(init):
    init({"1.jsonl": lines(*(event("r", {"id": key, "v": "own"}, 0, lsn=1) for key in (1, 2)))})
    silver()
    foreign = [event(op, {"id": key, "v": "other"}, 1, lsn=2, table="b") for op, key in [("u", 1), ("d", 2), ("t", 0)]]
    deliver({"2.jsonl": lines(*foreign, event("c", {"id": 3, "v": "own"}, 2, lsn=3))})
    own = [(1, "own"), (2, "own"), (3, "own")]
    assert silver("id", "v", rejected=3) == own
    deliver({"3.jsonl": lines(*foreign)})
    with pytest.raises(RunFailed, match="a table that `debezium` does not name"):
        silver()


@pytest.mark.exhaustive
def test_a_renamed_table_is_loaded_once_both_names_are_listed(init):
    def row(key, table):
        return {"id": key, "__op": "c", "__db": "shop", "__table": table}

    init({"1.jsonl": lines(row(1, "a"))})
    deliver({"2.jsonl": lines(row(2, "a"), row(3, "b"))})
    assert silver("id", rejected=1) == [(1,), (2,)]
    PIPELINE.write_text(PIPELINE.read_text().replace("debezium: shop.a", "debezium: [shop.a, shop.b]"))
    assert silver("id") == [(1,), (2,), (3,)]


def binlog(number, pos, **more):
    return {"file": f"mysql-bin.{number:06}", "pos": pos, "row": 0} | more


SUCCESSIONS = {
    "an incremental snapshot": ({"lsn": 900}, DAY, {"lsn": None}),
    "a failover": (binlog(812, 900), DAY, binlog(1, 4)),
    "a longer file name": (binlog(999999, 900), 0, binlog(1000000, 4)),
    "a statement that waited for a lock": (binlog(1, 4), 0, binlog(1, 900, ts_ms=NOON - 5000)),
    "a transaction that was open during the snapshot": ({"lsn": 900}, 50, {"lsn": 800, "ts_ms": NOON - 1}),
}


@pytest.mark.parametrize("case", SUCCESSIONS)
@pytest.mark.exhaustive
def test_the_later_event_wins_in_either_order_of_arrival(init, case):
    earlier, delay, later = SUCCESSIONS[case]
    old = [event("r", {"id": key, "v": "old"}, 0, **earlier) for key in (1, 2)]
    new = [event("u", {"id": key, "v": "new"}, delay, **later) for key in (1, 2)]
    init({"1.jsonl": lines(old[0], new[1])})
    silver()
    deliver({"2.jsonl": lines(new[0], old[1])})
    assert silver("id", "v") == [(1, "new"), (2, "new")]


@pytest.mark.parametrize("history", ["history: true", "history: {valid_from: source_time}"])
@pytest.mark.exhaustive
def test_the_history_of_a_binlog_has_every_version_and_its_time(init, history):
    versions = [(n, f"v{n}") for n in range(4)]
    events = [event("u", {"id": 1, "v": v}, 1000 * n, **binlog(3, n + 4)) for n, v in versions]
    if "source_time" in history:  # a connector that restarts sends its last events again
        events += [each | {"ts_ms": each["ts_ms"] + DAY} for each in events[1:]]
    init({"1.jsonl": lines(*events)})
    PIPELINE.write_text(PIPELINE.read_text().replace("# history: {valid_from: source_time}", history))
    expected = [(v, datetime(2026, 3, 1, 12, 0, n)) for n, v in versions]
    assert silver("v", "audit__valid_from", table="customers__history") == expected


def unwrapped(op, key, lsn, added):
    fields = {"__op": op, "__lsn": lsn, "__deleted": str(op == "d").lower(), "__ts_ms": NOON + (lsn or 99)}
    return {"id": key, "v": None if op == "d" else f"{op}{lsn}"} | {name: fields[name] for name in added}


@pytest.mark.parametrize(
    ("added", "has_schema"),
    [
        (["__op", "__lsn", "__deleted"], False),
        pytest.param(["__deleted"], False, marks=pytest.mark.exhaustive),
        pytest.param(["__op", "__ts_ms"], True, marks=pytest.mark.exhaustive),
    ],
)
def test_unwrapped_events(init, added, has_schema):
    changes = [("r", 1, 1), ("r", 2, 1), ("u", 1, 3), ("d", 2, 4), ("c", 3, 5)]
    records = [unwrapped(*change, added) for change in changes]
    if has_schema:
        records = [with_schema(record, field("v", "string")) for record in records]
    init({"1.jsonl": lines(*records)})
    assert silver("id", "v") == [(1, "u3"), (3, "c5")]
    assert (proposed()["silver"]["customers"]["columns"]["id"] == "integer") == has_schema


def test_an_event_that_nothing_places_is_rejected(init):
    added = ["__op", "__lsn"]
    init({"1.jsonl": lines(unwrapped("c", 1, 5, added), unwrapped("c", 2, 6, added))})
    deliver({"2.jsonl": lines(unwrapped("u", 1, 4, added), unwrapped("r", 2, None, added))})
    assert silver("id", "v", rejected=1) == [(1, "c5"), (2, "c6")]


def test_a_column_of_the_tables_own_is_not_taken_for_debeziums(init):
    init({"1.jsonl": lines({"id": 1, "deleted": "true", "op": "d"})})
    assert "deleted_when" not in proposed()["silver"]["customers"]


OF_A_TABLE = {"database": "shop", "table": "customers", "ts": 1}


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([OF_A_TABLE | {"id": 7, "data": [{"id": "1"}], "type": "DELETE", "isDdl": False}], "envelope of Canal"),
        ([OF_A_TABLE | {"data": {"id": 1}, "type": "delete"}], "envelope of Maxwell"),
        ([{"id": 1, "__op": "c", "__table": name} for name in "ab"], "events of 2 tables"),
        ([event("c", {"id": 1}, 0, schema=name) for name in "ab"], "events of 2 tables"),
    ],
)
def test_events_that_would_be_misread_stop(init, records, cause):
    with pytest.raises(SystemExit, match=cause):
        init({"1.jsonl": lines(*records)})
    assert not PIPELINE.exists()
