"""Any run does the comparison that is due, so a table with a cursor ends up equal to its source."""

import pytest

from incremental_assets import BronzeResult, ConfirmationNeeded, DatabaseError, build_definitions
from tests.site import counts, intercepted
from tests.suite.routes import ACROSS, LOCAL, at, edit_details, last_compared, routes

DUCKDB = [("duckdb", None)]


def loaded(source, **settings):
    """Load four rows, and then change the source in each way that no cursor sees."""
    source.extract(**settings)
    source.add(*((key, "a", at(9)) for key in (1, 2, 3, 4)))
    source.tick(at(12))
    source.change(f"UPDATE {source.table} SET v = 'silent' WHERE id = 1")
    source.change(f"DELETE FROM {source.table} WHERE id = 2")
    source.add((5, "stamped long ago", at(9)))


def keys(source):
    return [key for (key,) in source.rows("id")]


def as_format_2(source, **stored):
    """Give Bronze the details that format 2 would have stored."""
    kept = ("captured_at", "selection", "columns", "counts")
    edit_details(source, lambda details: {name: details[name] for name in kept} | stored)


@routes(LOCAL + ACROSS)
def test_an_ordinary_run_repairs_and_deletes_once_a_day(source):
    loaded(source)
    assert source.tick() == 0
    last_compared(source, days=1)
    source.add((6, "by the cursor", source.clock))
    expected = (4, {"inserted": 2, "updated": 1, "deleted": 1})
    assert (source.tick(dry_run=True), source.merged) == (source.tick(), source.merged) == expected
    assert (type(source.loaded), source.loaded.warnings) == (BronzeResult, ())
    assert source.loaded.watermark == source.loaded.window_to == source.clock
    assert keys(source) == [1, 3, 4, 5, 6]
    source.change(f"DELETE FROM {source.table} WHERE id = 3")
    assert source.tick() == 0
    assert source.run(mode="rebuild").affected_rows == 0


@routes(DUCKDB)
@pytest.mark.parametrize(
    ("reconcile", "expected"),
    [
        ({"deletes": False}, [1, 2, 3, 4, 5]),
        ({"repair": False}, [1, 2, 3, 4]),
        ({"schedule": None}, [1, 2, 3, 4]),
        ({"schedule": "@monthly"}, [1, 3, 4, 5]),
    ],
)
def test_each_part_can_be_switched_off(source, reconcile, expected):
    loaded(source, reconcile=reconcile)
    last_compared(source, days=32)
    source.tick()
    assert keys(source) == expected


@routes(DUCKDB)
def test_only_a_declared_schedule_is_one_of_dagsters(source):
    source.extract()
    assert not build_definitions(source.pipeline).schedules
    source.database["reconcile"] = {"schedule": "0 3 * * *"}
    assert [schedule.name for schedule in build_definitions(source.pipeline).schedules] == ["reconcile_t_schedule"]


@routes(DUCKDB)
def test_a_cause_outlasts_a_failed_run_a_backfill_and_a_report(source):
    def fail_to_compare(engine, sql, send):
        if "ia_judged" in sql:
            raise DatabaseError("no space left")
        return send()

    loaded(source, where="id < 4")
    del source.database["where"]
    assert source.reconcile(repair=False).missing_keys == 2
    source.tick(mode="backfill", until=at(1, day=1))
    with intercepted(fail_to_compare):
        source.fails(DatabaseError, "no space left")
    source.tick()
    assert keys(source) == [1, 3, 4, 5]


@routes([*DUCKDB, ("duckdb", "postgres")])
def test_deletes_past_silvers_ratio_are_held_and_all_else_loads(source):
    loaded(source, silver={"max_delete_ratio": 0.1}, reconcile={"schedule": "@monthly"})
    last_compared(source, days=32)
    for key in (6, 7):
        source.add((key, "by the cursor", source.clock))
        source.clock = at(12, key)
        source.fails(ConfirmationNeeded, r"1 of \d keys are gone.*`max_delete_ratio`")
    assert keys(source) == [1, 2, 3, 4, 5, 6, 7]
    assert counts(source.run(confirm=True)) == {"deleted": 1}
    assert source.tick() == 0


@routes(DUCKDB)
@pytest.mark.parametrize("keeps", [False, True])
def test_the_first_comparison_after_an_upgrade_stops_before_it_deletes(source, keeps):
    loaded(source)
    as_format_2(source)
    source.add((6, "by the cursor", at(11, 59)))
    for _ in range(2):
        source.fails(ConfirmationNeeded, "1 key .*first comparison.*deletes: false")
    assert keys(source) == [1, 2, 3, 4, 5, 6]
    source.database["reconcile"] = {"deletes": not keeps}
    source.tick(confirm=not keeps)
    source.change(f"DELETE FROM {source.table} WHERE id = 3")
    last_compared(source, days=1)
    source.tick()
    assert keys(source) == ([1, 2, 3, 4, 5, 6] if keeps else [1, 4, 5, 6])


@routes(DUCKDB)
@pytest.mark.parametrize("warning", [{}, {"edited": ["where"]}, {"unfilled": ["v"]}, {"respelled": True}])
def test_a_stored_warning_is_a_cause_and_the_default_zone_is_no_edit(source, warning):
    loaded(source, reconcile={"schedule": None, "deletes": False})
    as_format_2(source, **warning)
    del source.database["timezone"]
    assert (source.tick(), source.loaded.warnings) == (2 if warning else 0, ())


@routes(LOCAL)
@pytest.mark.parametrize("order", [["t", "archive"], ["archive", "t"]])
@pytest.mark.parametrize("silver", [{}, {"order_by": "updated_at"}])
def test_a_delete_removes_only_its_own_sources_row(source, order, silver):
    def change(*statements):
        for statement in statements:
            source.change(statement.format(t=source.table, archive=archive))
        source.tick()
        history = source.rows("id", "v", "audit__valid_from", "audit__valid_to", table="silver/t__history")
        assert source.run(mode="rebuild").affected_rows == 0
        assert source.rows("id", "v", "audit__valid_from", "audit__valid_to", table="silver/t__history") == history
        return source.rows("id", "v")

    source.extract(cursor=[], silver={"history": True, "max_delete_ratio": 1, **silver})
    archive = source.create("archive", id="bigint", v="text", updated_at="timestamp")
    declared = {"t": source.database, "archive": source.database | {"table": archive}}
    source.config["bronze"] = {name: {"database": declared[name]} for name in order}
    source.silver["source"] = order
    source.add(*((key, "open", at(9)) for key in (1, 2, 3)))
    source.insert(archive, (3, "open", at(9)), (4, "old", at(9)))
    assert len(change()) == 4

    move = ("INSERT INTO {archive} SELECT * FROM {t} WHERE id = 1", "DELETE FROM {t} WHERE id = 1")
    assert change(*move, "DELETE FROM {t} WHERE id = 2") == [(1, "open"), (3, "open"), (4, "old")]
    assert change("UPDATE {t} SET v = 'newer' WHERE id = 3") == [(1, "open"), (3, "newer"), (4, "old")]
    assert change("DELETE FROM {t} WHERE id = 3") == [(1, "open"), (3, "open"), (4, "old")]
    assert change("DELETE FROM {archive} WHERE id < 4") == [(4, "old")]


@routes(LOCAL)
@pytest.mark.parametrize("cursor", ["updated_at", []])
def test_a_delete_and_a_return_reach_a_silver_with_order_by(source, cursor):
    loaded(source, cursor=cursor, silver={"order_by": "updated_at"})
    for expected in ([1, 3, 4, 5], [1, 2, 3, 4, 5]):
        last_compared(source, days=1)
        source.tick()
        assert keys(source) == expected
        assert source.run(mode="rebuild").affected_rows == 0
        source.add((2, "a", at(9)))


@routes(DUCKDB)
def test_a_purge_does_not_make_an_adopted_row_pass_for_deleted(source):
    theirs = source.create("theirs", id="bigint", v="text", updated_at="timestamp")
    source.insert(theirs, (9, "adopted"))
    source.extract(silver={"adopt": True, "target_table": theirs})
    source.add((1, "a", at(9)), (2, "a", at(9)))
    source.tick()
    source.sql("DELETE FROM {bronze} WHERE id = 1")
    last_compared(source, days=1)
    assert (source.tick(), keys(source)) == (1, [1, 2, 9])


@routes(DUCKDB)
def test_a_delete_passes_the_filter_that_its_row_passed(source):
    loaded(source, silver={"sql": "SELECT * FROM bronze.t WHERE v = 'a'"})
    last_compared(source, days=1)
    source.tick()
    assert 2 not in keys(source)


@routes(DUCKDB)
@pytest.mark.parametrize("deleted_before", [True, False])
def test_history_dates_a_delete_and_a_return_by_when_they_were_seen(source, deleted_before):
    loaded(source, silver={"order_by": "updated_at", "history": True}, reconcile={"deletes": deleted_before})
    source.database["reconcile"] = {}
    for hour in (13, 14):
        last_compared(source, days=1)
        source.tick(at(hour))
        source.add((2, "a", at(9)))
    versions = source.rows("id", "audit__valid_from", "audit__valid_to", table="silver/t__history")
    assert [(since.hour, until and until.hour) for key, since, until in versions if key == 2] == [(9, 13), (14, None)]
    assert source.run(mode="rebuild").affected_rows == 0
