"""A run's rows set beside the truth, to give figures for any choice of them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from skinray.environment import log
from skinray.errors import ImageError, UsageError, some_of
from skinray.imaging.masks import same_shape
from skinray.imaging.resize import resize_mask
from skinray.metrics import diagnosis
from skinray.metrics.class_names import shared_level, usual_name
from skinray.metrics.intervals import bootstrap
from skinray.metrics.masks import boundary_f1, count_pixels, per_image, pooled
from skinray.storage.decode import decode_mask
from skinray.storage.listing import Listing
from skinray.storage.matching import PhotoIndex, pair_masks, report
from skinray.storage.schema import probability_column


class MaskJudge:
    """Masks are compared at the true mask's size. An error row is wrong at every pixel."""

    def __init__(
        self, rows: pa.Table, photos: PhotoIndex, masks: Listing, asked: np.ndarray
    ) -> None:
        self.judged = np.zeros(len(rows), bool)
        self._counts, self._boundaries = np.zeros((len(rows), 4), int), np.zeros(len(rows))
        pairs = {i: mask for i, mask in pair_masks(photos, masks.entries).items() if asked[i]}
        problems = []
        for index, content in zip(pairs, masks.reader.read_ahead(pairs.values()), strict=True):
            try:
                if isinstance(content, ImageError):
                    raise content
                self._compare(index, rows.slice(index, 1).to_pylist()[0], decode_mask(content))
            except ImageError as error:
                problems.append(f"{pairs[index].path} ({error})")
        report("true masks cannot be used", problems)

    def figures(self, chosen: np.ndarray, groups: np.ndarray) -> dict[str, Any]:
        each = per_image(self._counts[chosen])
        return {
            "masks": int(chosen.sum()),
            **{name: float(values.mean()) for name, values in each.items()},
            **pooled(self._counts[chosen]),
            "boundary_f1": float(self._boundaries[chosen].mean()),
            "intervals": {
                "jaccard": bootstrap(lambda r: each["jaccard"][r].mean(), groups[chosen])
            },
        }

    def _compare(self, index: int, row: dict[str, Any], truth: np.ndarray) -> None:
        if row["error"]:
            self._counts[index] = count_pixels(~truth, truth)
        elif same_shape(row["width"], row["height"], truth):
            predicted = resize_mask(decode_mask(row["mask"]), *truth.shape[::-1])
            self._counts[index] = count_pixels(predicted, truth)
            self._boundaries[index] = boundary_f1(predicted, truth)
        else:
            raise ImageError(f"its photo has another shape, {row['width']}x{row['height']}")
        self.judged[index] = True


class DiagnosisJudge:
    """Judges at the level of classes that the model and the truth share."""

    def __init__(self, rows: pa.Table, model_classes: Sequence[str], labels: np.ndarray) -> None:
        self.judged = labels != ""
        counts = Counter(labels[self.judged].tolist())
        ours, theirs = shared_level(model_classes, counts)
        if counts and not (set(ours.values()) & set(theirs.values())) - {"other"}:
            raise UsageError(
                f"the labels ({some_of(sorted(counts))}) share no class with the model "
                f"({', '.join(model_classes)}). Translate them with --class-map old=new,old=new"
            )
        self._classes = list(dict.fromkeys([*ours.values(), *sorted(theirs.values())]))
        self._mapping = {"model": ours, "truth": theirs}
        for side, mapping in self._mapping.items():
            if changes := [f"{old} -> {new}" for old, new in mapping.items() if old != new]:
                log.info("The %s's classes are judged as: %s", side, ", ".join(sorted(changes)))
        report(
            "true classes are unknown to the model, and count as misses (see --class-map)",
            sorted(set(theirs.values()) - set(ours.values())),
        )
        number = {name: self._classes.index(shared) for name, shared in theirs.items()}
        self._truth = np.array([number.get(label, 0) for label in labels])
        own = np.column_stack([rows[probability_column(c)].to_numpy() for c in model_classes])
        merged = np.array([[ours[c] == shared for shared in self._classes] for c in model_classes])
        # The label that the run gave is what is judged, whatever the merged probabilities say.
        given = diagnosis.predictions(own)
        self._predicted = np.where(given == diagnosis.MISS, given, merged.argmax(axis=1)[given])
        # Averaged, so that the merged classes count equally, as the model's own do.
        averaged = own.astype(float) @ (merged / np.maximum(1, merged.sum(axis=0)))
        self._probabilities = averaged / averaged.sum(axis=1, keepdims=True)

    def figures(self, chosen: np.ndarray, groups: np.ndarray) -> dict[str, Any]:
        truth, probabilities = self._truth[chosen], self._probabilities[chosen]
        predicted = self._predicted[chosen]
        summary = diagnosis.summarise(truth, predicted, probabilities, self._classes)
        melanoma = [f for name, f in summary["per_class"].items() if usual_name(name) == "mel"]
        interval = bootstrap(
            lambda r: diagnosis.balanced_accuracy(truth[r], predicted[r]), groups[chosen]
        )
        return {
            "diagnoses": int(chosen.sum()),
            **summary,
            "melanoma_auc": melanoma[0]["auc"] if len(melanoma) == 1 else None,
            "class_mapping": self._mapping,
            "intervals": {"balanced_accuracy": interval},
        }
