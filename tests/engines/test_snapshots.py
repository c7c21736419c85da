"""Every kind of statement that we send to the two engines that are tested on stand-ins.

A stand-in accepts SQL that the real engine would refuse, so the statements of all the scenarios are checked apart
from it. Those of one are kept in snapshots/ for people to read. After a change to the SQL, UPDATE_SNAPSHOTS=1 rewrites
the files.
"""

import os
import re
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from unittest import mock

import pytest
import sqlglot
from sqlglot import exp

from incremental_assets import RunFailed
from incremental_assets.core.types import Type
from incremental_assets.engines import Reader, Warehouse
from tests.servers.oracle_stand_in.sql import refusals
from tests.site import Site

pytestmark = pytest.mark.engines("oracle", "snowflake")

SNAPSHOTS = Path(__file__).with_name("snapshots")
WIDTH = 120
TEXTS = {"id": "text", "v": "text"}  # a cast takes pages of SQL, so only one scenario has any
LITERAL = r"'(?:[^']|'')*+'"
CHANGING = {
    r"IA_(?:[0-9A-F]{8}_|UNLOCKED_\d{8}_)?([A-Z]+)_[0-9A-F]{8}": r"IA_\1",
    r"IA_UNLOCKED_\d{8}": "IA_UNLOCKED_<day>",
    r"\d{8}T\d{6}-[0-9a-f]{8}": "<batch>",
    r"'[^' ]+@[^' ]+ pid \d+": "'<owner>",
    r"'\d{4}-\d\d-\d\d \d\d:[\d:.]+'": "'2026-01-01 00:00:00'",
    r"'[{](?:[^']|'')*+'": "'<json>'",
    r"'file://[^']*'": "'file:///0.parquet'",
    r"'[\d.:-]{19,}'(?<! 00:00:00')": "'<stamp>'",
    " \t\r\n\u00a0\u3000": "<white space>",
    r"INCREMENTAL_TEST_\w+": "WAREHOUSE",
}
UNKNOWN_TO_SQLFLUFF = {"SET TRANSACTION NAME 'incremental-assets lock'": "COMMIT", " NULL_IF = ()": ""}


def at(hour):
    return datetime(2025, 10, 4, hour)


# Scenarios


def increment(site):
    site.declare(TEXTS)
    site.load("id,v", "1,a")
    site.load("id,v", "1,b", "2,a")


def files(site):
    site.declare(TEXTS, changes=True, deleted_when={"column": "op", "values": ["D"]})
    site.deliver("id,v,op", "1,a,U", "2,a,U", ",keyless,U", "3,too,many,fields")
    site.run(dry_run=True)
    site.run()
    touched = site.deliver("id,v,op,extra", "1,b,U,x", "2,,D,x")
    site.run()
    os.utime(touched, (0, 0))
    site.run(mode="replay_rejects")
    site.silver["columns"] = TEXTS | {"extra": {"type": "text", "optional": True}}
    site.run()
    site.silver["columns"] = {"id": "text"}
    with suppress(RunFailed):
        site.run()
    site.run(mode="rebuild")
    site.pipeline.read("silver/t")
    site.pipeline.status()


def snapshots(site):
    site.declare(TEXTS, files={"snapshot": True})
    site.load("id,v", "1,a", "2,a", "3,a", ",totals")
    site.load("id,v", "1,a", "2,b", ",totals")


def history(site):
    site.declare(TEXTS, files={"snapshot": True}, history=True, rules={"short": "LENGTH(v) < 3"})
    site.config["bronze"]["t"]["retention"] = 0
    for hour, rows in ((1, "1,a 2,a"), (3, "1,a 2,long"), (2, "1,b"), (4, "1,a 2,a")):
        site.load("id,v", *rows.split(), hour=hour)
    site.pipeline.purge()
    site.pipeline.read("silver/t", as_of=at(9))


def replaced_values(site):
    site.declare(TEXTS, replace_by=["v"], history=True, max_delete_ratio=1)
    site.load("id,v", "1,a", "2,a", "3,", hour=2)
    site.deliver("id,v", "1,b", "too,many,fields", hour=1)
    site.load("id,v", "2,a", hour=3)


def truncated_and_keyless(site):
    site.declare(TEXTS, truncated_when={"column": "v", "values": ["t"]}, history=True, max_delete_ratio=1)
    site.config["silver"]["records"] = {"source": "t", "key": [], "max_delete_ratio": 1}
    file = site.deliver("id,v", "1,a", "2,a")
    site.run()
    file.write_text("id,v\n,t\n1,a\n")
    site.run()


def external(site):
    name = site.create("raw", **TEXTS, audit__ingest_timestamp="timestamptz", audit__update_timestamp="timestamp")
    target = site.create("old", **TEXTS, audit__update_timestamp="timestamptz")
    site.declare(TEXTS, bronze={"external": {"table": name}}, target_table=target, adopt=True)
    for key in "12":  # the second is late
        site.insert(name, (key, "a", at(10), at(10)))
        site.run()


def windows(site):
    name = site.create("orders", id="text", amount="decimal(9,2)", changed="timestamp", received="timestamptz")
    source = {"table": name, "key": ["id"], "cursor": ["changed", "received"]}
    site.declare({}, bronze={"database": source | {"reconcile": {"deletes": True}}})
    site.insert(name, ("1", 1, at(9), None), ("2", 2, at(9), None))
    site.run(select="bronze/t")
    site.run(select="bronze/t", mode="backfill", since=at(8), until=at(10))
    with site.session() as session:
        db = session.db
        table = session.db.dialect.parse_table(name)
        db.execute(f"DELETE FROM {table} WHERE id = '2'")
        db.ensure(db.dialect.widen(table, db.describe(table), {"amount": Type.parse("decimal(18,4)")}))
    site.pipeline.reconcile(repair=True)
    with site.session() as session:
        db = session.db
        table = session.db.dialect.parse_table(name)
        db.ensure(db.dialect.widen(table, db.describe(table), {"amount": Type.parse("text")}))


def casts(site):
    columns = {"id": "integer", "amount": "decimal(9,2)", "ratio": "double", "paid": "boolean"}
    columns |= {"day": {"type": "date", "format": "%d %B %Y"}, "seen": "timestamptz"}
    site.declare(columns)
    site.load(",".join(columns), "1,1.5,0.1,yes,1 May 2026,2026-05-01T09:00Z")


SCENARIOS = (increment, files, snapshots, external, windows, casts, history, replaced_values, truncated_and_keyless)


@dataclass(frozen=True)
class Sent:
    scenario: str
    sql: str
    in_transaction: bool


@pytest.fixture(scope="module")
def record(servers, tmp_path_factory):
    """All that the scenarios send to an engine."""

    @cache
    def statements(engine):
        sent = []
        for scenario in SCENARIOS:
            with servers(engine).database() as warehouse, recording(scenario.__name__, sent):
                scenario(Site(warehouse, tmp_path_factory.mktemp(scenario.__name__)))
        return sent

    return statements


@contextmanager
def recording(scenario, sent):
    note = Reader.note
    transaction = Warehouse.transaction
    writing = set()

    def noted(engine, sql):
        sent.append(Sent(scenario, sql, engine in writing))
        note(engine, sql)

    @contextmanager
    def watched(engine, ddl=()):
        begin = engine.begin
        try:
            with mock.patch.object(engine, "begin", lambda: (writing.add(engine), begin())), transaction(engine, ddl):
                yield
        finally:
            writing.discard(engine)

    with mock.patch.object(Reader, "note", noted), mock.patch.object(Warehouse, "transaction", watched):
        yield


def distinct(sent, by_form=False):
    """The first statement of each shape, without what changes from run to run. `by_form` disregards its names too."""
    shapes = {}
    for statement in sent:
        sql = statement.sql
        for pattern, stable in CHANGING.items():
            sql = re.sub(pattern, stable, sql)
        shape = re.sub(rf"(TIMESTAMP )?{LITERAL}|\b(\d+|NULL)\b", "?", sql)
        if by_form:
            shape = once(re.sub(r'(\b\w[.])?"[^"]+"([.]"[^"]+")*', "X", shape).replace("X AS X", "X"))
        shapes.setdefault(shape, replace(statement, sql=sql))
    return list(shapes.values())


def laid_out(sql):
    """A line for each clause, indented by its depth and wrapped. Only white space between tokens changes."""
    lines = [""]
    depth = 0
    spaced = False
    tokens = re.findall(rf"{LITERAL}|\s+|[()]|(?:LEFT |CROSS )?JOIN\b|WHEN (?:NOT )?MATCHED|[^\s()']+", sql)
    for token in tokens:
        if token.isspace():
            spaced = True
            continue
        clause = re.fullmatch("SELECT|FROM|WHERE|GROUP|HAVING|UNION|VALUES|.*JOIN|WHEN.*MATCHED|EXECUTE", token)
        if len(sql) > WIDTH and lines[-1].strip() and (clause or (spaced and len(lines[-1] + token) >= WIDTH - 20)):
            lines.append("  " * (depth + 2 * (not clause)) + token)
        else:
            lines[-1] += " " * spaced + token
        depth = depth + (token == "(") - (token == ")")
        spaced = False
    return "\n".join(lines)


# Tests


def test_the_statements_of_a_first_load_and_an_increment_are_those_of_the_snapshot(engine, record):
    text = "-- Written by test_snapshots.py. Statements of a form that has been shown are left out.\n" + "".join(
        "\n" + "-- in a transaction\n" * sent.in_transaction + laid_out(sent.sql).removesuffix(";") + ";\n"
        for sent in distinct(record(engine), by_form=True)
        if sent.scenario == "increment"
    )
    path = SNAPSHOTS / f"{engine}.sql"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_bytes(text.encode())
    same = path.read_bytes() == text.encode()  # pytest would take minutes to explain a difference
    assert same, "The SQL has changed. Run with UPDATE_SNAPSHOTS=1, and read the diff."


def test_no_ddl_falls_inside_a_transaction(engine, record):
    verbs = {sent.sql.split()[0] for sent in record(engine) if sent.in_transaction and sent.sql != "BEGIN"}
    assert verbs - {"SELECT"} == {"INSERT", "UPDATE", "DELETE", "MERGE", "COMMIT"}


@pytest.mark.exhaustive
def test_sqlfluff_parses_every_statement(engine, record):
    from sqlfluff.core import FluffConfig, Linter

    linter = Linter(FluffConfig(overrides={"dialect": engine, "templater": "raw"}))
    found = {piece for sent in distinct(record(engine)) for piece in pieces(sent.sql)}
    assert {sql: problems for sql in found if (problems := linter.parse_string(sql).violations)} == {}


def pieces(sql):
    """A statement with each CASE and subquery on its own, and all names and texts alike.

    sqlfluff takes seconds over one whole query of casts, and most of the pieces are the same.
    """
    for documented, parsable in UNKNOWN_TO_SQLFLUFF.items():
        sql = sql.replace(documented, parsable)
    sql = without_binds(re.sub(r'(\b\w[.])?"[^"]+"', '"X"', re.sub(LITERAL, "'x'", sql)))
    sql = re.sub(r"\b\d+\b", "1", sql)
    while case := re.search(r"\bCASE\b((?!\bCASE\b).)*?\bEND\b", sql):
        yield f"SELECT {once(case[0])} FROM t"
        sql = sql.replace(case[0], '"X"')
    open_parts = [""]
    for token in re.split("([()])", sql):
        if token == "(":
            open_parts.append("")
        elif token == ")":
            inner = open_parts.pop()
            if inner.startswith("SELECT"):
                yield once(inner)
                inner = "SELECT 1 FROM t"
            open_parts[-1] += f"({inner})"
        else:
            open_parts[-1] += token
    yield once(*open_parts)


def once(sql):
    """Without the repeats of a list item or a WHEN."""
    return re.sub(r"((?:,| WHEN) [^()]{1,60}?)\1+(?=[, )])", r"\1", sql)


def without_binds(sql):
    return re.sub(r"(?<=[ (]):\d+", "NULL", sql)


@pytest.mark.engines("oracle")
def test_nothing_is_sent_that_oracle_19c_lacks(engine, record):
    for sent in distinct(record(engine)):
        assert not refusals(sent.sql) + structural_refusals(sent.sql), sent.sql


def structural_refusals(sql):
    """What only a parse can tell."""
    if not re.match("SELECT|INSERT|UPDATE|DELETE|MERGE|CREATE TABLE .* AS SELECT", sql):
        return []
    tree = sqlglot.parse_one(without_binds(sql).replace(" NOLOGGING", ""), dialect="oracle")
    found = []
    for select in tree.find_all(exp.Select):
        values = [item.unalias().unnest() for item in select.expressions]
        found += ["SELECT without FROM"] * (not select.args.get("from_"))
        found += ["a condition as a value" for v in values if isinstance(v, exp.Predicate | exp.Connector | exp.Not)]
        if isinstance(tree, exp.Create):
            found += ["a column without a type" for v in values if isinstance(v, exp.Null) or v.sql() == "''"]
    ranking = [w for w in tree.find_all(exp.Window) if not isinstance(w.this, exp.Count | exp.Min | exp.Max | exp.Sum)]
    found += ["a window without ORDER BY" for window in ranking if not window.args.get("order")]
    if isinstance(tree, exp.Merge):
        joined = {column.name for column in tree.args["on"].find_all(exp.Column)}
        sets = [item for update in tree.find_all(exp.Update) for item in update.expressions]
        found += ["an update of a column of ON" for item in sets if item.this.name in joined]
    return found


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT a FROM t AS x",
        "SELECT a FROM t LIMIT 1",
        "SELECT a FROM t WHERE a IS DISTINCT FROM b",
        "SELECT a FROM (SELECT 1 AS a) x",
        "SELECT a = 1 FROM t",
        "SELECT *, a FROM t",
        "SELECT ROW_NUMBER() OVER (PARTITION BY a) FROM t",
        "UPDATE t SET a = TRUE",
        "INSERT INTO t VALUES (1), (2)",
        "DROP TABLE IF EXISTS t",
        "CREATE TABLE w AS SELECT NULL AS a FROM t",
        "MERGE INTO t USING s ON (t.a = s.a) WHEN MATCHED THEN UPDATE SET a = s.a",
        pytest.param(f"SELECT a FROM t WHERE a IN ({'1, ' * 1000}1)", id="long list"),
        pytest.param(f"SELECT a FROM t WHERE REGEXP_LIKE(a, '^{'x' * 512}\\z')", id="long pattern"),
    ],
)
def test_the_checks_notice_what_oracle_19c_lacks(sql):
    assert refusals(sql) + structural_refusals(sql)
