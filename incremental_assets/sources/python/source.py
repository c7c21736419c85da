"""The source `python`."""

from collections.abc import Callable, Sequence

from incremental_assets.declaration import Python
from incremental_assets.sources.base import Batches, ReadContext
from incremental_assets.sources.deliveries import DeliverySource


class PythonSource(DeliverySource):
    """Each call of the function is one delivery, and each `Checkpoint` in it starts another."""

    settings: Python

    def describe(self, text: Callable[[object], str]) -> str:
        what = "snapshot" if self.settings.snapshot else "row"
        return f"Every {what} that the function {text(self.settings.function_name)} has given."

    def deps(self) -> Sequence[str]:
        return self.settings.deps

    def read(self, context: ReadContext) -> Batches:
        from incremental_assets.sources.python import batching  # which imports pandas and Arrow

        return batching.read(context, self.key, self.settings, root=self.root)
