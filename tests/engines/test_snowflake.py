"""Snowflake's own traits: a lease in place of a lock, stages, and ways to log in."""

import base64
import time
from contextlib import closing
from datetime import datetime
from decimal import Decimal
from unittest import mock

import pyarrow as pa
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from snowflake.connector import errors as driver

from incremental_assets.core import errors
from incremental_assets.core.types import BIGINT, TEXT, TIMESTAMP
from incremental_assets.engines.snowflake import fences
from incremental_assets.engines.snowflake import warehouse as snowflake
from incremental_assets.engines.snowflake.login import connect_arguments
from incremental_assets.sensing.tick import sense
from incremental_assets.sql import casts
from tests.servers.snowflake import REAL
from tests.site import counts, intercepted, table_key

pytestmark = pytest.mark.engines("snowflake")
standin_only = pytest.mark.skipif(REAL, reason="logs in with made-up credentials")

EXPIRE = "UPDATE incremental.job_state SET lease_until = TIMESTAMP '2000-01-01 00:00:00'"


def once_before(start, action):
    """Run `action` just before the first statement that starts so."""
    pending = [action]

    def hook(engine, sql, send):
        if pending and sql.startswith(start):
            pending.pop()()
        return send()

    return intercepted(hook)


def parameter(db, name):
    return db.row(f"SHOW PARAMETERS LIKE '{name}'")[1]


# The lease


@pytest.mark.parametrize(
    "stalls_at",
    [
        'MERGE INTO "SILVER"',
        # Here it holds Silver's lock, until Snowflake ends its idle transaction.
        pytest.param('INSERT INTO "INCREMENTAL"', marks=pytest.mark.skipif(REAL, reason="takes five minutes")),
    ],
)
def test_a_merge_that_lost_its_lease_commits_nothing(site, stalls_at):
    site.load("id,v", "1,first")
    site.deliver("id,v", "1,second", "2,second")
    site.run(select="bronze/t")

    def take_over():
        site.sql(EXPIRE)
        assert site.load("id,v", "1,third") == {"inserted": 1, "updated": 1, "duplicate": 1}

    with once_before(stalls_at, take_over):
        site.fails(errors.IncrementalError, "took silver.t over|aborted", select="silver/t")
    assert site.rows() == [(1, "third"), (2, "second")]
    assert (site.state().status, site.state().row_count) == ("IDLE", 2)
    assert counts(site.run()) == {}


def test_a_load_that_lost_its_lease_loads_no_file_twice(site):
    site.load("id,v", "1,a")
    site.deliver("id,v", "2,b")

    def take_over():
        site.sql(EXPIRE)
        site.run()

    with once_before('INSERT INTO "INCREMENTAL"."RUNS"', take_over):
        site.fails(errors.LockError, "took bronze.t over")
    assert site.rows(table="bronze/t") == [("1", "a"), ("2", "b")]


def test_a_rebuild_that_lost_its_lease_does_not_replace_the_table(site):
    site.declare({"id": "bigint", "v": "text", "w": "text"})
    site.load("id,v,w", "1,old,x")
    site.declare()

    def take_over():
        site.sql(EXPIRE)
        site.load("id,v,w", "1,new,x", mode="rebuild")

    with once_before('SELECT COALESCE(SUM(CASE WHEN "AUDIT__WRITE"', take_over):  # its decisions are made
        site.fails(errors.LockError, "took silver.t over", select="silver/t", mode="rebuild")
    assert site.rows() == [(1, "new")]


def test_a_live_holder_keeps_its_table_and_renews_its_lease(site):
    site.load("id,v", "1,a")
    site.deliver("id,v", "1,b")
    site.config["warehouse"]["lease"] = "1s"

    def watch():
        site.sql(EXPIRE)
        for _ in range(600):
            if site.state().lease_until.year > 2000:
                return
            time.sleep(0.05)
        pytest.fail("the lease was not renewed")

    with once_before('MERGE INTO "SILVER"', watch):  # inside the transaction
        assert counts(site.run()) == {"updated": 1}
    assert site.state().lease_until is None


def test_state_rows_that_were_seeded_twice_do_no_harm(site):
    site.load("id,v", "1,a")
    with site.session() as session:
        for key in ("bronze/t", "silver/t"):
            session.store.seed(session.table(table_key(key)))
    site.deliver("id,v", "2,b")
    site.config["lock_timeout"] = 0

    def compete():
        with site.session() as session:
            session.store.seed(session.table(table_key("silver/t")))  # free, while the others are claimed
        site.fails(errors.LockError, "is held by", select="silver/t")

    with once_before('MERGE INTO "SILVER"', compete):
        assert counts(site.run()) == {"inserted": 1}
    assert counts(site.run()) == {}
    assert list(site.pipeline.status().row_count) == [2, 2]


def test_a_run_that_read_an_old_state_starts_again(site, caplog):
    site.load("id,v", "1,a")
    site.deliver("id,v", "2,b")
    unseen = "UPDATE incremental.job_state SET revision = revision + 1"  # as if committed before the state was read
    with once_before("BEGIN", lambda: site.sql(unseen)):
        assert counts(site.run()) == {"inserted": 1}
    assert "before its last commit could be seen" in caplog.text
    assert site.rows(table="bronze/t") == [("1", "a"), ("2", "b")]


def test_a_purge_locks_the_states_only_after_its_last_delete(site):
    site.declare(history=True)
    site.config["silver"]["u"] = site.silver | {"source": "t"}
    site.load("id,v", "1,a", "1,a", "1,a", "1,a")
    site.config["bronze"]["t"]["retention"] = 0
    sent = []

    def record(engine, sql, send):
        sent.append(sql)
        return send()

    with intercepted(record):
        assert site.pipeline.purge()["bronze/t"].purged_rows > 0
    verbs = [sql.split()[0] for sql in sent[sent.index("BEGIN") : sent.index("COMMIT")]]
    assert [verb for verb in verbs if verb in ("DELETE", "UPDATE")] == ["DELETE"] * 3 + ["UPDATE"] * 3


# Sessions


def test_the_network_timeout_cancels_no_statement(site, monkeypatch):
    timer = mock.Mock()
    monkeypatch.setattr("snowflake.connector.cursor._TrackedQueryCancellationTimer", timer)
    site.config["warehouse"]["network_timeout"] = 5
    with site.session() as session:
        session.db.now()
    assert timer.call_args.args[0] == 7 * 24 * 3600


def test_statements_are_tagged_with_their_table_and_run(site):
    site.deliver("id,v", "1,a")
    tags = []

    def hook(engine, sql, send):
        if sql == "BEGIN":
            tags.append(parameter(engine, "QUERY_TAG"))
        return send()

    with intercepted(hook):
        merged = site.run()
    assert tags == [f"incremental-assets {result.batch_id} {result.table_name}" for result in (site.loaded, merged)]


def test_a_user_may_set_the_lock_timeout_but_not_what_the_sql_depends_on(site):
    arguments = site.config["warehouse"].setdefault("additional_snowflake_connection_args", {})
    theirs = {"lock_timeout": 7, "timezone": "Asia/Tokyo", "quoted_identifiers_ignore_case": True}
    arguments.setdefault("session_parameters", {}).update(theirs)
    with site.session() as session:
        assert [parameter(session.db, name.upper()).lower() for name in theirs] == ["7", "utc", "false"]


def test_a_lock_timeout_is_retried(site, db, caplog):
    site.load("id,v", "1,a")
    arguments = site.config["warehouse"].setdefault("additional_snowflake_connection_args", {})
    arguments.setdefault("session_parameters", {})["lock_timeout"] = 0
    db.begin()
    db.execute("UPDATE silver.t SET v = 'locked'")

    def hook(engine, sql, send):
        try:
            return send()
        except errors.TransientError:
            db.end("ROLLBACK")
            raise

    with intercepted(hook):
        assert site.load("id,v", "1,b") == {"updated": 1}
    assert caplog.text.count("trying again") == 1
    assert site.rows() == [(1, "b")]


def test_creating_our_schemas_leaves_the_meaning_of_bare_names(site):
    site.sql("CREATE TABLE source AS SELECT 1 AS id, TIMESTAMP '2026-01-01 00:00:00' AS changed")
    site.declare({}, bronze={"database": {"table": "source", "key": "id", "cursor": "changed"}})
    assert counts(site.run()) == {"inserted": 1}


def test_a_session_without_a_schema_finds_one_for_its_work_tables(site):
    site.sql("DROP SCHEMA public")
    site.deliver("id,v", "1,a")
    site.fails(errors.DeclarationError, "name it in `schema`", dry_run=True)
    assert counts(site.run()) == {"inserted": 1}
    assert site.load("id,v", "1,b", dry_run=True) == {"updated": 1}


def test_an_open_transaction_of_this_user_is_seen(db):
    db.execute("CREATE TABLE t (id NUMBER)")
    with closing(db.another()) as writer, writer.transaction():
        writer.execute("INSERT INTO t VALUES (1)")
        found = db.open_transactions()
    assert found.oldest <= db.now()
    assert REAL or "`overlap`" in found.blind


def test_a_quiet_poll_reads_no_bronze_rows_and_writes_nothing(site):
    stamps = {"audit__ingest_timestamp": "timestamp", "audit__update_timestamp": "timestamp"}
    table = site.create("orders", id="bigint", v="text", **stamps)
    day = datetime(2026, 1, 1)
    site.declare(bronze={"external": {"table": table}})
    site.insert(table, (1, "a", day, day))
    site.run()
    sent = []

    def record(engine, sql, send):
        sent.append(sql)
        return send()

    with intercepted(record):
        assert not sense(site.pipeline, None).wanted
    assert all(sql.startswith("SELECT") and "SYSDATE" not in sql for sql in sent)  # which no cache could answer
    assert [sql for sql in sent if "ORDERS" in sql] == [
        'SELECT * FROM "LANDED"."ORDERS" d WHERE 1 = 0',
        """SELECT SYSTEM$LAST_CHANGE_COMMIT_TIME('"LANDED"."ORDERS"')""",
    ]
    site.insert(table, (2, "late", day, day))
    assert list(map(str, sense(site.pipeline, None).wanted)) == ["silver/t"]


def test_a_change_token_sees_a_new_column_and_has_a_fallback(db):
    db.execute("CREATE TABLE t (id NUMBER)")
    table = db.dialect.parse_table("t")
    fields = db.describe(table)
    assert db.change_token(table, fields) != db.change_token(table, fields | {"more": fields["id"]})
    with intercepted(lambda engine, sql, send: engine.rows("SELECT no_such()") if "SYSTEM$" in sql else send()):
        assert db.change_token(table, fields) == "0:None"


# Long casts


def test_a_chain_of_fences_is_cut_into_work_tables(db):
    dialect = db.dialect
    stored = []

    def store(select):
        stored.append(select)
        return "t"

    relation, _ = casts.apply(dialect, "t", [], casts={"at": ("v", casts.Cast(TEXT, TIMESTAMP))})
    rest = fences.cut(f"SELECT * FROM {relation} c", store)
    assert [select.count(" FROM ") for select in (*stored, rest)] == [3, 3, 5]
    assert fences.cut(f"SELECT '(' FROM {dialect.fence('SELECT 1')} f", stored.append) == "SELECT '(' FROM (SELECT 1) f"


# Timestamps


def test_nanoseconds_do_not_make_a_row_look_changed(site):
    site.sql("CREATE TABLE source (id NUMBER, changed TIMESTAMP_NTZ(9))")
    site.sql("INSERT INTO source VALUES (1, '2025-01-01 00:00:00.765432100')")
    source = {"table": "source", "key": "id", "cursor": "changed", "start": datetime(2024, 1, 1), "overlap": "9999d"}
    site.declare({}, bronze={"database": source})
    assert counts(site.run()) == {"inserted": 1}
    assert counts(site.run()) == {}
    assert site.rows() == [(1, datetime(2025, 1, 1, 0, 0, 0, 765432))]


def test_a_column_with_offsets_is_read_as_ours_and_written_as_its_own(db):
    dialect = db.dialect
    literal = "CAST('2026-01-01 09:00:00+09:00' AS TIMESTAMP_TZ)"
    # The stand-in reports an offset only in a result that has rows.
    field = db._field(db.run(f"SELECT {literal} AS seen", lambda cursor: cursor.description[0]))
    assert dialect.value(field) == 'CAST("SEEN" AS TIMESTAMP_LTZ(6))'
    assert dialect.assigned("ours", field) == "CAST(ours AS TIMESTAMP_TZ(6))"


@pytest.mark.skipif(REAL, reason="tests the stand-in")
@pytest.mark.parametrize("sql", ["INSERT INTO t (a) SELECT b FROM t", "SELECT a FROM t UNION ALL SELECT b FROM t"])
def test_the_stand_in_refuses_to_mix_kinds_of_timestamp(db, sql):
    db.execute("CREATE TABLE t (a TIMESTAMP_NTZ(6), b TIMESTAMP_LTZ(6))")
    with pytest.raises(errors.DatabaseError, match="does not match"):
        db.execute(sql)


# Other types


@pytest.fixture
def things(site, db):
    """A table in the warehouse with each type that needs more than its bare name, and a Bronze that copies it."""
    columns = {
        "id NUMBER": "1",
        "amount DECFLOAT": "CAST('1.25' AS DECFLOAT)",
        "embedding VECTOR(FLOAT, 2)": "CAST([1.5, 2.5] AS VECTOR(FLOAT, 2))",
        "tags ARRAY(VARCHAR)": "CAST(['a'] AS ARRAY(VARCHAR))",
        "labels MAP(VARCHAR, VARCHAR)": "CAST({'K': 'v'} AS MAP(VARCHAR, VARCHAR))",
        'size OBJECT("w" VARCHAR)': """CAST({'w': 'x'} AS OBJECT("w" VARCHAR))""",
        "place GEOGRAPHY": "TO_GEOGRAPHY('SRID=4326;POINT(1 2)')",
    }
    db.execute(f"CREATE TABLE things ({', '.join(columns)})")
    db.execute(f"INSERT INTO things SELECT {', '.join(columns.values())}")
    site.declare({}, bronze={"database": {"table": "things", "key": "id"}})
    return ["[1.5,2.5]", '["a"]', '{"K":"v"}', '{"w":"x"}', "SRID=4326;POINT(1 2)"]


def test_vectors_maps_and_decfloats_are_copied_inside_the_warehouse(site, db, things):
    assert counts(site.run()) == {"inserted": 1}
    site.sql("UPDATE things SET embedding = CAST([1.5, 3.5] AS VECTOR(FLOAT, 2))")
    assert site.run().updates_per_column == {"embedding": 1}
    assert str(db.describe("silver.t")["amount"].type) == "DECFLOAT"
    texts = "TO_JSON(embedding), TO_JSON(tags), TO_JSON(labels), TO_JSON(size), ST_ASEWKT(place)"
    assert db.rows(f"SELECT amount, {texts} FROM silver.t") == [(Decimal("1.25"), "[1.5,3.5]", *things[1:])]


def test_vectors_maps_and_decfloats_are_copied_to_another_system(site, things):
    site.config |= {"connections": {"shop": site.config["warehouse"]}, "warehouse": {"type": "duckdb"}}
    site.config["bronze"]["t"]["database"]["connection"] = "shop"
    site.run()
    assert site.rows() == [(1, Decimal("1.25"), *things)]


# Logging in


@pytest.fixture
def key_file(site):
    """A warehouse that logs in with an encrypted key beside the pipeline's file."""
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"pass-Phrase-1"),
    )
    (site.folder / "key.p8").write_bytes(pem)
    del site.config["warehouse"]["password"]
    site.config["warehouse"] |= {"private_key_path": "key.p8", "private_key_password": "pass-Phrase-1"}
    return site.folder / "key.p8"


@standin_only
@pytest.mark.parametrize("inline", [False, True])
def test_a_key_pair_logs_in(site, key_file, inline):
    if inline:
        site.config["warehouse"] |= {"private_key_path": None, "private_key": key_file.read_text()}
    assert site.load("id,v", "1,a") == {"inserted": 1}


@standin_only
@pytest.mark.parametrize(
    ("settings", "kind", "remedy"),
    [
        ({"private_key_path": None, "password": "wrong-Secret"}, errors.AccessDenied, "Check the user"),
        ({"private_key_password": "wrong-Secret"}, errors.AccessDenied, "Check the private key"),
        ({"private_key_password": None}, errors.AccessDenied, "Check the private key"),
        ({"private_key_path": None, "private_key": "wrong-Secret"}, errors.AccessDenied, "Check the private key"),
        ({"private_key_path": "absent.p8"}, errors.AccessDenied, "absent.p8"),
        ({"password": "wrong-Secret"}, errors.DeclarationError, "set one of"),
        ({"private_key_path": None}, errors.DeclarationError, "set one of"),
        ({"database": "absent"}, errors.AccessDenied, "USAGE"),
    ],
)  # fmt: skip
def test_a_failed_login_names_the_remedy_and_no_secret(site, key_file, caplog, settings, kind, remedy):
    site.config["warehouse"] |= settings
    shown = str(site.fails(kind, remedy)) + caplog.text
    assert "wrong-Secret" not in shown
    assert "pass-Phrase" not in shown
    assert "trying again" not in shown


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (driver.ProgrammingError(errno=625, sqlstate="57014"), errors.TransientError),
        (driver.ProgrammingError(errno=390114, sqlstate="08001"), errors.TransientError),
        (driver.OperationalError(errno=250003), errors.TransientError),
        (driver.ServiceUnavailableError(errno=250001, sqlstate="08001"), errors.TransientError),
        (driver.ProgrammingError(errno=3001, sqlstate="42501"), errors.AccessDenied),
        (driver.ProgrammingError(errno=606, sqlstate="57P03"), errors.AccessDenied),
        (driver.ProgrammingError(errno=904, sqlstate="42000"), errors.DatabaseError),
    ],
)
def test_only_errors_that_may_pass_are_transient(db, error, kind):
    with pytest.raises(errors.DatabaseError) as caught, db.translated():
        raise error
    assert caught.type is kind


# Loading


def test_a_large_upload_is_cut_into_files(db, monkeypatch):
    monkeypatch.setattr(snowflake, "_FILE_BYTES", 1)
    table = db.stage("many", {"id": BIGINT}, [pa.record_batch({"id": [key, -key]}) for key in (1, 2, 3)])
    assert db.count(table) == 6
    assert [sql.split()[0] for sql in db.statements[1:-1]] == ["PUT", "PUT", "PUT", "COPY"]


def test_a_file_that_never_reached_the_stage_is_noticed(db):
    def hook(engine, sql, send):
        return 0 if sql.startswith("PUT") else send()

    with intercepted(hook), pytest.raises(errors.TransientError, match="loaded 0 of the 1 rows"):
        db.stage("lost", {"id": BIGINT}, [pa.record_batch({"id": [1]})])


@standin_only
@pytest.mark.exhaustive  # importing dagster-snowflake takes seconds
@pytest.mark.parametrize("form", ["path", "pem", "base64"])
def test_the_login_is_that_of_dagsters_resource_under_our_own_name(key_file, form):
    from dagster_snowflake import SnowflakeResource

    pem = key_file.read_bytes()
    settings = {"account": "a", "user": "u", "database": "d", "schema": "s", "role": "r", "login_timeout": 3}
    settings |= {"private_key_password": "pass-Phrase-1", "additional_snowflake_connection_args": {"port": 1}}
    settings |= {
        "path": {"private_key_path": str(key_file)},
        "pem": {"private_key": pem.decode()},
        "base64": {"private_key": base64.encodebytes(pem).decode()},
    }[form]
    ours = connect_arguments(settings, key_file.parent)
    theirs = SnowflakeResource(**settings, autocommit=True, timezone="UTC")._connection_args
    del ours["session_parameters"]
    assert ours == theirs | {"application": "incremental_assets"}
