"""What a run is bound to, so that rows of different meanings never lie side by side."""

from skinray.errors import UsageError
from skinray.models.folder import Model
from skinray.settings.scoring import PassSettings
from skinray.storage.location import Location
from skinray.storage.run_folder import RunRecord


def check_binding(
    earlier: RunRecord,
    folder: Location,
    command: str,
    input_root: str,
    model: Model,
    settings: PassSettings,
) -> None:
    run = f"the run {folder}"
    if earlier.command != command:
        raise UsageError(f"{run} was made by `{earlier.command}`. Use that, or another RUN")
    if earlier.input_root != input_root and not settings.moved:
        raise UsageError(
            f"{run} belongs to {earlier.input_root}. Give another RUN, or add --moved if "
            "that archive has only moved"
        )
    if settings.precision not in (None, earlier.precision):
        raise UsageError(
            f"{run} is in {earlier.precision}. Leave out --precision, or give another RUN"
        )
    if earlier.model_hash != model.hash:
        raise UsageError(
            f"{run} was made with another model or preprocessing. Leave out those options to "
            "carry on as it began, or give another RUN"
        )
    if settings.mm_per_pixel not in (None, earlier.mm_per_pixel):
        raise UsageError(
            f"{run} has {'another' if earlier.mm_per_pixel else 'no'} scale. Leave out "
            "--mm-per-pixel and multiply its sizes yourself, or give another RUN"
        )


def first_precision(settings: PassSettings, model: Model) -> str | None:
    """Of a new run; None leaves it to the device. A classifier gets features as it learnt them."""
    if model.spec.backbone and model.spec.backbone.int8:
        if settings.precision not in (None, "int8"):
            raise UsageError("this model was trained on int8 features. Leave out --precision")
        return "int8"
    if settings.precision == "int8":
        raise UsageError(
            "int8 is for `extract-features`, and for classifiers that were trained on such a run. "
            "Leave out --precision"
        )
    return settings.precision


def check_hardware(settings: PassSettings, precision: str | None) -> None:
    if settings.device == "gpu" and settings.placement == "fused":
        raise UsageError("the fused placement runs on CPUs only. Leave out --placement")
    if precision == "int8" and (settings.device == "gpu" or settings.placement == "split"):
        raise UsageError("int8 runs on CPUs only, in one step. Leave out --device and --placement")
