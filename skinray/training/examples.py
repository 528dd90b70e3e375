"""Photos with their truth: checked before the long job, and packed small for the workers."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import simplejpeg

from skinray.errors import ImageError
from skinray.imaging import appearance
from skinray.imaging.masks import mask_png, same_shape
from skinray.imaging.preprocess import preprocess
from skinray.imaging.resize import resize_mask, resize_photo
from skinray.models.spec import Preprocessing
from skinray.storage.decode import decode_mask, decode_photo
from skinray.storage.entries import Entry
from skinray.storage.listing import Listing
from skinray.storage.matching import PhotoIndex, pair_masks, report
from skinray.threads import map_in_threads
from skinray.training.pack import PackWriter, Place

NO_LABEL = -1
_Content = bytes | ImageError
_LARGEST_SCALE = 2  # of the working size: enough for the closest view that augmentation takes
_BALANCE = 0.5  # 0 draws each photo equally often, and 1 each class


class Example(NamedTuple):
    path: str
    sha256: str
    place: Place
    label: str = ""
    appearance: tuple[float, ...] = ()


@dataclass(frozen=True)
class Packer:
    width: int
    height: int
    steps: Preprocessing
    pack: PackWriter

    def load(self, photos: Listing, masks: Listing | None, labels: Sequence[str]) -> list[Example]:
        """Every photo that has a mask or a label, and can be read. The others are named."""
        index = PhotoIndex([entry.path for entry in photos.entries])
        pairs = dict(sorted(pair_masks(index, masks.entries).items())) if masks else {}
        wanted = [i for i, label in enumerate(labels) if label or i in pairs]
        mask_files: Iterator[_Content] = (masks or photos).reader.read_ahead(pairs.values())
        contents = photos.reader.read_ahead(photos.entries[i] for i in wanted)
        files = (
            (photos.entries[i], content, next(mask_files) if i in pairs else None, str(labels[i]))
            for i, content in zip(wanted, contents, strict=True)
        )
        packed = list(map_in_threads(self._pack, files))
        self.pack.flush()
        report("photos cannot be trained on", [p for p in packed if isinstance(p, str)])
        return [example for example in packed if isinstance(example, Example)]

    def _pack(
        self, entry: Entry, content: _Content, mask_file: _Content | None, label: str
    ) -> Example | str:
        path, side = entry.path, max(self.width, self.height)
        if isinstance(content, ImageError):
            return f"{path} ({content})"
        if isinstance(mask_file, ImageError):
            return f"{path} (its mask: {mask_file})"
        try:
            photo = decode_photo(content, max(side, *appearance.SIZE), path)
            mask = None if mask_file is None else decode_mask(mask_file)
        except ImageError as error:
            return f"{path} or its mask ({error})"
        if mask is not None and not same_shape(photo.width, photo.height, mask):
            sizes = f"{photo.width}x{photo.height}, its mask {mask.shape[1]}x{mask.shape[0]}"
            return f"{path} ({sizes})"
        pixels = preprocess(photo.pixels, side, self.steps.remove_hair, self.steps.equalise)
        width, height = _LARGEST_SCALE * self.width, _LARGEST_SCALE * self.height
        if photo.width > width or photo.height > height or pixels is not photo.pixels:
            small = simplejpeg.encode_jpeg(resize_photo(pixels, width, height), quality=95)
        else:
            small, width, height = content, photo.width, photo.height
        small_mask = b"" if mask is None else mask_png(resize_mask(mask, width, height))
        place, looks = self.pack.add(small, small_mask), appearance.look_at(photo.pixels)[0]
        return Example(path, hashlib.sha256(content).hexdigest(), place, label, looks)


def example_table(
    sets: Sequence[Sequence[Example]], shares: Sequence[float], classes: Sequence[str] = ()
) -> pa.Table:
    """`weight` spreads each set's share over its photos, and favours its rare classes."""
    examples = [example for examples in sets for example in examples]
    weights = []
    for own, share in zip(sets, shares, strict=True):
        labels = np.array([example.label for example in own])
        _, kinds, counts = np.unique(labels, return_inverse=True, return_counts=True)
        rarity = (np.where(labels == "", counts.max(), counts[kinds])) ** -_BALANCE
        weights.append(share / sum(shares) * rarity / rarity.sum())
    return pa.table(
        {
            "place": [example.place for example in examples],
            "label": [classes.index(e.label) if e.label else NO_LABEL for e in examples],
            "weight": np.concatenate(weights),
        }
    )


def fingerprint(examples: Sequence[Example]) -> str:
    digest = hashlib.sha256()
    for e in examples:
        digest.update(repr((e.sha256, e.label, e.place.mask_checksum)).encode())
    return digest.hexdigest()
