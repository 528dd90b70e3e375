"""Scoring on Ray Data: shards of the listing go out, and tables of rows come back."""

import logging
import pickle
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import ray
import ray.data

from skinray.distributed.cluster import is_private
from skinray.distributed.crashes import CrashLedger
from skinray.distributed.resources import Resources, check_fit, use_gpus
from skinray.distributed.stages import FusedStages, InferStage, Work, finish_stage, prepare_stage
from skinray.errors import UsageError
from skinray.models.folder import Model
from skinray.settings.scoring import USUAL_PRECISION, PassSettings
from skinray.storage.entries import Entry, Reader
from skinray.storage.location import Location

_SMALLEST_SHARD, _USUAL_SHARD, _LARGEST_SHARD = 2, 32, 256
_MANY_SHARDS = 50  # each costs the driver several milliseconds


@dataclass(frozen=True)
class Placement:
    split: bool
    gpu: bool
    precision: str
    workers: int
    grows: bool  # takes up nodes that join
    batch_size: int

    @property
    def device(self) -> str:
        return "gpu" if self.gpu else "cpu"


def place(settings: PassSettings, precision: str | None) -> Placement:
    """Pool sizes follow the cluster's resources."""
    gpu = settings.placement != "fused" and precision != "int8" and use_gpus(settings.device)
    split = gpu or settings.placement == "split"
    precision = precision or USUAL_PRECISION["gpu" if gpu else "cpu"]
    if precision == "float16" and not split:
        raise UsageError(
            "float16 needs a GPU. Use one, or leave out --precision and give a new RUN"
        )
    now, most = Resources.now(), Resources.at_most()
    check_fit(None, most.cpus, "CPUs")
    check_fit(settings.workers, *((most.gpus, "GPUs") if gpu else (most.cpus, "CPUs")))
    present = now.gpus if gpu else now.cpus // 2 if split else now.cpus
    # Network actors on CPUs must not grow into the cores of the tasks round them.
    grows = not (settings.workers or is_private() or (split and not gpu))
    workers = settings.workers or max(1, present)
    return Placement(split, gpu, precision, workers, grows, settings.batch_size)


def score_entries(
    entries: Sequence[Entry],
    reader: Reader,
    model: Model,
    masks: Location | None,
    placement: Placement,
) -> Generator[pa.Table, None, None]:
    ledger = CrashLedger()
    work = Work(
        model.spec, ray.put(model), reader, masks, ledger, placement.gpu, placement.precision
    )
    shards = [
        pa.table({"shard": [pickle.dumps(entries[start:end])]})
        for start, end in shard_bounds(len(entries), placement.workers)
    ]
    pool = _pool(placement, len(shards))
    # Not `from_arrow`, which starts workers only to look at the tables.
    dataset = _configured(ray.data.from_blocks(shards))
    del shards
    tables = {"batch_format": "pyarrow", "batch_size": None}
    if placement.split:
        # A share, which keeps Ray from fusing the stages; or none, where cores are that scarce.
        cores = 0.5 if Resources.at_most().cpus > placement.workers else 0
        dataset = (
            dataset.map_batches(prepare_stage, fn_args=[work], num_cpus=1, **tables)
            .map_batches(
                InferStage,
                fn_constructor_args=[work],
                compute=pool,
                num_cpus=cores,
                num_gpus=int(placement.gpu),
                batch_format="pyarrow",
                batch_size=placement.batch_size,
            )
            .map_batches(finish_stage, fn_args=[work], num_cpus=1, **tables)
        )
    else:
        dataset = dataset.map_batches(
            FusedStages, fn_constructor_args=[work], compute=pool, num_cpus=1, **tables
        )
    try:
        yield from dataset.iter_batches(prefetch_batches=0, **tables)
    finally:
        ledger.clear()


def shard_bounds(count: int, workers: int) -> Iterator[tuple[int, int]]:
    """Shards shrink towards the end, so that the workers finish together."""
    largest = min(_LARGEST_SHARD, max(_USUAL_SHARD, count // _MANY_SHARDS))
    start = 0
    while start < count:
        size = min(largest, max(_SMALLEST_SHARD, (count - start) // (6 * workers)))
        yield start, min(count, start + size)
        start += size


def _pool(placement: Placement, shards: int) -> ray.data.ActorPoolStrategy:
    size = min(placement.workers, shards)
    # A minimum of one lets the pool give way, when a lost node's actors need room elsewhere.
    return ray.data.ActorPoolStrategy(
        min_size=1,
        initial_size=size,
        max_size=shards if placement.grows else size,
        max_tasks_in_flight_per_actor=2,
    )


def _configured(dataset: ray.data.Dataset) -> ray.data.Dataset:
    """Progress and errors are ours to report, and a lost actor is no error."""
    dataset.context.enable_progress_bars = False
    dataset.context.raise_original_map_exception = True
    dataset.context.max_consecutive_actor_init_deaths = 10  # by default, one ends the job
    dataset.context.print_on_execution_start = False
    for handler in logging.getLogger("ray.data").handlers:
        if handler.name == "console":
            handler.setLevel(logging.CRITICAL)
    return dataset
