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
from incremental_assets.sources.base import Comparable
from incremental_assets.sql.dialect import NAME_PART
from incremental_assets.state.protocol import perform
from incremental_assets.state.run import Run
from incremental_assets.state.session import Session


def run_table(
    session: Session, key: TableKey, options: Options, previews: Mapping[TableKey, Preview] | None = None
) -> tuple[Result, Preview | None]:
    """Load, compare or merge one table. It shares nothing with another table's run on another session.

    A dry run of Bronze also returns the rows that it would have added, for a Silver's `previews`.
    """
    run = Run(session, key, options)
    declaration = session.declaration
    # Only a connection can tell which schema a bare name means, or which database is its own.
    named = getattr(declaration, key.layer)[key.name].named_table()
    if named and len(re.findall(NAME_PART, named)) != 2 and (clash := find_clash(session.db.dialect, declaration)):
        raise DeclarationError(clash)
    loaded = []

    def step() -> None:
        if key.layer == "silver":
            silver = declaration.silver[key.name]
            merge(run, silver, inputs.of(session, key, previews), inputs.named_in_sql(session, silver))
            return
        source = source_of(declaration, key.name)
        if options.mode == "retention":
            purge(run, source)
        elif options.mode == "reconcile" and source.change_tracker:
            late_rows.compare(run, source.change_tracker)
        else:
            load = source.compare if options.mode == "reconcile" and isinstance(source, Comparable) else source.load
            loaded.append(load(run, needs(declaration.readers(key.name), run.db.name)))

    perform([run], step, may_reconnect=not previews)
    if key.layer == "silver" or options.mode == "retention":
        return run.results[-1], None
    return total(cast(list[BronzeResult], run.results)), loaded[-1].preview if loaded else None
