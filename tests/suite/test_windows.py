"""Extracting by time window, from a table in the warehouse itself or in another system."""

import time
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import count
from zoneinfo import ZoneInfo

import pytest

from incremental_assets import ConfirmationNeeded, DatabaseError, DeclarationError
from incremental_assets.core.errors import TransientError
from incremental_assets.state import protocol
from tests.site import intercepted
from tests.suite.routes import ACROSS, EVERY_PAIR, LOCAL, at, routes


@routes(LOCAL + ACROSS)
@pytest.mark.everywhere
def test_windows_follow_the_clock_and_load_only_what_changed(source):
    source.extract(start="2025-03-04T09:00:00")
    source.add((0, "before the start", at(8)), (1, "a", at(11, 58)), (2, "on the end", at(12)))
    assert source.tick(at(12)) == 1
    assert (source.loaded.window_from, source.loaded.window_to, source.loaded.watermark) == (at(9), at(12), at(12))

    source.add((3, "committed late", at(11, 57)))
    assert source.tick(at(12, 1)) == 2
    assert source.loaded.window_from == at(11, 55)
    assert (source.tick(), source.loaded.status, source.merged) == (0, "NO_NEW_DATA", {})
    assert (source.tick(at(11)), source.loaded.watermark) == (0, at(12, 2))  # the clock stepped back

    for value in "ba":  # under one cursor value
        source.change(f"UPDATE {source.table} SET v = '{value}' WHERE id = 1")
        assert (source.tick(at(12, 2)), source.merged) == (1, {"updated": 1})
    assert source.rows("id", "v") == [(1, "a"), (2, "on the end"), (3, "committed late")]


@routes(LOCAL + ACROSS)
def test_any_cursor_brings_a_row_and_a_future_date_moves_nothing(source):
    source.extract(
        {"id": "bigint", "updated_at": "date", "deleted_at": "timestamptz"}, cursor=["updated_at", "deleted_at"]
    )
    source.add((1, date(2025, 3, 4)), (2, date(2025, 1, 1)), (3, date(2062, 1, 1)), (4,), (None, date(2025, 3, 4)))
    assert (source.tick(), source.merged) == (4, {"inserted": 3, "rejected": 1})
    assert source.loaded.watermark == source.clock

    source.add((5, date(2025, 3, 4)), (6, None, at(13)))
    source.change(f"UPDATE {source.table} SET deleted_at = (SELECT MAX(deleted_at) FROM {source.table}) WHERE id = 2")
    assert (source.tick(at(15)), source.merged) == (3, {"inserted": 2, "updated": 1})


@routes([("postgres", None), *ACROSS])
@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo", "America/Denver"])
def test_no_row_is_lost_when_the_clocks_change(source, zone, monkeypatch, request):
    request.addfinalizer(time.tzset)
    monkeypatch.setenv("TZ", zone)
    time.tzset()
    source.extract(timezone="America/Denver", overlap=0)
    source.tick(datetime(2025, 1, 1, tzinfo=UTC))
    for change in (datetime(2025, 3, 9, 9, tzinfo=UTC), datetime(2025, 11, 2, 8, tzinfo=UTC)):
        for minutes in (-20, 10, 40):
            moment = change + timedelta(minutes=minutes)
            source.add(
                (int(moment.timestamp()), "a", moment.astimezone(ZoneInfo("America/Denver")).replace(tzinfo=None))
            )
            assert source.tick(moment + timedelta(minutes=5)) == 1
    monkeypatch.undo()


@routes([("postgres", None), ("snowflake", None), *ACROSS])
def test_a_cursor_without_a_zone_may_be_stamped_in_the_sources_or_in_utc(source):
    source.extract(timezone=None, overlap=0)  # the servers are six to eight hours behind UTC
    source.tick(at(12))
    source.add((1, "by the server", at(5, 1)), (2, "in UTC", at(12, 1)))
    assert [source.tick(at(12, 2)), source.tick()] == [2, 0]
    source.change(f"UPDATE {source.table} SET v = 'silent' WHERE id = 1")
    source.database["timezone"] = "UTC"  # which is no edit
    assert source.tick() == 0


@routes([("duckdb", "postgres")])
def test_a_zone_ahead_of_utc_delays_no_row_and_loses_none(source):
    source.extract(timezone=None, overlap=0, chunk_rows=1)
    source.change(f"ALTER DATABASE {source.theirs['url'].rsplit('/')[-1]} SET timezone = 'Asia/Tokyo'")
    source.add((1, "by the server", at(20, 59)), (2, "in UTC", at(11, 59)))
    assert (source.tick(at(12)), source.loaded.watermark) == (2, at(12))
    source.add((3, "by the server", at(21, 1)), (4, "in UTC", at(12, 1)))
    assert [source.tick(at(12, 2)), source.tick()] == [2, 0]


@routes(LOCAL + ACROSS)
def test_an_interrupted_catch_up_resumes_where_it_stopped(source):
    source.extract(chunk_rows=2)
    source.add(*((n, "a", at(n // 2, 30)) for n in range(6)))
    commits = []

    def fail_the_second_chunk(engine, sql, send):
        if sql.startswith("UPDATE") and "revision" in sql.lower():
            commits.append(sql)
            if len(commits) == 2:
                raise DatabaseError("no space left")
        return send()

    with intercepted(fail_the_second_chunk):
        source.fails(DatabaseError, "no space left")
    state = source.state("bronze/t")
    assert (state.status, state.watermark, state.row_count) == ("FAILED", at(1), 2)

    assert len(source.rows()) == 2
    assert (source.tick(at(12)), source.merged) == (4, {"inserted": 4})
    assert source.loaded.chunks == ((at(0, 55), at(2), 2), (at(2), at(12), 2))


@routes([("duckdb", None), ("postgres", None), ("duckdb", "postgres")])
@pytest.mark.parametrize("went_through", [True, False])
def test_a_connection_lost_at_every_chunks_commit_counts_each_row_once(source, went_through, monkeypatch):
    monkeypatch.setattr(protocol, "RETRY_DELAYS", (0, 0, 0))
    source.extract(chunk_rows=2)
    source.add(*((n, "a", at(n // 2, 30)) for n in range(6)))
    commits = count()

    def drop(engine, sql, send):
        if sql == "COMMIT" and (next(commits) % 2 == 0 or went_through):
            if went_through:
                send()
            raise TransientError("the connection dropped")
        return send()

    with intercepted(drop):
        source.run(select="bronze/t")
    assert (source.loaded.loaded_rows, source.loaded.row_count, source.loaded.watermark) == (6, 6, at(12))
    assert source.pipeline.runs()["loaded_rows"].tolist() == [2, 2, 2]
    assert (source.state("bronze/t").status, len(source.rows(table="bronze/t"))) == ("IDLE", 6)


@routes([("postgres", None), *ACROSS])
def test_a_row_that_changes_during_the_extract_comes_with_the_next_run(source):
    source.extract(chunk_rows=1)
    source.add((1, "a", at(1)), (2, "a", at(2)), (3, "a", at(3)))
    changed = []

    def change_once(engine, sql, send):
        if sql == "COMMIT" and not changed:
            changed.append(True)
            source.change(
                f"UPDATE {source.table} SET v = 'b', updated_at = TIMESTAMP '2025-03-04 12:00:30' WHERE id = 2"
            )
        return send()

    with intercepted(change_once):
        assert source.tick(at(12)) == 2
    assert source.tick() == 1
    assert source.rows("id", "v") == [(1, "a"), (2, "b"), (3, "a")]


@routes(EVERY_PAIR)
def test_every_digit_microsecond_zone_and_lob_is_kept(source):
    oracle = source.engine == "oracle"
    number, text, binary = ("NUMBER", "CLOB", "BLOB") if oracle else ("numeric", "text", "bytea")
    source.extract({"id": "bigint", "updated_at": "timestamp"}, silver={"order_by": []})
    for column in (f"amount {number}", f"note {text}", f"data {binary}", "seen TIMESTAMP WITH TIME ZONE"):
        source.change(
            f"ALTER TABLE {source.table} ADD ({column})" if oracle else f"ALTER TABLE {source.table} ADD {column}"
        )
    note = 'a "long",\n日本語 \\N ' * 500
    with source.other_user() as session:
        data = "HEXTORAW('00ff0a')" if oracle else r"'\x00ff0a'"
        session.db.execute(
            f"INSERT INTO {source.table} VALUES (9007199254740993, TIMESTAMP '2025-03-04 11:59:00.7654321', "
            f"98765432109876543.21, {session.db.dialect.literal(note)}, {data}, "
            f"TIMESTAMP {'' if oracle else 'WITH TIME ZONE'} '2025-03-04 18:30:00.000001 +09:00')"
        )
    source.add((1, at(11, 59)))
    assert [source.tick(), source.tick(), source.tick()] == [2, 0, 0]
    stamp = datetime(2025, 3, 4, 11, 59, 0, 765432)
    seen = datetime(2025, 3, 4, 9, 30, 0, 1, UTC)
    assert source.rows()[1] == (2**53 + 1, stamp, Decimal("98765432109876543.21"), note, b"\x00\xff\n", seen)
    assert source.rows()[0][2:] == (None,) * 4


@routes([("duckdb", "postgres")])
def test_a_number_that_would_be_rounded_is_rejected_until_its_declared_type_is_text(source):
    source.extract(chunk_rows=1, column_types={"third": "decimal(38,18)"})
    source.change(f"ALTER TABLE {source.table} ADD spot point, ADD third numeric")
    source.change(f"INSERT INTO {source.table} VALUES (1, '', '2025-03-04', '(1,2)', 1 / 3.0)")
    source.add((2, "later", at(9)))
    assert (source.tick(), source.loaded.rejected_rows) == (1, 1)
    assert "`column_types: {third: text}`" in source.loaded.sample_open_rejects[0].reason
    source.database["column_types"] = {"third": "text"}
    source.tick(mode="rebuild")
    assert source.loaded.open_rejects == 0
    assert source.rows("v", "spot", "third")[0] == ("", "(1,2)", "0." + "3" * 20)


@routes([("duckdb", "postgres")])
def test_a_source_that_fails_halfway_loads_nothing(source):
    source.extract()
    source.add((1, "a", at(10)), (2, "b", at(10)), (3, "c", at(10)))
    source.database |= {"table": None, "query": f"SELECT *, 1 / (3 - id) AS share FROM {source.table}"}
    source.fails(DatabaseError, "division by zero")
    assert source.state("bronze/t").watermark is None


@routes(LOCAL + ACROSS)
def test_a_query_a_filter_a_new_column_a_dry_run_and_a_backfill(source):
    source.extract(where="id < 9")
    del source.database["table"]
    source.database["query"] = f"SELECT id, updated_at FROM {source.table} -- narrow"
    source.add((1, "a", at(9)), (2, "b", at(10)), (9, "filtered", at(10)))
    assert (source.tick(dry_run=True), source.merged) == (source.tick(), source.merged) == (2, {"inserted": 2})

    source.database["query"] = f"SELECT * FROM {source.table}"
    watermark = source.loaded.watermark
    assert source.tick(mode="backfill", since=at(10), until=at(11)) == 1
    assert (source.loaded.added_columns, source.loaded.watermark) == (("v",), watermark)
    assert source.rows("id", "v") == [(1, None), (2, "b")]

    source.database["query"] = f"SELECT id, v AS renamed, updated_at FROM {source.table}"
    source.tick()
    assert source.rows() == [(1, at(9).replace(tzinfo=None), "a"), (2, at(10).replace(tzinfo=None), "b")]
    source.silver["columns"] = {"id": "bigint", "v": "text"}
    source.fails(DeclarationError, "lacks v")


@routes(LOCAL + ACROSS)
def test_a_key_that_the_source_repeats_holds_the_table_until_it_is_a_key(source):
    source.extract()
    source.add((1, "a", at(11, 59)), (None, "no key", at(11, 59)))
    assert source.tick(at(12)) == 2
    source.add((None, "none either", at(12)))
    assert [source.tick(), source.tick()] == [1, 0]
    source.add((1, "b", at(12)))
    for confirm in (False, True):
        source.fails(DeclarationError, r"several rows for one key \(id\).*`key`", confirm=confirm)
    assert source.rows("id", "v") == [(1, "a")]

    source.database |= {"key": ["id", "updated_at"], "reconcile": {"deletes": False}}
    assert [source.tick(), source.tick()] == [1, 0]
    assert source.rows("id", "v") == [(1, "b")]


@routes([("duckdb", None)])
@pytest.mark.parametrize("cursor", ["updated_at", "id", []])
def test_a_first_load_holds_a_repeated_key_too(source, cursor):
    source.extract(cursor=cursor)
    source.add((1, "a", at(9)), (1, "b", at(10)))
    source.fails(DeclarationError, "several rows for one key")


@routes(LOCAL + ACROSS)
def test_an_edit_applies_to_the_rows_behind_the_watermark(source):
    def keys():
        source.tick()
        assert source.loaded.warnings == ()
        return [key for (key,) in source.rows("id")]

    source.extract(where="id < 2", start="2025-03-04T09:00:00")
    source.add((0, "early", at(8)), (1, "a", at(10)), (2, "filtered", at(10)))
    assert keys() == [1]
    source.database["where"] = "id < 3"
    assert (source.tick(dry_run=True), source.merged) == (1, {"inserted": 1})
    assert keys() == [1, 2]
    del source.database["start"]
    assert keys() == [0, 1, 2]

    source.change(f"UPDATE {source.table} SET v = 'silent' WHERE id = 0")
    source.database |= {"where": "id  <  3", "start": "2025-03-04T09:30:00"}  # neither can have left a row out
    assert source.tick() == 0
    source.database["where"] = "id < 2"
    assert (keys(), source.merged) == ([0, 1], {"updated": 1, "deleted": 1})


@routes([("duckdb", None), ("postgres", None), ("duckdb", "postgres")])
def test_the_first_and_last_days_of_the_calendar(source):
    source.extract(chunk_rows=1, timezone="Asia/Tokyo", start="0001-01-01T00:00:00")
    times = [datetime.min, datetime(1, 1, 2), datetime(1, 1, 2, 5), datetime(1753, 1, 1), datetime.max]
    source.add(*((number, "a", moment) for number, moment in enumerate(times)))
    assert source.tick() == 4
    assert source.tick(mode="backfill", since="0001-01-01", until="9999-12-31") == 0


@routes([("duckdb", None), ("postgres", None)])
def test_a_change_of_case_is_a_change_whatever_the_collation(source):
    source.extract({"id": "bigint", "updated_at": "timestamp"})
    if source.engine == "postgres":
        source.change("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    source.change(f"ALTER TABLE {source.table} ADD v text COLLATE nocase")
    source.add((1, at(12), "mcdonald"))
    source.tick()
    source.change(f"UPDATE {source.table} SET v = 'McDonald'")
    assert (source.tick(), source.rows("v")) == (1, [("McDonald",)])


@routes([("postgres", None)])
def test_types_with_a_length_stay_whole_inside_the_warehouse(source):
    source.extract()
    source.change(f"ALTER TABLE {source.table} ADD flags bit(4), ADD codes char(3)[]")
    source.add((1, "a", at(12), "1010", "{abc}"))
    assert [source.tick(), source.tick()] == [1, 0]
    assert source.rows("flags", "codes") == [("1010", ["abc"])]


@routes([("duckdb", None)])
def test_deletes_are_refused_where_one_row_would_take_its_siblings_with_it(source):
    source.extract(key=["id", "v"])
    with pytest.raises(DeclarationError, match="use the same key"):
        source.run()


@routes([("duckdb", None)])
def test_text_is_not_parsed_on_its_way_into_bronze(source):
    source.extract(column_types={"v": "bigint"})
    source.add((1, "1,000", at(12)))
    source.fails(DeclarationError, "makes v bigint.*Silver's `columns`")


@routes(LOCAL + ACROSS)
def test_reconcile_names_and_repairs_what_no_window_sees(source):
    source.extract(reconcile={"repair": False})
    source.add(*((n, "a", at(9)) for n in (1, 2, 3, 4)))
    source.tick(at(12))
    source.add((5, "no cursor"), (6, "not due yet", at(12)))
    source.change(f"UPDATE {source.table} SET v = 'silent' WHERE id = 1")
    source.change(f"DELETE FROM {source.table} WHERE id = 2")

    found = source.reconcile()
    assert found.sample_keys == {"missing": [{"id": 5}], "different": [{"id": 1}], "vanished": [{"id": 2}]}
    assert (found.source_rows, found.pending_keys, found.unrepaired_keys, found.loaded_rows) == (5, 1, 3, 0)
    assert source.reconcile(repair=True).unrepaired_keys == 0
    assert (source.tick(), source.merged) == (1, {"inserted": 2, "updated": 1, "deleted": 1})
    assert source.rows("id") == [(1,), (3,), (4,), (5,), (6,)]
    assert source.run(mode="rebuild").affected_rows == 0
    assert source.reconcile().sample_keys == {}

    source.add((2, "a", at(9)))  # back, and equal to its version before the delete
    assert source.reconcile(repair=True).missing_keys == 1
    source.change(f"DELETE FROM {source.table} WHERE id <> 2")
    with pytest.raises(Exception, match=r"5 of 6 keys.*confirm") as caught:
        source.reconcile(repair=True)
    assert isinstance(caught.value.__cause__, ConfirmationNeeded)
    source.reconcile(repair=True, confirm=True)
    source.tick()
    assert source.rows("id") == [(2,)]
