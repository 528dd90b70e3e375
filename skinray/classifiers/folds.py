"""Stratified folds that keep a group together."""

import numpy as np

Fold = tuple[np.ndarray, np.ndarray]  # training rows, test rows


def tested_rows(folds: list[Fold]) -> np.ndarray:
    return np.concatenate([test for _, test in folds])


def grouped_folds(labels: np.ndarray, groups: np.ndarray, count: int, seed: int) -> list[Fold]:
    """Deal the groups out like cards, a class at a time, rarest class and largest groups first.

    So a class of n groups reaches min(n, count) folds, which scikit-learn's folds do not ensure.
    """
    names, group_of = np.unique(groups, return_inverse=True)
    content = np.zeros((len(names), labels.max() + 1))
    np.add.at(content, (group_of, labels), 1)
    sizes = content.sum(axis=0)
    rarest = np.where(content > 0, sizes, np.inf).argmin(axis=1)
    chance = np.random.default_rng(seed).random(len(names))
    filled, fold_of = np.zeros((count, len(sizes))), np.empty(len(names), int)
    for group in np.lexsort((chance, -content.sum(axis=1), rarest, sizes[rarest])):
        fold_of[group] = np.lexsort((filled.sum(axis=1), filled[:, rarest[group]]))[0]
        filled[fold_of[group]] += content[group]
    tests = (fold_of[group_of] == fold for fold in range(count))
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests if test.any()]
