"""`score`: a mask, features and a diagnosis for each photo."""

from typing import Any

from skinray.models.compose import with_prevalence, with_segmenter, with_verdicts
from skinray.models.folder import Model, find_model
from skinray.settings.scoring import DEFAULT_MODEL, ScoreSettings
from skinray.storage.store import Store
from skinray.workflows.archive_pass import run_pass


def run(settings: ScoreSettings) -> dict[str, Any]:
    def choose_model(own: Model | None) -> Model:
        store = Store.of(settings)
        if own and not settings.model:
            model = own
        else:
            model = find_model(store, settings.model or DEFAULT_MODEL)
        if settings.segmenter:
            model = with_segmenter(model, find_model(store, settings.segmenter))
        if settings.withhold is not None:
            model = with_verdicts(model, withhold=settings.withhold)
        return with_prevalence(model, settings.prevalence) if settings.prevalence else model

    return run_pass("score", settings, choose_model)
