"""Where Bronze's rows come from. Sources only read. Nothing outside this folder asks which kind a source is."""

from incremental_assets.declaration import Database, Declaration, External, Files, Python
from incremental_assets.declaration.source import SourceSettings
from incremental_assets.sources.base import Source
from incremental_assets.sources.database.source import DatabaseSource
from incremental_assets.sources.external import ExternalSource
from incremental_assets.sources.files.source import FileSource
from incremental_assets.sources.log.source import LogSource
from incremental_assets.sources.python.source import PythonSource

__all__ = ["SOURCES", "Source", "source_of"]

SOURCES: dict[type[SourceSettings], type[Source]] = {
    Files: FileSource,
    Database: DatabaseSource,
    External: ExternalSource,
    Python: PythonSource,
}


def source_of(declaration: Declaration, name: str) -> Source:
    """Return the source of a Bronze table. Making one connects to nothing."""
    bronze = declaration.bronze[name]
    if bronze.database and bronze.database.log:
        return LogSource(name, bronze, declaration.root)
    kind = next(SOURCES[base] for base in type(bronze.source).__mro__ if base in SOURCES)
    return kind(name, bronze, declaration.root)
