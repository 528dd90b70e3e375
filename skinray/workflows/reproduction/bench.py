"""The runs and models of a reproduction, each made once under OUT by the ordinary commands."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skinray.classifiers.splits import draw
from skinray.environment import log
from skinray.errors import SkinrayError
from skinray.models.folder import load_model
from skinray.settings.base import LabelledSettings
from skinray.settings.review import EvaluateSettings, ReproduceSettings
from skinray.settings.scoring import ExtractFeaturesSettings, ScoreSettings
from skinray.settings.training import TrainClassifierSettings
from skinray.storage.archives import is_archive
from skinray.storage.location import Location
from skinray.storage.photos import list_photos
from skinray.storage.store import Store
from skinray.workflows import evaluate, extract_features, score, train_classifier
from skinray.workflows.cohort import Cohort
from skinray.workflows.reproduction.data_sets import DataSet

Result = dict[str, Any]
_SECONDS = "seconds.txt"


@dataclass(frozen=True)
class Bench:
    settings: ReproduceSettings
    out: Location

    @property
    def store(self) -> Store:
        return Store.of(self.settings)

    def score(self, data: DataSet, name: str, **options: Any) -> str:
        run = self._announced("runs", f"{data.key}-{name}")
        given = {"input": data.photos, "run": run, **options, **self._shared(True)}
        return self._timed(score.run(ScoreSettings(**given)))

    def extract(self, data: DataSet, name: str, **options: Any) -> str:
        run = self._announced("runs", f"{data.key}-{name}")
        given = {"input": data.photos, "run": run, **options, **self._shared(True)}
        return self._timed(extract_features.run(ExtractFeaturesSettings(**given)))

    def seconds(self, run: str) -> float:
        """For all of the run's photos, at the rate of the last pass that scored any."""
        return float((self.store.at(run) / _SECONDS).read())

    def evaluate(self, data: DataSet, run: str, masks: bool, labels: bool) -> Result:
        truth = {"masks": data.masks if masks else None, **data.tables}
        if not labels and data.labels:  # the table still tells the lesions
            table = None if data.labels == "folders" else data.labels
            truth |= {"labels": None, "metadata": data.metadata or table}
        return evaluate.run(EvaluateSettings(run=run, **truth, **self._shared()))

    def train(self, data: DataSet, run: str, name: str, **options: Any) -> Result:
        model = self._announced("models", f"{data.key}-{name}")
        if (self.store.at(model) / "model.json").info():
            return load_model(self.store.at(model)).training["classifier"]
        given = {"run": run, "model": model, **data.tables, **options, **self._shared()}
        return train_classifier.run(TrainClassifierSettings(**given))

    def cohort(self, data: DataSet, paths: list[str], split: str | None = None) -> Cohort:
        tables = LabelledSettings(metadata=data.metadata, split=split, **self._shared())
        return Cohort(tables, paths, data.labels)

    def size(self, data: DataSet) -> int:
        return len(list_photos(self.store, data.photos).entries)

    def sample(self, data: DataSet, count: int) -> DataSet:
        """Whole lesions in a seeded order, as far as they stay within `count` photos."""

        def choose(cohort: Cohort, groups: np.ndarray) -> np.ndarray:
            places = np.array([draw(group) for group in groups.tolist()])
            return places < np.sort(places)[count]

        return data if self.size(data) <= count else self._copy(data, f"sample of {count}", choose)

    def test_part(self, data: DataSet) -> DataSet:
        def choose(cohort: Cohort, groups: np.ndarray) -> np.ndarray:
            return np.asarray(cohort.parts(groups)) == "test"

        return self._copy(data, "test part", choose)

    def _copy(
        self, data: DataSet, name: str, choose: Callable[[Cohort, np.ndarray], np.ndarray]
    ) -> DataSet:
        """Copied out, since a list cannot name the members of an archive."""
        listing = list_photos(self.store, data.photos)
        cohort = self.cohort(data, [entry.path for entry in listing.entries], "standard")
        chosen = choose(cohort, cohort.groups([""] * len(listing.entries)))
        part = replace(data, name=f"{data.name}, {name}")
        folder = self.out / "photos" / part.key
        files = {
            folder / _safe_name(entry.path): entry
            for entry, is_chosen in zip(listing.entries, chosen, strict=True)
            if is_chosen
        }
        missing = {file: entry for file, entry in files.items() if file.info() is None}
        for file, content in zip(missing, listing.reader.read_ahead(missing.values()), strict=True):
            if not isinstance(content, bytes):
                raise SkinrayError(f"cannot read {missing[file].path}: {content}")
            file.write(content, durable=False)
        return replace(part, photos=str(folder))

    def _timed(self, summary: Result) -> str:
        file = self.store.at(summary["run"]) / _SECONDS
        if summary["scored"] or not file.info():
            seconds = summary["images"] / (summary["images_per_second"] or math.nan)
            file.write(str(seconds).encode())
        return summary["run"]

    def _announced(self, kind: str, name: str) -> str:
        log.info("\n== %s/%s", kind, name)
        return str(self.out / kind / name)

    def _shared(self, hardware: bool = False) -> dict[str, Any]:
        names = {"s3_endpoint", "s3_patience"} | ({"device", "workers"} if hardware else set())
        return self.settings.model_dump(include=names)


def _safe_name(path: str) -> str:
    """The last folder, which may be the class, and the name. Neither can lead out of OUT."""
    steps = [step for step in path.split("/") if step.strip(".") and not is_archive(step)]
    return "/".join(steps[-2:])
