"""The pipeline: a declaration that can be run and read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from incremental_assets.core.errors import DeclarationError, IncrementalError, RunFailed
from incremental_assets.core.options import Mode, Moment, Options
from incremental_assets.core.results import BronzeResult, ReconcileResult, Result
from incremental_assets.declaration import Declaration
from incremental_assets.pipeline import reports
from incremental_assets.state.run import Run, log
from incremental_assets.state.session import Session

if TYPE_CHECKING:
    import pandas as pd

Selection = str | Iterable[str] | None


class Pipeline(Declaration):
    """Bronze tables that load incrementally, and the Silver tables that they are merged into.

    Example:
        pipeline = Pipeline.from_yaml("pipeline.yaml")
        pipeline.run()["silver/orders"].updated_rows
        pipeline.read("silver/orders")
    """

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
        """Load and merge. Returns a BronzeResult or SilverResult for each table, by key.

        Args:
            select: Keys such as "silver/orders". Default: all.
            mode: `backfill` reads a range again, `replay_rejects` retries the rejected rows, and `rebuild`
                makes Silver anew from Bronze.
            since: The start of a backfill's range. A time without a zone is UTC.
            until: Its end, which is not included.
            dry_run: Give the counts, samples and SQL, and change nothing.
            confirm: Go ahead where a run would stop rather than remove rows.

        Raises:
            RunFailed: After all the tables that can finish have, if any failed or refused a file.
        """
        with Session(self) as session:
            return self._collect(self.stream(session, select, Options.parse(mode, since, until, dry_run, confirm)))

    def reconcile(
        self, select: Selection = None, *, repair: bool | None = None, confirm: bool = False
    ) -> dict[str, ReconcileResult]:
        """Compare database sources with their Bronze tables.

        Args:
            select: Keys such as "bronze/orders". Default: every database source.
            repair: Append the corrections to Bronze, for the next run to merge. Default: as declared.
            confirm: Go ahead with a repair that is past `max_delete_ratio`.
        """
        sources = [f"bronze/{name}" for name, table in self.bronze.items() if table.database]
        options = Options("reconcile", confirm=confirm, repair=repair)
        with Session(self) as session:
            return self._collect(self.stream(session, self._select(select, sources), options))

    def read(self, key: str) -> pd.DataFrame:
        """A table, such as "silver/orders", or its companion, such as "silver/orders__rejects"."""
        table, separator, companion = key.partition("__")
        with Session(self) as session:
            return reports.read(session, self._select(table, self.keys)[0], separator + companion)

    def status(self) -> pd.DataFrame:
        """One row per table: its state, watermark, lag, last error and the counts of its last run."""
        with Session(self) as session:
            return reports.status(session)

    def runs(self) -> pd.DataFrame:
        """One row per run and table, oldest first: its window, counts and outcome."""
        with Session(self) as session:
            return reports.runs(session)

    def stream(self, session: Session, select: Selection, options: Options) -> Iterator[tuple[str, Result | Exception]]:
        """Each table's result or error as it finishes, for the Dagster wiring. Not a stable interface."""
        keys, failed = self._select(select, self.keys), set()
        for key in keys:
            layer, name = key.split("/")
            if layer == "silver" and (source := f"bronze/{self.silver[name].source}") in failed:
                log.warning("%s: not run, because %s failed", key, source)
                continue
            try:
                result = self._perform(Run(session, key, options))
            except Exception as error:
                failed.add(key)
                yield key, error
                continue
            for warning in result.warnings:
                log.warning("%s: %s", key, warning)
            yield key, result
            if isinstance(result, BronzeResult) and result.refused_files:
                refused = "\n".join(result.refused_files)
                yield key, IncrementalError(f"Files were refused, and stay pending:\n{refused}")

    def _perform(self, run: Run) -> Result:
        # Imported here, so that loading Dagster's definitions does not pay for DuckDB.
        from incremental_assets.silver.merge import merge
        from incremental_assets.sources import external
        from incremental_assets.sources.database import load as database
        from incremental_assets.sources.database import reconcile
        from incremental_assets.sources.files import load as files

        if run.key.startswith("silver/"):
            return run.perform(partial(merge, silver=self.silver[run.name]))
        bronze = self.bronze[run.name]
        if bronze.files:
            return run.perform(partial(files.load, settings=bronze.files))
        if bronze.external:
            return run.perform(partial(external.observe, settings=bronze.external))
        assert bronze.database
        if run.options.mode == "reconcile":
            return run.perform(partial(reconcile.compare, settings=bronze.database))
        last = run.perform(partial(database.load, settings=bronze.database))
        return database.total(cast(list[BronzeResult], run.committed[:-1]), last)

    def _select(self, select: Selection, known: list[str]) -> list[str]:
        if select is None:
            return known
        given = [select] if isinstance(select, str) else list(select)
        wanted = {key if key in known else key.removeprefix(f"{self.name}/") for key in given}
        if unknown := wanted - set(known):
            raise DeclarationError(f"Cannot select {', '.join(sorted(unknown))}. Use one of {', '.join(known)}.")
        return [key for key in known if key in wanted]

    @staticmethod
    def _collect(outcomes: Iterable[tuple[str, Result | Exception]]) -> dict[str, Any]:
        results, errors = dict[str, Result](), dict[str, Exception]()
        for key, outcome in outcomes:
            if isinstance(outcome, Exception):
                errors[key] = outcome
            else:
                results[key] = outcome
        if errors:
            raise RunFailed(errors, results) from next(iter(errors.values()))
        return results
