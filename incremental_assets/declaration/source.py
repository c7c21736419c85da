"""The questions that the settings of every kind of source answer."""

from incremental_assets.declaration.base import Model


class SourceSettings(Model):
    """A block of a Bronze table that says where its rows come from, such as `files`."""

    def connection_name(self) -> str | None:
        """Return the entry of `connections` through which the source reads."""
        return None

    def own_table(self) -> str | None:
        """Return the table that holds the source's rows already, if the pipeline does not write them."""
        return None

    def waits_for(self) -> tuple[str, ...]:
        """Return the keys of the Dagster assets that must have run before the source is loaded."""
        return ()

    def gives_snapshots(self) -> bool | str:
        """Return whether each delivery is the whole table, so that a key which it lacks is deleted.

        A text means that it is, and names the unit of a delivery.
        """
        return False

    def delete_key(self) -> tuple[str, ...]:
        """Return the columns by which the source marks each row that is gone. Empty if it marks none."""
        return ()
