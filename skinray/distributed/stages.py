"""The three steps of scoring, in the shapes that Ray Data's workers call."""

import pickle
from dataclasses import dataclass
from functools import cached_property, partial

import pyarrow as pa
import ray

from skinray.distributed.crashes import CrashLedger
from skinray.models.folder import Model
from skinray.models.pipeline import Inference, finish, prepare
from skinray.models.spec import ModelSpec
from skinray.storage.entries import Reader
from skinray.storage.location import Location


@dataclass(frozen=True)
class Work:
    spec: ModelSpec
    model_reference: ray.ObjectRef  # so that the weights travel once to each node
    reader: Reader
    masks: Location | None
    ledger: CrashLedger
    gpu: bool
    precision: str

    @cached_property
    def model(self) -> Model:
        return ray.get(self.model_reference)


def prepare_stage(shards: pa.Table, work: Work) -> pa.Table:
    entries = [entry for shard in shards["shard"].to_pylist() for entry in pickle.loads(shard)]
    return prepare(work.spec, work.reader, entries, work.ledger.guard_for(entries))


def finish_stage(inferred: pa.Table, work: Work) -> pa.Table:
    return finish(work.model, inferred, work.masks)


class InferStage:
    """The networks alone, on a GPU if there is one."""

    def __init__(self, work: Work) -> None:
        self._work = work

    def __call__(self, prepared: pa.Table) -> pa.Table:
        return self._inference(prepared)

    # Not in the constructor, where Ray Data would hide an error's message and try again.
    @cached_property
    def _inference(self) -> Inference:
        from skinray.networks.torch_runtime import TorchRuntime

        runtime = partial(TorchRuntime, gpu=self._work.gpu, precision=self._work.precision)
        return Inference(self._work.model, runtime)


class FusedStages:
    """All three steps on one core, so that pixels never travel."""

    def __init__(self, work: Work) -> None:
        self._work = work

    def __call__(self, shards: pa.Table) -> pa.Table:
        prepared = prepare_stage(shards, self._work)
        return finish_stage(self._inference(prepared), self._work)

    @cached_property
    def _inference(self) -> Inference:
        from skinray.networks.cpu_runtime import CpuRuntime

        return Inference(self._work.model, CpuRuntime)
