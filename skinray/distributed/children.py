"""Scoring in plain child processes, for so few photos that Ray's start would take longer."""

import os
import pickle
import subprocess
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import zip_longest
from typing import IO

import pyarrow as pa

from skinray.environment import REUSE_MEMORY, python_child
from skinray.errors import SkinrayError
from skinray.models.folder import Model
from skinray.storage.entries import Entry, Reader
from skinray.storage.location import Location

MOST_PHOTOS = 256
_SHARD = 8
_WORTH_A_CHILD = 24  # photos


def score_in_children(
    entries: Sequence[Entry], reader: Reader, model: Model, masks: Location | None, cores: int
) -> Generator[pa.Table, None, None]:
    """A child that dies leaves its rows out. Ray can then find the file that is to blame."""
    shards = [entries[start : start + _SHARD] for start in range(0, len(entries), _SHARD)]
    count = min(cores, max(1, len(entries) // _WORTH_A_CHILD))
    with ExitStack() as stack:
        pipes = [_start(stack) for _ in range(count)]
        for number, (orders, _) in enumerate(pipes):
            with suppress(BrokenPipeError), orders:
                pickle.dump((shards[number::count], reader, model, masks), orders)
        for tables in zip_longest(*(_received(answers) for _, answers in pipes)):
            yield from filter(None, tables)


def _start(stack: ExitStack) -> tuple[IO[bytes], IO[bytes]]:
    child = subprocess.Popen(
        **python_child(__name__, OMP_NUM_THREADS="1", **REUSE_MEMORY),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    stack.enter_context(child)
    stack.callback(child.kill)
    assert child.stdin and child.stdout
    return child.stdin, child.stdout


def _received(answers: IO[bytes]) -> Iterator[pa.Table]:
    with suppress(EOFError, pickle.UnpicklingError):
        while (answer := pickle.load(answers)) is not None:
            if isinstance(answer, SkinrayError):
                raise answer
            yield answer


def _work() -> Iterator[pa.Table | SkinrayError | None]:
    from skinray.models.pipeline import Inference, finish, prepare
    from skinray.networks.cpu_runtime import CpuRuntime

    shards, reader, model, masks = pickle.load(sys.stdin.buffer)
    try:
        infer = Inference(model, CpuRuntime)
        for shard in shards:
            yield finish(model, infer(prepare(model.spec, reader, shard)), masks)
    except SkinrayError as error:
        yield error
    yield None


if __name__ == "__main__":
    with open(os.dup(1), "wb") as parent:
        os.dup2(2, 1)  # a library that prints must not spoil the answers
        for done in _work():
            pickle.dump(done, parent)
            parent.flush()
