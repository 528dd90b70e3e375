"""How far a photo lies from those that a model was trained on. Only numpy is needed here."""

from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from skinray.classifiers.fitted import Arrays
from skinray.classifiers.folds import grouped_folds

MOST_PHOTOS = 4000  # more would not change the fit
_MOST_AXES = 256
_RIDGE = 0.001  # of the mean variance
_USUAL_SHARE, _ROOM = 0.95, 1.3  # the limit lies this far past the distance that so many keep
_APPEARANCE_POWER = 0.5
_SMALLEST_SET = 200  # in fewer photos, a few odd ones would set the limit


@dataclass(frozen=True)
class Familiarity:
    """Two Mahalanobis distances: of the direction of the features, and of the photo's appearance.

    A network maps some plain pictures among skin photos, and the appearance tells those apart.
    """

    arrays: Arrays

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        appearance: np.ndarray,
        groups: np.ndarray,
        sets: np.ndarray | None = None,
    ) -> "Familiarity":
        """The limits come from photos of lesions that the fit had not seen.

        They leave room for the most varied of the data `sets`, which a larger one would outvote.
        """
        rows = np.random.default_rng(0).permutation(len(features))[:MOST_PHOTOS]
        spaces = {"features": _directions(features[rows]), "appearance": appearance[rows]}
        folds = grouped_folds(np.zeros(len(rows), int), groups[rows], 5, 0)
        held_out = {
            name: np.concatenate([_distances(_cloud(name, x[a]), x[b]) for a, b in folds])
            for name, x in spaces.items()
        }
        of_both = held_out["features"] * held_out["appearance"] ** _APPEARANCE_POWER
        order = rows[np.concatenate([held for _, held in folds])]
        of_set = np.zeros(len(rows)) if sets is None else sets[order]
        usual = _usual(np.column_stack([of_both, held_out["appearance"]]), of_set)
        arrays = {
            f"{name}.{key}": array.astype(np.float32)
            for name, x in spaces.items()
            for key, array in _cloud(name, x).items()
        }
        return cls(arrays | {"limits": usual * [_ROOM, _ROOM**2] + 1e-6})

    @classmethod
    def load(cls, content: bytes) -> "Familiarity":
        return cls(safetensors.numpy.load(content))

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in self.arrays.items()})

    def strangeness(self, features: np.ndarray | None, appearance: np.ndarray) -> np.ndarray:
        """For each photo, where 1 is the limit. Without features, by the appearance alone."""
        of_appearance = _distances(self._part("appearance"), appearance)
        if features is None:
            return of_appearance / self.arrays["limits"][1]
        of_features = _distances(self._part("features"), _directions(features))
        return of_features * of_appearance**_APPEARANCE_POWER / self.arrays["limits"][0]

    def _part(self, name: str) -> Arrays:
        return {k.partition(".")[2]: v for k, v in self.arrays.items() if k.startswith(f"{name}.")}


def _usual(distances: np.ndarray, sets: np.ndarray) -> np.ndarray:
    each = (distances[sets == name] for name in np.unique(sets))
    large = [own for own in each if len(own) >= _SMALLEST_SET]
    return np.max([np.quantile(own, _USUAL_SHARE, axis=0) for own in (distances, *large)], axis=0)


def _directions(features: np.ndarray) -> np.ndarray:
    features = features.astype(np.float64)
    return features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-12)


def _cloud(space: str, x: np.ndarray) -> Arrays:
    """A Gaussian with its own variance along the main axes, and one for all other directions."""
    mean, (rows, length) = x.mean(axis=0), x.shape
    scale = x.std(axis=0) + 1e-3 if space == "appearance" else np.ones(length)  # units differ
    centred = (x - mean) / scale
    variances, axes = np.linalg.eigh(centred.T @ centred / rows)
    kept = max(1, min(_MOST_AXES, length - 1, rows // 4))
    spreads = np.append(variances[-kept:], variances[:-kept].sum() / max(1, length - kept))
    spreads = spreads.clip(0) + _RIDGE * variances.mean() + 1e-12
    return {"mean": mean, "scale": scale, "axes": axes[:, -kept:], "variances": spreads}


def _distances(cloud: Arrays, x: np.ndarray) -> np.ndarray:
    centred = (x.astype(np.float64) - cloud["mean"]) / cloud["scale"]
    along = np.square(centred @ cloud["axes"])
    across = (np.square(centred).sum(axis=1) - along.sum(axis=1)).clip(0)
    return np.sqrt(np.column_stack([along, across]) @ (1 / cloud["variances"]))
