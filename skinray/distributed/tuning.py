"""Folds side by side on Ray Tune. A trial is one fold's whole search, with its classifiers."""

import logging
import os
import uuid
from collections.abc import Callable, Sequence
from typing import Any
from unittest.mock import patch

import numpy as np
import safetensors.numpy
from ray import tune

from skinray.classifiers.fitted import Arrays
from skinray.distributed.experiments import experiment_storage
from skinray.distributed.resources import Resources, check_fit, check_shared
from skinray.environment import log
from skinray.errors import SkinrayError
from skinray.selection.samples import Samples
from skinray.storage.location import Location

Trial = Callable[[Samples], Arrays]
_QUIET_TUNE = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints even when asked not to
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Tune's own would turn Ctrl-C into a normal return
    "TUNE_WARN_EXCESSIVE_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "0",
}


def run_trials(
    trials: Sequence[Trial], samples: Samples, checkpoints: Location, workers: int | None
) -> list[Arrays]:
    """Each trial's arrays. Those that `checkpoints` already holds are not made again."""
    check_fit(workers, Resources.at_most().cpus, "CPUs")
    check_shared(outputs=[checkpoints.parent])
    files = [checkpoints / f"fold-{index}.safetensors" for index in range(len(trials))]
    todo = [index for index, file in enumerate(files) if file.info() is None]
    log.info("%d searches, %d to do", len(trials), len(todo))
    if todo:
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        with patch.dict(os.environ, _QUIET_TUNE):
            results = tune.Tuner(
                tune.with_parameters(_run_trial, trials=trials, samples=samples, files=files),
                param_space={"index": tune.grid_search(todo)},
                tune_config=tune.TuneConfig(max_concurrent_trials=workers, reuse_actors=True),
                run_config=tune.RunConfig(
                    **experiment_storage(checkpoints / f"tune-{uuid.uuid4().hex[:8]}"),
                    failure_config=tune.FailureConfig(max_failures=1),
                    callbacks=[_Announce()],
                    verbose=0,
                ),
            ).fit()
        if results.errors:  # `fit` does not raise them
            reason = str(results.errors[0]).strip().splitlines()[-1]
            raise SkinrayError(f"{len(results.errors)} of {len(todo)} searches failed: {reason}")
    return [safetensors.numpy.load(file.read()) for file in files]


class _Announce(tune.Callback):
    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        log.info("Search %d is done", trial.config["index"] + 1)


def _run_trial(
    config: dict[str, int], trials: Sequence[Trial], samples: Samples, files: Sequence[Location]
) -> dict[str, int]:
    arrays = trials[config["index"]](samples)
    packed = safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in arrays.items()})
    files[config["index"]].write(packed)
    return {"features": len(arrays["selected"])}
