"""SKINRAY_DATA=... python -m benchmarks.suite [SECTION ...]"""

import sys
import tempfile
from pathlib import Path

from benchmarks.suite import commands, features, scoring, training
from benchmarks.suite.workspace import Workspace

SECTIONS = {
    "small": scoring.small_photos,
    "large": scoring.large_photos,
    "sources": scoring.sources,
    "cores": scoring.cores,
    "models": scoring.other_models,
    "latency": scoring.latency,
    "features": features.against_peers,
    "commands": commands.through_each_interface,
    "training": training.feed_and_memory,
}

with tempfile.TemporaryDirectory() as scratch:
    workspace = Workspace(Path(scratch))
    for name in sys.argv[1:] or SECTIONS:
        print(f"\n{name}: {SECTIONS[name].__doc__}", flush=True)
        SECTIONS[name](workspace)
