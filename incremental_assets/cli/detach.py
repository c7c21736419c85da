"""`incremental-assets detach`: remove from a source database what was made there to read its log."""

from pathlib import Path

from incremental_assets.cli.status import find_pipeline
from incremental_assets.core.errors import DeclarationError
from incremental_assets.sources.database import slots
from incremental_assets.state.session import Session


def detach(*, connection: str, path: Path | None, environment: str | None) -> str:
    """Drop a connection's slot and publication, and return what to tell the user. The warehouse is not opened."""
    pipeline = find_pipeline(path, environment)
    if connection not in pipeline.connections:
        known = ", ".join(pipeline.connections) or "none"
        raise DeclarationError(f"No connection is named {connection!r}. The pipeline has {known}.")
    with Session(pipeline, "incremental-assets detach") as session:
        sentences = slots.change_log(session, connection).detach()
    if not sentences:
        return f"{connection} holds no slot and no publication of this warehouse."
    if pipeline.following(connection):
        sentences.append("Remove `log` too, and stop any sensor or `run --follow`, or the next run attaches again.")
    return "\n".join(sentences)
