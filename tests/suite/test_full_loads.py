"""A full load among change files: a reload replaces what came before it, and nothing that came after."""

import os
from datetime import UTC, datetime

import pytest

from incremental_assets import ConfirmationNeeded, DeclarationError, RunFailed
from tests.site import counts

only_duckdb = pytest.mark.engines("duckdb")


def declare(site, **settings):
    files = {"captured_at": "%Y%m%d.csv", "full_load": "LOAD*"}
    deletes = {"column": "op", "values": ["D"], "optional": True}
    site.declare({"id": "bigint", "v": "text"}, files=files, deleted_when=deletes, **settings)


def write(site, name, *rows, day):
    """Write a file on a day of January 2026."""
    path = site.landing / f"{name}.csv"
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(["id,v" if name.startswith("LOAD") else "op,id,v", *rows, ""]))
    time = datetime(2026, 1, day, 0, 1, tzinfo=UTC).timestamp()
    os.utime(path, (time, time))


def first_days(site):
    write(site, "LOAD1", "1,a", "2,b", "3,c", day=1)
    write(site, "LOAD2", "8,y", "9,z", day=1)
    write(site, "20260103", "U,1,changed", "I,4,d", "U,8,changed", day=3)


RELOADED = [(1, "reloaded"), (3, "after"), (8, "y"), (9, "z")]


def reload(site):
    write(site, "LOAD1", "1,reloaded", "3,c", day=5)
    write(site, "LOAD2", "8,y", "9,z", day=5)
    write(site, "20260106", "U,3,after", day=6)


@pytest.mark.exhaustive
def test_a_reload_replaces_what_came_before_it(site):
    declare(site, history=True, changes=True)
    site.config["bronze"]["t"]["retention"] = "0s"
    first_days(site)
    site.run()
    reload(site)
    assert counts(site.run())["deleted"] == 2
    assert site.rows("id", "v") == RELOADED
    assert counts(site.run()) == {}
    write(site, "20260102", "I,5,late", "U,1,late", day=7)
    site.run()
    assert site.rows("id", "v") == RELOADED
    versions = site.rows("id", "v", "audit__is_current", table="silver/t__history")
    assert [row[1:] for row in versions if row[0] in (2, 9)] == [("b", False), ("z", True)]
    site.pipeline.purge()
    assert site.run(mode="rebuild").affected_rows == 0
    assert site.rows("id", "v", "audit__is_current", table="silver/t__history") == versions
    assert site.rows("id", "v") == RELOADED


@only_duckdb
def test_a_reload_is_placed_in_a_folder_that_is_first_seen_after_it(site):
    declare(site)
    first_days(site)
    reload(site)
    site.run()
    assert site.rows("id", "v") == RELOADED


@only_duckdb
def test_a_copy_of_the_folder_is_no_reload(site):
    declare(site)
    first_days(site)
    for day in (20, 25):
        for path in site.landing.iterdir():
            time = datetime(2026, 1, day, tzinfo=UTC).timestamp()
            os.utime(path, (time, time))
        site.run()
        assert site.rows("id", "v") == [(1, "changed"), (2, "b"), (3, "c"), (4, "d"), (8, "changed"), (9, "z")]


@only_duckdb
def test_the_parts_of_a_reload_may_come_in_several_runs(site):
    declare(site)
    first_days(site)
    site.run()
    write(site, "LOAD1", "1,reloaded", "3,c", day=5)
    site.fails(ConfirmationNeeded, "but not in LOAD2.csv")
    with pytest.raises(RunFailed, match=r"A full load in LOAD1\.csv would delete 4 of the 6 rows"):
        site.run(confirm=True)
    site.run(confirm=True)
    assert site.rows("id") == [(1,), (3,)]
    write(site, "LOAD2", "8,y", "9,z", day=5)
    write(site, "LOAD3", "10,new", day=5)
    site.run()
    assert site.rows("id", "v") == [(1, "reloaded"), (3, "c"), (8, "y"), (9, "z"), (10, "new")]


@only_duckdb
@pytest.mark.parametrize("outcome", ["put back", "completed", "leftover removed"])
def test_a_part_that_is_rewritten_alone_is_held(site, outcome):
    declare(site, max_delete_ratio=1)
    first_days(site)
    site.run()
    expected = site.rows("id", "v")
    write(site, "LOAD1", "1,reloaded", "3,c", day=5)
    site.fails(ConfirmationNeeded, "written again in LOAD1.csv, but not in LOAD2.csv")
    if outcome == "put back":
        write(site, "LOAD1", "1,a", "2,b", "3,c", day=6)
    elif outcome == "completed":
        reload(site)
        expected = RELOADED
    else:
        (site.landing / "LOAD2.csv").unlink()
        expected = [(1, "reloaded"), (3, "c")]
    site.run()
    assert site.rows("id", "v") == expected


@only_duckdb
def test_a_part_that_goes_on_takes_nothing_from_the_others(site):
    declare(site)
    write(site, "LOAD1", "1,a", day=1)
    write(site, "LOAD2", "2,b", day=1)
    site.run()
    write(site, "LOAD2", "2,b", "3,c", day=2)
    site.run()
    assert site.rows("id") == [(1,), (2,), (3,)]


@only_duckdb
def test_a_reload_has_no_place_in_an_order_of_columns(site):
    declare(site, order_by="v")
    with pytest.raises(DeclarationError, match="no `order_by`"):
        site.run()


@only_duckdb
@pytest.mark.exhaustive
def test_a_patch_keeps_nothing_from_before_a_reload(site):
    declare(site, when_absent="keep", max_delete_ratio=1)
    site.silver["columns"]["v"] = {"type": "text", "optional": True}
    first_days(site)
    site.run()
    reload(site)
    site.run()
    (site.landing / "20260107.csv").write_text("op,id\nI,4\nU,1\n")
    for mode in ({}, {"mode": "rebuild"}):
        site.run(**mode)
        assert site.rows("id", "v") == sorted([*RELOADED, (4, None)])
