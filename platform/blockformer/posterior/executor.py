"""Where the work of a round runs. A task's result depends on the task alone, so every executor agrees."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

from blockformer.posterior.problem import Arrays

Task = Callable[[], Arrays]
Executor = Callable[[Sequence[Task]], list[Arrays]]
"""Runs each task under `one_thread`, and gives the results in order."""

MAX_THREADS = 8
"""More would only wait for the interpreter's lock."""


def in_process(tasks: Sequence[Task]) -> list[Arrays]:
    """On as many threads as torch would use."""
    threads = min(torch.get_num_threads(), MAX_THREADS)
    with one_thread(), ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        return list(pool.map(lambda task: task(), tasks))


@contextmanager
def one_thread() -> Iterator[None]:
    """The number of torch's threads changes how sums are rounded, and so which particles are accepted."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
