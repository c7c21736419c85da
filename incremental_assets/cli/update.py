"""`incremental-assets init --update`: add a source's new tables to a pipeline's text, and change nothing else."""

import re
import shutil
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

import yaml

from incremental_assets.cli import table_lines
from incremental_assets.cli.catalogue import lacking_tables, schema_of
from incremental_assets.cli.proposal import Line, block_lines, describe_line, flow
from incremental_assets.core.errors import DeclarationError
from incremental_assets.declaration import Declaration, yaml_file
from incremental_assets.engines import connect_reader


def update(path: Path) -> str:
    """Add a line for each table that a `replicate` block lacks. Returns what to tell the user."""
    declaration, added = Declaration.from_yaml(path), dict[str, Line]()
    if not declaration.replicate:
        raise DeclarationError(f"{path} has no `replicate` block to add tables to. Write one, or run init with a URL.")
    text = path.read_bytes().decode()
    for connection in declaration.replicate:
        found = _new_lines(declaration, connection, [*declaration.bronze, *declaration.silver, *added])
        if new := {name: line for name, line in found.items() if not _is_commented_out(text, name, line)}:
            text, added = _with_lines(text, connection, new, path), added | new
    if not added:
        return f"{path} lacks no table."
    _replace(path, text)
    return "\n".join([f"Added to {path}:", *(f"  {describe_line(name, line)}" for name, line in added.items())])


def _new_lines(declaration: Declaration, connection: str, taken: Collection[str]) -> dict[str, Line]:
    with closing(connect_reader(declaration.connections[connection], declaration.root)) as db:
        schema = schema_of(db, declaration.replicate[connection].schema_)
        return table_lines.lines(db, lacking_tables(declaration, connection, db), schema, taken, table_lines.Choices())


def _is_commented_out(text: str, name: str, line: Line) -> bool:
    """Such a line was switched off on purpose, unless it only waited for the key that the table has now."""
    comments = re.findall(rf"^ *# *{re.escape(flow(name))}: *(\{{.*)", text, re.MULTILINE)
    return any(not (line.active and comment.startswith(flow(table_lines.NO_KEY))) for comment in comments)


def _with_lines(text: str, connection: str, new: dict[str, Line], path: Path) -> str:
    """The text with more lines at the end of a block's `tables`."""
    node = yaml.compose(text)
    for name in ("replicate", connection, "tables"):
        node = node and next((value for key, value in node.value if key.value == name), None)
    if not isinstance(node, yaml.MappingNode) or node.flow_style:
        wanted = "\n".join(block_lines(new, "  "))
        raise DeclarationError(
            f"{path} was left as it is, since replicate.{connection}.tables is not written out at its top, a line "
            f"for each table. Add these by hand:\n{wanted}"
        )
    start, ending = node.value[-1][0].start_mark, "\r\n" if "\r\n" in text else "\n"
    old, end = text.removesuffix(ending).split(ending), start.line + 1
    for number in range(end, len(old)):
        if re.match(rf" {{{start.column}}} *\S", old[number]):
            end = number + 1
        elif not re.match(r"\s*(#|$)", old[number]):
            break
    return ending.join([*old[:end], *block_lines(new, " " * start.column), *old[end:], ""])


def _replace(path: Path, text: str) -> None:
    """The file changes at one stroke, and only to one that loads."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.new")
    try:
        draft.touch(0o600)  # it may hold a password
        draft.write_bytes(text.encode())
        Declaration.from_content(yaml_file.read(draft), path.absolute().parent, f"{path}, with the new tables")
        shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
