"""Which photos a model has seen in training, so that no figure is quoted on them."""

import re
from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from skinray.storage.names import split_name

_ISIC_ID = re.compile(r"isic_(\d{7})(?!\d)", re.IGNORECASE)


def remember(
    earlier: bytes | None, part: str, paths: Sequence[str], sha256s: Sequence[str]
) -> bytes:
    """Add what one part of a model saw: content hashes, and ISIC ids since copies differ."""
    record = safetensors.numpy.load(earlier) if earlier else {}
    isic_ids = _isic_ids(paths)
    record[f"{part}.sha256"] = np.unique(_short_hashes(sha256s))
    record[f"{part}.isic_id"] = np.unique(isic_ids[isic_ids >= 0])
    return safetensors.numpy.save(record)


def forget(record: bytes, part: str) -> bytes:
    arrays = safetensors.numpy.load(record)
    return safetensors.numpy.save({k: v for k, v in arrays.items() if not k.startswith(f"{part}.")})


def was_seen(record: bytes, part: str, paths: Sequence[str], sha256s: Sequence[str]) -> np.ndarray:
    arrays = safetensors.numpy.load(record)
    by_content = np.isin(_short_hashes(sha256s), arrays.get(f"{part}.sha256", ()))
    return by_content | np.isin(_isic_ids(paths), arrays.get(f"{part}.isic_id", ()))


def _short_hashes(sha256s: Sequence[str]) -> np.ndarray:
    return np.array([int(sha256[:16] or "0", 16) for sha256 in sha256s], np.uint64)


def _isic_ids(paths: Sequence[str]) -> np.ndarray:
    found = (_ISIC_ID.search(split_name(path)[0]) for path in paths)
    return np.array([int(match[1]) if match else -1 for match in found], np.int32)
