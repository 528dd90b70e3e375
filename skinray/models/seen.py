"""Which photos a model has seen in training, so that no figure is quoted on them.

The parts are `segmenter` (what gives the mask), `encoder` (the features) and `classifier`.
"""

import re
from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from skinray.storage.names import split_name

_ISIC_ID = re.compile(r"isic_(\d{7})(?!\d)", re.IGNORECASE)
NOTHING_SEEN = safetensors.numpy.save({})


def remember(earlier: bytes, part: str, paths: Sequence[str], sha256s: Sequence[str]) -> bytes:
    """Add what one part of a model saw: content hashes, and ISIC ids since copies differ."""
    isic_ids = _isic_ids(paths)
    new = {f"{part}.sha256": _short_hashes(sha256s), f"{part}.isic_id": isic_ids[isic_ids >= 0]}
    return _merged(earlier, new)


def carry_over(earlier: bytes, source: bytes, parts: dict[str, str]) -> bytes:
    """Add what the parts of another model saw, under the parts that they become."""
    for key, photos in safetensors.numpy.load(source).items():
        part, _, kind = key.partition(".")
        if part in parts:
            earlier = _merged(earlier, {f"{parts[part]}.{kind}": photos})
    return earlier


def _merged(record: bytes, new: dict[str, np.ndarray]) -> bytes:
    arrays = safetensors.numpy.load(record)
    united = {key: np.union1d(arrays.get(key, photos), photos) for key, photos in new.items()}
    return safetensors.numpy.save(arrays | united)


def was_seen(record: bytes, part: str, paths: Sequence[str], sha256s: Sequence[str]) -> np.ndarray:
    arrays = safetensors.numpy.load(record)
    by_content = np.isin(_short_hashes(sha256s), arrays.get(f"{part}.sha256", ()))
    return by_content | np.isin(_isic_ids(paths), arrays.get(f"{part}.isic_id", ()))


def _short_hashes(sha256s: Sequence[str]) -> np.ndarray:
    return np.array([int(sha256[:16] or "0", 16) for sha256 in sha256s], np.uint64)


def _isic_ids(paths: Sequence[str]) -> np.ndarray:
    found = (_ISIC_ID.search(split_name(path)[0]) for path in paths)
    return np.array([int(match[1]) if match else -1 for match in found], np.int32)
