"""Each statement is a round trip, and on Snowflake money. docs/benchmarks.md states these counts."""

from unittest import mock

import pytest

from incremental_assets.engines import Reader

pytestmark = pytest.mark.engines("oracle", "snowflake")

MOST = {
    "oracle": {"logins": 2, "quiet": 26, "increment": 39},
    "snowflake": {"logins": 1, "quiet": 20, "increment": 31},
}


def cost(site):
    """The sessions that a run of Bronze and Silver opens, and the statements that it sends."""
    with mock.patch.object(Reader, "note", autospec=True, side_effect=Reader.note) as note:
        site.run()
    engines, statements = zip(*(call.args for call in note.call_args_list), strict=True)
    return len(set(engines)), statements


@pytest.mark.parametrize(("kind", "files"), [("quiet", 0), ("increment", 1), ("increment", 20)])
def test_a_run_sends_few_statements(site, engine, kind, files):
    site.load("id,v", "0,old")
    for number in range(1, files + 1):
        site.deliver("id,v", f"0,{number}", f"{number},new")
    logins, statements = cost(site)
    assert len(site.rows()) == 1 + files
    assert logins <= MOST[engine]["logins"]
    assert len(statements) <= MOST[engine][kind], "\n".join(sql[:100] for sql in statements)
