"""A Bronze that something else loads, Silver from SQL, and taking over a table."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from incremental_assets import ConfirmationNeeded, DeclarationError
from incremental_assets.core.errors import MissingObject
from tests.site import counts, table_key

AUDIT = {"audit__ingest_timestamp": "timestamptz", "audit__update_timestamp": "timestamptz"}


def at(hour, minute=0):
    return datetime(2025, 10, 4, hour, minute, tzinfo=UTC)


@pytest.fixture
def table(site):
    name = site.create("orders", id="text", v="text", **AUDIT)
    site.declare(bronze={"external": {"table": name}})
    return name


def test_the_steps_of_a_merge_procedure(site):
    name = site.create("orders", order_id="text", customer_name="text", amount="text", order_date="text", **AUDIT)
    site.declare(
        {"order_id": "bigint", "customer_name": "text", "amount": "decimal(18,2)", "order_date": "date"},
        bronze={"external": {"table": name}},
        key=["order_id"],
        sql=f"SELECT order_id, customer_name, amount, order_date, {', '.join(AUDIT)} FROM {name};",
    )
    steps = [
        [("1", "Alice", "100.00", "2026-10-01", at(10), at(10)), ("2", "Bob", "200.00", "2026-10-02", at(10), at(10))],
        [
            ("1", "Alice Updated", "150.00", "2026-10-01", at(11), at(11)),
            ("3", "Charlie", "300.00", None, at(11), at(11)),
        ],
        [("1", "Alice Old Data", "120.00", "2026-10-01", at(10, 30), at(11, 30))],
        [],
    ]
    figures = []
    for rows in steps:
        site.insert(name, *rows)
        result = site.run()
        figures.append((result.status, result.affected_rows, result.max_update_timestamp, result.min_ingest_timestamp))
    assert figures == [
        ("SUCCESS", 2, None, at(10)),
        ("SUCCESS", 2, at(10), at(11)),
        ("SUCCESS", 0, at(11), at(10, 30)),
        ("NO_DATA_TO_MERGE", 0, at(11, 30), None),
    ]
    assert site.rows("customer_name", "amount")[0] == ("Alice Updated", Decimal(150))
    assert (site.loaded.watermark, site.loaded.row_count) == (at(11, 30), 5)


def test_rows_behind_on_and_far_past_the_watermark_all_arrive(site, table):
    future = datetime(2062, 1, 1, tzinfo=UTC)
    site.insert(
        table,
        ("1", "a", at(10), at(10)),
        ("2", "a", at(12), at(12)),
        ("3", "a", future, future),
        ("x", "a", at(12), at(12)),
    )
    assert site.run().watermark == at(12)

    site.insert(
        table,
        ("4", "late", at(9), at(9)),
        ("5", "on it", at(12), at(12)),
        ("6", "undated"),
        ("7", "next", at(13), at(13)),
    )
    result = site.run()
    assert counts(result) == {"inserted": 4, "unchanged": 1}
    assert (result.recovered_rows, result.watermark) == (2, at(13))
    assert len(site.rows(table="silver/t__rejects")) == 1

    site.insert(table, ("x", "a", at(12), at(12)))  # the twin of a rejected row is another rejected row
    assert counts(site.run()) == {"rejected": 1, "unchanged": 2}
    assert counts(site.run()) == {}


@pytest.mark.parametrize("purged", [1, 3])
def test_a_purge_hides_no_late_row(site, table, purged):
    site.insert(table, *((str(n), "a", at(10), at(10)) for n in range(4)), ("9", "a", at(12), at(12)))
    site.run()
    site.sql(f"DELETE FROM {{bronze}} WHERE id < '{purged}'")
    site.insert(table, ("5", "late", at(10), at(10)))
    assert site.run().recovered_rows == 1
    assert len(site.rows()) == 6
    assert counts(site.run()) == {}


def test_rows_that_nothing_orders_agree_with_a_rebuild(site, table):
    for value in "abcd":
        site.insert(table, ("1", value, at(10), at(10)))
        site.run()
        assert site.run(mode="rebuild", dry_run=True).affected_rows == 0


def test_typed_columns_and_audit_names_of_its_own(site):
    name = site.create("typed", id="bigint", n="decimal(9,2)", seen="timestamp", written="timestamp")
    external = {"table": name, "ingest_timestamp": "SEEN", "update_timestamp": "written"}
    site.declare({}, bronze={"external": external})
    site.insert(name, (1, Decimal("1.25"), at(10), at(11)))
    assert site.run().watermark == at(11)
    assert site.rows() == [(1, Decimal("1.25"))]


def test_sql_is_traced_checked_and_guarded(site, table):
    site.insert(table, ("1", "a", at(10), at(10)))
    site.silver.update(columns={}, sql=f"SELECT v, {', '.join(AUDIT)} FROM {table}")
    site.fails(DeclarationError, "no column id in the result of `sql`")
    site.silver["sql"] = f"SELECT id, v, audit__ingest_timestamp FROM {table}"
    site.fails(DeclarationError, "no column audit__update_timestamp")

    site.silver["sql"] = f"SELECT id, UPPER(v) || id AS label, {', '.join(AUDIT)} FROM {table} -- as agreed"
    assert site.run().column_lineage == {"id": ["id"], "label": ["id", "v"]}
    site.silver["sql"] = site.silver["sql"].replace("UPPER", "LOWER")
    assert counts(site.run()) == {"updated": 1}
    assert site.rows() == [("1", "a1")]


def test_sql_over_files_keeps_the_order_of_rows(site):
    with site.session() as session:
        bronze = session.table(table_key("bronze/t")).label
    site.silver["sql"] = f"SELECT id, UPPER(v) AS v, {', '.join(AUDIT)} FROM {bronze}"
    rows = ["id,v", "1,a", "1,b", "2,b", "2,a"]
    assert site.load(*rows, dry_run=True) == counts(site.run()) == {"inserted": 2, "duplicate": 2}
    assert site.rows() == [(1, "B"), (2, "A")]


def test_a_missing_table_fails_at_once(site):
    site.declare(bronze={"external": {"table": "nowhere"}})
    site.fails(MissingObject, "(?is)nowhere.*grant")


def test_adoption_keeps_the_rows_and_recovers_what_was_missed(site, table):
    target = site.create("target", id="decimal(38,0)", v="text", theirs="text", **AUDIT)
    site.insert(target, (1, "a", "kept", at(12), at(12)), (2, "undated", "kept"), (3, "purged", "kept", at(8), at(8)))
    site.insert(table, ("1", "a", at(12), at(12)), ("2", "b", at(9), at(9)), ("4", "missed", at(10), at(10)))
    site.silver["target_table"] = target
    site.fails(DeclarationError, "adopt: true")
    assert list(site.pipeline.read("silver/t")) == ["id", "v", "theirs", *AUDIT]

    site.silver["adopt"] = True
    result = site.run()
    assert (counts(result), result.recovered_rows) == ({"unchanged": 1, "updated": 1, "inserted": 1}, 2)
    assert site.rows() == [(1, "a", "kept"), (2, "b", "kept"), (3, "purged", "kept"), (4, "missed", None)]
    assert all(row_hash for (row_hash,) in site.rows("audit__row_hash"))
    site.insert(table, ("3", "purged", at(13), at(13)), ("1", "z", at(13), at(13)))
    assert counts(site.run()) == {"unchanged": 1, "updated": 1}
    assert site.rows()[0] == (1, "z", "kept")


@pytest.mark.parametrize(
    ("columns", "rows", "message"),
    [
        ({"id": "bigint"}, [], "(?i)no column .v"),
        ({"id": "integer", "v": "text"}, [], "cannot hold every bigint"),
        ({"id": "bigint", "v": "text"}, [(1, "a"), (1, "b")], "repeated or NULL"),
    ],
)
def test_a_table_that_does_not_fit_is_refused_untouched(site, table, columns, rows, message):
    site.silver.update(target_table=site.create("target", **columns), adopt=True)
    site.insert(site.silver["target_table"], *rows)
    site.fails(DeclarationError, message)
    assert list(site.pipeline.read("silver/t")) == list(columns)


def test_a_rebuild_asks_before_it_drops_an_adopted_tables_own_columns(site, table):
    site.silver.update(target_table=site.create("target", id="bigint", v="text", theirs="text"), adopt=True)
    site.insert(site.silver["target_table"], (1, "1", "kept"))
    site.insert(table, ("1", "1", at(10), at(10)))
    site.run()
    site.silver["columns"]["v"] = "integer"
    site.fails(ConfirmationNeeded, r"drop its undeclared columns \(theirs\)")
    assert site.rows() == [(1, "1", "kept")]
    site.run(confirm=True)
    assert site.rows() == [(1, 1)]


def test_removing_an_adopted_column_from_the_declaration_asks_before_it_is_dropped(site, table):
    site.silver.update(target_table=site.create("target", id="bigint", v="text"), adopt=True)
    site.insert(table, ("1", "a", at(10), at(10)))
    site.run()
    del site.silver["columns"]["v"]
    site.confirmed(r"drop its undeclared columns \(v\)")
    assert site.rows() == [(1,)]


@pytest.mark.engines("postgres")
@pytest.mark.parametrize(
    ("theirs", "ours", "fits", "cut"),
    [
        ("timestamp(0)", "timestamp", "2026-10-01 10:00:00", "2026-10-01 10:00:00.7"),
        ("varchar(3)", "text", "abc", "abd "),
    ],
)
def test_an_adopted_column_never_rounds_or_cuts_a_value(site, table, theirs, ours, fits, cut):
    site.change(f"CREATE TABLE landed.target (id bigint PRIMARY KEY, v {theirs})")
    site.silver.update(target_table="landed.target", adopt=True, columns={"id": "bigint", "v": ours})
    site.insert(table, ("1", fits, at(10), at(10)))
    site.run()
    site.insert(table, ("1", cut, at(11), at(11)))
    site.fails(DeclarationError, "changes values of v as it stores them")
    assert [str(value) for (value,) in site.rows("v")] == [fits]


def test_a_file_name_orders_rows_that_have_no_number(site):
    name = site.create("orders", id="text", v="text", audit__source_file="text", **AUDIT)
    site.declare(bronze={"external": {"table": name}})
    for file, value in enumerate("aba"):
        site.insert(name, ("1", value, str(file), at(10), at(10)))
        site.run()
        assert site.rows() == [(1, value)]


def test_rows_that_differ_only_in_ignored_columns_have_one_winner(site, table):
    site.silver["ignore_changes"] = ["v"]
    site.insert(table, *((id, value, at(10), at(10)) for id, value in ("1a", "1b", "2b", "2a")))
    site.run()
    assert site.rows("v")[0] == site.rows("v")[1]


@pytest.mark.engines("duckdb", "postgres")  # the others have no infinity
def test_infinity_and_intervals_are_merged_and_read(site):
    name = site.create("orders", id="bigint", until="date", **AUDIT)
    site.change(f"ALTER TABLE {name} ADD COLUMN span interval")
    site.declare({}, bronze={"external": {"table": name}})
    for id, time in enumerate(("2025-01-01", "infinity", "-infinity")):
        site.insert(name, (id, "infinity", time, time, "1 day"))
        assert site.run().inserted_rows == 1
    assert site.rows("until") == [(date.max,)] * 3
    assert counts(site.run()) == {}


def test_null_values_and_formats_apply_to_typed_columns(site):
    name = site.create("typed", id="bigint", n="integer", day="integer", **AUDIT)
    columns = {"n": {"type": "bigint", "null_values": [-1]}, "day": {"type": "date", "format": "%y%m%d"}}
    site.declare({"id": "bigint"} | columns, bronze={"external": {"table": name}})
    site.insert(name, (1, -1, 261001, at(10), at(10)), (2, 1, None, at(10), at(10)))
    site.run()
    assert site.rows() == [(1, None, date(2026, 10, 1)), (2, 1, None)]


@pytest.mark.engines("duckdb", "postgres")  # the others cannot retype a column that has values
def test_rejects_of_a_retyped_column_are_not_replayed_as_null(site):
    name = site.create("typed", id="bigint", v="decimal(5,1)", **AUDIT)
    site.declare({"id": "bigint", "v": "integer"}, bronze={"external": {"table": name}})
    site.insert(name, (1, Decimal("1.5"), at(10), at(10)))
    site.run()
    site.change(f"ALTER TABLE {name} ALTER COLUMN v TYPE text")
    site.fails(DeclarationError, "cannot be replayed.*rebuild", mode="replay_rejects")
    site.run(mode="rebuild")
    assert counts(site.run(mode="replay_rejects")) == {"rejected": 1}


def test_rejects_of_an_earlier_sql_are_not_replayed(site, table):
    site.insert(table, ("x", "a", at(10), at(10)), ("1", "a", at(10), at(10)))
    site.silver["sql"] = f"SELECT id, v, {', '.join(AUDIT)} FROM {table} WHERE v <> 'a  b'"
    site.run()
    site.silver["sql"] = site.silver["sql"].replace("  ", " ")
    assert counts(site.run()) == {"unchanged": 1, "rejected": 1}
    site.silver["sql"] += " AND id <> 'x'"
    site.run()
    assert site.rows(table="silver/t__rejects") == []


def test_sql_over_files_must_keep_the_watermark_and_the_position_that_orders_rows(site):
    with site.session() as session:
        bronze = session.table(table_key("bronze/t")).label
    site.deliver("id,v", "1,a", "1,b")
    site.silver["sql"] = f"SELECT id, v, audit__ingest_timestamp, {' AS '.join(AUDIT)} FROM {bronze}"
    site.fails(DeclarationError, "`sql` computes audit__update_timestamp")
    site.silver["sql"] = f"SELECT id, v, {', '.join(AUDIT)} FROM (SELECT * FROM {bronze}) b"
    site.fails(DeclarationError, "1 key has differing rows in one delivery.*audit__row_number")
    site.silver["order_by"] = "v"
    assert site.run().warnings == ()
    assert site.rows() == [(1, "b")]


def test_undated_rows_are_judged_afresh_like_any(site, table):
    site.insert(table, ("1", "a"), ("2", "2"))
    site.run()
    site.silver["columns"]["v"] = "integer"
    site.run(mode="rebuild")
    assert site.rows() == [(2, 2)]


def test_a_new_column_of_a_future_row_is_no_update(site):
    name = site.create("orders", id="text", v="text", n="text", **AUDIT)
    site.declare(bronze={"external": {"table": name}})
    site.insert(name, ("1", "a", "1", at(10), datetime(2062, 1, 1, tzinfo=UTC)))
    site.run()
    site.silver["columns"]["n"] = "integer"
    assert counts(site.run()) == {"unchanged": 1}
    assert site.rows() == [(1, "a", 1)]


def test_declaring_an_adopted_tables_own_column_adopts_it(site, table):
    site.silver.update(target_table=site.create("target", id="bigint", v="text"), adopt=True, columns={"id": "bigint"})
    site.insert(site.silver["target_table"], (1, "theirs"))
    site.insert(table, ("1", "7", at(10), at(10)))
    site.run()
    site.silver["columns"]["v"] = "integer"
    site.fails(DeclarationError, "its v is text")
    assert site.rows() == [(1, "theirs")]
    site.silver["columns"]["v"] = "text"
    assert counts(site.run()) == {"updated": 1}


@pytest.mark.engines("duckdb")
def test_a_collation_hides_no_key_and_no_change(site, table):
    site.change(f"ALTER TABLE {table} ALTER COLUMN id TYPE text COLLATE nocase")
    site.change("CREATE TABLE landed.target AS SELECT 'a' AS id, 'x' AS v")
    site.change("ALTER TABLE landed.target ALTER COLUMN v TYPE text COLLATE nocase")
    site.silver.update(target_table="landed.target", adopt=True, columns={})
    site.insert(table, ("a", "X", at(10), at(10)), ("A", "y", at(10), at(10)))
    assert counts(site.run()) == {"inserted": 1, "updated": 1}
    assert site.rows() == [("A", "y"), ("a", "X")]


def test_a_column_can_be_an_audit_timestamp_and_be_declared(site):
    name = site.create("typed", id="bigint", seen="timestamp", written="timestamp")
    external = {"table": name, "ingest_timestamp": "seen", "update_timestamp": "written"}
    site.declare({"id": "bigint", "seen": "timestamptz"}, bronze={"external": external})
    site.insert(name, (1, at(10), at(11)))
    site.run()
    assert site.rows() == [(1, at(10))]


def test_sql_must_read_the_source(site, table):
    other = site.create("other", id="text", v="text", **AUDIT)
    site.config["bronze"]["other"] = {"external": {"table": other}}
    site.silver["sql"] = f"SELECT * FROM {other}"
    site.fails(DeclarationError, "reads bronze/other, but `source` is t")
    site.silver["sql"] = f"SELECT * FROM {table} UNION ALL SELECT * FROM {other}"
    site.fails(DeclarationError, "also reads bronze/other.*list it in `source`")
