"""Where the work of a round runs. A task's result depends on the task alone, so every executor agrees."""

from collections.abc import Callable, Sequence

from blockformer.model.threads import map_on_threads
from blockformer.posterior.problem import Arrays

Task = Callable[[], Arrays]
Executor = Callable[[Sequence[Task]], list[Arrays]]
"""Runs each task under `one_thread`, and gives the results in order."""


def in_process(tasks: Sequence[Task]) -> list[Arrays]:
    return map_on_threads(lambda task: task(), tasks)
