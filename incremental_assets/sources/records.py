"""Reading a small file that a user hands to a command, as one in a landing folder would be read."""

from pathlib import Path

from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.declaration import Files


def read_records(path: Path) -> list[dict[str, str]]:
    """Return a file's rows as texts by column, without the white space around them."""
    from incremental_assets.sources.files.reading.reader import FileReader  # which imports the readers

    if not path.is_file():
        raise DeclarationError(f"There is no file {path}.")
    with temporary_folder() as scratch:
        parsed = FileReader(Files(path=str(path.parent)), scratch).read(path, path.name)
        if parsed.malformed_rows:
            raise DeclarationError(f"{path.name} has {parsed.malformed_rows} malformed rows. Mend them.")
        records = [record for batch in parsed.batches() for record in batch.select(parsed.own_columns).to_pylist()]
    return [{name: (text or "").strip() for name, text in record.items()} for record in records]
