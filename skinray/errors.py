"""The errors that skinray reports without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice


class SkinrayError(Exception):
    """The job could not be finished."""

    exit_code = 1


class UsageError(SkinrayError):
    """A mistake of the user's. The message names the fix."""

    exit_code = 2


class StorageError(SkinrayError):
    """Storage is away or full. No image is to blame."""


class ImageError(Exception):
    """One image has no result. The message becomes its row's `error`."""


class ReadError(ImageError):
    """One file could not be read this time. The next run tries it again."""


def nearest(name: str, choices: Iterable[str]) -> str:
    return get_close_matches(name, list(choices), n=1, cutoff=0)[0]


def some_of(names: Iterable[object], most: int = 5) -> str:
    shown = [str(name) for name in islice(names, most + 1)]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))
