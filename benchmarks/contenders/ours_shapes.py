"""incremental-assets on one wide table, and on many tables."""

import time
from pathlib import Path
from typing import Any

from incremental_assets import Pipeline
from incremental_assets.engines.reader import Reader

ROWS = 1000
_VALUES = {"bigint": "{}", "text": "text {}", "decimal(18,2)": "{}.25", "date": "2026-01-{:02}"}


def _pipeline(folder: str, tables: list[str], columns: dict[str, str]) -> Pipeline:
    return Pipeline.model_validate(
        {
            "warehouse": {"type": "duckdb", "path": f"{folder}/warehouse.duckdb"},
            "bronze": {name: {"files": {"path": f"{folder}/{name}"}} for name in tables},
            "silver": {name: {"source": name, "key": "id", "columns": {"id": "bigint"} | columns} for name in tables},
        }
    )


def _deliver(folder: Path, version: int, columns: dict[str, str], rows: int) -> None:
    """A file in which every value differs from the version before."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = [["id", *columns]]
    lines += [[str(k), *(_VALUES[t].format(1 + (k + version) % 28) for t in columns.values())] for k in range(rows)]
    (folder / f"{version}.csv").write_text("".join(",".join(line) + "\n" for line in lines))


def update(folder: str, width: int, version: int) -> float:
    """The CPU seconds of a run that writes every value of a table."""
    columns = {f"c{at}": list(_VALUES)[at % len(_VALUES)] for at in range(1, width)}
    _deliver(Path(folder, "wide"), version, columns, ROWS)
    began = time.process_time()
    result = _pipeline(folder, ["wide"], columns).run()["silver/wide"]
    if (result.updated_rows if version else result.inserted_rows) != ROWS:
        raise RuntimeError(result)
    return time.process_time() - began


def quiet_statements(folder: str, pairs: int) -> int:
    """How many statements a run sends that finds nothing new for so many Bronze tables and their Silvers."""
    tables = [f"t{number}" for number in range(pairs)]
    sent = list[str]()
    send = Reader.run
    for name in tables:
        _deliver(Path(folder, name), 0, {}, 1)
    (pipeline := _pipeline(folder, tables, {})).run()

    def counted(self: Reader, sql: str, read: Any) -> Any:
        sent.append(sql)
        return send(self, sql, read)

    Reader.run = counted  # type: ignore[method-assign]
    pipeline.run()
    return len(sent)
