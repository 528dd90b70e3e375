"""The photos that a network trains and is validated on, from all the sets that were given."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from skinray.classifiers.splits import draw
from skinray.environment import log
from skinray.errors import UsageError
from skinray.models.seen import NOTHING_SEEN, remember, was_seen
from skinray.settings.base import ExtraData, LabelledSettings
from skinray.settings.training import NetworkSettings
from skinray.storage.matching import report
from skinray.storage.photos import list_masks, list_photos
from skinray.storage.store import Store
from skinray.training.examples import Example, Packer
from skinray.training.pack import Pack
from skinray.workflows.cohort import Cohort

_VALIDATION_SHARE = 0.1
Examples = list[Example]


@dataclass(frozen=True)
class TrainingData:
    training: list[Examples]
    shares: list[float]
    validation: list[Examples]
    groups: dict[str, str]  # of INPUT's photos, by SHA-256
    classes: tuple[str, ...]
    pack: Pack

    @property
    def used(self) -> Examples:
        return [example for own in (*self.training, *self.validation) for example in own]

    @property
    def counts(self) -> dict[str, int]:
        return {name: sum(map(len, getattr(self, name))) for name in ("training", "validation")}


def gather(settings: NetworkSettings, packer: Packer) -> TrainingData:
    own = settings.model_dump(include={*ExtraData.model_fields, *LabelledSettings.model_fields})
    main_set = ExtraData(**{name: own[name] for name in own if name in ExtraData.model_fields})
    tables = LabelledSettings(**{n: own[n] for n in own if n in LabelledSettings.model_fields})
    main, cohort = _load(main_set, tables, packer)
    bare = LabelledSettings(s3_endpoint=settings.s3_endpoint, s3_patience=settings.s3_patience)
    for extra in settings.extra_data:
        if extra.labels and "labels" not in own:
            raise UsageError("a segmenter learns no labels. Take them out of extra_data")
    extras = [(extra, _load(extra, bare, packer)[0]) for extra in settings.extra_data]

    given_validation = any(extra.part == "val" for extra in settings.extra_data)
    parts, groups = _split(cohort, main, given_validation)
    validation = [parts["val"]] + [_without(found, main) for e, found in extras if e.part == "val"]
    held_out = [example for examples in (*validation, parts["test"]) for example in examples]
    training = [parts["train"]] + [
        _without(found, held_out) for extra, found in extras if extra.part == "train"
    ]
    if not all(training) or not any(validation):
        raise UsageError(
            "there are too few usable photos to train and validate on. Give photos of at least "
            "two lesions, in both train and val if you give a split"
        )
    shares = _shares(training, [None, *(e.share for e, _ in extras if e.part == "train")])
    validation = list(filter(None, validation))
    classes = _classes(training, validation)
    data = TrainingData(training, shares, validation, groups, classes, Pack(packer.pack.folder))
    log.info("Training on {training} photos, validating on {validation}".format(**data.counts))
    return data


def _load(source: ExtraData, tables: LabelledSettings, packer: Packer) -> tuple[Examples, Cohort]:
    if not (source.masks or source.labels):
        raise UsageError(f"there is nothing to learn from {source.input}. Give masks or labels")
    log.info("Checking the photos of %s", source.input)
    store = Store.of(tables)
    photos = list_photos(store, source.input)
    cohort = Cohort(tables, [entry.path for entry in photos.entries], source.labels)
    labels = [""] * len(photos.entries)
    if source.labels:
        labels = cohort.labels(tables.label_column, source.class_map).tolist()
    masks = list_masks(store, source.masks) if source.masks else None
    return packer.load(photos, masks, labels), cohort


def _split(
    cohort: Cohort, examples: Examples, given_validation: bool
) -> tuple[dict[str, Examples], dict[str, str]]:
    """If no validation photos are given, a tenth of each class's lesions become them."""
    by_path = {example.path: example for example in examples}
    listed = [by_path.get(path) for path in cohort.photos.paths]
    groups = cohort.groups([example.sha256 if example else "" for example in listed])
    parts = cohort.parts(groups)
    parts = np.where(list(map(bool, listed)), "train" if parts is None else parts, "")
    if "val" not in parts and not given_validation:
        labels = np.array([example.label if example else "" for example in listed])
        for label in np.unique(labels):
            lesions = sorted(set(groups[(parts == "train") & (labels == label)]), key=draw)
            count = min(len(lesions) - 1, max(1, round(_VALIDATION_SHARE * len(lesions))))
            parts = np.where(np.isin(groups, lesions[:count]) & (parts == "train"), "val", parts)
    return (
        {p: list(filter(None, compress(listed, parts == p))) for p in ("train", "val", "test")},
        {e.sha256: group for e, group in zip(listed, groups.tolist(), strict=True) if e},
    )


def _classes(training: list[Examples], validation: list[Examples]) -> tuple[str, ...]:
    learnt, checked = ({e.label for own in s for e in own} - {""} for s in (training, validation))
    if lopsided := sorted(learnt ^ checked):
        raise UsageError(
            f"the class {lopsided[0]} needs lesions both to train and to validate on. Give more, "
            f"merge it with --class-map '{lopsided[0]}=other', or drop it: '{lopsided[0]}='"
        )
    if len(learnt) == 1:
        raise UsageError("the usable photos have fewer than two classes. Check the labels")
    return tuple(sorted(learnt))


def _without(examples: Examples, held: Examples) -> Examples:
    """Data sets overlap, so an extra one may hold photos that have another part."""
    record = remember(NOTHING_SEEN, "held", [e.path for e in held], [e.sha256 for e in held])
    repeats = was_seen(record, "held", [e.path for e in examples], [e.sha256 for e in examples])
    report(
        "extra photos are left out, since another set has them",
        [e.path for e in compress(examples, repeats)],
    )
    return list(compress(examples, ~repeats))


def _shares(sets: list[Examples], given: list[float | None]) -> list[float]:
    """Sets without a share divide what is left by their sizes."""
    left = 1 - sum(share or 0 for share in given)
    if left <= 0:
        raise UsageError("the shares of extra_data leave nothing for INPUT. Lower them")
    rest = sum(len(examples) for examples, share in zip(sets, given, strict=True) if not share)
    return [share or left * len(s) / rest for s, share in zip(sets, given, strict=True)]
