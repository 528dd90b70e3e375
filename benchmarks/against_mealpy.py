"""The first paper's search against mealpy's OriginalSMA with scikit-learn's KNN, on one core.

SKINRAY_DATA=... python -m benchmarks.against_mealpy RUN   (`extract-features` of HAM10000)

mealpy pins an old numpy, which it does not need: pip install --no-deps mealpy opfunu
"""

import sys
import time

import numpy as np
from mealpy import SMA, FloatVar
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from benchmarks.inputs import ham10000_samples
from skinray.classifiers.folds import grouped_folds
from skinray.selection.selector import SlimeMouldSelector


def ours(samples, seed):
    selector = SlimeMouldSelector("paper", random_state=seed)
    return selector.fit(samples.features, samples.labels, samples.groups).history_[-1]


def theirs(samples, seed):
    known, held = (samples[r] for r in grouped_folds(samples.labels, samples.groups, 5, seed)[0])

    def cost(position):
        kept = position > 0.5
        if not kept.any():
            return 1.0
        knn = KNeighborsClassifier(5, algorithm="brute").fit(known.features[:, kept], known.labels)
        return 0.99 * (1 - knn.score(held.features[:, kept], held.labels)) + 0.01 * kept.mean()

    total = samples.features.shape[1]
    problem = {"obj_func": cost, "bounds": FloatVar([0] * total, [1] * total), "log_to": None}
    search = SMA.OriginalSMA(epoch=100, pop_size=10, p_t=0.03)
    return search.solve(problem | {"minmax": "min"}, seed=seed).target.fitness


def main(run):
    everything = ham10000_samples(run)
    for count in (200, 8000):
        samples = everything[np.random.default_rng(0).permutation(len(everything.labels))[:count]]
        seconds = {}
        for search in (ours, theirs):
            started = time.process_time()
            cost = np.mean([search(samples, seed) for seed in range(3)])
            seconds[search] = (time.process_time() - started) / 3
            print(f"{count} rows, {search.__name__}: {seconds[search]:.2f} s, cost {cost:.4f}")
        print(f"Ratio: {seconds[theirs] / seconds[ours]:.1f}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1])
