"""Spreading a scoring job's units over the cluster with Ray Data."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import ray
from ray import cloudpickle

from blockformer.distributed.runtime import capacity, cluster
from blockformer.distributed.scoring import Spread
from blockformer.distributed.units import Answer, Request, Unit
from blockformer.errors import InputError

RETRIES = 3
"""Of a unit whose process or node dies. Ray Data's default would retry a map that crashes for ever."""


@contextmanager
def on_ray(parallel: int | None = None, memory_bytes: int = 0) -> Iterator[Spread]:
    """A `Spread`. The cluster is joined or started only when there is work for it."""
    with ExitStack() as stack:

        def spread(request: Request, units: Sequence[Unit]) -> Iterator[tuple[int, Answer]]:
            stack.enter_context(cluster(lambda room: room.require("scoring", cpus=1)))
            _require_memory(memory_bytes)
            return _mapped(request, units, parallel, memory_bytes)

        yield spread


def _require_memory(needed: int) -> None:
    most = max(node["Resources"].get("memory", 0) for node in ray.nodes() if node["Alive"])
    if needed > most and capacity() == capacity(autoscaled=False):  # An autoscaler may have larger nodes.
        raise InputError(
            f"--memory asks for {needed / 1e9:.3g} GB, and no node has over {most / 1e9:.3g}. Ask for less."
        )


def _mapped(
    request: Request, units: Sequence[Unit], parallel: int | None, memory_bytes: int
) -> Iterator[tuple[int, Answer]]:
    from ray import data

    context = data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    context.max_errored_blocks = -1
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)

    def work(batch: dict[str, Any]) -> dict[str, Any]:
        answers = [json.dumps(request(cloudpickle.loads(unit))) for unit in batch["unit"]]
        return {"index": batch["index"], "answer": answers}

    # One unit to a block: maps differ a thousandfold in cost, and a crash then takes only its own map.
    items = [{"index": index, "unit": cloudpickle.dumps(unit)} for index, unit in enumerate(units)]
    answered = data.from_items(items, override_num_blocks=len(items)).map_batches(
        work,
        batch_size=None,
        compute=data.TaskPoolStrategy(size=parallel),
        num_cpus=1,
        memory=memory_bytes or None,
        max_retries=RETRIES,
    )
    for batch in answered.iter_batches(batch_size=None, prefetch_batches=0):
        yield from zip(batch["index"].tolist(), map(json.loads, batch["answer"]), strict=True)
