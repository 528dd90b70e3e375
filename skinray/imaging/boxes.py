"""Boxes are (..., 4) arrays of x0, y0, x1, y1: edges, as shares of the frame."""

import cv2
import numpy as np

_OVERLAP = 0.45  # boxes that share more than this show one lesion
_LEAST_SCORE = 0.1


def box_of(mask: np.ndarray) -> np.ndarray:
    """All zero for an empty mask."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return np.array([x, y, x + width, y + height]) / (mask.shape[::-1] * 2)


def box_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    overlap = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    both = overlap.clip(0).prod(-1)
    areas = sum((box[..., 2:] - box[..., :2]).prod(-1) for box in (a, b))
    return both / np.maximum(areas - both, 1e-12)


def suppress(candidates: np.ndarray) -> np.ndarray:
    """Non-maximum suppression. Rows begin with a box and its objectness logit.

    The survivors come best first, with a score in place of the logit. Each takes the mean of the
    boxes and class logits that it suppresses, weighted by their scores, which steadies its edges.
    """
    left = candidates[candidates[:, 4] > np.log(_LEAST_SCORE / (1 - _LEAST_SCORE))].astype(float)
    left[:, :4], left[:, 4] = left[:, :4].clip(0, 1), 1 / (1 + np.exp(-left[:, 4]))
    kept = []
    while len(left):
        best = left[:, 4].argmax()
        same = box_iou(left[best, :4], left[:, :4]) > _OVERLAP
        same[best] = True
        merged = np.average(left[same], axis=0, weights=left[same, 4] ** 2)
        merged[4] = left[best, 4]
        kept.append(merged)
        left = left[~same]
    return np.array(kept).reshape(-1, candidates.shape[1])


def cluster_anchors(boxes: np.ndarray, count: int) -> np.ndarray:
    """(count, 2) widths and heights, smallest first: k-medians with 1 - IoU as the distance."""
    shapes = np.pad(boxes[:, 2:] - boxes[:, :2], ((0, 0), (2, 0)))
    by_area = shapes[np.argsort(shapes[:, 2] * shapes[:, 3], kind="stable")]
    anchors = by_area[((np.arange(count) + 0.5) / count * len(shapes)).astype(int)]
    for _ in range(30):
        nearest = box_iou(shapes[:, None], anchors).argmax(axis=1)
        for index in np.unique(nearest):
            anchors[index] = np.median(shapes[nearest == index], axis=0)
    return anchors[np.argsort(anchors[:, 2] * anchors[:, 3], kind="stable"), 2:]
