"""`incremental-assets init --update`: add a source's new tables to a pipeline's text, and change nothing else.

ruamel.yaml finds the place and writes the new lines, which are then put into the user's text. The file is not dumped
again as a whole, since that would even out its indentation, its spacing and its line endings.
"""

import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from pathlib import Path

from ruamel.yaml import YAML, MappingNode

from incremental_assets.cli import table_lines
from incremental_assets.cli.catalogue import lacking_tables, schema_of
from incremental_assets.cli.proposal import Line, describe_line, line_text, value_text
from incremental_assets.core.errors import DeclarationError
from incremental_assets.declaration import Declaration, yaml_file
from incremental_assets.engines import connect_reader


def update(path: Path) -> str:
    """Add a line for each table that a `replicate` block lacks, and return what to tell the user."""
    declaration = Declaration.from_yaml(path)
    if not declaration.replicate:
        raise DeclarationError(f"{path} has no `replicate` block to add tables to. Write one, or run init with a URL.")
    text = path.read_bytes().decode()  # not `read_text`, which would change the line endings
    added: dict[str, Line] = {}
    for connection in declaration.replicate:
        lacking = _lacking_lines(declaration, connection, taken=[*declaration.bronze, *declaration.silver, *added])
        lines = {name: line for name, line in lacking.items() if not _is_switched_off(text, name, line)}
        if not lines:
            continue
        tables = _find_tables(text, connection)
        if tables is None:
            wanted = "\n".join(line_text(name, line, indent=2) for name, line in lines.items())
            raise DeclarationError(
                f"{path} was left as it is, since replicate.{connection}.tables is not written out at its top, a line "
                f"for each table. Add these by hand:\n{wanted}"
            )
        text = _append_lines(text, tables, lines)
        added |= lines
    if not added:
        return f"{path} lacks no table."
    _replace_file(path, text)
    described = [f"  {describe_line(name, line)}" for name, line in added.items()]
    return "\n".join([f"Added to {path}:", *described])


def _lacking_lines(declaration: Declaration, connection: str, taken: Collection[str]) -> dict[str, Line]:
    with closing(connect_reader(declaration.connections[connection], declaration.root)) as db:
        schema = schema_of(db, declaration.replicate[connection].schema_)
        return table_lines.lines(db, lacking_tables(declaration, connection, db), schema, taken=taken)


def _is_switched_off(text: str, name: str, line: Line) -> bool:
    """Return whether a comment holds this table's line, unless that only waited for a key that the table has by now."""
    for commented_name, settings in _commented_lines(text):
        if commented_name != name:
            continue
        waited_for_key = settings.startswith(value_text(table_lines.NO_KEY))
        if not (waited_for_key and line.active):
            return True
    return False


def _commented_lines(text: str) -> Iterator[tuple[str, str]]:
    """Yield the name and the rest of each comment such as `# orders: {key: id}`, which need not be valid YAML."""
    for line in text.splitlines():
        before, _, comment = line.partition("#")
        name, _, settings = comment.partition(":")
        if not before.strip() and settings.lstrip().startswith("{"):
            yield name.strip(" '\""), settings.lstrip()


def _find_tables(text: str, connection: str) -> MappingNode | None:
    """Return the node of a connection's `tables`, or None unless it is written out with a line for each table."""
    reader = YAML(typ="safe", pure=True)
    reader.version = (1, 1)  # as PyYAML reads the file
    node = reader.compose(text)
    for name in ("replicate", connection, "tables"):
        children = {key.value: value for key, value in node.value}
        node = children.get(name)
        if not isinstance(node, MappingNode) or node.flow_style:
            return None
    assert isinstance(node, MappingNode)
    return node


def _append_lines(text: str, tables: MappingNode, lines: Mapping[str, Line]) -> str:
    """Return the text with more lines at the end of `tables`, after any that are commented out."""
    last_name, _ = tables.value[-1]
    indent = last_name.start_mark.column
    # The node ends where the next setting starts. The blank lines and the outer comments before that stay below ours.
    above = text[: tables.end_mark.index].splitlines(keepends=True)
    while not (above[-1].strip() and above[-1].startswith(" " * indent)):
        above.pop()
    head = "".join(above)
    tail = text[len(head) :]

    ending = "\r\n" if "\r\n" in text else "\n"
    if not head.endswith("\n"):
        head += ending
    added = "".join(line_text(name, line, indent) + ending for name, line in lines.items())
    return head + added + tail


def _replace_file(path: Path, text: str) -> None:
    """Replace the file at one stroke, and only with one that loads."""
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
