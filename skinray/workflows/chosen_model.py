"""The model that a user's settings ask for."""

from skinray.environment import log
from skinray.models.compose import adjusted, with_prevalence, with_segmenter, with_verdicts
from skinray.models.folder import Model, find_model
from skinray.models.spec import Preprocessing
from skinray.settings.scoring import DEFAULT_MODEL, ScorerSettings, StepSettings
from skinray.storage.store import Store


def scoring_model(settings: ScorerSettings, own: Model | None = None) -> Model:
    """`own` is the model of the run that is carried on."""
    store = Store.of(settings)
    model = (
        own if own and not settings.model else find_model(store, settings.model or DEFAULT_MODEL)
    )
    if settings.segmenter:
        model = with_segmenter(model, find_model(store, settings.segmenter))
    if settings.withhold is not None:
        model = with_verdicts(model, withhold=settings.withhold)
    if settings.prevalence:
        model = with_prevalence(model, settings.prevalence)
    if model.training.get("classifier", {}).get("leaky"):
        log.warning("This model is LEAKY (--protocol paper): its probabilities are far too sure")
    return with_steps(model, settings)


def with_steps(model: Model, settings: StepSettings) -> Model:
    return adjusted(model, **settings.model_dump(include={"views", *Preprocessing.model_fields}))
