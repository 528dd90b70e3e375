"""The task of every network here: to give, of a lesion, whichever of mask, box and class it can."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch
from numpy.random import Generator
from scipy.special import softmax
from torch import Tensor, nn

from skinray.imaging.boxes import box_iou, box_of, suppress
from skinray.imaging.masks import main_region
from skinray.imaging.resize import resize_mask, resize_photo
from skinray.metrics.diagnosis import auc
from skinray.metrics.masks import count_pixels, per_image
from skinray.networks.encoders import Pyramid
from skinray.networks.modules import build_network, inherit, load_network
from skinray.networks.specs import DetectorSpec, JointSpec, TrainedSpec
from skinray.networks.yolo import places
from skinray.storage.decode import decode_mask, decode_photo
from skinray.training import losses
from skinray.training.augment import augment, mix
from skinray.training.examples import NO_LABEL
from skinray.training.loop import Predict, mixed_precision
from skinray.training.pack import Pack, Place

_TEACHERS_SHARE = 0.8  # of the loss on the diagnosis


@dataclass
class LesionTask:
    spec: TrainedSpec
    pretrained: bool
    pack: Pack
    training: pa.Table  # of `example_table`
    validation: pa.Table
    parent: tuple[bytes, tuple[str, ...]] | None = None  # the arguments of `inherit`
    freeze_stride: int = 0
    consistency: float = 0
    mixup: float = 0
    teachers: tuple[tuple[JointSpec, bytes], ...] = ()

    def build(self) -> nn.Module:
        network = build_network(self.spec, self.pretrained and not self.parent)
        if self.parent:
            inherit(network, *self.parent)
        if self.freeze_stride:
            assert isinstance(network.encoder, Pyramid)
            network.encoder.freeze(self.freeze_stride, self.spec.width, self.spec.height)
        return network

    def settle(self, device: torch.device) -> None:
        self.pack.fetch(Place(*place).file for place in self.training["place"].to_pylist())
        drawn = np.bincount(self.training["label"].to_numpy() + 1, self.sampling_weights)[1:]
        self._prior = torch.tensor(drawn / drawn.sum() if len(drawn) else [1.0]).float().to(device)
        if isinstance(self.spec, DetectorSpec):
            self._places = places(self.spec).to(device)
        self._teachers = nn.ModuleList(load_network(*teacher) for teacher in self.teachers)
        self._teachers.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def sampling_weights(self) -> np.ndarray:
        return self.training["weight"].to_numpy()

    @property
    def validation_size(self) -> int:
        return len(self.validation)

    def sample(self, index: int, rng: Generator) -> list[tuple[np.ndarray, ...]]:
        views = self._views(index, rng)
        if rng.random() >= self.mixup:
            return views
        other = rng.choice(len(self.training), p=self.sampling_weights)
        share = rng.random()
        return [mix(*pair, share) for pair in zip(views, self._views(other, rng), strict=True)]

    def _views(self, index: int, rng: Generator) -> list[tuple[np.ndarray, ...]]:
        pixels, mask = self._unpack(self.training, index)
        levels = np.zeros(pixels.shape[:2], np.uint8) if mask is None else mask * np.uint8(255)
        label = self.training["label"][index].as_py()
        classes = np.arange(max(1, len(getattr(self.spec, "classes", ())))) == label
        truth = classes.astype(np.float32), np.array([mask is not None, label != NO_LABEL])
        views: list[tuple[np.ndarray, ...]] = []
        for _ in range(2 if self.consistency else 1):
            view, outline = augment(pixels, levels, self.spec.width, self.spec.height, rng)
            if isinstance(self.spec, DetectorSpec):
                outline = box_of(main_region(outline > 127)).astype(np.float32)
            views.append((view, outline, *truth))
        return views

    def loss(self, outputs: tuple[Tensor, ...], pixels: Tensor, *targets: Tensor) -> Tensor:
        """A missing truth counts with zero, so that every worker has every gradient."""
        outlines, labels, known = targets
        has_outline, has_label = known.unbind(1)
        found = dict(zip(self.spec.outputs, outputs, strict=True))
        prior = self._prior
        if isinstance(self.spec, DetectorSpec):
            assigned = losses.assign(self._places, outlines)
            outline = losses.box_loss(found["candidates"], outlines, assigned)
            each = losses.logistic_class_loss(found["candidates"][..., 5:], labels[:, None], prior)
            diagnosis = (each * assigned).sum(1) / assigned.sum(1).clamp(min=1)
            diagnosis = diagnosis + losses.logistic_class_loss(found["scores"], labels, prior)
            return (outline * has_outline + diagnosis * has_label).mean()
        total = losses.mask_loss(found["mask"], outlines) * has_outline
        if (scores := found.get("scores")) is not None:
            diagnosis = has_label * losses.class_loss(scores, labels, prior)
            if self.teachers:
                taught = losses.teacher_loss(scores, self._teachers_scores(pixels), prior)
                diagnosis = diagnosis.lerp(taught, _TEACHERS_SHARE)
            total = total + diagnosis
            if self.consistency:
                total = total + self.consistency * losses.disagreement(scores)
        return total.mean()

    def score(self, indices: np.ndarray, predict: Predict) -> dict[str, np.ndarray]:
        photos, truths = zip(*(self._unpack(self.validation, i) for i in indices), strict=True)
        pixels = np.stack([resize_photo(p, self.spec.width, self.spec.height) for p in photos])
        found, figures = dict(zip(self.spec.outputs, predict(pixels), strict=True)), {}
        if "mask" in found:
            figures["jaccard"] = np.array(list(map(_jaccard, found["mask"], truths)))
        if "candidates" in found:
            figures["box_iou"] = np.array(list(map(_box_iou, found["candidates"], truths)))
        if "scores" in found:
            figures["chances"] = softmax(found["scores"], axis=1)
        return figures

    def figures(self, scored: dict[str, np.ndarray]) -> dict[str, float]:
        labels = self.validation["label"].to_numpy()
        masked = [Place(*place).mask_size > 0 for place in self.validation["place"].to_pylist()]
        weights = self.validation["weight"].to_numpy() * masked
        outlines = [name for name in scored if name != "chances" and weights.any()]
        figures = {name: float(np.average(scored[name], weights=weights)) for name in outlines}
        if (known := labels != NO_LABEL).any():
            # By ranks, so that an epoch gains nothing by a boldness that calibration would undo.
            each = [
                auc(labels[known] == n, own) for n, own in enumerate(scored["chances"][known].T)
            ]
            figures["mean_auc"] = float(np.mean([area for area in each if area is not None]))
        return figures

    @torch.no_grad()
    def _teachers_scores(self, pixels: Tensor) -> Tensor:
        with mixed_precision(pixels.device):
            scores = [teacher.scores(pixels) for teacher in self._teachers]  # type: ignore[operator]
        return torch.stack(scores).float().mean(0)

    def _unpack(self, table: pa.Table, index: int) -> tuple[np.ndarray, np.ndarray | None]:
        photo, mask = self.pack.read(Place(*table["place"][index].as_py()))
        pixels = decode_photo(photo, max(self.spec.width, self.spec.height)).pixels
        return pixels, decode_mask(mask) if mask else None


def _jaccard(logits: np.ndarray, truth: np.ndarray | None) -> float:
    if truth is None:
        return 0
    counts = count_pixels(resize_mask(main_region(logits > 0), *truth.shape[::-1]), truth)
    return per_image(np.array([counts]))["jaccard"][0]


def _box_iou(candidates: np.ndarray, truth: np.ndarray | None) -> float:
    found = suppress(candidates)
    return float(box_iou(found[0, :4], box_of(truth))) if len(found) and truth is not None else 0
