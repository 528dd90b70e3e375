"""Boxes against the truth, for photos of one lesion and one box each."""

import numpy as np

LOCATED = 0.8  # the IoU above which the second paper counts a lesion as found
_AP_OVERLAP = 0.5


def average_precision(ious: np.ndarray, scores: np.ndarray) -> float:
    """The area under the envelope of precision against recall. A NaN score is no box."""
    ranked = np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
    hits = ious[ranked] >= _AP_OVERLAP
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1] @ hits / len(ious))
