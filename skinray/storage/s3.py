"""Locations in S3, through s3fs."""

import errno
import io
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import IO, Any, TypeVar

from skinray.errors import StorageError, UsageError
from skinray.storage.location import FileInfo, Location

T = TypeVar("T")
_READ_AHEAD = 1 << 20


@dataclass(frozen=True)
class S3Access:
    """How to reach S3. It travels with each location, since workers lack the driver's variables."""

    endpoint: str | None
    patience: float  # seconds for which a request is tried again
    region: str | None
    key: str | None = field(repr=False)
    secret: str | None = field(repr=False)
    token: str | None = field(repr=False)

    @classmethod
    def from_environment(cls, endpoint: str | None, patience: float) -> "S3Access":
        variable = os.environ.get
        return cls(
            endpoint or variable("AWS_ENDPOINT_URL_S3") or variable("AWS_ENDPOINT_URL"),
            patience,
            variable("AWS_REGION") or variable("AWS_DEFAULT_REGION"),
            variable("AWS_ACCESS_KEY_ID"),
            variable("AWS_SECRET_ACCESS_KEY"),
            variable("AWS_SESSION_TOKEN"),
        )


@cache
def filesystem(access: S3Access) -> Any:
    import s3fs

    if access.endpoint and not re.match(r"https?://\w", access.endpoint):
        raise UsageError(f"begin the S3 endpoint {access.endpoint} with http:// or https://")
    client = s3fs.S3FileSystem(
        endpoint_url=access.endpoint,
        key=access.key,
        secret=access.secret,
        token=access.token,
        client_kwargs={"region_name": access.region},
        config_kwargs={"max_pool_connections": 64, "retries": {"total_max_attempts": 1}},
        use_listings_cache=False,
    )
    client.retries = 1  # `_patiently` does the retrying
    return client


@dataclass(frozen=True)
class S3Path(Location):
    access: S3Access

    def info(self) -> FileInfo | None:
        if not self._key:
            return None
        try:
            head = self._call("head_object", Key=self._key)
        except FileNotFoundError:
            return None
        return _describe(self.name, head["ContentLength"], head["ETag"])

    def has_content(self) -> bool:
        return any(self.walk(page_size=2))

    def walk(self, page_size: int = 1000) -> Iterator[FileInfo]:
        # Page by page: s3fs's own listing holds a dictionary for every object at once.
        prefix = self._key + "/" if self._key else ""
        request = {"Prefix": prefix, "MaxKeys": page_size}
        while True:
            try:
                page = self._call("list_objects_v2", **request)
            except FileNotFoundError:
                raise UsageError(f"there is no bucket for {self}. Check its name") from None
            for item in page.get("Contents", []):
                if not item["Key"].endswith("/"):
                    yield _describe(item["Key"][len(prefix) :], item["Size"], item["ETag"])
            if not page["IsTruncated"]:
                return
            request["ContinuationToken"] = page["NextContinuationToken"]

    def read(self, start: int = 0, length: int | None = None) -> bytes:
        from fsspec.asyn import sync

        if length == 0:
            return b""
        last = "" if length is None else start + length - 1
        span = {"Range": f"bytes={start}-{last}"} if start or length else {}

        # Not `cat_file`: it takes "?versionId=" in a name for a request, and may ask for the size.
        async def download(client: Any) -> bytes:
            response = await client._call_s3(
                "get_object", Bucket=self._bucket, Key=self._key, **span
            )
            async with response["Body"]:
                return await response["Body"].read()

        return self._patiently(lambda client: sync(client.loop, download, client))

    def open(self) -> IO[bytes]:
        info = self.info()
        if info is None:
            raise FileNotFoundError(self.url)
        return io.BufferedReader(_Ranges(self, info.size), _READ_AHEAD)

    def write(self, content: bytes, *, exclusive: bool = False, durable: bool = True) -> None:
        condition = {"IfNoneMatch": "*"} if exclusive else {}
        try:
            self._call("put_object", Key=self._key, Body=content, **condition)
        except FileExistsError:
            if self.read() != content:  # else an earlier try arrived, and its answer was lost
                raise

    def delete(self) -> None:
        self._call("delete_object", Key=self._key)

    def delete_folder(self) -> None:
        for file in list(self.walk()):
            (self / file.name).delete()

    def locked(self) -> AbstractContextManager[None]:
        return nullcontext()  # exclusive writes keep jobs apart

    def blames_file(self, error: OSError) -> bool:
        return isinstance(error, FileNotFoundError | PermissionError) or _out_of_range(error)

    @property
    def _bucket(self) -> str:
        return self.url.removeprefix("s3://").partition("/")[0]

    @property
    def _key(self) -> str:
        return self.url.removeprefix("s3://").partition("/")[2]

    def _call(self, method: str, **request: Any) -> Any:
        return self._patiently(
            lambda client: client.call_s3(method, Bucket=self._bucket, **request)
        )

    def _patiently(self, request: Callable[[Any], T]) -> T:
        from aiohttp import ClientError
        from botocore.exceptions import BotoCoreError, NoCredentialsError, ParamValidationError

        deadline, pause = time.monotonic() + self.access.patience, 0.1
        while True:
            try:
                return request(filesystem(self.access))
            except NoCredentialsError:
                raise UsageError(
                    f"no credentials for {self}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                ) from None
            except ParamValidationError:
                raise UsageError(f"{self} is not valid. Write s3://bucket/prefix") from None
            except (OSError, BotoCoreError, ClientError) as error:
                if isinstance(error, OSError):
                    if _error_code(error) == "PreconditionFailed":
                        raise FileExistsError(self.url) from None
                    if isinstance(error, PermissionError):
                        raise PermissionError(errno.EACCES, str(error), self.url) from None
                    if self.blames_file(error):
                        raise
                if time.monotonic() >= deadline:
                    raise StorageError(
                        f"S3 has failed for {self.access.patience:g} s at {self}: {error}. "
                        "Run the same command again when it is back"
                    ) from None
            time.sleep(pause)
            pause = min(2 * pause, 5)


class _Ranges(io.RawIOBase):
    """An object as a seekable file, whose every read is retried like any other request."""

    def __init__(self, path: S3Path, size: int) -> None:
        self._path, self._size, self._position = path, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, self._size)[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        length = max(0, min(len(buffer), self._size - self._position))
        content = self._path.read(self._position, length)
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)


def _describe(name: str, size: int, etag: str) -> FileInfo:
    return FileInfo(name, size, f"{size}:{etag}".replace('"', ""))


def _error_code(error: OSError) -> str | None:
    return getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")


def _out_of_range(error: OSError) -> bool:
    return _error_code(error) == "InvalidRange"
