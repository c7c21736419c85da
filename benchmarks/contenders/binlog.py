"""mysql-replication alone, which decodes the rows of a binlog and drops them."""

from typing import Any

from pymysqlreplication import BinLogStreamReader
from pymysqlreplication.row_event import DeleteRowsEvent, UpdateRowsEvent, WriteRowsEvent


def count(login: dict[str, Any], file: str, offset: int) -> int:
    events = [WriteRowsEvent, UpdateRowsEvent, DeleteRowsEvent]
    stream = BinLogStreamReader(login, 77, log_file=file, log_pos=offset, resume_stream=True, only_events=events)
    try:
        return sum(len(event.rows) for event in stream)
    finally:
        stream.close()
