"""Hair removal, fuzzy masks, boxes and views."""

import cv2
import numpy as np
import pytest

from skinray.imaging.boxes import box_iou, box_of, cluster_anchors, suppress
from skinray.imaging.focus import crop_round, mask_background
from skinray.imaging.fuzzy import LFunction, fuzzy_mask
from skinray.imaging.hair import remove_hair
from skinray.imaging.preprocess import equalise, preprocess
from skinray.imaging.synthetic import KINDS, draw_hairs, draw_lesion
from skinray.imaging.views import from_view, to_view

ROWS, COLUMNS = np.mgrid[:192, :256]
RADIUS = np.hypot(ROWS - 96, COLUMNS - 128)


def jaccard(a, b):
    return (a & b).sum() / (a | b).sum()


def skin(seed=0):
    return np.random.default_rng(seed).normal((220, 175, 160), 4, (192, 256, 3)).astype(np.uint8)


@pytest.mark.parametrize("width", [400, 600, 1200])
@pytest.mark.parametrize("seed", range(3))
def test_hair_goes_and_a_clean_photo_stays(seed, width):
    clean = draw_lesion(seed, KINDS[seed], width, width * 3 // 4)[0]
    hairy = draw_hairs(clean, seed)
    before, after = (np.square(p - clean.astype(float)).sum() for p in (hairy, remove_hair(hairy)))
    assert after < 0.2 * before
    assert (remove_hair(clean) != clean).any(axis=2).mean() < 0.02


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 2), (5, 5), (3000, 9)])
def test_any_size_of_photo_can_be_preprocessed(shape):
    pixels = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    assert preprocess(pixels, 2000, hair=True, histogram=True).shape == pixels.shape


def test_equalising_spreads_the_lightness_and_keeps_the_colour():
    pixels = draw_lesion(0)[0]
    before, after = (
        cv2.cvtColor(p, cv2.COLOR_RGB2YCrCb).astype(int) for p in (pixels, equalise(pixels))
    )
    darker = np.cumsum(np.bincount(before[..., 0].ravel())) / before[..., 0].size
    assert np.median(np.abs(after[..., 0] - 255 * darker[before[..., 0]])) <= 1
    assert np.median(np.abs(after - before)[..., 1:]) <= 1


def test_the_l_function():
    number = LFunction(10, 30)
    assert number.membership(np.array([0, 10, 15, 30, 99])).tolist() == [1, 1, 0.75, 0, 0]
    assert number.membership(np.array(number.defuzzified)) == 0.5


@pytest.mark.parametrize("seed", range(9))
def test_fuzzy_masks_pass_over_dark_corners_and_rulers(seed):
    pixels, truth = draw_lesion(seed, KINDS[seed % 3], 256, 192)
    assert jaccard(fuzzy_mask(pixels), truth) > 0.75
    pixels[RADIUS > 120] = 8
    pixels[172:184, 60:200:6] = pixels[184:186, 60:200] = 20
    assert jaccard(fuzzy_mask(pixels), truth) > 0.75


def test_a_lesion_that_fills_the_frame():
    truth = RADIUS < 130
    assert jaccard(fuzzy_mask(np.where(truth[..., None], skin() // 2, skin())), truth) > 0.9


@pytest.mark.parametrize("phase", [1, 2])
def test_plain_skin_has_no_lesion(phase):
    cornered = skin() * (RADIUS < 125)[..., None]
    shaded = (skin() * (1 - 0.25 * (RADIUS / 160) ** 2)[..., None]).astype(np.uint8)
    for pixels in (skin(), cornered, shaded, 0 * skin(), 0 * skin() + 255):
        assert not fuzzy_mask(pixels, phase).any()


def test_boxes_worked_out_by_hand():
    mask = np.zeros((10, 20), bool)
    mask[2:7, 5:15] = True
    assert box_of(mask).tolist() == [0.25, 0.2, 0.75, 0.7]
    assert box_iou(np.array([0, 0, 2, 2]), np.array([1, 1, 3, 3])) == 1 / 7
    pixels = np.ones((100, 200, 3), np.uint8)
    assert crop_round(pixels, mask).shape == pytest.approx((60, 120, 3), abs=1)
    assert mask_background(pixels, mask).mean() == pytest.approx(0.25, abs=0.02)


def test_suppression_keeps_one_box_a_lesion():
    rows = [
        [0.1, 0.1, 0.4, 0.4, 2],
        [0.6, 0.6, 0.9, 0.9, 0],
        [0.12, 0.1, 0.42, 0.4, 2],
        [0, 0, 1, 1, -9],
    ]
    expected = [[0.11, 0.1, 0.41, 0.4, 0.881], [0.6, 0.6, 0.9, 0.9, 0.5]]
    assert suppress(np.array(rows)) == pytest.approx(np.array(expected), abs=1e-3)
    assert len(suppress(np.array(rows[3:]))) == 0


def test_anchors_find_the_shapes_of_the_boxes():
    shapes = np.array([[0.1, 0.1], [0.2, 0.5], [0.8, 0.6]])
    sizes = shapes.repeat(30, axis=0) * np.random.default_rng(0).uniform(0.95, 1.05, (90, 2))
    assert cluster_anchors(np.c_[0 * sizes, sizes], 3) == pytest.approx(shapes, rel=0.03)


def test_the_eight_views_differ_and_can_be_undone():
    batch = np.arange(18).reshape(2, 3, 3)
    assert len({to_view(batch, view).tobytes() for view in range(8)}) == 8
    assert all(np.array_equal(from_view(to_view(batch, v), v), batch) for v in range(8))
