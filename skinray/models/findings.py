"""What a row says of its lesion and its photo: measurements, and reasons for doubt."""

from typing import Any

import numpy as np

from skinray.imaging.appearance import Appearance, is_badly_exposed, is_blurred, thumbnail_of
from skinray.imaging.measurements import is_cut_by_frame, measure

UNLIKE_TRAINING = "unlike_training"


def finding_columns(
    mask: np.ndarray, swatch: np.ndarray, appearance: Appearance, width: int, height: int
) -> dict[str, Any]:
    found = bool(mask.any())
    doubts = {
        "blurred": is_blurred(appearance),
        "badly_exposed": is_badly_exposed(swatch),
        "no_lesion": not found,
        "cut_by_frame": is_cut_by_frame(mask),
    }
    return {
        **(measure(mask, swatch, width, height)._asdict() if found else {}),
        "flags": [flag for flag, raised in doubts.items() if raised],
        "thumbnail": thumbnail_of(swatch).tobytes(),
    }
