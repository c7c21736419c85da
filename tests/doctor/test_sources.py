"""Each kind of source, right and wrong."""

import re
from pathlib import Path

import pytest

from incremental_assets.cli.doctor import sources
from incremental_assets.cli.doctor.engines import ENGINES
from incremental_assets.declaration.source import SourceSettings
from incremental_assets.sources import source_of
from tests.site import Site, intercepted

ORDERS = {"connection": "erp", "key": "id", "cursor": "updated_at"}


@pytest.fixture
def erp(warehouse, tmp_path):
    """A project on DuckDB whose source is the engine under test."""
    site = Site({"type": "duckdb"}, tmp_path / "project")
    site.theirs = warehouse
    site.config["connections"] = {"erp": warehouse}
    site.orders = ORDERS | {"table": site.create("orders", id="bigint", updated_at="timestamptz")}
    site.declare({}, bronze={"database": site.orders})
    return site


def declare(site, **bronzes):
    site.config |= {"bronze": bronzes, "silver": {}}


@pytest.mark.engines("duckdb")
def test_landing_folders(site, doctor):
    files = {"good/a.csv", "mixed/a.csv", "mixed/b.xyz", "undated/a.csv", "empty/.keep", "plain"}
    for path in map(site.folder.joinpath, files):
        path.parent.mkdir(exist_ok=True)
        path.write_text("id\n1\n")
    declare(site, **{name: {"files": {"path": name}} for name in ("good", "mixed", "empty", "absent", "plain")})
    site.config["bronze"]["undated"] = {"files": {"path": "undated", "captured_at": "%Y%m%d*"}}
    found = doctor(site, trials=False)
    expected = {
        "good": "PASS Listed 1 file, and opened one",
        "mixed": "WARN b.xyz is not a supported file",
        "empty": "WARN The folder holds no file",
        "absent": "FAIL The landing folder .* does not exist",
        "plain": "FAIL The landing folder .* cannot be listed",
        "undated": "FAIL No time in the form of `captured_at` is in the path of a.csv",
    }
    for name, says in expected.items():
        assert re.match(says, found.says(f"bronze/{name}: landing folder"))


@pytest.mark.engines("duckdb")
def test_a_folder_that_can_be_listed_but_not_read_fails(site, alone, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")  # which a mode would not do to root

    site.deliver("id,v", "1,a")
    with site.session() as session:
        source = source_of(session.declaration, "t")
        monkeypatch.setattr("incremental_assets.sources.files.landing.stores.LocalStore.fetch", refuse)
        assert re.match(r"FAIL .*cannot be read \(Permission denied\)", alone(sources.landing_folder, session, source))


@pytest.mark.engines("duckdb")
def test_a_function_is_imported_and_not_called(site, doctor):
    (site.folder / "doctored.py").write_text("print('hello')\ndef rows(state):\n    open(__file__ + '.called', 'w')\n")
    (site.folder / "broken.py").write_text("connect('key-in-the-code')\n")
    functions = {"good": "doctored:rows", "typo": "doctored:row", "broken": "broken:rows"}
    declare(site, **{name: {"python": {"function": function}} for name, function in functions.items()})
    found = doctor(site, trials=False)
    assert found.having("FAIL") == {"bronze/typo: function", "bronze/broken: function"}
    assert "NameError" in found.says("bronze/broken: function") and "key-in-the-code" not in found.text
    assert "bronze/good: function" in found.having("PASS")
    assert not Path(site.folder, "doctored.py.called").exists()


@pytest.mark.engines("duckdb")
def test_external_tables(site, doctor):
    stamps = {"audit__ingest_timestamp": "timestamp", "audit__update_timestamp": "timestamp"}
    tables = {"good": site.create("good", id="bigint", **stamps), "bare": site.create("bare", id="bigint")}
    declare(site, **{name: {"external": {"table": table}} for name, table in (tables | {"absent": "a.b"}).items()})
    found = doctor(site, trials=False)
    assert found.having("FAIL") == {"bronze/bare: external table", "bronze/absent: external table"}
    assert "has no column audit__ingest_timestamp" in found.says("bronze/bare: external table")


@pytest.mark.engines("postgres", "oracle")
def test_database_tables_are_checked_by_queries_alone(erp, doctor, engine):
    wrong = {"absent": {"table": "no.such"}, "where": {"where": "nope = 1"}, "key": {"key": "nr"}}
    declare(erp, **{name: {"database": erp.orders | edit} for name, edit in (wrong | {"good": {}}).items()})
    sent = set()

    def record(db, sql, send):
        sent.add((db.name, sql.split()[0]))
        return send()

    with intercepted(record):
        found = doctor(erp, trials=False)
    assert found.having("FAIL") == {"bronze/absent: table", "bronze/where: table", "bronze/key: columns"}
    assert found.having("PASS") > {"connections.erp: late commits", "bronze/good: table", "bronze/good: columns"}
    assert {verb for name, verb in sent if name == engine} == {"SELECT"}


@pytest.mark.engines("postgres")
def test_a_source_is_read_though_the_warehouse_is_down(erp, doctor):
    erp.config["warehouse"]["memory_limit"] = "plenty"
    found = doctor(erp)
    assert (found.having("FAIL"), found["bronze/t: table"]["status"]) == ({"login"}, "PASS")
    assert found.says("bronze/t: columns").startswith("WARN Not checked: it needs `login` of warehouse.")


@pytest.mark.engines("postgres")
def test_a_refused_login_is_tried_once(erp, doctor, servers):
    erp.config["connections"] = {"erp": erp.theirs | {"password": "wrong"}}
    log = servers("postgres").folder / "log"
    before = log.read_text().count("authentication failed")
    found = doctor(erp, trials=False)
    assert found.having("FAIL") == {"connections.erp: login"}
    assert log.read_text().count("authentication failed") == before + 1  # more could lock the account


@pytest.mark.engines("postgres")
def test_what_holds_or_passes_the_watermark_warns(erp, doctor):
    erp.change("CREATE MATERIALIZED VIEW copied AS SELECT * FROM landed.orders")
    erp.orders |= {"table": "copied", "warn_held_after": 0}
    with erp.other_user() as other:
        other.db.execute("BEGIN")
        found = doctor(erp, trials=False)
        assert found.says("connections.erp: late commits").startswith("WARN A transaction has been open since")
        assert found.says("bronze/t: table").startswith("PASS")  # since comparisons bring its late rows
        erp.orders["reconcile"] = {"repair": False}
        assert doctor(erp, trials=False).says("bronze/t: table").startswith("WARN copied is a materialized view")
        other.db.execute("PREPARE TRANSACTION 'held'")
        found = doctor(erp, trials=False)
        other.db.execute("ROLLBACK PREPARED 'held'")
    assert found.says("connections.erp: late commits").startswith("WARN A prepared transaction holds the watermark")


@pytest.mark.engines("postgres")
def test_a_foreign_table_warns(erp, doctor):
    erp.change(
        "CREATE EXTENSION file_fdw; CREATE SERVER far FOREIGN DATA WRAPPER file_fdw; "
        "CREATE FOREIGN TABLE remote (id int, updated_at timestamptz) SERVER far OPTIONS (filename '/dev/null')"
    )
    erp.orders["table"] = "remote"
    assert re.match("WARN .*remote is a foreign table", doctor(erp, trials=False).says("bronze/t: table"))


@pytest.mark.engines("postgres")
def test_an_unknown_engine_gets_the_general_checks_and_says_what_it_lacks(erp, doctor, monkeypatch):
    monkeypatch.delitem(ENGINES, "postgres")
    found = doctor(erp, trials=False)
    assert found.having("WARN") == {"connections.erp: traps"}
    assert found.having("PASS") > {"connections.erp: login", "bronze/t: columns"}


@pytest.mark.engines("duckdb")
def test_an_unknown_source_does_not_pass(site, alone):
    source = source_of(site.pipeline, "t")
    source.settings = SourceSettings()
    [step] = sources.checks_of(source)
    assert alone(step.check, None, source).startswith("WARN Not checked: doctor does not know the source")


@pytest.mark.engines("duckdb")
def test_mysql_tables_with_any_kind_of_cursor(site, doctor, servers):
    with servers("mysql").database() as block, servers("mysql").connect(block["url"].rpartition("/")[2]) as shop:
        shop.query("CREATE TABLE orders (id int PRIMARY KEY, updated_at datetime, note text)")
        site.config["connections"] = {"erp": block}
        cursors = {"timed": "updated_at", "counted": "id", "summed": [], "wrong": "note"}
        orders = ORDERS | {"table": "orders"}
        declare(site, **{name: {"database": orders | {"cursor": cursor}} for name, cursor in cursors.items()})
        found = doctor(site, trials=False)
    assert (found.having("FAIL"), found.having("WARN")) == ({"bronze/wrong: columns"}, set())
    assert found.says("connections.erp: login").startswith("PASS MySQL")


@pytest.mark.engines("snowflake")
def test_a_snowflake_source_needs_a_virtual_warehouse(erp, doctor, account):
    account["warehouse"]["is_current"] = "N"
    found = doctor(erp, trials=False)
    assert (found.having("FAIL"), found["bronze/t: columns"]["status"]) == ({"connections.erp: compute"}, "PASS")


@pytest.mark.engines("postgres")
def test_tables_that_replicate_lacks(erp, doctor):
    erp.change("CREATE TABLE landed.returns (id int PRIMARY KEY); CREATE TABLE landed.log (line text)")
    block = {"schema": "landed", "tables": {"orders": {"key": "id"}}}
    erp.config |= {"bronze": {}, "silver": {}, "replicate": {"erp": block}}
    assert "WARN `replicate` lacks log, returns." in doctor(erp, trials=False).says("connections.erp: new tables")
    block["exclude"] = ["log", "ret*"]
    assert doctor(erp, trials=False)["connections.erp: new tables"]["status"] == "PASS"
