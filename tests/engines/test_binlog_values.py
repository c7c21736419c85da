"""Each value arrives from the binlog exactly as it does in a plain copy."""

import random
import struct

import pytest

from tests.databases.shop import TYPES
from tests.engines.binlog import logged_on, on_mariadb, on_mysql, server_set

pytestmark = pytest.mark.needs("mysql")

TIMES = ["'-838:59:59'", "'-00:00:00.5'", "'-01:02:03.456789'", "'-00:00:01.01'", "'00:00:00'", "'100:00:00.000100'"]
MOMENTS = ["'2026-03-08 02:30:00.123456'", "'0000-00-00'", "'2038-01-19 03:14:07'", "'1970-01-01 00:00:01.05'"]
NO_DATES = ["'2026-00-00'", "'2026-02-30'", "'0000-01-01'", "'0001-01-01'", "'2024-02-29'"]
EVERY_BYTE = f"x'{bytes(range(1, 256)).hex()}'"
LABELS = ", ".join(f"'l{number}'" for number in range(300))
MORE_TYPES = {
    "year": ["0", "2000"],
    "tinyint": ["-128", "127"],
    "tinyint unsigned": ["255"],
    "smallint": ["-32768"],
    "smallint unsigned": ["65535"],
    "bit(1)": ["0", "1"],
    "mediumint": ["-8388608", "-1"],
    "mediumint unsigned": ["16777215"],
    "bit(9)": ["257"],
    "float": ["0.1", "-0e0", "3.4e38", "1e-40"],
    "float(7,3)": ["1234.567"],
    "double": ["-0e0", "1e15", "1e-7"],
    "double(10,2) zerofill": ["1.1"],
    "decimal(9,9)": ["-0.000000001", "0.999999999"],
    "decimal(18,0)": ["-999999999999999999", "1000000000", "0"],
    "decimal(8,2) zerofill": ["1.5"],
    "decimal(65,30)": ["0", "-100", f"{'9' * 35}.{'9' * 30}", "0.5"],
    "decimal(40,0)": ["1000", "0"],
    "decimal(45,2) zerofill": ["10.5", "0"],
    "date": NO_DATES,
    **{f"time({scale})": TIMES for scale in range(7)},
    **{f"datetime({scale})": MOMENTS + NO_DATES for scale in (0, 1, 4, 6)},
    **{f"timestamp({scale}) NULL": MOMENTS for scale in (0, 2, 5)},
    "char(5)": ["'a  '", "' a'", "''"],
    "char(255)": ["REPEAT('日', 255)", "'a'"],
    "char(3) CHARACTER SET utf32": ["'🍵 '", "''"],
    "binary(4)": ["x'61'", "x'0020'", "''", "x'20202020'"],
    "varbinary(300)": ["x'6100'", EVERY_BYTE],
    "mediumblob": ["REPEAT(x'ff', 70000)"],
    "longtext": ["'a '"],
    "text CHARACTER SET latin1": [EVERY_BYTE],
    "text CHARACTER SET cp1251": [EVERY_BYTE],
    "varchar(9) CHARACTER SET ascii": ["'abc'"],
    "varchar(9) CHARACTER SET sjis": ["'日本'", "x'5c7e815f'"],
    "varchar(9) CHARACTER SET utf16": ["'a🍵'"],
    "varchar(9) CHARACTER SET utf8mb3": ["'é'"],
    "enum('é', '€', '') CHARACTER SET latin1": ["'é'", "'€'", "''", "'invalid'"],
    "enum('я', 'b') CHARACTER SET koi8r": ["'я'"],
    "enum('a', 'b') CHARACTER SET binary": ["'b'"],
    f"enum({LABELS}, '{'long' * 60}')": ["'l299'", "301"],
    "set('z', 'é', 'a') CHARACTER SET latin1": ["'a,z'", "7", "0"],
    "set('', 'a', 'b')": ["1", "3", "7"],
    f"set({', '.join(LABELS.split(', ')[:64])})": ["'l0,l63'"],
    "point": ["ST_GeomFromText('POINT(10.1 1e-20)', 4326)"],
    "geometry": ["ST_GeomFromText('MULTIPOINT(1 1, 2 2)')", "ST_GeomFromText('POLYGON((0 0, 0 1, 1 1, 0 0))')"],
    "varchar(3) COLLATE utf8mb4_bin": ["'end'"],
}


@pytest.fixture
def logged(servers):
    with logged_on(servers("mysql")) as logged:
        yield logged


def assert_arrive_as_in_a_copy(logged, types):
    """Put all the types in one table, since each one's description shifts those of the others."""
    columns = ", ".join(f"c{position} {name}" for position, name in enumerate(types))
    logged.create(f"id int PRIMARY KEY, {columns}")
    for row in range(max(map(len, types.values())) + 1):
        values = [each[row] if row < len(each) else "NULL" for each in types.values()]
        logged.execute(f"INSERT INTO t VALUES ({row}, {', '.join(values)})")
    assert logged.coverage().obstacle is None
    assert logged.read().unreadable == {}
    assert_same(logged.written(), logged.plain())


def assert_same(found, wanted):
    pairs = [(name, row[name], other[name]) for row, other in zip(found, wanted, strict=True) for name in other]
    assert [pair for pair in pairs if repr(pair[1]) != repr(pair[2])] == []  # repr tells -0.0 from 0.0


def test_the_shops_types(logged):
    assert_arrive_as_in_a_copy(logged, {name: [sql for sql, _ in each] for name, each in TYPES["mysql"].items()})


def test_the_other_types(logged):
    assert_arrive_as_in_a_copy(logged, MORE_TYPES)


@on_mariadb
def test_mariadbs_own_types(logged):
    uuids = ["123e4567-e89b-12d3-a456-426655440000", "123e4567-e89b-72d3-a456-4266554400ff", "0" * 32]
    types = {
        "uuid": [f"'{each}'" for each in uuids],
        "inet6": ["'::'", "'2001:db8::'", "'::ffff:192.0.2.1'", "'1:0:2:3:4:5:6:7'"],
        "year(2)": ["1999", "2005"],
        "inet4": ["'192.0.2.0'"],
        "varchar(9) COLLATE utf8mb4_uca1400_ai_ci": ["'é'"],
        "text UNIQUE": ["'it has a hidden hash'"],
    }
    assert_arrive_as_in_a_copy(logged, types)


@on_mysql
def test_mysqls_json_and_vectors(logged):
    chance = random.Random(1)
    doubles = [struct.unpack("d", chance.randbytes(8))[0] for _ in range(200)]
    doubles += [
        sign * digits * 10.0**power for power in range(-20, 22) for digits in (1, 1.5, 1 / 3) for sign in (1, -1)
    ]
    typed = "CURDATE(), NOW(6), CAST('-01:02:03.5' AS TIME(1)), 1.50, -0.5, 10.0, x'00ff', REPEAT(x'01', 200), b'101'"
    documents = [
        f"'{[each for each in doubles if each == each]}'",
        "'[0.0, -0.0, 1, -1, 70000, -70000, 5000000000, 18446744073709551615, true, false, null, {}, []]'",
        r"""'{"bb": "\\u0000\\u001f\\u007f\\b\\f\\n\\r\\t\\"\\\\/é🍵", "a": {"": ""}}'""",
        f"JSON_ARRAY({typed})",
        "JSON_OBJECT('long', REPEAT('x', 70000), 'n', 70000, 'list', JSON_ARRAY(REPEAT('y', 70000), -70000))",
        "'\"text\"'",
    ]
    types = {"json": documents, "vector(2)": ["STRING_TO_VECTOR('[1, 2]')"], "text CHARACTER SET latin1": ["'é'"]}
    if not logged.is_at_least(9):
        del types["vector(2)"]
    assert_arrive_as_in_a_copy(logged, types)


def test_invisible_and_generated_columns(logged):
    logged.create("id int PRIMARY KEY, a int, h int INVISIBLE DEFAULT 7, v int AS (a + 1), s int AS (a * 2) STORED")
    logged.execute("CREATE INDEX i ON t (a)", "INSERT INTO t (id, a) VALUES (1, 1)", "UPDATE t SET a = 5")
    logged.read()
    assert logged.actions("a", "h", "v", "s") == [("WRITE", 1, 7, 2, 2), ("WRITE", 5, 7, 6, 10)]


def test_a_keyless_rows_delete_has_its_generated_values(logged):
    logged.create("a int, b text, v text AS (CONCAT(b, a))", key=[])
    logged.execute("INSERT INTO t (a, b) VALUES (1, 'x')", "UPDATE t SET a = 2", "DELETE FROM t")
    logged.read()
    assert logged.actions("v") == [("WRITE", "x1"), ("DELETE", "x1"), ("WRITE", "x2"), ("DELETE", "x2")]


def test_keys_that_are_binary_or_no_dates(logged):
    logged.create("b binary(3), d date, m timestamp(2), PRIMARY KEY (b, d, m)", key=["b", "d", "m"])
    logged.execute("INSERT INTO t VALUES (x'0a', '0000-00-00', '0000-00-00'), (x'ff', '2026-02-30', '2026-01-01')")
    logged.read()
    assert_same(logged.written(), logged.plain())
    assert logged.actions("b", "audit__out_of_range_1") == [
        ("WRITE", "0a0000", "0000-00-00"),
        ("WRITE", "ff0000", "2026-02-30"),
    ]


@on_mariadb
@pytest.mark.parametrize(
    "period",
    ["", ", s timestamp(6) AS ROW START INVISIBLE, e timestamp(6) AS ROW END INVISIBLE, PERIOD FOR SYSTEM_TIME (s, e)"],
    ids=["hidden", "declared"],
)
def test_a_system_versioned_table_gives_its_current_rows(logged, period):
    logged.execute(f"CREATE TABLE t (id int PRIMARY KEY, a int {period}) WITH SYSTEM VERSIONING")
    logged.follow("t")
    logged.execute("INSERT INTO t VALUES (1, 1)", "UPDATE t SET a = 2", "DELETE FROM t", "INSERT INTO t VALUES (1, 3)")
    assert (logged.coverage().obstacle, logged.read().unreadable) == (None, {})
    assert logged.actions("id", "a") == [("WRITE", 1, 1), ("WRITE", 1, 2), ("DELETE", 1, None), ("WRITE", 1, 3)]
    assert_same(logged.written()[-1:], logged.plain())


@on_mariadb
def test_compressed_events_are_read(logged):
    logged.create("id int PRIMARY KEY, a text")
    with server_set(logged, log_bin_compress=1, log_bin_compress_min_len=10):
        logged.execute("TRUNCATE TABLE t", "INSERT INTO t VALUES (1, REPEAT('a', 300))", "UPDATE t SET a = 'b'")
    logged.read()
    assert logged.actions("a") == [("TRUNCATE", None), ("WRITE", "a" * 300), ("WRITE", "b")]


def test_half_a_surrogate_pair_stays_bytes(logged):
    logged.create("id int PRIMARY KEY, a text")
    logged.execute("INSERT INTO t VALUES (1, x'eda080')")
    batches = []
    subscriptions = {"t": logged.subscription("t")}
    until = logged.log.end()
    logged.log.read(subscriptions, after=logged.position, until=until, keep=lambda _, batch: batches.append(batch))
    assert batches[0]["a"].to_pylist() == [row["a"] for row in logged.plain()]


def test_changes_from_before_ddl_have_the_present_columns(logged):
    logged.create("id int PRIMARY KEY, gone int, n int, word varchar(9)")
    logged.execute("INSERT INTO t VALUES (1, 1, 5, '12')")
    logged.execute(
        "ALTER TABLE t DROP gone, ADD new int DEFAULT 3 FIRST, MODIFY n varchar(9), MODIFY word decimal(9,2)"
    )
    logged.execute("INSERT INTO t VALUES (4, 2, 'x', 1.5)")
    span = logged.read()
    assert (span.altered, span.unreadable) == ({"t": "it was altered"}, {})
    assert logged.actions("new", "id", "n", "word") == [("WRITE", None, 1, "5", 12), ("WRITE", 4, 2, "x", 1.5)]


def test_a_value_that_its_present_type_cannot_hold_is_not_given(logged):
    logged.create("id int PRIMARY KEY, word varchar(9)")
    logged.execute("INSERT INTO t VALUES (1, 'secret')", "DELETE FROM t", "ALTER TABLE t MODIFY word int")
    assert logged.read().unreadable == {"t": "a value of its column word does not fit the type that it has now"}
