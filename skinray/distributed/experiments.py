"""Where Ray Train and Ray Tune keep their state."""

from typing import Any

import pyarrow.fs

from skinray.storage.location import Location
from skinray.storage.s3 import S3Path, filesystem


def experiment_storage(folder: Location) -> dict[str, Any]:
    """Arguments of a `RunConfig`. Given only an s3:// address, Ray would ask Amazon about it."""
    arguments = {"name": folder.name, "storage_path": folder.parent.url.removeprefix("s3://")}
    if isinstance(folder, S3Path):
        handler = pyarrow.fs.FSSpecHandler(filesystem(folder.access))
        return arguments | {"storage_filesystem": pyarrow.fs.PyFileSystem(handler)}
    return arguments
