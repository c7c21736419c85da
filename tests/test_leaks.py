"""No value of a row and no secret is written outside the warehouse's data tables, whatever goes wrong."""

import logging
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import dagster as dg
import oracledb
import pyarrow as pa
import pymysql
import pytest
from oracledb.errors import _Error
from snowflake.connector import errors as snowflake_errors

from incremental_assets import BronzeResult, DatabaseError, Pipeline, RunFailed
from incremental_assets.cli import main
from incremental_assets.core.redaction import without_literals, without_values
from incremental_assets.core.results import Reject
from incremental_assets.core.types import BIGINT, TEXT
from incremental_assets.engines.mysql.reader import MySQLReader
from incremental_assets.engines.oracle.reader import OracleReader
from incremental_assets.engines.snowflake.reader import SnowflakeReader
from incremental_assets.pipeline.privacy import publishable
from tests.dagster_wiring.deployment import Deployment
from tests.site import intercepted, table_key

MARK = "zqxmarker"
KEY = 7351946280000  # plus a small number
MARKS = re.compile(f"{MARK}|735,?194,?628", re.IGNORECASE)
FUNCTIONS = f"""
def rows(state):
    return [{{"id": {KEY}, "v": "{MARK}"}}, {{"id": "{MARK}", "v": "a"}}, {{"id": {KEY + 1}, "v": {{"k": "{MARK}"}}}}]

def no_rows(state):
    yield "{MARK}"
"""
AUDIT = "audit__ingest_timestamp, audit__update_timestamp"
COLUMNS = {"id": "bigint", "v": "text"}
# The Silvers of bronze/t that fail, and the files that their own Bronze tables cannot take as they are.
FAILING_SILVERS = {
    "cast_in_rule": {"rules": {"positive": "CAST(v AS INTEGER) > 0"}},
    "overflow_in_rule": {"rules": {"small": "CAST(id AS INTEGER) > 0"}},
    "stopping_rule": {"rules": {"short": {"check": "LENGTH(v) < 3", "on_fail": "fail"}}},
    "cast_in_sql": {"sql": f"SELECT id, CAST(CAST(v AS DATE) AS TEXT) AS v, {AUDIT} FROM bronze.t"},
    "unforeseen": {},
}
BAD_FILES = {
    "title.csv": f"Report for {MARK}\nid,v\n1,a\n".encode(),
    "headerless.csv": f"{KEY},{MARK}\n2,b\n".encode(),
    "encoded.csv": f"id,v\n1,{MARK}\x81\xe8\n".encode("latin-1"),
    "unclosed.csv": f'id,v\n1,a\n2,"{MARK}\n3,c\n'.encode(),
    "lines.jsonl": f'{{"id": 1, "v": "a"}}\n{{"id": 2, "v": {MARK}}}\n"{MARK}"\n'.encode(),
    "document.json": f'[{{"id": 1, "v": "a"}}, {MARK}]'.encode(),
    "text.parquet": MARK.encode() * 9,
    "text.xlsx": MARK.encode() * 9,
}


class Plant:
    """A site in which every value and every secret is marked, and where most tables fail, each in its own way."""

    def __init__(self, site):
        self.site = site
        self.rounds = 0
        site.declare(history=True, changes=True, max_reject_ratio=1, rules={"long": "LENGTH(v) > 9"})
        for name, settings in FAILING_SILVERS.items():
            site.config["silver"][name] = {"source": "t", "key": "id", "columns": COLUMNS, **settings}
        for file, content in BAD_FILES.items():
            (self.add_folder(file.replace(".", "_")) / file).write_bytes(content)
        self.snapshots = self.add_folder("snapshots", snapshot=True)
        (site.folder / "marked.py").write_text(FUNCTIONS)
        for function in ("rows", "no_rows"):
            self.add(function, python={"function": f"marked:{function}"})

        self.source = site.create("source", id="bigint", v="text", updated_at="timestamp")
        self.add("by_time", database={"table": self.source, "key": "id", "cursor": "updated_at"})
        self.add("by_key", database={"table": self.source, "key": "id", "cursor": "id"})
        self.add("compared", database={"table": self.source, "key": "id"})
        self.add("cast_in_query", database={"query": f"SELECT id, CAST(v AS DATE) v FROM {self.source}", "key": "id"})
        if site.theirs["type"] == "postgres":
            url = re.sub(r"tester:[^@]*@", f"tester:{MARK}@", site.theirs["url"])
            site.config["connections"] = {"theirs": site.theirs, "refusing": {"type": "postgres", "url": url}}
            for name in site.config["connections"]:
                self.add(name, database={"connection": name, "table": self.source, "key": "id"})

    def add(self, name, **bronze):
        self.site.config["bronze"][name] = bronze
        self.site.config["silver"][name] = {"source": name, "key": "id", "columns": COLUMNS}

    def add_folder(self, name, **settings):
        self.add(name, files={"path": name, **settings})
        (self.site.folder / name).mkdir()
        return self.site.folder / name

    def deliver(self):
        """Bring an insert, an update, a delete and rejects of each kind."""
        self.rounds += 1
        number = self.rounds
        site = self.site
        good = [f"{KEY},{MARK}{number}", f"{KEY + number},{MARK} 'quoted'"]
        site.deliver("id,v", *good, f"{MARK},a", f",{MARK}", f"{KEY},{MARK}", f"{KEY},{MARK},surplus")
        keys = range(100) if number == 1 else [number]  # so that each later snapshot would delete too much
        (self.snapshots / f"{number}.csv").write_text("id,v\n" + "".join(f"{KEY + key},{MARK}\n" for key in keys))
        site.insert(self.source, *((KEY + 10 * number + n, MARK, datetime(2020, 1, number)) for n in range(3)))
        site.change(f"DELETE FROM {self.source} WHERE id = {KEY + 10 * (number - 1)}")
        site.change(f"UPDATE {self.source} SET v = '{MARK}{number}' WHERE id = {KEY + 11}")


def with_a_bug(engine, sql, send):
    if sql.startswith("CREATE TABLE") and '"unforeseen"' in sql:
        int(MARK)
    return send()


@pytest.mark.engines("duckdb", "postgres")
@pytest.mark.exhaustive("postgres")
def test_no_marker_is_written_anywhere(site, caplog, capfd):
    plant = Plant(site)
    caplog.set_level(logging.DEBUG, "incremental_assets")
    written = {}

    def command(*arguments):
        with suppress(SystemExit):
            main([*arguments, str(site.path)])

    def deliver():
        with caplog.at_level(logging.INFO, "incremental_assets"):
            plant.deliver()

    with intercepted(with_a_bug), dg.instance_for_test({"telemetry": {"enabled": False}}) as instance:
        deliver()
        with pytest.raises(RunFailed) as caught:
            site.run()
        errors = caught.value.errors
        assert errors.keys() >= {*(f"silver/{name}" for name in FAILING_SILVERS), "bronze/cast_in_query"}
        assert MARK in str(caught.value.results["silver/t"].sample_rejects)
        assert MARK in str(errors["silver/unforeseen"])  # which Python gets whole
        written["errors"] = str(caught.value)
        assert "silver/unforeseen: an unforeseen ValueError" in written["errors"]

        deliver()
        command("run", "--dry-run", "--json")
        command("run")
        command("status")

        deliver()
        dagster = Deployment(site, instance)
        for job in ("preview", "incremental_load", "reconcile"):
            assert dagster.execute(job).events
        assert dagster.check("silver/t", "open_rejects").failing
        written["tick"] = str(dagster.tick())
        for path in Path(instance.root_directory).rglob("*"):
            if path.is_file():
                written[f"Dagster's {path.name}"] = path.read_bytes().decode("latin-1")

    with site.session() as session:
        store = session.store
        written["runs"] = str(session.db.rows(f"SELECT * FROM {store.runs}"))
        states = store.states().values()
        written["last_error"] = str([state.last_error for state in states])
        written["details"] = str([state.details for state in states if "by_key" not in state.table_name])
    written["log"] = caplog.text
    written["stdout"], written["stderr"] = capfd.readouterr()

    for place in ("runs", "last_error", "stderr", "errors"):
        assert "The rule positive cannot be evaluated" in written[place]
    assert any("not a valid bigint" in text for place, text in written.items() if place.startswith("Dagster"))
    assert "CREATE TABLE" in written["log"]
    leaks = {f"{place}: {line}" for place, text in written.items() for line in lines_with_a_mark(text)}
    assert not leaks, "\n".join(sorted(leaks))


def lines_with_a_mark(text):
    return [text[max(found.start() - 150, 0) : found.end() + 60] for found in MARKS.finditer(text)]


def test_a_databases_reject_loses_the_key_that_names_it():
    pipeline = Pipeline(bronze={"t": {"database": {"table": "a.t", "key": "id"}}})
    result = BronzeResult(status="SUCCESS", sample_open_rejects=(Reject(f"id = {KEY}", "", None, "v has NaN"),))
    (reject,) = publishable(pipeline, table_key("bronze/t"), result).sample_open_rejects
    assert reject == Reject("a row of the source", "", None, "v has NaN")


# Drivers' errors


@pytest.mark.engines("duckdb", "postgres")
@pytest.mark.parametrize("value", [MARK, f"it's \"{MARK}\" 'too'", f"a' {MARK}\n{MARK}", f'a" {MARK}\n{MARK}'])
def test_a_drivers_error_keeps_its_cause_and_loses_the_value(db, value):
    literal = db.dialect.string(value)
    db.execute("CREATE TABLE t (v text PRIMARY KEY CHECK (v <> 'a'), n bigint NOT NULL)")
    db.execute(f"INSERT INTO t VALUES ({literal}, {KEY})")
    raises = "SELECT error(v) FROM t"
    if db.name == "postgres":
        raises = "DO $$ BEGIN RAISE '%', (SELECT v FROM t); END $$"
    for sql, cause in [
        ("SELECT CAST(v AS integer) FROM t", "Could not convert string|invalid input syntax for type integer"),
        ("SELECT CAST(v AS date) FROM t", "date"),
        ("SELECT CAST(v AS json) FROM t", "(?i)json"),
        ("SELECT CAST(n AS integer) FROM t", "out of range"),
        ("SELECT CAST(n AS decimal(5,2)) FROM t", r"DECIMAL\(5,2\)|overflow"),
        ("SELECT n * n FROM t", "Overflow|out of range"),
        ("SELECT now() AT TIME ZONE v FROM t", "(?i)time ?zone"),
        ("INSERT INTO t SELECT * FROM t", "(?i)duplicate key"),
        (f"INSERT INTO t VALUES ({literal} || 'b', NULL)", "(?i)not.null"),
        (f"SELECT {literal}, absent FROM t", "absent"),
        (raises, r"error\(\)|raised an exception"),
    ]:
        with pytest.raises(DatabaseError, match=cause) as caught:
            db.rows(sql)
        assert not MARKS.search(str(caught.value))
        assert caught.value.__context__ is None  # which Dagster would store


@pytest.mark.engines("postgres")
def test_a_failed_copy_does_not_quote_its_line(db):
    batch = pa.record_batch({"v": [MARK], "n": [MARK]})
    with pytest.raises(DatabaseError, match=r"invalid input syntax for type bigint: \*\*\*$") as caught:
        db.stage("rows", {"v": TEXT, "n": BIGINT}, [batch])
    assert MARK not in str(caught.value)


def oracle_error(message):
    return oracledb.DatabaseError(_Error(message, code=int(message[4:9])))


@pytest.mark.parametrize(
    ("engine_class", "error", "shown"),
    [
        (
            OracleReader,
            oracle_error(f"ORA-01722: unable to convert 'z' to a number\nORA-03302: (ORA-01722 details) value: {MARK}"),
            "ORA-01722: unable to convert *** to a number",
        ),
        (
            OracleReader,
            oracle_error(f"ORA-00001: unique constraint (A.PK) violated\nORA-03301: row with values (ID:{KEY})"),
            "ORA-00001: unique constraint (A.PK) violated",
        ),
        (
            OracleReader,
            oracle_error(f"ORA-12801: error in server P000\nORA-01438: value {KEY} greater than specified precision"),
            "ORA-01438: value *** greater than specified precision",
        ),
        (OracleReader, oracle_error('ORA-00904: "V": invalid identifier'), 'ORA-00904: "V": invalid identifier'),
        (
            SnowflakeReader,
            snowflake_errors.ProgrammingError(f"Numeric value '{MARK}' is not recognized", 100038, "22018"),
            "100038 (22018): Numeric value *** is not recognized",
        ),
        (
            SnowflakeReader,
            snowflake_errors.ProgrammingError(f"Duplicate row detected\nRow Values: [{KEY}]", 100090, "42P18"),
            "100090 (42P18): Duplicate row detected",
        ),
        (
            MySQLReader,
            pymysql.OperationalError(1292, f"Truncated incorrect DOUBLE value: '{MARK}'"),
            "error 1292: Truncated incorrect DOUBLE value: ***",
        ),
    ],
    ids=lambda part: part[:12] if isinstance(part, str) else "",
)
def test_the_other_engines_errors_lose_their_values(engine_class, error, shown):
    unconnected = engine_class.__new__(engine_class)
    unconnected.statements = []
    assert unconnected._explain(error).partition("\nHelp: ")[0] == shown


def test_a_name_that_the_statement_has_stays_in_a_message():
    assert without_values('column "v" cannot hold "b"', 'SELECT "v" FROM t') == 'column "v" cannot hold ***'


def test_the_names_of_encodings_stay_in_a_message():
    message = 'character with byte sequence {} in encoding "UTF8" has no equivalent in encoding "LATIN1"'
    assert without_values(message.format("0xe6 0x9d")) == message.format("*** ***")
    assert without_values('invalid input "a in encoding "B""') == "invalid input ***"


def test_a_statement_loses_its_texts_and_numbers_only():
    sql = """SELECT "it's", c1, CAST(-1.5e3 AS DECIMAL(9, 2)) -- don't\nFROM t WHERE v IN ('a''b', '--', 'c\\', 7)"""
    shown = """SELECT "it's", c1, CAST(-? AS DECIMAL(9, 2)) -- don't\nFROM t WHERE v IN (?, ?, ?, ?)"""
    assert without_literals(sql) == shown
