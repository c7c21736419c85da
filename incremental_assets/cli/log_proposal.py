"""Proposing `log` for a block of tables: which of them it can serve, and what an administrator must do first."""

from incremental_assets.engines import Reader
from incremental_assets.engines.change_log import LoggedTable, LogNames, Obstacle
from incremental_assets.sources.database.slots import PREFIX

# The name of a publication that an administrator makes does not go by the warehouse, so the file works on any machine.
_OF_ADMINISTRATOR = LogNames(slot=f"{PREFIX}new", publication=PREFIX.rstrip("_"), keeps_publication=False)
_OF_OURS = LogNames(slot=f"{PREFIX}new", publication=f"{PREFIX}new", keeps_publication=True)


class LogProposal:
    """Gathers the tables of one block. `log_names` are the block's, if it follows the log already."""

    def __init__(self, db: Reader, log_names: LogNames | None = None) -> None:
        self._db = db
        self._names = log_names or _OF_OURS
        self._tables: dict[str, LoggedTable] = {}

    def add(self, name: str, table: LoggedTable) -> Obstacle | None:
        """Take a table if the log can serve it once it is published, and else return why not."""
        coverage = self._db.change_log(self._names).coverage({name: table}, once_attached=True)[name]
        if coverage.obstacle and not coverage.is_unpublished:
            return coverage.obstacle
        self._tables[name] = table
        return None

    def choose_publication(self) -> bool | dict[str, str]:
        """Return a new block's `log`, which names a publication if this user cannot make one of all the tables."""
        if not self._unpublished():
            return True
        self._names = _OF_ADMINISTRATOR
        return {"publication": self._names.publication}

    def notes(self) -> list[str]:
        """Return what must be done in the source before the next run."""
        obstacles = [*self._db.change_log(self._names).obstacles(), *self._unpublished()]
        return [f"Before it runs: {obstacle}" for obstacle in obstacles]

    def _unpublished(self) -> set[Obstacle]:
        coverage = self._db.change_log(self._names).coverage(self._tables, once_attached=True)
        return {each.obstacle for each in coverage.values() if each.obstacle}
