"""`train segmenter`: DeepLabv3+ from photos and their masks."""

from typing import Any

from skinray.networks.specs import SegmenterSpec
from skinray.settings.training import TrainSegmenterSettings
from skinray.workflows.fine_tuning import with_parent
from skinray.workflows.network_training import atrous_rates, run_training


def run(settings: TrainSegmenterSettings) -> dict[str, Any]:
    settings, parent = with_parent(settings, SegmenterSpec)
    shape = settings.model_dump(include=set(SegmenterSpec.model_fields))
    spec = SegmenterSpec(**shape, atrous_rates=atrous_rates(settings))
    return run_training(settings, lambda data: spec, parent)
