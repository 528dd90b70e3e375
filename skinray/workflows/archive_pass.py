"""One pass over an archive, which `score` and `extract-features` both are."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from skinray import __version__
from skinray.environment import cache_folder, log
from skinray.errors import SkinrayError, UsageError
from skinray.models.compose import adjusted
from skinray.models.folder import Model, load_model
from skinray.models.spec import Preprocessing
from skinray.settings.scoring import PassSettings
from skinray.storage.entries import Entry
from skinray.storage.listing import Listing
from skinray.storage.mask_files import reconcile_masks
from skinray.storage.matching import report
from skinray.storage.photos import list_photos
from skinray.storage.results import Results
from skinray.storage.run_folder import RunFolder, RunRecord
from skinray.storage.schema import with_millimetres
from skinray.storage.store import Store
from skinray.workflows.progress import progress

ChooseModel = Callable[[Model | None], Model]  # from the run's own model, if it has one
_LIBRARIES = ("ray", "torch", "timm", "openvino", "opencv-python-headless", "pillow", "simplejpeg")


def run_pass(command: str, settings: PassSettings, choose_model: ChooseModel) -> dict[str, Any]:
    started = time.monotonic()
    store = Store.of(settings)
    folder = RunFolder(store.output(settings.run))
    model = choose_model(_own_model(folder) if folder.record() else None)
    model = adjusted(model, **settings.model_dump(include={"views", *Preprocessing.model_fields}))
    if model.training.get("classifier", {}).get("leaky"):
        log.warning("This model is LEAKY (--protocol paper): its probabilities are far too sure")
    listing = list_photos(store, settings.input)
    with folder.root.locked():
        job = _Pass(command, settings, folder, model, listing)
        job.score()
        job.tidy()
        return job.close(time.monotonic() - started)


class _Pass:
    def __init__(
        self,
        command: str,
        settings: PassSettings,
        folder: RunFolder,
        model: Model,
        listing: Listing,
    ) -> None:
        self.command, self.settings, self.folder = command, settings, folder
        self.model, self.listing = model, listing
        self.earlier = folder.record()
        if self.earlier:
            self._check_binding(self.earlier)
        # Once a run has masks it keeps them up to date, or they would outlive their rows.
        self.save_masks = settings.save_masks or bool(self.earlier and self.earlier.save_masks)
        self.results = Results(folder.results)
        self.todo = [entry for entry in listing.entries if self._is_due(entry)]

    def score(self) -> None:
        if self.earlier and not self.todo:
            self._begin(self.earlier.precision, self.earlier.device)
            return
        # Only now, since a run with nothing to do should not wait for Ray's import.
        from skinray.distributed.cluster import connected
        from skinray.distributed.resources import check_shared
        from skinray.distributed.scoring import place, score_entries

        log.info("%d photos, %d to do", len(self.listing.entries), len(self.todo))
        reader, masks = self.listing.reader, self.folder.masks if self.save_masks else None
        with connected():
            precision = self.earlier.precision if self.earlier else self.settings.precision
            placement = place(self.settings, precision)
            sample = [reader.locate(entry) for entry in self.todo[:1] if not entry.problem]
            check_shared([reader.base, *sample], [self.folder.root] if masks else [])
            if not placement.split and not any(cache_folder().glob("*.xml")):
                log.info("The first run on a machine prepares the networks, for up to a minute")
            self._begin(placement.precision, placement.device)
            with progress("Scoring", len(self.todo)) as advance, self.results.collecting() as add:
                for rows in score_entries(self.todo, reader, self.model, masks, placement):
                    add(with_millimetres(rows, self.record.mm_per_pixel))
                    advance(len(rows))

    def tidy(self) -> None:
        """Deal with vanished files and missing masks, and count what the run now holds."""
        rows, unlisted = self.results.rows, self.listing.unlisted
        present = {entry.path for entry in self.listing.entries}
        vanished = [path for path in rows if path not in present]
        prune = self.settings.prune and not unlisted
        if self.settings.prune and unlisted:
            log.warning("Nothing is pruned, since %s could not be listed", unlisted[0].path)
        away = [entry.path for entry in self.listing.entries if self._is_out_of_reach(entry)]
        report("files cannot be reached now, and keep their earlier rows", away)
        # A failure to read what is no longer there is not worth a row.
        gone = [path for path in vanished if prune or rows[path].stamp is None]
        self.results.remove(gone)
        if self.save_masks:
            reconcile_masks(self.folder.masks, self.results, drop_strays=prune)
        self.record.counts = {
            "images": len(present),
            "scored": len(self.todo),
            "errors": sum(rows[path].failed for path in present),
            "withheld": sum(rows[path].withheld for path in present),
            "skipped": len(self.listing.skipped),
            "vanished": len(vanished) - len(gone),
            "pruned": len(gone),
        }

    def close(self, seconds: float) -> dict[str, Any]:
        record = self.record
        speed = {
            "seconds": round(seconds, 2),
            "images_per_second": round(len(self.todo) / seconds, 2),
        }
        record.times |= {"finished": _now(), **speed}
        record.finished = True
        self.folder.save_record(record)
        if record.counts["errors"] == record.counts["images"]:
            (first,) = self.results.fetch([self.listing.entries[0].path], ["path", "error"])
            example = "{path}: {error}".format(**first.to_pylist()[0])
            raise SkinrayError(f"no image could be read ({example}). See {self.folder.results}")
        return {"run": str(self.folder.root), **record.counts, "device": record.device, **speed}

    def _is_due(self, entry: Entry) -> bool:
        row = self.results.rows.get(entry.path)
        if row and self._is_out_of_reach(entry):
            return False
        return row is None or row.stamp is None or row.stamp != entry.stamp

    def _is_out_of_reach(self, entry: Entry) -> bool:
        """Still listed or linked to, but its share may be away: no reason to lose a result."""
        row = self.results.rows.get(entry.path) if entry.stamp is None else None
        return row is not None and not row.failed

    def _check_binding(self, earlier: RunRecord) -> None:
        run = f"the run {self.folder.root}"
        if earlier.command != self.command:
            raise UsageError(f"{run} was made by `{earlier.command}`. Use that, or another RUN")
        if earlier.input_root != self.listing.root and not self.settings.moved:
            raise UsageError(
                f"{run} belongs to {earlier.input_root}. Give another RUN, or add --moved if "
                "that archive has only moved"
            )
        if earlier.model_hash != self.model.hash:
            raise UsageError(
                f"{run} was made with another model or preprocessing. Leave out those options to "
                "carry on as it began, or give another RUN"
            )
        if self.settings.precision not in (None, earlier.precision):
            raise UsageError(
                f"{run} is in {earlier.precision}. Leave out --precision, or give another RUN"
            )
        if self.settings.mm_per_pixel not in (None, earlier.mm_per_pixel):
            raise UsageError(
                f"{run} has {'another' if earlier.mm_per_pixel else 'no'} scale. Leave out "
                "--mm-per-pixel and multiply its sizes yourself, or give another RUN"
            )

    def _begin(self, precision: str, device: str) -> None:
        self.record = RunRecord(
            command=self.command,
            input_root=self.listing.root,
            model_hash=self.model.hash,
            precision=precision,
            mm_per_pixel=(self.earlier or self.settings).mm_per_pixel,
            save_masks=self.save_masks,
            device=device,
            settings=self.settings.model_dump(exclude={"input", "run", "s3_endpoint"}),
            versions={"skinray": __version__} | {name: version(name) for name in _LIBRARIES},
            times={"created": self.earlier.times["created"] if self.earlier else _now()},
        )
        self.record.times["started"] = _now()
        self.folder.save_record(self.record, first=not self.earlier)
        self.folder.save_skipped(self.listing.skipped)
        if (self.folder.model / "model.json").info() is None:
            self.model.save(self.folder.model)


def _own_model(folder: RunFolder) -> Model | None:
    """None if the run was killed before its copy was whole."""
    return load_model(folder.model) if (folder.model / "model.json").info() else None


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
