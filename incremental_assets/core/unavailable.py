"""What Debezium sends in place of a large value that did not change. Its spelling depends on the column's type."""

_TEXT = "__debezium_unavailable_value"
_BASE64 = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="
_HEX = _TEXT.encode().hex()
_BYTES = ",".join(map(str, _TEXT.encode()))
_UUID = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"  # of version 3, from the text's bytes alone

# As Bronze stores them: text, binary, an hstore, and arrays of text, binary, integers and UUIDs
SPELLINGS = (
    _TEXT,
    _BASE64,
    _HEX,
    _HEX.upper(),
    f'{{"{_TEXT}":"{_TEXT}"}}',
    f'["{_TEXT}"]',
    f'["{_BASE64}"]',
    f'["{_HEX}"]',
    f"[{_BYTES}]",
    f'["{_UUID}"]',
)
SHORTEST = min(map(len, SPELLINGS))
TRACES = tuple(text.encode() for text in (_TEXT, _BASE64, _HEX, _HEX.upper(), _BYTES, _UUID))  # each spelling has one
