"""The public data sets in a folder, known by the names that they are published under."""

import glob
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from skinray.storage.archives import is_archive
from skinray.storage.entries import Entry
from skinray.storage.listing import file_of, list_files
from skinray.storage.location import Location
from skinray.storage.store import Store

_HAM10000 = "HAM10000_images*"
# A pattern that ends in * is of folders or archives, and any other is a table's name.
_LAYOUTS: dict[str, dict[str, str]] = {
    "HAM10000": {
        "photos": _HAM10000,
        "masks": "HAM10000_segmentations*",
        "labels": "HAM10000_metadata.csv",
    },
    "MED-NODE": {"photos": "complete_mednode_dataset*"},
    "PH2": {"photos": "PH2 Dataset images*", "labels": "PH2_dataset.txt"},
    "ISIC 2016": {
        "photos": "ISBI2016_ISIC_Part1_Test_Data*",
        "masks": "ISBI2016_ISIC_Part1_Test_GroundTruth*",
    },
    "ISIC 2017": {
        "photos": "ISIC-2017_Test_v2_Data*",
        "masks": "ISIC-2017_Test_v2_Part1_GroundTruth*",
        "labels": "ISIC-2017_Test_v2_Part3_GroundTruth.csv",
    },
    "ISIC 2017 training": {
        "photos": "ISIC-2017_Training_Data*",
        "labels": "ISIC-2017_Training_Part3_GroundTruth.csv",
    },
    "ISIC 2018": {
        "photos": "ISIC2018_Task1-2_Test_Input*",
        "masks": "ISIC2018_Task1_Test_GroundTruth*",
    },
    "ISIC 2019": {
        "photos": "ISIC_2019_Training_Input*",
        "labels": "ISIC_2019_Training_GroundTruth.csv",
        "metadata": "ISIC_2019_Training_Metadata.csv",
    },
}


@dataclass(frozen=True)
class DataSet:
    name: str
    photos: str
    masks: str | None = None
    labels: str | None = None
    metadata: str | None = None

    @property
    def key(self) -> str:
        return re.sub(r"\W+", "-", self.name.lower()).strip("-")

    @property
    def tables(self) -> dict[str, Any]:
        return {"labels": self.labels, "metadata": self.metadata}


def known_names() -> list[str]:
    return [layout["photos"] for layout in _LAYOUTS.values()]


def find_data_sets(store: Store, data: str, copies: Location) -> dict[str, DataSet]:
    """A table that lies in an archive is copied to `copies`."""
    listing = list_files(store, data)
    folders = {file_of(entry.path.rpartition("/")[0]) for entry in listing.entries}
    tables = {entry.path.rpartition("/")[2].casefold(): entry for entry in listing.entries}

    def locate(pattern: str) -> str | None:
        if pattern.endswith("*"):
            return _glob(listing.reader.base, folders, pattern)
        entry: Entry | None = tables.get(pattern.casefold())
        if entry and entry.member:
            (copies / pattern).write(listing.reader.read(entry))
        return entry and str(copies / pattern if entry.member else listing.reader.locate(entry))

    found = {}
    for name, layout in _LAYOUTS.items():
        given = {role: locate(pattern) for role, pattern in layout.items()}
        if name == "ISIC 2019" and not given["photos"] and given["labels"]:
            name, given["photos"] = "ISIC 2019 labels of HAM10000", locate(_HAM10000)
        if photos := given.pop("photos"):
            own = {"MED-NODE": {"labels": "folders"}, "PH2": {"masks": photos}}.get(name, {})
            found[name] = DataSet(name, photos, **given, **own)
    return found


def _glob(base: Location, folders: Iterable[str], pattern: str) -> str | None:
    """Of all parts of a set; of the unpacked ones alone if their archives lie beside them."""
    start, hits = pattern.removesuffix("*").casefold(), set()
    for folder in folders:
        steps = folder.split("/")
        named = [index for index, step in enumerate(steps) if step.casefold().startswith(start)]
        if named:
            hits.add((is_archive(steps[named[0]]), "/".join(steps[: named[0]]), steps[named[0]]))
    if not hits:
        return None
    packed, parent, name = min(hits)
    parts = [own for kind, place, own in hits if (kind, place) == (packed, parent)]
    folder = str(base / parent if parent else base)
    if len(parts) == 1:
        return f"{folder}/{name}"
    return f"{glob.escape(folder)}/{name[: len(start)]}" + ("*" if packed else "*/**")
