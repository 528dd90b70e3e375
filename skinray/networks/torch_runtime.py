"""Networks in batches on a GPU: uint8 in, channels-last, half precision if asked."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from skinray.errors import UsageError
from skinray.networks.modules import load_network
from skinray.networks.specs import NetworkSpec


class TorchRuntime:
    def __init__(self, spec: NetworkSpec, weights: bytes | None, gpu: bool, precision: str) -> None:
        if gpu and not torch.cuda.is_available():
            raise UsageError(
                "Ray counts a GPU that torch cannot use. Mend the driver, or use --device cpu"
            )
        self._device = torch.device("cuda" if gpu else "cpu")
        self._half = precision == "float16"
        if gpu:
            torch.backends.cudnn.allow_tf32 = False  # float32 must mean float32
        self._network = load_network(spec, weights).to(self._device)
        self._network.to(memory_format=torch.channels_last)
        self._run = _Recorded(self._forward) if gpu else self._forward

    @torch.inference_mode()
    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        return [output.numpy() for output in self._run(torch.from_numpy(pixels))]

    def _forward(self, pixels: Tensor) -> list[Tensor]:
        with torch.autocast(self._device.type, torch.float16, self._half, cache_enabled=False):
            return [output.float() for output in self._network(pixels)]


class _Recorded:
    """A CUDA graph of the largest batch so far. The GPU finishes these small layers sooner than
    Python can start them one by one.
    """

    def __init__(self, forward: Callable[[Tensor], Sequence[Tensor]]) -> None:
        self._forward, self._pixels = forward, torch.empty(0)

    def __call__(self, pixels: Tensor) -> list[Tensor]:
        count = len(pixels)
        if count > len(self._pixels):
            self._record(pixels.cuda())
        self._pixels[:count].copy_(pixels.pin_memory(), non_blocking=True)
        self._graph.replay()
        outputs = [output[:count].to("cpu", non_blocking=True) for output in self._outputs]
        torch.cuda.synchronize()
        return outputs

    def _record(self, pixels: Tensor) -> None:
        self._forward(pixels)  # the libraries set themselves up in a first run, outside the graph
        self._pixels, self._graph = pixels, torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
            self._outputs = self._forward(pixels)
