"""Which photos of a run show the same picture, or the same lesion."""

import numpy as np
import pyarrow as pa

from skinray.auditing.alignment import agreements
from skinray.auditing.neighbours import nearest_others, whitened
from skinray.auditing.sketches import best_views, keys_of, sketches
from skinray.classifiers.splits import link_groups
from skinray.imaging.appearance import THUMBNAIL_SIDE
from skinray.imaging.views import to_view
from skinray.storage.schema import feature_matrix
from skinray.threads import map_in_threads

COLUMNS = ("sha256", "thumbnail", "features")
_BY_SKETCH, _BY_FEATURES, _CROWD = 1, 3, 8  # neighbours
_ALL_PAIRS_UP_TO = 100
_LEAST_MARGIN, _VERY_NEAR = 0.07, 0.75  # of cosines
_AGREEING = 0.53
_PAIRS_AT_ONCE = 128


def duplicate_ids(rows: pa.Table) -> list[str]:
    """The same for photos that are copies, even through others, and blank for one that has none."""
    sha256s = rows["sha256"].fill_null("").to_pylist()
    scored = np.flatnonzero(rows["thumbnail"].is_valid())
    # One photo stands for all that have its bytes.
    chosen = np.sort(np.array(list({sha256s[row]: row for row in scored}.values()), int))
    pairs = chosen[_alike(rows.take(chosen))] if len(chosen) > 1 else np.zeros((0, 2), int)
    hashes = np.full(len(rows), "", object)
    hashes[scored] = np.array(sha256s, object)[scored]
    groups = link_groups(hashes.tolist(), pairs=pairs)
    _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.where(sizes[numbers] > 1, groups, "").tolist()


def _alike(rows: pa.Table) -> np.ndarray:
    """Pairs of rows. Neighbours are only suspects: the pixels must agree too."""
    pixels = np.frombuffer(b"".join(rows["thumbnail"].to_pylist()), np.uint8)
    thumbnails = pixels.reshape(-1, THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    sketched = sketches(thumbnails)
    if len(rows) <= _ALL_PAIRS_UP_TO:
        pairs = np.column_stack(np.triu_indices(len(rows), 1))
    elif rows["features"].null_count:
        pairs = nearest_others(keys_of(sketched), _BY_SKETCH + _BY_FEATURES)
    else:
        by_features = _standing_out(whitened(feature_matrix(rows)))
        pairs = np.concatenate([nearest_others(keys_of(sketched), _BY_SKETCH), by_features])
    pairs = np.unique(np.sort(pairs), axis=0)
    return pairs[_agreements(thumbnails, sketched, pairs) > _AGREEING]


def _standing_out(units: np.ndarray) -> np.ndarray:
    """Pairs whose features are more alike than those of the crowd round them."""
    near = nearest_others(units, _CROWD)
    rank = np.arange(len(near)) - np.searchsorted(near[:, 0], near[:, 0])
    cosines, crowd = _cosines(units, near), np.ones(len(units))
    np.minimum.at(crowd, near[:, 0], cosines)
    stands_out = cosines > np.minimum(crowd[near].mean(axis=1) + _LEAST_MARGIN, _VERY_NEAR)
    return near[stands_out & (rank < _BY_FEATURES)]


def _cosines(units: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    blocks = np.array_split(pairs, 1 + len(pairs) // 65536)
    return np.concatenate([np.einsum("ij,ij->i", *units[block.T]) for block in blocks])


def _agreements(thumbnails: np.ndarray, sketched: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """A crop can mislead the choice of view, so each pair is also tried as it is."""
    views = best_views(sketched, pairs)
    tries = [(0, np.arange(len(pairs)))] + [(v, np.flatnonzero(views == v)) for v in range(1, 8)]
    jobs = [
        (view, chosen[start : start + _PAIRS_AT_ONCE])
        for view, chosen in tries
        for start in range(0, len(chosen), _PAIRS_AT_ONCE)
    ]

    def compare(view: int, chosen: np.ndarray) -> np.ndarray:
        first, second = thumbnails[pairs[chosen].T]
        return agreements(first, to_view(second, view))

    best = np.zeros(len(pairs))
    for (_, chosen), found in zip(jobs, map_in_threads(compare, jobs), strict=True):
        best[chosen] = np.maximum(best[chosen], found)
    return best
