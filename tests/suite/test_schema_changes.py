"""What happens when the source or the declaration changes."""

from datetime import date, datetime
from decimal import Decimal

import pytest

from incremental_assets import ConfirmationNeeded, DatabaseError, RunFailed
from tests.site import counts, intercepted


def test_declaring_a_column_fills_it_without_counting_updates(site):
    site.silver["changes"] = True
    site.load("id,v,n", "1,a,1", "2,b,2")
    site.load("id,v,n", "3,c,3")
    site.sql("DELETE FROM {bronze} WHERE id = '3'")
    changed_at = site.rows("id", "audit__changed_at")
    version = site.state().data_version

    site.silver["columns"]["n"] = "integer"
    result = site.confirmed(r"\(n was added\) cannot be applied to 1 row ")
    assert counts(result) == {"unchanged": 2}
    assert result.data_version != version
    assert site.rows() == [(1, "a", 1), (2, "b", 2), (3, "c", None)]
    assert site.rows("id", "audit__changed_at") == changed_at

    hashes = site.rows("id", "audit__row_hash")
    assert site.load("id,v,n", "1,a,1", "2,b,2", "3,c,") == {"unchanged": 3}
    assert site.rows("id", "audit__row_hash") == hashes
    assert site.load("id,v,n", "1,a,5") == {"updated": 1}
    assert site.rows("id", "n", table="silver/t__changes") == [(1, None), (1, 5), (2, None), (3, None)]


def test_a_new_column_that_rejects_most_rows_does_not_empty_the_table(site):
    site.load("id,v,n", "1,a,x", "2,b,y", "3,c,3")
    site.silver["columns"]["n"] = "integer"
    site.fails(ConfirmationNeeded, "would delete 2 of the 3 rows")
    assert site.rows() == [(1, "a"), (2, "b"), (3, "c")]
    assert counts(site.run(confirm=True)) == {"rejected": 2, "deleted": 2, "unchanged": 1}


@pytest.mark.everywhere
def test_widening_a_type_lets_in_the_rows_that_now_fit(site):
    site.declare({"id": "integer", "n": "decimal(5,2)", "at": "date"}, changes=True, deleted_when={"column": "gone"})
    site.load("id,n,at,gone", "1,1.50,2026-10-01,", "2,1.005,,", "3,,2026-10-01 09:30:00.5,", "4,,,yes")
    site.silver["columns"] = {"id": "bigint", "n": "decimal(12,3)", "at": "timestamp"}
    assert counts(site.run()) == {"unchanged": 2, "inserted": 2}
    assert site.rows() == [
        (1, Decimal("1.5"), datetime(2026, 10, 1)),
        (2, Decimal("1.005"), None),
        (3, None, datetime(2026, 10, 1, 9, 30, 0, 500000)),
    ]
    assert site.rows(table="silver/t__rejects") == []
    assert site.rows("id", "n", "at", table="silver/t__changes") == site.rows()


def test_silver_without_columns_takes_a_new_one(site):
    site.declare({})
    site.load("id,v", "1,a", "2,b")
    assert site.load("id,v,n", "2,b,5").get("updated") == 1
    assert site.rows() == [("1", "a", None), ("2", "b", "5")]


@pytest.mark.everywhere
def test_a_corrected_format_applies_to_the_old_rows(site):
    site.declare({"id": "bigint", "day": {"type": "date", "format": "%m/%d/%Y"}}, history=True)
    site.load("id,day", "1,01/02/2026", "2,13/02/2026", "3,03/03/2026")
    site.silver["columns"]["day"]["format"] = "%d/%m/%Y"
    result = site.run()
    assert (counts(result), result.warnings) == ({"updated": 1, "inserted": 1, "unchanged": 1}, ())
    expected = [(1, date(2026, 2, 1)), (2, date(2026, 2, 13)), (3, date(2026, 3, 3))]
    assert site.rows() == site.rows(table="silver/t__history") == expected
    assert (result.open_rejects, counts(site.run())) == (0, {})


def test_a_rule_applies_to_the_old_rows_when_it_is_added_and_when_it_is_removed(site):
    site.declare({"id": "bigint", "n": "integer"})
    site.load("id,n", "1,1", "2,2", "3,-3")
    site.load("id,n", "1,-1")
    site.silver["rules"] = {"positive": "n > 0"}
    result = site.run()
    assert (site.rows(), result.open_rejects, result.warnings) == ([(1, 1), (2, 2)], 2, ())
    del site.silver["rules"]
    assert site.run().open_rejects == 0
    assert site.rows() == [(1, -1), (2, 2), (3, -3)]


def test_a_rule_that_only_warns_needs_no_row_of_bronze(site):
    site.load("id,v", "1,a")
    site.sql("DELETE FROM {bronze}")
    site.silver["rules"] = {"long": {"check": "LENGTH(v) > 1", "on_fail": "warn"}}
    assert site.run().standing_rule_failures == {"long": 1}


@pytest.mark.parametrize(
    ("edit", "stops"),
    [
        ({"columns": {"id": "bigint", "n": "integer", "v": "text"}}, False),
        ({"null_values": "-"}, False),
        ({"rules": {"small": "n < 2"}}, True),
        ({"order_by": "n"}, True),
        ({"history": True}, True),
    ],
    ids=str,
)
def test_an_edit_after_a_purge_stops_only_if_it_needs_the_older_rows(site, edit, stops):
    site.declare({"id": "bigint", "n": "integer"})
    site.config["bronze"]["t"]["retention"] = 0
    site.load("id,n,v", "1,1,a", "1,2,b", "2,1,c", "3,1,d")
    assert site.loaded.purged_rows == 1
    site.silver.update(edit)
    result = site.confirmed("needs older rows, which Bronze no longer holds") if stops else site.run()
    assert result.warnings == ()


@pytest.mark.parametrize("remedy", ["send again", "dismiss"])
def test_a_rebuild_does_not_fail_on_rejects_that_are_closed(site, remedy):
    site.declare({"id": "bigint", "n": "integer"}, max_reject_ratio=0)
    site.deliver("id,n", "1,1", "2,bad")
    assert site.run().too_many_rejects
    assert site.run(mode="rebuild").too_many_rejects
    if remedy == "dismiss":
        site.run(mode="dismiss_rejects")
    else:
        site.load("id,n", "2,2")
    for dry_run in (True, False):
        rebuilt = site.run(mode="rebuild", dry_run=dry_run)
        assert (rebuilt.rejected_rows, rebuilt.open_rejects, rebuilt.too_many_rejects) == (1, 0, False)


@pytest.mark.parametrize(
    ("change", "rows"),
    [
        ({"key": ["v"]}, [(1, "a", 2), (1, "b", 1), (2, "c", Decimal("1.5"))]),
        ({"order_by": ["n"]}, [(1, "a", 2), (2, "c", Decimal("1.5"))]),
        ({"columns": {"id": "bigint", "v": "text", "n": "integer"}}, [(1, "b", 1)]),
        ({"columns": {"id": "bigint", "v": "text"}}, [(1, "b"), (2, "c")]),
        ({"deleted_when": {"column": "v", "values": "c"}}, [(1, "b", 1)]),
    ],
    ids=["key", "order", "narrower", "removed", "deleted_when"],
)
def test_an_edit_applies_to_the_whole_table_by_itself(site, change, rows):
    site.declare({"id": "bigint", "v": "text", "n": "decimal(9,2)"}, changes=True)
    site.load("id,v,n", "1,a,2", "1,b,1", "2,c,1.5")
    before = site.rows()
    site.silver.update(change)
    foretold = counts(site.run(dry_run=True))
    assert site.rows() == before

    result = site.run()
    assert (counts(result), result.warnings) == (foretold, ())
    assert site.rows() == rows
    assert counts(site.run()) == {}
    keys = site.rows("idempotency_key", table="silver/t__changes")
    assert len(set(keys)) == len(keys)
    assert site.load("id,v,n", "3,d,1") == {"inserted": 1}


@pytest.mark.parametrize("columns", [{"id": "bigint", "v": "text"}, {"id": "bigint", "v": "integer"}], ids=str)
def test_a_failed_rebuild_leaves_the_old_table(site, engine, columns):
    site.load("id,v", "1,a", "2,2")
    site.sql("UPDATE {silver} SET v = 'edited'")
    site.silver["columns"] = columns
    # Where DDL commits, new columns come by a swap just before the transaction, which a retry repeats.
    swapped = columns["v"] != "text" and engine in ("snowflake", "oracle")

    def fail_at_the_end(session, sql, send):
        if sql.startswith("UPDATE") and "revision" in sql.lower():
            raise DatabaseError("no space left")
        return send()

    with intercepted(fail_at_the_end):
        site.fails(DatabaseError, "no space", mode="rebuild", select="silver/t")
    if swapped:
        assert site.rows("id") == [(2,)]
    else:
        assert site.rows() == [(1, "edited"), (2, "edited")]
    site.run(mode="rebuild")
    assert site.rows() == ([(1, "a"), (2, "2")] if columns["v"] == "text" else [(2, 2)])


@pytest.mark.engines("postgres")
def test_grants_survive_a_rebuild(site):
    site.load("id,v", "1,1")
    site.sql("GRANT SELECT ON {silver} TO pg_monitor")
    site.silver["columns"]["v"] = "integer"
    site.run(mode="rebuild")
    with site.session() as session:
        assert session.db.row("SELECT has_table_privilege('pg_monitor', 'silver.t', 'SELECT')") == (True,)


def test_the_feed_keeps_its_digits_when_a_type_narrows(site):
    site.declare({"id": "bigint", "v": "decimal(20,2)"}, changes=True)
    site.load("id,v", "1,1.5")
    site.load("id,v", "1,2")
    site.silver["columns"]["v"] = "integer"
    site.run(mode="rebuild")
    assert site.rows("v", table="silver/t__changes") == [(Decimal("1.5"),), (2,)]


def test_a_row_outlasts_the_purge_of_its_file_from_a_load_of_several(site):
    site.declare({"id": "bigint", "v": "integer"})
    site.deliver("id,v,n", "1,1,1")
    site.load("id,v,n", "1,bad,2", "2,2,2", "3,3,3")
    site.sql("DELETE FROM {bronze} WHERE v = '1'")
    site.silver["columns"]["n"] = "integer"
    site.confirmed("cannot be applied to 1 row ")
    assert site.rows() == [(1, 1, None), (2, 2, 2), (3, 3, 3)]
    site.silver["key"] = ["v"]
    site.fails(ConfirmationNeeded, "no longer holds what 1 row ", mode="rebuild")


@pytest.mark.parametrize(
    ("change", "column"),
    [({"columns": {"id": "text", "v": "text"}}, "audit__former_id"), ({"columns": {"v": "text"}, "key": ["v"]}, "id")],
    ids=["retyped", "removed"],
)
def test_the_feed_says_which_old_keys_a_new_key_deletes(site, change, column):
    site.silver["changes"] = True
    site.load("id,v", "1,a")
    site.silver.update(change)
    site.run(mode="rebuild")
    feed = site.rows("audit__changed_at", "audit__operation", column, table="silver/t__changes")
    assert [row[1:] for row in feed] == [("insert", 1), ("delete", 1), ("insert", None)]


@pytest.mark.engines("duckdb")
def test_a_users_index_outlasts_changes_of_other_columns(site):
    site.declare({"id": "bigint", "n": "integer", "v": "integer"})
    site.load("id,n,v,w", "1,2,3,x")
    site.sql("CREATE UNIQUE INDEX by_n ON {silver} (n)")

    def indexes_after(**columns):
        site.silver["columns"] = {"id": "bigint", **columns}
        site.run()
        with site.session() as session:
            return session.db.rows("SELECT index_name FROM duckdb_indexes() WHERE schema_name = 'silver'")

    assert indexes_after(n="integer", v="integer", w="text") == [("by_n",)]
    assert indexes_after(n="integer", v="bigint", w="text") == [("by_n",)]
    assert indexes_after(n="integer", w="text") == [("by_n",)]
    for columns in ({"n": "bigint", "w": "text"}, {"w": "text"}):
        with pytest.raises(RunFailed, match="Drop your index on this table"):
            indexes_after(**columns)
    assert site.rows() == [(1, 2, "x")]
    assert indexes_after(n="text", w="text") == []


@pytest.mark.engines("duckdb")
def test_a_users_indexes_hold_up_no_protection(site):
    site.load("id,v,ssn", "1,clear,123")
    site.sql("CREATE INDEX by_v ON {silver} (v)")
    site.sql("CREATE INDEX by_v ON {bronze} (v)")
    site.config["hash_key"] = "a key"
    site.config["bronze"]["t"]["protect"] = {"v": "hash", "ssn": "drop"}
    site.confirmed("has stored already")
    assert site.rows("v") == site.rows("v", table="bronze/t") != [("clear",)]
    assert "ssn" not in site.pipeline.read("bronze/t")


@pytest.mark.everywhere
@pytest.mark.exhaustive("postgres", "snowflake", "oracle")
def test_a_hash_column_that_was_dropped_comes_back_for_every_row(site):
    site.load("id,v", "1,a", "2,b")
    before = site.rows("id", "audit__row_hash")
    site.sql("ALTER TABLE {silver} DROP COLUMN audit__row_hash")
    site.load("id,v", "3,c")
    assert site.rows("id", "audit__row_hash")[:2] == before
