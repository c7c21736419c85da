"""Whether a landing folder has work, told from its listing and the state alone. No file is opened."""

from collections.abc import Collection, Sequence
from posixpath import dirname

from incremental_assets.bronze.manifest import Manifest
from incremental_assets.core.digests import digest, mark
from incremental_assets.core.keys import TableKey
from incremental_assets.core.wording import count
from incremental_assets.declaration import Files
from incremental_assets.sources.files.landing.folder import Scan
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.readings import Readings
from incremental_assets.sources.files.settling import watch
from incremental_assets.sources.polling import Due, Finding, PollContext
from incremental_assets.state.model import Details
from incremental_assets.state.notices import Notice, Notices

_FOLDER = "folder"  # starts the code of each notice about the files that are not loaded
_MOST_NOTICES = 50
_SHOWN = 3  # files or folders that the sensor names


class FileDetails(Details):
    """What a landing folder's table remembers between runs, apart from its manifest."""

    spellings: dict[str, str] = {}  # the column of each header that had to be numbered
    entries: int = 0  # in the manifest
    markers: bool = False  # the landing folder has had a `_SUCCESS`
    awaited: list[str] = []  # the columns that Bronze has only because a Silver reads them
    copies: list[str] = []  # the `copy_mark` of each file in the folder that is a copy of a loaded one
    ends_lines: bool = False  # the last CSV file that was loaded ends in a line end
    lacks_rows: bool = False  # Bronze has lost rows of a file that the last run could not read again
    declarations: str = ""  # a mark of those under which the notices were found. Another only costs an ordinary run.


def copy_mark(delivery: Delivery) -> str:
    """Return what a copy is remembered by, until it changes."""
    return digest(f"{delivery.path} {delivery.fingerprint}", 16)


def pending_files(
    manifest: Manifest, deliveries: Sequence[Delivery], settings: Files, *, copies: Collection[str]
) -> list[Delivery]:
    """Return the files that may hold something which has not been loaded. `copies` are those of `FileDetails`."""

    def is_loaded(delivery: Delivery) -> bool:
        seen = manifest.last_seen.get(delivery.path)
        if seen is None or seen.fingerprint != delivery.fingerprint:
            return False
        # A last line that was left to wait is due unless the folder is declared `growing`.
        return settings.growing or seen.size >= delivery.size

    unloaded = [delivery for delivery in deliveries if not is_loaded(delivery)]
    if not copies:
        return unloaded
    marks = set(copies)
    pending = [delivery for delivery in unloaded if copy_mark(delivery) not in marks]
    if settings.snapshot != "folder":
        return pending
    # What seemed to be the copy of a snapshot may be the first parts of another.
    folders = {dirname(delivery.path) for delivery in pending}
    return [delivery for delivery in unloaded if dirname(delivery.path) in folders]


def outdated_files(manifest: Manifest, readings: Readings) -> list[str]:
    """Return the paths of the loads that count, and that would not be read now as they were."""
    return [
        seen.path for seen in manifest.summaries if not seen.withdrawn and readings.outdated(seen.path, seen.reading)
    ]


def folder_notices(scan: Scan) -> list[Notice]:
    """Return what a folder's owner should know of the files that are not loaded."""
    messages = scan.warnings[:_MOST_NOTICES]
    if len(scan.warnings) > len(messages):
        messages.append(f"{len(scan.warnings) - len(messages)} more files are not loaded, for such reasons.")
    return [
        Notice(code=f"{_FOLDER} {number}", message=message, cleared_by=("load",))
        for number, message in enumerate(messages)
    ]


def find_work(key: TableKey, settings: Files, poll: PollContext, *, declarations: str) -> Finding:
    """Return what is due in a folder. `declarations` is a mark of the table's own and its Silvers'."""
    assert poll.listing
    scan: Scan = poll.listing.seen
    details = poll.state.load(FileDetails)
    found = Finding()

    # While the folder and the table are as they were when nothing was pending, the manifest is not read.
    folder_and_table = mark(poll.listing.mark, poll.state.batch_id, declarations)
    is_news = folder_and_table != poll.remembered.loaded
    pending = []
    outdated = []
    if is_news:
        pending = pending_files(poll.manifest, scan.deliveries, settings, copies=details.copies)
        outdated = outdated_files(poll.manifest, Readings(settings, decimal_comma=poll.decimal_comma))
    poll.remembered.loaded = "" if pending or outdated else folder_and_table
    folder_news = _folder_news(poll.state.load(Notices), scan)
    found.in_sync = not (pending or outdated)
    if not pending:
        found.seen.append(f"no new file among {len(scan.deliveries)}")
    if is_news and not (pending or outdated or folder_news) and details.declarations == declarations:
        found.idle = _is_as_remembered(details, poll.manifest, scan)

    if settings.snapshot == "folder" and (scan.markers or details.markers):
        unmarked = scan.unmarked(pending)
        found.seen += [f"{folder or '.'} waits for its _SUCCESS" for folder in sorted(unmarked)[:_SHOWN]]
        pending = [delivery for delivery in pending if dirname(delivery.path) not in unmarked]

    settle = 0 if settings.growing else settings.settle.total_seconds()  # a log may never stand still
    watched = watch(pending, poll.remembered, now=poll.now, settle=settle)
    settled = [each for each in watched if each.settles_at <= poll.now]
    changing = [each for each in watched if each.settles_at > poll.now]

    if settled:
        why = _some_files("pending", [path for each in settled for path in each.paths])
        # An edit of a declaration may be what lets a refused file in.
        found.due.append(Due(key, why, [declarations, *(each.version for each in settled)], with_silvers=True))
    elif not changing and outdated:
        why = _some_files("to read again", outdated)
        found.due.append(Due(key, why, [declarations, poll.listing.mark], with_silvers=True))
    elif not changing and poll.state.status == "FAILED":  # as when a refused file has been taken away
        found.due.append(Due(key, "its last run failed", [declarations, poll.listing.mark], with_silvers=True))
    elif not changing and folder_news:
        found.due.append(Due(key, folder_news, [mark(scan.warnings)], with_silvers=True))
    if changing:
        paths = [path for each in changing for path in each.paths]
        found.seen.append(_some_files("still settling", paths))
        found.unsettled = [mark(key.name, path) for path in paths]
        found.settles_at = min(each.settles_at for each in changing)
    found.seen += [warning.rstrip(".") for warning in scan.warnings[:_SHOWN]]
    return found


def _is_as_remembered(details: FileDetails, manifest: Manifest, scan: Scan) -> bool:
    """Return whether a load would store the same details, and have no line to warn of."""
    if details.lacks_rows or (scan.markers and not details.markers):
        return False
    last_seen = manifest.last_seen
    if any(last_seen[each.path].size < each.size for each in scan.deliveries if each.path in last_seen):
        return False
    return details.entries == len(manifest.summaries)


def _folder_news(stored: Notices, scan: Scan) -> str | None:
    """Return why a run should bring the assets' warnings about the folder up to date, as when it is missing."""
    shown = {notice.message for notice in stored.notices if notice.code.startswith(_FOLDER)}
    present = {notice.message for notice in folder_notices(scan)}
    if present - shown:
        return "there is a new warning about its folder"
    if shown - present:
        return "a warning about its folder has ended"
    return None


def _some_files(state: str, paths: Sequence[str]) -> str:
    shown = ", ".join(sorted(paths)[:_SHOWN])
    if len(paths) > _SHOWN:
        shown += ", ..."
    return f"{count(len(paths), 'file')} {state} ({shown})"
