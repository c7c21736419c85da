"""A source that is locked, down or closed to us holds up no other table, and the run says why."""

import logging
import threading
import time
from contextlib import suppress

import pytest

from incremental_assets.core.errors import AccessDenied, TransientError
from incremental_assets.core.options import Options
from incremental_assets.pipeline import postponing
from incremental_assets.pipeline.selection import run_tables
from incremental_assets.state import protocol, session
from tests.databases.replica import sources
from tests.servers.listeners import Line
from tests.site import intercepted

LOCK = {"postgres": ("BEGIN", "LOCK TABLE {}"), "mysql": ("LOCK TABLES {} WRITE",)}
UNLOCK = {"postgres": "ROLLBACK", "mysql": "UNLOCK TABLES"}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(postponing, "PAUSE", 0.05)


def copy_tables(replica, *names, **database):
    """Declare a Bronze and a Silver for each of some new tables, of one row."""
    connection = next(iter(replica.config["connections"]), None)
    replica.config |= {"bronze": {}, "silver": {}}
    for name in names:
        replica.change(f"CREATE TABLE {name} (id int PRIMARY KEY)", f"INSERT INTO {name} VALUES (1)")
        replica.config["bronze"][name] = {
            "database": {"connection": connection, "table": name, "key": "id", **database}
        }
        replica.config["silver"][name] = {"source": name, "key": "id"}


def outcomes(replica):
    with replica.session() as opened:
        for key, outcome in run_tables(opened, list(opened.declaration.tables), Options()):
            yield str(key), outcome


@sources("postgres", "mysql", ">postgres")
@pytest.mark.parametrize("parallel", [1, pytest.param(2, marks=pytest.mark.exhaustive)])
def test_a_locked_table_steps_aside_and_loads_once_it_is_free(replica, caplog, parallel):
    copy_tables(replica, "a", "b")
    replica.config["parallel"] = parallel
    order = []
    with replica.application() as execute:
        execute(*(statement.format("a") for statement in LOCK[replica.engine]))
        for key, outcome in outcomes(replica):
            order.append((key, outcome.row_count))
            while key == "silver/b" and "locked" not in caplog.text:  # in another thread
                time.sleep(0.01)
            if key == "silver/b":
                execute(UNLOCK[replica.engine])
    assert order == [("bronze/b", 1), ("silver/b", 1), ("bronze/a", 1), ("silver/a", 1)]
    assert "bronze/a: another session has locked its source. Waiting for up to 60 s." in caplog.text
    assert "FAILED" not in set(replica.pipeline.runs()["status"])


@sources("postgres", slow=["mysql"])
def test_the_wait_for_a_lock_is_bounded(replica):
    copy_tables(replica, "a", "b")
    replica.config["lock_timeout"] = "10ms"
    with replica.application() as execute:
        execute(*(statement.format("a") for statement in LOCK[replica.engine]))
        failure = replica.fails(TransientError, "(?s)bronze/a: .*has locked a table of the source.*`lock_timeout`")
    assert set(failure.results) == {"bronze/b", "silver/b"}
    assert replica.state("bronze/a").status == "FAILED"


@sources("postgres")
def test_the_tables_of_a_log_wait_together_and_then_go_on_without_the_locked_one(replica, caplog, monkeypatch):
    monkeypatch.setattr(postponing, "LONGEST_WAIT_OF_A_GROUP", 0.01)
    copy_tables(replica, "a", "b", log=True)
    replica.run()
    replica.change("INSERT INTO a VALUES (2); INSERT INTO b VALUES (2)")
    with replica.application() as execute:
        execute("BEGIN", "LOCK TABLE a")
        failure = replica.fails(TransientError, "(?s)^bronze/a: .*has locked")
    assert "another session has locked a table of its log" in caplog.text
    assert failure.results["silver/b"].inserted_rows == 1
    assert replica.pipeline.run()["silver/a"].inserted_rows == 1


@sources("postgres")
def test_a_locked_partition_does_not_hold_up_the_log(replica):
    copy_tables(replica, "a", log=True)
    replica.change(
        "DROP TABLE a; CREATE TABLE a (id int PRIMARY KEY) PARTITION BY RANGE (id)",
        "CREATE TABLE a0 PARTITION OF a FOR VALUES FROM (0) TO (10); INSERT INTO a VALUES (1)",
    )
    replica.run()
    replica.change("INSERT INTO a VALUES (2)")
    with replica.application() as execute:
        execute("BEGIN", "LOCK TABLE a0")
        assert replica.pipeline.run()["silver/a"].inserted_rows == 1


@sources("postgres")
def test_a_slot_waits_for_an_open_transaction_for_longer_than_for_a_lock(replica, caplog):
    copy_tables(replica, "a", log=True)
    with replica.application() as execute:
        execute("BEGIN", "INSERT INTO a VALUES (2)")
        commit = threading.Timer(2, execute, ["COMMIT"])
        commit.start()
        assert replica.pipeline.run()["silver/a"].inserted_rows == 2
        commit.join()
    assert "locked" not in caplog.text


@sources("postgres", slow=["mysql"])
@pytest.mark.parametrize("parallel", [1, 3])
def test_a_connection_that_is_down_fails_its_other_tables_at_once(replica, monkeypatch, parallel):
    monkeypatch.setattr(protocol, "RETRY_DELAYS", (0.3,) * 5)
    monkeypatch.setattr(session, "OUTAGE_SECONDS", 0.2)
    names = [f"t{number}" for number in range(10)]
    copy_tables(replica, *names)
    replica.config["parallel"] = parallel
    replica.config["bronze"]["files"] = {"files": {"path": "landing"}}
    line = Line(replica.server.port)
    with line.opened() as port:
        url = replica.theirs["url"].replace(f":{replica.server.port}/", f":{port}/")
        replica.config["connections"] = {"shop": replica.theirs | {"url": url}}
        line.state = "down"
        failure = replica.fails(TransientError, "and 9 more: shop cannot be reached")
        assert line.calls <= 2 * parallel
        assert list(failure.results) == ["bronze/files"]
        assert list(replica.pipeline.status()["status"]).count("FAILED") == 10
        line.state = "up"
        assert len(replica.pipeline.run()) == 21


@sources("postgres", "mysql")
def test_a_missing_grant_is_mended_by_the_statement_in_its_message(replica):
    copy_tables(replica, "a")
    user = replica.only_select()
    copy_tables(replica, "later")
    if replica.engine == "mysql":
        account = f"{user}@'127.0.0.1'"
        replica.change(f"REVOKE SELECT ON {user}.* FROM {account}", f"GRANT SELECT ON a TO {account}")
    message = str(replica.fails(AccessDenied, "Have its owner run: GRANT SELECT ON"))
    replica.change(message.partition("run: ")[2])
    assert replica.pipeline.run()["silver/later"].inserted_rows == 1


@sources("postgres")
def test_the_heartbeat_names_the_statement_that_the_source_is_running(replica, caplog, monkeypatch):
    monkeypatch.setattr("incremental_assets.state.claim.HEARTBEAT_SECONDS", 0.01)
    caplog.set_level(logging.INFO, "incremental_assets")
    copy_tables(replica, "a")
    slept = []

    def hook(engine, sql, send):
        if engine.name == "postgres" and not slept:
            slept.append(sql)
            engine.rows("SELECT pg_sleep(0.5)")
        return send()

    with intercepted(hook):
        replica.run()
    assert "at shop: SELECT pg_sleep" in caplog.text


@sources("postgres")
@pytest.mark.parametrize("stop", [KeyboardInterrupt, RuntimeError])
def test_a_load_that_stops_midway_reports_the_rows_that_it_committed(replica, stop):
    replica.copy("id int", "1", "2", "3", "4", cursor="id", chunk_rows=2)
    inserts = []

    def hook(engine, sql, send):
        if sql.startswith('INSERT INTO "bronze"."t"'):
            inserts.append(sql)
            if len(inserts) == 2:
                raise stop
        return send()

    found = []
    with intercepted(hook), suppress(KeyboardInterrupt):
        found.extend(outcomes(replica))
    (key, result), (_, error), *_ = found
    assert (key, result.status, result.loaded_rows, result.synced_until) == ("bronze/t", "INCOMPLETE", 2, None)
    assert result.error and isinstance(error, Exception)
    replica.run()
    assert (replica.loaded.loaded_rows, len(replica.rows())) == (2, 4)
