"""Running one table."""

import re
from collections.abc import Mapping
from typing import cast

from incremental_assets.bronze.table import Preview, total
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.results import BronzeResult, Result
from incremental_assets.pipeline import inputs, late_rows
from incremental_assets.pipeline.clashes import find_clash
from incremental_assets.pipeline.retention import purge
from incremental_assets.silver.merge import merge
from incremental_assets.silver.needs import needs
from incremental_assets.sources import source_of
from incremental_assets.sources.base import Comparable, Observed
from incremental_assets.sql.dialect import NAME_PART
from incremental_assets.state.run import Run
from incremental_assets.state.session import Session


def run_table(
    session: Session, key: TableKey, options: Options, previews: Mapping[TableKey, Preview] | None = None
) -> tuple[Result, Preview | None]:
    """Load, compare or merge one table. It shares nothing with another table's run on another session.

    A dry run of Bronze also returns the rows that it would have added, for a Silver's `previews`.
    """
    return perform(Run(session, key, options, may_reconnect=not previews), previews)


def perform(run: Run, previews: Mapping[TableKey, Preview] | None = None) -> tuple[Result, Preview | None]:
    """`run_table`, for a run that has been made already."""
    session, declaration, key, options = run.session, run.session.declaration, run.key, run.options
    # Only a connection can tell which schema a bare name means, or which database is its own.
    named = getattr(declaration, key.layer)[key.name].named_table()
    if named and len(re.findall(NAME_PART, named)) != 2 and (clash := find_clash(session.db.dialect, declaration)):
        raise DeclarationError(clash)
    if key.layer == "silver":
        silver = declaration.silver[key.name]
        return run.perform(
            lambda: merge(run, silver, inputs.of(session, key, previews), inputs.named_in_sql(session, silver))
        ), None

    source, loaded = source_of(declaration, key.name), []
    if options.mode == "retention":
        return run.perform(lambda: purge(run, source)), None
    if options.mode == "reconcile" and isinstance(source, Observed):
        return run.perform(lambda: late_rows.compare(run, source)), None
    step = source.compare if options.mode == "reconcile" and isinstance(source, Comparable) else source.load

    def load_bronze() -> BronzeResult:
        loaded.append(step(run, needs(declaration.readers(key.name), run.db.name)))
        return loaded[-1].result

    last = run.perform(load_bronze)
    return total(cast(list[BronzeResult], run.committed) or [last]), loaded[-1].preview if loaded else None
