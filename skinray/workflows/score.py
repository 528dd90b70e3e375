"""`score`: a mask, features and a diagnosis for each photo."""

from typing import Any

from skinray.models.folder import Model, find_model
from skinray.settings import DEFAULT_MODEL, ScoreSettings
from skinray.storage.store import Store
from skinray.workflows.archive_pass import run_pass


def run(settings: ScoreSettings) -> dict[str, Any]:
    def choose_model(own: Model | None) -> Model:
        if own and not settings.model:
            return own
        return find_model(Store.of(settings), settings.model or DEFAULT_MODEL)

    return run_pass("score", settings, choose_model)
