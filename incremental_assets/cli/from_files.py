"""A proposal for a folder of files, from a sample that is read as a run would read it."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from pydantic import ValidationError

from incremental_assets.cli import column_types, folders, roles
from incremental_assets.cli.proposal import Line, Proposal, table_name
from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError, RefusedFile
from incremental_assets.declaration import DuckDB, Files
from incremental_assets.engines import Warehouse, connect
from incremental_assets.sources.files.landing.folder import Landing
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.reading.headers import match_headers
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.files.reading.reader import FileReader
from incremental_assets.sql import casts

MAX_FILES = 200
MAX_ROWS = 200_000  # of one table, shared among its files
_SUGGESTED = {
    "encoding": "a guess, so check the letters beyond ASCII",
    "binary_as": "the binary columns look like text",
}


class _SampledFile(NamedTuple):
    path: str
    local: Path
    parsed: Parsed
    suggestions: dict[str, str]


def propose(source: str, key: list[str], options: dict[str, Any]) -> Proposal:
    """One table for each kind of file. `options` are settings of `files`, and `key` is proposed if empty."""
    proposal, (place, options) = Proposal(), _place(source, options)
    settings = _settings(place, options)
    landing = Landing(settings, Path.cwd())
    listing, families = landing.scan(), defaultdict[str, list[Delivery]](list)
    for delivery in listing.deliveries:
        families[folders.family(delivery.path)].append(delivery)
    # A pattern is needed if unsupported files would be warned of at every run, or if the warehouse will be in there.
    crowded = listing.warnings or Path.cwd().is_relative_to(Path(place).resolve())

    with (
        TemporaryDirectory(prefix="incremental-assets-") as scratch,
        closing(connect(DuckDB(), Path(scratch), timedelta(0), "init")) as db,
    ):
        samples, problems = _read(families, landing, FileReader(settings, Path(scratch)), Path(scratch))
        if not samples:
            raise DeclarationError("\n".join(["Found no file with a header to read.", *problems, *listing.warnings]))
        proposal.warnings += problems + listing.warnings[:5]
        path = proposal.without_secret(place, "LANDING_URL")
        groups = folders.tables({glob: files[-1].parsed.columns for glob, files in samples.items()})
        if len(groups) > 1 and len(families) > MAX_FILES:
            proposal.warnings.append("Not every kind of name was sampled. See that each `pattern` has all its files.")
        for globs in groups:
            paths = [file.path for glob in (globs if len(groups) > 1 else families) for file in families[glob]]
            files, title = {"path": path} | options, _title(place, options)
            if len(groups) > 1:
                files["pattern"], title = folders.patterns(globs, samples), folders.title(globs[0])
            elif crowded and not settings.pattern:
                files["pattern"] = folders.by_extension(paths)
            name = table_name(title, proposal.bronze)
            sampled = [file for glob in globs for file in samples[glob]]
            suggested, parsed = _follow_suggestions(sampled, settings, Path(scratch))
            proposal.warnings += [f"{name}: `{setting}`: {line.comment}." for setting, line in suggested.items()]
            silver = proposal.silver[name] = _silver(db, name, parsed, key)
            proposal.bronze[name] = {"files": files | suggested | _capture(paths, ordered="order_by" in silver)}
    return proposal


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
        option = str(first["loc"][0]).replace("_", "-")
        raise DeclarationError(f"--{option}: {first['msg'].removeprefix('Value error, ')}") from None


def _title(place: str, options: dict[str, Any]) -> str:
    """What to name the table after: the pattern if it starts with a word, or else the folder."""
    folder = os.path.normpath(Path(place.partition("?")[0].rpartition("@")[2]).absolute())
    return folders.title(folders.family(options.get("pattern", [""])[0])) or Path(folder).name


def _read(
    families: dict[str, list[Delivery]], landing: Landing, reader: FileReader, scratch: Path
) -> tuple[dict[str, list[_SampledFile]], list[str]]:
    """Some files of each family, and what is wrong with any of them."""
    samples, problems = defaultdict[str, list[_SampledFile]](list), []
    globs = folders.spread(list(families), MAX_FILES)
    for glob in globs:
        for delivery in folders.spread(families[glob], MAX_FILES // len(globs)):
            try:
                local = landing.fetch(delivery, scratch)
                parsed = reader.verify(local, delivery.path)
            except RefusedFile as refusal:
                problems.append(str(refusal))
                continue
            if parsed.malformed_rows:
                problems.append(f"{delivery.path}: Bronze will reject {parsed.malformed_rows:,} of its rows.")
            if parsed.columns:
                samples[glob].append(
                    _SampledFile(delivery.path, local, parsed, reader.suggestions.get(delivery.path, {}))
                )
    return samples, problems


def _follow_suggestions(
    files: Sequence[_SampledFile], settings: Files, scratch: Path
) -> tuple[dict[str, Line], list[Parsed]]:
    """The settings that one table's files ask for, and the files as read with them.

    A setting that does not suit all of the files is commented out.
    """
    lines, parsed = {}, [file.parsed for file in files]
    for setting, comment in _SUGGESTED.items():
        values = sorted({file.suggestions[setting] for file in files if setting in file.suggestions})
        if not values:
            continue
        lines[setting] = Line(values[0], f"{' or '.join(values)} suits only some of the data", active=False)
        if len(values) == 1:
            with suppress(RefusedFile):
                changed = settings.model_copy(update={setting: values[0]})
                reader = FileReader(changed, scratch)
                parsed = [reader.verify(file.local, file.path) for file in files]
                settings, lines[setting] = changed, Line(values[0], comment)
    return lines, parsed


def _capture(paths: Sequence[str], ordered: bool) -> dict[str, Line]:
    pattern = folders.captured_at(paths)
    found = Line(pattern, "the path says which file is newer")
    hint = Line("*%Y%m%d*", "if the path says which file is newer; default: modification time", active=False)
    snapshot = "if each file is the whole table: a key that it lacks is deleted" + "; remove `order_by`" * ordered
    return {"captured_at": found if pattern else hint, "snapshot": Line(True, snapshot, active=False)}


def _silver(db: Warehouse, name: str, files: Sequence[Parsed], key: list[str]) -> dict[str, Any]:
    sample, everywhere = _sample(db, files)
    guesses = column_types.propose(db, sample, list(everywhere))
    schema = {column: guess.cast.target for column, guess in guesses.items()}
    required = {column: type for column, type in schema.items() if everywhere[column]}
    key = roles.resolve("--key", key, required)
    order_by = [column for column in roles.moments(required, roles.CHANGED) if column not in key][:1]
    if key:
        chosen = Line(key, "as given")
    else:
        typed, q = _typed(db, sample, guesses), db.dialect.quote

        def passes(columns: list[str]) -> bool:
            # A key may repeat in a file with different `order_by` values, but only if its name marks it as the id.
            versioned = order_by and len(columns) == 1 and roles.is_own_id(columns[0], name)
            versions = [f"COALESCE({q(order_by[0])}, '-infinity')"] if versioned else []
            return roles.identifies(db, typed, [names.SOURCE_FILE, *map(q, columns), *versions])

        proposed = roles.propose_key(name, {c: t for c, t in required.items() if c not in order_by}, passes)
        chosen = Line(proposed, f"fits the {db.count(sample):,} rows that were read")

    silver: dict[str, Any] = {"source": name, "key": chosen}
    if order_by:
        silver["order_by"] = Line(order_by, "so an old version that comes late changes nothing")
    return silver | {"columns": {column: guess.line(not everywhere[column]) for column, guess in guesses.items()}}


def _sample(db: Warehouse, files: Sequence[Parsed]) -> tuple[str, dict[str, bool]]:
    """A table of the files' first rows, and for each of its columns whether all files have it."""
    q, counts, selects = db.dialect.quote, dict[str, int](), []
    for number, file in enumerate(files):
        columns = match_headers(file.columns, counts)
        counts |= {name: counts.get(name, 0) + 1 for name in columns}
        listed = ", ".join(f"{q(header)} AS {q(name)}" for name, header in columns.items())
        rows = MAX_ROWS // len(files)
        selects.append(f"(SELECT {number} AS {names.SOURCE_FILE}, {listed} FROM ({file.select}) LIMIT {rows})")
    sample = db.work("sample", " UNION ALL BY NAME ".join(selects))
    return str(sample), {name: count == len(files) for name, count in counts.items()}


def _typed(db: Warehouse, sample: str, guesses: dict[str, column_types.Guess]) -> str:
    """The sample's different rows as Silver would see them, with empty text as NULL, since it is no key."""
    d = db.dialect
    wanted = {name: (d.quote(name), guess.cast) for name, guess in guesses.items()}
    relation, _ = casts.apply(d, sample, [names.SOURCE_FILE], wanted)
    columns = [f"NULLIF(CAST({d.quote(name)} AS TEXT), '') AS {d.quote(name)}" for name in guesses]
    return str(db.work("typed", f"SELECT DISTINCT {names.SOURCE_FILE}, {', '.join(columns)} FROM {relation} c"))
