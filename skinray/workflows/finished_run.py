"""A run that a command reads, and does not add to."""

from skinray.environment import log
from skinray.errors import UsageError
from skinray.models.folder import Model, load_model
from skinray.storage.location import Location
from skinray.storage.run_folder import RunFolder


def open_run(location: Location) -> tuple[RunFolder, Model]:
    folder = RunFolder(location)
    record = folder.record() if (location / "run.json").info() else None
    if record is None:
        raise UsageError(f"{location} is no run. Give the RUN of `score` or `extract-features`")
    if not record.finished:
        log.warning("The run is not finished: only the photos that it has scored are used")
    if vanished := record.counts.get("vanished"):
        log.warning("%d rows are of files that have vanished; --prune removes them", vanished)
    return folder, load_model(folder.model)
