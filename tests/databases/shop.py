"""A database of awkward types and keys, changed at random, with a model of what its replica must hold.

Each value is a pair: SQL that writes it in the source, and the text that DuckDB must show for it.
"""

from dataclasses import dataclass, field
from itertools import cycle

from incremental_assets.core.names import fold

NULL = "NULL", None


def same(*texts):
    return [("'" + text.replace("'", "''") + "'", text) for text in texts]


WORDS = same("", " ", "NULL", "a", "A", "a ", "a,b", 'it\'s "so"', "two\nlines", "日本語 🍵", "-", "\ufeffbom")
COMMON = {
    "int": same("0", "-2147483648", "2147483647"),
    "bigint": same("9007199254740993", "-9223372036854775808"),
    "decimal(10,2)": same("0.00", "-99999999.99", "1.10"),
    "decimal(38,10)": same("1234567890123456789012345678.0123456789", "0.0000000001"),
    "double precision": same("0.1", "0.10000000000000002", "1.7976931348623157e+308", "-5e-324"),
    "varchar(40)": WORDS,
    "varchar(21)": same("12", "-7"),
    "text": [*WORDS, *same("long " * 2000)],
    "time(6)": same("23:59:59.999999", "00:00:00.000001"),
}
TYPES = {
    "postgres": COMMON | {
        "boolean": same("true", "false"),
        "real": [*same("0.5", "0.1"), ("'NaN'", "nan"), ("'-Infinity'", "-inf")],
        "numeric": [("1e19", "1" + "0" * 19 + "." + "0" * 18), ("-0.5", "-0.5" + "0" * 17)],
        "money": same("-92233720368547758.08", "1.50"),
        "date": [*same("0001-01-01", "infinity", "20226-03-01"), ("'0044-03-15 BC'", "0044-03-15 (BC)")],
        "timestamp": same("2026-03-08 02:30:00.000001", "-infinity", "9999-12-31 23:59:59.999999"),
        "timestamptz": [("'2026-11-01 01:30-06'", "2026-11-01 07:30:00+00"), *same("infinity")],
        "interval": [("'1 mon -2 days'", "P1M-2D"), ("'30 days'", "P30D"), ("'1 mon'", "P1M")],
        "bytea": [("''", ""), (r"'\x00ff'", r"\x00\xFF")],
        "text[]": [("'{}'", "[]"), ("""'{a,NULL,"NULL",""}'""", '["a",null,"NULL",""]')],
        "int[]": [("'{{1,2},{3,4}}'", "[[1,2],[3,4]]"), ("'{1,2,3,4}'", "[1,2,3,4]")],
        "jsonb": same('{"a": [1, null]}', "null", "1.10"),
        "json": same('{"a":1,  "a":2}', '""'),
        "xml": same("<a>b</a>", "text"),
        "point": same("(1.5,-2)", "(0,0)"),
        "int4range": same("[1,5)", "empty"),
        "tsvector": same("'a':1 'b'", ""),
        "bit varying": same("0101", "101", ""),
        "mood": same("sad", "so so"),
        "pair": same("(1,a)", "(,)"),
        "citext": same("Shop", "shop"),
    },
    "mysql": COMMON | {
        "boolean": same("0", "1", "2"),
        "int unsigned": same("4294967295", "0"),
        "bigint unsigned": same("18446744073709551615", "18446744073709551614"),
        "int(6) zerofill": same("42", "0"),
        "float": [("16777215", "16777215.0"), ("16777214", "16777214.0"), *same("0.5")],
        "bit(64)": [("b'101'", "5"), ("x'ffffffffffffffff'", "18446744073709551615")],
        "year": same("1901", "2155"),
        "date": [*same("1000-01-01", "9999-12-31"), ("'0000-00-00'", None)],
        "datetime(6)": [*same("2026-03-08 02:30:00.000001"), ("'0000-00-00 00:00:00'", None)],
        # The two moments are one wall time in the server's zone.
        "timestamp(3) NULL": [(f"'2026-11-01 0{hour}:30:00'", f"2026-11-01 0{hour}:30:00+00") for hour in (7, 8)],
        "time": same("-838:59:59", "100:00:00"),
        "blob": [("''", ""), ("x'00ff'", r"\x00\xFF"), ("x'00fe'", r"\x00\xFE")],
        "varchar(9) CHARACTER SET latin1": same("é", "e", "É", "€"),
        "tinytext": [(r"'a\0b'", "a\0b"), (r"'a\\b'", r"a\b")],
        "enum('sad', 'so so')": same("sad", "so so"),
        "set('a', 'b')": same("", "a,b"),
        "json": same('{"a": [1, null]}', "null"),
        "geometry": [("POINT(1.5, -2)", "POINT(1.5 -2)"),
                     ("ST_GeomFromText('POINT(1 1)', 3857)", "SRID=3857;POINT(1 1)")],
    },
}  # fmt: skip
WIDER = {"int": "bigint", "decimal(10,2)": "decimal(38,2)", "varchar(40)": "text"}
RETYPED = {"bigint": "varchar(21)", "varchar(21)": "bigint"}
# Each kind of key: its type in PostgreSQL and in MySQL, and its nth value.
KEYS = {
    "number": ("bigint", "bigint", lambda n: same(str((-1) ** n * n**5))[0]),
    "word": ("text", "varchar(30)", lambda n: same(f"{['Z', 'a', 'é', ' ', '日', chr(39), ','][n % 7]}{n}")[0]),
    "caseless": ("citext", "varchar(30) COLLATE utf8mb4_general_ci", lambda n: same(f"Shop-{n}")[0]),
    "uuid": ("uuid", "char(36)", lambda n: same(f"{n * 7919:08x}-0000-4000-8000-{n:012x}")[0]),
    "day": ("date", "date", lambda n: same(f"{1000 + n}-02-28")[0]),
    "moment": ("timestamp", "datetime(6)", lambda n: same(f"2026-01-01 00:00:00.{n:05}1")[0]),
    "amount": ("decimal(12,3)", "decimal(12,3)", lambda n: same(f"{n}.500")[0]),
    "bytes": ("bytea", "varbinary(16)", lambda n: same(f"k{n}")[0]),
    "third": ("smallint", "tinyint unsigned", lambda n: same(str(n % 3))[0]),
}
TABLES = {
    **{f"by_{kind}": [kind] for kind in KEYS if kind != "third"},
    **{f"{first}_and_{second}": [first, second] for first, second in [("third", "word"), ("day", "uuid")]},
    "three_parts": ["third", "bytes", "moment"],
    "Events": ["number"],
    "events": ["word"],
    "Order Lines": ["third", "number"],
    "select": ["amount"],
    "no": ["caseless", "third"],
    "only_a_key": ["word", "number"],
    "unique_index": ["word"],
    "partitioned": ["number"],
    "many_numbers": ["number"],
    "many_words": ["third", "caseless"],
}
# Each kind of cursor: its type in PostgreSQL and in MySQL, and what stamps it there. Both servers are in Denver's zone.
CURSORS = {
    "local": ("timestamp", "datetime(6)", "timezone('America/Denver', now())", "CONVERT_TZ(NOW(6), '+0:00', 'SYSTEM')"),
    "utc": ("timestamp", "datetime(6)", "timezone('UTC', now())", "UTC_TIMESTAMP(6)"),
    "zoned": ("timestamptz", "timestamp(6) NULL", "now()", "NOW(6)"),
    "day": ("date", "date", "CAST(timezone('America/Denver', now()) AS date)", "UTC_DATE()"),
    "number": ("bigint", "bigint", "{next}", "{next}"),
    "nullable": ("timestamptz", "timestamp(6) NULL", "NULL", "NULL"),  # as where only an update would stamp it
    None: None,
}  # fmt: skip
COLUMN_NAMES = ["Value", "order", "xmin_", "Größe", "a b", "group", "userName"]


@dataclass
class Table:
    name: str
    key: list[str]
    cursor: str | None  # the kind of its column `stamp`
    columns: dict[str, str] = field(default_factory=dict)  # types by name
    rows: dict[tuple, dict] = field(default_factory=dict)  # by the key's values, the other values by name
    numbered: int = 0

    def __str__(self):
        return f'"{self.name}"'

    def where(self, key):
        return " AND ".join(f"k{position} = {sql}" for position, (sql, _) in enumerate(key))


class Shop:
    def __init__(self, engine, execute, random):
        self.engine = engine
        self.execute = execute
        self.random = random
        self.types = TYPES[engine]
        self.tables = [Table(name, TABLES[name], cursor) for name, cursor in zip(TABLES, cycle(CURSORS))]
        self.named = 0
        self.stamped = 0
        if engine == "postgres":
            execute("CREATE EXTENSION citext", "CREATE TYPE mood AS ENUM ('sad', 'so so')")
            execute("CREATE TYPE pair AS (n int, t text)")
        kinds = [*self.types] * 3
        for table in self.tables:
            if table.name not in ("only_a_key", "partitioned"):
                table.columns = {self.new_name(): kinds.pop() for _ in range(3)}
            self.create(table)
            self.insert(table, 1500 if table.name.startswith("many") else 12)
        execute("CREATE TABLE keyless (line text)")

    def of_engine(self, pair):
        return pair[1] if self.engine == "mysql" else pair[0]

    def stamp(self, table):
        """Return SQL for the next value of a table's cursor, in a list that is empty if it has none."""
        self.stamped += 1
        return [self.of_engine(CURSORS[table.cursor][2:]).format(next=self.stamped)] if table.cursor else []

    def new_name(self):
        self.named += 1
        return f"{COLUMN_NAMES[self.named % len(COLUMN_NAMES)]}{self.named}"

    def value(self, type):
        return self.random.choice([NULL, *self.types.get(type, self.types["decimal(10,2)"])])

    def create(self, table):
        keys = {f"k{position}": self.of_engine(KEYS[kind][:2]) for position, kind in enumerate(table.key)}
        columns = [f"{n} {type} NOT NULL" for n, type in keys.items()] + [
            f'"{n}" {t}' for n, t in table.columns.items()
        ]
        if table.cursor:
            columns.insert(0, f"stamp {self.of_engine(CURSORS[table.cursor][:2])}")
        constraint = "UNIQUE" if table.name == "unique_index" else "PRIMARY KEY"
        create = f"CREATE TABLE {table} ({', '.join(columns)}, {constraint} ({', '.join(keys)}))"
        if table.name != "partitioned":
            self.execute(create)
        elif self.engine == "mysql":
            self.execute(f"{create} PARTITION BY KEY (k0) PARTITIONS 2")
        else:
            part = "CREATE TABLE part_{0} PARTITION OF partitioned FOR VALUES WITH (MODULUS 2, REMAINDER {0})"
            self.execute(f"{create} PARTITION BY HASH (k0)", part.format(0), part.format(1))

    def new_key(self, table):
        table.numbered += 1
        return tuple(KEYS[kind][2](table.numbered) for kind in table.key)

    def insert(self, table, count=2, execute=None):
        new = {self.new_key(table): {n: self.value(type) for n, type in table.columns.items()} for _ in range(count)}
        values = [[sql for sql, _ in (*key, *row.values())] for key, row in new.items()]
        listed = [", ".join([*self.stamp(table), *row]) for row in values]
        (execute or self.execute)(f"INSERT INTO {table} VALUES ({'), ('.join(listed)})")
        table.rows |= new

    def write(self, table, key, values):
        if values:
            sets = ", ".join(f'"{name}" = {sql}' for name, (sql, _) in values.items())
            if table.cursor and self.random.random() < 0.5:  # the other updates stamp nothing
                sets += f", stamp = {self.stamp(table)[0]}"
            self.execute(f"UPDATE {table} SET {sets} WHERE {table.where(key)}")
            table.rows[key] = table.rows[key] | values

    def any_key(self, table):
        return self.random.choice(list(table.rows))

    def update(self, table):
        chosen = self.random.sample(list(table.columns.items()), min(1, len(table.columns)))
        self.write(table, self.any_key(table), {name: self.value(type) for name, type in chosen})

    def swap(self, table):
        first = self.any_key(table)
        second = self.any_key(table)
        for key, values in ((first, table.rows[second]), (second, table.rows[first])):
            self.write(table, key, values)

    def delete(self, table):
        if len(table.rows) > 10:
            self.execute(f"DELETE FROM {table} WHERE {table.where(key := self.any_key(table))}")
            del table.rows[key]

    def delete_most(self, table):
        for key in list(table.rows)[10:]:
            self.execute(f"DELETE FROM {table} WHERE {table.where(key)}")
            del table.rows[key]

    def rekey(self, table):
        """A key that ignores case gets the other case."""
        old = self.any_key(table)
        new = self.new_key(table)
        if "caseless" in table.key:
            new = tuple(tuple(text.swapcase() for text in part) for part in old)
        self.execute(f"UPDATE {table} SET {table.where(new).replace(' AND ', ', ')} WHERE {table.where(old)}")
        table.rows[new] = table.rows.pop(old)

    def add_column(self, table):
        name = self.new_name()
        type = self.random.choice(list(COMMON if table.name == "partitioned" else self.types))
        default = self.value(type) if type in WIDER else NULL
        self.execute(f'ALTER TABLE {table} ADD "{name}" {type} DEFAULT {default[0]}')
        table.columns[name] = type
        table.rows = {key: row | {name: default} for key, row in table.rows.items()}

    def drop_column(self, table):
        if table.columns:
            name = self.random.choice(list(table.columns))
            self.execute(f'ALTER TABLE {table} DROP COLUMN "{name}"')
            for values in (table.columns, *table.rows.values()):
                del values[name]

    def rename_column(self, table):
        # MariaDB cannot rename a JSON column, which its CHECK names.
        if names := [name for name, type in table.columns.items() if type != "json"]:
            old = self.random.choice(names)
            new = self.new_name()
            self.execute(f'ALTER TABLE {table} RENAME COLUMN "{old}" TO "{new}"')
            table.columns = {new if name == old else name: type for name, type in table.columns.items()}
            table.rows = {k: {new if n == old else n: v for n, v in row.items()} for k, row in table.rows.items()}

    def widen_column(self, _):
        narrow = [(t, name, type) for t in self.tables for name, type in t.columns.items() if type in WIDER]
        for table, name, type in self.random.sample(narrow, min(1, len(narrow))):
            verb = f'MODIFY "{name}"' if self.engine == "mysql" else f'ALTER "{name}" TYPE'
            self.execute(f"ALTER TABLE {table} {verb} {WIDER[type]}")
            table.columns[name] = WIDER[type]

    def retype_column(self, _):
        """A number becomes text, or text that is all numbers becomes a number."""
        found = [(t, name, type) for t in self.tables for name, type in t.columns.items() if type in RETYPED]
        for table, name, type in self.random.sample(found, min(1, len(found))):
            new = RETYPED[type]
            change = f'MODIFY "{name}" {new}'
            if self.engine == "postgres":
                change = f'ALTER "{name}" DROP DEFAULT, ALTER "{name}" TYPE {new} USING CAST("{name}" AS {new})'
            self.execute(f"ALTER TABLE {table} {change}")
            table.columns[name] = new

    def stir(self):
        """Some changes to rows, and three to columns."""
        for table in [*self.random.sample(self.tables[:-2], 6), *self.tables[-2:]]:
            for change in self.random.sample([self.insert, self.update, self.swap, self.delete, self.rekey], 3):
                change(table)
        line = self.random.choice("abc")
        self.execute(f"INSERT INTO keyless VALUES ('{line}'), ('{line}')")
        if self.random.random() < 0.3:
            self.execute(f"UPDATE keyless SET line = 'a' WHERE line = '{line}'")
        ddl = [self.add_column, self.drop_column, self.rename_column, self.widen_column, self.retype_column]
        for change in self.random.sample(ddl, 3):
            change(self.random.choice(self.tables))

    def keyless_lines(self):
        return list(self.execute("SELECT line FROM keyless").fetchall())

    def check(self, db, silver_of, tables):
        """`silver_of` gives the replica of a table, by the table's name."""
        for table in tables:
            columns = [*(f"k{position}" for position in range(len(table.key))), *map(fold, table.columns)]
            has = {name for name in db.describe(silver_of[table.name]) if not name.startswith("audit__")}
            assert has - {"stamp"} == set(columns), table.name
            listed = ", ".join(f'CAST("{name}" AS text)' for name in columns)
            found = db.rows(f"SELECT {listed} FROM {silver_of[table.name]}")
            wanted = [
                tuple(text for _, text in (*key, *map(row.get, table.columns))) for key, row in table.rows.items()
            ]
            assert (len(found), set(found) ^ set(wanted)) == (len(wanted), set()), (table.name, table.columns)
