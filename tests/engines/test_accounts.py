"""The fixtures that run the suite on a real account must leave it as they found it."""

from unittest import mock

import pytest

from tests.site import Site

pytestmark = pytest.mark.exhaustive


@pytest.mark.engines("oracle")
def test_an_oracle_user_must_be_empty_and_is_left_empty(warehouse, db, tmp_path, monkeypatch):
    from tests.servers import oracle

    for key in ("dsn", "user", "password"):
        monkeypatch.setenv(f"TEST_ORACLE_{key.upper()}", warehouse[key])
    with oracle.start() as account, account.database() as block:
        assert Site(block, tmp_path).load("id,v", "1,a") == {"inserted": 1}
        assert db.count("silver_t") == 1
    assert db.count("user_tables WHERE dropped = 'NO'") == 0

    db.execute("CREATE TABLE precious (id NUMBER)")
    with pytest.raises(pytest.exit.Exception, match="need an empty user"), oracle.start():
        pass
    assert db.count("precious") == 0


@pytest.mark.engines("snowflake")
def test_a_snowflake_test_drops_only_the_database_that_it_made(engine, monkeypatch):
    from tests.servers import snowflake

    for key, value in {"ACCOUNT": "made-up", "USER": "tester", "ROLE": "testing"}.items():
        monkeypatch.setenv(f"TEST_SNOWFLAKE_{key}", value)
    with (
        mock.patch("dagster_snowflake.SnowflakeResource"),
        snowflake.real_account() as account,
        account.database() as block,
    ):
        assert (block["account"], block["user"], block["role"]) == ("made-up", "tester", "testing")
    created, dropped = (call.args[0] for call in account.cursor.execute.call_args_list)
    assert created.startswith(f"CREATE TRANSIENT DATABASE {block['database']} ")
    assert dropped == f"DROP DATABASE {block['database']}"
