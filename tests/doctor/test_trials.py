"""Each check that is written for all engines finds its fault. No engine here has these, so its SQL is bent."""

import re
from contextlib import contextmanager
from datetime import timedelta

import pytest

from incremental_assets.cli.doctor import connections, sessions, trial, values
from incremental_assets.engines import Reader
from incremental_assets.engines.postgres.dialect import PostgresDialect
from incremental_assets.engines.postgres.warehouse import AdvisoryLocks
from incremental_assets.state.tables import FORMAT_VERSION

pytestmark = pytest.mark.engines("postgres")


@contextmanager
def bent(pattern, replacement):
    """An engine that takes some SQL to mean something else."""
    run = Reader.run
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Reader, "run", lambda db, sql, read: run(db, re.sub(pattern, replacement, sql), read))
        yield


@pytest.mark.parametrize(
    ("check", "pattern", "replacement", "says"),
    [
        (values.bulk_load, r"AS TIMESTAMP\)", "AS TIMESTAMP(3))", "59.999999 gave 1970-01-01 00:00:00, not"),
        (values.bulk_load, r"AS FLOAT8\)", "AS NUMERIC(400,10))", "double 0.30000000000000004 gave 0.3"),
        (values.doubles, r'("\w+") IS DISTINCT FROM ("\w+")', r"\1::real <> \2::real", "are taken for equal"),
        (values.doubles, r'CAST\(("\w+") AS TEXT\)', r"to_char(\1, '0.9999999999')", "as text is  0.3000000000."),
        (values.casts, r"AS INT8\)", "AS FLOAT8)", "'9007199254740993' as bigint gave 9007199254740992, not"),
        (values.hashes, "'UTF8'", "'GB18030'", r"The hash of the text 'Ko\u010dka"),
    ],
)
def test_a_value_that_comes_out_wrong_is_shown(alone, scratch, check, pattern, replacement, says):
    with bent(pattern, replacement):
        found = alone(check, scratch())
    assert found.startswith("FAIL") and says in found


@pytest.mark.parametrize(
    ("check", "pattern", "replacement", "says"),
    [
        (trial.load, r'^(INSERT INTO \S+_merged" .*)', r"\1 LIMIT 2", "Silver holds"),
        (trial.increment, "WHEN MATCHED THEN UPDATE SET .*? WHEN NOT", "WHEN NOT", "('a', 1, 10)"),
        (trial.history, r'^(SELECT .* FROM \S+__history")$', r"\1 LIMIT 7", "The versions are"),
        (trial.rebuild, r'^(INSERT INTO|MERGE INTO|DELETE FROM) \S+_merged" .*', "SELECT 1", "('A', 1, 0)"),
    ],
    ids=["load", "increment", "history", "rebuild"],
)
def test_a_run_that_gives_wrong_rows_fails(alone, scratch, check, pattern, replacement, says):
    session = scratch()
    for earlier in trial.load, trial.increment:
        if earlier is check:
            break
        assert alone(earlier, session).startswith("PASS")
    with bent(f"(?s){pattern}", replacement):
        found = alone(check, session)
    assert found.startswith("FAIL") and says in found


def test_a_collation_that_takes_two_keys_for_one_fails_the_load(site, alone, scratch):
    site.change("CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    with bent(r'("audit__quick_\d") AS "id"', r'\1 COLLATE caseless AS "id"'):
        found = alone(trial.load, scratch())
    assert found.startswith("FAIL The merge counted 1 rejected, 2 duplicate, 3 inserted, not")


def test_a_lock_that_admits_everyone_fails(alone, scratch):
    with bent("pg_try_advisory_lock", "pg_try_advisory_xact_lock"):  # as good as a session lock is through a pooler
        assert alone(sessions.lock, scratch()).startswith("FAIL Two sessions held one table at once.")


def test_a_lock_that_outlives_its_holder_fails(alone, scratch, monkeypatch):
    monkeypatch.setattr(sessions, "_RELEASE_SECONDS", 0)
    answers = iter([True])
    monkeypatch.setattr(AdvisoryLocks, "acquire", lambda *_: next(answers, False))
    assert alone(sessions.lock, scratch()).startswith("FAIL A table stayed locked")


@pytest.mark.parametrize(
    ("start", "says"),
    [
        ("MIN(a.xact_start) + interval '1 hour'", "FAIL A second session took it for younger than it was"),
        ("MIN(a.xact_start) FILTER (WHERE false)", "FAIL A second session did not see it"),
    ],
)
def test_a_transaction_whose_start_is_not_seen_fails(alone, scratch, start, says):
    with bent(r"MIN\(a.xact_start\)", start):
        assert alone(sessions.open_transaction, scratch()).startswith(says)


def test_the_present_does_not_pass_for_a_transactions_start(alone, scratch, monkeypatch):
    monkeypatch.setattr(sessions, "_SLACK", timedelta(0))
    with bent(r"MIN\(a.xact_start\)", "now()"):
        assert alone(sessions.open_transaction, scratch()).startswith("FAIL A second session took it for younger")


def test_an_older_transaction_leaves_it_unchecked(site, alone, scratch, monkeypatch):
    monkeypatch.setattr(sessions, "_SLACK", timedelta(0))
    with site.other_user() as other, other.db.transaction():
        assert alone(sessions.open_transaction, scratch()).startswith("WARN Not checked: ours was hidden by an older")


@pytest.mark.parametrize(
    ("token", "says"),
    [("0", "FAIL An UPDATE went unnoticed"), ("(random() * 1e15)::int8", "WARN A table that stood still")],
)
def test_a_token_that_does_not_follow_the_rows(alone, scratch, token, says):
    with bent(r"hashint8extended\(xmin::text::int8, 0\)", token):
        assert alone(sessions.polling, scratch()).startswith(says)


def test_a_clock_in_another_zone_warns(alone, monkeypatch):
    monkeypatch.setattr(PostgresDialect, "clock", "(clock_timestamp() AT TIME ZONE 'Asia/Tokyo')")
    assert re.match(r"WARN It is 32,[34]\d\d seconds ahead of", alone(connections.clock))


def test_an_old_server_warns(alone):
    with bent(r"current_setting\('server_version', true\)", "'14.9'"):
        assert alone(connections.login).startswith("WARN PostgreSQL 14.9 is older than 15")


def test_the_state_tells_of_a_failed_run_and_of_its_format(site, alone):
    site.load("id,v", "1,a")
    site.change("UPDATE incremental.format_version SET version = 1")
    assert alone(connections.state).startswith("WARN It is in format 1. The next run migrates it")
    site.change("UPDATE incremental.job_state SET status = 'FAILED' WHERE table_name = 'silver.t'")
    assert alone(connections.state).startswith("WARN The last run of silver/t failed.")
    site.change(f"UPDATE incremental.format_version SET version = {FORMAT_VERSION + 1}")
    assert re.match("FAIL This warehouse is in format .* Upgrade", alone(connections.state))
