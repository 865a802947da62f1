"""Batches for the loop, read from shards that may still be on their way."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from blockformer.errors import InputError
from blockformer.model.base import Inputs
from blockformer.simulation.batch import Batch
from blockformer.training.data import Split
from blockformer.training.shards import Shards

READ_AHEAD = 12
"""Batches."""
READ_THREADS = 4
POLL_SECONDS = 0.05


@dataclass
class ShardFeed:
    """A `Feed`. Of each training batch it yields part `rank` of `world`, so that all ranks have equal work.

    It simulates a shard itself if that is damaged, or still absent after `patience` seconds.
    Having waited in vain once, it waits no more.
    """

    shards: Shards
    patience: float = 0
    rank: int = 0
    world: int = 1
    pin_memory: bool = False
    waited: float = field(default=0, init=False)
    """Seconds for which the caller has been kept waiting."""

    def __call__(self, split: Split, indices: Sequence[int]) -> Iterator[Inputs]:
        ahead: deque[Future[Inputs | None]] = deque()
        with ThreadPoolExecutor(READ_THREADS) as threads:
            for position, index in enumerate(indices):
                for later in indices[position + len(ahead) : position + READ_AHEAD]:
                    ahead.append(threads.submit(self._read, split, later))
                asked = time.perf_counter()
                inputs = ahead.popleft().result()
                self.waited += time.perf_counter() - asked
                yield self._await(split, index) if inputs is None else inputs

    def _await(self, split: Split, index: int) -> Inputs:
        shard, deadline = self.shards.holding(split, index), time.monotonic() + self.patience
        while not self.shards.folder.has(shard.name) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            self.waited += POLL_SECONDS
        if (inputs := self._read(split, index)) is None:
            if not self.shards.folder.has(shard.name):
                self.patience = 0
            self.shards.write(shard)
            inputs = self._read(split, index)
        if inputs is None:
            raise InputError(f"{self.shards.folder / shard.name} cannot be read back. Check the storage.")
        return inputs

    def _read(self, split: Split, index: int) -> Inputs | None:
        batch = self.shards.read(split, index)
        if batch is None:
            return None
        if split == "train":
            size = len(batch) // self.world
            part = slice(self.rank * size, (self.rank + 1) * size)
            batch = Batch({name: array[part] for name, array in batch.arrays.items()}, batch.widths)
        return Inputs.of(batch).pin_memory() if self.pin_memory else Inputs.of(batch)
