"""`init` for a schema, and `init --update`."""

from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from incremental_assets import Pipeline
from incremental_assets.cli import main, table_lines
from incremental_assets.cli.catalogue import lacking_tables
from incremental_assets.engines import connect_reader
from tests.databases.replica import sources
from tests.test_cli import PIPELINE, cli, loaded, proposed  # noqa: F401

KEYS = [
    "CREATE TABLE items (line int, order_id int, code int NOT NULL UNIQUE, PRIMARY KEY (order_id, line))",
    "INSERT INTO items VALUES (1, 1, 1)",
    "INSERT INTO items VALUES (1, 2, 2)",
    "CREATE TABLE coded (nullable int UNIQUE, a int NOT NULL, b int NOT NULL, UNIQUE (b, a))",
    "CREATE TABLE filled (code int UNIQUE)",
    "CREATE TABLE holed (code int UNIQUE)",
    "INSERT INTO holed VALUES (NULL)",
]


@pytest.fixture
def init(replica, cli, monkeypatch):  # noqa: F811
    """Runs `init` on the source, and gives what it said and the lines that it wrote."""
    url = replica.theirs.get("url") or "oracle://{user}:{password}@{dsn}".format(**replica.theirs)
    monkeypatch.setenv("SOURCE_URL", url)
    monkeypatch.setenv("ORACLE_PASSWORD", replica.theirs.get("password", ""))

    def run(*arguments):
        said = cli("init", *arguments) if "--update" in arguments else cli("init", url, *arguments)
        return said, proposed()["replicate"]["source"]["tables"]

    return run


@sources("postgres", "mysql", "oracle")
def test_keys_come_from_the_catalogue(replica, init):
    replica.change(*KEYS)
    said, tables = init()
    keys = {name: line["key"] for name, line in tables.items()}
    assert keys == {"coded": ["b", "a"], "filled": "code", "holed": [], "items": ["order_id", "line"]}
    assert "4 of 4 tables" in said and "it has no key" in said
    assert Pipeline.from_yaml(PIPELINE).run(select=["bronze/items", "silver/items"])["silver/items"].row_count == 2


@sources(slow=["mysql"])
def test_an_invisible_key_is_found_and_a_versioned_tables_has_no_row_end(replica, init):
    versioned = "v int, s timestamp(6) AS ROW START {0}, e timestamp(6) AS ROW END {0}, PERIOD FOR SYSTEM_TIME (s, e)"
    definitions = {
        "hidden": "(id int INVISIBLE AUTO_INCREMENT PRIMARY KEY, v int NOT NULL UNIQUE)",
        "implicit": "(id int PRIMARY KEY DEFAULT 1, v int) WITH SYSTEM VERSIONING",
        "shown": f"(id int PRIMARY KEY DEFAULT 1, {versioned.format('')}) WITH SYSTEM VERSIONING",
        "unshown": f"(id int PRIMARY KEY DEFAULT 1, {versioned.format('INVISIBLE')}) WITH SYSTEM VERSIONING",
    }
    for name, definition in definitions.items():
        replica.change(f"CREATE TABLE {name} {definition}", f"INSERT INTO {name} (v) VALUES (1)")
        replica.change(f"UPDATE {name} SET v = 2")
    assert init()[1] == {name: {"key": "id"} for name in definitions}
    pipeline = loaded()
    for name in definitions:
        assert pipeline.read(f"silver/{name}")[["id", "v"]].to_numpy().tolist() == [[1, 2]]


@sources("postgres")
def test_an_index_that_covers_only_some_rows_is_no_key_and_a_hidden_table_is_named(replica, init, monkeypatch):
    role = replica.theirs["url"].rpartition("/")[2]
    replica.change(
        "CREATE TABLE partial (a int NOT NULL, b text NOT NULL); CREATE UNIQUE INDEX ON partial (a) WHERE a > 0",
        "CREATE UNIQUE INDEX ON partial (a, lower(b))",
        "CREATE TABLE wide (a int NOT NULL, third numeric, half numeric)",
        "CREATE UNIQUE INDEX ON wide (a) INCLUDE (half)",
        "INSERT INTO wide VALUES (1, 1 / 3.0, 0.5)",
        f"CREATE ROLE {role} LOGIN PASSWORD 'least'; GRANT SELECT ON partial, wide TO {role}",
        "CREATE TABLE hidden (id int PRIMARY KEY)",
    )
    url = replica.server.url(role, role, "least")
    monkeypatch.setenv("SOURCE_URL", url)
    main(["init", url])
    assert proposed()["replicate"]["source"]["tables"] == {"partial": {"key": []}, "wide": {"key": "a"}}
    assert "permission denied for table hidden" in PIPELINE.read_text()
    assert loaded().read("silver/wide")["third"].tolist() == [Decimal("0." + "3" * 20)]


@sources("postgres")
def test_several_tables_are_named_and_large_ones_get_a_cursor(replica, init, monkeypatch):
    monkeypatch.setattr(table_lines, "LARGE", 1)
    replica.change(
        'CREATE SCHEMA "Sales"; CREATE TABLE "Sales".t (id int PRIMARY KEY); CREATE TABLE other (id int PRIMARY KEY)',
        "CREATE TABLE t (code text PRIMARY KEY); INSERT INTO t VALUES ('a'), ('b')",
        'INSERT INTO "Sales".t VALUES (1), (2)',
    )
    _, tables = init("--table", "t", "--table", '"Sales".t')
    second = {"key": "id", "cursor": "id", "table": '"Sales".t'}
    assert tables == {"t": {"key": "code"}, "t_2": second}
    reconcile = Pipeline.from_yaml(PIPELINE).bronze["t_2"].database.reconcile
    assert reconcile.schedule and reconcile.repair and reconcile.deletes  # though the file says nothing of it
    assert loaded().read("silver/t_2")["id"].tolist() == [1, 2]


@sources("postgres")
def test_the_name_of_an_unreadable_table_stays_in_its_comment(replica, init, monkeypatch, capsys):
    role = replica.theirs["url"].rpartition("/")[2]
    replica.change(
        'CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE "b\rparallel: 7 #" (id int PRIMARY KEY)',
        f"CREATE ROLE {role} LOGIN PASSWORD 'least'; GRANT SELECT ON a TO {role}",
    )
    url = replica.server.url(role, role, "least")
    monkeypatch.setenv("SOURCE_URL", url)
    main(["init", url])
    assert r"permission denied for table b\rparallel: 7 #" in PIPELINE.read_text()
    assert "\r" not in capsys.readouterr().out + PIPELINE.read_bytes().decode()
    assert proposed().keys() == {"warehouse", "connections", "replicate"}
    assert Pipeline.from_yaml(PIPELINE).parallel == 1


@sources("postgres")
def test_a_named_table_whose_key_is_not_evident_is_asked_about(replica, init):
    replica.change("CREATE TABLE sales (customer text, total int); INSERT INTO sales VALUES ('Ann', 1), ('Bob', 1)")
    with pytest.raises(SystemExit, match=r"(?s)--key sales=customer.*--key sales=none"):
        init("--table", "sales")
    assert init("--table", "sales", "--key", "sales=customer")[1] == {"sales": {"key": "customer"}}


EDITED = """\
connections:
    source: {type: postgres, url: {env: SOURCE_URL}}   # mine
replicate:
    source:
        tables:
            # paused: {key: id}
            # waiting: {key: []}  # it has no primary key
            renamed:
                table: a
                description: |
                    Two lines,

                    and a gap.
# a stray comment
                key: id
NEW
        exclude: tmp_*
bronze:
    b: {database: {connection: source, table: public.by_hand, key: id}}
"""


@sources("postgres")
@pytest.mark.parametrize("ending", ["\n", pytest.param("\r\n", marks=pytest.mark.exhaustive)])
def test_update_adds_new_tables_and_keeps_every_edit(replica, init, ending):
    names = "a", "b", "by_hand", "tmp_1", "waiting", "paused"
    replica.change(*(f"CREATE TABLE {name} (id int PRIMARY KEY)" for name in names), "CREATE TABLE log (line text)")
    text = EDITED.replace("\n", ending)
    PIPELINE.write_bytes(text.replace("NEW", "").encode())
    PIPELINE.chmod(0o640)
    pipeline = Pipeline.from_yaml(PIPELINE)
    with closing(connect_reader(pipeline.connections["source"], Path())) as db:
        assert [table.name for table in lacking_tables(pipeline, "source", db)] == ["b", "log", "paused", "waiting"]

    _, tables = init("--update")
    assert (list(tables), tables["b_2"]) == (["renamed", "b_2", "log", "waiting"], {"key": "id", "table": "b"})
    before, after = text.split("NEW")
    updated = PIPELINE.read_bytes().decode()
    assert updated.startswith(before) and updated.endswith(after)
    assert (PIPELINE.stat().st_mode & 0o777, list(Path().glob(".*"))) == (0o640, [])
    assert "lacks no table" in init("--update")[0]


@sources("postgres")
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("      a:   { key: id }", ""),
        (
            "      a: {key: id}  # mine\n      # 'no': {key: id,\n      #   cursor: at}\n",
            "\n  # outer\nparallel:   1\n...\n",
        ),
        ("      a:\n        key: id\n        description: |\n          # no comment\n", "\n\nx-mine: ~\n"),
    ],
    ids=["no last line break", "comments", "block of text"],
)
def test_update_keeps_the_layout_and_names_stay_text(replica, init, before, after):
    replica.change("CREATE TABLE a (id int PRIMARY KEY)", 'CREATE TABLE "on" ("null" int PRIMARY KEY)')
    if "'no'" in before:
        replica.change("CREATE TABLE no (id int PRIMARY KEY)")
    head = "\ufeff---\n" + EDITED.partition("replicate")[0] + "replicate:\n source:\n   tables:\n" + before
    PIPELINE.write_text(head + after, encoding="utf-8")
    _, tables = init("--update")
    assert tables["on"] == {"key": "null"}
    assert PIPELINE.read_text(encoding="utf-8") == f"{head.rstrip()}\n      'on': {{key: 'null'}}\n{after}"


@sources(slow=["snowflake"])
def test_snowflakes_keys_are_checked_against_the_rows(replica):
    replica.copy("a int, id int, PRIMARY KEY (id)")
    with replica.session() as session:
        db = session.reader("shop")
        lines = table_lines.lines(db, db.tables("SHOP"), "SHOP")
    assert lines["t"].value == {"key": "id"}
    assert "so far" in lines["t"].comment


@sources("mysql", "oracle")
def test_an_invisible_primary_key_is_found(replica, init):
    number = "NUMBER" if replica.engine == "oracle" else "int"
    replica.change(f"CREATE TABLE hidden (v int, id {number} INVISIBLE DEFAULT 0 PRIMARY KEY)")
    _, tables = init()
    assert tables == {"hidden": {"key": "id"}}


@sources("postgres")
def test_a_schema_with_no_table_that_can_be_read_is_named(replica, monkeypatch):
    replica.only_select()
    replica.change("CREATE TABLE hidden (id int PRIMARY KEY)")
    monkeypatch.chdir(replica.folder)
    with pytest.raises(SystemExit, match=r"(?s)No table can be copied.*hidden: left out"):
        main(["init", replica.config["connections"]["shop"]["url"]])


@sources("postgres")
def test_a_line_points_out_what_looks_personal_and_takes_protect(replica, init):
    replica.change(
        "CREATE TABLE people (id int PRIMARY KEY, ssn text, city text)", "INSERT INTO people VALUES (1, 'x')"
    )
    _, tables = init()
    assert tables == {"people": {"key": "id"}}
    assert "looks personal, so consider `protect`: ssn" in PIPELINE.read_text()
    PIPELINE.write_text(PIPELINE.read_text().replace("{key: id}", "{key: id, protect: {ssn: drop}}"))
    pipeline = Pipeline.from_yaml(PIPELINE)
    pipeline.run()
    assert list(pipeline.read("silver/people"))[:2] == ["id", "city"]
