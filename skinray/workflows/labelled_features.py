"""A run's features beside their labels, groups and parts."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from skinray.auditing import duplicates
from skinray.classifiers.splits import link_groups
from skinray.environment import log
from skinray.errors import UsageError
from skinray.models.folder import SEEN_FILE, Model
from skinray.models.seen import was_seen
from skinray.selection.samples import Samples
from skinray.settings.training import TrainClassifierSettings
from skinray.storage.matching import report
from skinray.storage.run_folder import RunFolder
from skinray.storage.schema import feature_matrix
from skinray.workflows.cohort import Cohort


@dataclass(frozen=True)
class LabelledFeatures:
    """The arrays have a row for each of the samples'."""

    classes: tuple[str, ...]
    grouped_by: list[str]
    samples: Samples
    appearance: np.ndarray
    paths: np.ndarray
    sha256s: np.ndarray
    lesions: np.ndarray  # the true groups, whatever the protocol
    is_test: np.ndarray
    strata: dict[str, dict[str, np.ndarray]]

    def leaky(self, seed: int) -> "LabelledFeatures":
        """The paper's protocol: each view is dealt into a fold as if it were another lesion."""
        if self.samples.views is None:
            raise UsageError("--protocol paper needs a run made with `extract-features --views`")
        samples, origins = self.samples.augmented(seed)
        kept = np.flatnonzero(~self.is_test[origins] | (np.arange(len(origins)) < len(self.paths)))
        rows = origins[kept]
        return LabelledFeatures(
            self.classes,
            [],
            replace(samples[kept], groups=np.arange(len(kept))),
            self.appearance[rows],
            self.paths[rows],
            self.sha256s[rows],
            self.lesions[rows],
            self.is_test[rows],
            {c: {value: m[rows] for value, m in own.items()} for c, own in self.strata.items()},
        )


def read_labelled(
    settings: TrainClassifierSettings, run: RunFolder, model: Model
) -> LabelledFeatures:
    """The rows that have features and a label."""
    if not (model.spec.backbone or model.spec.network):
        raise UsageError(f"{run.root} holds no features. Make a run with `extract-features`")
    has_views = "view_features" in model.spec.schema.names
    rows = run.read(["path", "appearance", *duplicates.COLUMNS] + ["view_features"] * has_views)
    paths, sha256s = rows["path"].to_pylist(), rows["sha256"].fill_null("").to_pylist()
    cohort = Cohort(settings, paths, settings.labels)
    labels, groups = (
        cohort.labels(settings.label_column, settings.class_map),
        cohort.groups(sha256s),
    )
    parts = cohort.parts(groups)
    parts = np.full(len(rows), "train") if parts is None else parts
    names, scored = np.array(paths, object), rows["features"].is_valid().to_numpy()
    if settings.group_duplicates:
        groups = _with_duplicates(groups, rows)
        leaked = (parts == "test") & np.isin(groups, groups[np.isin(parts, ("train", "val"))])
        report(
            "test photos have a duplicate or their lesion in training, which flatters the result",
            names[leaked].tolist(),
        )
    report("labelled photos could not be read", names[(labels != "") & ~scored].tolist())
    trained = np.isin(groups, groups[was_seen(model.files[SEEN_FILE], "encoder", paths, sha256s)])
    report(
        "photos, or their lesions, trained the encoder, and are never tested on",
        names[(labels != "") & trained].tolist(),
    )
    usable = (labels != "") & (parts != "") & scored & ~(trained & (parts == "test"))
    classes, numbers = np.unique(labels[usable], return_inverse=True)
    if len(classes) < 2:
        raise UsageError("the usable photos have fewer than two classes. Check the labels")

    rows, lesions = rows.filter(usable), np.unique(groups[usable], return_inverse=True)[1]
    features, views = feature_matrix(rows), None
    if has_views:
        views = feature_matrix(rows, "view_features").reshape(len(rows), -1, features.shape[1])
    return LabelledFeatures(
        tuple(classes.tolist()),
        cohort.group_columns + ["duplicates"] * settings.group_duplicates,
        Samples(features, numbers, lesions, ~trained[usable], views),
        feature_matrix(rows, "appearance"),
        names[usable],
        np.array(sha256s, object)[usable],
        lesions,
        parts[usable] == "test",
        {c: {value: m[usable] for value, m in cohort.strata(c).items()} for c in settings.by},
    )


def _with_duplicates(groups: np.ndarray, rows: pa.Table) -> np.ndarray:
    linked = np.array(link_groups(groups.tolist(), duplicates.duplicate_ids(rows)))
    if merged := len(set(groups)) - len(set(linked)):
        log.info(
            "Near duplicates join %d groups to others (see `audit`; --no-group-duplicates)", merged
        )
    return linked
