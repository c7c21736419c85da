"""A proposal for a folder of files, from a sample that is read as a run would read it."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from incremental_assets.cli import change_feeds, folders, headerless, nesting, sampling, silver_table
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
from incremental_assets.sources.files.reading.reader import FileReader

_NAMELESS = "column_names"


def propose(source: str, key: list[str], options: dict[str, Any]) -> Proposal:
    """One table for each kind of file. `options` are settings of `files`, and `key` is proposed if empty."""
    proposal, (place, options) = Proposal(), _place(source, options)
    settings = _settings(place, options)
    landing = Landing(settings, Path.cwd())
    listing, families = landing.scan(), defaultdict[str, list[Delivery]](list)
    if packed := not (listing.deliveries or settings.pattern) and folders.by_extension(listing.unchosen):
        landing = Landing(settings.model_copy(update={"pattern": (*packed, "**")}), Path.cwd())
        listing = landing.scan()
    for delivery in listing.deliveries:
        families[folders.family(delivery.path)].append(delivery)
    # A pattern is needed if unsupported files would be warned of at every run, or if the warehouse will be in there.
    crowded = packed or listing.warnings or Path.cwd().is_relative_to(Path(place).resolve())

    with temporary_folder() as scratch, closing(connect(DuckDB(), scratch, timedelta(0), "init")) as db:
        samples, problems = sampling.read(families, landing, FileReader(settings, scratch), scratch)
        if not samples:
            raise DeclarationError("\n".join(["Found no file with a header to read.", *problems, *listing.warnings]))
        proposal.warnings += problems + listing.warnings[:5]
        path, tables = proposal.without_secret(place, "LANDING_URL"), _Tables(db, settings, scratch, proposal)
        samples = {glob: tables.understood(files) for glob, files in samples.items()}
        groups = folders.tables({glob: tables.likeness(files) for glob, files in samples.items()})
        if len(groups) > 1 and len(families) > sampling.MAX_FILES:
            proposal.warnings.append("Not every kind of name was sampled. See that each `pattern` has all its files.")
        for globs in groups:
            listed = [file.path for glob in (globs if len(groups) > 1 else families) for file in families[glob]]
            files, title = {"path": path} | options, _title(place, options)
            if len(groups) > 1:
                files["pattern"] = patterns = folders.patterns(globs, samples)
                title = folders.subfolder(patterns[0]) or folders.title(globs[0])
            elif crowded and not settings.pattern:
                files["pattern"] = folders.by_extension(listed)
            sampled = [file for glob in globs for file in samples[glob]]
            tables.add(table_name(title, proposal.bronze), files, listed, sampled, key)
    return proposal


@dataclass(frozen=True)
class _Tables:
    """Makes tables of sampled files. `settings` are those that the user gave."""

    db: Warehouse
    settings: Files
    scratch: Path
    proposal: Proposal

    def understood(self, family: Sequence[SampledFile]) -> list[SampledFile]:
        """Files with like names, each with the settings that it needs before its columns say which table it is of."""
        if self._may_lack_header(family[-1]):
            verdicts = [headerless.starts_with_data(self.db, file) for file in family]
            shared = len(family) > 1 and len({file.parsed.header for file in family}) == 1
            dms = change_feeds.is_full_load(family[0].path)  # it writes no header unless it is told to
            if False not in verdicts and (True in verdicts or (dms and not shared)):
                return [replace(file, settings={_NAMELESS: Line(None)}) for file in family]
            return list(family)
        if self.settings.records:
            return list(family)
        lines = next(filter(None, (nesting.settings(self.db, file) for file in family)), {})
        with suppress(RefusedFile):
            return [replace(file, settings=lines) for file in self._read(family, lines)]
        return list(family)

    def likeness(self, family: Sequence[SampledFile]) -> Collection[str]:
        """The columns of some files, or what stands for them. The files of one table share most."""
        file = next((file for file in reversed(family) if file.parsed.columns), family[-1])
        if _NAMELESS in file.settings:
            return [f"/{headerless.kind(file)}"]
        own = change_feeds.row_columns(file.parsed.columns)
        if "flatten" in file.settings and "source_table" in file.parsed.columns:
            return [f"/{self.db.row(f'SELECT MAX(source_table) FROM ({file.parsed.select})')[0]}"]
        return own or file.parsed.columns

    def add(
        self, name: str, files: dict[str, Any], listed: Sequence[str], sampled: Sequence[SampledFile], key: list[str]
    ) -> None:
        """Propose a Bronze with these settings of `files`, and its Silver. `listed` are the paths of all its files."""
        lines = {setting: line for file in sampled for setting, line in file.settings.items()}
        if _NAMELESS in lines:
            lines[_NAMELESS] = headerless.column_names(sampled)
        parts = list(dict.fromkeys(column for path in listed for column in partitions.values(path)))
        if parts:
            lines["partitions"] = Line(True, f"the folders give {', '.join(parts)}")
        if parts or any(file.settings != lines for file in sampled):
            sampled = self._read(sampled, lines)
        suggested, sampled = sampling.follow_suggestions(sampled, sampling.changed(self.settings, lines), self.scratch)
        lines |= suggested
        warnings = [f"`{setting}`: {line.comment}." for setting, line in lines.items()]
        if any(offer.setting == "flatten" for file in sampled for offer in file.parsed.offers):
            lines["flatten"] = Line(True, "to make columns of nested objects; then declare those below", active=False)
        if _NAMELESS not in lines and self._header_in_doubt(sampled):
            warnings.append("Nothing shows that the first row is a header. If it is data, use --column-names.")

        feed = change_feeds.recognise(self.db, *sampling.table(self.db, sampled), listed)
        lines["captured_at"] = captured = _captured_at(listed)
        if not captured.active and ((feed.deleted_when and not feed.position) or folders.captured_at(listed)):
            warnings.append("The paths do not settle the files' order, so modification times do. See `captured_at`.")
        if captured.active and "=" in captured.value:  # those folders are deliveries, with new versions of a key
            parts = folders.undated(parts, listed)
        silver = silver_table.propose(self.db, name, feed, key, parts, dated=captured.active)
        if not feed.deleted_when:
            remark = "if each file is the whole table: a key that it lacks is deleted"
            lines["snapshot"] = Line(True, remark + "; remove `order_by`" * ("order_by" in silver), active=False)
        self.proposal.bronze[name], self.proposal.silver[name] = {"files": files | lines}, silver
        self.proposal.warnings += [
            *(f"{f.path}: Bronze will reject {n:,} of its rows." for f in sampled if (n := f.parsed.malformed_rows)),
            *(f"{name}: {warning}" for warning in [*warnings, *feed.warnings]),
        ]

    def _read(self, files: Sequence[SampledFile], lines: dict[str, Line]) -> Sequence[SampledFile]:
        return [file.read(sampling.changed(self.settings, lines), self.scratch) for file in files] if lines else files

    def _may_lack_header(self, file: SampledFile) -> bool:
        given = self.settings.column_names or self.settings.skip_rows is not None
        return not given and paths.format_of(file.path, self.settings.format) in ("csv", "xlsx")

    def _header_in_doubt(self, files: Sequence[SampledFile]) -> bool:
        headers = [file.parsed.header for file in files]
        return len(set(headers)) == len(headers) and all(
            self._may_lack_header(file) and headerless.starts_with_data(self.db, file) is None for file in files
        )


def _captured_at(listed: Sequence[str]) -> Line:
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
    """The landing folder. A single file is its folder, with a pattern."""
    if "://" in source:
        return source, options
    path = Path(source).expanduser()
    if not path.exists():
        shown = "The source" if "=" in source or "@" in source else source  # it may be a connection string
        raise DeclarationError(f"{shown} is no folder or file. Check the path, or give a database by its URL.")
    return (str(path.parent), options | {"pattern": [path.name]}) if path.is_file() else (str(path), options)


def _settings(place: str, options: dict[str, Any]) -> Files:
    try:
        return Files(path=place, **options)
    except ValidationError as error:
        first = error.errors()[0]
        option = "".join(f"--{name}: ".replace("_", "-") for name in first["loc"][:1])
        raise DeclarationError(f"{option}{first['msg'].removeprefix('Value error, ')}") from None


def _title(place: str, options: dict[str, Any]) -> str:
    """What to name the table after: the pattern if it starts with a word, or else the folder."""
    folder = os.path.normpath(Path(place.partition("?")[0].rpartition("@")[2]).absolute())
    return folders.title(folders.family(options.get("pattern", [""])[0])) or Path(folder).name
