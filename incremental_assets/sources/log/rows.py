"""Making Bronze's rows of a table's changes: a whole row for each key and transaction, as that transaction left it.

The log has less than that. An update leaves out the large values that it did not change, a delete has only the key,
a truncate names no key at all, and a table may have none. So each change is completed from the one before it, which
is in the same span or in Bronze.
"""

from datetime import datetime

from incremental_assets.bronze.batch import SelectRows
from incremental_assets.core import names
from incremental_assets.core.types import BIGINT, BOOLEAN, TIMESTAMP, Schema
from incremental_assets.engines.change_log import ACTION, Action
from incremental_assets.sources.database import transfer
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.versions import Versions
from incremental_assets.sources.log.changes import ERA, SEQUENCE, StagedChanges
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, same_key, select_list

_ORIGIN = "audit__origin_sequence"  # of the change that has some values which this one lacks
_NEXT = "audit__next"
_VALUE = "audit__value"
_SIGN = "audit__sign"
_NET = "audit__net"
_BEFORE = "audit__before"
_COPY = "audit__copy"
_TRUNCATES: Schema = {ERA: BIGINT, SEQUENCE: BIGINT, names.INGESTED: TIMESTAMP}


class LoggedRows:
    """The rows that a table's staged changes give. Making it fills the work tables that they are selected from."""

    def __init__(self, extract: Extract, versions: Versions, staged: StagedChanges) -> None:
        self._extract = extract
        self._versions = versions
        self._staged = staged
        self._db = extract.db
        self._dialect = extract.db.dialect
        self._key = self._dialect.listed(extract.key)
        self._by_key = f"OVER (PARTITION BY {self._key} ORDER BY {self._dialect.quote(SEQUENCE)})"
        self.incomplete = 0  # the versions that are dropped, since the values that they left out are nowhere

        self._changes = staged.read.valid
        if not extract.own_key:
            self._changes = self._with_keys(self._changes)
        if staged.left_out:
            self._changes = self._completed(self._changes)
        self._outcomes = self._db.work("outcomes", self._last_of_each_transaction())

    def _is_delete(self, alias: str) -> str:
        return f"{alias}.{self._dialect.quote(ACTION)} = {Action.DELETE}"

    def _with_keys(self, changes: Table) -> Table:
        """Return the changes of a table without a key, each with the key that it has in Bronze.

        Equal rows are numbered from 1. A transaction that leaves more of them adds the next numbers, and one that
        leaves fewer deletes the last.
        """
        dialect = self._dialect
        origin, number, sign, net, before, copy, era, clock, sequence = map(
            dialect.quote,
            [names.RECORD_ORIGIN, names.RECORD_NUMBER, _SIGN, _NET, _BEFORE, _COPY, ERA, names.INGESTED, SEQUENCE],
        )
        signed = self._db.work(
            "signed",
            f"SELECT c.*, {transfer.origin_of(self._extract)} AS {origin}, "
            f"CASE WHEN {self._is_delete('c')} THEN -1 ELSE 1 END AS {sign} FROM {changes} c",
        )
        live = self._versions.newest(among=signed, by=[names.RECORD_ORIGIN])
        stored = f"SELECT {origin}, COUNT(*) AS {before} FROM ({live}) l GROUP BY {origin}"
        group = f"{origin}, {era}, {clock}"
        nets = f"SELECT {group}, SUM({sign}) AS {net} FROM {signed} GROUP BY {group}"
        so_far = f"SUM(n.{net}) OVER (PARTITION BY n.{origin}, n.{era} ORDER BY n.{clock}) - n.{net}"
        counts = (
            f"SELECT n.*, {so_far} + COALESCE(s.{before}, 0) AS {before} FROM ({nets}) n "
            f"LEFT JOIN ({stored}) s ON s.{origin} = n.{origin} AND n.{era} = 0"
        )
        among_equals = f"ROW_NUMBER() OVER (PARTITION BY {group}, {sign} ORDER BY {sequence})"
        copies = f"SELECT c.*, {among_equals} AS {copy} FROM {signed} c"
        numbered = f"CASE WHEN c.{sign} = 1 THEN n.{before} + c.{copy} ELSE n.{before} - c.{copy} + 1 END"
        same_group = same_key(dialect, [names.RECORD_ORIGIN, ERA, names.INGESTED], left="c", right="n")
        return self._db.work(
            "keyed",
            f"SELECT c.*, {dialect.cast(numbered, BIGINT)} AS {number} FROM ({copies}) c "
            f"JOIN ({counts}) n ON {same_group} WHERE c.{copy} <= n.{net} * c.{sign}",
        )

    def _completed(self, changes: Table) -> Table:
        """Return the changes with the values that updates have left out."""
        dialect = self._dialect
        quote = dialect.quote
        sequence = quote(SEQUENCE)
        columns = {name: f"c.{quote(name)}" for name in (*self._extract.schema, ACTION, *_TRUNCATES)}
        joins = []
        is_whole = []
        for number, (name, left_out) in enumerate(self._staged.left_out.items()):
            values = self._left_out_values(changes, name, left_out=left_out)
            alias = f"v{number}"
            joins.append(f"LEFT JOIN {values} {alias} ON {alias}.{sequence} = c.{sequence}")
            columns[name] = f"CASE WHEN c.{quote(left_out)} = 1 THEN {alias}.{quote(_VALUE)} ELSE c.{quote(name)} END"
            is_whole.append(f"(COALESCE(c.{quote(left_out)}, 0) = 0 OR {alias}.{sequence} IS NOT NULL)")
        completed = self._db.work(
            "completed",
            f"SELECT {select_list(dialect, columns)} FROM {changes} c {' '.join(joins)} WHERE {' AND '.join(is_whole)}",
        )
        self.incomplete = self._db.count(changes) - self._db.count(completed)
        return completed

    def _left_out_values(self, changes: Table, column: str, *, left_out: str) -> Table:
        """Return a column's value for each change that lacks it, by the change's sequence."""
        db = self._db
        quote = self._dialect.quote
        sequence = quote(SEQUENCE)
        origin = quote(_ORIGIN)
        lacks = f"({self._is_delete('c')} OR c.{quote(left_out)} = 1)"

        # Each such change points at the one before it in its row's life. The first points at itself.
        previous = (
            f"CASE WHEN {quote(ACTION)} = {Action.MOVE} THEN {sequence} - 1 "
            f"ELSE COALESCE(LAG({sequence}) {self._by_key}, {sequence}) END"
        )
        all_links = f"SELECT {sequence}, {previous} AS {origin}, {flag(lacks)} AS {quote(_NEXT)} FROM {changes} c"
        links = db.work("links", f"SELECT {sequence}, {origin} FROM ({all_links}) l WHERE {quote(_NEXT)} = 1")
        # Every round doubles how far back the links reach, until each ends at a value or at a row's first change.
        while db.count(f"{links} l JOIN {links} e ON e.{sequence} = l.{origin} WHERE e.{origin} <> l.{origin}"):
            links = db.work(
                "links",
                f"SELECT l.{sequence}, COALESCE(e.{origin}, l.{origin}) AS {origin} FROM {links} l "
                f"LEFT JOIN {links} e ON e.{sequence} = l.{origin}",
            )

        ends = f"{links} l JOIN {changes} c ON c.{sequence} = l.{origin}"
        firsts = db.work(
            "firsts", f"SELECT l.{sequence}, {self._dialect.listed(self._extract.key, 'c')} FROM {ends} WHERE {lacks}"
        )
        in_bronze = same_key(self._dialect, self._extract.key, left="f", right="b")
        return db.work(
            "left_out",
            f"SELECT l.{sequence}, c.{quote(column)} AS {quote(_VALUE)} FROM {ends} WHERE {flag(lacks)} = 0 UNION ALL "
            f"SELECT f.{sequence}, b.{quote(column)} FROM {firsts} f "
            f"JOIN ({self._versions.newest(among=firsts)}) b ON {in_bronze}",
        )

    def _last_of_each_transaction(self) -> str:
        """Return a SELECT of each key's last change in each transaction, with the change that has its values."""
        dialect = self._dialect
        action, sequence, clock, following = map(dialect.quote, [ACTION, SEQUENCE, names.INGESTED, _NEXT])
        columns = f"{self._key}, {action}, {sequence}, {clock}"
        events = f"SELECT {columns} FROM {self._changes}"
        if self._staged.truncates:
            events += f" UNION ALL {self._truncated_keys()}"
        with_next = f"SELECT {columns}, LEAD({clock}) {self._by_key} AS {following} FROM ({events}) e"
        origin = f"CASE WHEN {self._is_delete('n')} THEN LAG({sequence}) {self._by_key} ELSE {sequence} END"
        # The deletes of a truncate share its sequence.
        number = f"ROW_NUMBER() OVER (ORDER BY {sequence}, {self._key})" if self._staged.truncates else sequence
        return (
            f"SELECT {columns}, {origin} AS {dialect.quote(_ORIGIN)}, {number} AS {dialect.quote(names.ROW_NUMBER)} "
            f"FROM ({with_next}) n WHERE {following} IS NULL OR {following} <> {clock}"
        )

    def _truncated_keys(self) -> str:
        """Return a SELECT of a delete for each key that a truncate may have found."""
        dialect = self._dialect
        era = dialect.quote(ERA)
        truncates = self._db.stage_rows("truncates", _TRUNCATES, self._staged.truncates)
        stored = f"SELECT {self._key}, 0 FROM ({self._versions.newest()}) b"
        keys = f"SELECT {self._key}, {era} FROM {self._changes} UNION {stored}"
        return (
            f"SELECT {dialect.listed(self._extract.key, 'k')}, {Action.DELETE}, "
            f"{dialect.listed([SEQUENCE, names.INGESTED], 't')} FROM ({keys}) k JOIN {truncates} t ON t.{era} = k.{era}"
        )

    def rows(self, written_at: datetime) -> SelectRows:
        """Return the rows for Bronze, in the order of their commits.

        A delete has the values of the version that it ends, as a comparison's has. One that ends none is left out.
        """
        dialect = self._dialect
        quote = dialect.quote
        columns = {name: f"v.{quote(name)}" for name in self._extract.schema}
        columns |= {name: f"o.{quote(name)}" for name in (names.INGESTED, names.ROW_NUMBER)}
        columns |= {
            names.UPDATED: dialect.literal(written_at),
            names.BATCH: dialect.literal(self._versions.table.batch_id),
        }
        marks_deletes = self._staged.has_deletes and names.DELETED in self._versions.schema
        if marks_deletes:
            columns[names.DELETED] = dialect.cast(
                f"CASE WHEN {self._is_delete('o')} THEN {dialect.literal(True)} END", BOOLEAN
            )

        selected = f"SELECT {select_list(dialect, columns)}"
        select = (
            f"{selected} FROM {self._outcomes} o JOIN {self._changes} v ON v.{quote(SEQUENCE)} = o.{quote(_ORIGIN)} "
            f"WHERE NOT {self._is_delete('v' if marks_deletes else 'o')}"
        )
        if marks_deletes:
            firsts = self._db.work("firsts", f"SELECT * FROM {self._outcomes} WHERE {quote(_ORIGIN)} IS NULL")
            in_bronze = same_key(dialect, self._extract.key, left="o", right="v")
            select += (
                f" UNION ALL {selected} FROM {firsts} o JOIN ({self._versions.newest(among=firsts)}) v ON {in_bronze}"
            )
        return SelectRows(list(columns), f"SELECT * FROM ({select}) u ORDER BY {quote(names.ROW_NUMBER)}")
