"""What the cluster has, and the setups that would hang or lose output on it."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from skinray.errors import UsageError
from skinray.storage.location import LocalPath, Location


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
    present = Resources.at_most().gpus > 0
    if device == "gpu" and not present:
        raise UsageError("a GPU was asked for, and Ray sees none. Use --device cpu")
    return present and device != "cpu"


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
    here = ray.get_runtime_context().get_node_id()
    nodes = [
        n for n in ray.nodes() if n["Alive"] and n["NodeID"] != here and "CPU" in n["Resources"]
    ]
    if not nodes:
        return
    markers = [
        out / f".{uuid.uuid4().hex}.partial" for out in outputs if isinstance(out, LocalPath)
    ]
    wanted = [path for path in inputs if isinstance(path, LocalPath)] + markers
    try:
        for marker in markers:
            marker.write(b"")
        looks = [
            ray.remote(_first_unseen)
            .options(
                num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(n["NodeID"], True)
            )
            .remote(wanted)
            for n in nodes
        ]
        for node, unseen in zip(nodes, ray.get(looks), strict=True):
            if unseen:
                path = unseen.parent if unseen in markers else unseen
                raise UsageError(
                    f"the node {node['NodeName']} cannot see {path}. "
                    "Use s3://, or a share that every node mounts there"
                )
    finally:
        for marker in markers:
            marker.delete()


def _first_unseen(paths: Sequence[Location]) -> Location | None:
    return next((path for path in paths if not (path.info() or path.has_content())), None)
