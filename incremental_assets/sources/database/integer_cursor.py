"""Reading by an integer cursor, without leaving behind a lower value that commits late.

A value says nothing of when it was drawn. So each run notes the highest value and the time: all up to that value
had been drawn by then. Once no transaction that old is open, and `overlap` has passed, the value is settled. Rows
between the settled value and the highest are read again if their fingerprint has moved.

A window leaves out its lower bound, and includes its upper one.
"""

from dataclasses import replace
from datetime import datetime
from decimal import Decimal

from incremental_assets.core.digests import digest
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import BronzeResult
from incremental_assets.engines.fingerprints import Fingerprint, fingerprint
from incremental_assets.sources.base import Batches, ReadContext
from incremental_assets.sources.database.chunks import ChunkPlan, Chunks
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.safe_watermark import safe_watermark
from incremental_assets.sources.database.state import CursorPosition, DatabaseDetails, selection
from incremental_assets.sources.database.strategy import Strategy
from incremental_assets.sql.dialect import Field
from incremental_assets.state.model import State

Value = Decimal | None  # None is below all values

_MOST_MARKS = 20  # to forget one only delays the settling


class IntegerCursor(Strategy):
    """One column of rising numbers, such as an identity."""

    def __init__(self, extract: Extract, field: Field) -> None:
        super().__init__(extract)
        self._field = field

    def read(self, context: ReadContext, key: TableKey) -> Batches:
        """Yield the rows above the last run's highest value, and late ones below it. A backfill reads all again."""
        options = context.options
        chunks = Chunks(context, key, self)
        state = context.state(key)
        at_rest = self.table_fingerprint()
        # In this order: the highest value, then the clock, then the open transactions.
        top = self._highest()
        clock = self.extract.source.now()
        safe = safe_watermark(self.extract, state, clock=clock, newest_row=lambda: None)

        done = self._start() if options.mode == "backfill" else self._position(state, top)
        # A fingerprint is taken before its rows are checked or read. One that commits in between then moves it.
        goal = self._advanced(done, top, clock=clock, limit=safe.limit)
        same_window = (goal.settled, goal.top) == (done.settled, done.top)
        unsettled = goal.sums if same_window else self._fingerprint(done.settled, done.top)
        if unsettled != done.sums:
            done = done.model_copy(update={"top": done.settled, "sums": Fingerprint()})

        # A dry run commits nothing, so a later chunk would not see the rows of an earlier one.
        number = 0
        while not options.dry_run and (end := self._chunk_end(done.top, top)) is not None:
            condition = self._to_read(done.top, end)
            sums = Fingerprint.total([Fingerprint(*done.sums), self._fingerprint(done.top, end)])
            done = done.model_copy(update={"top": end, "sums": sums})
            plan = ChunkPlan(
                condition=condition,
                result=BronzeResult(status="", watermark=state.watermark),
                progress={"position": done, "fingerprint": None},
                last=False,
            )
            number += 1
            yield replace(chunks.batch(plan, safe), title=f"chunk {number}")

        watermark = max((time for time in (state.watermark, safe.limit) if time), default=None)
        condition = self._to_read(done.top, top)
        if self.unstamped.condition:
            condition += f" OR {self.unstamped.condition}"
        plan = ChunkPlan(
            condition=condition,
            result=BronzeResult(status="", watermark=watermark),
            progress={"position": goal, "fingerprint": at_rest},
            last=True,
        )
        yield chunks.batch(plan, safe)

    def is_unchanged(self, state: State) -> bool:
        if not self.extract.remote:
            return self.has_same_table_fingerprint(state)
        if self.unstamped.condition:
            return False
        top = self._highest()
        position = self._position(state, top)
        return top is not None and top == position.top and self._fingerprint(position.settled, top) == position.sums

    def pending_rows(self, state: State, captured_at: datetime) -> str:
        position = state.load(DatabaseDetails).position
        if position is None or position.top is None:
            return "1 = 0"
        return f"{self._field.sql} > {position.top:f}"

    # Positions

    def _start(self) -> CursorPosition:
        return CursorPosition(selection=digest(str(selection(self.extract)), 16))

    def _position(self, state: State, top: Value) -> CursorPosition:
        """Return where the last run got to. That means nothing for other rows, or once the numbering has restarted."""
        start = self._start()
        stored = state.load(DatabaseDetails).position
        if stored is None or stored.selection != start.selection:
            return start
        restarted = stored.settled is not None and (top is None or top < stored.settled)
        return start if restarted else stored

    def _advanced(
        self, before: CursorPosition, top: Value, *, clock: datetime, limit: datetime | None
    ) -> CursorPosition:
        """Return the position once all has been read up to `top`. Nothing that began before `limit` is still open."""
        marks = [(time, value) for time, value in before.marks if top is not None and value <= top]
        if top is not None and top not in [before.settled, *(value for _, value in marks)]:
            marks = [*marks[: _MOST_MARKS - 1], (clock, top)]
        ripe = [value for time, value in marks if limit and time <= limit - self.extract.settings.overlap]
        settled = max(ripe, default=before.settled)
        return CursorPosition(
            selection=before.selection,
            settled=settled,
            top=top,
            sums=self._fingerprint(settled, top),
            marks=marks[len(ripe) :],
        )

    # Asking the source

    def _within(self, low: Value, high: Value) -> str:
        if high is None:
            return "1 = 0"
        condition = f"{self._field.sql} <= {high:f}"
        if low is not None:
            condition += f" AND {self._field.sql} > {low:f}"
        return condition

    def _to_read(self, low: Value, high: Value) -> str:
        """Return the condition of a window. The first also takes the rows that no later one will reach."""
        if low is None:
            return f"{self._within(low, high)} OR {self.extract.has_no_cursor}"
        return self._within(low, high)

    def _highest(self) -> Value:
        """Return the highest value that has been committed."""
        out_of_range = self.extract.source.dialect.is_out_of_range(self._field)
        condition = f"NOT ({out_of_range})" if out_of_range else "1 = 1"
        return self._value(self.extract.select(f"MAX({self._field.sql})", condition))

    def _chunk_end(self, low: Value, high: Value) -> Value:
        """Return where a window's first chunk ends, or None if that is the only one."""
        extract = self.extract
        values = f"{extract.select(f'{self._field.sql} AS v', self._within(low, high))} ORDER BY 1"
        end = self._value(f"SELECT MAX(v) FROM ({extract.source.dialect.limit(values, extract.settings.chunk_rows)}) c")
        return None if end == high else end

    def _fingerprint(self, low: Value, high: Value) -> Fingerprint:
        """Return the fingerprint of the keys and cursor values in a window."""
        if high is None or high == low:
            return Fingerprint()
        extract = self.extract
        fields = [*(extract.columns[name] for name in extract.own_key), self._field]
        checksum = extract.checksum([(field.sql, field.type) for field in fields])
        return fingerprint(extract.source, extract.rows(self._within(low, high)), checksum)

    def _value(self, select: str) -> Value:
        (found,) = self.extract.source.row(select)
        return None if found is None else Decimal(found)
