"""Telling Dagster about the tables of one run, so that each asset's colour and checks say how it stands."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import dagster as dg

from incremental_assets.core.errors import IncrementalError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import BronzeResult, Result
from incremental_assets.pipeline import health, summary
from incremental_assets.pipeline.health import Health
from incremental_assets.state.session import Session
from incremental_assets.wiring import checks, metadata
from incremental_assets.wiring.naming import Naming


class Reporter:
    """Turns results into events. `errors` gathers what must fail the run, by table."""

    def __init__(self, naming: Naming, context: dg.AssetExecutionContext, session: Session) -> None:
        self._naming, self._context, self._session = naming, context, session
        self.errors: dict[TableKey, Exception] = {}
        self._known: dict[TableKey, Health] = {}  # how the tables stand, as far as this run has found out
        self._materialized: set[TableKey] = set()
        self._checks: dict[TableKey, set[str]] = {}
        for asset, name in context.selected_asset_check_keys:
            self._checks.setdefault(naming.tables[asset], set()).add(name)

    def ran(self, key: TableKey, result: Result) -> Iterator[Any]:
        """The events of a table that was loaded or merged, or would have been."""
        asset = self._naming.asset(key)
        if result.dry_run:
            log_preview(self._context.log, key, result)
            yield dg.AssetObservation(
                asset, "A dry run. Nothing was written.", metadata.preview(self._entries(key, result))
            )
        elif key in self._naming.observed:
            # Without a data version: Dagster notes a step's inputs as it starts, and would find Silver outdated.
            yield dg.AssetObservation(asset, metadata=self._entries(key, result))
        else:
            self._known[key] = Health(result)
            self._materialized.add(key)
            if checked := self._errors_checked(key, result):
                self.errors[key] = IncrementalError(checked)
            yield from self._events(key, materialize=True, of_this_run=True)

    def the_rest(self, selected: Collection[TableKey], in_vain: bool) -> Iterator[Any]:
        """The events of the tables that this run has not materialized. Left out, their checks would be wiped.

        When a run fails, Dagster turns every such asset red. So where one fails `in_vain`, without having
        tried to write, the healthy ones are materialized as they stand.
        """
        for key in self._naming.pipeline.tables:
            if key in self._materialized or key in self._naming.observed or key not in (*selected, *self._checks):
                continue
            alone = key not in selected  # its checks were asked for
            try:
                self._known[key] = found = health.look(self._session, key, thorough=alone)
            except IncrementalError as error:
                if alone:
                    self.errors[key] = error
                    continue
                self._context.log.warning(f"The checks of the tables that did not run are left out: {error}")
                return
            if alone and (checked := self._errors_checked(key, found.result)):
                self.errors[key] = IncrementalError(checked)
            keeps_status = in_vain and not alone and self._is_healthy(key)
            yield from self._events(key, materialize=keeps_status, of_this_run=alone and key in self.errors)

    def _is_healthy(self, key: TableKey) -> bool:
        found, sources = self._known[key], self._naming.pipeline.upstream(key)
        failed = [self._known[k].error for k in sources if k in self._known and not _has_refused(self._known[k].result)]
        refused = _has_refused(found.result)  # which its check shows, on an asset that was materialized
        return (
            bool(found.result.data_version)
            and key not in self.errors
            and (refused or not found.error)
            and not any(failed)
        )

    def _errors_checked(self, key: TableKey, result: Result) -> str:
        return " ".join(error for check, error in health.errors(result).items() if check in self._checks.get(key, ()))

    def _events(self, key: TableKey, materialize: bool, of_this_run: bool) -> Iterator[Any]:
        asset, found = self._naming.asset(key), self._known[key]
        inherited, held_up = self._of_sources(key)
        found = replace(found, result=replace(found.result, warnings=(*found.result.warnings, *inherited)))
        entries, selected = self._entries(key, found.result), self._checks.get(key, ())
        if materialize:
            shown = entries if of_this_run else metadata.standing(entries)
            yield dg.MaterializeResult(
                asset_key=asset, metadata=shown, data_version=dg.DataVersion(found.result.data_version)
            )
        for verdict in checks.verdicts(self._naming, key, found, entries, held_up):
            if verdict.name in selected:
                yield checks.result(asset, verdict, of_this_run)

    def _of_sources(self, key: TableKey) -> tuple[list[str], bool]:
        """What stands in a Silver's sources, and whether one of them has failed in this run."""
        warnings, held_up = list[str](), False
        for source in self._naming.pipeline.upstream(key):
            if source in self._naming.observed:
                continue
            if source not in self._known:
                self._known[source] = health.look(self._session, source)
            found = self._known[source]
            if found.error or _has_refused(found.result):
                warnings.append(f"Rows may be missing, since {source} could not load all that was delivered.")
                held_up |= source in self.errors
            warnings += [f"{source}: {warning}" for warning in found.result.warnings]
        return warnings, held_up

    def _entries(self, key: TableKey, result: Result) -> metadata.Metadata:
        sources = {source.name: self._naming.asset(source) for source in self._naming.pipeline.upstream(key)}
        return metadata.of(result, sources, self._context.log)


def _has_refused(result: Result) -> bool:
    return isinstance(result, BronzeResult) and bool(result.refused_files)


def log_preview(log: logging.Logger, key: TableKey, result: Result) -> None:
    """Log what a dry run found, and apart from that its SQL."""
    log.info(summary.text(key, result))
    log.debug(f"{key}: the SQL of this dry run\n" + "".join(f"{sql};\n" for sql in result.sql))
