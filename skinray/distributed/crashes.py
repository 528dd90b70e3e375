"""Find the file that kills its worker, which Ray would otherwise retry for ever.

A shard's first try costs one note in Ray's key-value store. Later tries note each file before it
is decoded and strike it off after, so a note that is still there names the culprit.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial

from ray.experimental import internal_kv

from skinray.errors import ImageError, SkinrayError
from skinray.models.pipeline import Guard
from skinray.storage.entries import Entry

_CRASHES_TO_BLAME = 2  # one may be chance: a lost node, or a neighbour that took the memory
_UNEXPLAINED_TRIES = 12


@dataclass(frozen=True)
class CrashLedger:
    prefix: str = field(default_factory=lambda: f"skinray/{uuid.uuid4().hex}/")

    def guard_for(self, shard: list[Entry]) -> Guard:
        key = f"shard/{shard[0].path}"
        tries = self._count(key)
        if tries > _UNEXPLAINED_TRIES:
            raise SkinrayError(
                "workers keep dying, and no file is to blame. If memory is short, run the same "
                "command with fewer --workers"
            )
        return nullcontext if tries == 1 else partial(self._watching, key)

    def clear(self) -> None:
        internal_kv._internal_kv_del(self.prefix, del_by_prefix=True)

    @contextmanager
    def _watching(self, shard_key: str, entry: Entry) -> Iterator[None]:
        key = f"file/{entry.path}"
        crashes = self._count(key) - 1
        if 0 < crashes <= _CRASHES_TO_BLAME:  # the last death is explained
            internal_kv._internal_kv_put(self.prefix + shard_key, b"1")
        if crashes >= _CRASHES_TO_BLAME:
            raise ImageError("decoding this file crashes its worker every time")
        try:
            yield
        finally:
            internal_kv._internal_kv_del(self.prefix + key)

    def _count(self, key: str) -> int:
        count = int(internal_kv._internal_kv_get(self.prefix + key) or 0) + 1
        internal_kv._internal_kv_put(self.prefix + key, str(count).encode())
        return count
