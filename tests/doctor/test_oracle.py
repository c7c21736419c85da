"""Oracle's traps, on the stand-in. What it lacks is given to it as a table, or as the error that Oracle documents."""

import re

import pytest

from incremental_assets.cli.doctor import grants, sessions
from incremental_assets.cli.doctor.engines import oracle
from tests.site import intercepted

pytestmark = pytest.mark.engines("oracle")


@pytest.fixture(autouse=True)
def server(servers):
    if servers("oracle").real:
        pytest.skip("needs the stand-in")
    return servers("oracle")


def answering(pattern, *rows):
    return intercepted(lambda db, sql, send: list(rows) if re.search(pattern, sql) else send())


@pytest.mark.parametrize(("name", "says"), [("WE8MSWIN1252", "FAIL .*as WE8MSWIN1252"), ("UTF8", "WARN .*CESU-8")])
def test_a_character_set_that_loses_text(alone, name, says):
    with answering("'LANGUAGE'", (f"AMERICAN_AMERICA.{name}",)):
        assert re.match(says, alone(oracle.character_set))


def test_short_names_fail(alone, server):
    server.fail("n{31}", 972)
    assert re.match("(?s)FAIL .*ORA-00972.*COMPATIBLE", alone(oracle.long_names))


def test_each_optional_grant_is_spelled_out(site, alone, scratch, server):
    server.fail("DBMS_CRYPTO", 1031)
    server.fail(r"gv\$", 942, times=9)
    assert re.match(r"WARN .*GRANT EXECUTE ON SYS.DBMS_CRYPTO TO APP", alone(oracle.lob_hashes))
    assert re.match(r"WARN .*GRANT SELECT ON SYS.GV_\$SESSION TO APP", alone(oracle.running_writes, scratch(), None))
    assert re.match(r"WARN Not checked: .*GV_\$TRANSACTION TO APP", alone(sessions.open_transaction, scratch()))


def test_a_missing_quota_fails_the_grants_and_leaves_no_table(alone, scratch, server):
    server.fail("^INSERT", 1950)
    session = scratch()
    assert re.match("FAIL Cannot keep tables in the user's own schema: .*ORA-01950", alone(grants.grants, session))
    assert session.db.count("user_tables") == 0


def test_a_transactions_start_is_true_in_the_databases_own_zone(site, alone, scratch):
    site.change("INSERT INTO time_at_dbtimezone VALUES (9)")
    assert alone(sessions.open_transaction, scratch()).startswith("PASS")


def test_the_profile(site, alone):
    assert alone(oracle.profile).startswith("WARN Not checked: oracle: ORA-00942")
    site.change("CREATE TABLE user_resource_limits (resource_name VARCHAR2(32), amount VARCHAR2(40))")
    for row in ("'SESSIONS_PER_USER', '3'", "'IDLE_TIME', 'UNLIMITED'"):
        site.change(f"INSERT INTO user_resource_limits VALUES ({row})")
    assert alone(oracle.profile).startswith("PASS")
    site.change("UPDATE user_resource_limits SET amount = '15' WHERE resource_name = 'IDLE_TIME'")
    assert alone(oracle.profile).startswith("WARN IDLE_TIME is 15 minutes.")
    site.config["parallel"] = 2
    assert alone(oracle.profile).startswith("FAIL SESSIONS_PER_USER is 3, and a run takes 4.")


def test_the_types_of_23ai_are_tried_only_there(site, alone, monkeypatch):
    with site.session() as session:
        assert alone(oracle.newer_types, session, None) is None
        monkeypatch.setattr(oracle, "_version", lambda db: "23.4.0.24.5")
        assert re.match("FAIL .*19c lacks a boolean", alone(oracle.newer_types, session, None))
        for row, status in {("true", 1): "PASS", ("true", 0): "FAIL"}.items():
            with answering("JSON_SERIALIZE", row):
                assert alone(oracle.newer_types, session, None).startswith(status)
