import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from incremental_assets.core.errors import RefusedFile
from incremental_assets.sources.files.reading.csv import regular

seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=120,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
widths = st.integers(1, 3)
line_ends = st.sampled_from(["\n", "\r\n", "\r"])
values = st.none() | st.text("a1é語 ,;\t\"'\\\r\n#", max_size=5)
awkward = st.sampled_from(
    ["", "", "a", "a", " ", '""', '"a"', ' "a"', '"a" ', '"a" "b"', '"a\n"', '"\r\n"', '"', 'a"', "\0", "\x1a"]
)


def header(width, delimiter=","):
    return delimiter.join("abc"[:width])


@seeded
@given(st.data(), widths, st.sampled_from(",;\t|"), line_ends, st.sampled_from(["utf-8", "utf-16"]))
def test_what_is_written_is_read(bench, data, width, delimiter, end, encoding):
    def field(value):
        if value is None or (value.strip() and not set(value) & set(f'{delimiter}"\r\n')):
            return value or ""
        return '"' + value.replace('"', '""') + '"'

    rows = data.draw(st.lists(st.tuples(*[values] * width), max_size=5))
    text = end.join([header(width, delimiter), *(delimiter.join(map(field, row)) for row in rows)])
    table = bench.read(text.encode(encoding), delimiter=delimiter, skip_rows=0)
    assert (table.rows, table.malformed) == ([row for row in rows if set(row) != {None}], [])


@seeded
@given(st.data(), widths, line_ends)
def test_reading_in_place_changes_nothing(bench, data, width, end):
    row = st.tuples(*[awkward] * width) | st.lists(awkward, max_size=4)
    rows = data.draw(st.lists(st.tuples(row, st.just(end) | line_ends), max_size=3))
    text = header(width) + end + "".join(",".join(fields) + end for fields, end in rows)
    options = {"delimiter": ",", "skip_rows": 0}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("incremental_assets.sources.files.reading.csv.table.is_regular", lambda *_: False)
        rewritten = bench.read(text, **options)
    table = bench.read(text, **options)
    assert (table.rows, table.malformed) == (rewritten.rows, rewritten.malformed)

    pattern, content = regular._rows(",", width, end, empty_rows=True), text.encode()
    assert regular._matches_in_re2(pattern, content) == bool(re.fullmatch(pattern, content))


@seeded
@given(st.lists(st.text('a ,"\0', max_size=6), max_size=8))
def test_no_line_is_lost(bench, lines):
    table = bench.read("\n".join(["a,b", *lines]), skip_rows=0)
    texts = [text for _, text, _ in table.malformed] + ["".join(filter(None, row)) for row in table.rows]
    assert "".join(texts).count("a") == "".join(lines).count("a")


@seeded
@given(
    st.binary(max_size=30) | st.text('a1,;"\n\r\0{}[]: é', max_size=30),
    st.sampled_from(["a.csv", "a.json", "a.jsonl"]),
)
def test_any_bytes_are_read_or_refused(bench, content, name):
    try:
        bench.read(content, name)
    except RefusedFile as refusal:
        assert refusal.path == name


@settings(seeded, max_examples=60)
@given(st.lists(st.recursive(values | st.integers(), lambda v: st.lists(v, max_size=2), max_leaves=3), max_size=4))
def test_json_values_survive(bench, items):
    table = bench.read(json.dumps([{"a": item} for item in items]), "a.json")
    for (text,), item in zip(table.rows, items, strict=True):
        assert item == (text if isinstance(item, str | None) else json.loads(text))
