"""The output can be pasted into a bug report."""

import pytest
from fsspec import AbstractFileSystem, register_implementation

from incremental_assets.cli.doctor.masking import Mask
from incremental_assets.core.errors import DatabaseError
from tests.site import intercepted

SECRET = "hunter2-Zq81"


@pytest.mark.parametrize(
    "content",
    [
        {"warehouse": {"password": SECRET}},
        {"warehouse": {"wallet_password": {"env": "DOCTOR_VALUE"}}},
        {"warehouse": {"password": {"env": "NOT_SET", "default": SECRET}}},
        {"warehouse": {"private_key": f"-----BEGIN\n{SECRET}\n-----END"}},
        {"warehouse": {"additional_snowflake_connection_args": {"token": SECRET}}},
        {"warehouse": {"url": f"postgresql://me:{SECRET}@host/db"}},
        {"warehouse": {"url": f"postgresql://me:{SECRET.replace('-', '%2D')}@host/db"}},
        {"warehouse": {"url": f"postgresql://me:a/b@{SECRET}@host/db"}},
        {"warehouse": {"url": f"host=db password = '{SECRET}'"}},
        {"warehouse": {"dsn": f"me/{SECRET}@host/db"}},
        {"files": {"path": f"https://host/in?sv=1&sig={SECRET}"}},
        {"files": {"path": f"https://host/api_key={SECRET}/in"}},
        {"files": {"storage_options": {"client_kwargs": {"anything": [SECRET]}}}},
        {"environments": {"prod": {"connections": {"erp": {"password": SECRET}}}}},
    ],
)
def test_a_secret_is_hidden_wherever_it_is_set(content, monkeypatch):
    monkeypatch.setenv("DOCTOR_VALUE", SECRET)
    assert Mask(content)(f"refused x{SECRET}x, or {SECRET.upper()}") == "refused x***x, or ***"


def test_other_variables_show_by_name_and_plain_settings_stay(monkeypatch):
    monkeypatch.setenv("DB_USER", "loader")
    monkeypatch.setenv("PGPASSWORD", SECRET)
    tokens = {"key": "id", "columns": {"password": "text"}, "where": "order_key = 15"}
    mask = Mask({"warehouse": {"user": {"env": "DB_USER"}}, "silver": {"tokens": tokens}})
    assert mask(f"GRANT text TO LOADER, id 15, unloader {SECRET}") == "GRANT text TO $DB_USER, id 15, unloader ***"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://host/db?options=abc", "postgresql://host/db?***"),
        ("sftp://a-name-as-long-as-a-token@host/in", "sftp://***@host/in"),
        ("https://host/api_key=abc", "https://host/api_key=***"),
    ],
)
def test_what_only_may_be_a_secret_is_hidden(url, shown):
    assert Mask(None)(url) == shown


def test_a_url_that_is_not_in_the_file_is_hidden_too():
    assert Mask(None)("GET 'https://me:pw@host/a?sig=abc&x=1'.") == "GET 'https://me:***@host/a?***'."
    assert Mask(None)("GET 'https://host/a?code=abc'.") == "GET 'https://host/a?***'."


@pytest.mark.engines("postgres", "oracle", "snowflake")
def test_a_wrong_password_fails_and_is_not_shown(site, doctor):
    site.config["warehouse"] = site.theirs | {"password": SECRET}
    site.config["warehouse"].pop("private_key_path", None)
    found = doctor(site)
    assert found.having("FAIL") == {"login"}
    assert SECRET not in found.text


@pytest.mark.engines("duckdb")
@pytest.mark.parametrize("arguments", [[], ["--json"]])
@pytest.mark.parametrize("kind", [DatabaseError, RuntimeError])
def test_errors_that_quote_every_setting_show_none(site, command, monkeypatch, arguments, kind):
    class Talkative(AbstractFileSystem):
        def ls(self, path, **_):
            raise OSError(f"{path} with {self.storage_options}")

    def quote(db, sql, send):
        raise kind(f"{db.settings.resolved()} {SECRET}")

    register_implementation("talkative", Talkative, clobber=True)
    monkeypatch.setenv("WAREHOUSE_FILE", "private-place.duckdb")
    site.config["warehouse"] = {"type": "duckdb", "path": {"env": "WAREHOUSE_FILE"}}
    site.declare(files={"path": "talkative://in?token=signed-4711", "storage_options": {"account": SECRET}})
    with intercepted(quote):
        text, code = command(site.path, *arguments)
    assert code == 1
    assert "$WAREHOUSE_FILE" in text
    assert "cannot be listed" in text
    assert [secret for secret in (SECRET, "private-place", "signed-4711") if secret in text] == []


@pytest.mark.parametrize(
    "text",
    [
        f"warehouse: {{type: oracle, password: !{SECRET} }}",
        "bronze: {t: {files: {path: in}}}\nparallel: {env: DOCTOR_VALUE}",
    ],
)
def test_a_file_that_does_not_load_shows_none(tmp_path, command, monkeypatch, text):
    monkeypatch.setenv("DOCTOR_VALUE", SECRET)
    (tmp_path / "pipeline.yaml").write_text(text)
    printed, code = command(tmp_path / "pipeline.yaml")
    assert code == 1
    assert "FAIL  declaration" in printed
    assert SECRET not in printed
