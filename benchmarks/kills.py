"""Twenty kills at random moments, of the driver or of an actor, on one run of a living archive.

python -m benchmarks.kills
"""

import hashlib
import os
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.support.files import photo, rows_of, write
from tests.support.models import save_tiny_model
from tests.support.processes import descendants, finish, ray_cluster, start, wait_for

KILLS, PHOTOS = 20, 3000


def main(folder, cluster):
    rng, run, killed = random.Random(0), folder / "run", Counter()
    files = {f"{n:04d}.jpg": photo(n % 50) + b"%dSLOW" % n for n in range(PHOTOS)}
    source, model = write(folder / "in", files), save_tiny_model(folder / "model")

    def launch():
        return start("score", source, run, "--model", model, "--save-masks", env=cluster.client_env)

    def paths_so_far():
        return set(rows_of(run)) if list(run.glob("results/*.parquet")) else set()

    job, known = launch(), set()
    while killed.total() < KILLS:
        time.sleep(rng.uniform(0, 12))
        assert job.poll() is None, f"the job ended before kill {killed.total() + 1}"
        if rng.random() < 0.5:
            rng.choice(wait_for(lambda: descendants(cluster.head, "FusedStages"))).kill()
            killed["actor"] += 1
        else:
            job.kill()
            finish(job)
            replaced = {path: photo(rng.randrange(50)) for path in rng.sample(sorted(files), 30)}
            files |= replaced
            write(source, replaced)
            job = launch()
            killed["driver"] += 1
        earlier, known = known, paths_so_far()
        assert earlier <= known, "a row was lost"
    assert finish(job).returncode == 0

    hashes = {path: row["sha256"] for path, row in rows_of(run).items() if not row["error"]}
    assert hashes == {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}
    assert len(os.listdir(run / "masks")) == PHOTOS
    print(
        f"Killed {dict(killed)}; {len(known)} rows at the last kill; {PHOTOS} right rows and masks"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ray_cluster(cpus=2) as started:
        main(Path(scratch), started)
