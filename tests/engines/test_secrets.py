"""The secrets in URLs and connection strings are found and hidden, and nothing is hidden where there is none."""

import pytest

from incremental_assets import Files, Postgres
from incremental_assets.core.secrets import secrets_in, without_secrets

# A text, how it is shown, and forms of its secret that an error may quote.
WITH_SECRETS = [
    ("postgresql://me:hunter2@host/db", "postgresql://me:***@host/db", ["hunter2"]),
    ("redis://:hunter2@host", "redis://:***@host", ["hunter2"]),
    ("postgresql://me:me@host/db", "postgresql://me:***@host/db", ["me"]),
    ("postgresql://me:hun%40ter2@host/db", "postgresql://me:***@host/db", ["hun%40ter2", "hun@ter2"]),
    ("mysql://me:one/two@six?ten#red blue@host/db", "mysql://me:***@host/db", ["one", "two", "six", "ten", "blue"]),
    ("ftp://me@example.com:hunter2@host/in", "ftp://me@example.com:***@host/in", ["hunter2"]),
    ("smb://sales/Jo Bloggs:hunter2@host/in", "smb://sales/Jo Bloggs:***@host/in", ["hunter2"]),
    ("simplecache::sftp://me:hunter2@host/in", "simplecache::sftp://me:***@host/in", ["hunter2"]),
    ("https://hunter2@host/in", "https://***@host/in", ["hunter2"]),
    ("az://box/in?sv=1&sig=hunter2", "az://box/in?***", ["sv=1&sig=hunter2", "hunter2"]),
    ("https://host/new orders?code=it's hunter2.", "https://host/new orders?***", ["code=it's hunter2."]),
    ("GET 'https://me:pw@host/a?code=abc&x=1'.", "GET 'https://me:***@host/a?***'.", ["pw", "code=abc&x=1"]),
    ("postgresql://host/db?user=me&password=hunter2", "postgresql://host/db?***", ["hunter2"]),
    ("postgresql://host/db?sslkey=client.key", "postgresql://host/db?***", ["client.key"]),
    ("host=db password=hun;ter2 user=me", "host=db password=*** user=me", ["hun;ter2"]),
    ("host=db password = 'hun ter2' user=me", "host=db password = *** user=me", ["hun ter2", "hun", "ter2"]),
    ("AccountName=shop;AccountKey=hunter2;Port=1", "AccountName=shop;AccountKey=***;Port=1", ["hunter2"]),
    ("me/hunter2@host/service", "me/***@host/service", ["hunter2"]),
]
WITHOUT_SECRETS = [
    "landing/orders",
    "landing/day_key=20261001",
    "s3://bucket/orders/region=eu",
    "gs://bucket cannot be listed: loader@example.com has no access",
    "sftp://loader@host:22/in",
    "abfss://orders-of-the-year@account.dfs.core.windows.net/in",
    "postgresql://user@host/db?sslmode=require",
    "postgresql://incremental_loader@host:5432/db?sslmode=verify-full&sslrootcert=ca.pem",
    "mysql://user@host:3306/db?ssl_mode=required",
    "host=db user=me dbname=shop",
]


@pytest.mark.parametrize(("text", "shown", "secrets"), WITH_SECRETS)
def test_a_secret_is_found_and_hidden(text, shown, secrets):
    assert without_secrets(text) == shown
    assert set(secrets) <= set(secrets_in(text))


@pytest.mark.parametrize("text", WITHOUT_SECRETS)
def test_a_text_without_a_secret_stays_as_it_is(text):
    assert without_secrets(text) == text
    assert list(secrets_in(text)) == []


def test_very_short_pieces_of_a_password_are_given_only_on_request():
    url = "postgresql://me:hunter@2@host/db"
    assert "2" not in secrets_in(url)
    assert "2" in secrets_in(url, shortest_piece=1)


def test_a_connection_hides_its_url_and_every_piece_of_its_password():
    url = "postgresql://me:hunter@2@host/db"
    assert Postgres(url=url).redact(f"{url}: no host named 2@host for me") == "***: no host named ***@host for me"


def test_a_landing_folder_shows_its_url_without_the_secret():
    assert "path='sftp://me:***@host/in?***'" in repr(Files(path="sftp://me:hunter2@host/in?code=4711"))
