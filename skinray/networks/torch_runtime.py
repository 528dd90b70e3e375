"""Networks in batches on a GPU: uint8 in, channels-last, half precision if asked."""

import numpy as np
import torch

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

    @torch.inference_mode()
    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        with torch.autocast(self._device.type, torch.float16, enabled=self._half):
            outputs = self._network(torch.from_numpy(pixels).to(self._device))
        return [output.cpu().float().numpy() for output in outputs]
