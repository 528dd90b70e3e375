"""A progress bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from skinray.environment import log

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress(verb: str, total: int) -> Iterator[Callable[[int], None]]:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    on_terminal = sys.stderr.isatty()
    done, logged = 0, time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, logged
        done += count
        bar.advance(task, count)
        if not on_terminal and (
            done == total or time.monotonic() > logged + _SECONDS_BETWEEN_LINES
        ):
            log.info("%s: %d of %d (%d%%)", verb, done, total, 100 * done // total)
            logged = time.monotonic()

    console = Console(stderr=True)
    with Progress(*columns, console=console, disable=not on_terminal, refresh_per_second=2) as bar:
        task = bar.add_task(verb, total=total)
        yield advance
