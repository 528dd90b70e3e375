"""Where one image's bytes are, and how to fetch many of them ahead of their use."""

import bz2
import gzip
import lzma
import struct
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, Any, NamedTuple

from skinray.errors import ImageError, ReadError, StorageError
from skinray.storage.location import Location
from skinray.storage.store import Store

MAX_BYTES = 1 << 30
STREAMS: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_AHEAD_FILES, _AHEAD_BYTES = 16, 128 << 20
_ZIP_HEADER = struct.Struct("<4s22xHH")
_CHANGED = "the archive is damaged here, or changed while it was read"


class Member(NamedTuple):
    packing: str  # "stored" or "deflated" in a zip, "tar", or a key of STREAMS
    offset: int
    packed_size: int
    crc: int
    archive_stamp: str


class Entry(NamedTuple):
    path: str  # as the results show it
    file: str  # the file or archive that holds it, below the source's base or absolute
    size: int
    stamp: str | None  # changes with the content; None if every run should try again
    member: Member | None = None
    problem: str | None = None  # known without reading it


@dataclass(frozen=True)
class Reader:
    store: Store
    base: Location

    def locate(self, entry: Entry) -> Location:
        return self.store.below(self.base, entry.file)

    def read(self, entry: Entry, limit: int | None = None) -> bytes:
        """The entry's bytes, or only the first `limit` of them."""
        if entry.problem:
            raise ImageError(entry.problem)
        if entry.size > MAX_BYTES and limit is None:
            raise ImageError(f"{entry.size:,} bytes is past the limit of {MAX_BYTES:,}")
        file = self.locate(entry)
        try:
            if entry.member:
                return _read_member(file, entry.member, entry.size, limit)
            return file.read(0, limit) if entry.size else b""
        except (zlib.error, lzma.LZMAError, gzip.BadGzipFile, EOFError, struct.error):
            raise ReadError(_CHANGED) from None
        except OSError as error:
            raise self._explain(entry, file, error) from error

    def read_ahead(
        self, entries: Iterable[Entry], limit: int | None = None
    ) -> Iterator[bytes | ImageError]:
        """Each entry's bytes, in order. Threads hide the storage's latency."""

        def attempt(entry: Entry) -> bytes | ImageError:
            try:
                return self.read(entry, limit)
            except ImageError as error:
                return error

        pending: deque[tuple[Future[bytes | ImageError], int]] = deque()
        # A compressed tar can only be read forwards, so its members take turns.
        side_by_side, in_turn = ThreadPoolExecutor(_AHEAD_FILES), ThreadPoolExecutor(1)
        held = 0
        try:
            for entry in entries:
                while pending and (len(pending) >= _AHEAD_FILES or held > _AHEAD_BYTES):
                    future, size = pending.popleft()
                    held -= size
                    yield future.result()
                pool = in_turn if entry.member and entry.member.packing in STREAMS else side_by_side
                pending.append((pool.submit(attempt, entry), entry.size))
                held += entry.size
            while pending:
                yield pending.popleft()[0].result()
        finally:
            side_by_side.shutdown(wait=False, cancel_futures=True)
            in_turn.shutdown(cancel_futures=True)

    def _explain(self, entry: Entry, file: Location, error: OSError) -> Exception:
        """An unmounted share or an expired key fails like a missing file: look at the base too."""
        base = self.base if file == self.base / entry.file else file.parent
        reason = error.strerror or str(error)
        try:
            if file.blames_file(error) and base.has_content():
                return ReadError(f"cannot read the file: {reason}")
        except OSError:
            pass
        return StorageError(
            f"{base} is out of reach ({reason}). Run the same command again when it is back"
        )


def _read_member(archive: Location, member: Member, size: int, limit: int | None) -> bytes:
    wanted = size if limit is None else min(size, limit)
    if member.packing in ("stored", "deflated"):
        content = _read_zipped(archive, member, wanted, whole=wanted == size)
    elif member.packing == "tar":
        content = archive.read(member.offset, wanted)
        # A tar has no checksums, so only this tells that the offset still meant this member.
        now = archive.info()
        if now is None or now.stamp != member.archive_stamp:
            raise ReadError(_CHANGED)
    else:
        stream = _open_stream(archive, member.packing, member.archive_stamp)
        stream.seek(member.offset)
        content = stream.read(wanted)
    if len(content) != wanted:
        raise ReadError(_CHANGED)
    return content


def _read_zipped(archive: Location, member: Member, wanted: int, whole: bool) -> bytes:
    # Deflate never grows data by much, so a forged size cannot make this read large.
    packed_size = min(member.packed_size, 2 * wanted + 4096)
    block = archive.read(member.offset, packed_size + 1024)  # the header too, in one request
    signature, name_size, extra_size = _ZIP_HEADER.unpack_from(block)
    if signature != b"PK\3\4":
        raise ReadError(_CHANGED)
    start = _ZIP_HEADER.size + name_size + extra_size
    content = block[start : start + packed_size]
    if len(content) < packed_size:
        content = archive.read(member.offset + start, packed_size)
    if member.packing == "deflated":
        content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, wanted + 1)
    if whole and zlib.crc32(content) != member.crc:
        raise ReadError(_CHANGED)
    return content[:wanted]


@lru_cache(maxsize=4)
def _open_stream(archive: Location, packing: str, stamp: str) -> IO[bytes]:
    """Kept open between shards, so that a worker passes through the archive once."""
    now = archive.info()
    if now is not None and now.stamp != stamp:
        raise ReadError(_CHANGED)
    return STREAMS[packing](archive.open())
