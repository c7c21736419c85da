"""Tables without a cursor."""

import pytest

from incremental_assets import ConfirmationNeeded, DatabaseError, DeclarationError
from incremental_assets.core.errors import MissingObject
from incremental_assets.sensing.tick import sense
from tests.databases.replica import sources
from tests.site import intercepted

SERVERS = "postgres", "mysql"
OTHER_WAREHOUSES = [f"postgres>{name}" for name in ("postgres", "snowflake", "oracle")]
IN_THE_WAREHOUSE = [f">{name}" for name in ("postgres", "snowflake", "oracle")]
PAIRS = "id int, a varchar(9), b varchar(9)"


@sources(*SERVERS, slow=["oracle", "snowflake", *OTHER_WAREHOUSES])
def test_one_run_brings_every_change_and_reads_only_its_ranges(replica):
    replica.copy(PAIRS)
    replica.fill(1, 2100, "n, 'a', 'b'")
    assert (replica.sync(), replica.read) == ({"inserted": 2100}, 2100)
    assert (replica.sync(), replica.read) == ({}, 0)
    replica.change("DELETE FROM {t} WHERE id = 1", "UPDATE {t} SET a = 'A' WHERE id = 2")
    replica.add("0, 'new', NULL")
    assert replica.sync(dry_run=True) == replica.sync() == {"inserted": 1, "updated": 1, "deleted": 1}
    assert 2 <= replica.read < 600
    replica.change("UPDATE {t} SET a = 'a' WHERE id = 2")
    assert (replica.sync(), 1 <= replica.read < 200) == ({"updated": 1}, True)
    assert replica.rows()[:3] == [(0, "new", None), (2, "a", "b"), (3, "a", "b")]
    replica.sync(mode="backfill", since="2020-01-01")
    assert (replica.loaded.loaded_rows, replica.read) == (0, 2100)
    assert replica.run(mode="rebuild").affected_rows == 0


@sources(*SERVERS, ">duckdb", slow=["oracle", "snowflake", *IN_THE_WAREHOUSE])
def test_no_edit_adds_up_to_what_was_there(replica):
    replica.copy(PAIRS, "1, 'x', 'y'", "2, 'y', 'x'", "3, NULL, 'z'", "4, 'a,', 'b'", "5, '-', 'p'")
    replica.sync()
    edits = {
        "SET a = CASE a WHEN 'x' THEN 'y' ELSE 'x' END, b = CASE b WHEN 'x' THEN 'y' ELSE 'x' END WHERE id < 3": 2,
        "SET a = 'z', b = NULL WHERE id = 3": 1,
        "SET a = 'a', b = ',b' WHERE id = 4": 1,
        "SET a = NULL WHERE id = 5": 1,
        "SET b = 'p ' WHERE id = 5": 1,
        **({} if replica.engine == "oracle" else {"SET b = '' WHERE id = 3": 1}),
    }
    for edit, rows in edits.items():
        replica.change(f"UPDATE {{t}} {edit}")
        assert replica.sync() == {"updated": rows}, edit


@sources(*SERVERS, "oracle")
def test_a_transaction_is_never_seen_in_part(replica):
    def transfer_after_the_sums(engine, sql, send):
        found = send()
        if engine.name == replica.engine and "GROUP BY r" in sql:
            replica.change("UPDATE {t} SET n = n + CASE id WHEN 1 THEN -50 ELSE 1 END WHERE id <= 51")
        return found

    replica.copy("id int, n int")
    replica.fill(1, 1100, "n, 0")
    replica.sync()
    replica.change("UPDATE {t} SET n = 7 WHERE id = 1")
    with intercepted(transfer_after_the_sums):
        assert replica.sync() == {"updated": 1}
    assert sum(n for (n,) in replica.rows("n")) == 7
    assert replica.sync() == {"updated": 51}


@sources("postgres")
def test_a_table_that_is_being_rewritten_does_not_pass_for_empty(replica):
    replica.copy("id int, n int", "1, 1")
    replica.sync()

    def try_to_rewrite(engine, sql, send):
        if engine.name == "postgres" and "GROUP BY r" in sql:
            with pytest.raises(Exception, match="lock timeout"):
                replica.change("SET lock_timeout = 1", "ALTER TABLE {t} ALTER n TYPE bigint")
        return send()

    with intercepted(try_to_rewrite):
        assert replica.sync() == {}
    replica.change("CREATE MATERIALIZED VIEW v AS SELECT * FROM {t}")  # which cannot be locked
    replica.database["table"] = "v"
    assert replica.sync() == {}


@sources("postgres")
def test_too_many_deletes_stop_the_run_by_silvers_ratio(replica):
    replica.copy("id int", *"1234")
    replica.silver["max_delete_ratio"] = 0.25
    replica.sync()
    replica.change("DELETE FROM {t} WHERE id < 3")
    replica.fails(ConfirmationNeeded, "2 of 4 keys.*`max_delete_ratio`.*confirm")
    assert (len(replica.rows()), replica.sync(confirm=True)) == (4, {"deleted": 2})


@sources("postgres", slow=["postgres>postgres"])
def test_what_bronze_or_its_checksums_lose_is_read_again_and_retention_loses_nothing(replica):
    replica.copy(PAIRS)
    replica.fill(1, 1100, "n, 'a', 'b'")
    replica.config["bronze"]["t"]["retention"] = 0
    replica.sync()
    replica.change("UPDATE {t} SET a = 'c' WHERE id < 9", "DELETE FROM {t} WHERE id = 9")
    replica.sync()
    assert replica.pipeline.purge()["bronze/t"].purged_rows == 9
    assert (replica.reconcile().sample_keys, replica.read) == ({}, 0)

    replica.sql("DELETE FROM {bronze} WHERE id IN (1, 2)")
    replica.change("DELETE FROM {t} WHERE id = 2")
    assert replica.sync() == {"unchanged": 1, "deleted": 1}
    replica.sql("DROP TABLE {bronze}", "__checksums")
    replica.change("DELETE FROM {t} WHERE id = 3")
    assert (replica.sync(), replica.read) == ({"deleted": 1}, 1097)


@sources("postgres")
def test_a_key_that_the_source_repeated_ends_as_the_row_that_is_left(replica):
    replica.copy("id int, n int", "1, 1", "1, 2", "2, 0")
    replica.database["key"] = ["id", "n"]
    replica.config["silver"]["t"]["key"] = ["id", "n"]
    replica.run(select="bronze/t")
    replica.database["key"] = replica.silver["key"] = "id"
    replica.fails(DeclarationError, "several rows for one key")
    replica.run(select="silver/t")
    replica.change(f"DELETE FROM {{t}} WHERE n = {(taken := replica.rows()[0][1])}")
    replica.sync()
    assert (replica.rows()[0], replica.loaded.warnings) == ((1, 3 - taken), ())


@sources("postgres", slow=["mysql", "oracle"])
def test_reconcile_reads_only_what_may_differ(replica):
    replica.copy("id int, n int", cursor="id", overlap=0)
    replica.fill(1, 2100, "n, 0")
    replica.sync()
    assert (replica.reconcile().source_rows, replica.read) == (2100, 2100)
    assert (replica.reconcile().source_rows, replica.read) == (2100, 0)
    replica.add("3000, 0")  # it comes and goes between two comparisons, so the source adds up as before
    replica.sync()
    replica.change("DELETE FROM {t} WHERE id = 3000", "UPDATE {t} SET n = 1 WHERE id = 5")
    replica.add("3001, 0")
    for repair in (False, True):
        found = replica.reconcile(repair=repair)
        assert (found.sample_keys, found.pending_keys) == ({"different": [{"id": 5}], "vanished": [{"id": 3000}]}, 1)
        assert replica.read < 400
    assert replica.sync() == {"inserted": 1, "updated": 1, "deleted": 1}


@sources("oracle")
def test_a_source_that_may_not_hash_lobs_is_read_whole(replica):
    replica.copy("id NUMBER(9), note CLOB", "1, TO_CLOB('a')", "2, TO_CLOB('b')")
    replica.server.fail("DBMS_CRYPTO", 904, times=99)
    replica.sync()
    replica.change("UPDATE {t} SET note = TO_CLOB('c') WHERE id = 1")
    assert (replica.sync(), replica.rows()) == ({"updated": 1}, [(1, "c"), (2, "b")])


@sources("postgres", slow=["mysql", "oracle"])
def test_a_dropped_column_goes_and_a_dropped_table_fails_alone(replica):
    replica.copy(PAIRS, "1, 'a', 'b'", "2, 'a', 'b'")
    replica.change("CREATE TABLE gone (id int)")
    replica.config["replicate"] = {"shop": {"tables": {"gone": {"key": "id"}}}}
    replica.sync()
    replica.change("ALTER TABLE {t} DROP COLUMN b", "UPDATE {t} SET a = 'c' WHERE id = 2", "DROP TABLE gone")
    assert replica.fails(MissingObject, "bronze/gone").errors.keys() == {"bronze/gone"}
    assert replica.rows() == [(1, "a"), (2, "c")]
    del replica.config["replicate"]
    assert (replica.sync(), replica.read, replica.loaded.warnings) == ({}, 0, ())
    replica.silver["columns"] = {"id": "bigint", "b": "text"}
    replica.fails(DeclarationError, "lacks b")


@sources("postgres", "mysql")
def test_a_failed_upload_leaves_the_source_free_for_the_next_table(replica):
    def full(engine, sql, send):
        if "FROM ia_batch" in sql:
            raise DatabaseError("no space left")
        return send()

    replica.copy("id int, n int")
    replica.fill(1, 500, "n, 0")
    replica.sync()
    replica.change("UPDATE {t} SET n = 1")
    with intercepted(full):
        replica.fails(DatabaseError, "no space left")
    assert replica.sync() == {"updated": 500}


@sources(slow=["postgres>snowflake", ">snowflake"])
@pytest.mark.parametrize("cursor", [[], "id"])
def test_a_quiet_poll_lets_snowflake_sleep(replica, cursor):
    replica.copy("id int", "1", "3", cursor=cursor)
    replica.sync()
    assert not sense(replica.pipeline, None).wanted
    replica.add("2")
    assert sense(replica.pipeline, None).wanted
