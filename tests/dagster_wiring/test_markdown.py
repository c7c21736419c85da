"""Names and values stay text in the Markdown that the UI shows."""

import pytest

from incremental_assets.core.results import Change, Reject, SilverResult
from incremental_assets.wiring import markdown, metadata


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("a|b", r"a\|b"),
        (r"a\|b", r"a\\\|b"),
        ("**bold** _it_ `code` ~~gone~~", r"\*\*bold\*\* \_it\_ \`code\` \~\~gone\~\~"),
        ("![x](y)", r"!\[x\](y)"),
        ("order_id __init__ a_", r"order_id \_\_init\_\_ a\_"),
        ("<b>&amp;", r"\<b\>\&amp;"),
        ("two\nlines", r"two\\nlines"),
        ("\0\ud800", r"\\x00\\ud800"),
        ("'; 100% $1 :x {a} 茶", r"'; 100% \$1 :x {a} 茶"),
        (None, "*NULL*"),
        ("", "*empty*"),
        (0, "0"),
        (b"\x00\xff", "00ff"),
        ("|" * 1000, r"\|" * 80 + "…"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_text(value, shown):
    assert markdown.text(value) == shown


def test_a_long_table_says_what_it_leaves_out():
    assert markdown.table(["n"], zip(range(25))).endswith("| 19 |\n\nand 5 more")


def test_every_table_escapes_every_part():
    bad = "<b>|\n" * 500
    result = SilverResult(
        status="SUCCESS",
        warnings=(bad,),
        updates_per_column={bad: 1},
        reject_reasons={bad: 1},
        sample_changes=(Change("updated", {bad: bad}, {bad: bad}, {bad: bad}),),
        sample_rejects=(Reject(bad, bad, bad, bad),),
    )
    entries = metadata.of(result)
    for name in "warnings", "updates_per_column", "reject_reasons", "sample_changes", "sample_rejects":
        header, _, row = entries[name].value.splitlines()
        assert "<b>" not in row
        assert row.replace(r"\|", "").count("|") == header.count("|")
        assert len(row) < 4000
