"""The command as a whole: what it prints, how it ends, and that it leaves the warehouse as it was."""

import re
import signal
import socket
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from incremental_assets.cli.doctor import examination
from incremental_assets.cli.doctor.engines import ENGINES
from incremental_assets.cli.doctor.scratch import cleanup, scratch_name
from incremental_assets.core.errors import AccessDenied
from incremental_assets.core.types import BIGINT
from incremental_assets.state.store import Store
from tests.site import intercepted

TRIALS = {"grants", "work tables", "bulk load", "doubles", "casts", "hashes", "load", "increment", "history"}
TRIALS |= {"rebuild", "polling", "lock", "cleanup"}
# The Oracle stand-in calls itself 12.1 and has no profiles, and the Snowflake one is entered by password.
EXPECTED_WARNINGS = {"oracle": {"login", "profile"}, "snowflake": {"authentication"}}


def objects(site):
    """Return every schema and table."""
    with site.session() as session:
        db = session.db
        if db.name == "oracle":
            return sorted(db.rows("SELECT table_name FROM user_tables"))
        tables = db.rows("SELECT table_schema, table_name FROM information_schema.tables")
        schemas = [name for name in ENGINES[db.name].schemas(db) if not name.startswith("pg_")]
        return sorted(schemas), sorted(tables)


@pytest.mark.exhaustive("snowflake", "oracle")
def test_a_new_warehouse_passes_and_stays_empty(site, doctor, engine):
    site.deliver("id,v", "1,a")
    before = objects(site)
    found = doctor(site)
    assert (found.code, found.having("FAIL")) == (0, set())
    assert found.having("WARN") <= EXPECTED_WARNINGS.get(engine, set())
    assert found.having("PASS") >= TRIALS | ({"open transaction"} if engine != "duckdb" else set())
    assert objects(site) == before


@pytest.mark.exhaustive("snowflake", "oracle")
def test_a_warehouse_in_use_is_only_read_outside_the_scratch_objects(site, doctor):
    site.load("id,v", "1,a")
    site.deliver("id,v", "2,b")
    before = (objects(site), site.everything("bronze/t", "silver/t"))
    sent = []

    def record(db, sql, send):
        sent.append(sql)
        return send()

    with intercepted(record):
        found = doctor(site)
    assert found.having("PASS") >= TRIALS
    assert "with 2 tables of this pipeline" in found.says("state")
    writes = [sql for sql in sent if re.match("INSERT|UPDATE|DELETE|MERGE|CREATE|ALTER|DROP|COPY|PUT", sql)]
    targets = [re.split(r"\(| SET | AS | USING ", sql)[0] for sql in writes if not sql.startswith("CREATE SCHEMA IF")]
    assert len(targets) > 50
    assert [target for target in targets if "ia_doctor_" not in target.lower()] == []
    assert (objects(site), site.everything("bronze/t", "silver/t")) == before


@pytest.mark.engines("snowflake")
def test_the_session_that_renews_a_lease_has_the_scratch_state_too(scratch):
    session = scratch()
    with closing(session.db.another()) as other:
        assert Store(other, "incremental").job_state.label == f"{session.name}.{session.name}_job_state"


@pytest.mark.engines("duckdb")
def test_the_text_has_versions_findings_and_a_summary_and_no_file_is_left(site, command, monkeypatch):
    site.config["warehouse"] = {"type": "duckdb", "path": "not/yet/bronze.duckdb"}
    site.declare(files={"path": "landing/staf"})
    (site.folder / "landing/staf").mkdir(parents=True)
    before = sorted(site.path.parent.rglob("*"))
    monkeypatch.chdir(site.folder)
    text, code = command()
    assert code == 0
    assert re.match(r"incremental-assets \d.*, Python 3.*\n.*duckdb \d.*oracledb \d", text)
    assert re.search(r"\nwarehouse\n  PASS  login +DuckDB \d", text)
    assert re.search(r"\nbronze/t\n  WARN  landing folder .*no file to load.\n +Remedy: Check `path`", text)
    assert text.endswith(f"\n{text.count('  PASS  ')} PASS, 1 WARN, 0 FAIL\n")
    assert sorted(site.folder.rglob("*")) == before


@pytest.mark.engines("duckdb")
def test_a_failed_login_stops_only_what_needs_it(site, doctor):
    Path(site.config["warehouse"]["path"]).write_text("not a database")
    site.deliver("id,v", "1,a")
    found = doctor(site)
    assert (found.code, found.report["status"], found.having("FAIL")) == (1, "FAIL", {"login"})
    assert found.having("PASS") == {"pipeline: declaration", "bronze/t: landing folder"}
    assert {found.says(name) for name in TRIALS} == {"WARN Not checked: it needs `login`. See to that first."}


@pytest.mark.engines("duckdb")
def test_a_file_that_a_run_holds_is_not_checked(site, doctor):
    site.config["lock_timeout"] = 0
    with site.session() as run:
        assert run.db
        found = doctor(site)
    assert re.match("WARN Not checked: .*warehouse.duckdb is held by", found.says("login"))
    assert (found.code, found.having("PASS") & TRIALS) == (0, set())


@pytest.mark.engines("duckdb")
def test_an_environment_is_chosen_and_a_wrong_file_is_a_finding(site, doctor, command):
    site.config["environments"] = {"prod": {"warehouse": {"type": "duckdb", "path": {"env": "NO_SUCH_VARIABLE"}}}}
    assert "FAIL The environment variable NO_SUCH_VARIABLE is not set" in (
        doctor(site, "--environment", "prod").says("login")
    )
    found = doctor(site, "--environment", "prd")
    assert (found.code, list(found)) == (1, ["pipeline: declaration"])
    assert "no environment is named 'prd'" in found.says("pipeline: declaration")
    text, code = command(site.folder / "absent.yaml")
    assert code == 1
    assert "FAIL  declaration       Cannot read" in text


@pytest.mark.engines("duckdb")
def test_sql_that_cannot_be_merged_fails(site, doctor):
    site.silver["sql"] = "SELECT DISTINCT * FROM bronze.t LIMIT 5"
    assert re.match(
        "(?s)FAIL .*silver.t: `sql` uses a row limit", doctor(site, trials=False).says("pipeline: declaration")
    )


@pytest.mark.parametrize("signals", [[signal.SIGINT], [signal.SIGTERM], [signal.SIGINT] * 2], ids=["C", "TERM", "C-C"])
@pytest.mark.parametrize("at", ["INSERT INTO .*runs", "DROP (SCHEMA|TABLE .*job_state)"], ids=["run", "cleanup"])
@pytest.mark.exhaustive("duckdb", "snowflake", "oracle")
def test_an_interrupt_leaves_nothing(site, doctor, signals, at):
    before = objects(site)
    pending = list(signals)

    def interrupt(db, sql, send):
        while pending and re.match(at, sql, re.IGNORECASE):
            signal.raise_signal(pending.pop())
        return send()

    with intercepted(interrupt):
        found = doctor(site)
    assert (found.code, found.report["status"], list(found)[-1]) == (130, "INTERRUPTED", "cleanup")
    assert objects(site) == before


@pytest.mark.engines("duckdb")
def test_an_interrupt_that_a_driver_turns_into_an_error_still_stops_it(site, doctor):
    def swallow(db, sql, send):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise AccessDenied("the connection is broken") from None

    with intercepted(swallow):
        found = doctor(site)
    assert (found.code, list(found)) == (130, ["pipeline: declaration"])


@pytest.mark.engines("duckdb")
def test_a_cleanup_that_a_run_keeps_out_fails(site, alone, scratch, monkeypatch):
    monkeypatch.setattr("incremental_assets.cli.doctor.scratch._CLEANUP_PATIENCE", timedelta(0))
    with site.session() as run:
        assert run.db
        assert re.match("FAIL .* is held by .* Drop the tables", alone(cleanup, scratch()))


@pytest.mark.engines("oracle")
def test_a_work_table_that_outlives_a_lost_connection_is_removed(site, alone, scratch):
    session = scratch()
    session.db.work("lost", "SELECT 1 AS n FROM dual")
    session.db.connection.close()
    assert alone(cleanup, session).startswith("PASS Removed 1 scratch object.")
    assert objects(site) == []


@pytest.mark.engines("postgres")
def test_cleanup_takes_a_killed_doctors_objects_but_not_a_running_ones(site, alone, scratch):
    kept = [f"{scratch_name()}_runs", "ia_doctor_notes", "iaxdoctorx20200101_0123abcd_runs"]
    for name in [*kept, "ia_doctor_20200101_0123abcd_runs"]:
        site.change(f"CREATE TABLE {name} (id int)")
    site.change("CREATE SCHEMA ia_doctor_20200101_0123abcd")
    assert alone(cleanup, scratch()).startswith("PASS")
    schemas, tables = objects(site)
    assert (schemas, sorted(name for schema, name in tables if schema == "public")) == (
        ["information_schema", "public"],
        sorted(kept),
    )


@pytest.mark.engines("postgres")
def test_what_cannot_be_removed_is_named(site, alone, scratch):
    site.change("CREATE SCHEMA bronze")
    session = scratch()
    site.change(f"CREATE VIEW holds_it AS SELECT * FROM {session.create('held', {'id': BIGINT})}")
    assert re.match(f"FAIL {session.name}_held: .*cannot drop", alone(cleanup, session))


@pytest.mark.engines("duckdb")
def test_a_server_that_never_answers_fails_only_its_own_checks(site, doctor, monkeypatch):
    monkeypatch.setattr(examination, "LONGEST_CHECK", 1.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://me@127.0.0.1:{silent.getsockname()[1]}/erp"
        site.config["connections"] = {"erp": {"type": "postgres", "url": url}}
        found = doctor(site, trials=False)
    assert found.says("connections.erp: login").startswith("FAIL It did not finish within 1.5 seconds.")
    assert found["bronze/t: landing folder"]["checked"]


@pytest.mark.engines("duckdb")
@pytest.mark.parametrize("error", [AccessDenied("no"), ZeroDivisionError("no")])
def test_any_error_fails_only_its_own_check(site, doctor, error):
    def refuse(db, sql, send):
        if "format_version" in sql:
            raise error
        return send()

    with intercepted(refuse):
        found = doctor(site, trials=False)
    assert (found.having("FAIL"), list(found)[-1]) == ({"state"}, "bronze/t: landing folder")


@pytest.mark.engines("duckdb")
def test_another_hash_key_than_that_of_the_runs_fails(site, doctor):
    site.config["hash_key"] = "the first"
    site.config["bronze"]["t"]["protect"] = {"v": "hash"}
    site.load("id,v", "1,a")
    assert "state" in doctor(site, trials=False).having("PASS")
    site.config["hash_key"] = "another"
    assert doctor(site, trials=False).says("state").startswith("FAIL bronze/t was hashed with another `hash_key`")
