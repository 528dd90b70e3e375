"""Which photo a table's cell, or a mask's file name, means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from skinray.environment import log
from skinray.errors import UsageError, some_of
from skinray.storage import names
from skinray.storage.entries import Entry

_NUMBER = re.compile(r"0*(\d+)([.,]0+)?")


@dataclass(frozen=True)
class _Name:
    folders: tuple[str, ...]
    stem: str
    ending: str

    @classmethod
    def of(cls, text: str) -> "_Name":
        text = unicodedata.normalize("NFC", text).casefold().replace("\\", "/")
        *folders, name = text.split("/")
        stem, ending = names.split_name(name)
        if ending not in names.PHOTO_ENDINGS:
            stem, ending = name, ""
        # ISIC 2019 marks some of its copies so, in file names and in tables.
        stem = stem.strip().removesuffix("_downsampled")
        return cls(tuple(folder for folder in folders if folder not in ("", ".")), stem, ending)

    @property
    def number(self) -> str | None:
        """A spreadsheet drops leading zeros, and may add a fraction."""
        found = _NUMBER.fullmatch(self.stem)
        return found[1] if found else None


class PhotoIndex:
    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths
        self._exact = {path: index for index, path in enumerate(paths)}
        self._names = [_Name.of(path) for path in paths]
        self._by_stem: dict[str, list[int]] = defaultdict(list)
        self._by_number: dict[str | None, list[int]] = defaultdict(list)
        for index, name in enumerate(self._names):
            self._by_stem[name.stem].append(index)
            if name.number:
                self._by_number[name.number].append(index)

    def named(self, text: str) -> list[int]:
        """The photos that an id or a path can mean. More than one is ambiguous."""
        if text in self._exact:
            return [self._exact[text]]
        name = _Name.of(text)
        found = [i for i in self._namesakes(name) if _same_tail(name, self._names[i])]
        return [i for i in found if self._names[i].ending == name.ending] or found

    def masked_by(self, mask_path: str) -> list[int]:
        """The photos that a mask can belong to: of its namesakes, those in the likest folders."""
        name = _Name.of(mask_path)
        photo = _Name.of(name.stem.removesuffix(names.mask_suffix(name.stem)))
        found = self._by_stem.get(name.stem) or self._namesakes(photo)
        likeness = {
            i: (
                len(set(name.folders) & set(self._names[i].folders)),
                self._names[i].ending == photo.ending,
            )
            for i in found
        }
        best = max(likeness.values(), default=None)
        return [i for i in found if likeness[i] == best]

    def _namesakes(self, name: _Name) -> list[int]:
        return self._by_stem.get(name.stem) or self._by_number.get(name.number, [])


def _same_tail(one: _Name, other: _Name) -> bool:
    return all(a == b for a, b in zip(one.folders[::-1], other.folders[::-1], strict=False))


def pair_masks(photos: PhotoIndex, masks: Sequence[Entry]) -> dict[int, Entry]:
    """The mask of each photo that has exactly one. The rest are counted and named."""
    claims: dict[int, list[Entry]] = defaultdict(list)
    unclaimed: list[str] = []
    unclear: list[str] = []
    for mask in masks:
        found = photos.masked_by(mask.path)
        if len(found) == 1:
            claims[found[0]].append(mask)
        else:
            (unclear if found else unclaimed).append(mask.path)
    pairs = {index: found[0] for index, found in claims.items() if len(found) == 1}
    report("masks fit several photos", unclear)
    report("photos have several masks", [photos.paths[i] for i in claims if i not in pairs])
    report("masks have no photo", unclaimed)
    report("photos have no mask", [p for i, p in enumerate(photos.paths) if i not in claims])
    if not pairs:
        raise UsageError(
            f"no mask pairs with a photo (masks: {some_of((m.path for m in masks), 2)}; photos: "
            f"{some_of(photos.paths, 2)}). Name each like its photo, plus _segmentation if you like"
        )
    return pairs


def report(problem: str, left_out: Sequence[str]) -> None:
    if left_out:
        log.warning("%d %s: %s", len(left_out), problem, some_of(left_out))
