"""The shipped model on a bucket whose every request takes 30 ms more, against a local disk.

SKINRAY_DATA=... python -m benchmarks.slow_s3 [PHOTOS]
The server shares the cores, so name a lighter one than moto's in SKINRAY_TEST_S3.
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.inputs import enlarged_ham10000
from benchmarks.measure import SKINRAY, measure
from tests.support.files import write
from tests.support.s3 import KEYS, Bucket, s3_server

SCORE = [SKINRAY, "score", "--model", "deeplab-densenet"]


def main(folder, bucket, count):
    photos = enlarged_ham10000(count)
    source, remote = write(folder / "photos", photos), bucket.write("photos", photos)
    measure([*SCORE, next(source.iterdir()), folder / "warm"])
    local = measure([*SCORE, source, folder / "run", "--save-masks"])
    bucket.relay.delay = 0.03
    os.environ.update(KEYS, AWS_ENDPOINT_URL=bucket.relay.endpoint)
    slow = measure([*SCORE, remote, f"{bucket.url}/run", "--save-masks"])
    print(f"Local: {count / local.seconds:.2f} images/s; S3: {count / slow.seconds:.2f} images/s")
    print(f"S3 keeps {local.seconds / slow.seconds:.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, s3_server() as endpoint:
        main(Path(scratch), Bucket(endpoint), int(sys.argv[1]) if sys.argv[1:] else 1000)
