"""What the cluster has, and the setups that would hang or lose output on it."""

import sys
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from skinray.distributed.cluster import is_private
from skinray.errors import UsageError
from skinray.storage.location import PARTIAL_ENDING, LocalPath, Location


@dataclass(frozen=True)
class Resources:
    cpus: int
    gpus: int

    @classmethod
    def now(cls) -> "Resources":
        totals = ray.cluster_resources()
        return cls(int(totals.get("CPU", 0)), int(totals.get("GPU", 0)))

    @classmethod
    def at_most(cls) -> "Resources":
        """With the nodes that an autoscaler may add."""
        now = cls.now()
        limits = ray._private.state.state.get_max_resources_from_cluster_config() or {}
        cpus, gpus = (int(min(limits.get(name, 0), 100_000)) for name in ("CPU", "GPU"))
        return cls(max(now.cpus, cpus), max(now.gpus, gpus))


def use_gpus(device: str) -> bool:
    present = device != "cpu" and Resources.at_most().gpus > 0
    if present and (is_private() or sys.platform == "darwin"):
        import torch

        # Ray also counts a laptop's GPU that is not NVIDIA's, or that a CPU-only torch cannot use.
        present = torch.cuda.is_available()
    if device == "gpu" and not present:
        raise UsageError("a GPU was asked for, and there is none with CUDA. Use --device cpu")
    return present


def check_fit(workers: int | None, room: int, what: str) -> None:
    """Ray would wait for ever for workers that cannot be placed."""
    if room < 1:
        raise UsageError(f"the cluster has no {what} for a worker. Add a node that has some")
    if workers and workers > room:
        raise UsageError(
            f"{workers} workers do not fit the cluster's {what}. Use --workers {room} or fewer"
        )


def check_shared(inputs: Sequence[Location] = (), outputs: Sequence[Location] = ()) -> None:
    """Every other node that can work must see the local paths, and the very same outputs."""
    markers = [
        out / f".{uuid.uuid4().hex}{PARTIAL_ENDING}"
        for out in outputs
        if isinstance(out, LocalPath)
    ]
    wanted = [path for path in inputs if isinstance(path, LocalPath)] + markers
    places = _other_nodes() if wanted else []
    if not places:
        return
    try:
        for marker in markers:
            marker.write(b"")
        looks = [ray.remote(_first_unseen).options(**place).remote(wanted) for place in places]
        for unseen in filter(None, ray.get(looks)):
            path = unseen.parent if unseen in markers else unseen
            raise UsageError(
                f"another node cannot see {path}. Use s3://, or a share that all mount there"
            )
    finally:
        for marker in markers:
            marker.delete()


def _other_nodes() -> list[dict[str, Any]]:
    """Task options that reach each. If no node can work yet, they reach the first to come up."""
    working = [n["NodeID"] for n in ray.nodes() if n["Alive"] and "CPU" in n["Resources"]]
    if not working:
        return [{"num_cpus": 1}]
    return [
        {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=True)}
        for node in working
        if node != ray.get_runtime_context().get_node_id()
    ]


def _first_unseen(paths: Sequence[Location]) -> Location | None:
    return next((path for path in paths if not (path.info() or path.has_content())), None)
