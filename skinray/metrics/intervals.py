"""How far a figure would move on other lesions."""

from collections.abc import Callable

import numpy as np

_RESAMPLES = 500


def bootstrap(figure: Callable[[np.ndarray], float], groups: np.ndarray) -> list[float]:
    """The 95% interval of `figure(rows)`, drawing whole groups, since their photos are alike."""
    names, group_of = np.unique(groups, return_inverse=True)
    rng, rows = np.random.default_rng(0), np.arange(len(groups))
    draws = (rng.integers(len(names), size=len(names)) for _ in range(_RESAMPLES))
    figures = [figure(rows.repeat(np.bincount(d, minlength=len(names))[group_of])) for d in draws]
    return np.percentile(figures, [2.5, 97.5]).tolist()
