"""Lines that bypass Python give exactly what Python would have given."""

import json
import random

import pytest

from incremental_assets.core.errors import RefusedFile
from incremental_assets.sources.files.reading import lines, scratch, stretches
from incremental_assets.sources.files.reading.csv import records
from incremental_assets.sources.files.reading.csv import table as delimited

SEEDS = range(12)
FIELDS = [
    "",
    "a",
    "1.50",
    " é ",
    "語",
    " ",
    "\x1a",
    "\ufeff",
    "#",
    "\\",
    "'",
    '""',
    '"a"',
    '"a""b"',
    '",;|\t"',
    "x" * 70,
]
ODD_FIELDS = [' "a"', '"a" ', '"a" "b"', '"a" b', '"a\n"', '"\r\n"', '"\n1,2\n"', '"', 'a"', "\0", '"\0"', "\r", "a,b"]
KEYS = ["a", "b", "c", "d", "e", "f"]
ODD_KEYS = ["A", "a ", "a.b", "b.a", "", "é", "\\u0061", 'q\\"', ":", '\\":', "\\\\", "{", "rare"]
CHARACTERS = [
    *"a1é語😀 ,:{}[]'\x7f\u2028\ufeff",
    '\\"',
    "\\\\",
    "\\/",
    "\\n",
    "\\r",
    "\\b",
    "\\u00E9",
    "\\u001F",
    "x" * 40,
]
ODD_CHARACTERS = [
    *'"\\\t\0\r',
    "\\u0000",
    "\\ud83d\\ude00",
    "\\ud83d",
    "\\uDE00",
    "\\u12",
    "\\x",
    "\\\\u0000",
    "\\u0022",
]
SCALARS = ["0", "-0", "1.50", "1E5", "-1e-07", "1" * 40, "0.0000001", "true", "false", "null", "null", "{}", "[]"]
ODD_SCALARS = ["NaN", "-Infinity", "01", "1.", ".5", "+1", "1e", "True", "", "1 ", "[1,]", "[1}", '{"a"}', "٣"]
ODD_LINES = ["", " ", "null", "1", "[{}]", '{"a":1', '{"a":1}{"a":2}', '\ufeff{"a":1}', '{"a":1} ', '{"a":1,}']
WRAPPERS = ['{"r":{"s":@}}', '{"s": 1, "\\u0072": {"s": @, "r": {}}}']
ODD_WRAPPERS = ['{"r":{"s":[@,@]}}', '{"r":{"s":@,"s":@}}', '{"r":{"s":@},"r":1}', '{"r":[{"s":@}]}', '{"r":@}', "@"]


class Writer(random.Random):
    """Makes files that are mostly clean."""

    def pick(self, usual, odd, odds=0.03):
        return self.choice(odd if self.random() < odds else usual)

    def file(self, rows):
        end = self.choice(["\n", "\r\n"])
        return "".join(row + self.pick([end], ["\n", "\r\n", "\r", end * 2]) for row in rows) + self.choice(
            ["", rows[-1]]
        )

    def csv(self, delimiter):
        width = self.randint(1, 4)
        widths = [self.pick([width], [1, width - 1, width + 1]) for _ in range(200)]
        rows = [[self.pick(FIELDS, ODD_FIELDS) for _ in range(count)] for count in widths]
        return self.file([delimiter.join(row) for row in [KEYS[:width], *rows]])

    def json_lines(self, wrapped):
        # Keys with no value at first, and records with nothing to offer, leave the most for later lines to change.
        start = [self.choice(['{"a":1,"b":null}', '{"a":1,"b":null,"c":null,"A":null}'])] * self.randint(1, 25)
        rows = start + [self.pick([self.object(self.randint(0, 5))], ODD_LINES) for _ in range(150)]
        return self.file([self.pick(WRAPPERS, ODD_WRAPPERS).replace("@", row) for row in rows] if wrapped else rows)

    def object(self, depth):
        keys = [self.pick([key], KEYS + ODD_KEYS) for key in self.sample(KEYS, self.randint(0, 3))]
        return (
            "{" + self.listed(f'"{key}"{self.pick([":", ": "], [" :"], 0.01)}{self.value(depth)}' for key in keys) + "}"
        )

    def listed(self, items):
        return self.pick([",", ", "], [" ,", ",\t"], 0.01).join(items)

    def value(self, depth):
        match self.randrange(6 if depth else 4):
            case 0 | 1:
                return self.pick(SCALARS, ODD_SCALARS)
            case 2 | 3:
                return '"' + "".join(self.pick(CHARACTERS, ODD_CHARACTERS) for _ in range(self.randint(0, 4))) + '"'
            case 4:
                return f"[{self.listed(self.value(depth - 1) for _ in range(self.randint(1, 2)))}]"
        return self.object(depth - 1)


@pytest.fixture
def proven(monkeypatch):
    """The length of each stretch that has bypassed Python."""
    counts, add = [], scratch.Rewrite.add_proven
    monkeypatch.setattr(scratch.Rewrite, "add_proven", lambda self, rows, n: (counts.append(n), add(self, rows, n)))
    return counts


@pytest.fixture
def compare(bench, monkeypatch):
    """Reads a file with and without sifting, in blocks that are small enough to end anywhere."""

    def read(path, sifted_from, settings):
        monkeypatch.setattr(lines, "SIFTED_FROM", sifted_from)
        try:
            parsed = bench.reader(**settings).open(path, path.name)
        except RefusedFile as refusal:
            return str(refusal)
        numbered = bench.database.execute(parsed.select).fetchall()
        malformed = parsed.malformed and bench.database.execute(parsed.malformed).fetchall()
        return numbered, malformed, parsed.header, parsed.columns, parsed.warnings, parsed.offers, parsed.suggestions

    def compare(text, name, **settings):
        path = bench.deliver(text, name)
        assert read(path, 0, settings) == read(path, float("inf"), settings)

    monkeypatch.setattr(stretches, "FIRST_BLOCK", 200)
    monkeypatch.setattr(stretches, "LARGEST_BLOCK", 1600)
    monkeypatch.setattr(delimited, "is_regular", lambda *_: False)
    return compare


def test_sifting_csv_changes_nothing(compare, proven, monkeypatch):
    for writer in map(Writer, SEEDS):
        monkeypatch.setattr(records, "MAX_RECORD", writer.choice([200, 10**6, 10**6]))
        delimiter, limit = writer.choice(",,;|\t"), writer.choice([None, 60])
        compare(writer.csv(delimiter), "a.csv", delimiter=delimiter, skip_rows=0, max_field_bytes=limit)
    assert sum(proven) > 50 * len(SEEDS)


@pytest.mark.parametrize("settings", [{}, {"flatten": True}, {"records": "r.s"}], ids=str)
def test_sifting_json_lines_changes_nothing(compare, proven, settings):
    for writer in map(Writer, SEEDS):
        warehouse = {"max_field_bytes": writer.choice([None, None, 60]), "mark_numbers": writer.random() < 0.3}
        compare(writer.json_lines(wrapped="records" in settings), "a.jsonl", **settings, **warehouse)
    assert sum(proven) > 15 * len(SEEDS)


@pytest.mark.parametrize(
    ("usual", "late"),
    [
        ('{"a":1}', '{"a":1,"new":2}'),
        ('{"a":1}\n{"A":2}', '{"a":1,"A":2}'),
        ('{"a":null}\n{"a":{"b":1}}', '{"a":1}'),
        ('{"a":{"b":1}}', '{"a":{"b":1},"a.b":2}'),
        ('{"a":1}', '{"a":1,"\\u0061":2}'),
        ('{"a":1}', '{"a":' + "[" * 101 + "]" * 101 + "}"),
    ],
)
def test_one_late_line_has_its_effect(compare, proven, usual, late):
    compare(f"{usual}\n" * 100 + f"{late}\n{usual}\n", "a.jsonl", flatten=True)
    assert proven


def test_an_offer_comes_from_any_of_the_first_records(compare):
    compare(('{"a":"' + "x" * 100 + '"}\n') * 19 + '{"a":{"b":1}}\n', "a.jsonl")


def test_python_reads_only_the_ragged_row(bench, proven):
    rows = '1,"two, or so",3\r\n' * 10_000
    table = bench.read(f"a,b,c\r\n{rows}4,5\r\n{rows}")
    assert table.malformed == [(10_002, "4,5", "has 2 fields where the header has 3")]
    assert sum(proven) == len(table.rows) == 20_000


@pytest.mark.parametrize("flatten", [False, True])
def test_python_reads_only_the_start_of_usual_json_lines(bench, proven, flatten):
    record = {"id": 1, "name": 'Zoë "Z" 😀', "note": None, "address": {"lines": [{"text": "a, b"}], "zip": 1.5}}
    table = bench.read(f"{json.dumps(record)}\n" * 3000, "a.jsonl", flatten=flatten)
    assert len(set(table.rows)) == 1
    assert sum(proven) > 2800
