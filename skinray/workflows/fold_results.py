"""What the folds of `train classifier` come to, as figures and as files."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skinray.classifiers.fitted import Arrays
from skinray.classifiers.folds import Fold, tested_rows
from skinray.metrics.diagnosis import Diagnoses, balanced_accuracy
from skinray.metrics.intervals import bootstrap
from skinray.reporting.training import TrainingReport
from skinray.workflows.labelled_features import LabelledFeatures
from skinray.workflows.new_diagnosis import NewDiagnosis


@dataclass(frozen=True)
class FoldResults:
    data: LabelledFeatures
    diagnosis: NewDiagnosis
    presets: tuple[str, ...]
    folds: list[Fold]
    outcomes: list[Arrays]

    def figures(self) -> dict[str, Any]:
        """Of the whole recipe, in which each fold chose its classifier."""
        judged, rows = self._chosen(), tested_rows(self.folds)
        by = {
            column: {value: judged[m[rows]].figures() for value, m in own.items() if m[rows].any()}
            for column, own in self.data.strata.items()
        }
        return judged.figures() | ({"by": by} if by else {})

    def details(self) -> dict[str, Any]:
        return {
            "choices": self._choices(),
            "features": [len(outcome["selected"]) for outcome in self.outcomes],
            "comparison": {preset: self._compare(preset) for preset in self.presets},
        }

    def write(self, report: TrainingReport, comparison: dict[str, Any]) -> None:
        rows = tested_rows(self.folds)
        numbers = [n for n, (_, test) in enumerate(self.folds, 1) for _ in test]
        about = {"path": self.data.paths[rows], "group": self.data.lesions[rows], "fold": numbers}
        report.add_diagnoses(self._chosen(), {k: list(v) for k, v in about.items()})
        report.add_table(
            "comparison",
            (
                {"classifier": preset, "features": name}
                | {figure: own[figure] for figure in ("balanced_accuracy", "accuracy")}
                for preset, sets in comparison.items()
                for name, own in sets.items()
            ),
        )
        by_fold = {f"fold {n}": outcome for n, outcome in enumerate(self.outcomes, 1)}
        searches = {name: o["history"] for name, o in by_fold.items() if len(o["history"])}
        if searches:
            steps = {name: (np.arange(len(costs)) + 1, costs) for name, costs in searches.items()}
            report.add_curves("convergence", "Step of the search", "Lowest cost", steps)
        curves = {name: (o["curve"][:, 0], o["curve"][:, 1]) for name, o in by_fold.items()}
        report.add_curves("learning_curve", "Training rows", "Balanced accuracy", curves)

    def _compare(self, preset: str) -> dict[str, Any]:
        """Each set of features. `gain` is the selection's lead, with a paired interval."""
        names = [n for n in ("selected", "all", "random") if f"{n}/{preset}" in self.outcomes[0]]
        judged = {name: self._judged([f"{name}/{preset}"] * len(self.folds)) for name in names}
        truth, groups = judged["selected"].truth, judged["selected"].groups

        def gains(rows: np.ndarray | slice) -> dict[str, float]:
            each = {n: balanced_accuracy(truth[rows], j.predicted[rows]) for n, j in judged.items()}
            return {name: each["selected"] - each[name] for name in names[1:]}

        figures: dict[str, Any] = {
            name: {
                "balanced_accuracy": balanced_accuracy(truth, own.predicted),
                "accuracy": float(np.mean(truth == own.predicted)),
            }
            for name, own in judged.items()
        }
        for name, interval in bootstrap(gains, groups).items():
            figures[name] |= {"gain": gains(slice(None))[name], "gain_interval": interval}
        figures["selected"]["per_class"] = judged["selected"].per_class()
        return figures

    def _choices(self) -> list[str]:
        return [self.presets[outcome["choice"][0]] for outcome in self.outcomes]

    def _chosen(self) -> Diagnoses:
        thresholds = None
        if "threshold" in self.outcomes[0]:
            sizes = [len(test) for _, test in self.folds]
            thresholds = np.repeat([o["threshold"][0] for o in self.outcomes], sizes)
        return self._judged([f"selected/{choice}" for choice in self._choices()], thresholds)

    def _judged(self, keys: list[str], thresholds: np.ndarray | None = None) -> Diagnoses:
        rows = tested_rows(self.folds)
        even = np.concatenate([o[key] for o, key in zip(self.outcomes, keys, strict=True)])
        truth, groups = self.data.samples.labels[rows], self.data.lesions[rows]
        return self.diagnosis.judged(truth, even, groups, thresholds)
