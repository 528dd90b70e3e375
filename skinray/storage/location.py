"""A file or folder, on a disk or in S3, behind one interface."""

import errno
import os
import shutil
import stat
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import IO, NamedTuple, Self

from filelock import FileLock, Timeout

from skinray.errors import StorageError, UsageError
from skinray.storage.names import has_known_ending

# Failures that say something about one file. Any other says that the storage is in trouble.
_ABOUT_ONE_FILE = {
    errno.ENOENT,
    errno.EACCES,
    errno.EPERM,
    errno.EISDIR,
    errno.ENOTDIR,
    errno.ELOOP,
    errno.ENAMETOOLONG,
    errno.EIO,
}
PARTIAL_ENDING = ".partial"
UNLISTED = "cannot list this folder"


class FileInfo(NamedTuple):
    name: str  # below the folder that was walked
    size: int
    stamp: str  # changes when the content does
    problem: str | None = None  # why this file or folder could not be looked at


@dataclass(frozen=True)
class Location(ABC):
    url: str

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> Self:
        return replace(self, url=f"{self.url.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return replace(self, url=self.url.rpartition("/")[0] or "/")

    @abstractmethod
    def info(self) -> FileInfo | None:
        """None unless this is a file."""

    @abstractmethod
    def has_content(self) -> bool:
        """Whether this is a folder with something in it."""

    @abstractmethod
    def walk(self) -> Iterator[FileInfo]:
        """Every file below this folder; nothing if there is no such folder."""

    @abstractmethod
    def read(self, start: int = 0, length: int | None = None) -> bytes: ...

    @abstractmethod
    def open(self) -> IO[bytes]: ...

    @abstractmethod
    def write(self, content: bytes, *, exclusive: bool = False, durable: bool = True) -> None:
        """The file appears whole or not at all. If `exclusive`, it must not exist yet."""

    @abstractmethod
    def delete(self) -> None:
        """Remove this file, if it is there."""

    @abstractmethod
    def delete_folder(self) -> None: ...

    @abstractmethod
    def locked(self) -> AbstractContextManager[None]:
        """Keep other jobs out of this folder, where the storage has locks."""

    @abstractmethod
    def blames_file(self, error: OSError) -> bool:
        """Whether `error` can be the fault of one file, and not of the storage."""


@dataclass(frozen=True)
class LocalPath(Location):
    def info(self) -> FileInfo | None:
        return _describe(self.name, self.url) if os.path.isfile(self.url) else None

    def has_content(self) -> bool:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.url) as children:
            return any(children)
        return False

    def walk(self) -> Iterator[FileInfo]:
        if os.path.isdir(self.url):
            yield from self._walk("", ())

    def _walk(self, prefix: str, ancestors: tuple[str, ...]) -> Iterator[FileInfo]:
        folder = os.path.realpath(f"{self.url}/{prefix}")
        if folder in ancestors:  # a link back up the tree, whose files are listed already
            return
        try:
            with os.scandir(folder) as scan:
                children = sorted((child.name, _is_folder(child)) for child in scan)
        except OSError as error:
            if not prefix or not self.blames_file(error):
                raise
            yield FileInfo(prefix[:-1], 0, "", f"{UNLISTED}: {error.strerror}")
            return
        for name, is_folder in children:
            if is_folder:
                yield from self._walk(f"{prefix}{name}/", (*ancestors, folder))
            else:
                yield _describe(prefix + name, f"{folder}/{name}")

    def read(self, start: int = 0, length: int | None = None) -> bytes:
        with self.open() as file:
            file.seek(start)
            return file.read(-1 if length is None else length)

    def open(self) -> IO[bytes]:
        return open(self.url, "rb")

    def write(self, content: bytes, *, exclusive: bool = False, durable: bool = True) -> None:
        if exclusive and os.path.exists(self.url):  # `locked` keeps this free of races
            raise FileExistsError(self.url)
        # Parquet readers pass over names that begin with a dot.
        partial = self.parent / f".{uuid.uuid4().hex}{PARTIAL_ENDING}"
        try:
            os.makedirs(self.parent.url, exist_ok=True)
            with open(partial.url, "wb") as file:
                file.write(content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            os.replace(partial.url, self.url)
        except OSError as error:
            with suppress(OSError):
                partial.delete()
            raise StorageError(
                f"cannot write {self}: {error.strerror}. Mend that, then run the same command again"
            ) from error

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.url)

    def delete_folder(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.url)

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            os.makedirs(self.url, exist_ok=True)
            lock = FileLock((self / ".lock").url).acquire(blocking=False)
        except Timeout:
            raise busy_error(self) from None
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise UsageError(
                f"cannot write in {self}: {error.strerror}. Choose another folder"
            ) from None
        with lock:
            yield

    def blames_file(self, error: OSError) -> bool:
        return error.errno in _ABOUT_ONE_FILE


def busy_error(folder: Location) -> UsageError:
    return UsageError(f"another job is writing to {folder}. Wait for it, or choose another folder")


def _is_folder(child: os.DirEntry[str]) -> bool:
    return os.path.isdir(child) if child.is_symlink() else child.is_dir()


def _describe(name: str, path: str) -> FileInfo:
    try:
        status = os.stat(path)
    except OSError as error:
        if error.errno not in _ABOUT_ONE_FILE:
            raise
        # Without a file's ending, a dead link may be a whole folder on a share that is away.
        what = "cannot read the file" if has_known_ending(name) else UNLISTED
        return FileInfo(name, 0, "", f"{what}: {error.strerror}")
    if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
        return FileInfo(name, 0, "", "not a regular file")
    return FileInfo(name, status.st_size, f"{status.st_size}:{status.st_mtime_ns}")
