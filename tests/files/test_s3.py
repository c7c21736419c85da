"""Object storage, against moto's S3 server on loopback."""

import hashlib
import os
import traceback
import uuid

import boto3
import pytest
from moto.server import ThreadedMotoServer

from incremental_assets.core.errors import DeclarationError, IncrementalError, RefusedFile
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.landing.folder import Landing
from tests.files.helpers import as_table


@pytest.fixture(scope="module")
def endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def bucket(endpoint, monkeypatch):
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    for name in "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE":
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("S3_ENDPOINT", endpoint)
    monkeypatch.setenv("S3_SECRET", "fake-secret")
    s3 = boto3.Session("fake", "fake-secret", region_name="us-east-1").resource("s3", endpoint_url=endpoint)
    return s3.create_bucket(Bucket=uuid.uuid4().hex)


def landing(bucket, root, folder="in", settings=None, **options):
    endpoint = {"endpoint_url": {"env": "S3_ENDPOINT"}}
    options = {"key": "fake", "secret": {"env": "S3_SECRET"}, "client_kwargs": endpoint} | options
    return Landing(Files(path=f"s3://{bucket.name}/{folder}", storage_options=options, **settings or {}), root)


def test_objects_are_listed_fetched_and_watched(bucket, bench):
    name = "sub/o'[1] 注文*+%20?.csv"
    for key in f"in/{name}", "in/", "in/sub/", "in/_SUCCESS", "in/.tmp/a.csv", "in/a.xlsx", "inner/a.csv":
        bucket.put_object(Key=key, Body=b"" if key.endswith("/") else b"a\n1\n")
    folder = landing(bucket, bench.folder)
    listing = folder.scan()
    [delivery] = listing.deliveries
    assert (delivery.path, delivery.size, len(listing.warnings)) == (name, 4, 1)
    assert folder.captured_at(delivery) == bucket.Object(f"in/{name}").last_modified

    local = folder.fetch(delivery, bench.folder / "scratch")
    digest = folder.sha256(delivery, local)
    assert digest == hashlib.sha256(b"a\n1\n").hexdigest()
    assert as_table(bench.reader().read(local, name)).rows == [("1",)]
    assert not folder.changed(delivery)

    bucket.put_object(Key=f"in/{name}", Body=b"a\n2\n")
    assert folder.changed(delivery)
    assert folder.scan().deliveries[0].fingerprint != delivery.fingerprint

    bucket.Object(f"in/{name}").delete()
    assert folder.changed(delivery)
    with pytest.raises(RefusedFile, match="vanished"):
        folder.fetch(delivery, bench.folder / "scratch")


@pytest.mark.parametrize("pattern", ["**", "*/*.csv"])
def test_exclusions_and_markers_hold_however_the_prefix_is_listed(bucket, tmp_path, pattern):
    for key in "in/", "in/a/", "in/a/1.csv", "in/a/_SUCCESS", "in/old/2.csv", "in/old/_SUCCESS", "in/old/b/3.xlsx":
        bucket.put_object(Key=key, Body=b"")
    folder = landing(bucket, tmp_path, settings={"pattern": pattern, "exclude": "old"})
    listing = folder.scan()
    [delivery] = listing.deliveries
    assert (delivery.path, listing.markers, listing.warnings) == ("a/1.csv", {"a"}, [])
    assert not folder.changed(delivery)


def test_a_prefix_that_does_not_exist_yet_is_a_warning(bucket, tmp_path):
    assert "does not exist yet" in landing(bucket, tmp_path).scan().warnings[0]


def test_a_bucket_can_be_the_folder(bucket, tmp_path):
    bucket.put_object(Key="a.csv", Body=b"")
    assert [delivery.path for delivery in landing(bucket, tmp_path, "").scan().deliveries] == ["a.csv"]


def test_the_environment_is_read_when_connecting(bucket, tmp_path, monkeypatch):
    monkeypatch.delenv("S3_SECRET")
    folder = landing(bucket, tmp_path)
    with pytest.raises(DeclarationError, match="S3_SECRET"):
        folder.scan()


def test_errors_show_no_option(bucket, tmp_path):
    folder = landing(bucket, tmp_path, client_kwargs={"endpoint_url": {"env": "S3_SECRET"}})
    with pytest.raises(IncrementalError, match=r"Invalid endpoint: \*\*\*") as error:
        folder.scan()
    assert os.environ["S3_SECRET"] not in "".join(traceback.format_exception(error.value))
