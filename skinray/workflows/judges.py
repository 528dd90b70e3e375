"""A run's rows set beside the truth, to give figures for any choice of them."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from skinray.classifiers.calibration import at_prevalence
from skinray.environment import log
from skinray.errors import ImageError, UsageError, some_of
from skinray.imaging.boxes import box_iou, box_of
from skinray.imaging.masks import same_shape
from skinray.imaging.resize import resize_mask
from skinray.metrics.class_names import are_melanoma, shared_level
from skinray.metrics.detection import LOCATED, average_precision
from skinray.metrics.diagnosis import MISS, Diagnoses, predictions
from skinray.metrics.intervals import bootstrap, means_with_intervals
from skinray.metrics.masks import JACCARD_THRESHOLD, boundary_f1, count_pixels, per_image, pooled
from skinray.models.spec import ClassifierSpec
from skinray.storage.decode import decode_mask
from skinray.storage.listing import Listing
from skinray.storage.matching import PhotoIndex, pair_masks, report
from skinray.storage.schema import BOX_EDGES, PASSES_THRESHOLD, number_matrix, probability_column
from skinray.threads import map_in_threads


class MaskJudge:
    """Masks are compared at the true mask's size. An error row is wrong at every pixel."""

    trained_parts = ("segmenter",)

    def __init__(
        self, rows: pa.Table, photos: PhotoIndex, masks: Listing, asked: np.ndarray
    ) -> None:
        self.judged, self.true_boxes = np.zeros(len(rows), bool), np.zeros((len(rows), 4))
        self._counts, self._boundaries = np.zeros((len(rows), 4), int), np.zeros(len(rows))
        pairs = {i: mask for i, mask in pair_masks(photos, masks.entries).items() if asked[i]}

        def compare(index: int, content: bytes | ImageError) -> str | None:
            try:
                if isinstance(content, ImageError):
                    raise content
                self._compare(index, needed.slice(index, 1).to_pylist()[0], decode_mask(content))
            except ImageError as error:
                return f"{pairs[index].path} ({error})"
            return None

        needed = rows.select(["error", "width", "height", "mask"])
        files = zip(pairs, masks.reader.read_ahead(pairs.values()), strict=True)
        report("true masks cannot be used", list(filter(None, map_in_threads(compare, files))))

    def figures(self, chosen: np.ndarray, groups: np.ndarray) -> dict[str, Any]:
        each = per_image(self._counts[chosen]) | {"boundary_f1": self._boundaries[chosen]}
        means = means_with_intervals(each, groups[chosen])
        return {"masks": int(chosen.sum()), **means, **pooled(self._counts[chosen])}

    def mistakes(self, chosen: np.ndarray) -> dict[int, str]:
        """What is wrong with each row, worst first."""
        rows = np.flatnonzero(chosen)
        jaccards = per_image(self._counts[rows])["jaccard"]
        worst = (i for i in np.argsort(jaccards, kind="stable") if jaccards[i] < JACCARD_THRESHOLD)
        return {int(rows[i]): f"Jaccard {jaccards[i]:.2f}" for i in worst}

    def _compare(self, index: int, row: dict[str, Any], truth: np.ndarray) -> None:
        if row["error"]:
            self._counts[index] = count_pixels(~truth, truth)
        elif same_shape(row["width"], row["height"], truth):
            predicted = resize_mask(decode_mask(row["mask"]), *truth.shape[::-1])
            self._counts[index] = count_pixels(predicted, truth)
            self._boundaries[index] = boundary_f1(predicted, truth)
        else:
            raise ImageError(f"its photo has another shape, {row['width']}x{row['height']}")
        self.judged[index], self.true_boxes[index] = True, box_of(truth)


class BoxJudge:
    """The true box is that of the true mask. A photo with no box has an IoU of 0."""

    trained_parts = ("encoder",)

    def __init__(self, rows: pa.Table, masks: MaskJudge) -> None:
        self.judged = masks.judged & masks.true_boxes.any(axis=1)
        boxes = number_matrix(rows, BOX_EDGES) / number_matrix(rows, ("width", "height") * 2)
        self._ious = box_iou(np.nan_to_num(boxes), masks.true_boxes)
        self._scores = number_matrix(rows, ["box_score"])[:, 0]

    def figures(self, chosen: np.ndarray, groups: np.ndarray) -> dict[str, Any]:
        def of(rows: np.ndarray) -> dict[str, float | None]:
            ious = self._ious[rows]
            return {
                "box_iou": float(ious.mean()),
                "located": float(np.mean(ious > LOCATED)),
                "average_precision": average_precision(ious, self._scores[rows]),
            }

        rows = np.flatnonzero(chosen)
        intervals = bootstrap(lambda drawn: of(rows[drawn]), groups[rows])
        return {"boxes": len(rows), **of(rows), "intervals": intervals}


class DiagnosisJudge:
    """Judges at the level of classes that the model and the truth share."""

    trained_parts = ("encoder", "classifier")

    def __init__(self, rows: pa.Table, spec: ClassifierSpec, labels: np.ndarray) -> None:
        model_classes = spec.classes
        self.labels, self.judged = labels, labels != ""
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
        own = number_matrix(rows, list(map(probability_column, model_classes)))
        merged = np.array([[ours[c] == shared for shared in self._classes] for c in model_classes])
        # The label that the run gave is what is judged, whatever the merged probabilities say.
        given = predictions(own)
        self._predicted = np.where(given == MISS, given, merged.argmax(axis=1)[given])
        even = at_prevalence(own, spec.prevalence and [1 / share for share in spec.prevalence])
        # Averaged, so that the merged classes count equally, as the model's own do.
        averaged = even @ (merged / np.maximum(1, merged.sum(axis=0)))
        self._probabilities = averaged / averaged.sum(axis=1, keepdims=True)
        self._labelled = rows["label"].is_valid().to_numpy()
        self._passed = None
        if spec.threshold:  # from the probabilities, which a photo with no label still has
            risks = even @ are_melanoma(model_classes)
            stored = rows[PASSES_THRESHOLD].fill_null(False).to_numpy()
            self._passed = np.where(self._labelled, stored, risks >= spec.threshold.probability)

    def diagnoses(self, groups: np.ndarray) -> Diagnoses:
        return Diagnoses(
            self._classes, self._truth, self._predicted, self._probabilities, groups, self._passed
        )

    def figures(self, chosen: np.ndarray, groups: np.ndarray) -> dict[str, Any]:
        about = {"coverage": float(self._labelled[chosen].mean()), "class_mapping": self._mapping}
        return self.diagnoses(groups)[chosen].figures() | about

    def mistakes(self, chosen: np.ndarray) -> dict[int, str]:
        """What is wrong with each row: missed melanomas first, and the surest of them first."""
        rows = np.flatnonzero(chosen & (self._predicted != self._truth) & (self._predicted != MISS))
        truth, names = self._truth[rows], self._classes
        worst = rows[np.lexsort((self._probabilities[rows, truth], ~are_melanoma(names)[truth]))]
        return {
            int(row): f"{names[self._truth[row]]}, taken for {names[self._predicted[row]]}"
            for row in worst
        }
