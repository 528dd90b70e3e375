"""Let the training workers of a private cluster meet through a file.

Ray Train has them meet at torch's TCP store, which listens on every network interface.
"""

import os
import tempfile
from dataclasses import dataclass
from typing import Any

import ray
from ray.train.torch.config import TorchConfig, _TorchBackend
from torch.distributed import init_process_group


@dataclass
class LocalTorchConfig(TorchConfig):
    folder: str = ""

    @property
    def backend_cls(self) -> type:
        return _FileBackend


class _FileBackend(_TorchBackend):
    def on_start(self, worker_group: Any, backend_config: LocalTorchConfig) -> None:
        # A new file for each start, since a failed group leaves its own behind.
        meeting = os.path.join(tempfile.mkdtemp(dir=backend_config.folder), "store")
        count = len(worker_group)
        arguments = (backend_config.backend, meeting, count)
        ray.get([worker_group.execute_single_async(n, _join, n, *arguments) for n in range(count)])


def _join(rank: int, backend: str, meeting: str, count: int) -> None:
    init_process_group(backend, f"file://{meeting}", rank=rank, world_size=count)
