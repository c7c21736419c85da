import pytest

from incremental_assets.sources.files.reading.headers import match_headers


@pytest.mark.parametrize(
    ("headers", "known", "columns"),
    [
        (["orderid", "note"], ["order_id", "order_id"], {"order_id": "orderid", "note": "note"}),
        (["orderid", "order_id"], ["order_id"], {"orderid": "orderid", "order_id": "order_id"}),
        (["ab_c", "a_bc"], ["abc"], {"abc": "ab_c", "a_bc": "a_bc"}),
    ],
)
def test_a_header_goes_to_the_known_column_unless_that_is_taken(headers, known, columns):
    assert match_headers(headers, known) == columns
