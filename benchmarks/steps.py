"""Where a model's time goes, on one core and without Ray.

SKINRAY_DATA=... python -m benchmarks.steps [MODEL]
"""

import cProfile
import pstats
import sys
import tempfile
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.inputs import enlarged_ham10000
from skinray.models.folder import find_model
from skinray.models.pipeline import Inference, finish, prepare
from skinray.networks.cpu_runtime import CpuRuntime
from skinray.settings.base import CommandSettings
from skinray.settings.scoring import DEFAULT_MODEL
from skinray.storage.photos import list_photos
from skinray.storage.store import Store
from tests.support.files import write

PHOTOS, SHARD = 320, 32
STEPS = ("decode_photo", "resize_photo", "_run")
FINDINGS = ("look_at", "finding_columns", "strangeness")


def main(folder, model_name=DEFAULT_MODEL):
    store = Store.of(CommandSettings())
    model = find_model(store, model_name)
    listing = list_photos(store, str(write(folder, enlarged_ham10000(PHOTOS))))
    infer = Inference(model, CpuRuntime)

    def score(start):
        finish(model, infer(prepare(model.spec, listing.reader, listing.entries[start:][:SHARD])))

    score(0)
    with cProfile.Profile() as profile:
        for start in range(0, PHOTOS, SHARD):
            score(start)
    spent = {
        name: 1000 * own[3] / PHOTOS for (*_, name), own in pstats.Stats(profile).stats.items()
    }
    for name in ("score", *STEPS, *FINDINGS):
        print(f"{name}: {spent[name]:.2f} ms a photo")
    print(f"Measurements and flags: {sum(spent[name] for name in FINDINGS) / spent['score']:.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        main(Path(scratch), *sys.argv[1:])
