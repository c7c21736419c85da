"""Windows on an integer cursor. One leaves out its lower bound, and includes its upper one."""

from decimal import Decimal

from incremental_assets.sources.database.extract import Extract

Value = Decimal | None  # None is below all values


class Counter:
    """What the source is asked about its integer cursor."""

    def __init__(self, extract: Extract) -> None:
        assert extract.counter
        self._extract, self._field, self._column = extract, extract.counter, extract.counter.sql

    def within(self, low: Value, high: Value) -> str:
        """The condition of a window."""
        if high is None:
            return "1 = 0"
        return f"{self._column} <= {high:f}" + ("" if low is None else f" AND {self._column} > {low:f}")

    def to_read(self, low: Value, high: Value) -> str:
        """The same, but the first window also takes the rows that no later one will reach."""
        return self.within(low, high) + (f" OR {self._column} IS NULL" if low is None else "")

    def highest(self) -> Value:
        """The highest value that has been committed."""
        odd = self._extract.source.dialect.is_out_of_range(self._field)
        return self._value(self._extract.select(f"MAX({self._column})", f"NOT ({odd})" if odd else "1 = 1"))

    def chunk_end(self, low: Value, high: Value) -> Value:
        """Where a window's first chunk ends. None if that is the only one."""
        extract = self._extract
        values = f"{extract.select(f'{self._column} AS v', self.within(low, high))} ORDER BY 1"
        end = self._value(f"SELECT MAX(v) FROM ({extract.source.dialect.limit(values, extract.settings.chunk_rows)}) c")
        return None if end == high else end

    def sums(self, low: Value, high: Value) -> tuple[int, int]:
        """The count and the checksum of the keys and cursor values in a window."""
        if high is None or high == low:
            return 0, 0
        extract = self._extract
        fields = [*(extract.columns[name] for name in extract.key), self._field]
        checksum = extract.source.dialect.checksum([(field.sql, field.type) for field in fields])
        rows, total = extract.source.row(extract.select(f"COUNT(*), SUM({checksum})", self.within(low, high)))
        return int(rows), int(total or 0)

    def _value(self, select: str) -> Value:
        (found,) = self._extract.source.row(select)
        return None if found is None else Decimal(found)
