"""Oracle's own traits: LOBs, DDL that commits, work tables that outlive a run, and a lock in a second session."""

import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from unittest import mock

import oracledb
import pyarrow as pa
import pytest
from oracledb.errors import _Error

from incremental_assets.core import types
from incremental_assets.core.errors import (
    AccessDenied,
    DatabaseError,
    DeclarationError,
    LockError,
    TransientError,
    Unreachable,
)
from incremental_assets.core.types import BIGINT, BINARY, LARGE_TEXT, TEXT, TIMESTAMP, Type
from incremental_assets.sql.dialect import Field
from tests.site import counts, intercepted, table_key

pytestmark = pytest.mark.engines("oracle")

ESSAY = "東京'😀" * 2000
NINE = datetime(2026, 10, 1, 9, 0, 0, 765432)
DIE_AFTER_MERGE = """
import os, signal, sys
from incremental_assets import Pipeline
from incremental_assets.engines import Reader

def run(engine, sql, read, original=Reader.run):
    result = original(engine, sql, read)
    if sql.startswith("MERGE"):
        os.kill(os.getpid(), signal.SIGKILL)
    return result

Reader.run = run
Pipeline.from_yaml(sys.argv[1]).run()
"""


@pytest.fixture
def fault(servers, warehouse):
    """Have the server answer the next statements that match a pattern with an ORA error."""
    server = servers("oracle")
    if server.real:
        pytest.skip("only the stand-in fails on demand")
    return server.fail


def work_tables(db):
    return [name for (name,) in db.rows("SELECT table_name FROM user_tables") if name.startswith("IA_")]


def answering(word, rows):
    """Give these rows, in place of the server's, to any statement that holds a word."""
    return intercepted(lambda engine, sql, send: rows if word in sql else send())


def read_in_place(site, **silver):
    source = {"table": "orders", "key": ["id"], "cursor": ["changed"], "overlap": "3650d"}
    site.declare(silver.pop("columns", {}), bronze={"database": source}, **silver)


# Sessions and errors


def test_a_wrong_password_fails_at_once_and_is_not_shown(site, caplog):
    site.config["warehouse"] = site.config["warehouse"] | {"password": "not-this-one"}
    assert "not-this-one" not in str(site.fails(AccessDenied, "(?s)ORA-01017.*GRANT CREATE SESSION"))
    assert "trying again" not in caplog.text


@pytest.mark.parametrize("code", [1031, 1536, 1950])
def test_a_missing_grant_fails_at_once_with_the_remedy(site, fault, code):
    refusal = fault("^CREATE TABLE", code, times=9)
    site.fails(AccessDenied, "GRANT CREATE SESSION, CREATE TABLE TO")
    assert refusal.times == 8


@pytest.mark.parametrize(("statement", "code"), [("^MERGE", 60), ("^MERGE", 3113), ("_STAGED_", 1555)])
def test_a_transient_error_is_retried_and_nothing_applied_twice(site, db, fault, statement, code):
    site.load("id,v", "1,a")
    error = fault(statement, code)
    assert site.load("id,v", "1,b", "2,b") == {"inserted": 1, "updated": 1}
    assert (error.times, site.rows(), work_tables(db)) == (0, [(1, "b"), (2, "b")], [])


@pytest.mark.parametrize(("cause", "kind"), [("01555", TransientError), ("01722", DatabaseError)])
def test_a_parallel_querys_error_is_judged_by_its_cause(db, fault, cause, kind):
    fault("^SELECT", 12801).message = f"error signaled in parallel query server P000\nORA-{cause}: the cause"
    with pytest.raises(DatabaseError) as caught:
        db.now()
    assert caught.type is kind


def test_a_host_that_cannot_be_looked_up_is_tried_again(db, monkeypatch):
    monkeypatch.setattr("oracledb.connect", mock.Mock(side_effect=socket.gaierror(-3, "no answer")))
    with pytest.raises(TransientError, match="no answer"):
        db.another()


@pytest.mark.parametrize(
    ("cause", "kind", "text"),
    [
        ("DPY-3001: Native Network Encryption is only supported in thick mode", DeclarationError, "`thick: true`"),
        ("DPY-2029: a setting that needs another", DatabaseError, "DPY-2029"),
        ("ORA-01017: invalid credential", AccessDenied, "Check the user"),
        ("[Errno 111] Connection refused", Unreachable, "refused"),
    ],
)
def test_a_failed_login_is_judged_by_its_cause(db, monkeypatch, cause, kind, text):
    error = oracledb.OperationalError(_Error(f"DPY-6005: cannot connect to database.\n{cause}"))
    monkeypatch.setattr("oracledb.connect", mock.Mock(side_effect=error))
    with pytest.raises(kind, match=text) as caught:
        db.another()
    assert caught.type is kind


def test_thick_starts_the_client_or_says_what_it_needs(site, monkeypatch):
    absent = oracledb.DatabaseError(_Error("DPI-1047: Cannot locate a 64-bit Oracle Client library"))
    start = mock.Mock(side_effect=[absent, None])
    monkeypatch.setattr("oracledb.init_oracle_client", start)
    site.config["warehouse"] = site.config["warehouse"] | {"thick": True}
    site.fails(DeclarationError, "(?s)DPI-1047.*library path")
    with site.session() as session:
        assert (session.db.count("dual"), start.call_count) == (1, 2)


def test_text_is_not_uploaded_to_a_database_that_would_change_it(site):
    site.deliver("id,v", "1,東京")
    with answering("LANGUAGE", [("AMERICAN_AMERICA.WE8MSWIN1252",)]):
        site.fails(DeclarationError, "WE8MSWIN1252.*AL32UTF8")
    assert counts(site.run()) == {"inserted": 1}


def test_a_session_names_its_table_and_run(db):
    db.label("silver_" + "注文" * 9, "b" * 40)
    found = db.row("SELECT SYS_CONTEXT('USERENV', 'MODULE'), SYS_CONTEXT('USERENV', 'ACTION') FROM dual")
    assert found == ("incremental-assets silver_注文注文注文注", "b" * 32)


def test_wallet_folders_start_at_the_declaration(site, monkeypatch):
    given = {}

    def connect(**settings):
        given.update(settings)
        raise KeyboardInterrupt

    monkeypatch.setattr("oracledb.connect", connect)
    site.config["warehouse"] = site.config["warehouse"] | {"wallet_location": "wallet", "wallet_password": "w"}
    site.fails(AccessDenied, "wallet has no ewallet.pem")
    (site.folder / "wallet").mkdir()
    (site.folder / "wallet" / "ewallet.pem").touch()
    with pytest.raises(KeyboardInterrupt):
        site.run()
    assert (given["wallet_location"], given["wallet_password"]) == (str(site.folder / "wallet"), "w")


def test_tables_can_live_in_other_users_schemas(site, servers):
    if servers("oracle").real:
        pytest.skip("needs three more users")
    site.config["warehouse"] = site.config["warehouse"] | {"schemas_are_users": True}
    site.load("id,v", "1,a")
    site.silver["columns"]["id"] = "integer"
    site.run(mode="rebuild")
    assert site.load("id,v", "1,b") == {"updated": 1}
    assert list(site.pipeline.status()["table_name"]) == ["bronze.t", "silver.t"]


def test_schemas_are_prefixes_unless_they_are_users(site):
    with site.session() as session:
        assert str(session.table(table_key("silver/t"))) == '"SILVER_T"'
    site.config["warehouse"] = site.config["warehouse"] | {"schemas_are_users": True}
    with site.session() as session:
        assert str(session.table(table_key("silver/t"))) == '"SILVER"."T"'


# Locks and leftovers


def test_two_processes_racing_on_an_empty_warehouse_load_each_file_once(site):
    for number in range(3):
        site.deliver("id,v", *(f"{key},{number}" for key in range(20)))
    program = (
        "import sys, oracledb; from incremental_assets import Pipeline\n"
        "pipeline = Pipeline.from_yaml(sys.argv[1]); print(flush=True); input(); pipeline.run()"
    )
    command = [sys.executable, "-c", program, site.path]
    racers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) for _ in range(2)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.write(b"\n")
    for racer in racers:
        racer.communicate()
    assert [racer.returncode for racer in racers] == [0, 0]
    assert site.rows() == [(key, "2") for key in range(20)]
    assert len(site.rows(table="bronze/t")) == 60
    assert site.pipeline.runs()["inserted_rows"].sum() == 20


def test_a_killed_run_leaves_no_lock_and_its_work_tables_are_cleared(site, db):
    site.load("id,v", "1,a")
    site.deliver("id,v", "1,b", "2,b")
    killed = subprocess.run([sys.executable, "-c", DIE_AFTER_MERGE, site.path], check=False)
    assert (killed.returncode, site.state().status, site.rows()) == (-9, "RUNNING", [(1, "a")])
    assert work_tables(db)
    assert counts(site.run()) == {"inserted": 1, "updated": 1}
    assert work_tables(db) == []


@pytest.fixture
def locks(db):
    table = db.dialect.table("incremental", "locks")
    db.ensure(db.dialect.create_table(table, {"table_name": TEXT}))
    return table


def test_a_lock_outlasts_commits_and_ddl(db, locks):
    with closing(db.another()) as other:
        assert db.locks.acquire("a", locks)
        with db.transaction(db.dialect.create_table(db.dialect.table("silver", "a"), {"id": BIGINT})):
            pass
        assert (other.locks.acquire("a", locks), other.locks.acquire("b", locks)) == (False, True)
        db.locks.release("a")
        assert other.locks.acquire("a", locks)


def test_a_run_that_lost_its_lock_commits_nothing(site):
    site.load("id,v", "1,a")
    site.deliver("id,v", "2,b")
    robbed = []

    def hook(engine, sql, send):
        if sql.startswith('INSERT INTO "INCREMENTAL_RUNS"') and not robbed:
            robbed.append(engine.locks.release("bronze_t"))  # as when a DBA kills the idle holder
            site.sql("UPDATE incremental_job_state SET owner = 'the next run' WHERE table_name = 'bronze_t'")
        return send()

    with intercepted(hook):
        site.fails(LockError, "took bronze_t over")
    assert site.rows(table="bronze/t") == [("1", "a")]
    assert counts(site.run()) == {"inserted": 1}


def test_only_the_tables_of_dead_runs_are_cleared(db, locks):
    def leave(table, *, locked=True):
        with closing(db.another()) as session:
            session.label(table, "dead")
            if locked:
                assert session.locks.acquire(table, locks)
            return session.empty_work("rows", {"id": BIGINT}).parts[0]

    leave("a")
    db.execute("CREATE TABLE ia_unlocked_20200101_rows_1 (id NUMBER)")
    others = [leave("b"), leave("a", locked=False)]
    db.clear_leftovers("a")
    assert sorted(work_tables(db)) == sorted(others)


# Open transactions


def test_the_oldest_transaction_is_dated_in_utc_and_our_locks_are_none(db, locks):
    if db.open_transactions().blind:
        pytest.skip("needs SELECT on SYS.GV_$TRANSACTION")
    with closing(db.another()) as writer:
        db.locks.acquire("a", locks)
        assert db.open_transactions().oldest is None
        before = db.now().replace(microsecond=0)
        with writer.transaction():
            writer.execute(db.dialect.insert_row(locks, {"table_name": "b"}))
            assert before - timedelta(seconds=1) <= db.open_transactions().oldest <= db.now()


def test_without_the_grant_a_load_notes_it_for_a_comparison(site, db, fault):
    db.execute("CREATE TABLE orders (id NUMBER(9), changed DATE)")
    read_in_place(site)
    fault("gv[$]transaction", 942)
    site.run()
    assert "GRANT SELECT ON SYS.GV_$TRANSACTION TO APP" in site.state("bronze/t").details


@pytest.mark.parametrize("hours", [9, -11])
def test_a_transaction_is_dated_by_the_hosts_zone_whatever_the_databases(db, locks, fault, hours):
    db.execute(f"INSERT INTO time_at_dbtimezone VALUES ({hours})")
    with closing(db.another()) as writer, writer.transaction():
        writer.execute(db.dialect.insert_row(locks, {"table_name": "b"}))
        found = db.open_transactions()
        assert found.blind is None
        assert timedelta(0) <= db.now() - found.oldest < timedelta(minutes=1)
        fault("gv[$]session", 942)
        assert "GRANT SELECT ON SYS.GV_$SESSION TO APP" in db.open_transactions().blind


def test_sessions_need_no_grant_where_nothing_suggests_two_zones(db, fault):
    fault("gv[$]session", 942)
    assert db.open_transactions().blind is None


def test_a_statement_that_has_not_written_yet_counts_as_open(db, locks, fault):
    with closing(db.another()) as writer, ThreadPoolExecutor(1) as pool:
        slow = pool.submit(writer.execute, f"INSERT INTO {locks} SELECT 'a' FROM pg_sleep(0.5) WHERE random() > 1")
        seen = db.open_transactions().oldest
        while not seen and not slow.done():
            time.sleep(0.01)
            seen = db.open_transactions().oldest
        assert seen


def test_a_materialized_view_is_named(db, fault):
    db.execute("CREATE MATERIALIZED VIEW nightly AS SELECT 1 AS id FROM dual")
    assert db.open_transactions('SELECT 1 FROM "NIGHTLY" s').refreshed == "NIGHTLY"
    assert db.open_transactions("SELECT 1 FROM nightly_orders s").refreshed is None


def test_a_standby_says_that_it_is_blind(db):
    with answering("DATABASE_ROLE", [("PHYSICAL STANDBY", "APP", "+00:00")]):
        assert "standby" in db.open_transactions().blind


# Types


def test_oracles_own_types_are_described(db):
    expected = {
        "NUMBER": types.NUMBER,
        "FLOAT": types.NUMBER,
        "NUMBER(10)": Type("decimal", 10),
        "NUMBER(5,-2)": types.NUMBER,
        "NVARCHAR2(9)": TEXT,
        "NCLOB": LARGE_TEXT,
        "RAW(16)": Type("other", native="RAW(2000)"),
        "BLOB": BINARY,
        "DATE": TIMESTAMP,
        "TIMESTAMP(9)": TIMESTAMP,
        "TIMESTAMP WITH LOCAL TIME ZONE": types.TIMESTAMPTZ,
        "BINARY_FLOAT": Type("other", native="BINARY_FLOAT"),
    }
    definitions = ", ".join(f"c{position} {name}" for position, name in enumerate(expected))
    db.execute(f"CREATE TABLE things ({definitions})")
    fields = dict(zip(expected, db.describe("things").values(), strict=True))
    assert {name: field.type for name, field in fields.items()} == expected
    assert [name for name, field in fields.items() if field.whole_seconds] == ["DATE"]


def test_a_bound_on_a_date_is_a_date_that_admits_the_same_rows(db):
    bound = db.dialect.bound(NINE.replace(tzinfo=UTC), Field('"DAY"', TIMESTAMP, whole_seconds=True))
    assert bound.startswith("TO_DATE(")
    assert db.row(f"SELECT {bound} FROM dual") == (datetime(2026, 10, 1, 9, 0, 1),)


def test_nanoseconds_are_cut_not_rounded(db, servers):
    last = 9 if servers("oracle").real else 1  # the stand-in has no nanoseconds, and rounds the literal
    field = Field(f"TIMESTAMP '2026-10-01 09:00:00.765432{last}'", TIMESTAMP, variant=True)
    assert db.row(f"SELECT {db.dialect.value(field)} FROM dual") == (NINE,)


def test_a_stream_keeps_every_digit_microsecond_and_lob(db):
    columns = {
        "id": (BIGINT, 2**53 + 1),
        "amount": (Type("decimal", 38, 2), Decimal("9" * 36 + ".21")),
        "flag": (types.BOOLEAN, True),
        "day": (types.DATE, date(2026, 10, 1)),
        "at": (TIMESTAMP, NINE),
        "essay": (LARGE_TEXT, ESSAY),
        "photo": (BINARY, bytes(range(256)) * 200),
    }
    schema = {name: column_type for name, (column_type, _) in columns.items()}
    sent = pa.table(
        {name: pa.array([value, None], column_type.arrow()) for name, (column_type, value) in columns.items()}
    )
    table = db.stage("rows", schema, sent.to_batches())
    assert pa.Table.from_batches(db.stream(f"SELECT * FROM {table} ORDER BY 1", schema)) == sent


def test_a_stream_of_lobs_comes_in_small_batches(db):
    table = db.stage("rows", {"v": LARGE_TEXT}, [pa.record_batch([pa.array(["x"] * 450)], names=["v"])])
    assert [len(batch) for batch in db.stream(f"SELECT * FROM {table}", {"v": LARGE_TEXT})] == [200, 200, 50]


def test_a_long_text_can_follow_a_lob(db):
    row = {"essay": ESSAY, "photo": b"\x00", "title": "t" * 1001}
    table = db.stage(
        "rows", {"essay": LARGE_TEXT, "photo": BINARY, "title": TEXT}, pa.Table.from_pylist([row]).to_batches()
    )
    assert db.row(f"SELECT * FROM {table}") == tuple(row.values())


def test_json_is_compared_as_its_text(db, fault):
    db.execute("CREATE TABLE things (a JSON, b JSON)")
    db.execute(
        "INSERT INTO things SELECT JSON '[1]', JSON '[1]' FROM dual UNION ALL SELECT JSON '[1]', JSON '[2]' FROM dual"
    )
    assert db.count(f"things WHERE {db.dialect.differs('a', 'b', Type('other', native='JSON'))}") == 1


def test_a_long_json_value_is_merged_and_sampled(site, db, fault):
    document = f'["{"x" * 5000}"]'
    db.execute("CREATE TABLE orders (id NUMBER(9), doc JSON, changed DATE)")
    db.execute("INSERT INTO orders VALUES (1, JSON '[1]', SYSDATE - 1)")
    read_in_place(site)
    site.run()
    db.execute(f"UPDATE orders SET doc = JSON({db.dialect.literal(document)})")
    (change,) = site.run().sample_changes
    assert (change.before, change.after) == ({"doc": "[1]"}, {"doc": document})


def test_a_column_of_objects_is_declared_by_its_types_name_and_compared_as_json(db):
    described = mock.Mock(type_code=oracledb.DB_TYPE_OBJECT)  # the stand-in has no object types
    described.configure_mock(**{"name": "SHAPE", "type.schema": "MDSYS", "type.name": "SDO_GEOMETRY"})
    field = db._field(described)
    assert db.dialect.definitions({"shape": field.type}) == '"SHAPE" "MDSYS"."SDO_GEOMETRY"'
    assert field.carried_as == LARGE_TEXT
    assert db.dialect.exported(field).startswith("TO_CLOB(JSON_QUERY(")
    assert "DBMS_LOB.COMPARE(TO_CLOB(JSON_QUERY(" in db.dialect.differs("a", "b", field.type)


def test_a_reject_is_closed_by_a_join(site):
    site.declare({"id": "bigint", "n": "integer"})
    site.load("id,n", "1,bad", "2,bad")
    site.deliver("id,n", "1,5")
    assert site.run().open_rejects == 1


@pytest.mark.parametrize(
    ("value", "refusal"),
    [
        ("CASE WHEN 1 IN (SELECT 1 FROM dual UNION ALL SELECT 2 FROM dual) THEN 1 END", "unnest"),
        (f"CAST(TO_CLOB('{'x' * 4000}') || TO_CLOB('x') AS VARCHAR2(4000))", "ORA-22835"),
    ],
    ids=["union", "lob"],
)
def test_the_stand_in_refuses_what_oracle_cannot_do(db, fault, value, refusal):
    with pytest.raises(DatabaseError, match=refusal):
        db.rows(f"SELECT {value} FROM dual")


def test_a_long_literal_fills_a_clob(db):
    table = db.empty_work("rows", {"v": LARGE_TEXT})
    db.execute(db.dialect.insert_row(table, {"v": ESSAY}))
    assert db.rows(f"SELECT * FROM {table}") == [(ESSAY,)]


def test_a_digest_sees_the_last_of_many_columns(db):
    dialect = db.dialect
    digests = [dialect.digest([*["'a'"] * 129, last]) for last in ("'a'", "'b'", dialect.cast("NULL", TEXT))]
    assert len(set(db.row(f"SELECT {', '.join(digests)} FROM dual"))) == 3


@pytest.mark.parametrize("columns", [{}, {"id": "bigint", "essay": "text", "amount": "decimal(9,2)"}])
def test_a_change_at_the_end_of_a_lob_is_an_update(site, db, columns):
    dialect = db.dialect
    db.execute("CREATE TABLE orders (id NUMBER(9), essay CLOB, amount CLOB, photo BLOB, changed DATE)")
    db.execute(f"INSERT INTO orders VALUES (1, {dialect.literal(ESSAY)}, '1.5', HEXTORAW('00FF'), SYSDATE - 1)")
    db.execute("INSERT INTO orders VALUES (2, NULL, NULL, NULL, SYSDATE - 1)")
    db.execute("INSERT INTO orders VALUES (NULL, 'keyless', NULL, NULL, SYSDATE - 1)")
    read_in_place(site, columns=columns, null_values=["n/a"], changes=True)
    assert counts(site.run()) == {"inserted": 2, "rejected": 1}
    assert counts(site.run()) == {}
    db.execute(f"UPDATE orders SET essay = {dialect.literal(ESSAY + '!')} WHERE id = 1")
    assert site.run().updates_per_column == {"essay": 1}
    assert counts(site.run(mode="rebuild")) == {"unchanged": 2, "duplicate": 1, "rejected": 1}
    assert site.rows("id", "essay") == [(1, ESSAY + "!"), (2, None)]


def test_a_clob_in_bronze_can_be_made_plain_text_later(site, db):
    db.execute("CREATE TABLE orders (id NUMBER(9), v CLOB, changed DATE)")
    db.execute("INSERT INTO orders VALUES (1, 'a', SYSDATE - 1)")
    read_in_place(site)
    site.run()
    site.config["bronze"]["t"]["database"]["column_types"] = {"v": "text"}
    assert counts(site.run()) == {}
    db.execute("UPDATE orders SET v = 'b'")
    assert counts(site.run()) == {"updated": 1}


def test_a_clob_is_not_adopted_for_plain_text(site, db):
    db.execute("CREATE TABLE theirs (id NUMBER(19), v CLOB)")
    site.declare(target_table="theirs", adopt=True)
    site.deliver("id,v", "1,a")
    site.fails(DeclarationError, "not touched: its v is a LOB")


def test_a_raw_column_can_be_the_key(site, db):
    db.execute("CREATE TABLE orders (id RAW(16), token RAW(4), changed DATE)")
    db.execute("INSERT INTO orders VALUES (HEXTORAW('00FF'), HEXTORAW('01'), SYSDATE - 1)")
    read_in_place(site)
    assert counts(site.run()) == {"inserted": 1}
    db.execute("UPDATE orders SET token = HEXTORAW('02')")
    assert site.run().updates_per_column == {"token": 1}
    assert site.rows("id", "token") == [(b"\x00\xff", b"\x02")]

    site.config |= {"connections": {"erp": site.config["warehouse"]}, "warehouse": {"type": "duckdb"}}
    site.config["bronze"]["t"]["database"]["connection"] = "erp"
    site.run()
    assert site.rows("id", "token") == [(b"\x00\xff", b"\x02")]


def test_zoned_values_are_kept_in_utc(site, db):
    db.execute("CREATE TABLE orders (id NUMBER(9), changed TIMESTAMP WITH TIME ZONE)")
    db.execute("INSERT INTO orders VALUES (1, TIMESTAMP '2020-10-01 18:00:00.765432 +09:00')")
    read_in_place(site)
    (change,) = site.run().sample_changes
    assert change.after == {"changed": NINE.replace(year=2020, tzinfo=UTC)}


def test_empty_text_is_null(site):
    site.deliver('{"id": 1, "v": null}', suffix=".jsonl")
    site.run()
    site.deliver('{"id": 1, "v": ""}', suffix=".jsonl")
    assert counts(site.run()) == {"unchanged": 1}


# DDL


def test_the_keys_and_the_watermark_are_indexed(site, db):
    db.execute("CREATE TABLE orders (id NUMBER(9), changed DATE)")
    db.execute("INSERT INTO orders VALUES (1, SYSDATE - 1)")
    read_in_place(site)
    site.run()
    found = {name for (name,) in db.rows("SELECT index_name FROM user_indexes")}
    assert found >= {"BRONZE_T__KEY", "BRONZE_T__WATERMARK", "SILVER_T__KEY", "INCREMENTAL_LOADED_FILES__KEY"}


def test_a_key_too_long_for_an_index_is_indexed_by_its_first_columns(site, db):
    site.declare({"shop": "text", "item": "text", "v": "text"}, key=["shop", "item"])
    assert site.load("shop,item,v", "a,x,1", "a,y,2") == {"inserted": 2}
    assert db.count("user_indexes WHERE table_name = 'SILVER_T'") == 1


@pytest.fixture
def replace(db):
    """Replace a table that others may read."""
    table = db.dialect.table("silver", "t")
    schema = {"v": TEXT}
    db.ensure([*db.dialect.create_table(table, schema), f"GRANT SELECT ON {table} TO PUBLIC"])
    db.execute(db.dialect.insert_row(table, {"v": "old"}))
    return lambda value: db.ensure(db.replace_table(table, schema, f"SELECT '{value}' FROM dual"))


def test_a_replaced_table_keeps_its_grants(db, replace):
    replace("new")
    assert db.rows("SELECT grantee, privilege FROM all_tab_privs WHERE table_name = 'SILVER_T'") == [
        ("PUBLIC", "SELECT")
    ]


@pytest.mark.parametrize("step", ["^INSERT", "^GRANT", '^ALTER TABLE "SILVER_T" ', '^ALTER TABLE "SILVER_T__NEW"'])
def test_a_failed_replacement_leaves_the_old_table_and_can_be_repeated(db, replace, fault, step):
    fault(step, 1653)
    with pytest.raises(DatabaseError):
        replace("lost")
    assert db.rows("SELECT v FROM silver_t") == [("old",)]
    replace("new")
    assert db.rows("SELECT v FROM silver_t") == [("new",)]
    assert db.rows("SELECT table_name FROM user_tables") == [("SILVER_T",)]


def test_a_change_token_falls_back_where_there_is_no_scn(db, locks, fault):
    fields = db.describe(locks)
    fault("ORA_ROWSCN", 904)
    assert db.change_token(locks, fields) == "0:None"
    fault("ORA_ROWSCN", 1555)
    with pytest.raises(TransientError):
        db.change_token(locks, fields)


def test_a_statement_that_fails_leaves_no_cursor_to_the_garbage_collector(db):
    cursors = []
    make_cursor = db._cursor

    def noted_cursor():
        cursors.append(make_cursor())
        return cursors[-1]

    with mock.patch.object(db, "_cursor", noted_cursor), pytest.raises(DatabaseError):
        db.rows("SELECT * FROM nothing_here")
    with pytest.raises(oracledb.InterfaceError, match="cursor is not open"):
        cursors[0].fetchall()
