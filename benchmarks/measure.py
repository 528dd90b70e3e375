"""Time a whole command, and watch the memory of all its processes."""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

SKINRAY = Path(sys.executable).parent / "skinray"
_RAY_FOLDER = tempfile.TemporaryDirectory(dir="/tmp")  # so that no running cluster is joined


@dataclass
class Measured:
    seconds: float = 0
    peak_gb: float = 0  # of all processes, with shared pages counted once
    driver_peak_gb: float = 0
    first_result_seconds: float | None = None
    output: str = ""


def measure(
    command: list, has_result: Callable[[], bool] = lambda: False, cluster=None
) -> Measured:
    """With a `cluster`, the command gets its variables, and its processes count as well."""
    environment = cluster.env if cluster else os.environ | {"RAY_TMPDIR": _RAY_FOLDER.name}
    environment.pop("RAY_ADDRESS", None)
    result, started, next_sample = Measured(), time.monotonic(), 0.2
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        job = psutil.Popen(list(map(str, command)), env=environment, stdout=output, stderr=errors)
        roots = [job, psutil.Process(cluster.head.pid)] if cluster else [job]
        while job.poll() is None:
            result.seconds = time.monotonic() - started
            if result.first_result_seconds is None and has_result():
                result.first_result_seconds = result.seconds
            with suppress(psutil.Error):
                result.driver_peak_gb = max(result.driver_peak_gb, job.memory_info().rss / 1e9)
                if result.seconds > next_sample:  # reading it costs CPU time
                    next_sample = result.seconds + min(5, 0.3 + result.seconds / 2)
                    family = [p for root in roots for p in (root, *root.children(recursive=True))]
                    total = sum(process.memory_full_info().pss for process in family)
                    result.peak_gb = max(result.peak_gb, total / 1e9)
            time.sleep(0.02 if result.seconds < 5 else 0.1)
        result.seconds = time.monotonic() - started
        output.seek(0), errors.seek(0)
        result.output = output.read()
        if job.returncode:
            raise SystemExit(f"{command} failed:\n{result.output}{errors.read()}")
    return result
