"""PostgreSQL's COPY as Arrow."""

from datetime import date, datetime
from decimal import Decimal

import pytest

from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import Type
from incremental_assets.engines.postgres import copying

ORDINARY = {
    "date": {"0001-01-01": date.min, "9999-12-31": date.max},
    "timestamp": {"0001-01-01 00:00:00": datetime.min, "9999-12-31 23:59:59.999999": datetime.max},
    "decimal(9,2)": {"-1234567.89": Decimal("-1234567.89"), "0.00": Decimal(0)},
}
ODD = {
    "date": ["infinity", "-infinity", "10000-01-01", "5874897-12-31", "0001-12-31 BC"],
    "timestamp": [
        "infinity",
        "-infinity",
        "10000-01-01 00:00:00",
        "0001-12-31 00:00:00 BC",
        "0044-03-15 01:02:03.5 BC",
    ],
    "decimal(9,2)": ["NaN"],
}


def parse(type, *lines):
    text = bytearray("".join(f"{line}\n" for line in lines).encode())
    (batch,) = copying.parsed(text, {"v": Type.parse(type)}, {"v": "odd"})
    return [(row["v"], row["odd"]) for row in batch.to_pylist()]


@pytest.mark.parametrize(("type", "odd"), [(type, text) for type, texts in ODD.items() for text in texts])
def test_an_odd_value_is_set_apart_and_its_neighbours_are_the_same(type, odd):
    others = [(value, None) for value in (*ORDINARY[type].values(), None)]
    assert parse(type, *ORDINARY[type], "") == others
    assert parse(type, *ORDINARY[type], "", odd) == [*others, (None, odd)]


@pytest.mark.parametrize(
    ("type", "text"), [("date", "soon"), ("decimal(9,2)", "0.001"), ("decimal(9,2)", "123456789.00")]
)
def test_a_value_of_another_type_is_not_taken_for_odd(type, text):
    with pytest.raises(DeclarationError, match="Column v gave a value that is not of its type"):
        parse(type, text)
