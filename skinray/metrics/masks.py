"""Masks against the truth: counts first, then named reductions."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

JACCARD_THRESHOLD = 0.65
BOUNDARY_TOLERANCE = 0.0075  # of the diagonal


class PixelCounts(NamedTuple):
    true_positive: int
    false_positive: int
    false_negative: int
    true_negative: int


def count_pixels(predicted: np.ndarray, truth: np.ndarray) -> PixelCounts:
    """Of two boolean masks of one shape."""
    both, claimed, real = (int(np.count_nonzero(m)) for m in (predicted & truth, predicted, truth))
    return PixelCounts(both, claimed - both, real - both, truth.size - claimed - real + both)


def per_image(counts: np.ndarray) -> dict[str, np.ndarray]:
    """From (images, 4) counts. A ratio with nothing to find, as empty against empty, is 1."""
    tp, fp, fn, tn = counts.T
    jaccard = _ratio(tp, tp + fp + fn)
    return {
        "jaccard": jaccard,
        "dice": _ratio(2 * tp, 2 * tp + fp + fn),
        "thresholded_jaccard": np.where(jaccard < JACCARD_THRESHOLD, 0, jaccard),
        "pixel_accuracy": _ratio(tp + tn, tp + fp + fn + tn),
        "pixel_sensitivity": _ratio(tp, tp + fn),
        "pixel_specificity": _ratio(tn, tn + fp),
    }


def pooled(counts: np.ndarray) -> dict[str, float]:
    """From one confusion matrix of all pixels, with the background as a class."""
    tp, fp, fn, tn = counts.sum(axis=0)
    hits, sizes = np.array([tp, tn]), np.array([tp + fn, tn + fp])
    iou = _ratio(hits, hits + fp + fn)
    return {
        "global_accuracy": float(hits.sum() / sizes.sum()),
        "mean_accuracy": float(_ratio(hits, sizes).mean()),
        "mean_iou": float(iou.mean()),
        "weighted_iou": float(np.average(iou, weights=sizes)),
    }


def boundary_f1(predicted: np.ndarray, truth: np.ndarray) -> float:
    """Of Csurka et al. (2013), averaged over the outlines of the lesion and of the background."""
    tolerance = BOUNDARY_TOLERANCE * float(np.hypot(*truth.shape))
    # Every outline lies within a pixel of the lesions, and the rest of the frame only costs time.
    x, y, width, height = cv2.boundingRect((predicted | truth).view(np.uint8))
    near = np.s_[max(0, y - 1) : y + height + 1, max(0, x - 1) : x + width + 1]
    predicted, truth = predicted[near], truth[near]
    pairs = ((predicted, truth), (~predicted, ~truth))
    return float(np.mean([_outline_f1(_outline(a), _outline(b), tolerance) for a, b in pairs]))


def _outline(mask: np.ndarray) -> np.ndarray:
    """Its pixels' places. The frame's edge is no outline."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    places = np.flatnonzero(mask & (cv2.erode(mask.view(np.uint8), cross) == 0))
    return np.column_stack(np.divmod(places, mask.shape[1]))


def _outline_f1(one: np.ndarray, other: np.ndarray, tolerance: float) -> float:
    if not (len(one) and len(other)):
        return float(len(one) == len(other))
    precision, recall = (
        np.mean(
            KDTree(b, balanced_tree=False).query(a, distance_upper_bound=tolerance + 1)[0]
            <= tolerance
        )
        for a, b in ((one, other), (other, one))
    )
    return float(2 * precision * recall / (precision + recall)) if precision + recall else 0.0


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.ones(len(part)), where=whole > 0)
