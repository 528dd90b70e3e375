"""Work on pixels in threads, since decoders and OpenCV let go of the GIL."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")
_AT_ONCE = 32


def map_in_threads(function: Callable[..., T], arguments: Iterable[tuple[Any, ...]]) -> Iterator[T]:
    """In order. A pool's own `map` would first take in all the arguments, which may be files."""
    waiting = iter(arguments)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        while chunk := list(islice(waiting, _AT_ONCE)):
            yield from pool.map(function, *zip(*chunk, strict=True))
