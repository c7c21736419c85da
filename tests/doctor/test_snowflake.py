"""Snowflake's traps, on the stand-in, whose answers to SHOW are those of the fixture `account`."""

import re

import pytest

from incremental_assets.cli.doctor import sessions
from incremental_assets.cli.doctor.engines import snowflake
from incremental_assets.core.errors import DatabaseError
from tests.servers.snowflake import REAL
from tests.site import intercepted

pytestmark = [pytest.mark.engines("snowflake"), pytest.mark.skipif(REAL, reason="needs the stand-in")]


def refusing(text):
    def refuse(db, sql, send):
        if text in sql:
            raise DatabaseError("snowflake: 002140 (42601): SQL compilation error")
        return send()

    return intercepted(refuse)


@pytest.mark.parametrize(
    ("edit", "says"),
    [
        ({}, r"PASS LOADING \(X-Small\) resumes by itself, and suspends after 60 s"),
        ({"auto_suspend": 600}, 'WARN .* after 600 s, and the sensor polls every 300 s.*"LOADING" SET AUTO_SUSPEND'),
        ({"auto_suspend": None}, "WARN LOADING never suspends"),
        ({"auto_resume": "false"}, "FAIL .*SET AUTO_RESUME = TRUE"),
        ({"auto_resume": "false", "state": "STARTED"}, "WARN .*SET AUTO_RESUME = TRUE"),
        ({"is_current": "N"}, "FAIL The session has no virtual warehouse"),
    ],
)
def test_the_virtual_warehouse(alone, account, edit, says):
    account["warehouse"] |= edit
    assert re.match(says, alone(snowflake.compute))


def test_a_short_poll_interval_keeps_it_awake(site, alone):
    site.config["bronze"]["t"]["poll_interval"] = "30s"
    assert alone(snowflake.compute).startswith("WARN LOADING suspends after 60 s, and the sensor polls every 30 s")


def test_what_cannot_be_looked_up_does_not_pass(alone):
    with refusing("SHOW"):
        assert alone(snowflake.compute).startswith("WARN Not checked")
        assert alone(snowflake.collation).startswith("WARN Not checked")


def test_a_collation_fails_where_it_is_set(site, alone, account):
    account["collations"] = {"SCHEMA": "en-ci"}
    assert alone(snowflake.collation).startswith("PASS")
    site.change('CREATE SCHEMA "SILVER"')
    assert alone(snowflake.collation).startswith('FAIL New columns in SCHEMA "SILVER" get the collation en-ci')
    account["collations"] = {"DATABASE": "en-ci"}
    assert re.match("FAIL .* ALTER DATABASE .* SET DEFAULT_DDL_COLLATION = ''", alone(snowflake.collation))


def test_a_password_warns_and_a_token_does_not(site, alone, monkeypatch):
    assert alone(snowflake.authentication).startswith("WARN It seems to log in by password alone")
    site.config["warehouse"]["password"] = token = "eyJraWQiOiIxIn0.made.up"
    monkeypatch.setattr("tests.servers.snowflake_standin.PASSWORD", token)
    assert alone(snowflake.authentication).startswith("PASS")


def test_polling_without_metadata_works_but_warns(alone, scratch):
    session = scratch()
    with refusing("LAST_CHANGE_COMMIT_TIME"):
        assert alone(sessions.polling, session).startswith("PASS")
        assert alone(snowflake.free_polling, session).startswith("WARN SYSTEM$LAST_CHANGE_COMMIT_TIME gave no answer")
