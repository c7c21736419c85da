"""A proposal for a folder of files, from a sample that is read as a run would read it.

Files with like names are a family. Each family gets the settings that it needs to be read at all. Families with like
columns then make up one table, whose key and types are guessed from the sampled rows.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from incremental_assets.cli import change_feeds, debezium_types, folders, headerless, nesting, sampling, silver_table
from incremental_assets.cli.proposal import Line, Proposal, table_name
from incremental_assets.cli.sampling import SampledFile
from incremental_assets.core.errors import DeclarationError, RefusedFile
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.declaration import DuckDB, Files
from incremental_assets.engines import Warehouse, connect
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.landing.folder import Landing
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.reading import partitions

_COLUMN_NAMES = "column_names"


def propose(source: str, key: list[str], options: dict[str, Any]) -> Proposal:
    """Propose one table for each kind of file.

    Args:
        source: A folder, one file or a URL.
        key: The key of each table. If it is empty, one is proposed.
        options: Settings of `files`, which are written into the proposal.
    """
    place, options = _place(source, options)
    settings = _settings(place, options)
    folder = _Folder(settings)
    proposal = Proposal()

    with temporary_folder() as scratch, closing(connect(DuckDB(), scratch, timedelta(0), owner="init")) as db:
        with closing(folder.landing):
            samples, refusals = sampling.read(folder.families, folder.landing, settings=settings, scratch=scratch)
        if not samples:
            raise DeclarationError("\n".join(["Found no file with a header to read.", *refusals, *folder.warnings]))
        proposal.warnings += refusals + folder.warnings[:5]
        path = proposal.without_secret(place, "LANDING_URL")

        tables = _Tables(db, settings, scratch=scratch, proposal=proposal, key=key)
        samples = {glob: list(tables.with_own_settings(files)) for glob, files in samples.items()}
        groups = folders.tables({glob: tables.likeness(files) for glob, files in samples.items()})
        if len(groups) > 1 and len(folder.families) > sampling.MAX_FILES:
            proposal.warnings.append("Not every kind of name was sampled. See that each `pattern` has all its files.")
        for globs in groups:
            files = {"path": path} | options
            if len(groups) > 1:
                listed = folder.paths(globs)
                patterns = folders.patterns(globs, samples)
                files["pattern"] = patterns
                title = folders.subfolder(patterns[0]) or folders.title(globs[0])
            else:
                listed = folder.paths(folder.families)
                title = _title(place, options)
                if folder.needs_pattern:
                    files["pattern"] = folders.by_extension(listed)
            sampled = [file for glob in globs for file in samples[glob]]
            tables.add(table_name(title, proposal.bronze), files, listed=listed, sampled=sampled)
    return proposal


class _Folder:
    """The landing folder's listing. Workbooks and zip files are chosen too if it holds nothing else."""

    def __init__(self, settings: Files) -> None:
        self.landing = Landing(settings, Path.cwd())
        listing = self.landing.scan()
        packed_patterns = []
        if not listing.deliveries and not settings.pattern:
            packed_patterns = folders.by_extension(listing.unchosen)
        if packed_patterns:
            self.landing = Landing(settings.model_copy(update={"pattern": (*packed_patterns, "**")}), Path.cwd())
            listing = self.landing.scan()
        self.warnings = listing.warnings
        self.families: dict[str, list[Delivery]] = defaultdict(list)  # by the glob of their names
        for delivery in listing.deliveries:
            self.families[folders.family(delivery.path)].append(delivery)

        # Without a pattern, unsupported files would be warned of at every run, as would a warehouse in the folder.
        holds_warehouse = Path.cwd().is_relative_to(Path(settings.path).resolve())
        self.needs_pattern = not settings.pattern and any([packed_patterns, self.warnings, holds_warehouse])

    def paths(self, globs: Collection[str]) -> list[str]:
        """Return the paths of all the files in some families."""
        return [delivery.path for glob in globs for delivery in self.families[glob]]


@dataclass(frozen=True)
class _Tables:
    """Makes tables of sampled files. `settings` and `key` are what the user gave."""

    db: Warehouse
    settings: Files
    scratch: Path
    proposal: Proposal
    key: list[str]

    def with_own_settings(self, family: Sequence[SampledFile]) -> Sequence[SampledFile]:
        """Return a family's files with the settings that they need before their columns say which table they are of."""
        if any("sheet" in file.parsed.suggestions for file in family):
            lines, family = sampling.follow_suggestions(family, self.settings, self.scratch)
            family = [replace(file, settings=lines) for file in family]
        if self._may_lack_header(family[-1]):
            if _lacks_header(family):
                return [replace(file, settings={**file.settings, _COLUMN_NAMES: Line(None)}) for file in family]
            return family
        if self.settings.records:
            return family
        return self._unnested(family)

    def _unnested(self, family: Sequence[SampledFile]) -> Sequence[SampledFile]:
        """Return a family's files under the `records` and `flatten` that the first of them to need any calls for."""
        lines: dict[str, Line] = {}
        for file in family:
            lines = nesting.settings(file.parsed)
            if lines:
                break
        types = debezium_types.logical_types(family[-1])
        try:
            return [replace(file, settings=lines, logical_types=types) for file in self._read(family, lines)]
        except RefusedFile:
            return family

    def likeness(self, family: Sequence[SampledFile]) -> Collection[str]:
        """Return the columns of some files, or what stands for them. The files of one table share most."""
        with_columns = [file for file in family if file.parsed.columns]
        file = with_columns[-1] if with_columns else family[-1]
        if _COLUMN_NAMES in file.settings:
            return [f"/{headerless.kind(file)}"]
        if "flatten" in file.settings and "source_table" in file.parsed.columns:
            source_table = max((name for name in file.values("source_table") if name), default=None)
            return [f"/{source_table}"]
        return change_feeds.row_columns(file.parsed.columns) or file.parsed.columns

    def add(self, name: str, files: dict[str, Any], *, listed: Sequence[str], sampled: Sequence[SampledFile]) -> None:
        """Propose a Bronze with these settings of `files`, and its Silver. `listed` are the paths of all its files."""
        partition_columns = list(dict.fromkeys(column for path in listed for column in partitions.values(path)))
        lines, sampled = self._reading_settings(sampled, partition_columns)
        warnings = [f"`{setting}`: {line.comment}." for setting, line in lines.items()]
        if any(offer.setting == "flatten" for file in sampled for offer in file.parsed.offers):
            lines["flatten"] = Line(True, "to make columns of nested objects; then declare those below", active=False)
        if _COLUMN_NAMES not in lines and self._header_is_uncertain(sampled):
            warnings.append("Nothing shows that the first row is a header. If it is data, use --column-names.")

        sample, required = sampling.table(self.db, sampled)
        feed = change_feeds.recognise(self.db, sample, required, paths=listed)
        logical_types = {column: kind for file in sampled for column, kind in file.logical_types.items()}
        feed = replace(feed, logical_types=logical_types)

        captured_at = _captured_at(listed)
        lines["captured_at"] = captured_at
        ordered_by_files = feed.deleted_when and not feed.position
        if not captured_at.active and (ordered_by_files or folders.captured_at(listed)):
            warnings.append("The paths do not settle the files' order, so modification times do. See `captured_at`.")
        if captured_at.active and "=" in captured_at.value:  # those folders are deliveries, with new versions of a key
            partition_columns = folders.undated(partition_columns, listed)

        silver = silver_table.propose(
            self.db, name, feed, key=self.key, partitions=partition_columns, dated=captured_at.active
        )
        if not feed.deleted_when:
            comment = "if each file is the whole table: a key that it lacks is deleted"
            if "order_by" in silver:
                comment += "; remove `order_by`"
            lines["snapshot"] = Line(True, comment, active=False)
        self.proposal.bronze[name] = {"files": files | lines}
        self.proposal.silver[name] = silver
        self.proposal.warnings += [
            f"{file.path}: Bronze will reject {file.parsed.malformed_rows:,} of its rows."
            for file in sampled
            if file.parsed.malformed_rows
        ]
        self.proposal.warnings += [f"{name}: {warning}" for warning in [*warnings, *feed.warnings]]

    def _reading_settings(
        self, sampled: Sequence[SampledFile], partition_columns: Sequence[str]
    ) -> tuple[dict[str, Line], Sequence[SampledFile]]:
        """Return the settings by which one table's files are to be read, and the files as read with them."""
        lines = {setting: line for file in sampled for setting, line in file.settings.items()}
        if _COLUMN_NAMES in lines:
            lines[_COLUMN_NAMES] = headerless.column_names(sampled)
        if partition_columns:
            lines["partitions"] = Line(True, f"the folders give {', '.join(partition_columns)}")
        if any(file.settings != lines for file in sampled):
            sampled = self._read(sampled, lines)
        suggested, sampled = sampling.follow_suggestions(sampled, sampling.changed(self.settings, lines), self.scratch)
        return lines | suggested, sampled

    def _read(self, files: Sequence[SampledFile], lines: dict[str, Line]) -> Sequence[SampledFile]:
        """Return some files as they are read with further settings."""
        if not lines:
            return files
        settings = sampling.changed(self.settings, lines)
        return [file.read(settings, self.scratch) for file in files]

    def _may_lack_header(self, file: SampledFile) -> bool:
        if self.settings.column_names or self.settings.skip_rows is not None:
            return False
        return paths.format_of(file.path, self.settings.format) in ("csv", "xlsx")

    def _header_is_uncertain(self, files: Sequence[SampledFile]) -> bool:
        """Return whether nothing shows that the first rows are headers, as two equal ones would."""
        headers = {file.parsed.header for file in files}
        if len(headers) < len(files):
            return False
        return all(self._may_lack_header(file) and headerless.starts_with_data(file) is None for file in files)


def _lacks_header(family: Sequence[SampledFile]) -> bool:
    """Return whether the first rows of a family's files are data."""
    verdicts = [headerless.starts_with_data(file) for file in family]
    if False in verdicts:
        return False
    if True in verdicts:
        return True
    same_first_row = len(family) > 1 and len({file.parsed.header for file in family}) == 1
    return change_feeds.is_full_load(family[0].path) and not same_first_row  # DMS writes no header unless told to


def _captured_at(listed: Sequence[str]) -> Line:
    """Return the line for `captured_at`, which is active only if the paths settle the files' order."""
    changes = [path for path in listed if not change_feeds.is_full_load(path)]
    found = folders.captured_at(changes) or folders.captured_at(folders.in_archives(changes))
    if len(found) == 1 and len(changes) < len(listed):
        return Line([found[0], change_feeds.FULL_LOAD], "changes go by the time in their names, after the full load")
    if len(found) == 1:
        return Line(found[0], "the path says which file is newer")
    if found:
        return Line(found[0], f"or {found[1]}: no name shows whether the day is first", active=False)
    return Line("*%Y%m%d*", "if the path says which file is newer; default: modification time", active=False)


def _place(source: str, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the landing folder and its options. A single file is its folder, with a pattern."""
    if "://" in source:
        return source, options
    path = Path(source).expanduser()
    if not path.exists():
        shown = "The source" if "=" in source or "@" in source else source  # it may be a connection string
        raise DeclarationError(f"{shown} is no folder or file. Check the path, or give a database by its URL.")
    if path.is_file():
        return str(path.parent), options | {"pattern": [path.name]}
    return str(path), options


def _settings(place: str, options: dict[str, Any]) -> Files:
    """Return the options as settings. An error names the option at fault."""
    try:
        return Files(path=place, **options)
    except ValidationError as error:
        first = error.errors()[0]
        message = first["msg"].removeprefix("Value error, ")
        if first["loc"]:
            option = str(first["loc"][0]).replace("_", "-")
            message = f"--{option}: {message}"
        raise DeclarationError(message) from None


def _title(place: str, options: dict[str, Any]) -> str:
    """Return what to name the table after: the pattern if it starts with a word, or else the folder."""
    without_query = place.partition("?")[0]
    without_login = without_query.rpartition("@")[2]
    folder = os.path.normpath(Path(without_login).absolute())
    pattern = options.get("pattern", [""])[0]
    return folders.title(folders.family(pattern)) or Path(folder).name
