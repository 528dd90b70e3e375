"""One training on Ray Train, which `train segmenter`, `detector` and `joint` all are."""

import hashlib
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import torch

from skinray.distributed.cluster import connected
from skinray.distributed.training import train_on_cluster
from skinray.models.folder import CHECKPOINTS, SEEN_FILE, WEIGHT_FILES, Model, check_free
from skinray.models.seen import NOTHING_SEEN, carry_over, remember
from skinray.models.spec import FuzzySpec, ModelSpec, Preprocessing
from skinray.networks.encoders import Pyramid
from skinray.networks.modules import load_network
from skinray.networks.specs import DetectorSpec, SegmenterSpec, TrainedSpec
from skinray.reporting.training import TrainingReport
from skinray.settings.training import DiagnosingSettings, NetworkSettings, TrainJointSettings
from skinray.storage.location import LocalPath, Location
from skinray.storage.store import Store
from skinray.training.examples import Packer, example_table, fingerprint
from skinray.training.lesions import LesionTask
from skinray.training.loop import Schedule, Worker, validate
from skinray.training.pack import PackWriter
from skinray.workflows.fine_tuning import blended, inheritance
from skinray.workflows.network_diagnosis import add_diagnosis
from skinray.workflows.new_diagnosis import NewDiagnosis
from skinray.workflows.teachers import find_teachers, teaching_networks
from skinray.workflows.training_data import TrainingData, gather

_FEWEST_SAMPLES = 512


def run_training(
    settings: NetworkSettings,
    design: Callable[[TrainingData], TrainedSpec],
    parent: Model | None,
) -> dict[str, Any]:
    folder = Store.of(settings).output(settings.model)
    check_free(folder)
    steps = Preprocessing(remove_hair=bool(settings.remove_hair), equalise=bool(settings.equalise))
    teachers = find_teachers(settings) if isinstance(settings, TrainJointSettings) else {}
    _check_encoder(settings, settings.pretrained and not parent)
    with folder.locked():
        with _new_pack(folder / CHECKPOINTS / "photos") as pack:
            data = gather(settings, Packer(settings.width, settings.height, steps, pack))
            results = _Training(settings, folder, steps, parent, teachers).run(data, design(data))
        (folder / CHECKPOINTS).delete_folder()
    return {"model": str(folder), **results}


def _check_encoder(settings: NetworkSettings, pretrained: bool) -> None:
    """A wrong name or stride, or a failed download, should not wait for the photos' packing."""
    encoder = Pyramid(settings.encoder, (), pretrained)
    if isinstance(settings, TrainJointSettings) and settings.freeze_stride:
        encoder.freeze(settings.freeze_stride, settings.width, settings.height)


@contextmanager
def _new_pack(folder: Location) -> Iterator[PackWriter]:
    """Beside the checkpoints, where every worker can reach it."""
    if isinstance(folder, LocalPath):  # left by a kill; on S3 it may be a running job's
        folder.delete_folder()
    own = folder / uuid.uuid4().hex
    try:
        yield PackWriter(own)
    finally:
        own.delete_folder()


@dataclass(frozen=True)
class _Training:
    settings: NetworkSettings
    folder: Location
    steps: Preprocessing
    parent: Model | None
    teachers: dict[str, Model]

    def run(self, data: TrainingData, spec: TrainedSpec) -> dict[str, Any]:
        """Save the model, and give its figures."""
        settings, parent = self.settings, self.parent
        diagnosis = isinstance(settings, DiagnosingSettings) and NewDiagnosis.of(
            settings, data.classes
        )
        aids = settings.model_dump(include={"freeze_stride", "consistency", "mixup"})
        task = LesionTask(
            spec,
            settings.pretrained,
            data.pack,
            example_table(data.training, data.shares, data.classes),
            example_table(data.validation, [1] * len(data.validation), data.classes),
            inheritance(parent, spec) if parent else None,
            teachers=teaching_networks(self.teachers, data.classes),
            **aids,
        )
        task.build()  # an encoder that does not fit this network is best found here
        schedule = _schedule(settings, data.counts["training"])
        plan = asdict(schedule) | aids
        checkpoints = self._checkpoints(data, spec, plan)
        with connected():
            state = train_on_cluster(task, schedule, checkpoints, settings.device, settings.workers)
        best = max(reversed(state["history"]), key=lambda epoch: epoch["validation"])
        results, weights = {"photos": data.counts, "best_epoch": best["epoch"]}, state["best"]
        if task.parent and isinstance(settings, TrainJointSettings) and settings.blend:
            weights = blended(weights, *task.parent, settings.blend)
            here = Worker(0, 1, torch.device("cpu"), threads=1)
            best = validate(task, load_network(spec, weights), here)
            results["blend"] = settings.blend
        results |= {name: best[name] for name in ("jaccard", "box_iou", "mean_auc") if name in best}
        record = {"credit": settings.credit, "schedule": plan, **results}
        record |= {"history": state["history"], "parent": parent and parent.training}
        teachers = list(self.teachers.values())
        if teachers:
            record["teachers"] = [
                {"network": t.spec.parts["network"].model_dump(), "training": t.training}
                for t in teachers
            ]
        seen = _seen(spec, data, [parent, *teachers] if parent else teachers)
        model = _model(spec, self.steps, weights, seen, record)
        report = TrainingReport()
        report.add_epochs(state["history"])
        if diagnosis and data.classes:
            model = add_diagnosis(diagnosis, model, spec, data, report)
            results |= model.training["classifier"]
        model.save(self.folder, report.files)
        return results

    def _checkpoints(self, data: TrainingData, spec: TrainedSpec, plan: dict[str, Any]) -> Location:
        """Ray Train resumes any run of the same name, so the name stands for recipe and data."""
        taught_by = [teacher.hash for teacher in self.teachers.values()]
        start = self.settings.pretrained, self.parent and self.parent.hash, taught_by
        photos = data.shares, data.counts, fingerprint(data.used)
        name = hashlib.sha256(repr((spec, self.steps, plan, start, photos)).encode())
        return self.folder / CHECKPOINTS / name.hexdigest()[:16]


def atrous_rates(settings: NetworkSettings) -> tuple[int, int, int]:
    """The usual rates of 6, 12 and 18 suit 512 px. On a small map they sample only padding."""
    step = max(1, max(settings.width, settings.height) // 256)
    return 2 * step, 3 * step, 4 * step


def _seen(spec: TrainedSpec, data: TrainingData, sources: list[Model]) -> bytes:
    """What the models that it learnt from had seen counts as seen."""
    seen, used = NOTHING_SEEN, data.used
    for part, output in (("segmenter", "mask"), ("encoder", "features")):
        if output in spec.outputs:
            seen = remember(seen, part, [e.path for e in used], [e.sha256 for e in used])
            for source in sources:
                inherited = dict.fromkeys(("segmenter", "encoder"), part)
                seen = carry_over(seen, source.files[SEEN_FILE], inherited)
    return seen


def _model(
    spec: TrainedSpec, steps: Preprocessing, weights: bytes, seen: bytes, record: dict[str, Any]
) -> Model:
    role = "segmenter" if isinstance(spec, SegmenterSpec) else "network"
    parts = {"segmenter": FuzzySpec(phase=2)} if isinstance(spec, DetectorSpec) else {}
    whole = ModelSpec.model_validate({"preprocessing": steps, **parts, role: spec})
    return Model(whole, {WEIGHT_FILES[role]: weights, SEEN_FILE: seen}, {role: record})


def _schedule(settings: NetworkSettings, photos: int) -> Schedule:
    samples = settings.samples_per_epoch or max(photos, _FEWEST_SAMPLES)
    shared = settings.model_dump(include=set(Schedule.__dataclass_fields__))
    return Schedule(steps_per_epoch=max(1, samples // settings.batch_size), **shared)
