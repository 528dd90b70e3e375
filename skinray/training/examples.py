"""Photos with their masks: checked before the long job, and packed small for the workers."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import simplejpeg

from skinray.errors import ImageError
from skinray.imaging.masks import mask_png, same_shape
from skinray.imaging.resize import resize_mask, resize_photo
from skinray.networks.specs import SegmenterSpec
from skinray.storage.decode import decode_mask, decode_photo
from skinray.storage.listing import Listing
from skinray.storage.matching import PhotoIndex, pair_masks, report

_Files = tuple[str, bytes | ImageError, bytes | ImageError]  # path, photo, mask
_LARGEST_SCALE = 2  # of the working size: enough for the closest view that augmentation takes


class Example(NamedTuple):
    path: str
    sha256: str
    photo: bytes
    mask: bytes


def load_examples(photos: Listing, masks: Listing, spec: SegmenterSpec) -> list[Example]:
    """Every photo that has a mask and can be read. The others are counted and named."""
    pairs = sorted(pair_masks(PhotoIndex([e.path for e in photos.entries]), masks.entries).items())
    files = zip(
        (photos.entries[index].path for index, _ in pairs),
        photos.reader.read_ahead(photos.entries[index] for index, _ in pairs),
        masks.reader.read_ahead(mask for _, mask in pairs),
        strict=True,
    )
    examples, problems = [], []
    for packed in _pack_all(files, spec):
        if isinstance(packed, Example):
            examples.append(packed)
        else:
            problems.append(packed)
    report("photos cannot be trained on", problems)
    return examples


def unpack(photo: bytes, mask: bytes, spec: SegmenterSpec) -> tuple[np.ndarray, np.ndarray]:
    return decode_photo(photo, _needed_side(spec)).pixels, decode_mask(mask)


def fingerprint(examples: Sequence[Example]) -> str:
    digest = hashlib.sha256()
    for example in examples:
        digest.update(example.sha256.encode() + example.mask)
    return digest.hexdigest()


def _pack_all(files: Iterator[_Files], spec: SegmenterSpec) -> Iterator[Example | str]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        while chunk := list(islice(files, 32)):
            yield from pool.map(partial(_pack, spec), chunk)


def _pack(spec: SegmenterSpec, files: _Files) -> Example | str:
    path, content, mask_file = files
    if isinstance(content, ImageError):
        return f"{path} ({content})"
    if isinstance(mask_file, ImageError):
        return f"{path} (its mask: {mask_file})"
    try:
        photo, mask = decode_photo(content, _needed_side(spec), path), decode_mask(mask_file)
    except ImageError as error:
        return f"{path} or its mask ({error})"
    if not same_shape(photo.width, photo.height, mask):
        sizes = f"{photo.width}x{photo.height}, its mask {mask.shape[1]}x{mask.shape[0]}"
        return f"{path} ({sizes})"
    width, height = _LARGEST_SCALE * spec.width, _LARGEST_SCALE * spec.height
    if photo.width > width or photo.height > height:
        small = simplejpeg.encode_jpeg(resize_photo(photo.pixels, width, height), quality=95)
    else:
        small, width, height = content, photo.width, photo.height
    sha256 = hashlib.sha256(content).hexdigest()
    return Example(path, sha256, small, mask_png(resize_mask(mask, width, height)))


def _needed_side(spec: SegmenterSpec) -> int:
    return max(spec.width, spec.height)
