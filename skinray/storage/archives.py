"""The members of zip and tar archives, found without unpacking them."""

import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from skinray.storage.entries import Entry, Member
from skinray.storage.location import Location

_ENDINGS = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
_ZIP_PACKINGS = {zipfile.ZIP_STORED: "stored", zipfile.ZIP_DEFLATED: "deflated"}
_TAR_PACKINGS = {b"\x1f\x8b\x08": "gz", b"BZh": "bz2", b"\xfd7z": "xz"}
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zlib.error,
    EOFError,
    ValueError,
    NotImplementedError,
)


class ArchiveError(Exception):
    """The archive, or the rest of it, cannot be listed."""


def is_archive(name: str) -> bool:
    return name.lower().endswith(_ENDINGS)


def members(location: Location, archive: Entry) -> Iterator[Entry]:
    """Entries whose `path` is their name inside the archive."""
    try:
        with location.open() as file:
            is_zip = archive.file.lower().endswith(".zip")
            yield from (_zip_members if is_zip else _tar_members)(file, archive)
    except _DAMAGE as error:
        raise ArchiveError(f"the archive is damaged or cut off: {error}") from None
    except OSError as error:
        if not location.blames_file(error):
            raise
        raise ArchiveError(f"cannot read the archive: {error.strerror or error}") from None


def _zip_members(file: IO[bytes], archive: Entry) -> Iterator[Entry]:
    for info in zipfile.ZipFile(file).infolist():
        name = info.filename.replace("\\", "/")
        if name.endswith("/"):
            continue
        problem = None
        if info.flag_bits & 1:
            problem = "the archive is encrypted: unpack it first"
        elif info.compress_type not in _ZIP_PACKINGS:
            problem = "the zip uses another compression than deflate: unpack it first"
        elif info.header_offset < 0:
            problem = "the archive is damaged here"
        packing = _ZIP_PACKINGS.get(info.compress_type, "")
        member = Member(packing, info.header_offset, info.compress_size, info.CRC, "")
        stamp = None if problem else f"{info.file_size}:{info.CRC:08x}"
        yield Entry(name, archive.file, info.file_size, stamp, member, problem)


def _tar_members(file: IO[bytes], archive: Entry) -> Iterator[Entry]:
    packing = _TAR_PACKINGS.get(file.read(3), "tar")
    file.seek(0)
    with tarfile.open(fileobj=file) as tar:
        regular: dict[str, tarfile.TarInfo] = {}
        for info in tar:
            name = info.name.removeprefix("./")
            if info.isdir():
                continue
            holder = regular.get(info.linkname, info) if info.islnk() else info
            if not holder.isreg() or holder.issparse():
                yield Entry(name, archive.file, 0, None, problem="a link or special file in a tar")
                continue
            regular[info.name] = holder
            member = Member(packing, holder.offset_data, holder.size, 0, archive.stamp or "")
            # Archivers often give every member one time, so a member changes with its archive.
            yield Entry(name, archive.file, holder.size, f"{holder.size}:{archive.stamp}", member)
        # tarfile takes a cut or a bad header between two members for the end.
        tar.fileobj.seek(tar.offset)
        if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("its end is missing")
