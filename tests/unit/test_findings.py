"""Measurements on shapes with known answers, flags, and the check for unfamiliar photos."""

import cv2
import numpy as np
import pytest

from skinray.classifiers.familiarity import Familiarity
from skinray.imaging.appearance import SIZE, look_at
from skinray.imaging.measurements import COLOURS, measure
from skinray.imaging.resize import resize_mask, resize_photo
from skinray.imaging.synthetic import draw_lesion
from skinray.models.findings import finding_columns

Y, X = np.indices((192, 256)) - np.array([95.5, 127.5])[:, None, None]
BROWN = np.full((64, 64, 3), COLOURS["dark_brown"], np.uint8)
DISC = np.hypot(X, Y) < 60


@pytest.mark.parametrize(
    ("mask", "asymmetry", "irregularity", "diameter", "area"),
    [
        (DISC, 0, 1, 120, np.pi * 60**2),
        (np.hypot((X + Y) / 80, (X - Y) / 40) < 2**0.5, 0, 1.189, 160, np.pi * 80 * 40),
        ((abs(X) < 60) & (abs(Y) < 30), 0, 360**2 / (4 * np.pi * 7200), 134.2, 7200),
        # Folded over its base's parallel through the centroid, a triangle covers two thirds.
        ((abs(X) < (Y + 80) / 4) & (Y < 80), (1 - 2 / 3) / 2, 2.089, 164.9, 6400),
    ],
    ids=["disc", "turned ellipse", "rectangle", "triangle"],
)
def test_shapes_with_known_answers(mask, asymmetry, irregularity, diameter, area):
    found = measure(mask, BROWN, 2560, 1920)
    assert found.asymmetry == pytest.approx(asymmetry, abs=0.02)
    assert found.border_irregularity == pytest.approx(irregularity, rel=0.06)
    assert (found.diameter / 10, found.area / 100) == pytest.approx((diameter, area), rel=0.02)


def test_measurements_are_in_the_photos_frame_not_the_stretched_one():
    found = measure(np.hypot(X / 256, Y / 192) < 0.25, BROWN, 400, 400)
    assert (found.diameter, found.border_irregularity) == pytest.approx((200, 1), rel=0.02)
    assert found[-4:] == pytest.approx((100, 100, 300, 300), abs=1)


def test_a_colour_counts_from_a_twentieth_of_the_lesion():
    swatch = np.full((64, 64, 3), COLOURS["white"], np.uint8)
    swatch[resize_mask(DISC, 64, 64)] = COLOURS["light_brown"]
    swatch[26:36, 26:36], swatch[40:43, 30:33] = COLOURS["black"], COLOURS["red"]
    assert measure(DISC, swatch, 256, 192).colours == ["light_brown", "black"]


@pytest.mark.parametrize("seed", range(20))
def test_any_region_gives_finite_measurements(seed):
    rng, mask = np.random.default_rng(seed), np.zeros((48, 64), np.uint8)
    corners = rng.integers(-5, 60, (1 + seed % 4, 2), np.int32)
    cv2.fillPoly(mask, [np.vstack([corners, [[seed, seed]]])[-1 - seed % 5 :].astype("i4")], 1)
    found = measure(mask.view(bool), BROWN, *rng.integers(1, 5000, 2))
    assert 0 <= found.asymmetry <= 1 <= found.border_irregularity < np.inf
    assert found.diameter > 0 and found.area > 0


@pytest.mark.parametrize(
    ("change", "mask", "flags"),
    [
        (lambda pixels: pixels, DISC, []),
        (lambda pixels: cv2.GaussianBlur(pixels, None, 4), DISC, ["blurred"]),
        (lambda pixels: pixels // 5, DISC, ["badly_exposed"]),
        (lambda pixels: cv2.convertScaleAbs(pixels, alpha=1.8), DISC, ["badly_exposed"]),
        (lambda pixels: pixels, DISC & False, ["no_lesion"]),
        (lambda pixels: pixels, np.hypot(X - 100, Y) < 60, ["cut_by_frame"]),
    ],
)
def test_flags(change, mask, flags):
    appearance, swatch = look_at(resize_photo(change(draw_lesion(0)[0]), *SIZE))
    columns = finding_columns(mask, swatch, appearance, 600, 450)
    assert columns["flags"] == flags and ("area" in columns) == mask.any()


@pytest.mark.parametrize(("rows", "length"), [(2000, 64), (60, 1000)])
def test_familiarity_accepts_new_photos_of_its_own_kind_only(rows, length):
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(10, length))

    def draw(count):
        features = 5 + rng.normal(size=(count, 10)) @ mixing + rng.normal(size=(count, length))
        return features, rng.normal(size=(count, 11))

    fitted = Familiarity.load(Familiarity.fit(*draw(rows), np.arange(rows)).to_bytes())
    features, appearance = draw(500)
    assert np.mean(fitted.strangeness(features, appearance) > 1) < 0.01
    assert (fitted.strangeness(rng.normal(size=features.shape), appearance) > 1).all()
    assert (fitted.strangeness(None, appearance + 4) > 1).all()


@pytest.mark.parametrize(("varied", "accepted"), [(200, True), (20, False)])
def test_a_small_and_varied_data_set_is_not_outvoted_unless_it_is_tiny(varied, accepted):
    rng = np.random.default_rng(0)

    def draw(spreads):
        features, appearance = (
            spreads[:, None] * rng.normal(size=(len(spreads), n)) for n in (64, 11)
        )
        return 20 + features, appearance

    sets = np.arange(4000) < varied
    fitted = Familiarity.fit(*draw(np.where(sets, 2, 1)), np.arange(4000), sets)
    lost = np.mean(fitted.strangeness(*draw(np.full(500, 2))) > 1)
    assert lost < 0.01 if accepted else lost > 0.5
    assert (fitted.strangeness(*draw(np.full(50, 5))) > 1).all()
