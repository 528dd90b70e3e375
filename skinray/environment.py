"""Process settings that every driver and worker needs before it imports other libraries."""

import logging
import os
import sys
from pathlib import Path
from typing import Any

log = logging.getLogger("skinray")

# A private Ray head runs under a stand-in HOME. Its workers find the real one here.
REAL_HOME = "SKINRAY_REAL_HOME"
# For workers: glibc would hand each batch's arrays back to the kernel, and fault them in again.
REUSE_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 32)}


def prepare_process() -> None:
    os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if REAL_HOME in os.environ:
        os.environ["HOME"] = os.environ.pop(REAL_HOME)


def cache_folder() -> Path:
    """Where networks are kept in the CPU runtime's form."""
    shared_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("SKINRAY_CACHE") or shared_cache / "skinray")


def inside_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def python_child(module: str, **variables: str) -> dict[str, Any]:
    """Arguments of `subprocess`, to run one of our modules on what this process can import."""
    environment = os.environ | variables | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return {"args": [sys.executable, "-P", "-m", module], "env": environment}
