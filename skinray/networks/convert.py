"""Turn a torch network into the CPU runtime's form. Run as a child, so that torch's memory goes."""

import os
import pickle
import sys
from pathlib import Path

from skinray.errors import SkinrayError
from skinray.networks.specs import BackboneSpec, NetworkSpec


def convert(spec: NetworkSpec, weights: bytes | None, target: Path) -> None:
    import openvino
    import torch

    from skinray.networks.modules import load_network

    example = torch.zeros(1, spec.height, spec.width, 3, dtype=torch.uint8)
    program = torch.export.export(load_network(spec, weights), (example,))
    graph = openvino.convert_model(program, input=[(list(example.shape), openvino.Type.u8)])
    if isinstance(spec, BackboneSpec) and spec.int8:
        from skinray.networks.quantise import quantised

        graph = quantised(graph, spec)
    # A name of its own, since a converter whose parent was killed may still be running.
    partial = target.with_stem(f"partial-{os.getpid()}")
    openvino.save_model(graph, partial, compress_to_fp16=False)
    for ending in (".bin", ".xml"):  # the second marks the pair as whole
        os.replace(partial.with_suffix(ending), target.with_suffix(ending))


if __name__ == "__main__":
    try:
        convert(*pickle.load(sys.stdin.buffer))  # from the parent process, never from a file
    except SkinrayError as error:
        print(f"\n{error}", file=sys.stderr)
        sys.exit(error.exit_code)
