"""The pipeline: a declaration that can be run and read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any, Self

from pydantic import model_validator

from incremental_assets.core.errors import DeclarationError, RunFailed
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Mode, Moment, Options
from incremental_assets.core.results import ErasureResult, PurgeResult, ReconcileResult, Result
from incremental_assets.declaration import Declaration, environments
from incremental_assets.engines import offline_dialect
from incremental_assets.pipeline import reports
from incremental_assets.pipeline.clashes import find_clash
from incremental_assets.pipeline.erasure import removal
from incremental_assets.pipeline.erasure.people import People
from incremental_assets.pipeline.retention import with_purge
from incremental_assets.pipeline.selection import run_tables
from incremental_assets.sources import source_of
from incremental_assets.state.session import Session

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Selection = str | Iterable[str] | None


class Pipeline(Declaration):
    """Bronze tables that load incrementally, and the Silver tables that they are merged into.

    Example:
        pipeline = Pipeline.from_yaml("pipeline.yaml")
        pipeline.run()["silver/orders"].updated_rows
        pipeline.read("silver/orders")
    """

    @model_validator(mode="before")
    @classmethod
    def _in_its_environment(cls, content: Any) -> Any:
        """Choose the environment of a file's content that is passed in as it is. `from_yaml` has chosen already."""
        return environments.choose(content, None, "The pipeline")

    @model_validator(mode="after")
    def _tables_differ(self) -> Self:
        clash = find_clash(offline_dialect(self.warehouse), self)
        if clash:
            raise ValueError(clash)
        return self

    def run(
        self,
        select: Selection = None,
        *,
        mode: Mode = "incremental",
        since: Moment = None,
        until: Moment = None,
        dry_run: bool = False,
        confirm: bool = False,
    ) -> dict[str, Any]:
        """Load, merge, and purge what is due. Returns a BronzeResult or SilverResult for each table, by key.

        Args:
            select: Keys such as "silver/orders". Default: all.
            mode: `backfill` reads a range again, `replay_rejects` retries the rejected rows, `dismiss_rejects`
                closes those that are open, and `rebuild` makes Silver anew from Bronze.
            since: The start of a backfill's range. A time without a zone is UTC.
            until: Its end, which is not included.
            dry_run: Give the counts, samples and SQL, and change nothing.
            confirm: Go ahead with a stop that an earlier run has reported.

        Raises:
            RunFailed: After all the tables that can finish have, if any failed or refused a file.
        """
        options = Options.parse(mode, since, until, dry_run=dry_run, confirm=confirm)
        return self._run(self.choose(select, self.tables), options)

    def reconcile(
        self, select: Selection = None, *, repair: bool | None = None, confirm: bool = False
    ) -> dict[str, ReconcileResult]:
        """Compare database sources with their Bronze tables, and look for rows that came after `late_within`.

        Args:
            select: Keys such as "bronze/orders". Default: every table of those two kinds.
            repair: Append the corrections to Bronze, for the next run to merge. Default: as declared.
            confirm: Go ahead with a stop that an earlier run has reported.
        """
        return self._run(self.choose(select, self.compared), Options("reconcile", confirm=confirm, repair=repair))

    def purge(self, select: Selection = None, *, dry_run: bool = False) -> dict[str, PurgeResult]:
        """Remove the rows of Bronze that are older than its `retention`, and that no table would miss.

        Args:
            select: Keys such as "bronze/orders". Default: every table that has a `retention`.
            dry_run: Give the counts and the SQL, and change nothing.
        """
        return self._run(self.choose(select, self.retained), Options("retention", dry_run=dry_run))

    def erase(
        self, table: str, people: Iterable[Mapping[str, object]] = (), /, *, dry_run: bool = False, **values: object
    ) -> ErasureResult:
        """Remove every key of a Silver that has ever had some values, from all its related tables, and keep it out.

        Args:
            table: A key such as "silver/customers".
            people: A record for each person, such as `{"name": "Ann", "born": "1990-01-31"}`.
            dry_run: Give the counts, and change nothing.
            values: One such record, as in `id=2`. One column may have a list, for several people.
        """
        (key,) = self.choose(table, self.silvers)
        named = People.of([*people, values] if values else people)
        with Session(self) as session:
            return removal.erase(session, key, named, dry_run=dry_run)

    @property
    def silvers(self) -> list[TableKey]:
        """The Silver tables."""
        return [TableKey("silver", name) for name in self.silver]

    @property
    def compared(self) -> list[TableKey]:
        """The Bronze tables that are compared with their sources."""
        return [TableKey("bronze", name) for name in self.bronze if source_of(self, name).is_compared]

    @property
    def retained(self) -> list[TableKey]:
        """The Bronze tables that have a `retention`."""
        return [TableKey("bronze", name) for name, bronze in self.bronze.items() if bronze.retention is not None]

    def read(self, key: str, *, as_of: object = None) -> pd.DataFrame:
        """Return a table, such as "silver/orders", or its companion, such as "silver/orders__rejects".

        With `as_of`, a Silver that keeps history is given as it was at that value of its clock. A time without a zone
        is UTC.
        """
        return self._read(key, as_of=as_of, others_as_text=False).frame()

    def read_arrow(self, key: str, *, as_of: object = None) -> pa.Table:
        """Return what `read` does as an Arrow table, in which each column has the type that it has in the table."""
        return self._read(key, as_of=as_of, others_as_text=True).arrow()

    def _read(self, key: str, *, as_of: object, others_as_text: bool) -> reports.Contents | reports.ArrowContents:
        table, separator, companion = key.partition("__")
        (found,) = self.choose(table, self.tables)
        if as_of is not None and (companion or found.layer != "silver" or not self.silver[found.name].history):
            raise DeclarationError(f"`as_of` is for a Silver table that has `history`, which {key} is not.")
        with Session(self, only_reads=True) as session:
            return reports.read(session, found, separator + companion, as_of=as_of, others_as_text=others_as_text)

    def status(self) -> pd.DataFrame:
        """Return one row per table: its state, watermark, lag, last error and the counts of its last run."""
        with Session(self, only_reads=True) as session:
            return reports.status(session)

    def runs(self) -> pd.DataFrame:
        """Return one row per run and table, oldest first: its window, counts and outcome."""
        with Session(self, only_reads=True) as session:
            return reports.runs(session)

    def choose(self, select: Selection, among: Iterable[TableKey]) -> list[TableKey]:
        """Return the tables that a user's selection names, in the order that they have `among` the candidates."""
        known = {str(key): key for key in among}
        if select is None:
            return list(known.values())
        given = [select] if isinstance(select, str) else select
        wanted = {text if text in known else text.removeprefix(f"{self.name}/") for text in given}
        unknown = wanted - set(known)
        if unknown:
            remedy = f"Use one of {', '.join(known)}." if known else "No table is declared for that."
            raise DeclarationError(f"Cannot select {', '.join(sorted(unknown))}. {remedy}")
        return [key for text, key in known.items() if text in wanted]

    def _run(self, keys: list[TableKey], options: Options) -> dict[str, Any]:
        results: dict[str, Result] = {}
        errors: dict[str, Exception] = {}
        with Session(self) as session, closing(run_tables(session, keys, options)) as outcomes:
            for key, outcome in outcomes:
                if isinstance(outcome, Exception):
                    errors[str(key)] = outcome
                else:
                    results[str(key)] = with_purge(results.get(str(key)), outcome)
        # Threads finish in any order.
        results = {str(key): results[str(key)] for key in self.tables if str(key) in results}
        if errors:
            raise RunFailed(errors, results) from next(iter(errors.values()))
        return results
