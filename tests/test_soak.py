"""A short soak, and proof that its verdicts see damage. `make soak` runs the long one."""

import copy
import random
from collections import Counter
from datetime import UTC, datetime

import pytest

from tests.site import OUTCOMES
from tests.soak import databases, erasure, files, log, migration, retention, shapes
from tests.soak.project import Place
from tests.soak.rounds import go_on
from tests.soak.runner import Runner
from tests.soak.source import source
from tests.soak.verdict import Damage, check_quiet, check_rebuilt, total


@pytest.mark.engines("duckdb", "postgres")
@pytest.mark.needs("postgres")
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("name", "figure"),
    [
        ("files", "versions in history compared"),
        ("databases", "source rows compared"),
        ("retention", "rows purged"),
        ("databases-retention", "rows purged"),
        ("migration", "kills of a migration"),
        ("log", "versions from the log compared"),
        ("shapes", "rows of other shapes compared"),
        ("erasure", "keys erased"),
    ],
)
def test_kills_rivals_a_restart_and_a_full_disk_leave_no_trace(engine, name, figure):
    # No mount, which a test run that is itself killed would leave behind.
    assert go_on(engine, kills=2, seed=1, names=[name], rows=200, mount=False)[figure] > 0


def place_in(folder):
    return Place({"type": "duckdb", "path": str(folder / "warehouse.duckdb")}, folder, str(folder))


def harmed(tables, table, harm):
    damaged = tables | {table: copy.deepcopy(tables[table])}
    harm(damaged[table])
    return damaged


def repeat(rows):
    rows.append(rows[0])


def set_all(**values):
    return lambda rows: [row.update(values) for row in rows]


def test_a_disk_that_fills_while_the_duckdb_file_is_made_needs_no_repair(tmp_path):
    project = files.declare(place_in(tmp_path))
    assert "File too large" in Runner(project, file_limit=4096).end()
    project.deliver({"prices/20260301.csv": "id,amount\n1,2.50"})
    (tmp_path / "orders").mkdir()
    results = project.pipeline.run()
    assert results["silver/prices"].inserted_rows == 1
    with pytest.raises(Damage, match="a further run of bronze/prices"):
        check_quiet(results)


# Files, history and retention


@pytest.fixture(scope="module")
def days():
    return list(files.deliveries(random.Random(1), days=4, rows=200, punctual_from=2))


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, days):
    return retention.expected(files.declare(place_in(tmp_path_factory.mktemp("undisturbed")), retention=0), days)


@pytest.fixture(scope="module")
def purged(tmp_path_factory, days):
    project = files.declare(place_in(tmp_path_factory.mktemp("purged")), retention=0)
    for some in (days[:1], days[1:]):
        files.load_at_once(project, some)
    project.pipeline.purge()
    return project.tables()


def test_the_deliveries_hold_every_kind_of_row(purged, undisturbed):
    assert all(total(purged, "silver.orders", f"{outcome}_rows") for outcome in OUTCOMES)
    assert all(total(purged, f"bronze.{name}", "deleted_rows") for name in files.TABLES)
    assert purged["bronze.orders__rejects"]
    files.check(purged, undisturbed)


@pytest.mark.parametrize(
    ("table", "harm", "verdict"),
    [
        ("bronze.orders", repeat, "1 rows too many"),
        ("bronze.prices", list.pop, "1 lost"),
        ("bronze.orders__rejects", list.pop, "1 lost"),
        ("silver.orders", lambda rows: rows[0].update(note="other"), "1 rows too many, 1 lost"),
        ("silver.orders__rejects", list.pop, "1 lost"),
        ("silver.orders__rejects", set_all(audit__closed_at=None), "silver.orders__rejects"),
        ("silver.orders__history", set_all(audit__valid_to=None), "silver.orders__history"),
        ("silver.prices__history", list.pop, "1 lost"),
        ("silver.orders__superseded", list.pop, "1 lost"),
        ("incremental.loaded_files", list.pop, "1 lost"),
        ("incremental.runs", lambda rows: rows.pop(0), "the sum of"),
        ("incremental.runs", list.pop, "the sum of loaded_rows for bronze.prices"),  # its purge
        ("incremental.job_state", lambda rows: rows[0].update(status="RUNNING"), "RUNNING"),
        ("silver.prices__changes", set_all(amount=0), "the feed of prices"),
    ],
)
def test_the_verdict_on_files_sees_damage(purged, undisturbed, table, harm, verdict):
    with pytest.raises(Damage, match=verdict):
        files.check(harmed(purged, table, harm), undisturbed)


def test_it_sees_a_table_that_was_left_behind(purged, undisturbed):
    with pytest.raises(Damage, match="the list of tables"):
        files.check(purged | {"silver.work": []}, undisturbed)


@pytest.mark.parametrize("table", ["silver.orders", "silver.prices__history", "silver.orders__changes"])
def test_the_verdict_on_a_rebuild_sees_damage(purged, table):
    with pytest.raises(Damage, match=f"after a rebuild, {table}:"):
        check_rebuilt(harmed(purged, table, list.pop), purged)


# Database sources


@pytest.fixture(scope="module")
def replicated(tmp_path_factory, servers):
    with source(servers("postgres"), random.Random(1), rows=100) as (connection, shop):
        project = databases.declare(place_in(tmp_path_factory.mktemp("replicated")), connection, rows=1000)
        for _ in range(2):
            shop.change()
            shop.commit()
            project.pipeline.run()
        databases.check(tables := project.tables(), shop)
        yield tables, shop


@pytest.mark.needs("postgres")
@pytest.mark.parametrize(
    ("table", "harm", "verdict"),
    [
        ("silver.stamped", list.pop, "silver.stamped: 0 rows too many, 1 lost"),
        ("silver.numbered", lambda rows: rows[0].update(note="other"), "1 rows too many, 1 lost"),
        ("silver.plain", repeat, "silver.plain: 1 rows too many"),
        ("bronze.numbered", repeat, "the versions in bronze.numbered"),
        ("bronze.plain", lambda rows: rows.extend([row for row in rows if row["audit__deleted"]]), "the deletes in"),
        ("bronze.stamped", list.pop, "the state of bronze.stamped"),
        ("incremental.runs", list.pop, "the sum of"),
    ],
)
def test_the_verdict_on_database_sources_sees_damage(replicated, table, harm, verdict):
    tables, shop = replicated
    with pytest.raises(Damage, match=verdict):
        databases.check(harmed(tables, table, harm), shop)


@pytest.mark.needs("postgres")
def test_the_verdict_on_a_log_sees_the_versions_that_a_cursor_passes_over(replicated):
    tables, shop = replicated
    shop = copy.copy(shop)
    shop.versions = shop.versions | {"plain": shop.versions["plain"] + Counter([(0, None, "unseen", None, 0)])}
    with pytest.raises(Damage, match=r"the versions in bronze\.\w+: 0 rows too many, \d+ lost"):
        log.check(tables, shop)


# Other shapes, and erasure


def test_the_verdict_on_other_shapes_sees_damage_in_each_table(tmp_path):
    days = list(shapes.deliveries(random.Random(1), days=2, rows=40))
    tables = files.load_at_once(shapes.declare(place_in(tmp_path)), days)
    for label in shapes.COMPARED:
        with pytest.raises(Damage, match=f"{label}: 0 rows too many, 1 lost"):
            shapes.check(harmed(tables, label, list.pop), tables)


def test_the_verdict_on_erasure_sees_a_key_that_is_back_or_half_gone(purged):
    keys = [purged["silver.orders"][0]["id"]]
    with pytest.raises(Damage, match="the rows of erased keys"):
        erasure.check(purged, purged, keys)
    before = erasure.rows_of(purged, keys)
    with pytest.raises(Damage, match="cut short"):
        erasure.check_all_or_none(before, before | {"silver.orders": 0})


# The migration


@pytest.fixture(scope="module")
def migrated(tmp_path_factory):
    with migration.released(place_in(tmp_path_factory.mktemp("migrated")), datetime.now(UTC)) as project:
        project.pipeline.run()
        return project.tables()


@pytest.mark.parametrize(
    ("table", "harm", "verdict"),
    [
        ("etl.format_version", list.pop, "etl.format_version"),
        ("etl.job_state", repeat, "etl.job_state: 1 rows too many"),
        ("etl.loaded_files", set_all(table_name="warehouse.raw.orders"), "etl.loaded_files"),
        ("etl.runs", set_all(table_name="warehouse.raw.orders"), "the sums of the counts"),
        ("raw.orders", repeat, "raw.orders: 1 rows too many"),
    ],
)
def test_the_verdict_on_a_migration_sees_damage(migrated, table, harm, verdict):
    with pytest.raises(Damage, match=verdict):
        migration.check(harmed(migrated, table, harm), migrated)
