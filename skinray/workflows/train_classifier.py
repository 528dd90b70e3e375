"""`train classifier`: selection and classifiers on a run's features, tested across folds."""

import hashlib
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from skinray.classifiers.familiarity import Familiarity
from skinray.classifiers.fitted import FittedClassifier
from skinray.classifiers.folds import Fold
from skinray.distributed.cluster import connected
from skinray.distributed.tuning import run_trials
from skinray.errors import UsageError
from skinray.metrics.class_names import are_melanoma
from skinray.models.folder import CHECKPOINTS, SEEN_FILE, check_free
from skinray.models.seen import NOTHING_SEEN, carry_over, remember
from skinray.reporting.training import TrainingReport
from skinray.selection.recipe import CLASSIFIER_PREFIX, FEWEST_LESIONS, Recipe
from skinray.selection.samples import Samples
from skinray.settings.training import TrainClassifierSettings
from skinray.storage.store import Store
from skinray.workflows.finished_run import open_run
from skinray.workflows.fold_results import FoldResults
from skinray.workflows.labelled_features import LabelledFeatures, read_labelled
from skinray.workflows.new_diagnosis import NewDiagnosis


def run(settings: TrainClassifierSettings) -> dict[str, Any]:
    store = Store.of(settings)
    folder = store.output(settings.model)
    check_free(folder)
    run_folder, parent = open_run(store.at(settings.run))
    data, leaky = read_labelled(settings, run_folder, parent), settings.protocol == "paper"
    data = data.leaky(settings.seed) if leaky else data
    diagnosis, recipe = NewDiagnosis.of(settings, data.classes), _recipe(settings, data.classes)
    learning, test = np.flatnonzero(~data.is_test), np.flatnonzero(data.is_test)
    folds = _folds(settings, data, learning)
    trials = [partial(recipe.run_fold, fold=fold, baselines=True) for fold in folds]
    trials.append(partial(recipe.run_fold, fold=(learning, test), baselines=False))

    with folder.locked():
        checkpoints = folder / CHECKPOINTS / _fingerprint(recipe, data.samples, folds)
        with connected():
            *outcomes, final = run_trials(trials, data.samples, checkpoints, settings.workers)
        results_of = partial(FoldResults, data, diagnosis, recipe.presets)
        crossed, report = results_of(folds, outcomes), TrainingReport(leaky)
        details, preset = crossed.details(), recipe.presets[final["choice"][0]]
        crossed.write(report, details["comparison"])
        results = {
            "classifier": preset,
            "features": len(final["selected"]),
            "photos": len(set(data.paths[learning])),
            "grouped_by": data.grouped_by,
            "leaky": leaky,
            "cross_validation": crossed.figures() | details,
        }
        if len(test):
            results["test"] = results_of([(learning, test)], [final]).figures()

        arrays = {
            key.removeprefix(CLASSIFIER_PREFIX): array
            for key, array in final.items()
            if key.startswith(CLASSIFIER_PREFIX)
        }
        diagnosis.added_to(
            parent,
            FittedClassifier(preset, arrays),
            Familiarity.fit(
                data.samples.features[learning], data.appearance[learning], data.lesions[learning]
            ),
            float(final["threshold"][0]) if "threshold" in final else None,
            _seen(parent.files[SEEN_FILE], data, learning),
            {"credit": settings.credit, "recipe": asdict(recipe), **results},
        ).save(folder, report.files)
        (folder / CHECKPOINTS).delete_folder()
    return {"model": str(folder), **results}


def _recipe(settings: TrainClassifierSettings, classes: tuple[str, ...]) -> Recipe:
    return Recipe(
        presets=tuple(dict.fromkeys(settings.classifiers)),
        melanoma=tuple(are_melanoma(classes).tolist()),
        **settings.model_dump(include=set(Recipe.__dataclass_fields__)),
    )


def _folds(
    settings: TrainClassifierSettings, data: LabelledFeatures, learning: np.ndarray
) -> list[Fold]:
    joined = "duplicates" in data.grouped_by

    def check(samples: Samples) -> None:
        count, label = samples.fewest_lesions(len(data.classes))
        if count < FEWEST_LESIONS:
            name, new = data.classes[label], " new to the encoder" * (not samples.testable.all())
            raise UsageError(
                f"the class {name} has too few lesions or patients{new} to train and test on; give "
                f"at least 4, merge it with --class-map '{name}=other', or drop it: '{name}='"
                + ". Near duplicates count as one, unless you add --no-group-duplicates"
                * joined
            )

    samples = data.samples[learning]
    check(samples)
    dealt = samples.folds(settings.folds, settings.seed)
    for training, _ in dealt:
        check(samples[training])
    return [(learning[training], learning[test]) for training, test in dealt]


def _fingerprint(recipe: Recipe, samples: Samples, folds: list[Fold]) -> str:
    """Finished folds are taken up again only for the same recipe and data."""
    digest = hashlib.sha256(repr((recipe, len(folds), samples.views is None)).encode())
    for array in (samples.features, samples.labels, samples.groups, *(test for _, test in folds)):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def _seen(parents: bytes, data: LabelledFeatures, learning: np.ndarray) -> bytes:
    """The run's networks stay, and any classifier that it had is replaced."""
    kept = carry_over(NOTHING_SEEN, parents, {part: part for part in ("segmenter", "encoder")})
    paths, sha256s = data.paths[learning].tolist(), data.sha256s[learning].tolist()
    return remember(kept, "classifier", paths, sha256s)
