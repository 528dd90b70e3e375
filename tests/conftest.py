import os
import tempfile
from pathlib import Path

import pytest

from skinray.settings.base import CommandSettings
from skinray.storage.store import Store
from tests.support.processes import SILENT, TOKEN
from tests.support.s3 import KEYS, Bucket, s3_server

# Before anything imports Ray. No test may join a developer's cluster, or use their keys or cache.
_cache = tempfile.TemporaryDirectory(prefix="skinray-cache-")
for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
    os.environ.pop(name, None)
os.environ.update(SILENT | KEYS, RAY_ADDRESS="local", RAY_AUTH_TOKEN=TOKEN)
os.environ.update(AWS_ENDPOINT_URL="http://127.0.0.1:9")
os.environ.setdefault("SKINRAY_CACHE", _cache.name)


@pytest.fixture
def store():
    return Store.of(CommandSettings())


@pytest.fixture
def no_cluster(monkeypatch, tmp_path_factory):
    """As on a laptop, where a few photos are scored without Ray."""
    monkeypatch.delenv("RAY_ADDRESS")
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path_factory.mktemp("r")))


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from tests.support.models import save_tiny_model

    return save_tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def data():
    if "SKINRAY_DATA" not in os.environ:
        pytest.skip("SKINRAY_DATA does not name the folder of real data")
    return Path(os.environ["SKINRAY_DATA"]).resolve()


@pytest.fixture(scope="session")
def s3_endpoint():
    with s3_server() as endpoint:
        yield endpoint


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    bucket = Bucket(s3_endpoint)
    monkeypatch.setenv("AWS_ENDPOINT_URL", bucket.relay.endpoint)
    yield bucket
    bucket.relay.close()
