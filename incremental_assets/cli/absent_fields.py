"""Proposing `when_absent`, where a sample has a record that lacks a field which an earlier one of its key had."""

from collections.abc import Sequence

from incremental_assets.cli import sampling
from incremental_assets.cli.proposal import Line
from incremental_assets.cli.questions import Question, Questions
from incremental_assets.cli.sampling import SampledFile
from incremental_assets.core import names
from incremental_assets.engines import Warehouse

_MEANINGS = {"keep": "a field that a record lacks keeps its value", "clear": "a field that a record lacks is NULL"}


def propose(
    db: Warehouse, name: str, files: Sequence[SampledFile], *, key: Sequence[str], is_whole: bool, questions: Questions
) -> Line | None:
    """Return the line for `when_absent`, or None if none is called for. A snapshot `is_whole`, and so is no patch."""
    answer = questions.given("--when-absent", name)
    lacking = _lacking_columns(db, files, key) if answer is None else []
    if answer is None and not lacking:
        return None
    if is_whole:
        return Line("clear", _MEANINGS["clear"])
    text = f"Some records lack {', '.join(lacking)}, which an earlier one of their key has. Are they patches?"
    answer = questions.ask(Question(option="--when-absent", subject=name, text=text, choices=_MEANINGS))
    return Line(answer, _MEANINGS[answer])


def _lacking_columns(db: Warehouse, files: Sequence[SampledFile], key: Sequence[str]) -> list[str]:
    """Return the columns that a record lacks, after one with the same key has had a value."""
    headers = {frozenset(file.parsed.columns) for file in files}
    if len(headers) == 1 and not any(file.parsed.rows.has_gaps for file in files):
        return []
    sample, found = sampling.table(db, [[file] for file in files], max_rows=sampling.MAX_ROWS, marks_nulls=True)
    columns = [name for name in found if name not in key]
    if not columns or not set(key) <= found.keys():
        return []
    dialect = db.dialect
    window = f"PARTITION BY {dialect.listed(key)} ORDER BY {names.SOURCE_FILE}, {names.ROW_NUMBER}"
    erases = [
        f"{dialect.quote(name)} IS NULL AND lag({dialect.quote(name)}) OVER w IS NOT NULL "
        f"AND NOT contains({names.NULLS}, {dialect.literal(f',{names.letters(name)},')})"
        for name in columns
    ]
    flags = db.row(f"SELECT bool_or(COLUMNS(*)) FROM (SELECT {', '.join(erases)} FROM {sample} WINDOW w AS ({window}))")
    return [name for name, is_lacking in zip(columns, flags, strict=True) if is_lacking]
