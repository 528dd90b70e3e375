"""A backbone's convolutions in int8."""

import nncf
import numpy as np
import openvino

from skinray.errors import UsageError
from skinray.imaging.synthetic import KINDS, draw_hairs, draw_lesion, mottle
from skinray.networks.cpu_runtime import ONE_CORE
from skinray.networks.specs import BackboneSpec

_CALIBRATING, _CHECKING = 32, 12  # pictures
_MOST_ERROR = 0.5  # of how far the features of different pictures lie apart


def quantised(graph: openvino.Model, spec: BackboneSpec) -> openvino.Model:
    """Ranges come from drawn pictures, so that a photo's features depend on no other photo."""
    pictures = [_picture(seed, spec.size) for seed in range(_CALIBRATING + _CHECKING)]
    exact = _features(graph, pictures[_CALIBRATING:])
    # DenseNet joins maps of very different ranges. One scale for them all doubles the error.
    in_float = {node.get_type_name() for node in graph.get_ops()} - {"Convolution", "Parameter"}
    graph = nncf.quantize(
        graph,
        nncf.Dataset(pictures[:_CALIBRATING]),
        subset_size=_CALIBRATING,
        ignored_scope=nncf.Scope(types=sorted(in_float), validate=False),
        # Weights of 7 bits, since sums of 8 overflow on processors without VNNI.
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix.ENABLE
        ),
    )
    errors = _features(graph, pictures[_CALIBRATING:]) - exact
    if errors.std(axis=0).mean() > _MOST_ERROR * exact.std(axis=0).mean():
        raise UsageError(f"int8 spoils the features of {spec.name}. Leave out --precision")
    return graph


def _picture(seed: int, size: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    pixels = mottle(draw_lesion(seed, KINDS[seed % len(KINDS)], size, size)[0], seed)
    pixels = draw_hairs(pixels, seed, count=int(rng.choice([0, 0, 5, 15])))
    contrast, gains = rng.uniform(0.8, 1.3), rng.uniform(0.8, 1.15) * rng.uniform(0.92, 1.08, 3)
    return ((pixels * gains - 150) * contrast + 150).clip(0, 255).astype(np.uint8)[None]


def _features(graph: openvino.Model, pictures: list[np.ndarray]) -> np.ndarray:
    compiled = openvino.Core().compile_model(graph, "CPU", ONE_CORE)
    return np.concatenate([compiled(picture)[0] for picture in pictures])
