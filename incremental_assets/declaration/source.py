"""What the settings of every kind of source can be asked."""

from incremental_assets.declaration.base import Model


class SourceSettings(Model):
    """A block of a Bronze table that says where its rows come from, such as `files`."""

    def connection_name(self) -> str | None:
        """The entry of `connections` through which it reads."""
        return None

    def own_table(self) -> str | None:
        """The table that holds its rows already, if the pipeline does not write them."""
        return None

    def waits_for(self) -> tuple[str, ...]:
        """The keys of the Dagster assets that must have run before it is loaded."""
        return ()

    def gives_snapshots(self) -> bool | str:
        """Whether each delivery is the whole table, so that a key which it lacks is deleted. Text says in what unit."""
        return False

    def delete_key(self) -> tuple[str, ...]:
        """The columns by which it appends a marker for each row that is gone. Empty if it appends none."""
        return ()
