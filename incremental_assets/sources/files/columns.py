"""A file's columns against those that Silver reads: where each goes, and what becomes of a file that lacks one."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from incremental_assets.core import names
from incremental_assets.engines.duckdb.dialect import DuckDBDialect
from incremental_assets.engines.local import local_duckdb
from incremental_assets.sources.files.reading.csv.structure import is_numeric
from incremental_assets.sources.files.reading.headers import match_headers
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.needs import Need, Needs, explain
from incremental_assets.sql.deletes import delete_flag
from incremental_assets.state.notices import Notice

SPARSE_FORMATS = ("jsonl", "json")  # in which a row leaves out what is NULL


class Match(NamedTuple):
    """Where one file's columns go."""

    headers: dict[str, str]  # the file's column for each of Bronze's
    refusal: str | None  # why the file cannot be loaded


class Matcher:
    """Matches one run's files, in their order. A later file's headers go to the columns that an earlier one added.

    Bronze has the `known` columns, and the run's files have the `arriving` ones.
    """

    def __init__(self, needs: Needs, known: Sequence[str], arriving: Iterable[str]) -> None:
        self._needs = needs
        self._known = list(known)
        self._wanted = needs.wanted(known)
        self._arriving = dict.fromkeys(arriving)
        self._matched: dict[tuple[str, ...], tuple[dict[str, str], list[Need]]] = {}  # most files share a header

    def match(self, parsed: Parsed, file_format: str | None, *, whole_file: bool, again: bool) -> Match:
        """Match the next file, or some lines of it, which may be read `again`."""
        if parsed.columns not in self._matched:
            headers = match_headers(parsed.columns, [*self._known, *self._wanted])
            unmet = self._needs.unmet(headers, self._known, self._arriving) if headers else []
            self._matched[parsed.columns] = (headers, unmet)
        headers, unmet = self._matched[parsed.columns]
        if again:  # it may be older than a column that Bronze has gained
            unmet = [need for need in unmet if not need.inherited]
        # Some lines of JSON need not have every key that the file has.
        shows_all_columns = whole_file or file_format == "csv"
        if unmet and shows_all_columns and self._refuses(unmet, parsed, file_format):
            # A first row that names no known column may be data, which no message may show.
            is_header = file_format not in ("csv", "xlsx") or not headers.keys().isdisjoint(
                [*self._known, *self._wanted]
            )
            return Match(headers, explain(unmet, headers if is_header else (), _advice(unmet, parsed, file_format)))
        added = [name for name in headers if name not in self._known]
        if added:
            self._known += added
            self._matched.clear()
        return Match(headers, None)

    def _refuses(self, unmet: Sequence[Need], parsed: Parsed, file_format: str | None) -> bool:
        if file_format not in SPARSE_FORMATS:
            return not has_only_deletes(parsed, unmet)
        # A row may leave out any column, and one without a key is rejected. The file is kept for later only where a
        # setting would give what it lacks, or where all rows would be rejected.
        declared = [need for need in unmet if not need.inherited]
        ever_delivered = [*self._known, *self._arriving]
        doubtful = [need for need in declared if need.key or not need.is_met(ever_delivered)]
        if _advice(doubtful, parsed, file_format):
            return True
        return not all(need.is_met(ever_delivered) for need in unmet if need.key)


def has_only_deletes(parsed: Parsed, unmet: Sequence[Need]) -> bool:
    """Return whether the columns that a file lacks are ones that none of its rows needs."""
    dialect = DuckDBDialect()
    conditions = []
    for need in unmet:
        column = names.find(need.unless.column, parsed.columns) if need.unless else None
        if not (need.unless and column):
            return False
        flag = f"COALESCE(TRIM({dialect.quote(column)}), '')"
        conditions.append(f"COALESCE({delete_flag(dialect, flag, need.unless)}, 0) = 0")
    # In SQL, so that a flag is read by the very expression that the merge uses.
    with local_duckdb() as db:
        for batch in parsed.batches():
            if db.from_arrow(batch).filter(" OR ".join(conditions)).limit(1).fetchall():
                return False
    return True


def never_delivered(column: str, need: Need, files: Collection[Parsed]) -> Notice:
    """Return the notice for a column that is NULL in every row so far. Some `files` may show the remedy."""
    remedies = [advice for parsed in files if (advice := _advice([need], parsed, None))]
    remedy = remedies[0] if remedies else "Check the name, and `flatten`, `records` and `partitions`."
    message = (
        f"No file has had {' or '.join(need.names)}, which silver/{need.silver} reads, so it is NULL. "
        f"{remedy} If it is only rare, mark the column `optional: true`."
    )
    return Notice(code=f"awaited {column}", message=message, cleared_by=("load",), subjects=(column,))


def _advice(unmet: Sequence[Need], parsed: Parsed, file_format: str | None) -> str:
    """Return the setting under which the file would have some of these columns, if there is one."""
    for offer in parsed.offers:
        given = [need.names[0] for need in unmet if need.is_met(offer.columns)]
        if given:
            value = "true" if offer.value is True else offer.value
            return f"Set `{offer.setting}: {value}`, which gives {', '.join(given)}."
    may_lack_header = any(need.key for need in unmet) or any(map(is_numeric, parsed.header))
    if file_format in ("csv", "xlsx") and may_lack_header:
        return "If its first row is data, and no header, set `column_names`."
    return ""
