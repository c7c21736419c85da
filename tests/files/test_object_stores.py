"""Object stores that cannot be run here, as an fsspec file system in memory."""

import hashlib
from datetime import UTC, datetime

import fsspec
import pytest

from incremental_assets.core.errors import IncrementalError
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.landing.folder import Landing


@pytest.fixture
def store():
    class Store(fsspec.AbstractFileSystem):
        protocol = "mock"
        objects = {}  # the details of each, by name
        failures = {}  # what listing a folder raises

        def ls(self, path, detail=True, **_):
            if path in self.failures:
                raise self.failures[path]
            below = {name.removeprefix(f"{path}/") for name in self.objects if name.startswith(f"{path}/")}
            return [self.info(f"{path}/{name}") for name in {name.partition("/")[0] for name in below}]

        def info(self, path, **_):
            kind = "file" if path in self.objects else "directory"
            return {"name": path, "type": kind, "size": 1} | self.objects.get(path, {})

    fsspec.register_implementation("mock", Store, clobber=True)
    return Store


def landing(root, **settings):
    return Landing(Files(path="mock://in", **settings), root)


@pytest.mark.parametrize("created", [{"timeCreated": "2026-01-01T00:00:00.000Z"}, {"ctime": datetime(2026, 1, 1)}])
def test_on_gcs_the_capture_time_is_when_the_object_was_written(store, tmp_path, created):
    touched = {"updated": "2026-06-01T00:00:00.000Z", "mtime": datetime(2026, 6, 1, tzinfo=UTC)}
    store.objects["in/a.csv"] = {"etag": "CAE=", "generation": "7"} | touched | created
    folder = landing(tmp_path)
    [delivery] = folder.scan().deliveries
    assert folder.captured_at(delivery) == datetime(2026, 1, 1, tzinfo=UTC)
    assert delivery.fingerprint == f"1:{hashlib.sha256(b'CAE=').hexdigest()[:32]}"


def test_elsewhere_it_is_the_modification_time(store, tmp_path):
    store.objects["in/a.csv"] = {"mtime": 86400, "ctime": 1}
    assert landing(tmp_path).scan().deliveries[0].modified == datetime(1970, 1, 2, tzinfo=UTC)


@pytest.mark.parametrize("pattern", ["*/x.csv", "*/*/x.csv", "**"])
def test_a_subfolder_that_cannot_be_listed_is_an_error_unless_it_is_excluded(store, tmp_path, pattern):
    folder = "a/b" if pattern == "*/*/x.csv" else "a"
    store.objects |= {f"in/{folder}{name}": {} for name in ("1/x.csv", "1/_SUCCESS", "2/x.csv", "3/x.csv")}
    store.failures |= {f"in/{folder}2": PermissionError("denied"), f"in/{folder}3": FileNotFoundError("moved away")}
    with pytest.raises(IncrementalError, match=f"cannot be listed .*{folder}2: denied"):
        landing(tmp_path, pattern=pattern).scan()
    listing = landing(tmp_path, pattern=pattern, exclude=f"{folder}2/**").scan()
    assert [delivery.path for delivery in listing.deliveries] == [f"{folder}1/x.csv"]
    assert (listing.markers, listing.warnings) == ({f"{folder}1"}, [])
