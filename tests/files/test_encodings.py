import pytest

JAPANESE = "注文番号,名前\n1,髙橋さくら①\n2,ﾔﾏﾀﾞ表\n"
WESTERN = "id,name\n1,José Müller\n2,“Zoë’s café” – 5 €\n"


def cells(table):
    return "".join(",".join(row) + "\n" for row in (table.columns, *table.rows))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((JAPANESE, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "utf-16-le", "utf-16-be")),
        (JAPANESE, "cp932"),
        ("id,city\n1,東京\n", "cp932"),
        ("id,city\n1,東京\n", "iso2022_jp"),
        (WESTERN, "utf-16-le"),
        (WESTERN, "cp1252"),
        ("id,name\n1,Müller\n", "cp1252"),  # valid CP932 too, as are the next two
        ("id,name\n1,It’s\n", "cp1252"),
        ("id,name\n1,£5\n", "cp1252"),
        ("id,name\n1,São João\n2,Ærø\n3,Straße\n4,¿Qué?\n", "cp1252"),
        pytest.param("id,name\n" + "1,plain\n" * 40_000 + "2,Café\n", "cp1252", id="late"),
    ],
)
def test_unicode_is_read_quietly_and_a_code_page_is_guessed_with_a_warning(bench, text, encoding):
    table = bench.read(text.encode(encoding))
    assert cells(table) == text
    assert ["`encoding`" in warning for warning in table.warnings] == ([] if "utf" in encoding else [True])
    assert bench.read(text.encode(encoding), encoding=encoding).warnings == ()


def test_a_wrong_guess_is_told(bench):
    content = "id,name\n1,Kočka\n".encode("cp1250")
    assert "read as cp1252, which is a guess" in bench.read(content).warnings[0]
    assert bench.read(content, encoding="cp1250").rows == [("1", "Kočka")]


def test_latin_1_reads_every_byte_and_windows_signs(bench):
    content = b"a\n\x81\x8d\x8f\x90\x9d \x80\x93\xe9\n"
    assert bench.read(content, encoding="latin-1").rows == [("\x81\x8d\x8f\x90\x9d €“é",)]
    assert "line 2 is not valid cp1252" in bench.refusal(content, encoding="cp1252")


@pytest.mark.parametrize(
    ("value", "encoding"),
    [
        ("Иван Петров", "cp1251"),
        ("Иван Петров", "cp866"),
        ("Łódź", "cp1250"),
        ("Wałęsa", "cp1250"),
        ("Dvořák", "cp1250"),
        ("Işık", "cp1254"),
        ("Αθήνα", "cp1253"),
        ("北京市", "gbk"),
        ("台北市", "big5"),
        ("서울", "euc_kr"),
        ("東京", "euc_jp"),
        ("ﾔﾏﾀﾞ", "cp932"),
        ("男", "cp932"),
        ("Café Müller", "mac_roman"),
        ("Café Müller", "cp850"),
    ],
)
def test_any_other_is_asked_for(bench, value, encoding):
    content = f"id,name\n1,{value}\n".encode(encoding)
    assert "`encoding`" in bench.refusal(content)
    assert bench.read(content, encoding=encoding).rows == [("1", value)]


def test_shift_jis_means_what_windows_writes(bench):
    assert cells(bench.read(JAPANESE.encode("cp932"), encoding="Shift_JIS")) == JAPANESE


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_among_legacy_files_is_not_garbled(bench, encoding):
    assert cells(bench.read(WESTERN.encode(encoding), encoding="cp1252")) == WESTERN


def test_damaged_utf8_is_refused_with_its_line(bench):
    assert "line 4 is not valid utf-8" in bench.refusal(WESTERN.encode() + b"3,Caf\xe9\n")
