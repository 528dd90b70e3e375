"""From what a user typed to a location."""

import os
import re
from dataclasses import dataclass

from skinray.environment import inside_job
from skinray.errors import UsageError
from skinray.settings.base import CommandSettings
from skinray.storage.location import LocalPath, Location
from skinray.storage.s3 import S3Access, S3Path

_SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+]+)://")


@dataclass(frozen=True)
class Store:
    access: S3Access

    @classmethod
    def of(cls, settings: CommandSettings) -> "Store":
        return cls(S3Access.from_environment(settings.s3_endpoint, settings.s3_patience))

    def at(self, text: str) -> Location:
        scheme = _SCHEME.match(text)
        if scheme is None:
            return LocalPath(os.path.abspath(os.path.expanduser(text)))
        if scheme[1].lower() != "s3":
            raise UsageError(f"cannot reach {text}. Give a local path or an s3:// address")
        return S3Path("s3://" + text[scheme.end() :].rstrip("/"), self.access)

    def below(self, base: Location, name: str) -> Location:
        """`name` itself if it is absolute, else inside `base`."""
        if name.startswith("s3://"):
            return S3Path(name, self.access)
        if name.startswith("/") and isinstance(base, LocalPath):
            return LocalPath(name)
        return base / name

    def output(self, text: str) -> Location:
        location = self.at(text)
        relative = isinstance(location, LocalPath) and not os.path.isabs(os.path.expanduser(text))
        if relative and inside_job():
            raise UsageError(
                f"{text} is a relative path, and a submitted job runs in a temporary folder that "
                "Ray deletes. Give an absolute path or an s3:// address"
            )
        if location.info() is not None:
            raise UsageError(f"{location} is a file. Give a folder to write in")
        return location
