"""`extract-features`: the same pass as `score`, with a backbone of choice and no diagnosis."""

from dataclasses import replace
from typing import Any

from skinray.environment import log
from skinray.models.compose import with_backbone
from skinray.models.folder import Model, find_model
from skinray.networks.specs import BackboneSpec
from skinray.settings.scoring import ExtractFeaturesSettings
from skinray.storage.store import Store
from skinray.workflows.archive_pass import run_pass
from skinray.workflows.chosen_model import with_steps
from skinray.workflows.run_binding import check_hardware

_PAPERS_MODEL = "deeplab-densenet"
_PAPERS_BACKBONE = BackboneSpec(name="densenet201.tv_in1k", size=224, output="logits")


def run(settings: ExtractFeaturesSettings) -> dict[str, Any]:
    check_hardware(settings, settings.precision)  # before a minute goes into quantising

    def choose_model(own: Model | None) -> Model:
        usual = (own and own.spec.backbone) or _PAPERS_BACKBONE
        backbone = BackboneSpec(
            name=settings.backbone or usual.name,
            size=settings.backbone_size or usual.size,
            output=settings.features or usual.output,
            int8=settings.precision == "int8" or usual.int8,
        )
        if not own and backbone != _PAPERS_BACKBONE:
            _try_out(backbone)
        if own and not settings.segmenter:
            model = replace(own, spec=own.spec.model_copy(update={"backbone": backbone}))
        else:
            source = find_model(Store.of(settings), settings.segmenter or _PAPERS_MODEL)
            model = with_backbone(source, backbone)
        return with_steps(model, settings)

    return run_pass("extract-features", settings, choose_model)


def _try_out(backbone: BackboneSpec) -> None:
    """Before the run is bound to it. The machine then has it ready, too."""
    from skinray.networks.cpu_runtime import converted

    log.info("Trying %s, which takes up to a minute the first time", backbone.name)
    converted(backbone, None)
