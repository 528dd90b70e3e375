"""`score`: a mask, features and a diagnosis for each photo."""

from functools import partial
from typing import Any

from skinray.settings.scoring import ScoreSettings
from skinray.workflows.archive_pass import run_pass
from skinray.workflows.chosen_model import scoring_model


def run(settings: ScoreSettings) -> dict[str, Any]:
    return run_pass("score", settings, partial(scoring_model, settings))
