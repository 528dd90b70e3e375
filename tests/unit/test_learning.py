"""Splits, folds, selection and classifiers."""

from collections import Counter

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from skinray.classifiers.fitted import FittedClassifier
from skinray.classifiers.folds import grouped_folds
from skinray.classifiers.presets import fit
from skinray.classifiers.splits import link_groups, standard_split
from skinray.selection.costs import NeighbourCost
from skinray.selection.recipe import Recipe, Samples
from skinray.selection.selector import SlimeMouldSelector

PRESETS = ("cubic-svm", "weighted-knn", "fine-knn", "logistic")


def problem(rows=240, columns=60, seed=0):
    """Only the first four features tell the class."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, rows, p=[0.6, 0.25, 0.15])
    x = rng.normal(size=(rows, columns)).astype(np.float32)
    x[:, :4] += np.array([[0, 0, 0, 0], [2, 2, 0, 0], [0, 0, 2, 2]])[labels]
    return x, labels


def test_groups_link_through_any_id_and_never_through_a_blank():
    groups = link_groups(["p", "p", "", "", ""], ["a", "b", "b", "", ""])
    assert len(set(groups[:3])) == 1 and len(set(groups)) == 3


def test_the_standard_split_is_fixed_for_each_lesion():
    lesions = link_groups([f"HAM_{n:07d}" for n in range(7470)])
    parts = standard_split(lesions)
    assert Counter(parts) == {
        "train": 5234,
        "test": 1546,
        "val": 690,
    }  # the shipped models depend on it
    assert standard_split([name.lower() for name in lesions[::-7]]) == parts[::-7]


@pytest.mark.parametrize("seed", range(10))
def test_folds_keep_groups_together_and_spread_every_class(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(100, size=300)
    labels = np.digitize(groups, [7, 30])
    folds = grouped_folds(labels, groups, 5, seed)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(300))
    for training, test in folds:
        assert not set(groups[training]) & set(groups[test])
        assert set(labels[test]) == {0, 1, 2} and 50 < len(test) < 70


def test_stored_classifiers_agree_with_scikit_learn():
    x, labels = problem()
    new = problem(seed=1)[0]
    z, new_z = ((rows - x.mean(0)) / x.std(0) for rows in (x, new))
    z = z.astype(np.float16).astype(float)  # as points are stored

    def scores(preset):
        content = fit(preset, x, labels, np.arange(60)).to_bytes()
        return FittedClassifier.load(preset, content).scores(new)

    svm = SVC(
        kernel="poly", gamma=1 / 60, coef0=1, class_weight="balanced", decision_function_shape="ovo"
    )
    assert scores("cubic-svm") == pytest.approx(
        -svm.fit(z, labels).decision_function(new_z), abs=5e-3
    )
    for preset, k in (("weighted-knn", 10), ("fine-knn", 1)):
        knn = KNeighborsClassifier(k, weights=lambda d: 1 / d**2).fit(z, labels)
        assert scores(preset) == pytest.approx(knn.predict_proba(new_z), abs=1e-5)


def test_the_papers_cost():
    x, labels = problem()
    (known, held), kept = (np.arange(190), np.arange(190, 240)), np.arange(6)
    knn = KNeighborsClassifier(5).fit(x[known, :6], labels[known])
    cost = NeighbourCost(x, labels, (known, held))
    assert cost(kept) == pytest.approx(0.99 * (1 - knn.score(x[held, :6], labels[held])) + 0.001)
    assert cost(kept[:0]) == 1


@pytest.mark.parametrize("variant", ["paper", "guided"])
def test_the_search_finds_the_telling_features(variant):
    x, labels = problem()
    first, again = (SlimeMouldSelector(variant, max_features=6).fit(x, labels) for _ in "ab")
    assert first.support_[:2].any() and first.support_[2:4].any() and first.support_.sum() <= 6
    assert np.array_equal(first.support_, again.support_)
    assert first.history_ == sorted(first.history_, reverse=True)


@pytest.mark.parametrize("variant", ["paper", "guided"])
def test_the_selector_is_an_ordinary_estimator(variant):
    results = check_estimator(SlimeMouldSelector(variant, agents=3, iterations=3), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


def test_nothing_is_learnt_from_the_test_fold():
    x, labels = problem()
    fold, recipe = (np.arange(180), np.arange(180, 240)), Recipe("guided", 8, 4, 5, PRESETS, 0)
    honest = recipe.run_fold(Samples(x, labels, np.arange(240)), fold, False)
    assert all(np.mean(honest[f"selected/{p}"].argmax(1) == labels[180:]) > 0.65 for p in PRESETS)
    x[180:], labels[180:] = 1000, 0
    spoilt = recipe.run_fold(Samples(x, labels, np.arange(240)), fold, False)
    assert all(np.array_equal(honest[key], spoilt[key]) for key in honest if "/" not in key)


def test_random_labels_of_twin_photos_score_at_chance():
    rng = np.random.default_rng(0)
    twins = np.arange(400) // 2
    samples = Samples(rng.normal(size=(200, 300))[twins], rng.integers(2, size=200)[twins], twins)
    recipe, right = Recipe("guided", 20, 4, 5, ("fine-knn", "cubic-svm"), 0), []
    for fold in grouped_folds(samples.labels, twins, 5, 0):
        outcome = recipe.run_fold(samples, fold, False)
        right += [
            outcome[f"selected/{p}"].argmax(1) == samples.labels[fold[1]] for p in recipe.presets
        ]
    assert np.concatenate(right).mean() == pytest.approx(0.5, abs=0.08)
