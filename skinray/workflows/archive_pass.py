"""One pass over an archive, which `score` and `extract-features` both are."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import pyarrow as pa

from skinray import __version__
from skinray.distributed.children import MOST_PHOTOS, score_in_children
from skinray.environment import cache_folder, log
from skinray.errors import SkinrayError
from skinray.models.folder import Model, load_model
from skinray.settings.scoring import USUAL_PRECISION, PassSettings
from skinray.storage.entries import Entry
from skinray.storage.listing import Listing
from skinray.storage.location import Location
from skinray.storage.mask_files import reconcile_masks
from skinray.storage.matching import report
from skinray.storage.photos import list_photos
from skinray.storage.results import Results
from skinray.storage.run_folder import RunFolder, RunRecord
from skinray.storage.schema import with_millimetres
from skinray.storage.store import Store
from skinray.workflows.progress import progress
from skinray.workflows.run_binding import check_binding, check_hardware, first_precision

ChooseModel = Callable[[Model | None], Model]  # from the run's own model, if it has one
_LIBRARIES = ("ray", "torch", "timm", "openvino", "opencv-python-headless", "pillow", "simplejpeg")


def run_pass(command: str, settings: PassSettings, choose_model: ChooseModel) -> dict[str, Any]:
    started = time.monotonic()
    store = Store.of(settings)
    folder = RunFolder(store.output(settings.run))
    model = choose_model(_own_model(folder) if folder.record() else None)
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
            check_binding(self.earlier, folder.root, command, listing.root, model, settings)
        self.precision = (
            self.earlier.precision if self.earlier else first_precision(settings, model)
        )
        check_hardware(settings, self.precision)
        # Once a run has masks it keeps them up to date, or they would outlive their rows.
        self.save_masks = settings.save_masks or bool(self.earlier and self.earlier.save_masks)
        self.results = Results(folder.results)
        self.todo = [entry for entry in listing.entries if self._is_due(entry)]

    def score(self) -> None:
        if self.earlier and not self.todo:
            self._begin(self.earlier.precision, self.earlier.device)
            return
        # Only now, since a run with nothing to do should not wait for Ray's import.
        from skinray.distributed.cluster import ray_is_wanted, usable_cores

        log.info("%d photos, %d to do", len(self.listing.entries), len(self.todo))
        reader, masks = self.listing.reader, self.folder.masks if self.save_masks else None
        left = self.todo
        if self._suits_children() and not ray_is_wanted():
            self._begin(self.precision or USUAL_PRECISION["cpu"], "cpu")
            tables = score_in_children(left, reader, self.model, masks, usable_cores())
            before = {entry.path: self.results.rows.get(entry.path) for entry in left}
            self._collect(tables, len(left))
            # A row that is committed is a new object.
            if left := [e for e in left if self.results.rows.get(e.path) is before[e.path]]:
                log.warning("A scoring process has died. Ray takes over its photos")
        if left:
            self._score_on_ray(left, masks)

    def _suits_children(self) -> bool:
        asked = self.settings
        on_cpus = asked.device != "gpu" and self.precision != "float16"
        plain = asked.placement == "auto" and not asked.workers
        return on_cpus and plain and len(self.todo) <= MOST_PHOTOS

    def _score_on_ray(self, entries: list[Entry], masks: Location | None) -> None:
        from skinray.distributed.cluster import connected
        from skinray.distributed.resources import check_shared
        from skinray.distributed.scoring import place, score_entries

        reader = self.listing.reader
        with connected():
            placement = place(self.settings, self.precision)
            sample = [reader.locate(entry) for entry in entries[:1] if not entry.problem]
            check_shared([reader.base, *sample], [self.folder.root] if masks else [])
            self._begin(placement.precision, placement.device)
            self._collect(
                score_entries(entries, reader, self.model, masks, placement), len(entries)
            )

    def _collect(self, tables: Generator[pa.Table, None, None], count: int) -> None:
        if self.record.device == "cpu" and not any(cache_folder().glob("*.xml")):
            log.info("The first run on a machine prepares the networks, for up to a minute")
        # Closed here: after an error it would outlive Ray, and its clean-up would start another.
        with (
            closing(tables),
            progress("Scoring", count) as advance,
            self.results.collecting() as add,
        ):
            for rows in tables:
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
        self.earlier, self.precision = self.record, precision
        self.folder.save_skipped(self.listing.skipped)
        if (self.folder.model / "model.json").info() is None:
            self.model.save(self.folder.model)


def _own_model(folder: RunFolder) -> Model | None:
    """None if the run was killed before its copy was whole."""
    return load_model(folder.model) if (folder.model / "model.json").info() else None


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
