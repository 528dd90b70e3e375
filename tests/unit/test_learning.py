"""Splits, folds, selection and classifiers."""

from collections import Counter

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from skinray.classifiers.calibration import at_prevalence, fit_temperature, sensitive_threshold
from skinray.classifiers.fitted import FittedClassifier
from skinray.classifiers.folds import grouped_folds
from skinray.classifiers.presets import fit
from skinray.classifiers.splits import link_groups, standard_split
from skinray.selection.costs import NeighbourCost
from skinray.selection.recipe import Recipe
from skinray.selection.samples import Samples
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


def svm(**kernel):
    options = {"class_weight": "balanced", "decision_function_shape": "ovo"}
    return SVC(gamma=1 / 60, coef0=1, **kernel, **options)


def tree(splits):
    return DecisionTreeClassifier(
        max_leaf_nodes=splits + 1, class_weight="balanced", random_state=0
    )


@pytest.mark.parametrize(
    ("preset", "reference"),
    {
        "cubic-svm": svm(kernel="poly", degree=3),
        "quadratic-svm": svm(kernel="poly", degree=2),
        "linear-svm": svm(kernel="poly", degree=1),
        "gaussian-svm": svm(kernel="rbf"),
        "fine-knn": KNeighborsClassifier(1),
        "medium-knn": KNeighborsClassifier(10),
        "weighted-knn": KNeighborsClassifier(10, weights=lambda d: 1 / d**2),
        "cosine-knn": KNeighborsClassifier(10, metric="cosine"),
        "cubic-knn": KNeighborsClassifier(10, p=3),
        "complex-tree": tree(100),
        "simple-tree": tree(4),
    }.items(),
)
def test_stored_classifiers_agree_with_scikit_learn(preset, reference):
    x, labels = problem()
    new = problem(seed=1)[0]
    z, new_z = ((rows - x.mean(0)) / x.std(0) for rows in (x, new))
    reference.fit(z if "tree" in preset else z.astype(np.float16).astype(float), labels)
    stored = FittedClassifier.load(preset, fit(preset, x, labels, np.arange(60)).to_bytes())
    if "svm" in preset:
        assert stored.scores(new) == pytest.approx(-reference.decision_function(new_z), abs=5e-3)
    else:
        assert stored.scores(new) == pytest.approx(reference.predict_proba(new_z), abs=1e-5)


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


def recipe_of(presets, classes, selection="guided", most=8):
    return Recipe(selection, most, 4, 5, presets, 0, (True,) + (False,) * (classes - 1), 0.9)


def samples_of(x, labels, groups=None, views=None):
    groups = np.arange(len(x)) if groups is None else groups
    return Samples(x, labels, groups, np.ones(len(x), bool), views)


def accuracy_across_folds(recipe, samples):
    return np.concatenate(
        [
            recipe.run_fold(samples, fold, False)[f"selected/{preset}"].argmax(1)
            == samples.labels[fold[1]]
            for fold in samples.folds(5, 0)
            for preset in recipe.presets
        ]
    ).mean()


def test_nothing_is_learnt_from_the_test_fold():
    x, labels = problem()
    views = np.stack([x + 0.1, x - 0.1], axis=1)
    fold, recipe = (np.arange(180), np.arange(180, 240)), recipe_of(PRESETS, 3)
    honest = recipe.run_fold(samples_of(x, labels, views=views), fold, False)
    assert all(np.mean(honest[f"selected/{p}"].argmax(1) == labels[180:]) > 0.65 for p in PRESETS)
    x[180:], labels[180:], views[180:] = 1000, 0, 1000
    spoilt = recipe.run_fold(samples_of(x, labels, views=views), fold, False)
    assert all(np.array_equal(honest[key], spoilt[key]) for key in honest if "/" not in key)


def test_shuffled_labels_of_twin_photos_score_at_chance():
    rng, twins = np.random.default_rng(0), np.arange(400) // 2
    samples = samples_of(
        rng.normal(size=(200, 300))[twins], rng.integers(2, size=200)[twins], twins
    )
    recipe = recipe_of(("fine-knn", "cubic-svm"), 2, most=20)
    assert accuracy_across_folds(recipe, samples) == pytest.approx(0.5, abs=0.08)


def test_only_splitting_after_augmenting_learns_shuffled_labels():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 30))
    views = x[:, None] + rng.normal(0, 0.1, (200, 7, 30))
    honest = samples_of(x, rng.integers(2, size=200), views=views)
    mixed = honest.augmented(0)[0]
    recipe, leaky = recipe_of(("fine-knn",), 2, "none"), samples_of(mixed.features, mixed.labels)
    assert accuracy_across_folds(recipe, honest) == pytest.approx(0.5, abs=0.1)
    assert accuracy_across_folds(recipe, leaky) > 0.99


def test_photos_that_trained_the_encoder_are_never_tested_on():
    samples = Samples(*problem(), np.arange(240), np.arange(240) >= 100)
    folds = samples.folds(5, 0)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(100, 240))
    assert all(set(range(100)) < set(training) for training, _ in folds)


def test_a_threshold_keeps_its_sensitivity_on_new_melanomas():
    known = np.random.default_rng(0).random((2000, 39))
    assert np.mean([1 - sensitive_threshold(own, 0.9) for own in known]) == pytest.approx(
        0.9, abs=0.005
    )


def test_prevalence_follows_bayes_rule():
    assert at_prevalence(np.array([[0.75, 0.25]]), (0.1, 0.9))[0] == pytest.approx([0.25, 0.75])


def test_temperature_undoes_overconfidence_and_a_prior():
    rng = np.random.default_rng(0)
    truth = (rng.random(20000) < 0.2).astype(int)
    evidence = 2 * rng.normal(2 * truth - 1)  # the log of the likelihood ratio
    factor, offsets = fit_temperature(np.c_[0 * evidence, 1.5 * evidence - 1], truth)
    assert (factor, offsets[1] - offsets[0]) == pytest.approx((2 / 3, 2 / 3), abs=0.08)


@pytest.mark.parametrize("known", [3, 33, 700])
def test_the_papers_cost_finds_the_true_neighbours_at_any_size(known):
    x, labels = problem(known + 300)
    cost = NeighbourCost(x, labels, (np.arange(known), np.arange(known, known + 300)))
    knn = KNeighborsClassifier(min(5, known)).fit(x[:known], labels[:known])
    error = 1 - knn.score(x[known:], labels[known:])
    assert cost(np.arange(60)) == pytest.approx(0.99 * error + 0.01)
