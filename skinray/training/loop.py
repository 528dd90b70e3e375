"""The training loop. It knows neither Ray nor what the network is for."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from skinray.errors import SkinrayError
from skinray.networks.cpu_layers import speed_up_layers
from skinray.networks.modules import weights_of
from skinray.training.feed import Batches, feed

Predict = Callable[[np.ndarray], list[np.ndarray]]
State = dict[str, Any]


class Task(Protocol):
    @property
    def sampling_weights(self) -> np.ndarray: ...

    @property
    def validation_size(self) -> int: ...

    def build(self) -> nn.Module: ...

    def settle(self, device: torch.device) -> None:
        """Get ready to sample and to judge on this worker, before its feed is forked."""

    def sample(self, index: int, rng: Generator) -> list[tuple[np.ndarray, ...]]:
        """Augmented views of one photo, each with its targets. They stay together in a batch."""

    def loss(self, outputs: tuple[Tensor, ...], pixels: Tensor, *targets: Tensor) -> Tensor: ...

    def score(self, indices: np.ndarray, predict: Predict) -> dict[str, np.ndarray]:
        """Arrays with a row for each of these validation photos."""

    def figures(self, scored: dict[str, np.ndarray]) -> dict[str, float]:
        """From the rows of all validation photos. Higher is better."""


@dataclass(frozen=True)
class Schedule:
    epochs: int
    steps_per_epoch: int
    batch_size: int  # over all workers
    optimizer: str
    learning_rate: float
    weight_decay: float
    seed: int
    subdivisions: int = 1  # parts of a batch, whose gradients are added up


@dataclass(frozen=True)
class Worker:
    rank: int
    count: int
    device: torch.device
    threads: int


def train(task: Task, schedule: Schedule, worker: Worker, resumed: State | None) -> Iterator[State]:
    """Yield the whole state after each epoch. Given one, carry on as if never stopped."""
    torch.set_num_threads(worker.threads)
    cv2.setNumThreads(1)
    torch.manual_seed(schedule.seed)
    network = task.build().to(worker.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if worker.device.type == "cpu":
        speed_up_layers(network)
    optimizer = _optimizer(network, schedule)
    history: list[dict[str, float]] = []
    best = b""
    if resumed:
        network.load_state_dict(resumed["network"])
        optimizer.load_state_dict(resumed["optimizer"])
        history, best = resumed["history"], resumed["best"]
    shared = nn.parallel.DistributedDataParallel(network) if worker.count > 1 else network
    task.settle(worker.device)
    slots, each = range(worker.rank, schedule.batch_size, worker.count), schedule.steps_per_epoch
    own = Batches(task.sample, np.cumsum(task.sampling_weights), schedule.seed, slots)
    remaining = range(len(history) * each, schedule.epochs * each)
    batches = feed(own, remaining, worker.device, worker.threads)

    for epoch in range(len(history), schedule.epochs):
        torch.manual_seed(hash((schedule.seed, epoch, worker.rank)))
        _start_training(network)
        loss_sum = torch.zeros((), device=worker.device)
        for step in range(epoch * each, (epoch + 1) * each):
            for group in optimizer.param_groups:
                group["lr"] = _learning_rate(schedule, step)
            loss_sum += _add_gradients(task, shared, next(batches), schedule.subdivisions)
            optimizer.step()
            optimizer.zero_grad()
        mean_loss = _sum_over_workers(loss_sum, worker) / (each * worker.count)
        if not math.isfinite(mean_loss):
            raise SkinrayError("training diverged. Lower --learning-rate")
        figures = validate(task, network, worker)
        score = sum(figures.values()) / len(figures)
        if all(score >= earlier["validation"] for earlier in history):
            best = weights_of(network)
        history.append({"epoch": epoch + 1, "loss": mean_loss, "validation": score, **figures})
        yield {
            "network": network.state_dict(),
            "optimizer": optimizer.state_dict(),
            "history": history,
            "best": best,
        }


def _start_training(network: nn.Module) -> None:
    """Frozen layers keep their batch statistics too."""
    for layer in network.train().modules():
        weights = list(layer.parameters())
        if weights and not any(weight.requires_grad for weight in weights):
            layer.eval()


def _add_gradients(task: Task, network: nn.Module, batch: list[Tensor], parts: int) -> Tensor:
    """Gives the batch's loss. Workers exchange their gradients only after the last part."""
    total = torch.zeros((), device=batch[0].device)
    for part, tensors in enumerate(zip(*(t.tensor_split(parts) for t in batch), strict=True), 1):
        pixels, *targets = (tensor.flatten(0, 1) for tensor in tensors)
        with getattr(network, "no_sync", nullcontext)() if part < parts else nullcontext():
            with mixed_precision(pixels.device):
                outputs = network(pixels)
            loss = task.loss(outputs, pixels, *targets) * (len(tensors[0]) / len(batch[0]))
            loss.backward()
        total += loss.detach()
    return total


@torch.no_grad()
def validate(task: Task, network: nn.Module, worker: Worker) -> dict[str, float]:
    def predict(pixels: np.ndarray) -> list[np.ndarray]:
        with mixed_precision(worker.device):
            outputs = network(torch.from_numpy(pixels).to(worker.device))
        return [output.float().cpu().numpy() for output in outputs]

    network.eval()
    if worker.count > 1:  # batch statistics differ by worker, and the first one's are kept
        for buffer in network.buffers():
            torch.distributed.broadcast(buffer, src=0)
    size = task.validation_size
    batches = [np.arange(start, min(size, start + 8)) for start in range(0, size, 8)]
    mine = range(worker.rank, len(batches), worker.count)
    shares = [{number: task.score(batches[number], predict) for number in mine}] * worker.count
    if worker.count > 1:
        torch.distributed.all_gather_object(shares, shares[0])
    scored = [shares[number % worker.count][number] for number in range(len(batches))]
    return task.figures({name: np.concatenate([s[name] for s in scored]) for name in scored[0]})


def _sum_over_workers(value: Tensor, worker: Worker) -> float:
    if worker.count > 1:
        torch.distributed.all_reduce(value)
    return value.item()


def _optimizer(network: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    parameters = [p for p in network.parameters() if p.requires_grad]
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    if schedule.optimizer == "sgd":
        return torch.optim.SGD(groups, momentum=0.9)
    return torch.optim.AdamW(groups, fused=True)


def _learning_rate(schedule: Schedule, step: int) -> float:
    if schedule.optimizer == "sgd":
        return schedule.learning_rate
    progress = (step + 0.5) / (schedule.epochs * schedule.steps_per_epoch)
    warm_up = min(1, progress / 0.03)
    return schedule.learning_rate * warm_up * (1 + math.cos(math.pi * progress)) / 2


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 only where the hardware has it: emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
