"""The task of every network here: to give, of a lesion, whichever of mask, box and class it can."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import torch
from numpy.random import Generator
from scipy.special import softmax
from torch import Tensor, nn

from skinray.imaging.boxes import box_iou, box_of, suppress
from skinray.imaging.masks import main_region
from skinray.imaging.resize import resize_mask, resize_photo
from skinray.metrics.masks import count_pixels, per_image
from skinray.networks.modules import build_network, inherit
from skinray.networks.specs import DetectorSpec, TrainedSpec
from skinray.networks.yolo import places
from skinray.storage.decode import decode_mask, decode_photo
from skinray.training import losses
from skinray.training.augment import augment
from skinray.training.examples import NO_LABEL
from skinray.training.loop import Predict


@dataclass(frozen=True)
class LesionTask:
    spec: TrainedSpec
    pretrained: bool
    training: pa.Table  # of `example_table`
    validation: pa.Table
    parent: tuple[bytes, tuple[str, ...]] | None = None  # the arguments of `inherit`

    def build(self) -> nn.Module:
        network = build_network(self.spec, self.pretrained and not self.parent)
        if self.parent:
            inherit(network, *self.parent)
        return network

    @property
    def sampling_weights(self) -> np.ndarray:
        return self.training["weight"].to_numpy()

    @cached_property
    def validation_weights(self) -> dict[str, np.ndarray]:
        labels = self.validation["label"].to_numpy()
        masked = self.validation["mask"].is_valid().to_numpy()
        outline = "box_iou" if isinstance(self.spec, DetectorSpec) else "jaccard"
        weights = {
            outline: self.validation["weight"].to_numpy() * masked,
            # Smoother than balanced accuracy, which one rare photo can swing.
            "true_class_probability": (labels != NO_LABEL) / np.bincount(labels + 1)[labels + 1],
        }
        return {name: each / each.sum() for name, each in weights.items() if each.any()}

    def sample(self, index: int, rng: Generator) -> tuple[np.ndarray, ...]:
        pixels, mask = self._unpack(self.training, index)
        levels = np.zeros(pixels.shape[:2], np.uint8) if mask is None else mask * np.uint8(255)
        pixels, levels = augment(pixels, levels, self.spec.width, self.spec.height, rng)
        boxed = isinstance(self.spec, DetectorSpec)
        outline = box_of(main_region(levels > 127)).astype(np.float32) if boxed else levels
        label = self.training["label"][index].as_py()
        return pixels, outline, np.array(mask is not None), np.array(label)

    def loss(self, outputs: tuple[Tensor, ...], *targets: Tensor) -> Tensor:
        """A missing truth counts with zero, so that every worker has every gradient."""
        outlines, has_outline, labels = targets
        found = dict(zip(self.spec.outputs, outputs, strict=True))
        has_label, labels = labels != NO_LABEL, labels.clamp(min=0)
        prior = self._prior.to(labels.device)
        if isinstance(self.spec, DetectorSpec):
            assigned = losses.assign(self._places.to(labels.device), outlines)
            outline = losses.box_loss(found["candidates"], outlines, assigned)
            each = losses.logistic_class_loss(found["candidates"][..., 5:], labels[:, None], prior)
            diagnosis = (each * assigned).sum(1) / assigned.sum(1).clamp(min=1)
            diagnosis = diagnosis + losses.logistic_class_loss(found["scores"], labels, prior)
        else:
            outline = losses.mask_loss(found["mask"], outlines)
            scores = found.get("scores")
            diagnosis = 0 * outline if scores is None else losses.class_loss(scores, labels, prior)
        return (outline * has_outline + diagnosis * has_label).mean()

    def score(self, indices: np.ndarray, predict: Predict) -> dict[str, np.ndarray]:
        photos, truths = zip(*(self._unpack(self.validation, i) for i in indices), strict=True)
        pixels = np.stack([resize_photo(p, self.spec.width, self.spec.height) for p in photos])
        found, figures = dict(zip(self.spec.outputs, predict(pixels), strict=True)), {}
        if "mask" in found:
            figures["jaccard"] = np.array(list(map(_jaccard, found["mask"], truths)))
        if "candidates" in found:
            figures["box_iou"] = np.array(list(map(_box_iou, found["candidates"], truths)))
        if "scores" in found:
            labels = self.validation["label"].to_numpy()[indices]
            chances = softmax(found["scores"], axis=1)
            figures["true_class_probability"] = chances[np.arange(len(labels)), labels]
        return figures

    @cached_property
    def _prior(self) -> Tensor:
        """How often each class is drawn."""
        drawn = np.bincount(self.training["label"].to_numpy() + 1, self.sampling_weights)[1:]
        return torch.tensor(drawn / drawn.sum() if len(drawn) else [1.0], dtype=torch.float32)

    @cached_property
    def _places(self) -> Tensor:
        assert isinstance(self.spec, DetectorSpec)
        return places(self.spec)

    def _unpack(self, table: pa.Table, index: int) -> tuple[np.ndarray, np.ndarray | None]:
        photo, mask = table["photo"][index].as_py(), table["mask"][index].as_py()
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
