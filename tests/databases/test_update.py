"""`init --update`: which tables it adds, to which block, and how it adds a second database."""

from pathlib import Path
from urllib.parse import urlsplit

import pytest

from incremental_assets import Pipeline
from tests.databases.replica import Replica, sources
from tests.test_cli import PIPELINE, cli, loaded, proposed  # noqa: F401

# ruff: noqa: F811

CONNECTIONS = "connections:\n  source: {type: postgres, url: {env: SOURCE_URL}}\n"
TABLES = CONNECTIONS + "replicate:\n  source:\n    tables:\n      a: {key: id}\n"


def create(database, *names, row=1):
    for name in names:
        database.change(f'CREATE TABLE "{name}" (id int PRIMARY KEY)', f'INSERT INTO "{name}" VALUES ({row})')


def write(text):
    PIPELINE.write_bytes(text.encode())


def written():
    return PIPELINE.read_bytes().decode()


def copied(environment=None):
    """The source's table for each Bronze."""
    return {name: table.database.table for name, table in Pipeline.from_yaml(PIPELINE, environment).bronze.items()}


@pytest.fixture
def first(replica, cli, monkeypatch):
    """The database in SOURCE_URL, which has the table `a`."""
    monkeypatch.setenv("SOURCE_URL", replica.theirs["url"])
    create(replica, "a")
    return replica


@pytest.fixture
def second(replica, tmp_path):
    """Another database on the same server. Its `name` is the one that its connection gets."""
    with replica.server.database() as settings:
        database = Replica(settings, {}, tmp_path / "second", replica.server)
        database.url = settings["url"]
        database.name = urlsplit(database.url).path.lstrip("/")[:20]
        yield database


# Which tables


@sources("postgres")
@pytest.mark.parametrize(
    "comment",
    [
        "      # salaries: {key: id, table: 2024_salaries}\n",
        "#      salaries: {table: 'public.\"2024_salaries\"', key: id}  reason: it's private\n",
        "      # salaries:\n      #   key: id\n      #   rules: {r: id > 0}\n      #   table: 2024_salaries\n",
        "      # private:\n      ## 'salaries': {<<: *usual, key: [id],\n      ##   table: 2024_salaries}\n",
        "      # salaries: {key: [], table: 2024_salaries}\n",
    ],
    ids=["braces", "remark", "block", "alias", "no key"],
)
def test_a_commented_line_keeps_out_its_table_and_not_its_name(first, cli, comment):
    create(first, "2024_salaries", "salaries", "rules")
    write(TABLES + comment)
    assert "2024_salaries stays out" in cli("init", "--update")
    assert copied() == {"a": "a", "rules": "rules", "salaries_2": "salaries"}


@sources("postgres")
def test_a_comment_keeps_out_only_a_table_of_its_own_connection(first, second, cli, monkeypatch):
    create(first, "users")
    create(second, "b", "users")
    monkeypatch.setenv("CRM_URL", second.url)
    write(
        CONNECTIONS + "  crm: {type: postgres, url: {env: CRM_URL}}\n"
        "replicate:\n  source:\n    key: id\n    tables:\n      # users:\n      a:\n"
        "  crm:\n    prefix: crm_\n    tables:\n      b: {key: id}\n"
        "  # old:\n  #   tables:\n  #     users: {key: id}\n"
    )
    cli("init", "--update")
    assert copied() == {"a": "a", "crm_b": "b", "crm_users": "users"}


@sources("postgres")
def test_a_table_that_cannot_be_read_is_noted_once_and_added_when_it_can(first, cli, monkeypatch):
    role = first.only_select()
    url = first.config["connections"]["shop"]["url"]
    monkeypatch.setenv("SOURCE_URL", url)
    cli("init", url)
    first.change('CREATE TABLE "Log Book" (id int NOT NULL)')
    assert "log_book: left out" in cli("init", "--update")
    assert "lacks no table" in cli("init", "--update")
    first.change(f'GRANT SELECT ON "Log Book" TO {role}')
    cli("init", "--update")
    assert proposed()["replicate"]["source"]["tables"]["log_book"] == {"key": [], "table": '"Log Book"'}

    write(written().replace("  log_book:", "  # log_book:"))
    assert "Log Book stays out" in cli("init", "--update")


@sources("postgres")
def test_a_query_stands_for_its_table_and_a_shared_cursor_is_taken_back(first, cli):
    create(first, "people", "plain")
    first.change("ALTER TABLE a ADD at timestamptz", "CREATE TABLE stamped (id int PRIMARY KEY, at timestamptz)")
    write(TABLES + "      people: {key: id, cursor: null, query: SELECT id FROM people}\n    cursor: at\n")
    cli("init", "--update")
    assert list(copied()) == ["a", "people", "plain", "stamped"]
    assert "plain: {key: id, cursor: null}" in written() and "stamped: {key: id}\n" in written()


# Which block

ENVIRONMENTS = """\
environments:
  dev:
  prod:
    replicate:
      source:
        tables:
          a: {key: id}
          # b: {key: id}
  test:
    parallel: {env: NOT_SET_HERE}
"""


@sources("postgres")
def test_the_block_that_the_environment_reads_is_edited(first, cli, monkeypatch):
    create(first, "b", "c")
    write(TABLES + ENVIRONMENTS)
    monkeypatch.setenv("INCREMENTAL_ASSETS_ENVIRONMENT", "prod")
    cli("init", "--update")
    assert (list(copied("prod")), list(copied("dev"))) == (["a", "c"], ["a"])
    assert "give --environment prod" in cli("init", "--update", "--environment", "dev")
    assert (list(copied("prod")), list(copied("dev"))) == (["a", "c"], ["a", "b", "c"])


@sources("postgres")
@pytest.mark.parametrize(
    ("before", "added", "after"),
    [
        ("replicate: {source: {tables: {a: {key: id}", ", b: {key: id}, c: {key: id}", " }}}"),
        (
            "replicate:\r\n  source:\r\n    tables: {\r\n       a: {key: id},\t# mine\r\n",
            "       b: {key: id},\r\n       c: {key: id}\r\n",
            "    }\r\n",
        ),
        (
            "x-tables: &tables\n    a: &line {key: id}\n    again: *line\n",
            "    b: {key: id}\n    c: {key: id}\n",
            "x-block: &block {tables: *tables}\nreplicate:\n    source:\n        <<: [*block]\n",
        ),
    ],
    ids=["one line", "braces", "anchors"],
)
def test_lines_go_where_the_tables_are_written(first, cli, before, added, after):
    create(first, "b", "c")
    write(CONNECTIONS + before + after)
    cli("init", "--update")
    assert written() == CONNECTIONS + before + added + after


@sources("postgres")
def test_tables_that_two_blocks_share_gain_only_what_both_databases_have(first, second, cli, monkeypatch):
    create(first, "b")
    create(second, "a")
    monkeypatch.setenv("US_URL", second.url)
    text = (
        CONNECTIONS + "  us: {type: postgres, url: {env: US_URL}}\n"
        "replicate:\n  source:\n    tables: &tables\n      a: {key: id}\n  us: {prefix: us_, tables: *tables}\n"
    )
    write(text)
    with pytest.raises(SystemExit, match=r"(?s)replicate.us shares its `tables`.*by hand:.* b: \{key: id\}"):
        cli("init", "--update")
    assert (written(), list(Path().glob(".*"))) == (text, [])
    create(second, "b")
    cli("init", "--update")
    assert list(copied()) == ["a", "b", "us_a", "us_b"]


# A second database


@sources(slow=["postgres", "mysql"])
def test_a_second_database_gets_a_prefix_and_a_password_of_its_own(first, second, cli, monkeypatch):
    create(second, "a", "b", row=2)
    password = urlsplit(second.url).password
    first_url = first.theirs["url"].replace(f":{password}", "")
    second_url = second.url.replace(f":{password}", "")
    monkeypatch.setenv("PGPASSWORD", password)
    monkeypatch.setenv("MYSQL_PWD", password)
    cli("init", first_url)
    with pytest.raises(SystemExit, match="give --update"):
        cli("init", second_url)

    variable = f"{second.name.upper()}_PASSWORD"
    assert f"Set {variable}" in cli("init", second_url, "--update")
    assert proposed()["connections"][second.name]["password"] == {"env": variable}
    monkeypatch.setenv(variable, password)
    pipeline = loaded()
    rows = {name: pipeline.read(f"silver/{name}")["id"].tolist() for name in pipeline.silver}
    assert rows == {"a": [1], f"{second.name}_a": [2], f"{second.name}_b": [2]}

    create(first, "c")
    create(second, "c")
    cli("init", second.url.replace("127.0.0.1", "localhost"), "--update")
    assert list(copied()) == ["a", *(f"{second.name}_{name}" for name in "abc")]
    assert password not in written()


@sources("postgres")
def test_a_database_is_added_to_a_pipeline_of_files(first, cli, monkeypatch):
    text = "bronze:\r\n    teas:   # mine\r\n        files: {path: teas}"
    write(text)
    url = first.theirs["url"]
    assert "Set SHOP_URL" in cli("init", url, "--update", "--connection", "shop")
    assert written().replace("\r\n", "\n") == (
        "bronze:\n    teas:   # mine\n        files: {path: teas}\n\n"
        "connections:\n    shop:\n        type: postgres\n"
        "        url: {env: SHOP_URL}        # the URL, which holds a secret\n\n"
        "replicate:\n    shop:\n        schema: public\n        tables:\n            a: {key: id}\n"
    )
    assert "\n" not in written().replace("\r\n", "")

    create(first, "b")
    with pytest.raises(SystemExit, match="give --connection shop if it does"):
        cli("init", url, "--update")
    cli("init", url, "--update", "--connection", "shop")
    assert proposed()["replicate"]["shop"]["tables"].keys() == {"a", "b"}


@sources("postgres")
def test_a_known_database_gives_named_tables_and_other_schemas(first, second, cli):
    first.change("CREATE VIEW v AS SELECT id FROM a; CREATE SCHEMA hr; CREATE TABLE hr.a (id int PRIMARY KEY)")
    url = first.theirs["url"]
    write(TABLES)
    cli("init", url, "--update", "--table", "v", "--table", "a", "--key", "v=id")
    cli("init", url, "--update", "--schema", "hr")
    assert copied() == {"a": "a", "v": "v", "hr_a": "hr.a"}
    for arguments, message in [
        ([url, "--prefix", "shop_"], "would rename its tables"),
        ([url, "--prefix", "Shop"], "cannot start a name"),
        ([second.url, "--connection", "source"], "leads to another database"),
        (["orders"], "a database's URL, or nothing else"),
    ]:
        with pytest.raises(SystemExit, match=message):
            cli("init", "--update", *arguments)


@sources("postgres")
def test_an_environment_with_its_own_connections_gets_the_new_one_by_a_variable(first, second, cli, monkeypatch):
    create(second, "b")
    password = urlsplit(second.url).password
    monkeypatch.setenv("CRM_PASSWORD", password)
    url = second.url.replace(f":{password}", "")
    write(TABLES + "environments:\n  prod:\n    connections: {source: {type: postgres, url: {env: PROD_URL}}}\n")
    assert "environments.prod.connections has it too" in cli("init", url, "--update", "--connection", "crm")
    assert proposed()["connections"]["crm"]["url"] == url
    assert proposed()["environments"]["prod"]["connections"]["crm"]["url"] == {"env": "CRM_URL"}
    assert copied("prod") == {"a": "a", "b": "public.b"}


@sources(slow=["oracle"])
def test_an_oracle_url_is_known_by_its_service_and_user(replica, cli, monkeypatch):
    monkeypatch.setenv("ORACLE_PASSWORD", replica.theirs["password"])
    url = "oracle://{user}@{dsn}".format(**replica.theirs)
    replica.change("CREATE TABLE a (id int PRIMARY KEY)")
    cli("init", url)
    replica.change("CREATE TABLE b (id int PRIMARY KEY)")
    cli("init", url, "--update")
    assert (list(proposed()["connections"]), list(copied())) == (["source"], ["a", "b"])


# prefix


@sources(slow=["postgres"])
def test_a_prefix_on_a_block_that_has_run_makes_other_tables(first, cli):
    write(TABLES)
    loaded()
    first.change("INSERT INTO a VALUES (2)")
    write(TABLES + "    prefix: shop_\n")
    assert loaded().read("silver/shop_a")["id"].tolist() == [1, 2]
    assert "silver/shop_a" in cli("status")
    assert "lists or excludes every table" in cli("doctor")
    write(TABLES)
    assert Pipeline.from_yaml(PIPELINE).read("silver/a")["id"].tolist() == [1]
