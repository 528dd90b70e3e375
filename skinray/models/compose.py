"""New models from the parts of others."""

from dataclasses import replace
from typing import Any

from skinray.errors import UsageError
from skinray.metrics.class_names import usual_name
from skinray.models.folder import SEEN_FILE, SEGMENTER_FILE, Model
from skinray.models.seen import NOTHING_SEEN, carry_over
from skinray.models.spec import ModelSpec, Preprocessing
from skinray.networks.specs import BackboneSpec, DetectorSpec
from skinray.storage.labels import class_name


def with_segmenter(model: Model, source: Model) -> Model:
    """`model`, with the masks of `source`."""
    role = source.spec.masking_role
    files = {name: content for name, content in model.files.items() if name != SEGMENTER_FILE}
    if weights := source.weights(role):
        files[SEGMENTER_FILE] = weights
    seen = carry_over(NOTHING_SEEN, source.files[SEEN_FILE], {"segmenter": "segmenter"})
    kept = {part: part for part in ("encoder", "classifier")}
    files[SEEN_FILE] = carry_over(seen, model.files[SEEN_FILE], kept)
    spec = model.spec.model_copy(update={"segmenter": source.spec.parts[role]})
    return Model(spec, files, model.training | {"segmenter": source.training.get(role)})


def with_backbone(source: Model, backbone: BackboneSpec) -> Model:
    """The masks of `source` beside `backbone`, with no classifier."""
    trained_on = source.spec.preprocessing.model_dump(include={"remove_hair", "equalise"})
    spec = ModelSpec(preprocessing=Preprocessing(**trained_on), backbone=backbone)
    return with_segmenter(Model(spec, {SEEN_FILE: NOTHING_SEEN}), source)


def adjusted(model: Model, views: bool | None, **preprocessing: bool | None) -> Model:
    """A setting that is None stays as the model has it."""
    given = {name: value for name, value in preprocessing.items() if value is not None}
    steps = model.spec.preprocessing.model_copy(update=given)
    if any(
        given[n] != getattr(model.spec.preprocessing, n) for n in given.keys() - {"remove_hair"}
    ):
        model = with_verdicts(model, as_trained=False)
    model = _changed(model, preprocessing=steps, views=model.spec.views if views is None else views)
    if (steps.mask_background or steps.crop) and len(model.spec.parts) < 2:
        raise UsageError(
            "--mask-background and --crop need a mask from one part of the model and features from "
            "another. Leave them out, or add --segmenter"
        )
    if steps.crop and isinstance(model.spec.network, DetectorSpec):
        raise UsageError("a detector must see the whole photo to place its box. Leave out --crop")
    if model.spec.views and not (model.spec.network or model.spec.backbone):
        raise UsageError("--views needs a model that gives features. Leave it out")
    return model


def with_prevalence(model: Model, given: dict[str, float]) -> Model:
    if model.spec.classifier is None:
        raise UsageError("this model gives no diagnosis. Leave out --prevalence")
    return with_verdicts(model, prevalence=class_shares(model.spec.classes, given))


def with_verdicts(model: Model, **fields: Any) -> Model:
    """Changes how the classifier's verdicts are given, if the model has one."""
    own = model.spec.classifier
    return _changed(model, classifier=own and own.model_copy(update=fields))


def class_shares(classes: tuple[str, ...], given: dict[str, float]) -> tuple[float, ...]:
    """From counts, shares or percentages, by the classes' own or usual names."""
    for spelling in (class_name, lambda name: usual_name(class_name(name))):
        amounts = {spelling(name): amount for name, amount in given.items()}
        if len(amounts) == len(given) and sorted(amounts) == sorted(map(spelling, classes)):
            return tuple(amounts[spelling(name)] / sum(amounts.values()) for name in classes)
    example = ",".join(f"{name}=N" for name in classes)
    raise UsageError(f"--prevalence must give each class once: {example}")


def _changed(model: Model, **fields: Any) -> Model:
    return replace(model, spec=model.spec.model_copy(update=fields))
