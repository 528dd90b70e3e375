"""How far a figure would move on other lesions."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

_RESAMPLES = 500


def bootstrap(
    figures: Callable[[np.ndarray], Mapping[str, float | None]], groups: np.ndarray
) -> dict[str, list[float]]:
    """The 95% interval of each of `figures(rows)`, drawing whole groups of alike photos."""
    names, group_of = np.unique(groups, return_inverse=True)
    rng, rows = np.random.default_rng(0), np.arange(len(groups))
    drawn = defaultdict(list)
    for _ in range(_RESAMPLES):
        times = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
        for name, value in figures(rows.repeat(times[group_of])).items():
            if value is not None:
                drawn[name].append(value)
    return {name: np.percentile(values, [2.5, 97.5]).tolist() for name, values in drawn.items()}


def means_with_intervals(each: Mapping[str, np.ndarray], groups: np.ndarray) -> dict[str, Any]:
    """Of figures that every photo has one of."""

    def means(rows: np.ndarray | slice) -> dict[str, float]:
        return {name: float(values[rows].mean()) for name, values in each.items()}

    return {**means(slice(None)), "intervals": bootstrap(means, groups)}
