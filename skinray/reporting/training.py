"""The tables and plots that a training leaves in its model's folder."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

from skinray.metrics.diagnosis import Diagnoses, calibration_bins
from skinray.reporting import plots
from skinray.storage.schema import probability_column
from skinray.storage.tables import csv_bytes


@dataclass
class TrainingReport:
    leaky: bool = False  # then every file says so
    files: dict[str, bytes] = field(default_factory=dict)

    def add_table(self, name: str, rows: Iterable[Mapping[str, Any]]) -> None:
        marked = [{**row, "protocol": "leaky"} if self.leaky else row for row in rows]
        if marked:
            self.files[f"{name}.csv"] = csv_bytes(
                list(marked[0]), (list(r.values()) for r in marked)
            )

    def add_curves(
        self, name: str, x_name: str, y_name: str, series: plots.Series, diagonal: bool = False
    ) -> None:
        title = self._title(name)
        self.files[f"{name}.png"] = plots.lines(title, x_name, y_name, series, diagonal)
        points = (
            {"series": label, x_name: x, y_name: y}
            for label, pair in series.items()
            for x, y in np.column_stack(pair).tolist()
        )
        self.add_table(name, points)

    def add_epochs(self, history: Sequence[Mapping[str, float]]) -> None:
        series = {n: ([e["epoch"] for e in history], [e[n] for e in history]) for n in history[0]}
        self.add_curves("convergence", "Epoch", "Loss", {"training": series["loss"]})
        figures = {n: s for n, s in series.items() if n not in ("epoch", "loss", "validation")}
        self.add_curves("learning_curve", "Epoch", "On the validation photos", figures)

    def add_diagnoses(self, diagnoses: Diagnoses, about: Mapping[str, Sequence[Any]]) -> None:
        """`about` holds more columns for the table of predictions."""
        classes, truth, chances = diagnoses.classes, diagnoses.truth, diagnoses.probabilities
        columns = {
            **about,
            "truth": [classes[number] for number in truth],
            "label": [classes[number] for number in diagnoses.predicted],
            **dict(zip(map(probability_column, classes), chances.T.round(6).tolist(), strict=True)),
        }
        rows = zip(*columns.values(), strict=True)
        self.add_table("predictions", (dict(zip(columns, row, strict=True)) for row in rows))
        self.add_figures(diagnoses)

    def add_figures(self, diagnoses: Diagnoses) -> None:
        classes, truth, chances = diagnoses.classes, diagnoses.truth, diagnoses.probabilities
        per_class, counts = diagnoses.per_class(), diagnoses.confusion()
        self.add_table("per_class", ({"class": name, **row} for name, row in per_class.items()))
        cells = np.ndenumerate(counts)
        self.add_table(
            "confusion",
            ({"truth": classes[t], "label": classes[p], "photos": n} for (t, p), n in cells),
        )
        self.files["confusion.png"] = plots.confusion(self._title("confusion"), classes, counts)
        curves = {
            f"{name} (AUC {row['auc']:.3f})": roc_curve(truth == n, chances[:, n])[:2]
            for n, (name, row) in enumerate(per_class.items())
            if row["auc"] is not None
        }
        self.add_curves("roc", "1 - specificity", "Sensitivity", curves, diagonal=True)
        _, confidence, accuracy = calibration_bins(truth, chances).T
        series = {"top label": (confidence, accuracy)}
        self.add_curves("calibration", "Confidence", "Accuracy", series, diagonal=True)

    def _title(self, name: str) -> str:
        title = "ROC" if name == "roc" else name.replace("_", " ").capitalize()
        return title + " (LEAKY: split after augmenting)" * self.leaky
