"""`protect` and `erase` on a database's tables, read by checksums, by a cursor and from the log."""

import json

import pytest

from tests.databases.replica import sources
from tests.markers import HASH_KEY, hashed, never_sent, stored, tables_with

WAYS = pytest.mark.parametrize("way", ["checksums", "cursor", "log"])
COLUMNS = "id int PRIMARY KEY, email varchar(40), ssn varchar(40), n int"


def route(name, way, *marks):
    source, _, warehouse = name.partition(">")
    pair = source or None, warehouse or "duckdb"
    return pytest.param(pair, way, marks=[pytest.mark.needs(*filter(None, pair)), *marks], id=f"{name}-{way}")


QUICK = {"postgres": "checksums cursor log", "mysql": "log", ">duckdb": "checksums", ">postgres": "cursor"}
SLOW = {"mysql": "checksums cursor", "oracle": "checksums", ">snowflake": "checksums", ">oracle": "checksums"}
SLOW |= {"postgres>postgres": "log", "postgres>snowflake": "log", "postgres>oracle": "log"}
EVERY_ROUTE = pytest.mark.parametrize(
    ("replica", "way"),
    [
        *(route(name, way) for name, ways in QUICK.items() for way in ways.split()),
        *(route(name, way, pytest.mark.exhaustive) for name, ways in SLOW.items() for way in ways.split()),
    ],
    indirect=["replica"],
)


def copy(replica, way, columns, *rows, **database):
    replica.copy(columns, *rows, **{"checksums": {}, "cursor": {"cursor": "n"}, "log": {"log": True}}[way], **database)
    replica.silver.update(history=True, changes=True, max_delete_ratio=1)


def protect(replica, **entries):
    replica.config["hash_key"] = HASH_KEY
    replica.config["bronze"]["t"]["protect"] = entries


def check_equal(replica):
    found = replica.reconcile()
    assert (found.missing_keys, found.different_keys, found.vanished_keys, found.loaded_rows) == (0, 0, 0, 0)
    assert (replica.sync(), replica.loaded.warnings) == ({}, ())


@EVERY_ROUTE
def test_a_copy_with_a_hashed_key_follows_its_source_and_stays_quiet(replica, way, caplog):
    copy(replica, way, COLUMNS, "1, 'PLANT1', 'PLANTa', 1", "2, 'PLANT2', 'PLANTb', 2", "3, NULL, NULL, 3")
    protect(replica, id="hash", email="hash", ssn="drop")
    with never_sent(caplog, "PLANT"):
        replica.sync()
    replica.change("UPDATE {t} SET email = 'PLANT9', n = 4 WHERE id = 1", "DELETE FROM {t} WHERE id = 2")
    with never_sent(caplog, "PLANT"):
        replica.sync()
        replica.reconcile()
        replica.sync()
        check_equal(replica)
    assert replica.rows("n", "id", "email") == [(3, hashed("3"), None), (4, hashed("1"), hashed("PLANT9"))]
    assert tables_with(replica, "PLANT") == []
    replica.change("UPDATE {t} SET ssn = 'other'")
    replica.reconcile()
    assert replica.read == 0 or way == "log"


@sources("postgres", slow=["mysql"])
def test_the_checksums_that_are_stored_cannot_be_had_without_the_key(replica):
    replica.copy(COLUMNS, *(f"{number}, 'a', 'b', 1" for number in range(5)))
    found = []
    for number, key in enumerate(["one key", "another"]):
        protect(replica, id="hash")
        replica.config |= {
            "hash_key": key,
            "schemas": {each: f"{each}{number}" for each in ("bronze", "silver", "incremental")},
        }
        replica.sync()
        found.append(set(replica.rows("audit__slot", "audit__checksum", table="bronze/t__checksums")))
        assert replica.pipeline.read_hash_key().salt not in str(stored(replica))
    for position in (0, 1):
        assert {row[position] for row in found[0]}.isdisjoint(row[position] for row in found[1])


@sources("postgres", slow=["postgres>postgres"])
@WAYS
def test_typed_values_and_json_are_protected_alike_from_a_copy_and_from_changes(replica, way):
    columns = "id int PRIMARY KEY, n int, born date, pay numeric(8,2), seen timestamptz, u uuid, raw bytea, doc jsonb"
    uuid = "00000000-0000-0000-0000-00000000000a"
    values = f"""1.50, '2026-01-31 10:00+09', '{uuid}', '\\x0aff', '{{"email": "PLANT", "x": 1.10}}'"""
    copy(replica, way, columns, f"1, 1, '1990-01-31', {values}")
    protect(replica, **dict.fromkeys(["born", "pay", "seen", "u", "raw", "doc.email"], "hash"))
    replica.sync()
    replica.add(f"2, 2, 'infinity', {values}")
    replica.sync()
    check_equal(replica)
    others = tuple(map(hashed, ["1.5", "2026-01-31 01:00:00", uuid, "0aff"]))
    expected = [(1, hashed("1990-01-31"), *others), (2, hashed("infinity"), *others)]
    assert replica.rows("id", "born", "pay", "seen", "u", "raw") == expected
    assert [json.loads(doc) for (doc,) in replica.rows("doc")] == [{"email": hashed("PLANT"), "x": 1.1}] * 2


@sources("postgres")
@WAYS
def test_a_renamed_column_is_held_and_a_dropped_one_is_not(replica, way):
    copy(replica, way, COLUMNS, "1, 'PLANT1', 'PLANTa', 1")
    protect(replica, email="hash", ssn="drop")
    replica.sync()
    replica.change("ALTER TABLE t DROP email")
    replica.sync()
    replica.change("ALTER TABLE t RENAME ssn TO tax_id", "UPDATE t SET n = 2")
    replica.fails(Exception, "lacks it, and brings tax_id")
    assert tables_with(replica, "PLANT") == []


@EVERY_ROUTE
def test_protecting_a_stored_key_rewrites_it_as_later_rows_have_it(replica, way):
    copy(replica, way, COLUMNS, "770001, 'PLANT1', 'PLANTa', 1", "770002, 'PLANT2', 'PLANTb', 2")
    replica.sync()
    replica.change("UPDATE {t} SET n = 3 WHERE id = 770001", "DELETE FROM {t} WHERE id = 770002")
    replica.sync()
    replica.reconcile()
    replica.sync()
    protect(replica, id="hash", email="hash", ssn="drop")
    replica.confirmed("stored already")
    assert replica.loaded.loaded_rows == 0
    assert (tables_with(replica, "PLANT"), tables_with(replica, "(77000"), tables_with(replica, "'77000")) == (
        [],
        [],
        [],
    )
    assert replica.rows("id", "email", "n") == [(hashed("770001"), hashed("PLANT1"), 3)]
    assert replica.rows("n", table="silver/t__history") == [(1,), (2,), (3,)]
    check_equal(replica)


@EVERY_ROUTE
def test_an_erased_row_that_the_source_keeps_is_no_difference(replica, way):
    copy(replica, way, COLUMNS, "1, 'a', 'a', 1", "2, 'PLANT', 'b', 2", "3, 'c', 'c', 3")
    replica.sync()
    # One commit then has a row and a delete, which are both its first.
    replica.change("UPDATE {t} SET ssn = 'x' WHERE id = 2", "DELETE FROM {t} WHERE id = 3")
    replica.reconcile()
    replica.sync()
    replica.pipeline.erase("silver/t", email="PLANT")
    check_equal(replica)
    replica.change("UPDATE {t} SET n = 4 WHERE id = 2", "UPDATE {t} SET n = 5 WHERE id = 1")
    assert replica.sync() == {"updated": 1}
    assert replica.loaded.erased_rows >= 1
    replica.sync(mode="backfill", since="2000-01-01")
    replica.sync(mode="rebuild")
    check_equal(replica)
    assert (replica.rows("id", "n"), tables_with(replica, "PLANT")) == ([(1, 5)], [])


@sources("postgres")
@pytest.mark.parametrize("way", ["checksums", "log"])
def test_a_table_without_a_key_and_a_row_that_bronze_rejected_are_erased_too(replica, way):
    copy(replica, way, "who int, v text, n numeric(4,1)", "1, 'a', 1", "2, 'PLANT', 1", "2, 'PLANT', 'NaN'", key=[])
    replica.change("ALTER TABLE t REPLICA IDENTITY FULL")
    replica.sync()
    assert tables_with(replica, "PLANT")[:2] == ["bronze/t", "bronze/t__rejects"]
    replica.pipeline.erase("silver/t", who=2)
    replica.add("2, 'PLANT', 2", "1, 'a', 1")
    assert replica.sync() == {"inserted": 1}
    check_equal(replica)
    assert (tables_with(replica, "PLANT"), replica.loaded.open_rejects) == ([], 0)
