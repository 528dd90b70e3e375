"""`evaluate`: a run's masks and diagnoses against the truth."""

from typing import Any, NamedTuple

import numpy as np

from skinray.environment import log
from skinray.errors import UsageError
from skinray.models.folder import SEEN_FILE
from skinray.models.seen import was_seen
from skinray.networks.specs import DetectorSpec
from skinray.settings.review import EvaluateSettings
from skinray.storage.photos import list_masks
from skinray.storage.schema import LARGE_COLUMNS
from skinray.storage.store import Store
from skinray.workflows.cohort import Cohort
from skinray.workflows.finished_run import open_run
from skinray.workflows.judges import BoxJudge, DiagnosisJudge, MaskJudge

Judge = MaskJudge | BoxJudge | DiagnosisJudge
Figures = dict[str, Any]


class Evaluation(NamedTuple):
    figures: Figures
    judges: dict[str, Judge]
    leading: dict[str, np.ndarray]  # for each judge, the rows that its figures are of
    groups: np.ndarray


def run(settings: EvaluateSettings) -> Figures:
    return evaluated(settings).figures


def evaluated(settings: EvaluateSettings) -> Evaluation:
    if not (settings.labels or settings.masks):
        raise UsageError("there is no truth to judge by. Give --labels, --masks or both")
    store = Store.of(settings)
    folder, model = open_run(store.at(settings.run))
    if settings.labels and not model.spec.classifier:
        raise UsageError(
            f"{folder.root} holds no diagnoses. Leave out --labels, or `score` with a model "
            "that has a classifier"
        )
    columns = [name for name in model.spec.schema.names if name not in LARGE_COLUMNS]
    rows = folder.read(columns + ["mask"] * bool(settings.masks))
    paths, sha256s = rows["path"].to_pylist(), rows["sha256"].fill_null("").to_pylist()
    cohort = Cohort(settings, paths, settings.labels)
    groups = cohort.groups(sha256s)
    parts = cohort.parts(groups)
    asked = np.ones(len(rows), bool) if parts is None else parts == settings.part
    strata = {column: cohort.strata(column) for column in settings.by}

    judges: dict[str, Judge] = {}
    if settings.masks:
        masks = MaskJudge(rows, cohort.photos, list_masks(store, settings.masks), asked)
        judges["segmenter"] = masks
        if isinstance(model.spec.network, DetectorSpec) and masks.true_boxes.any():
            judges["detector"] = BoxJudge(rows, masks)
    if settings.labels and model.spec.classifier:
        labels = np.where(asked, cohort.labels(settings.label_column, settings.class_map), "")
        judges["classifier"] = DiagnosisJudge(rows, model.spec.classifier, labels)

    result: Figures = {"photos": int(asked.sum()), "grouped_by": cohort.group_columns}
    leaders = {}
    for part, judge in judges.items():
        trained = [was_seen(model.files[SEEN_FILE], p, paths, sha256s) for p in judge.trained_parts]
        # Another photo of a lesion that trained the model is no fair test either.
        seen = np.isin(groups, groups[np.any(trained, axis=0)])
        leaders[part] = leading = _set_apart(result, part, judge, groups, seen)
        _add(result, judge.figures(leading, groups))
        for column, own in strata.items():
            for value, members in own.items():
                if (leading & members).any():
                    stratum = result.setdefault("by", {}).setdefault(column, {})
                    _add(stratum.setdefault(value, {}), judge.figures(leading & members, groups))
    return Evaluation(result, judges, leaders, groups)


def _add(result: Figures, figures: Figures) -> None:
    result |= figures | {"intervals": result.get("intervals", {}) | figures["intervals"]}


def _set_apart(
    result: Figures, part: str, judge: Judge, groups: np.ndarray, seen: np.ndarray
) -> np.ndarray:
    """Put the figures of photos that trained the model apart, and give the photos that lead."""
    if not judge.judged.any():
        raise UsageError(f"no photo to judge has a truth for the {part}. Check --split and --part")
    new, old = judge.judged & ~seen, judge.judged & seen
    if old.any():
        verdict = "kept apart" if new.any() else "all there is, so its figures are too good"
        log.warning(
            "%d photos, or their lesions, trained the %s. They are %s", old.sum(), part, verdict
        )
        about = {"photos": int(old.sum()), "leads": not new.any()}
        result.setdefault("seen_in_training", {})[part] = judge.figures(old, groups) | about
    return new if new.any() else old
