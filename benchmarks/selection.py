"""The default selection against its own start, all features, and ten random sets of its size.

SKINRAY_DATA=... python -m benchmarks.selection RUN   (`extract-features` of HAM10000)
"""

import sys

import numpy as np

from benchmarks.inputs import ham10000_samples
from skinray.classifiers.folds import tested_rows
from skinray.classifiers.presets import fit_calibrated
from skinray.metrics.diagnosis import balanced_accuracy
from skinray.metrics.intervals import bootstrap
from skinray.selection.recipe import INNER_FOLDS
from skinray.selection.selector import SlimeMouldSelector

RANDOM_SETS = 10


def labels_by_set(training, test, rng):
    """Of the cubic SVM as `train classifier` fits it."""
    x, inner = training.features, training.folds(INNER_FOLDS, 0)
    searched, start = (
        SlimeMouldSelector(**options).fit(x, training.labels, training.groups).get_support(True)
        for options in ({}, {"agents": 1, "iterations": 1})
    )
    sets = [searched, start, np.arange(x.shape[1])]
    sets += [rng.choice(x.shape[1], len(searched), replace=False) for _ in range(RANDOM_SETS)]
    fitted = (fit_calibrated("cubic-svm", x, training.labels, own, inner)[0] for own in sets)
    print(f"A fold keeps {len(searched)} features", flush=True)
    return [classifier.probabilities(test.features).argmax(axis=1) for classifier in fitted]


def main(run):
    samples, rng = ham10000_samples(run), np.random.default_rng(0)
    folds = samples.folds(5, 0)
    given = np.hstack([labels_by_set(samples[a], samples[b], rng) for a, b in folds])
    tested = samples[tested_rows(folds)]

    def figures(rows):
        selected, start, everything, *random = (
            balanced_accuracy(tested.labels[rows], labels[rows]) for labels in given
        )
        rivals = {"start": start, "all": everything, "random": np.mean(random)}
        leads = {f"lead over {name}": selected - value for name, value in rivals.items()}
        return {"selected": selected, **rivals, **leads}

    intervals = bootstrap(figures, tested.groups)
    for name, value in figures(slice(None)).items():
        print("{}: {:.3f} ({:.3f} to {:.3f})".format(name, value, *intervals[name]))


if __name__ == "__main__":
    main(sys.argv[1])
