import cv2
import numpy as np
import pyarrow as pa
import pytest

from skinray.auditing import neighbours
from skinray.auditing.duplicates import duplicate_ids
from skinray.auditing.labels import doubtful_labels
from skinray.imaging.appearance import SIZE, look_at, thumbnail_of
from skinray.imaging.resize import resize_photo
from tests.support.files import lesion


def rows_of_pixels(photos, features=None):
    swatches = (look_at(resize_photo(np.ascontiguousarray(p), *SIZE))[1] for p in photos)
    return pa.table(
        {
            "sha256": [str(n) for n in range(len(photos))],
            "thumbnail": [thumbnail_of(swatch).tobytes() for swatch in swatches],
            "features": [None] * len(photos) if features is None else list(features),
        }
    )


@pytest.mark.parametrize("count", [12, 150])
def test_copies_are_grouped_and_look_alikes_are_not(count):
    photos = [lesion(seed)[0] for seed in range(count)]
    copies = [photos[0][::-1], np.rot90(photos[1]), photos[2][5:-3, 8:-6], photos[3] // 2]
    features = np.random.default_rng(0).normal(size=(count, 32))[[*range(count), *range(4)]]
    ids = duplicate_ids(rows_of_pixels(photos + copies, features))
    assert ids[:4] == ids[count:] and len({*ids[:4]} - {""}) == 4 and not any(ids[4:count])


def test_a_crowd_of_copies_is_one_group_and_flat_pictures_are_none():
    rng, first = np.random.default_rng(0), lesion(0)[0]
    crowd = [first + rng.integers(0, 3, first.shape, np.uint8) for _ in range(20)]
    others = [lesion(seed)[0] for seed in range(1, 100)] + [first * 0, first * 0 + 200]
    ids = duplicate_ids(rows_of_pixels(crowd + others))
    assert ids[0] and ids == [ids[0]] * 20 + [""] * 101


def test_the_index_for_large_runs_finds_what_brute_force_does(monkeypatch):
    rng = np.random.default_rng(0)
    units = neighbours.unit_rows(rng.normal(size=(1500, 32)).repeat(2, 0) + rng.random((3000, 32)))
    exact = neighbours.nearest_others(units, 1)
    monkeypatch.setattr(neighbours, "_EXACT_UP_TO", 0)
    assert (neighbours.nearest_others(units, 1) == exact).all(axis=1).mean() > 0.99


def test_swapped_labels_come_first_and_a_tiny_class_is_not_judged():
    rng, truth = np.random.default_rng(0), np.arange(400) % 3
    features = rng.normal(size=(400, 16)) + 5 * np.eye(3, 16)[truth]
    labels = np.array(["a", "b", "c"])[truth]
    labels[[0, 1, 2, 3]] = "b", "c", "a", "d"
    doubts = doubtful_labels(features, labels, np.arange(400))
    assert {(d.row, d.suggested) for d in doubts[:3]} == {(0, "a"), (1, "b"), (2, "c")}
    assert len(doubts) < 10 and 3 not in [doubt.row for doubt in doubts]


def test_plain_blobs_are_copies_only_if_they_are_equal():
    blobs = [np.full((96, 128, 3), 200, np.uint8) for _ in range(8)]
    for n, blob in enumerate(blobs):
        cv2.ellipse(blob, (60 + n, 48), (20 + 3 * n, 30 - n), 0, 0, 360, (90, 60, 40), -1)
    ids = duplicate_ids(rows_of_pixels([*blobs, resize_photo(blobs[0], 256, 192)]))
    assert ids[0] and ids == [ids[0], *[""] * 7, ids[0]]
