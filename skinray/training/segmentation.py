"""What the training loop needs to know to train a segmenter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from skinray.imaging.masks import main_region
from skinray.imaging.resize import resize_mask, resize_photo
from skinray.metrics.masks import count_pixels, per_image
from skinray.networks.modules import Segmenter
from skinray.networks.specs import SegmenterSpec
from skinray.training.augment import augment
from skinray.training.examples import Example, unpack
from skinray.training.loop import Predict


@dataclass(frozen=True)
class SegmentationTask:
    spec: SegmenterSpec
    pretrained: bool
    training: pa.Table  # photo, mask, weight; Arrow, so that a node's workers share one copy
    validation: pa.Table

    def build(self) -> nn.Module:
        return Segmenter(self.spec, self.pretrained)

    @property
    def sampling_weights(self) -> np.ndarray:
        return self.training["weight"].to_numpy()

    @property
    def validation_weights(self) -> np.ndarray:
        return self.validation["weight"].to_numpy()

    def sample(self, index: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        pixels, mask = self._unpack(self.training, index)
        return augment(pixels, mask * np.uint8(255), self.spec.width, self.spec.height, rng)

    def loss(self, logits: Tensor, masks: Tensor) -> Tensor:
        """Cross-entropy, plus a soft Jaccard for each photo so that small lesions count in full."""
        logits, truth = logits.float(), masks / 255
        lesion = torch.sigmoid(logits)
        both = (lesion * truth).sum((1, 2))
        jaccard = (both + 1) / ((lesion + truth).sum((1, 2)) - both + 1)
        return F.binary_cross_entropy_with_logits(logits, truth) + 1 - jaccard.mean()

    def score(self, indices: np.ndarray, predict: Predict) -> np.ndarray:
        """The Jaccard of these validation photos."""
        photos, truths = zip(*(self._unpack(self.validation, i) for i in indices), strict=True)
        logits = predict(
            np.stack([resize_photo(p, self.spec.width, self.spec.height) for p in photos])
        )
        counts = [
            count_pixels(resize_mask(main_region(logit > 0), *truth.shape[::-1]), truth)
            for logit, truth in zip(logits, truths, strict=True)
        ]
        return per_image(np.array(counts))["jaccard"]

    def _unpack(self, table: pa.Table, index: int) -> tuple[np.ndarray, np.ndarray]:
        return unpack(table["photo"][index].as_py(), table["mask"][index].as_py(), self.spec)


def example_table(sets: Sequence[Sequence[Example]], shares: Sequence[float]) -> pa.Table:
    """Each set's share is spread evenly over its photos."""
    examples = [example for examples in sets for example in examples]
    weights = np.array([share / len(s) for s, share in zip(sets, shares, strict=True) for _ in s])
    return pa.table(
        {
            "photo": pa.array([example.photo for example in examples], pa.large_binary()),
            "mask": pa.array([example.mask for example in examples], pa.large_binary()),
            "weight": weights / weights.sum(),
        }
    )
