"""Every form of INPUT, as one list of entries."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import islice, takewhile

from fsspec.utils import glob_translate

from skinray.errors import UsageError
from skinray.storage import archives, names
from skinray.storage.entries import Entry, Reader
from skinray.storage.location import UNLISTED, FileInfo, LocalPath, Location
from skinray.storage.store import Store
from skinray.storage.tables import TABLE_ENDINGS, read_table

_MAGIC = re.compile(r"[*?\[]")


@dataclass
class Listing:
    root: str  # what a run is bound to
    reader: Reader
    entries: list[Entry] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # path, reason
    unlisted: list[Entry] = field(default_factory=list)  # archives and folders that would not open

    def add(self, entry: Entry, *, keep_prefix: bool = True) -> None:
        """Take a file, or the members of an archive."""
        if entry.problem and entry.problem.startswith(UNLISTED):
            self.unlisted.append(entry)
        elif names.is_litter(entry.path):
            self.skipped.append((entry.path, "operating-system litter"))
        elif not archives.is_archive(entry.path):
            self.entries.append(entry)
        elif entry.member:
            problem = "an archive inside an archive: unpack the outer one"
            self.entries.append(entry._replace(problem=problem))
        else:
            prefix = entry.path + "/" if keep_prefix else ""
            location = self.reader.locate(entry)
            try:
                for member in archives.members(location, entry):
                    self.add(member._replace(path=prefix + names.printable(member.path)))
            except archives.ArchiveError as error:
                self.unlisted.append(entry._replace(stamp=None, problem=str(error)))


def list_files(store: Store, source: str) -> Listing:
    """All files of `source`, with unique paths. Nothing is yet known to be a photo."""
    listing = _list(store, store.at(source))
    _set_aside_runs(listing)
    _set_aside_repeats(listing)
    return listing


def find_again(store: Store, root: str, paths: Collection[str]) -> Listing:
    """Some of the files that `root` once listed, found without listing all of it."""
    location = store.at(root)
    is_file = location.info() is not None
    listing = Listing(root, Reader(store, location.parent if is_file else _base(store, location)))
    if is_file and archives.is_archive(location.name):
        listing = _list(store, location)
    else:
        _add_files(listing, dict.fromkeys(map(file_of, paths)))
    listing.entries = [entry for entry in listing.entries if entry.path in paths]
    return listing


def file_of(path: str) -> str:
    """The archive that holds it, if one does."""
    steps = path.split("/")
    last = next((n for n, step in enumerate(steps) if archives.is_archive(step)), len(steps))
    return "/".join(steps[: last + 1])


def _list(store: Store, location: Location) -> Listing:
    root = os.path.realpath(location.url) if isinstance(location, LocalPath) else location.url
    if info := location.info():
        listing = Listing(root, Reader(store, location.parent))
        if names.split_name(location.name)[1] in TABLE_ENDINGS:
            _add_files(listing, _listed_paths(location))
        else:
            listing.add(_entry(info), keep_prefix=False)
        return listing
    base = _base(store, location)
    pattern = location.url.removeprefix(base.url).lstrip("/")
    listing = Listing(root, Reader(store, base))
    for info in _matching(base, pattern) if pattern else base.walk():
        listing.add(_entry(info))
    return listing


def _base(store: Store, location: Location) -> Location:
    """A folder itself, or the one before a glob's first wildcard."""
    if location.has_content():
        return location
    if magic := _MAGIC.search(location.url):
        return store.at(location.url[: magic.start()].rpartition("/")[0] or "/")
    raise UsageError(f"{location} does not exist, or is empty. Check the path")


def _entry(info: FileInfo) -> Entry:
    path = names.printable(info.name)
    return Entry(path, info.name, info.size, info.stamp or None, None, info.problem)


def _matching(base: Location, pattern: str) -> Iterator[FileInfo]:
    """Files that match or lie in a folder that does, and folders that might hold some."""
    try:
        matches = re.compile(f"{glob_translate(pattern)}|{glob_translate(pattern + '/**')}").match
    except (ValueError, re.error):
        raise UsageError(f"{pattern} is not a valid glob. Write one like **/*.jpg") from None
    steps = pattern.split("/")
    for info in base.walk():
        if matches(info.name):
            yield info
        elif info.problem and info.problem.startswith(UNLISTED):
            folders = info.name.split("/")
            deep_enough = "**" in steps or len(steps) > len(folders)
            if deep_enough and all(map(fnmatchcase, folders, takewhile("**".__ne__, steps))):
                yield info


def _listed_paths(table_file: Location) -> Iterable[str]:
    table = read_table(table_file, header_names={"path"})
    if "path" not in table.columns:
        raise UsageError(
            f"{table_file} has no column called path, only: {', '.join(table.columns)}. "
            "Give a list of photos under that name, or the folder that holds them"
        )
    return dict.fromkeys(path.removeprefix("./") for path in table.columns["path"] if path)


def _add_files(listing: Listing, files: Iterable[str]) -> None:
    store, base = listing.reader.store, listing.reader.base

    def look_up(path: str) -> Entry:
        for file in dict.fromkeys([path, path.replace("\\", "/")]):
            if info := store.below(base, file).info():
                return _entry(info._replace(name=file))
        return Entry(path, path, 0, None, problem="cannot read the file: it does not exist")

    paths = iter(files)
    with ThreadPoolExecutor(32) as pool:
        while chunk := list(islice(paths, 1000)):  # a future for every path would fill the memory
            for entry in pool.map(look_up, chunk):
                listing.add(entry)


def _set_aside_runs(listing: Listing) -> None:
    """Masks that a run holds are not input, wherever that run lies."""
    runs = {e.path.removesuffix("run.json") for e in listing.entries if e.path.endswith("run.json")}
    lists = {e.path for e in listing.entries if e.path.endswith("skipped.csv")}
    prefixes = tuple(run for run in runs if run + "skipped.csv" in lists and run[-1:] in "/")
    if "" in prefixes:
        raise UsageError(f"{listing.root} is a run folder. Give the folder that holds the photos")
    if prefixes:
        listing.entries = [e for e in listing.entries if not e.path.startswith(prefixes)]
        listing.skipped = [item for item in listing.skipped if not item[0].startswith(prefixes)]
        listing.skipped += [(prefix, "a run folder") for prefix in sorted(prefixes)]


def _set_aside_repeats(listing: Listing) -> None:
    """An archive can hold one name twice. As in unpacking it, the last one counts."""
    last = {entry.path: entry for entry in listing.entries}
    if len(last) < len(listing.entries):
        reason = "a later member of the archive has the same name"
        listing.skipped += [(e.path, reason) for e in listing.entries if last[e.path] is not e]
        listing.entries = [entry for entry in listing.entries if last[entry.path] is entry]
