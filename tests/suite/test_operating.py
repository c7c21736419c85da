"""Dry runs, backfills, replays and rebuilds."""

from datetime import date

import pytest

from incremental_assets import ConfirmationNeeded
from tests.site import counts, table_key


@pytest.mark.everywhere
def test_a_dry_run_gives_what_the_run_will_and_changes_nothing(site):
    site.silver["changes"] = True
    site.load("id,v", "1,a", "2,b")
    site.deliver("id,v,extra", "1,A,", "2,b,", "3,c,", "x,d,")
    tables = ("bronze/t", "silver/t", "silver/t__rejects", "silver/t__changes")
    before = site.everything(*tables)

    dry = site.run(dry_run=True)
    assert site.everything(*tables) == before
    assert (dry.dry_run, site.loaded.loaded_rows, site.loaded.added_columns) == (True, 4, ("extra",))
    assert any(sql.startswith(("MERGE", "DELETE")) for sql in dry.sql)
    real = site.run()
    assert counts(dry) == counts(real) == {"updated": 1, "unchanged": 1, "inserted": 1, "rejected": 1}
    assert (dry.sample_changes, dry.sample_rejects) == (real.sample_changes, real.sample_rejects)


@pytest.mark.parametrize("snapshot", [False, True])
def test_a_dry_run_on_an_empty_warehouse_creates_nothing(site, snapshot):
    site.declare(files={"snapshot": snapshot})
    assert site.load("id,v", "1,a", dry_run=True) == {"inserted": 1}
    with site.session() as session:
        assert not session.store.exists
        assert [session.db.find(session.table(table_key(key))) for key in ("bronze/t", "silver/t")] == [None, None]


def test_a_backfill_restores_a_range_and_overwrites_nothing_newer(site):
    site.load("id,v", "1,old", "2,b", "x,bad", hour=10)
    site.load("id,v", "1,new", "3,c", hour=12)
    watermark = site.state().watermark
    site.sql("DELETE FROM {silver} WHERE id > 1")
    result = site.confirmed("rebuild", mode="backfill", since="2026-10-01T09:00", until="2026-10-01T12:00")
    assert counts(result) == {"stale": 1, "inserted": 1}
    assert result.watermark == watermark
    assert site.rows() == [(1, "new"), (2, "b")]
    assert len(site.rows(table="silver/t__rejects")) == 1


def test_replayed_rejects_leave_the_table_once_they_pass(site):
    site.declare({"id": "bigint", "day": "date"})
    site.load("id,day", "1,01/10/2026", "2,02/10/2026", "2,2026-10-05", "3,soon", "4,2026-10-04")
    site.load("id,day", "5,05/10/2026")
    site.sql("DELETE FROM {bronze} WHERE id = '5'")
    site.silver["columns"]["day"] = {"type": "date", "format": "%d/%m/%Y"}
    assert site.run().inserted_rows == 1  # the edit applies to what Bronze has

    assert counts(site.run(mode="replay_rejects")) == {"inserted": 1, "rejected": 1}
    assert site.rows() == [(n, date(2026, 10, day)) for n, day in [(1, 1), (2, 5), (4, 4), (5, 5)]]
    assert site.rows(table="silver/t__rejects") == [("3", "soon")]


def test_a_rebuild_needs_confirming_where_bronze_was_purged(site):
    site.load("id,v", "1,a", "2,b", "3,c")
    site.load("id,v", "1,A", "2,B")
    site.sql("DELETE FROM {bronze} WHERE v = 'a'")  # superseded, so nothing depends on it
    assert site.run(mode="rebuild").affected_rows == 0

    site.sql("DELETE FROM {bronze} WHERE v IN ('B', 'c')")
    site.fails(ConfirmationNeeded, "no longer holds what 2 rows", mode="rebuild")
    assert site.rows() == [(1, "A"), (2, "B"), (3, "c")]
    assert counts(site.run(mode="rebuild", confirm=True)) == {"unchanged": 1, "updated": 1, "deleted": 1}
    assert site.rows() == [(1, "A"), (2, "b")]


def test_a_rebuild_keeps_the_rejects_whose_bronze_is_gone(site):
    site.deliver("id,v", "x,purged", "y,kept")
    site.run()
    site.sql("DELETE FROM {bronze} WHERE id = 'x'")
    assert counts(site.run(mode="rebuild")) == {"rejected": 1}
    assert site.rows(table="silver/t__rejects") == [("x", "purged"), ("y", "kept")]
