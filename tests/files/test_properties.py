import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from incremental_assets.core.errors import RefusedFile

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
    table = bench.read(text.encode(encoding), encoding=encoding, delimiter=delimiter, skip_rows=0, quote='"')
    assert (table.rows, table.malformed) == ([row for row in rows if set(row) != {None}], [])


@seeded
@given(st.lists(st.text('a ,"\0', max_size=6), max_size=8))
def test_no_line_is_lost(bench, lines):
    table = bench.read("\n".join(["a,b", *lines]), skip_rows=0, quote='"')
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
