"""dlt: records with a list, which its normalizer makes a nested table. Arrow would keep the list in its parent."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import dlt
from dlt.common import json

from benchmarks.contenders import lines_digest
from benchmarks.contenders.dlt_merge import pipeline


def _pages(file: str) -> Iterator[list[Any]]:
    with Path(file).open("rb") as lines:
        while page := [json.loadb(line) for line in islice(lines, 10_000)]:
            yield page


def load(folder: str, file: str, settings: object) -> None:
    orders = dlt.resource(
        _pages(file),
        name="orders",
        write_disposition="merge",
        primary_key="order_id",
        columns={"updated_at": {"dedup_sort": "desc"}},
    )
    pipeline(folder).run(orders, loader_file_format="parquet")


def digest(folder: str, settings: object) -> object:
    joined = "silver.orders__lines l JOIN silver.orders o ON o._dlt_id = l._dlt_parent_id"
    return lines_digest(folder, f"SELECT order_id, _dlt_list_idx + 1, sku, qty FROM {joined}")
