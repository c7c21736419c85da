"""A file is read in its `encoding`, or else as UTF-8, and nothing is guessed."""

import pytest

from incremental_assets.sources.files.reading.encodings import ANY
from incremental_assets.sources.files.reading.spans import finished_size

JAPANESE = "注文番号,名前\n1,髙橋さくら①\n2,ﾔﾏﾀﾞ表\n"
WESTERN = "id,name\n1,José Müller\n2,“Zoë’s café” – 5 €\n"


def cells(table):
    return "".join(",".join(row) + "\n" for row in (table.columns, *table.rows))


@pytest.mark.parametrize("declared", [None, "utf-8", "utf-8-sig"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_utf_8_is_read_with_or_without_a_mark(bench, encoding, declared):
    table = bench.read(JAPANESE.encode(encoding), encoding=declared)
    assert (cells(table)) == (JAPANESE)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((JAPANESE, name) for name in ("utf-16", "utf-32", "utf-16-le", "utf-16-be", "cp932")),
        (WESTERN, "utf-16-le"),
        (WESTERN, "cp1252"),
        ("id,name\n1,plain\n", "utf-16-le"),  # valid UTF-8 too
        ("id,name\n1,plain\n", "utf-16-be"),
        pytest.param("id,name\n" + "1,plain\n" * 40_000 + "2,Café\n", "cp1252", id="late"),
        ("id,name\n1,Иван Петров\n", "cp1251"),
        ("id,name\n1,Иван Петров\n", "cp866"),
        ("id,name\n1,Kočka Łódź\n", "cp1250"),
        ("id,name\n1,Kočka\n", "cp1250"),  # which would decode as cp1252 too
        ("id,name\n1,Novák\n2,Dvořák\n", "cp1250"),
        ("id,name\n1,Işık\n", "cp1254"),
        ("id,name\n1,Αθήνα\n", "cp1253"),
        ("id,name\n1,北京市\n", "gbk"),
        ("id,name\n1,台北市\n", "big5"),
        ("id,name\n1,서울\n", "euc_kr"),
        ("id,name\n1,東京\n", "euc_jp"),
        ("id,name\n1,Café Müller\n", "mac_roman"),
        ("id,name\n1,Café Müller\n", "cp850"),
    ],
)
def test_any_other_encoding_is_asked_for(bench, text, encoding):
    assert "`encoding`" in bench.refusal(text.encode(encoding))
    table = bench.read(text.encode(encoding), encoding=encoding)
    assert (cells(table)) == (text)


def test_an_encoding_of_seven_bits_is_read_as_declared(bench):
    assert bench.read("id,city\n1,東京\n".encode("iso2022_jp"), encoding="iso2022_jp").rows == [("1", "東京")]


@pytest.mark.parametrize(
    ("text", "name", "settings"),
    [
        ("1,a\n2,b\n", "a.csv", {"column_names": ["id", "v"]}),
        ("Title\nid,v\n1,a\n", "a.csv", {"skip_rows": 1}),
        ("id,v\n1,a\n", "a.csv", {"encoding": "latin-1"}),
        ('{"id": 1}\n{"id": 2}\n', "a.jsonl", {}),
        ('[{"id": 1}]', "a.json", {}),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_is_never_taken_for_another_encoding(bench, text, name, settings, encoding):
    assert "`encoding`" in bench.refusal(text.encode(encoding), name, **settings)


def test_a_codec_means_what_it_means_in_python(bench):
    content = b"a\n\x81\x80\xe9\n"
    assert bench.read(content, encoding="latin-1").rows == [("\x81\x80é",)]
    assert "line 2 is not valid cp1252" in bench.refusal(content, encoding="cp1252")
    assert "line 2 is not valid shift_jis" in bench.refusal(JAPANESE.encode("cp932"), encoding="Shift_JIS")
    assert bench.read("a\né\n", encoding="cp1252").rows == [("Ã©",)]


def test_damaged_utf8_is_refused_with_its_line(bench):
    assert "line 4 is not valid utf-8" in bench.refusal(WESTERN.encode() + b"3,Caf\xe9\n")
    assert "line 4 is not valid utf-8" in bench.refusal(WESTERN.encode() + b"3,Caf\xc3")


@pytest.mark.parametrize(
    ("content", "declared", "found"),
    [
        (b"a\n1\n", None, ANY),
        (b"a\n1\n", "cp1252", ANY),
        ("a\né\n".encode(), None, "utf-8"),
        ("a\n1\n".encode("utf-8-sig"), None, "utf-8"),
        ("a\né\n".encode("cp1252"), "cp1252", "cp1252"),
        ("a\n1\n".encode("utf-16"), "utf-16", "utf-16"),
    ],
)
def test_only_plain_ascii_is_said_to_read_alike_in_any_encoding(bench, content, declared, found):
    assert bench.parse(content, encoding=declared).found["encoding"] == found


@pytest.mark.parametrize(
    ("written", "declared"),
    [
        ("utf-8", None),
        ("utf-8", "utf-8-sig"),
        ("utf-16-le", "utf-16"),
        ("utf-16-be", "utf-16"),
        ("utf-32-be", "utf-32"),
    ],
)
def test_the_last_finished_line_is_found_in_any_encoding(bench, written, declared):
    finished = "\ufeffa\n1\n".encode(written)
    path = bench.deliver(finished + "上\u0a00".encode(written), "a.csv")  # in UTF-16, both have the byte of a line feed
    assert finished_size(path, declared) == len(finished)
