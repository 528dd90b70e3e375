"""`train segmenter`: DeepLabv3+ from photos and their masks."""

import hashlib
from dataclasses import asdict
from itertools import compress
from typing import Any

import numpy as np

from skinray.classifiers.splits import draw
from skinray.distributed.cluster import connected
from skinray.distributed.training import train_on_cluster
from skinray.environment import log
from skinray.errors import UsageError
from skinray.models.folder import (
    CHECKPOINTS,
    SEEN_FILE,
    SEGMENTER_FILE,
    Model,
    ModelSpec,
    check_free,
)
from skinray.models.seen import remember, was_seen
from skinray.networks.specs import SegmenterSpec
from skinray.settings import TrainSegmenterSettings
from skinray.storage.matching import report
from skinray.storage.photos import list_masks, list_photos
from skinray.storage.store import Store
from skinray.training.examples import Example, fingerprint, load_examples
from skinray.training.loop import Schedule
from skinray.training.segmentation import SegmentationTask, example_table
from skinray.workflows.cohort import Cohort

_VALIDATION_SHARE = 0.1
_FEWEST_SAMPLES = 512


def run(settings: TrainSegmenterSettings) -> dict[str, Any]:
    store = Store.of(settings)
    folder = store.output(settings.model)
    check_free(folder)
    spec = _network(settings)

    def load(photos: str, masks: str) -> list[Example]:
        log.info("Checking the photos and masks of %s", photos)
        return load_examples(list_photos(store, photos), list_masks(store, masks), spec)

    main = load(settings.input, settings.masks)
    extras = [(extra, load(extra.input, extra.masks)) for extra in settings.extra_data]
    main_training, main_validation, main_test = _split(settings, main)
    validation = [main_validation] + [
        _without(found, main) for extra, found in extras if extra.part == "val"
    ]
    held_out = [example for examples in (*validation, main_test) for example in examples]
    training = [main_training] + [
        _without(found, held_out) for extra, found in extras if extra.part == "train"
    ]
    if not all(training) or not any(validation):
        raise UsageError(
            "there are too few usable photos to train and validate on. Give photos with masks "
            "of at least two lesions, in both train and val if you give a split"
        )
    validation = list(filter(None, validation))
    counts = {"training": sum(map(len, training)), "validation": sum(map(len, validation))}
    log.info("Training on {training} photos, validating on {validation}".format(**counts))

    shares = _shares(training, [None, *(e.share for e, _ in extras if e.part == "train")])
    task = SegmentationTask(
        spec,
        settings.pretrained,
        example_table(training, shares),
        example_table(validation, [1] * len(validation)),
    )
    task.build()  # a wrong encoder or a failed download is best found here
    schedule = _schedule(settings, counts["training"])
    used = [example for examples in (*training, *validation) for example in examples]
    # Ray Train resumes any run of the same name, so the name stands for recipe and data.
    recipe = repr((spec, settings.pretrained, schedule, shares, counts, fingerprint(used)))
    checkpoints = folder / CHECKPOINTS / hashlib.sha256(recipe.encode()).hexdigest()[:16]
    with folder.locked(), connected():
        state = train_on_cluster(task, schedule, checkpoints, settings.device, settings.workers)
        best = max(state["history"], key=lambda epoch: epoch["validation"])
        results = {"photos": counts, "best_epoch": best["epoch"], "jaccard": best["validation"]}
        seen = remember(None, "segmenter", [e.path for e in used], [e.sha256 for e in used])
        record = {"credit": settings.credit, "schedule": asdict(schedule), **results}
        Model(
            ModelSpec(segmenter=spec),
            {SEGMENTER_FILE: state["best"], SEEN_FILE: seen},
            {"segmenter": record | {"history": state["history"]}},
        ).save(folder)
        (folder / CHECKPOINTS).delete_folder()
    return {"model": str(folder), **results}


def _network(settings: TrainSegmenterSettings) -> SegmenterSpec:
    # The usual rates of 6, 12 and 18 suit 512 px. On a small map they would sample only padding.
    step = max(1, max(settings.width, settings.height) // 256)
    return SegmenterSpec(
        encoder=settings.encoder,
        width=settings.width,
        height=settings.height,
        decoder_channels=settings.decoder_channels,
        atrous_rates=(2 * step, 3 * step, 4 * step),
    )


def _split(settings: TrainSegmenterSettings, examples: list[Example]) -> list[list[Example]]:
    """Training, validation and test photos. A tenth of the lesions validates if none is given."""
    if not examples:
        return [[], [], []]
    cohort = Cohort(settings, [e.path for e in examples], [e.sha256 for e in examples])
    groups = cohort.groups()
    parts = cohort.parts(groups)
    parts = np.full(len(examples), "train") if parts is None else parts
    if "val" not in parts and not any(extra.part == "val" for extra in settings.extra_data):
        lesions = sorted(set(groups[parts == "train"]), key=draw)
        chosen = lesions[: max(1, round(_VALIDATION_SHARE * len(lesions)))]
        parts = np.where(np.isin(groups, chosen) & (parts == "train"), "val", parts)
    return [[examples[i] for i in np.flatnonzero(parts == p)] for p in ("train", "val", "test")]


def _without(examples: list[Example], held_out: list[Example]) -> list[Example]:
    """Data sets overlap, so an extra one may hold photos that have another part."""
    record = remember(None, "held", [e.path for e in held_out], [e.sha256 for e in held_out])
    repeats = was_seen(record, "held", [e.path for e in examples], [e.sha256 for e in examples])
    report(
        "extra photos are left out, since another set has them",
        [e.path for e in compress(examples, repeats)],
    )
    return list(compress(examples, ~repeats))


def _shares(sets: list[list[Example]], given: list[float | None]) -> list[float]:
    """Sets without a share divide what is left by their sizes."""
    left = 1 - sum(share or 0 for share in given)
    if left <= 0:
        raise UsageError("the shares of extra_data leave nothing for INPUT. Lower them")
    rest = sum(len(examples) for examples, share in zip(sets, given, strict=True) if not share)
    return [share or left * len(s) / rest for s, share in zip(sets, given, strict=True)]


def _schedule(settings: TrainSegmenterSettings, photos: int) -> Schedule:
    samples = settings.samples_per_epoch or max(photos, _FEWEST_SAMPLES)
    return Schedule(
        epochs=settings.epochs,
        steps_per_epoch=max(1, samples // settings.batch_size),
        batch_size=settings.batch_size,
        optimizer=settings.optimizer,
        learning_rate=settings.learning_rate,
        weight_decay=settings.weight_decay,
        seed=settings.seed,
    )
