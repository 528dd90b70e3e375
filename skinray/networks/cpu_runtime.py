"""Networks on one CPU core, in OpenVINO. Only a network's first use on a machine needs torch."""

import hashlib
import pickle
import subprocess
from pathlib import Path

import numpy as np
import openvino
from filelock import FileLock

from skinray.environment import cache_folder, python_child
from skinray.errors import SkinrayError, UsageError
from skinray.networks.specs import NetworkSpec

_GRAPH_VERSION = 1  # raise it when a module in this package computes something else
ONE_CORE = {
    "INFERENCE_PRECISION_HINT": "f32",  # it would pick bfloat16 where the CPU has it
    "INFERENCE_NUM_THREADS": 1,
    "NUM_STREAMS": 1,
    "ENABLE_CPU_PINNING": False,  # every actor would pin itself to the same core
}


class CpuRuntime:
    def __init__(self, spec: NetworkSpec, weights: bytes | None) -> None:
        compiled = openvino.Core().compile_model(converted(spec, weights), "CPU", ONE_CORE)
        self._request = compiled.create_infer_request()

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        """One photo at a time: a batch would overflow the CPU's cache, and be slower."""
        each = [self._request.infer(photo[None]).to_tuple() for photo in pixels]
        return [np.concatenate(output) for output in zip(*each, strict=True)]


def converted(spec: NetworkSpec, weights: bytes | None) -> Path:
    recipe = f"{_GRAPH_VERSION} {openvino.__version__} {spec!r}".encode()
    target = cache_folder() / f"{hashlib.sha256(recipe + (weights or b'')).hexdigest()[:32]}.xml"
    if not target.exists():
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(target.with_suffix(".lock")):
                if not target.exists():
                    _convert_in_child(spec, weights, target)
        except OSError as error:
            raise UsageError(
                f"cannot write in {target.parent}: {error.strerror}. Set SKINRAY_CACHE to a folder"
            ) from None
    return target


def _convert_in_child(spec: NetworkSpec, weights: bytes | None, target: Path) -> None:
    child = subprocess.run(
        **python_child("skinray.networks.convert"),
        input=pickle.dumps((spec, weights, target)),
        capture_output=True,
    )
    last_line = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    if child.returncode == UsageError.exit_code:
        raise UsageError(last_line)
    if child.returncode:
        raise SkinrayError(f"cannot prepare a network for the CPU: {last_line}")
