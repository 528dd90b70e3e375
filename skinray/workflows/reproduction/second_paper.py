"""Tables 2 to 4 and 8 to 11 of the second paper."""

import time
from collections.abc import Iterator
from typing import get_args

import numpy as np

from skinray.classifiers.folds import grouped_folds
from skinray.classifiers.presets import fit_calibrated
from skinray.metrics.class_names import are_melanoma
from skinray.metrics.diagnosis import Diagnoses
from skinray.models.folder import SEEN_FILE, find_model
from skinray.models.seen import was_seen
from skinray.reporting.tables import Table
from skinray.selection.recipe import INNER_FOLDS
from skinray.settings.training import Preset
from skinray.storage.schema import feature_matrix
from skinray.workflows.finished_run import open_run
from skinray.workflows.reproduction.bench import Bench, Result
from skinray.workflows.reproduction.data_sets import DataSet

_DETECTOR = "fuzzy-yolo"
_PREPROCESSED = {"remove_hair": True, "equalise": True}
_STEPS = {
    "plain": {"remove_hair": False},
    "hair removed": {"remove_hair": True},
    "preprocessed": _PREPROCESSED,
    "masked": {"remove_hair": False, "mask_background": True},
    "preprocessed and masked": _PREPROCESSED | {"mask_background": True},
}
_PAPERS_WAY = "preprocessed and masked"
_MASK_FIGURES = ("pixel_accuracy", "pixel_sensitivity", "pixel_specificity", "jaccard", "dice")
_BOX_FIGURES = ("box_iou", "located", "average_precision")
_CLASS_FIGURES = ("accuracy", "recall", "specificity", "precision", "auc")
_DIAGNOSIS_TABLES = {
    9: ("without segmentation", ("plain", "preprocessed")),
    10: ("with segmentation", ("masked", _PAPERS_WAY)),
    11: ("with and without preprocessing", tuple(_STEPS)),
}


def tables(bench: Bench, found: dict[str, DataSet]) -> Iterator[Table]:
    chosen = (found.get(name) for name in ("HAM10000", "ISIC 2017", "PH2"))
    sets = [data for data in chosen if data and data.masks and data.labels]
    sets = [bench.test_part(data) if data.name == "HAM10000" else data for data in sets]
    detected = {(data, steps): _detect(bench, data, steps) for data in sets for steps in _STEPS}

    def rows(figures: tuple[str, ...], *steps: str) -> list[Result]:
        return [
            {"data set": data.name, "photos": own, **{name: result[name] for name in figures}}
            for (data, own), result in detected.items()
            if own in steps
        ]

    boxes = rows((*_BOX_FIGURES, "recall", "specificity", "auc"), "plain", _PAPERS_WAY)
    yield Table("paper2-table2", "Lesions located, and melanoma against the rest", boxes)
    unmasked = ("plain", "hair removed", "preprocessed")
    yield Table(
        "paper2-table3",
        "Fuzzy masks after phase 1",
        [_first_phase(bench, data, steps) for data in sets for steps in unmasked],
    )
    yield Table("paper2-table4", "Fuzzy masks after phase 2", rows(_MASK_FIGURES, *unmasked))
    training, test = found.get("ISIC 2017 training"), found.get("ISIC 2017")
    if training and training.labels and test in sets and test:
        yolo = [
            {"classifier": f"yolo, {steps}"}
            | {name: detected[test, steps][name] for name in (*_CLASS_FIGURES, "seconds")}
            for steps in (_PAPERS_WAY, "plain")
        ]
        classical = list(_classifiers(bench, training, test))
        yield Table("paper2-table8", "Melanoma against the rest, ISIC 2017", classical + yolo)
    for number, (title, steps) in _DIAGNOSIS_TABLES.items():
        yield Table(f"paper2-table{number}", f"YOLO {title}", rows(_CLASS_FIGURES, *steps))


def _detect(bench: Bench, data: DataSet, steps: str) -> Result:
    run = bench.score(data, f"yolo-{steps.replace(' ', '-')}", model=_DETECTOR, **_STEPS[steps])
    result = bench.evaluate(data, run, masks=True, labels=True)
    return result | result["per_class"]["mel"] | {"seconds": bench.seconds(run)}


def _first_phase(bench: Bench, data: DataSet, steps: str) -> Result:
    name = f"phase-1-{steps.replace(' ', '-')}"
    run = bench.score(data, name, model="fuzzy-phase-1", **_STEPS[steps])
    result = bench.evaluate(data, run, masks=True, labels=False)
    return {"data set": data.name, "photos": steps, **{f: result[f] for f in _MASK_FIGURES}}


def _classifiers(bench: Bench, training: DataSet, test: DataSet) -> Iterator[Result]:
    """On DenseNet-201's features. A time is of the test photos' pass, and then their labels."""
    x, labels, _ = _melanoma_features(bench, training, new_only=False)
    test_x, truth, pass_seconds = _melanoma_features(bench, test, new_only=True)
    inner = grouped_folds(labels, np.arange(len(labels)), INNER_FOLDS, 0)
    for preset in (preset for preset in get_args(Preset) if preset != "logistic"):
        classifier, _ = fit_calibrated(preset, x, labels, np.arange(x.shape[1]), inner)
        started = time.monotonic()
        chances = classifier.probabilities(test_x)
        seconds = pass_seconds + time.monotonic() - started
        judged = Diagnoses(
            ("other", "mel"), truth, chances.argmax(1), chances, np.arange(len(truth))
        )
        figures = {name: judged.per_class()["mel"][name] for name in _CLASS_FIGURES}
        yield {"classifier": preset, **figures, "seconds": seconds}


def _melanoma_features(
    bench: Bench, data: DataSet, new_only: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """`new_only` leaves out what the detector trained on, so that all are judged alike."""
    run = bench.extract(data, "masked-features", segmenter="fuzzy", **_STEPS[_PAPERS_WAY])
    rows = open_run(bench.store.at(run))[0].read(["path", "sha256", "features"]).drop_null()
    paths, sha256s = rows["path"].to_pylist(), rows["sha256"].to_pylist()
    labels = bench.cohort(data, paths).labels(None, {})
    seen = was_seen(find_model(bench.store, _DETECTOR).files[SEEN_FILE], "encoder", paths, sha256s)
    kept = (labels != "") & ~(seen & new_only)
    return feature_matrix(rows)[kept], are_melanoma(labels[kept]).astype(int), bench.seconds(run)
