"""A proposal for a folder of files, from a sample that is read as a run would read it.

Files with like names are a family. Each family gets the settings that it needs to be read at all. Families with like
columns then make up one table, whose key and types are guessed from the sampled rows.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from incremental_assets.cli import (
    absent_fields,
    change_feeds,
    child_tables,
    debezium_types,
    folders,
    headerless,
    nesting,
    personal,
    sampling,
    silver_table,
)
from incremental_assets.cli.overlap import Deliveries
from incremental_assets.cli.proposal import Line, Proposal, table_name
from incremental_assets.cli.questions import NO, YES, Question, Questions
from incremental_assets.cli.sampling import SampledFile
from incremental_assets.cli.silver_table import Layout
from incremental_assets.core.errors import DeclarationError, RefusedFile
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.declaration import DuckDB, Files
from incremental_assets.engines import Warehouse, connect
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.landing.folder import Landing
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.reading import partitions

_COLUMN_NAMES = "column_names"
_BY_FOLDER = "folder"
_UNDATED = "none"
_MOST_NOTES = 5  # on the files that are passed over


def propose(source: str, options: dict[str, Any], questions: Questions) -> Proposal:
    """Propose one table for each kind of file.

    Args:
        source: A folder, one file or a URL.
        options: Settings of `files`, which are written into the proposal.
        questions: Where to get the answers that the sample does not give.
    """
    place, options = _place(source, options)
    folder_title = _title(place, options)
    settings = sampling.settings_of({"path": place} | options)
    folder = _Folder(settings, table_name(folder_title), questions)
    proposal = Proposal()

    with temporary_folder() as scratch, closing(connect(DuckDB(), scratch, timedelta(0), owner="init")) as db:
        samples = folder.sample(scratch)
        proposal.notes += [*map(str, folder.refusals), *folder.passed_over[:_MOST_NOTES]]
        if not samples:
            raise DeclarationError("\n".join(["Found no file with a header to read.", *proposal.notes]))
        path = proposal.without_secret(place, "LANDING_URL")

        tables = _Tables(db, settings, scratch=scratch, proposal=proposal, questions=questions)
        every_file = [file for files in samples.values() for file in files]
        samples = {
            glob: tables.with_own_settings(folder.subjects[glob], files, others=every_file)
            for glob, files in samples.items()
        }
        groups = folders.tables({glob: tables.likeness(files) for glob, files in samples.items()})
        if len(groups) > 1:
            folder.check_all_chosen(pattern for globs in groups for pattern in folders.patterns(globs, samples))
        for globs in groups:
            files = {"path": path} | options
            if len(groups) > 1:
                listed = folder.paths(globs)
                patterns = folders.patterns(globs, samples)
                files["pattern"] = patterns
                title = folders.subfolder(patterns[0]) or folders.title(globs[0])
            else:
                listed = folder.paths(folder.families)
                title = folder_title
                if folder.needs_pattern:
                    files["pattern"] = folders.by_extension(listed)
            if folder.excluded:
                files["exclude"] = folder.excluded
            sampled = [file for glob in globs for file in samples[glob]]
            tables.add(table_name(title, proposal.bronze), files, listed=listed, sampled=sampled)
    questions.check_subjects()
    return proposal


class _Folder:
    """The landing folder's listing, and its sample. Questions call the folder `name`."""

    def __init__(self, settings: Files, name: str, questions: Questions) -> None:
        self._settings = settings
        self._questions = questions
        self._landing = Landing(settings, Path.cwd())
        listing = self._landing.scan()
        has_packed = bool(listing.unchosen) and not settings.pattern
        self.excluded: list[str] = []
        if has_packed:
            evident = None if listing.deliveries else YES
            if questions.settle(_packed_question(name, listing.unchosen), evident) == YES:
                update = {"pattern": (*folders.by_extension(listing.unchosen), "**")}
            else:
                self.excluded = folders.by_extension(listing.unchosen)
                update = {"exclude": tuple(self.excluded)}
            self._landing = Landing(settings.model_copy(update=update), Path.cwd())
            listing = self._landing.scan()
        self.passed_over = listing.warnings
        self.refusals: list[RefusedFile] = []
        self._empty_families: set[str] = set()

        self.families: dict[str, list[Delivery]] = defaultdict(list)  # by the glob of their names
        for delivery in listing.deliveries:
            self.families[folders.family(delivery.path)].append(delivery)
        self.subjects: dict[str, str] = {}  # what questions call each family that is sampled, by its glob
        for glob in folders.spread(list(self.families), sampling.MAX_FILES):
            words = name if len(self.families) == 1 else folders.words(glob)
            self.subjects[glob] = table_name(words or name, self.subjects.values())

        # Without a pattern, unsupported files would be warned of at every run, as would a warehouse in the folder.
        holds_warehouse = Path.cwd().is_relative_to(Path(settings.path).resolve())
        self.needs_pattern = not settings.pattern and any([has_packed, self.passed_over, holds_warehouse])

    def sample(self, scratch: Path) -> dict[str, Sequence[SampledFile]]:
        """Return some files of each family that has any to read, and keep the `refusals` of others."""
        samples: dict[str, Sequence[SampledFile]] = {}
        with closing(self._landing):
            for glob, subject in self.subjects.items():
                chosen = folders.spread(self.families[glob], sampling.MAX_FILES // len(self.subjects))
                family = sampling.Family(subject, self._settings, scratch=scratch, questions=self._questions)
                reading = family.read(self._landing, chosen)
                self.refusals += reading.refusals
                if reading.files:
                    samples[glob] = reading.files
                elif not reading.refusals:
                    self._empty_families.add(glob)
        return samples

    def paths(self, globs: Collection[str]) -> list[str]:
        """Return the paths of all the files in some families."""
        return [delivery.path for glob in globs for delivery in self.families[glob]]

    def check_all_chosen(self, patterns: Iterable[str]) -> None:
        """Raise if the tables' patterns leave out a file that was refused or not sampled, since no run would see it."""
        chosen = paths.Globs(patterns)
        listed = self.paths([glob for glob in self.families if glob not in self._empty_families])
        left_out = [path for path in listed if not chosen.match(path)]
        if left_out:
            refusals = [str(refusal) for refusal in self.refusals if refusal.path in left_out]
            problem = f"The folder holds several tables, and nothing shows which has {paths.some(left_out)}."
            remedy = "Move those files, or choose the files to load with --pattern."
            raise DeclarationError("\n".join([f"{problem} {remedy}", *refusals[:_MOST_NOTES]]))


@dataclass(frozen=True)
class _Tables:
    """Makes tables of sampled files. `settings` are those that the user gave."""

    db: Warehouse
    settings: Files
    scratch: Path
    proposal: Proposal
    questions: Questions

    def with_own_settings(
        self, subject: str, family: Sequence[SampledFile], *, others: Sequence[SampledFile]
    ) -> Sequence[SampledFile]:
        """Return a family's files with the settings that they need before their columns say which table they are of."""
        if paths.format_of(family[-1].path, self.settings.format) in ("csv", "xlsx"):
            if self.settings.column_names or self._has_header(subject, family, others):
                return family
            return [replace(file, settings={**file.settings, _COLUMN_NAMES: Line(None)}) for file in family]
        if self.settings.records:
            return family
        return self._unnested(family)

    def _has_header(self, subject: str, family: Sequence[SampledFile], others: Sequence[SampledFile]) -> bool:
        has_header: bool | None = True  # as `skip_rows` counts the lines above a header
        if self.settings.skip_rows is None:
            has_header = headerless.has_header(family, others)
        evident = None
        if has_header is not None:
            evident = YES if has_header else NO
        question = Question(
            option="--header",
            subject=subject,
            text=f"Does the first row of {family[0].path} name the columns?",
            choices={YES: "it is a header", NO: "it is data; --column-names would name the columns too"},
        )
        return self.questions.settle(question, evident) == YES

    def _unnested(self, family: Sequence[SampledFile]) -> Sequence[SampledFile]:
        """Return a family's files under the `records` and `flatten` that the first of them to need any calls for."""
        lines: dict[str, Line] = {}
        for file in family:
            lines = nesting.settings(file.parsed)
            if lines:
                break
        types = debezium_types.stated_types(family)
        try:
            return [replace(file, stated_types=types) for file in self._read(family, {**family[0].settings, **lines})]
        except RefusedFile:
            return family

    def likeness(self, family: Sequence[SampledFile]) -> Collection[str]:
        """Return the columns of some files, or what stands for them. The files of one table share most."""
        with_columns = [file for file in family if file.parsed.columns]
        file = with_columns[-1] if with_columns else family[-1]
        if _COLUMN_NAMES in file.settings:
            return [f"/{headerless.kind(file)}"]
        if source_table := change_feeds.table_of(file):
            return [f"/{source_table}"]
        return change_feeds.row_columns(file.parsed.columns) or file.parsed.own_columns

    def add(self, name: str, files: dict[str, Any], *, listed: Sequence[str], sampled: Sequence[SampledFile]) -> None:
        """Propose a Bronze with these settings of `files`, and its Silver. `listed` are the paths of all its files."""
        lines = {setting: line for file in sampled for setting, line in file.settings.items()}
        if _COLUMN_NAMES in lines:
            lines[_COLUMN_NAMES] = headerless.column_names(sampled)
        sampled = self._read(sampled, lines)
        notes = [f"`{setting}`: {line.comment}." for setting, line in lines.items() if line.comment]
        if any(offer.setting == "flatten" for file in sampled for offer in file.parsed.offers):
            lines["flatten"] = Line(True, "to make columns of nested objects; then declare those below", active=False)

        sample, required = sampling.table(self.db, [[file] for file in sampled], max_rows=sampling.MAX_ROWS)
        feed = change_feeds.recognise(self.db, sample, required, files=sampled, paths=listed)

        in_json = [file for file in sampled if paths.format_of(file.path, self.settings.format) in ("jsonl", "json")]
        source_tables = {change_feeds.table_of(file) for file in in_json} - {None}
        if source_tables:
            lines["debezium"] = Line(source_tables.pop(), "another table's events are rejected")

        is_from_dms = bool(feed.deleted_when) and not feed.is_debezium
        captured_at = self._captured_at(name, listed, is_from_dms=is_from_dms)
        lines["captured_at"] = captured_at
        if captured_at.active and is_from_dms:
            lines["full_load"] = Line(change_feeds.FULL_LOAD, "when it is written again, it replaces all before it")
        # Changes are filed by their time, so no partition is a part of their key. Nor are they ever full exports.
        plain = [] if feed.deleted_when else sampled
        of_one_time = _sharing_a_time(plain, captured_at.value) if captured_at.active else []
        layout = Layout(
            partitions=_key_partitions(plain, listed, is_dated=captured_at.active),
            captured_at=str(captured_at.value) if captured_at.active else None,
            is_headerless=_COLUMN_NAMES in lines,
            deliveries=Deliveries.of_files(self.db, plain),
            is_one_per_time=captured_at.active and _is_one_per_time(listed, captured_at.value),
            of_one_time=Deliveries.of_files(self.db, of_one_time),
        )
        silver = silver_table.propose(self.db, name, feed, layout=layout, questions=self.questions)
        if not feed.deleted_when:
            lines["snapshot"] = self._snapshot(name, silver, layout=layout, sampled=sampled)
            if lines["snapshot"].active:
                silver.pop("order_by", None)  # a key that a snapshot lacks has no value for it
            key = silver["key"].value
            if key and "replace_by" not in silver:
                is_whole = lines["snapshot"].active
                line = absent_fields.propose(
                    self.db, name, sampled, key=key, is_whole=is_whole, questions=self.questions
                )
                if line:
                    columns = silver.pop("columns")
                    silver |= {"when_absent": line, "columns": columns}

        self.proposal.bronze[name] = {"files": files | lines, **personal.protect_line(sampled)}
        self.proposal.silver[name] = silver
        child_tables.add(self.db, self.proposal, name, feed=feed)
        self.proposal.notes += [
            f"{file.path}: Bronze will reject {file.parsed.malformed_rows:,} of its rows."
            for file in sampled
            if file.parsed.malformed_rows
        ]
        self.proposal.notes += [f"{name}: {note}" for note in [*notes, *feed.notes]]

    def _captured_at(self, name: str, listed: Sequence[str], *, is_from_dms: bool) -> Line:
        """Return the line for `captured_at`, which is active if the paths settle the files' order."""
        changes = [path for path in listed if not change_feeds.is_full_load(path)]
        found = folders.captured_at(changes) or folders.captured_at(folders.in_archives(changes))
        if is_from_dms and not changes:
            found = [change_feeds.CHANGE_FILES]
        choices = dict(zip(found, ["the month is first", "the day is first"], strict=False))
        question = Question(
            option="--captured-at",
            subject=name,
            text=f"The date in {listed[-1]} says which file is newer. Is its month first, or its day?",
            choices=choices | {_UNDATED: "go by the modification times"},
            is_open=True,
        )
        evident = None
        if len(found) <= 1:
            evident = found[0] if found else _UNDATED
        pattern = self.questions.settle(question, evident)
        if pattern == _UNDATED:
            return Line("*%Y%m%d*", "if the path says which file is newer; default: modification time", active=False)
        if pattern not in found and not any(paths.capture_time(path, pattern) for path in listed):
            raise DeclarationError(f"--captured-at reads no time from {listed[-1]}. Give a pattern such as *%Y%m%d*.")
        if len(changes) < len(listed) and not is_from_dms:
            return Line([pattern, change_feeds.FULL_LOAD], "changes go by the time in their names, after the full load")
        return Line(pattern, "the path says which file is newer")

    def _snapshot(
        self, name: str, silver: Mapping[str, Any], *, layout: Layout, sampled: Sequence[SampledFile]
    ) -> Line:
        """Return the line for `snapshot`. It deletes rows, so only the user can switch it on."""
        key = silver["key"].value
        if "replace_by" in silver:  # by the file's date, which no two files share
            key = silver["replace_by"].value
        candidates = [layout.deliveries, Deliveries.of_folders(self.db, sampled)]
        could_be_exports = any(deliveries.overlap(key).suggests_exports for deliveries in candidates)
        question = Question(
            option="--snapshot",
            subject=name,
            text="Each delivery repeats most keys of the one before. Is each a full export, with the whole table?",
            choices={
                YES: "each file is, so a key that it lacks is deleted",
                _BY_FOLDER: "each folder's files together are",
                NO: "the files hold new and changed rows, and nothing is deleted",
            },
        )
        answer = self.questions.settle(question, None if could_be_exports else NO)
        if answer == YES:
            return Line(True, "each file is the whole table: a key that it lacks is deleted")
        if answer == _BY_FOLDER:
            return Line(_BY_FOLDER, "each folder's files are the whole table: a key that they lack is deleted")
        comment = "if each file is the whole table: a key that it lacks is deleted"
        if "order_by" in silver:
            comment += "; remove `order_by`"
        return Line(True, comment, active=False)

    def _read(self, files: Sequence[SampledFile], lines: Mapping[str, Line]) -> Sequence[SampledFile]:
        """Return some files as they are read with the settings of some lines."""
        settings = sampling.changed(self.settings, lines)
        return [
            file if file.settings == lines else replace(file.read(settings, self.scratch), settings=dict(lines))
            for file in files
        ]


def _packed_question(name: str, packed: Sequence[str]) -> Question:
    return Question(
        option="--packed",
        subject=name,
        text=f"Among the files are workbooks or zip files, such as {packed[0]}. Do they hold data to load?",
        choices={YES: "load them too", NO: "leave them out"},
    )


def _key_partitions(sampled: Sequence[SampledFile], listed: Sequence[str], *, is_dated: bool) -> dict[str, bool]:
    """Return the folders' columns that belong in a key, each with whether every path has a value for it.

    One id may stand for different things in two regions. But where the paths order the files, a folder with a date
    is a delivery, with new versions of a key.
    """
    by_path = [partitions.values(path) for path in listed]
    columns = list(dict.fromkeys(column for values in by_path for column in values))
    if is_dated:
        columns = folders.undated(columns, listed)
    delivered = {column for file in sampled for column in file.parsed.columns}
    return {column: all(values.get(column) for values in by_path) for column in columns if column in delivered}


def _is_one_per_time(listed: Sequence[str], pattern: str | list[str]) -> bool:
    """Return whether no two files of one partition have the same time in their paths."""
    if not isinstance(pattern, str):
        return False
    return len({_time_and_partition(path, pattern) for path in listed}) == len(listed)


def _sharing_a_time(files: Sequence[SampledFile], pattern: str | list[str]) -> list[SampledFile]:
    """Return the last files that are of one partition and have the same time in their paths. There may be none."""
    if not isinstance(pattern, str):
        return []
    by_place: dict[tuple[object, ...], list[SampledFile]] = {}
    for file in files:
        by_place.setdefault(_time_and_partition(file.path, pattern), []).append(file)
    return next((group for group in reversed(by_place.values()) if len(group) > 1), [])


def _time_and_partition(path: str, pattern: str) -> tuple[object, ...]:
    return (paths.capture_time(path, pattern), *partitions.values(path).values())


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


def _title(place: str, options: dict[str, Any]) -> str:
    """Return what to name the table after: the pattern if it starts with a word, or else the folder."""
    without_query = place.partition("?")[0]
    without_login = without_query.rpartition("@")[2]
    folder = os.path.normpath(Path(without_login).absolute())
    pattern = options.get("pattern", [""])[0]
    return folders.title(folders.family(pattern)) or Path(folder).name
