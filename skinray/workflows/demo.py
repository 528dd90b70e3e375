"""`demo`: score drawn sample images with the default model, and report on them."""

from typing import Any

import simplejpeg

from skinray.environment import cache_folder
from skinray.imaging.synthetic import KINDS, draw_lesion, mottle
from skinray.settings.review import ReportSettings
from skinray.settings.scoring import DemoSettings, ScoreSettings
from skinray.storage.location import LocalPath
from skinray.workflows import report, score

_SAMPLES = 12


def run(settings: DemoSettings) -> dict[str, Any]:
    photos = sample_photos()
    scoring = ScoreSettings(input=photos, save_masks=True, **settings.model_dump())
    summary = score.run(scoring)
    page = report.run(ReportSettings(**settings.model_dump(include={*ReportSettings.model_fields})))
    return summary | {"photos": photos, "report": page["report"]}


def sample_photos() -> str:
    """The folder of sample images, drawn if they are not there."""
    folder = LocalPath(str(cache_folder().absolute() / "samples"))
    for seed in range(_SAMPLES):
        kind = KINDS[seed % len(KINDS)]
        file = folder / f"synthetic_{seed:02d}_{kind}.jpg"
        if file.info() is None:
            file.write(simplejpeg.encode_jpeg(mottle(draw_lesion(seed, kind)[0], seed), quality=90))
    return str(folder)
