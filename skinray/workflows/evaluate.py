"""`evaluate`: a run's masks and diagnoses against the truth."""

from typing import Any

import numpy as np
import pyarrow as pa

from skinray.environment import log
from skinray.errors import UsageError
from skinray.models.folder import SEEN_FILE
from skinray.models.seen import was_seen
from skinray.settings import EvaluateSettings
from skinray.storage.photos import list_masks
from skinray.storage.schema import probability_column
from skinray.storage.store import Store
from skinray.workflows.cohort import Cohort
from skinray.workflows.finished_run import open_run
from skinray.workflows.judges import DiagnosisJudge, MaskJudge


def run(settings: EvaluateSettings) -> dict[str, Any]:
    if not (settings.labels or settings.masks):
        raise UsageError("there is no truth to judge by. Give --labels, --masks or both")
    store = Store.of(settings)
    folder, model = open_run(store.at(settings.run))
    if settings.labels and not model.classes:
        raise UsageError(
            f"{folder.root} holds no diagnoses. Leave out --labels, or `score` with a model "
            "that has a classifier"
        )
    columns = ["path", "sha256", "error", *map(probability_column, model.classes)]
    rows: pa.Table = folder.read(columns + ["mask", "width", "height"] * bool(settings.masks))
    paths, sha256s = rows["path"].to_pylist(), rows["sha256"].fill_null("").to_pylist()
    cohort = Cohort(settings, paths, sha256s, settings.labels)
    groups = cohort.groups()
    parts = cohort.parts(groups)
    asked = np.ones(len(rows), bool) if parts is None else parts == settings.part

    judges: dict[str, MaskJudge | DiagnosisJudge] = {}
    if settings.masks:
        masks = list_masks(store, settings.masks)
        judges["segmenter"] = MaskJudge(rows, cohort.photos, masks, asked)
    if settings.labels:
        labels = cohort.labels(settings.label_column, settings.class_map)
        judges["classifier"] = DiagnosisJudge(rows, model.classes, np.where(asked, labels, ""))

    result: dict[str, Any] = {"photos": int(asked.sum()), "grouped_by": cohort.group_columns}
    for part, judge in judges.items():
        # Another photo of a lesion that trained the model is no fair test either.
        trained = was_seen(model.files[SEEN_FILE], part, paths, sha256s)
        seen = np.isin(groups, groups[trained])
        _add(result, part, judge, groups, seen)
    return result


def _add(
    result: dict[str, Any],
    part: str,
    judge: MaskJudge | DiagnosisJudge,
    groups: np.ndarray,
    seen: np.ndarray,
) -> None:
    """Figures of the photos that are new to the model lead; the others' stand apart."""
    if not judge.judged.any():
        raise UsageError(f"no photo to judge has a truth for the {part}. Check --split and --part")
    new, old = judge.judged & ~seen, judge.judged & seen
    leading = judge.figures(new if new.any() else old, groups)
    result["intervals"] = result.get("intervals", {}) | leading.pop("intervals")
    result |= leading
    if old.any():
        verdict = "kept apart" if new.any() else "all there is, so its figures are too good"
        log.warning(
            "%d photos, or their lesions, trained the %s. They are %s", old.sum(), part, verdict
        )
        result.setdefault("seen_in_training", {})[part] = judge.figures(old, groups) | {
            "leads": not new.any()
        }
