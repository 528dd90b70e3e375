"""Shrunken photos and masks in a few large files, so that no process holds a whole data set."""

import os
import tempfile
import threading
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from skinray.storage.location import LocalPath, Location

_FILE_BYTES = 64 << 20
_HEADER = b"skinray pack\n"  # or a listing would take the file for its first photo


class Place(NamedTuple):
    file: int
    start: int
    photo_size: int
    mask_size: int  # 0 if it has none
    mask_checksum: int


class PackWriter:
    def __init__(self, folder: Location) -> None:
        self.folder, self._lock = folder, threading.Lock()
        self._file, self._waiting = 0, bytearray(_HEADER)

    def add(self, photo: bytes, mask: bytes) -> Place:
        """It can be read after the next `flush`."""
        with self._lock:
            place = Place(self._file, len(self._waiting), len(photo), len(mask), zlib.crc32(mask))
            self._waiting += photo + mask
            if len(self._waiting) > _FILE_BYTES:
                self.flush()
        return place

    def flush(self) -> None:
        (self.folder / str(self._file)).write(bytes(self._waiting), durable=False)
        self._file, self._waiting = self._file + 1, bytearray(_HEADER)


@dataclass(frozen=True)
class Pack:
    folder: Location
    _copies: dict[int, IO[bytes]] = field(default_factory=dict)

    def fetch(self, files: Iterable[int]) -> None:
        """Copy files that are on S3, where a request for each sample would starve the network."""
        if isinstance(self.folder, LocalPath):
            return
        for file in set(files) - set(self._copies):
            copy = tempfile.TemporaryFile()  # noqa: SIM115  (goes with the pack)
            copy.write((self.folder / str(file)).read())
            copy.flush()
            self._copies[file] = copy

    def read(self, place: Place) -> tuple[bytes, bytes]:
        """The photo and its mask."""
        size = place.photo_size + place.mask_size
        self.fetch([place.file])
        if place.file in self._copies:
            both = os.pread(self._copies[place.file].fileno(), size, place.start)
        else:
            both = (self.folder / str(place.file)).read(place.start, size)
        return both[: place.photo_size], both[place.photo_size :]
