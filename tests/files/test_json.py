import gzip

import pytest

from incremental_assets.sources.files.reading.json import flat

LINES = '{"id": 1, "name": "Zoë"}\n{"name": "Bob", "id": 2}\n'
ARRAY = '[\n  {\n    "id": 1,\n    "name": "Zo\\u00eb"\n  },\n  {"id": 2, "name": "Bob"}\n]\n'
ROWS = [("1", "Zoë"), ("2", "Bob")]
FORMS = {
    "lines": LINES,
    "array": ARRAY,
    "array on one line": ARRAY.replace("\n", ""),
    "objects over several lines": LINES.replace("{", "{\n").replace(",", ",\n"),
    "bom, crlf and blank lines": "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n"),
    "spellings of a key": LINES.replace('"id": 2', '"ID": 2'),
}


@pytest.mark.parametrize("name", ["a.json", "a.JSONL"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_under_either_extension(bench, form, name):
    table = bench.read(FORMS[form], name)
    assert (table.columns, table.rows, table.malformed) == (("id", "name"), ROWS, [])


@pytest.mark.parametrize("name", ["a.json", "a.JSONL"])
def test_json_may_be_compressed_or_in_another_encoding(bench, name):
    assert bench.read(ARRAY.encode("utf-16"), name, encoding="utf-16").rows == ROWS
    assert bench.read(gzip.compress(LINES.encode()), f"{name}.gz").rows == ROWS


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("12345678901234567890.123456789012345678900", "12345678901234567890.123456789012345678900"),
        ("-1E400", "-1E400"),
        pytest.param("9" * 5000, "9" * 5000, id="long integer"),
        ("0.0000001", "0.0000001"),
        ("-0", "-0"),
        ("[-0, -0.0]", "[-0,-0.0]"),
        ("18446744073709551616", "18446744073709551616"),
        ('"a\tb"', "a\tb"),
        ('{"x": 1, "x": 2}', '{"x":1,"x":2}'),
        ("NaN", "NaN"),
        ('[NaN, {"x": -Infinity}, Infinity]', '["NaN",{"x":"-Infinity"},"Infinity"]'),
        ("true", "true"),
        ("null", None),
        ('""', ""),
        ('" a\\r\\n\\"b\\" "', ' a\r\n"b" '),
        ('{"x": [1.10, "1", null, "é\\u0000"], "x": {}}', '{"x":[1.10,"1",null,"é\\u0000"],"x":{}}'),
    ],
)
def test_values_keep_every_digit(bench, value, text):
    assert bench.read(f'{{"a": {value}}}', "a.jsonl").rows == [(text,)]
    assert bench.read(f'[{{"a": {value}}}]', "a.json").rows == [(text,)]


@pytest.mark.parametrize("number", ["1.50", "-0"], ids=["fast", "exact"])
@pytest.mark.parametrize("last", ["", ',"z":1,"z":2'], ids=["plain", "repeated key"])
def test_the_order_of_a_nested_objects_keys_changes_no_text(bench, number, last):
    ordered = f'{{"B":[{{"x":{number},"y":null}}],"a":1,"a b":2{last},"é":3}}'
    shuffled = f'{{"é":3{last},"a b":2,"a":1,"B":[{{"y":null,"x":{number}}}]}}'
    assert bench.read(f'{{"v":{ordered}}}\n{{"v":{shuffled}}}\n', "a.jsonl").rows == [(ordered,)] * 2


def test_objects_without_keys_give_no_columns(bench):
    parsed = bench.parse("{}\n{}\n", "a.jsonl")
    assert (parsed.columns, parsed.malformed_rows) == ((), 0)


def test_absent_keys_are_null(bench):
    table = bench.read('{"a": 1}\n{}\n{"b": "x\\ny", "B": 3}\n', "a.jsonl")
    assert table.columns == ("a", "b", "b_2")
    assert table.rows == [("1", None, None), (None, None, None), (None, "x\ny", "3")]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"id": 9, "na', "is not valid JSON"),
        ("[9]", "is not a JSON object"),
        ('{"id": 8, "id": 9}', "has the same key twice"),
        ('{"id": 8, "\\u0069d": "\\u0022\\u0022"}', "has the same key twice"),
        ('{"id": 8}{"id": 9}', "is not valid JSON"),
        ('{"id": "\\u0000"}', "holds a NUL"),
        ('{"id": "\\ud800"}', "surrogate"),
    ],
)
def test_a_broken_line_is_a_malformed_row(bench, line, reason):
    table = bench.read(f"{line}\n{LINES}{line}", "a.jsonl")
    assert table.rows == ROWS
    assert [row[:2] for row in table.malformed] == [(1, line), (4, line)]
    assert reason in table.malformed[0][2]


@pytest.mark.parametrize("content", ["", "[]", " [\n]\n"])
def test_a_file_with_no_records_has_no_columns(bench, content):
    table = bench.read(content, "a.json")
    assert (table.columns, table.rows) == ((), [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [(ARRAY[:-3], "line 6"), (ARRAY.replace("1,", "1"), "line 4"), ("[1, 2]", "JSON object")],
)
def test_a_broken_array_is_refused(bench, content, cause):
    assert cause in bench.refusal(content, "a.json")


def test_an_array_is_streamed(bench):
    rows = [(str(n), "x" * 999) for n in range(3000)]
    table = bench.read("[" + "".join(f'{{"a": {a}, "b": "{b}"}},\n' for a, b in rows) + "7]", "a.json")
    assert (table.rows, table.malformed) == (rows, [(3001, "7", "is not a JSON object")])


def test_numbers_with_a_point_are_marked_by_column(bench):
    parsed = bench.parse(
        '{"Unit Price": 1.5, "n": 2}\n{"unit_price": "1.5", "n": 2.0}\n{}', "a.jsonl", mark_numbers=True
    )
    marks = [mark for batch in parsed.batches() for mark in batch["audit__numbers"].to_pylist()]
    assert marks == [",unitprice,", ",n,", ","]


ODD_VALUES = [
    *('""', '"null"', '" é 日本 "', '"a,b:c"', '"a\tb"', '"{"', '"}"', '"["', '"\\""', '"\\u0000"', '"\0"', '"', "'a'"),
    *("null", "true", "false", "nul", "NaN", "-0", "1.50", "1E5", "-1e-400", "9" * 50, "01", "1.", "+1", ".5", "-", ""),
    *("{}", "[1]", '1, "id": 2', '1, "v": null', '1, "new": 1', '1, "ID": 2', '1} {"id": 2', "1\n", "1,", " 1 "),
]


@pytest.mark.parametrize("line", [*(f'{{"id": 7, "v": {value}}}' for value in ODD_VALUES), "{}", '{"v": 1}', "", "1"])
def test_a_line_among_flat_ones_reads_as_it_does_when_all_are_decoded(bench, monkeypatch, line):
    taken = []
    columns = flat.columns
    text = '{"id": 1, "v": "first"}\n' * 2000 + f"{line}\n" + '{"v": 2.0, "id": 3}\n' * 5000
    monkeypatch.setattr(flat, "columns", lambda *given: taken.append(columns(*given)) or taken[-1])
    quick = bench.read(text, "a.jsonl")
    monkeypatch.setattr(flat, "columns", lambda *_: None)
    assert quick == bench.read(text, "a.jsonl")
    assert any(taken) or '"ID"' in line  # a second spelling of a key takes the full way from then on
