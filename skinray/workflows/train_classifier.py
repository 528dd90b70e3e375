"""`train classifier`: selection and classifiers on a run's features, tested across folds."""

import hashlib
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from skinray.classifiers.fitted import Arrays, FittedClassifier
from skinray.classifiers.folds import Fold, grouped_folds
from skinray.distributed.cluster import connected
from skinray.distributed.tuning import run_trials
from skinray.errors import UsageError
from skinray.metrics.diagnosis import balanced_accuracy, summarise
from skinray.metrics.intervals import bootstrap
from skinray.models.folder import (
    CHECKPOINTS,
    CLASSIFIER_FILE,
    SEEN_FILE,
    ClassifierSpec,
    Model,
    check_free,
)
from skinray.models.seen import remember
from skinray.selection.recipe import CLASSIFIER_PREFIX, Recipe, Samples
from skinray.settings import TrainClassifierSettings
from skinray.storage.matching import report
from skinray.storage.schema import feature_matrix
from skinray.storage.store import Store
from skinray.workflows.cohort import Cohort
from skinray.workflows.finished_run import open_run

_FEWEST_LESIONS = 2  # of a class in each training fold, so that one can be held out to calibrate


def run(settings: TrainClassifierSettings) -> dict[str, Any]:
    store = Store.of(settings)
    folder = store.output(settings.model)
    check_free(folder)
    run_folder, parent = open_run(store.at(settings.run))
    if parent.spec.backbone is None:
        raise UsageError(f"{run_folder.root} holds no features. Make a run with `extract-features`")
    rows = run_folder.read(["path", "sha256", "features"])
    rows, classes, samples, is_test, grouped_by = _labelled(settings, rows)
    learning, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    folds = _folds(settings, samples, learning, classes)
    recipe = Recipe(
        settings.selection,
        settings.max_features,
        settings.agents,
        settings.iterations,
        tuple(dict.fromkeys(settings.classifiers)),
        settings.seed,
    )
    trials = [partial(recipe.run_fold, fold=fold, baselines=True) for fold in folds]
    trials.append(partial(recipe.run_fold, fold=(learning, test), baselines=False))

    with folder.locked(), connected():
        checkpoints = folder / CHECKPOINTS / _fingerprint(recipe, samples, folds)
        *outcomes, final = run_trials(trials, samples, checkpoints, settings.workers)
        preset = recipe.presets[final["choice"][0]]
        results = {
            "classifier": preset,
            "features": len(final["selected"]),
            "photos": len(learning),
            "grouped_by": grouped_by,
            "cross_validation": _cross_validation(recipe, samples, classes, folds, outcomes),
        }
        if len(test):
            results["test"] = _judge(samples, test, final[f"selected/{preset}"], classes)
        record = {"credit": settings.credit, "recipe": asdict(recipe), **results}
        _model(parent, preset, classes, final, rows.take(learning), record).save(folder)
        (folder / CHECKPOINTS).delete_folder()
    return {"model": str(folder), **results}


def _labelled(
    settings: TrainClassifierSettings, rows: pa.Table
) -> tuple[pa.Table, list[str], Samples, np.ndarray, list[str]]:
    """The rows that have features and a label; which are for testing only; what groups them."""
    paths = np.array(rows["path"].to_pylist(), object)
    sha256s = rows["sha256"].fill_null("").to_pylist()
    cohort = Cohort(settings, paths.tolist(), sha256s, settings.labels)
    labels, groups = cohort.labels(settings.label_column, settings.class_map), cohort.groups()
    parts = cohort.parts(groups)
    parts = np.full(len(rows), "train") if parts is None else parts
    scored = rows["features"].is_valid().to_numpy()
    report("labelled photos could not be read", paths[(labels != "") & ~scored].tolist())
    usable = (labels != "") & (parts != "") & scored
    classes, numbers = np.unique(labels[usable], return_inverse=True)
    if len(classes) < 2:
        raise UsageError("the usable photos have fewer than two classes. Check the labels")
    rows = rows.filter(usable)
    samples = Samples(
        feature_matrix(rows), numbers, np.unique(groups[usable], return_inverse=True)[1]
    )
    rows = rows.drop_columns("features")
    return rows, classes.tolist(), samples, parts[usable] == "test", cohort.group_columns


def _folds(
    settings: TrainClassifierSettings, samples: Samples, learning: np.ndarray, classes: list[str]
) -> list[Fold]:
    def check(rows: np.ndarray) -> None:
        for label, name in enumerate(classes):
            if len(set(samples.groups[rows][samples.labels[rows] == label])) < _FEWEST_LESIONS:
                raise UsageError(
                    f"the class {name} has too few lesions or patients to train and test on; give "
                    f"at least 4, merge it with --class-map '{name}=other', or drop it: '{name}='"
                )

    check(learning)
    dealt = grouped_folds(
        samples.labels[learning], samples.groups[learning], settings.folds, settings.seed
    )
    for training, _ in dealt:
        check(learning[training])
    return [(learning[training], learning[test]) for training, test in dealt]


def _fingerprint(recipe: Recipe, samples: Samples, folds: list[Fold]) -> str:
    """Finished folds are taken up again only for the same recipe and data."""
    digest = hashlib.sha256(repr((recipe, len(folds))).encode())
    for array in (samples.features, samples.labels, samples.groups, *(test for _, test in folds)):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def _cross_validation(
    recipe: Recipe, samples: Samples, classes: list[str], folds: list[Fold], outcomes: list[Arrays]
) -> dict[str, Any]:
    """Of the whole recipe, in which each fold chose its classifier; and of each fixed choice."""
    tested = np.concatenate([test for _, test in folds])
    comparison: dict[str, dict[str, Any]] = {preset: {} for preset in recipe.presets}
    for key in sorted(key for key in outcomes[0] if "/" in key):
        features, preset = key.split("/")
        predicted = np.concatenate([outcome[key] for outcome in outcomes]).argmax(axis=1)
        comparison[preset][features] = {
            "balanced_accuracy": balanced_accuracy(samples.labels[tested], predicted),
            "accuracy": float(np.mean(samples.labels[tested] == predicted)),
        }
    choices = [recipe.presets[outcome["choice"][0]] for outcome in outcomes]
    chosen = [o[f"selected/{choice}"] for o, choice in zip(outcomes, choices, strict=True)]
    return _judge(samples, tested, np.concatenate(chosen), classes) | {
        "choices": choices,
        "features": [len(outcome["selected"]) for outcome in outcomes],
        "comparison": comparison,
    }


def _judge(
    samples: Samples, rows: np.ndarray, probabilities: np.ndarray, classes: list[str]
) -> dict[str, Any]:
    truth, predicted = samples.labels[rows], probabilities.argmax(axis=1)
    interval = bootstrap(lambda r: balanced_accuracy(truth[r], predicted[r]), samples.groups[rows])
    return summarise(truth, predicted, probabilities, classes) | {
        "intervals": {"balanced_accuracy": interval}
    }


def _model(
    parent: Model, preset: str, classes: list[str], final: Arrays, rows: pa.Table, record: dict
) -> Model:
    """The run's segmenter and backbone, with the new classifier."""
    arrays = {
        key.removeprefix(CLASSIFIER_PREFIX): array
        for key, array in final.items()
        if key.startswith(CLASSIFIER_PREFIX)
    }
    paths, sha256s = rows["path"].to_pylist(), rows["sha256"].to_pylist()
    files = {
        CLASSIFIER_FILE: FittedClassifier(preset, arrays).to_bytes(),
        SEEN_FILE: remember(parent.files[SEEN_FILE], "classifier", paths, sha256s),
    }
    classifier = ClassifierSpec(preset=preset, classes=tuple(classes))
    spec = parent.spec.model_copy(update={"classifier": classifier})
    return Model(spec, parent.files | files, parent.training | {"classifier": record})
