"""A progress bar for long reads."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

DELAY_SECONDS = 1.0


@contextmanager
def progress_bar(name: str, total: int, wanted: bool) -> Iterator[Callable[[int], None]]:
    """Yields `show(done)`. A bar appears on standard error, if that is a terminal, once the read is slow."""
    due = time.monotonic() + DELAY_SECONDS
    wanted = wanted and sys.stderr is not None and sys.stderr.isatty()
    bar = None

    def show(done: int) -> None:
        nonlocal bar
        if not wanted or time.monotonic() < due:
            return
        if bar is None:
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            stack.enter_context(bar).add_task(f"Reading {escape(name)}", total=total)
        bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield show
