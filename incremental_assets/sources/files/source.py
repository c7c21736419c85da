"""The source `files`."""

from collections.abc import Callable
from dataclasses import replace

from incremental_assets.core.digests import mark
from incremental_assets.core.secrets import without_secrets
from incremental_assets.declaration import Files
from incremental_assets.sources.base import Batches, ReadContext
from incremental_assets.sources.deliveries import DeliverySource
from incremental_assets.sources.files.landing.folder import Landing
from incremental_assets.sources.files.work import find_work
from incremental_assets.sources.polling import OFTEN, Finding, Listing, Pace, PollContext


class FileSource(DeliverySource):
    settings: Files
    traits = replace(DeliverySource.traits, listed=True)

    def describe(self, text: Callable[[object], str]) -> str:
        return f"Every row delivered to {text(self.settings.path)}."

    def origin(self) -> str:
        return f"the files in {without_secrets(self.settings.path)}"

    def listing(self, *, on_time: bool) -> Listing | None:
        if not on_time and self.bronze.poll_interval is not None:
            return None
        scan = Landing(self.settings, self.root).scan()
        files = [(delivery.path, delivery.fingerprint) for delivery in scan.deliveries]
        return Listing(mark(files, *sorted(scan.markers)), scan)

    def has_work(self, poll: PollContext) -> Finding:
        return find_work(self.key, self.settings, poll, declarations=mark(self.bronze, poll.silvers))

    def pace(self, usual: float) -> Pace:
        # Listing a folder asks nothing of the warehouse, so by default it is done often.
        return Pace(self.poll_seconds(usual), self.poll_seconds(OFTEN))

    def read(self, context: ReadContext) -> Batches:
        from incremental_assets.sources.files import batching  # which imports the readers

        silvers = mark(context.session.declaration.readers(self.key.name))
        landing = Landing(self.settings, self.root)
        return batching.read(context, context.table(self.key), landing, declarations=mark(self.bronze, silvers))
