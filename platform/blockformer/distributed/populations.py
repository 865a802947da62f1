"""The tasks of a posterior's round on Ray Data."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import ray
from safetensors.numpy import load, save

from blockformer.distributed.runtime import capacity, cluster
from blockformer.errors import InputError
from blockformer.posterior.executor import Executor, Task, one_thread
from blockformer.posterior.problem import Arrays

BLOCKS_PER_CPU = 8
"""Enough that no CPU waits long for the last block, and few enough that starting them costs little."""


@contextmanager
def ray_executor(workers: int | None = None) -> Iterator[Executor]:
    """An executor on the cluster at hand, or on an embedded one, that uses at most `workers` CPUs."""
    with cluster(lambda room: room.require("the workers", cpus=workers or 1)):
        ray.data.DataContext.get_current().enable_progress_bars = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        yield lambda tasks: _run(tasks, workers)


def _run(tasks: Sequence[Task], workers: int | None) -> list[Arrays]:
    # Functions, and not actors: Ray Data would start its actors again for every round.
    blocks = min(len(tasks), BLOCKS_PER_CPU * (workers or capacity().cpus))
    # Dealt out like cards, so that each block has its share of the long chromosomes.
    hands = [ray.put(tasks[first::blocks]) for first in range(blocks)]
    dataset = ray.data.range(blocks, override_num_blocks=blocks).map_batches(
        _run_hands,  # type: ignore[arg-type]  # Ray's annotation leaves out fn_args.
        fn_args=(hands,),
        batch_size=None,
        num_cpus=1,
        compute=ray.data.TaskPoolStrategy(size=workers),
    )
    results: list[Arrays] = [{} for _ in tasks]
    for row in dataset.take_all():
        if row["refusal"]:
            raise InputError(row["refusal"])
        results[row["task"]] = load(row["arrays"])
    return results


def _run_hands(batch: dict[str, np.ndarray], hands: list[ray.ObjectRef]) -> pa.Table:
    rows = []
    for first in batch["id"].tolist():
        for place, task in enumerate(ray.get(hands[first])):
            row = {"task": first + place * len(hands), "arrays": b"", "refusal": ""}
            try:
                with one_thread():
                    row["arrays"] = save(
                        {name: np.ascontiguousarray(array) for name, array in task().items()}
                    )
            except InputError as error:
                row["refusal"] = str(error)  # If it were raised, Ray Data would print a traceback.
            rows.append(row)
    return pa.Table.from_pylist(rows)
