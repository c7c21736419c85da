"""`confirm` goes ahead with a stop that an earlier run has reported, and with nothing else."""

import pytest

from incremental_assets import ConfirmationNeeded
from tests.site import counts


def snapshot(site, keys):
    return site.deliver("id,v", *(f"{key},a" for key in range(keys)))


@pytest.fixture
def full(site):
    site.declare(files={"snapshot": True})
    snapshot(site, 100)
    site.run()
    return site


@pytest.mark.everywhere
def test_a_stop_that_no_run_has_reported_stops_all_the_same(full):
    snapshot(full, 1)
    full.fails(ConfirmationNeeded, "would delete 99 of the 100", confirm=True)
    assert len(full.rows()) == 100
    assert counts(full.run(confirm=True))["deleted"] == 99


def test_confirming_one_snapshot_lets_no_other_through(full):
    snapshot(full, 20)
    full.fails(ConfirmationNeeded, "would delete 80 of the 100")
    snapshot(full, 1)
    full.fails(ConfirmationNeeded, "would delete", confirm=True)
    assert len(full.rows()) >= 20


def test_confirming_one_tables_stop_lets_no_other_table_through(full):
    full.config["silver"]["other"] = dict(full.silver)
    full.run()
    snapshot(full, 1)
    full.fails(ConfirmationNeeded, "would delete 99 of the 100", select=["bronze/t", "silver/t"])
    failure = full.fails(ConfirmationNeeded, "would delete 99 of the 100", confirm=True)
    assert list(failure.errors) == ["silver/other"]
    assert (len(full.rows()), len(full.rows(table="silver/other"))) == (1, 100)


def test_a_stop_that_has_grown_stops_again(site):
    site.load("id,v", "1,a", "2,a", "3,a", "4,a", "5,a")
    site.sql("DELETE FROM {bronze} WHERE id = '1'")
    rebuild = {"select": "silver/t", "mode": "rebuild"}
    site.fails(ConfirmationNeeded, "what 1 row ", **rebuild)
    site.sql("DELETE FROM {bronze} WHERE id = '2'")
    site.fails(ConfirmationNeeded, "what 2 rows", **rebuild, confirm=True)
    assert counts(site.run(**rebuild, confirm=True))["deleted"] == 2


def test_an_ordinary_run_in_between_does_not_undo_the_report_of_a_rebuild(site):
    site.load("id,v", "1,a", "2,a", "3,a")
    site.sql("DELETE FROM {bronze} WHERE id = '1'")
    site.fails(ConfirmationNeeded, "what 1 row ", select="silver/t", mode="rebuild")
    site.run(select="silver/t")
    assert counts(site.run(select="silver/t", mode="rebuild", confirm=True))["deleted"] == 1


def test_a_report_serves_once(site):
    site.load("id,v", "1,a", "2,a", "3,a", "4,a")
    for key in "12":
        site.sql(f"DELETE FROM {{bronze}} WHERE id = '{key}'")
        site.fails(ConfirmationNeeded, "what 1 row ", select="silver/t", mode="rebuild", confirm=True)
        site.run(select="silver/t", mode="rebuild", confirm=True)
    assert site.rows("id") == [(3,), (4,)]


def test_a_dry_run_lists_every_stop_with_its_counts_and_reports_none_for_confirm(site):
    site.load("id,v", "1,a", "2,a", "3,a")
    site.sql("DELETE FROM {bronze} WHERE id <> '1'")
    rebuild = {"select": "silver/t", "mode": "rebuild"}
    failure = site.fails(ConfirmationNeeded, "(?s)no longer holds.*max_delete_ratio", **rebuild, dry_run=True)
    preview = failure.results["silver/t"]
    assert (len(preview.stops), preview.deleted_rows) == (2, 2)
    site.fails(ConfirmationNeeded, "no longer holds", **rebuild, confirm=True)
    site.fails(ConfirmationNeeded, "max_delete_ratio", **rebuild, confirm=True)
    assert counts(site.run(**rebuild, confirm=True))["deleted"] == 2
