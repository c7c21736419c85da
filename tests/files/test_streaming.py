"""Files are read in blocks and kept in batches. Neither changes a row, wherever a block happens to end."""

import json
import random

import pyarrow as pa
import pytest

from incremental_assets import Files
from incremental_assets.sources.files.reading.parsed import Offer
from incremental_assets.sources.files.reading.reader import FileReader
from incremental_assets.sources.files.reading.spans import Span
from tests.files.helpers import as_table

SEEDS = range(8)
READING = "incremental_assets.sources.files.reading"

# Each field as it is written, and its value.
FIELDS = {
    "": None,
    "1.50": "1.50",
    " é ": " é ",
    "語": "語",
    " ": " ",
    "\x1a": "\x1a",
    "\ufeff": "\ufeff",
    "#": "#",
    "\\": "\\",
    "'": "'",
    '""': "",
    '"a"': "a",
    '"a""b"': 'a"b',
    '",;|\t"': ",;|\t",
    ' "a"': "a",
    '"a" ': "a",
    'a"': 'a"',
    '"a\n"': "a\n",
    '"\r\n"': "\r\n",
    '"\n1,2\n"': "\n1,2\n",
}
# The fields after the first of a malformed row, in a table of three columns.
MALFORMED_FIELDS = [[], ["a"], ["a", "b", "c"], ["a", "b", ""], ['"a" "b"', "c"], ["\0", "c"], ["x" * 70, "c"]]

# Each value of JSON as it is written, and its text.
VALUES = {
    **{number: number for number in ("0", "-0", "1.50", "1E5", "-1e-07", "1" * 40, "0.0000001", "true", "NaN")},
    "null": None,
    '""': "",
    '"é語😀 ,:{}[]\x7f\u2028\ufeff"': "é語😀 ,:{}[]\x7f\u2028\ufeff",
    r'"\"\\\/\n\r\b\u00E9\u001F\u0022\ud83d\ude00\\u0000"': '"\\/\n\r\bé\x1f"😀\\u0000',
    '"\t"': "\t",
    "[]": "[]",
    r'[1.0 , {"a" : "\u00e9\/\u001F"}, null]': r'[1.0,{"a":"é/\u001f"},null]',
    '[{"a": 1, "a": -Infinity}]': '[{"a":1,"a":"-Infinity"}]',
}
MALFORMED_RECORDS = [
    *(f'{{"a":{value}}}' for value in ("01", "1.", ".5", "+1", "1e", "True", "", "[1,]", "[1}", "٣", r'"\x"')),
    *(f'{{"a":"{text}"}}' for text in (r"\u0000", r"\ud83d", r"\uDE00", r"\u12", "x" * 70)),
    *("1", '{"a":1', '{"a":1}{"a":2}', '{"a":1,}', '{"a":1,"a":1}', r'{"a":1,"\u0061":2}'),
]


@pytest.fixture(params=[40, 100_000], ids=["small blocks", "one block"])
def block_size(request, monkeypatch):
    monkeypatch.setattr(f"{READING}.encodings.FIRST_BLOCK", request.param)
    monkeypatch.setattr(f"{READING}.encodings.LARGEST_BLOCK", request.param)
    monkeypatch.setattr(f"{READING}.csv.table.LARGEST_BLOCK", request.param)  # which are parsed in threads


@pytest.mark.parametrize("seed", SEEDS)
def test_each_record_of_csv_is_its_row_or_is_rejected_at_its_line(bench, block_size, seed):
    chance = random.Random(seed)
    delimiter = chance.choice(",;|\t")
    text = delimiter.join("abc") + "\n"
    rows = []
    malformed_lines = []
    for number in map(str, range(150)):
        if chance.random() < 0.1:
            fields = chance.choice(MALFORMED_FIELDS)
            malformed_lines.append(len(text.encode().splitlines()) + 1)
        else:
            fields = chance.choices(list(FIELDS), k=2)
            rows.append((number, *(FIELDS[field] for field in fields)))
        text += delimiter.join([number, *fields]) + chance.choice(["\n", "\r\n", "\r", "\n\n", "\n \r\n"])
    table = bench.read(text, delimiter=delimiter, skip_rows=0, max_field_bytes=60)
    assert table.rows == rows
    assert [line for line, _, _ in table.malformed] == malformed_lines


@pytest.mark.parametrize("later", ["x", '"x"', '""', '"x\ny"'])
def test_no_row_vanishes_after_an_unclosed_quote(bench, block_size, later):
    table = bench.read('a,b\n1,"open\n' + "2,x\n" * 50 + f"3,{later}\n" + '4,"open')
    assert table.rows == [("2", "x")] * 50 + [("3", later.strip('"'))]
    assert [text for _, text, _ in table.malformed] == ['1,"open', '4,"open']


@pytest.mark.parametrize("settings", [{}, {"flatten": True}, {"records": "r.s"}], ids=str)
@pytest.mark.parametrize("seed", SEEDS)
def test_each_line_of_json_is_its_row_or_is_rejected_at_its_line(bench, block_size, seed, settings):
    chance = random.Random(seed)
    lines = ['{"a":1,"b":null,"c":null}'] * 2
    rows = [("1", None, None)] * 2
    malformed_lines = []
    for _ in range(100):
        if chance.random() < 0.1:
            lines.append(chance.choice(MALFORMED_RECORDS))
            malformed_lines.append(len(lines))
        else:
            members = {key: chance.choice(list(VALUES)) for key in chance.sample("abc", chance.randint(0, 3))}
            blank = chance.choice(["", " "])
            lines.append("{" + f",{blank}".join(f'"{key}":{blank}{value}' for key, value in members.items()) + "}")
            rows.append(tuple(VALUES[members.get(key, "null")] for key in "abc"))
    if "records" in settings:
        lines = [f'{{"s": 1, "\\u0072": {{"s": {line}, "r": {{}}}}}}' for line in lines]
    text = "".join(line + chance.choice(["\n", "\r\n", "\r"]) for line in lines)
    table = bench.read(text, "a.jsonl", max_field_bytes=60, **settings)
    assert table.rows == rows
    assert [line for line, _, _ in table.malformed] == malformed_lines


@pytest.mark.parametrize(
    ("usual", "late", "columns", "last_row"),
    [
        ('{"a":1}', '{"a":1,"new":2}', ("a", "new"), ("1", "2")),
        ('{"a":1}\n{"A":2}', '{"A":3}', ("a",), ("3",)),
        ('{"a":1}\n{"A":2}', '{"a":1,"A":2}', ("a", "a_2"), ("1", "2")),
        ('{"a":null}\n{"a":{"b":1}}', '{"a":1}', ("a", "a_b"), ("1", None)),
    ],
)
def test_one_late_line_changes_the_columns_of_all(bench, block_size, usual, late, columns, last_row):
    table = bench.read(f"{usual}\n" * 100 + late, "a.jsonl", flatten=True)
    assert (table.columns, table.rows[-1], table.malformed) == (columns, last_row, [])


def test_one_late_line_is_held_to_the_rules(bench, block_size):
    usual = '{"a":{"b":1}}\n' * 100
    late = '{"a":{"b":1},"a.b":2}'
    assert bench.read(usual + late, "a.jsonl", flatten=True).malformed == [(101, late, "has the same key twice")]
    assert "nested more than" in bench.refusal(usual + '{"a":' + "[" * 101 + "]" * 101 + "}", "a.jsonl")


def test_an_offer_comes_from_any_of_the_first_records(bench, block_size):
    parsed = bench.parse('{"a":"x"}\n' * 19 + '{"a":{"b":1}}\n', "a.jsonl")
    assert parsed.offers == (Offer("flatten", value=True, columns=("a_b",)), Offer("records", "a", ("b",)))


def test_a_document_may_end_a_block_anywhere(bench, block_size):
    records = [{"id": number, "v": "x" * number} for number in range(60)]
    table = bench.read(json.dumps({"data": records}, indent=1), "a.json", records="data")
    assert table.rows == [(str(record["id"]), record["v"]) for record in records]


@pytest.mark.parametrize(("name", "first_line", "line"), [("a.csv", "a\n", "@\n"), ("a.jsonl", "null\n", '{"a":@}\n')])
def test_a_span_gives_its_own_lines_under_the_files_line_numbers(bench, block_size, name, first_line, line):
    values = [*map(str, range(2, 50)), "5,0", *map(str, range(51, 100))]  # each is its line's number
    path = bench.deliver(first_line + "".join(line.replace("@", value) for value in values), name)
    table = as_table(bench.reader().read(path, name, Span(48, 53)))
    assert table.rows == [("48",), ("49",), ("51",), ("52",)]
    assert [line for line, _, _ in table.malformed] == [50]


def test_one_ragged_row_in_a_large_file_keeps_its_line_and_takes_no_row_number(bench):
    rows = '1,"two, or so",3\r\n' * 10_000
    parsed = bench.parse(f"a,b,c\r\n{rows}4,5\r\n{rows}")
    assert as_table(parsed).malformed == [(10_002, "4,5", "has 2 fields where the header has 3")]
    numbers = [number for batch in parsed.batches() for number in batch["audit__row_number"].to_pylist()]
    assert numbers == list(range(1, 20_001))


def test_rows_beyond_the_budget_of_all_files_wait_on_disk(bench):
    budget = 100_000
    reader = FileReader(Files(path="."), bench.folder / "scratch", memory_budget=budget)
    before = pa.system_memory_pool().bytes_allocated()
    files = []
    for number in range(50):
        path = bench.deliver("a,b\n" + f"{number},{'x' * 100}\n" * 100 + "ragged\n", "a.csv")
        files.append(reader.read(path, "a.csv"))
    assert 0 < pa.system_memory_pool().bytes_allocated() - before < 2 * budget
    for number, parsed in [*enumerate(files)] * 2:
        table = as_table(parsed)
        assert table.rows == [(str(number), "x" * 100)] * 100
        assert [text for _, text, _ in table.malformed] == ["ragged"]
