"""The changes of subscribed tables, gathered into Arrow batches."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Mapping
from operator import itemgetter

import pyarrow as pa

from incremental_assets.core.errors import AccessDenied, DatabaseError, TransientError
from incremental_assets.engines.change_log import ACTION, TRANSACTION, Action, Keep, Subscription
from incremental_assets.engines.mysql.binlog import values
from incremental_assets.engines.mysql.binlog.catalogue import Catalogue, TableFacts, column_name
from incremental_assets.engines.mysql.binlog.effects import Effects
from incremental_assets.engines.mysql.binlog.rows import CHANGES, Change, Image, Layout, Unreadable
from incremental_assets.engines.mysql.binlog.server import Server
from incremental_assets.engines.mysql.binlog.statements import Statement
from incremental_assets.engines.mysql.binlog.stream import Event, Transaction
from incremental_assets.sql.dialect import MOMENTS

# Of all tables together, after which each gets a batch.
_WAITING_VALUES = 400_000
_WAITING_BYTES = 8 << 20
_NEVER_ENDED = (b"\x7f\xff\xff\xff\x0f\x42\x3f", b"\xff\xff\xff\xff\x0f\x42\x3f")  # the last TIMESTAMP; as of 11.5


class Changes:
    """The changes of one span, on their way to `keep`."""

    def __init__(
        self, server: Server, catalogue: Catalogue, *, subscriptions: Mapping[str, Subscription], keep: Keep
    ) -> None:
        tables = {name: server.name_of(each.logged.table) for name, each in subscriptions.items()}
        self.effects = Effects(server, catalogue, tables)
        self.commit_times = array("q")
        self.count = 0
        self._keep = keep
        self._tables = {
            name: _Waiting(server, each, catalogue.facts(tables[name])) for name, each in subscriptions.items()
        }
        self._waiting_values = 0
        self._waiting_bytes = 0

    def add(self, transaction: Transaction, contents: Iterable[Event | Statement]) -> None:
        """Take the next transaction."""
        number = len(self.commit_times)
        self.commit_times.append(transaction.commit_time)
        for name, event, table_map in self.effects.follow(transaction, contents):
            if name in self.effects.unreadable:
                continue
            try:
                if event:
                    self._add_rows(name, event, table_map=table_map, transaction=number)
                else:
                    self._tables[name].add(Action.TRUNCATE, None, number)
            except Unreadable as error:
                self.effects.lose([name], str(error))
            if self._waiting_values > _WAITING_VALUES or self._waiting_bytes > _WAITING_BYTES:
                self.flush()

    def _add_rows(self, name: str, event: Event, *, table_map: bytes, transaction: int) -> None:
        table = self._tables[name]
        layout = self.effects.layout(table_map)
        if layout is not table.layout:
            self._flush(name)
            table.lay_out(layout)
        before = len(table.actions)
        self._waiting_bytes += table.add_rows(event, layout, transaction)
        added = len(table.actions) - before
        self.count += added
        self._waiting_values += added * len(layout.columns)

    def flush(self) -> None:
        """Hand over all that waits."""
        for name in self._tables:
            self._flush(name)
        self._waiting_values = 0
        self._waiting_bytes = 0

    def _flush(self, name: str) -> None:
        table = self._tables[name]
        try:
            if table.actions and name not in self.effects.unreadable:
                self._keep(name, table.batch())
        except Unreadable as error:
            self.effects.lose([name], str(error))
        table.clear()


class _Waiting:
    """One table's changes that are not yet in a batch. Their rows all have one layout."""

    def __init__(self, server: Server, subscription: Subscription, facts: TableFacts) -> None:
        self._server = server
        self._subscription = subscription
        self._facts = facts
        self._key: list[int] = []  # the indexes of its columns in the layout
        self._row_end: int | None = None
        self.layout: Layout | None = None
        self.clear()

    def clear(self) -> None:
        """Forget the changes."""
        self.actions: list[int] = []
        self._transactions: list[int] = []
        self._images: list[Image | None] = []

    def lay_out(self, layout: Layout) -> None:
        """Expect rows of another layout."""
        logged = self._subscription.logged
        key = [column_name(logged.columns[name].sql) for name in logged.key]
        if not layout.indexes.keys() >= set(key):
            raise Unreadable("it was changed while it lacked a column of its key")
        self.layout = layout
        self._key = [layout.indexes[name] for name in key]
        self._row_end = layout.indexes.get(self._facts.row_end or "")

    def add(self, action: Action, image: Image | None, transaction: int) -> None:
        """Add one change, unless it is of a versioned table's past."""
        if image and self._row_end is not None and image[self._row_end] not in _NEVER_ENDED:
            return
        if image and self._key and action is Action.DELETE:  # its other values could only get it rejected
            image = [value if index in self._key else None for index, value in enumerate(image)]
        self.actions.append(action)
        self._transactions.append(transaction)
        self._images.append(image)

    def add_rows(self, event: Event, layout: Layout, transaction: int) -> int:
        """Add the changes of an event, and return their bytes."""
        change = CHANGES[event.type]
        rows = layout.rows(event)
        images = layout.images(rows)
        if change is not Change.UPDATE:
            action = Action.WRITE if change is Change.INSERT else Action.DELETE
            for image in images:
                self.add(action, image, transaction)
            return len(rows)
        identifying = self._key if self._row_end is None else [*self._key, self._row_end]
        identity = itemgetter(*identifying) if self._key else None
        for old, new in zip(images, images, strict=True):
            if not identity or identity(old) != identity(new):  # as bytes, so a change of case is a change
                self.add(Action.DELETE, old, transaction)
            self.add(Action.WRITE, new, transaction)
        return len(rows)

    def batch(self) -> pa.RecordBatch:
        """Return the changes, with the subscription's schema."""
        schema = self._subscription.schema
        arrays = {
            ACTION: pa.array(self.actions, schema[ACTION].arrow()),
            TRANSACTION: pa.array(self._transactions, schema[TRANSACTION].arrow()),
        }
        for name in self._subscription.logged.columns:
            try:
                arrays |= self._arrays(name)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # whose message has the value
                raise Unreadable(f"a value of its column {name} does not fit the type that it has now") from None
            except (TransientError, AccessDenied):
                raise
            except DatabaseError:
                raise Unreadable(f"the source could not spell a value of its column {name}") from None
        count = len(self.actions)
        columns = [arrays[name] if name in arrays else pa.nulls(count, each.arrow()) for name, each in schema.items()]
        return pa.record_batch(columns, names=list(schema))

    def _arrays(self, name: str) -> dict[str, pa.Array]:
        """Return a column, with that of its values out of range, or nothing if the rows are from before it."""
        subscription = self._subscription
        field = subscription.logged.columns[name]
        in_source = column_name(field.sql)
        if not self.layout or in_source not in self.layout.indexes:
            return {}
        index = self.layout.indexes[in_source]
        raw = [image[index] if image else None for image in self._images]
        declared = self._facts.types.get(in_source, "")
        found = values.read_column(self._server, self.layout.columns[index], raw, field=field, declared=declared)
        arrays = {}
        if field.type.kind in MOMENTS:
            found, others = values.set_dates_apart(found, is_key=name in subscription.logged.key)
            if apart := subscription.out_of_range.get(name):
                arrays[apart] = others.cast(subscription.schema[apart].arrow())
            elif others.null_count < len(others):
                raise Unreadable(f"its column {name} had a date that the calendar lacks")
        return arrays | {name: values.as_sent(found, field, subscription.sent[name].type)}
