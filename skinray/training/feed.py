"""Batches for the training loop, made by processes beside it if it has cores to spare."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader, Dataset


@dataclass(frozen=True)
class Batches(Dataset):
    """A step's photos follow from the seed and the step alone, for any number of workers."""

    sample: Callable[[int, Generator], list[tuple[np.ndarray, ...]]]
    cumulative_weights: np.ndarray
    seed: int
    slots: range  # this worker's places in a batch

    def __getitem__(self, step: int) -> list[np.ndarray]:
        """The first two axes of each array are photos and views."""
        views = [view for slot in self.slots for view in self._views(step, slot)]
        arrays = map(np.stack, zip(*views, strict=True))
        return [array.reshape(len(self.slots), -1, *array.shape[1:]) for array in arrays]

    def _views(self, step: int, slot: int) -> list[tuple[np.ndarray, ...]]:
        rng = np.random.default_rng([self.seed, step, slot])
        drawn = np.searchsorted(self.cumulative_weights, rng.random() * self.cumulative_weights[-1])
        return self.sample(int(drawn), rng)


def feed(
    batches: Batches, steps: range, device: torch.device, cores: int
) -> Iterator[list[Tensor]]:
    """Not by threads, whose hold on the interpreter would keep a GPU waiting for its work."""
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=steps,
        num_workers=cores - 1,
        multiprocessing_context="fork" if cores > 1 else None,
        pin_memory=device.type == "cuda",
        generator=torch.Generator(),  # or it would draw from the one that dropout uses
    )
    for batch in loader:
        yield [tensor.to(device, non_blocking=True) for tensor in batch]
