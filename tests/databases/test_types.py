"""Every type arrives, and no value stops a table."""

import json
from datetime import date, datetime
from decimal import Decimal
from types import SimpleNamespace

import oracledb
import psycopg
import pytest
from pymysql.constants import FIELD_TYPE

from incremental_assets.core.types import Type
from incremental_assets.engines.mysql import values as mysql
from incremental_assets.engines.oracle import values as oracle
from incremental_assets.sql.dialect import Field
from tests.databases.replica import sources
from tests.servers.mysql import MYSQLD

# A type takes the first of these that it can read.
CANDIDATES = [
    "1", "2026-01-02 03:04:05.5+00", "10.0.0.0/8", "08:00:2b:01:02:03", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
    "(1,2)", "{1,2,3}", "((0,0),(1,1))", "<(0,0),1>", "empty", "{}", "0/1", "10:20:10,14", "=r/tester", "a=>1",
]  # fmt: skip
COLUMN_TYPES = """
SELECT format_type(t.oid, -1), t.typarray <> 0 FROM pg_type t
WHERE t.typtype IN ('b', 'r', 'm', 'e', 'd') AND t.typcategory <> 'A' OR t.typname IN ('int2vector', 'oidvector')"""
MYSQL_VALUES = {
    "tinyint": "1", "smallint": "1", "mediumint": "1", "int": "1", "bigint": "1", "decimal(65,30)": "1.5",
    "float": "1", "double(9,2)": "1", "bit(3)": "1", "year": "2026", "date": "'2026-01-02'", "time(1)": "'1:02'",
    "datetime": "'2026-01-02'", "timestamp NULL": "'2026-01-02'", "char(3)": "'a'", "varchar(3)": "'a'",
    "binary(3)": "'a'", "varbinary(3)": "'a'", "enum('a')": "'a'", "set('a')": "'a'", "json": "'1'",
    **{f"{size}{kind}": "'a'" for size in ("tiny", "", "medium", "long") for kind in ("text", "blob")},
    **{name: f"ST_GeomFromText('{name}{shape}')" for name, shape in {
        "point": "(1 1)", "linestring": "(0 0,1 1)", "polygon": "((0 0,1 1,1 0,0 0))", "multipoint": "(1 1)",
        "multilinestring": "((0 0,1 1))", "multipolygon": "(((0 0,1 1,1 0,0 0)))", "geometrycollection": "(point(1 1))",
    }.items()},
    "geometry": "POINT(1, 1)", "inet4": "'10.0.0.1'", "inet6": "'::1'", "uuid": "UUID()",
}  # fmt: skip


@sources("postgres", slow=["postgres>postgres"])
def test_every_type_that_postgres_lists_arrives(replica):
    def sample(type):
        for text in CANDIDATES:
            try:
                return execute(f"SELECT CAST(CAST('{text}' AS {type}) AS text)").fetchone()[0]
            except psycopg.Error:
                continue
        return None  # such as pg_node_tree, which only the server can write

    with replica.application() as execute:
        execute(*(f"CREATE EXTENSION {name}" for name in ("citext", "hstore", "ltree", "cube")))
        listed = execute(COLUMN_TYPES).fetchall()
        samples = {type: sample(type) for type, _ in listed}
        assert len([text for text in samples.values() if text]) > 75
        values = {t: f"CAST({psycopg.sql.quote(text, None) if text else 'NULL'} AS {t})" for t, text in samples.items()}
        values |= {f"{type}[]": f"ARRAY[{values[type]}]" for type, has_array in listed if has_array}
    replica.copy(
        ", ".join(["id int", *(f"c{n} {type}" for n, type in enumerate(values))]), f"1, {', '.join(values.values())}"
    )
    replica.run(select="bronze/t")
    assert (replica.loaded.rejected_rows, replica.loaded.loaded_rows) == (0, 1)
    for type, value in zip(values, replica.rows(table="bronze/t")[0][1:], strict=True):
        if type.endswith("[]"):
            assert isinstance(json.loads(value), list), type
        elif isinstance(value, str) and type != "interval" and "time_stamp" not in type:
            assert value == samples[type], type
        else:
            assert (value is None) == (samples[type] is None), type
    assert (replica.reconcile().unrepaired_keys, replica.read) == (0, 0)


@sources("mysql")
def test_every_type_of_mysqls_arrives(replica):
    with replica.application() as execute:
        mariadb = "MariaDB" in execute("SELECT VERSION()").fetchone()[0]
        plugins = execute("SELECT LOWER(plugin_name) FROM information_schema.plugins WHERE plugin_type = 'DATA TYPE'")
        assert {name for (name,) in plugins} <= MYSQL_VALUES.keys()
    values = {type: sql for type, sql in MYSQL_VALUES.items() if mariadb or type not in ("inet4", "inet6", "uuid")}
    values |= {} if mariadb else {"vector(1)": "TO_VECTOR('[1]')"}
    replica.copy(
        ", ".join(["id int", *(f"c{n} {type}" for n, type in enumerate(values))]), f"1, {', '.join(values.values())}"
    )
    assert replica.sync() == {"inserted": 1}
    found = dict(zip(values, replica.rows()[0][1:], strict=True))
    assert None not in found.values()
    assert (found["decimal(65,30)"], found["time(1)"], found["binary(3)"]) == (Decimal("1.5"), "01:02:00.0", b"a\0\0")
    assert (found["timestamp NULL"].isoformat(), found["datetime"].tzinfo) == ("2026-01-02T00:00:00+00:00", None)
    assert (replica.reconcile().unrepaired_keys, replica.read) == (0, 0)


def test_every_type_that_a_driver_knows_is_carried():
    column = SimpleNamespace(name="c", precision=0, scale=0, flags=0, length=9, charsetnr=45)
    found = []
    for column.type_code in (value for name, value in vars(FIELD_TYPE).items() if name.isupper()):
        found.append(mysql.field(column))
    for column.type_code in (value for name, value in vars(oracledb).items() if name.startswith("DB_TYPE_")):
        found.append(oracle.field(column))
    assert len(found) > 50
    assert [field.type for field in found if (field.carried_as or field.type).kind == "other"] == []


@sources("oracle")
def test_oracles_types_arrive_without_a_cursor(replica):
    replica.copy(
        "id RAW(4), n NUMBER, f BINARY_DOUBLE, d DATE, t TIMESTAMP(6), c CLOB, b BLOB, v NVARCHAR2(9)",
        "HEXTORAW('00ff'), 0.5, 0.1, DATE '2026-01-02', TIMESTAMP '2026-01-02 03:04:05.000006', TO_CLOB('c'), "
        "HEXTORAW('01'), 'é'",
    )
    assert (replica.sync(), replica.sync(), replica.read) == ({"inserted": 1}, {}, 0)
    moments = datetime(2026, 1, 2), datetime(2026, 1, 2, 3, 4, 5, 6)
    assert replica.rows() == [(b"\0\xff", Decimal("0.5"), 0.1, *moments, "c", b"\1", "é")]
    replica.change("UPDATE {t} SET d = DATE '0044-03-15 BC'")
    assert (replica.sync(), replica.texts("d")) == ({"updated": 1}, [("0044-03-15 (BC) 00:00:00",)])


@sources(slow=["snowflake", "snowflake>postgres"])
def test_snowflakes_types_arrive(replica):
    replica.copy("id NUMBER(38,0), n NUMBER(9,2), d DATE, z TIMESTAMP_TZ, b BINARY, f BOOLEAN")
    replica.add("1, 1.5, '2026-01-02', '2026-01-02 09:00:00+09:00', NULL, TRUE")
    assert replica.sync() == {"inserted": 1}
    moment = datetime.fromisoformat("2026-01-02T00:00Z")
    assert replica.rows() == [(1, Decimal("1.5"), date(2026, 1, 2), moment, None, True)]
    with replica.session() as session:  # the stand-in describes no column as a VARIANT
        db = session.reader("shop")
        variant = Field("PARSE_JSON('[1]')", Type("other", native="VARIANT"))
        assert db.row(f"SELECT {db.dialect.exported(variant)}") == ("[1]",)


ODD = "id int, day date, at timestamptz, n numeric(9,2)"
ODD_ROWS = (
    "1, 'infinity', '20226-01-01', 1",
    "2, '0044-03-15 BC', '-infinity', 1",
    "3, NULL, NULL, 'NaN'",
    "4, NULL, NULL, 1",
)


@sources("postgres", "postgres>postgres", slow=["postgres>snowflake", "postgres>oracle"])
def test_an_odd_value_is_carried_where_the_warehouse_holds_it(replica):
    replica.copy(ODD, *ODD_ROWS)
    replica.sync()
    warehouse = replica.config["warehouse"]["type"]
    rejected = {"postgres": [], "duckdb": [3]}.get(warehouse, [1, 2, 3])
    assert [reject.origin for reject in replica.loaded.sample_open_rejects] == [f"id = {n}" for n in rejected]
    assert replica.rows("id") == [(n,) for n in (1, 2, 3, 4) if n not in rejected]
    if len(rejected) < 3:
        first, second, *_ = replica.texts("id", "day", "at")
        assert (first, second[1].replace("(BC)", "BC")) == (
            ("1", "infinity", "20226-01-01 00:00:00+00"),
            "0044-03-15 BC",
        )


@sources("postgres", slow=["postgres>snowflake", "postgres>oracle"])
@pytest.mark.parametrize("cursor", [pytest.param([], marks=pytest.mark.exhaustive), "version"])
def test_a_reject_is_kept_once_and_is_open_until_it_is_mended(replica, cursor):
    def step(change, **options):
        replica.change(f"UPDATE {{t}} SET version = version + 9{change}")
        replica.sync(**options)
        return replica.loaded.rejected_rows, replica.loaded.open_rejects, replica.rows("n")[0][0]

    replica.copy("id int, version int, n numeric(9,2)", "1, 1, 1", cursor=cursor)
    replica.sync()
    assert step(", n = 'NaN'", dry_run=True) == step("") == (1, 1, 1)
    (reject,) = replica.loaded.sample_open_rejects
    assert (reject.origin, "`column_types: {n: text}`" in reject.reason) == ("id = 1", True)
    assert step("") == (0, 1, 1)
    assert replica.reconcile().unrepaired_keys == 1
    assert step(", n = 2") == (0, 0, 2)
    assert step(", n = 'NaN'") == (1, 1, 2)
    assert step("", mode="dismiss_rejects") == step("") == (0, 0, 2)


@sources("mysql>postgres", slow=["mysql>oracle"])
def test_text_and_dates_that_only_mysql_holds_reject_their_rows(replica):
    replica.copy("id varbinary(9), day date, v varchar(9)", "'a', '2026-02-30', 'x'", "'b', '2026-00-00', 'x'")
    replica.add(r"'c', NULL, 'x\0'", "'d', '0000-00-00', 'x'")
    holds_nul = replica.config["warehouse"]["type"] == "oracle"
    if holds_nul:  # but its stand-in does not
        replica.change("DELETE FROM {t} WHERE id = 'c'")
    assert replica.sync() == {"inserted": 1}
    found = replica.rows("audit__source_file", "audit__text", table="bronze/t__rejects")
    assert found == [("id = 61", "2026-02-30"), ("id = 62", "2026-00-00"), ("id = 63", "x\ufffd")][: 3 - holds_nul]


@sources("mysql", slow=["mysql>oracle"])
@pytest.mark.skipif(bool(MYSQLD), reason="only MariaDB stores one")
def test_half_a_character_rejects_its_row_alone(replica):
    replica.copy("id int, v varchar(9)", "1, x'eda080'", "2, ''", "3, NULL", "4, '\ufffd'")
    assert replica.sync() == {"inserted": 3}
    (reject,) = replica.loaded.sample_open_rejects
    assert (reject.origin, reject.reason.partition(":")[0]) == ("id = 1", "v has text that is not valid Unicode")


@sources(slow=["postgres>oracle"])
def test_a_key_too_long_for_oracle_rejects_its_row_alone(replica):
    replica.copy("id text", "repeat('é', 2001)", "repeat('é', 2000)")
    assert (replica.sync(), "more than 4000 bytes" in replica.loaded.sample_open_rejects[0].reason) == (
        {"inserted": 1},
        True,
    )
