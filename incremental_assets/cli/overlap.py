"""How much of each delivery the next one repeats, which tells full exports and daily reports from files of changes.

Changes share few keys. Full exports share most keys and many whole rows. Reports share their keys and few rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from posixpath import dirname

from incremental_assets.cli import roles, sampling
from incremental_assets.cli.sampling import SampledFile
from incremental_assets.core import names
from incremental_assets.engines import Warehouse

_COMPARED = 3  # deliveries


@dataclass(frozen=True, kw_only=True)
class Overlap:
    """Counts of keys, summed over each pair of deliveries that follow one another."""

    larger: int = 0  # in the larger of the two
    later: int = 0  # in the later of the two
    shared: int = 0  # in both
    unchanged: int = 0  # in both, with the same values

    @property
    def shares_most_keys(self) -> bool:
        return self.shared > 1 and 3 * self.shared >= 2 * self.larger

    @property
    def suggests_exports(self) -> bool:
        """Whether each delivery could be the whole table."""
        return self.shares_most_keys or 2 * self.unchanged > self.later

    @property
    def suggests_reports(self) -> bool:
        """Whether the key could start again in each delivery, so that a later row is no version of an earlier one."""
        return self.shares_most_keys and 2 * self.unchanged < self.shared


class Deliveries:
    """The last deliveries of a table, whole: the first rows of two unsorted exports need have no key in common."""

    def __init__(self, db: Warehouse, deliveries: Sequence[Sequence[SampledFile]]) -> None:
        self._db = db
        self._rows: str | None = None
        self._columns: dict[str, bool] = {}  # whether every file has it
        compared = deliveries[-_COMPARED:]
        if len(compared) > 1:
            self._rows, self._columns = sampling.table(db, compared, max_rows=None)

    @classmethod
    def of_files(cls, db: Warehouse, files: Sequence[SampledFile]) -> "Deliveries":
        """Take each file for a delivery."""
        return cls(db, [[file] for file in files])

    @classmethod
    def of_folders(cls, db: Warehouse, files: Sequence[SampledFile]) -> "Deliveries":
        """Take each folder for a delivery. There are none unless some folder holds several files."""
        folders: dict[str, list[SampledFile]] = {}
        for file in files:
            folders.setdefault(dirname(file.path), []).append(file)
        if len(folders) == len(files):
            return cls(db, [])
        return cls(db, [folders[folder] for folder in sorted(folders)])

    def overlap(self, key: Sequence[str]) -> Overlap:
        """Compare the deliveries by a key, or without one by whole rows. They share none that needs other columns."""
        found = [names.find(column, self._columns) for column in key]
        key_columns = [column for column in found if column]
        if self._rows is None or len(key_columns) < len(key):
            return Overlap()
        dialect = self._db.dialect
        values = [name for name, in_all in self._columns.items() if in_all and not roles.ROW_COUNTER.fullmatch(name)]
        key_columns = key_columns or values
        if not key_columns:
            return Overlap()
        keys = self._db.work(
            "keys",
            f"SELECT {names.SOURCE_FILE} AS delivery, hash({dialect.listed(key_columns)}) AS key_hash, "
            f"MIN(hash({dialect.listed([*key_columns, *values])})) AS row_hash FROM {self._rows} GROUP BY 1, 2",
        )
        sizes = [size for (size,) in self._db.rows(f"SELECT COUNT(*) FROM {keys} GROUP BY delivery ORDER BY delivery")]
        shared, unchanged = self._db.row(
            f"SELECT COUNT(*), COUNT(*) FILTER (a.row_hash = b.row_hash) FROM {keys} a "
            f"JOIN {keys} b ON b.delivery = a.delivery + 1 AND b.key_hash = a.key_hash"
        )
        larger = sum(map(max, sizes, sizes[1:]))
        return Overlap(larger=larger, later=sum(sizes[1:]), shared=shared, unchanged=unchanged)
