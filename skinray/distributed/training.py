"""The training loop on Ray Train: workers, checkpoints and resume."""

import logging
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ray
import ray.train
import torch
from ray.train.torch import TorchTrainer, get_device
from ray.util.queue import Queue

from skinray.distributed.cluster import is_private
from skinray.distributed.experiments import experiment_storage
from skinray.distributed.local_torch import LocalTorchConfig
from skinray.distributed.resources import Resources, check_fit, check_shared, use_gpus
from skinray.environment import REUSE_MEMORY, log
from skinray.errors import UsageError
from skinray.storage.location import Location
from skinray.training.loop import Schedule, State, Task, Worker, train

_STATE_FILE = "state.pt"
_SMALLEST_BATCH = 2  # batch normalisation fails on one photo
_USUAL_BATCH = 8  # and is poor below this


def train_on_cluster(
    task: Task, schedule: Schedule, checkpoints: Location, device: str, workers: int | None
) -> State:
    """The last state. Checkpoints found in `checkpoints` are carried on from."""
    on_gpus = use_gpus(device)
    now, most = Resources.now(), Resources.at_most()
    check_fit(workers, *((most.gpus, "GPUs") if on_gpus else (most.cpus, "CPUs")))
    smallest = _SMALLEST_BATCH * schedule.subdivisions * (workers or 1)
    if schedule.batch_size < smallest:
        raise UsageError(
            f"these workers and subdivisions need a batch size of at least {smallest}. "
            "Raise --batch-size, or lower --workers or --subdivisions"
        )
    present = now.gpus if on_gpus else now.cpus
    fitting = schedule.batch_size // (_USUAL_BATCH * schedule.subdivisions)
    workers = workers or max(1, min(present, fitting))
    threads = _cores_each(workers, on_gpus)
    check_shared(outputs=[checkpoints.parent])
    logging.getLogger("ray.train").setLevel(logging.ERROR)
    with _announcer(schedule.epochs) as news, tempfile.TemporaryDirectory() as scratch, _ctrl_c():
        local = LocalTorchConfig(backend="nccl" if on_gpus else "gloo", folder=scratch)
        result = TorchTrainer(
            _run_worker,
            train_loop_config={
                "task": ray.put(task),
                "schedule": schedule,
                "threads": threads,
                "news": news,
            },
            torch_config=local if is_private() else None,
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers,
                use_gpu=on_gpus,
                resources_per_worker={"CPU": threads, "GPU": int(on_gpus)},
            ),
            run_config=ray.train.RunConfig(
                **experiment_storage(checkpoints),
                checkpoint_config=ray.train.CheckpointConfig(num_to_keep=2),
                failure_config=ray.train.FailureConfig(max_failures=2),
                worker_runtime_env={"env_vars": REUSE_MEMORY},
            ),
        ).fit()
    return _load(result.checkpoint)


@contextmanager
def _ctrl_c() -> Iterator[None]:
    """Ray Train takes Ctrl-C over for good, and answers it by ending the caller's process."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit:
        raise KeyboardInterrupt from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)


@contextmanager
def _announcer(epochs: int) -> Iterator[Queue]:
    """Log the epochs that a worker puts in the queue. Workers' own output is not shown."""
    news = Queue(actor_options={"num_cpus": 0})

    def announce() -> None:
        with suppress(ray.exceptions.RayError):
            while epoch := news.get():
                text = "Epoch {epoch} of {epochs}: loss {loss:.4f}, validation {validation:.4f}"
                log.info(text.format(epochs=epochs, **epoch))

    listener = threading.Thread(target=announce, daemon=True)
    listener.start()
    try:
        yield news
    finally:
        news.put(None)
        listener.join()
        news.shutdown(force=True)


def _cores_each(workers: int, on_gpus: bool) -> int:
    """As many as still let all the workers find room on the nodes that are up."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    for cores in range(8, 1, -1):
        places = (
            min(node.get("CPU", 0) // cores, node.get("GPU", 0) if on_gpus else workers)
            for node in nodes
        )
        if sum(places) >= workers:
            return cores
    return 1


def _run_worker(config: dict[str, Any]) -> None:
    context = ray.train.get_context()
    worker = Worker(
        context.get_world_rank(), context.get_world_size(), get_device(), config["threads"]
    )
    checkpoint = ray.train.get_checkpoint()
    resumed = _load(checkpoint) if checkpoint else None
    for state in train(ray.get(config["task"]), config["schedule"], worker, resumed):
        with tempfile.TemporaryDirectory() as folder:
            saved = None
            if worker.rank == 0:
                torch.save(state, Path(folder, _STATE_FILE))
                saved = ray.train.Checkpoint.from_directory(folder)
            ray.train.report(state["history"][-1], saved)
        if worker.rank == 0:
            config["news"].put(state["history"][-1])


def _load(checkpoint: ray.train.Checkpoint) -> State:
    with checkpoint.as_directory() as folder:
        return torch.load(Path(folder, _STATE_FILE), map_location="cpu", weights_only=True)
