"""A short soak, and proof that its verdict sees damage. `make soak` runs the long one."""

import copy
import random

import pytest

from tests import soak


@pytest.mark.engines("duckdb", "postgres")
@pytest.mark.exhaustive
def test_kills_rivals_a_restart_and_a_full_disk_leave_no_trace(engine):
    # No mount, which a test run that is itself killed would leave behind.
    figures = soak.soak(engine, kills=3, seed=1, rows=300, mount=False)
    assert figures["kills"] >= 3
    assert figures["Bronze rows compared"] > 1000


def test_a_disk_that_fills_while_the_duckdb_file_is_made_needs_no_repair(tmp_path):
    project = soak.Project({"type": "duckdb", "path": tmp_path / "warehouse.duckdb"}, tmp_path)
    assert "File too large" in soak.Runner(project.pipeline, str(tmp_path), file_limit=4096).end()
    project.deliver({"prices/20260301.csv": "id,amount\n1,2.50"})
    assert project.pipeline.run()["silver/prices"].inserted_rows == 1


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    project = soak.Project({"type": "duckdb", "path": folder / "warehouse.duckdb"}, folder)
    for files in soak.deliveries(random.Random(1), days=2, rows=300):
        project.deliver(files)
        project.pipeline.run()
    return project.tables()


def test_the_deliveries_hold_every_kind_of_row(undisturbed):
    runs = [run for run in undisturbed["incremental.runs"] if run["table_name"] == "silver.orders"]
    assert all(runs[-1][f"{outcome}_rows"] for outcome in soak.OUTCOMES)
    assert undisturbed["bronze.orders__rejects"]
    soak.check(undisturbed, undisturbed)


@pytest.mark.parametrize(
    ("table", "harm", "verdict"),
    [
        ("bronze.orders", lambda rows: rows.append(rows[0]), "1 rows too many"),
        ("bronze.orders__rejects", list.pop, "1 lost"),
        ("silver.orders", lambda rows: rows[0].update(note="other"), "1 rows too many, 1 lost"),
        ("silver.orders__rejects", list.pop, "1 lost"),
        ("incremental.loaded_files", list.pop, "1 lost"),
        ("incremental.runs", list.pop, "the sum of"),
        ("incremental.job_state", lambda rows: rows[0].update(status="RUNNING"), "RUNNING"),
        ("silver.prices__changes", lambda rows: [row.update(amount=0) for row in rows], "the feed of prices"),
    ],
)
def test_the_verdict_sees_damage(undisturbed, table, harm, verdict):
    damaged = undisturbed | {table: copy.deepcopy(undisturbed[table])}
    harm(damaged[table])
    with pytest.raises(soak.Damage, match=verdict):
        soak.check(damaged, undisturbed)
