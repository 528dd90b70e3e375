"""From a spec to a torch module, which gives a tuple of the spec's `outputs`."""

import safetensors.torch
from torch import nn

from skinray.errors import UsageError
from skinray.networks.encoders import Backbone
from skinray.networks.specs import BackboneSpec, DetectorSpec, JointSpec, NetworkSpec, TrainedSpec
from skinray.networks.yolo import Detector


def build_network(spec: TrainedSpec, pretrained: bool = False) -> nn.Module:
    if isinstance(spec, DetectorSpec):
        return Detector(spec, pretrained)
    from skinray.networks.deeplab import Joint, Segmenter  # its library is slow to import

    return Joint(spec, pretrained) if isinstance(spec, JointSpec) else Segmenter(spec, pretrained)


def load_network(spec: NetworkSpec, weights: bytes | None) -> nn.Module:
    """Ready to infer. A backbone's weights are timm's, and not given."""
    if isinstance(spec, BackboneSpec):
        return Backbone(spec).eval()
    network = build_network(spec)
    try:
        network.load_state_dict(safetensors.torch.load(weights or b""))
    except (RuntimeError, safetensors.SafetensorError):
        raise UsageError(
            "the model's weights do not fit its model.json. Copy the model folder again"
        ) from None
    return network.eval()


def inherit(network: nn.Module, weights: bytes, left_behind: tuple[str, ...]) -> None:
    """Take over what fits of another network: its encoder at least."""

    def plain(name: str) -> str:
        return name.removeprefix("deeplab.")

    given = {plain(name): value for name, value in safetensors.torch.load(weights).items()}
    fitting = {
        name: given[plain(name)]
        for name, own in network.state_dict().items()
        if plain(name) in given and given[plain(name)].shape == own.shape
        if not name.startswith(left_behind)
    }
    network.load_state_dict(fitting, strict=False)


def weights_of(network: nn.Module) -> bytes:
    state = network.state_dict()
    return safetensors.torch.save({name: state[name].cpu().contiguous() for name in state})
