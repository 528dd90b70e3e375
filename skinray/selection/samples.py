"""Labelled features, and their augmentation."""

from dataclasses import dataclass, replace

import numpy as np

from skinray.classifiers.folds import Fold, grouped_folds


@dataclass(frozen=True)
class Samples:
    features: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    testable: np.ndarray  # False where the photo trained the encoder, and so looks too easy
    views: np.ndarray | None = None  # (rows, further views, features)

    def __getitem__(self, rows: np.ndarray) -> "Samples":
        arrays = (self.features, self.labels, self.groups, self.testable, self.views)
        return Samples(*(array if array is None else array[rows] for array in arrays))  # type: ignore[arg-type]

    def folds(self, count: int, seed: int) -> list[Fold]:
        """Rows that cannot be tested train in every fold."""
        dealt, everything = np.flatnonzero(self.testable), np.arange(len(self.labels))
        folds = grouped_folds(self.labels[dealt], self.groups[dealt], count, seed)
        return [(np.setdiff1d(everything, dealt[test]), dealt[test]) for _, test in folds]

    def fewest_lesions(self, classes: int) -> tuple[int, int]:
        """How many testable groups the class with the fewest has, and which class that is."""
        pairs = np.unique(np.column_stack([self.labels, self.groups])[self.testable], axis=0)
        counts = np.bincount(pairs[:, 0], minlength=classes)
        return int(counts.min()), int(counts.argmin())

    def augmented(self, seed: int) -> tuple["Samples", np.ndarray]:
        """With the views as rows of their own, and the row that each row came from.

        The commonest class gets only as many as bring it level with the next.
        """
        rows = np.arange(len(self.labels))
        if self.views is None:
            return self, rows
        sizes, further = np.bincount(self.labels), self.views.shape[1]
        room = (further + 1) * np.sort(sizes)[-2] - sizes.max()
        commonest = np.repeat(self.labels == sizes.argmax(), further)
        drawn = np.random.default_rng(seed).permutation(np.flatnonzero(commonest))[: max(0, room)]
        photo, view = np.divmod(np.union1d(drawn, np.flatnonzero(~commonest)), further)
        origins = np.concatenate([rows, photo])
        features = np.concatenate([self.features, self.views[photo, view]])
        return replace(replace(self, views=None)[origins], features=features), origins
