"""Where the loop gets its batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch.utils.data import DataLoader, Dataset

from blockformer.model.base import Inputs
from blockformer.training.data import DataConfig, Split

Feed = Callable[[Split, Sequence[int]], Iterator[Inputs]]
"""Yields the batches of a split that have the given numbers, in that order."""


@dataclass(frozen=True)
class _Simulated(Dataset[Inputs]):
    data: DataConfig
    split: Split

    def __getitem__(self, index: int) -> Inputs:
        return Inputs.of(self.data.batch(self.split, int(index)))


def simulated_feed(data: DataConfig, processes: int = 0) -> Feed:
    """Batches simulated as they are needed, here or in other processes. They equal those in shards."""

    def feed(split: Split, indices: Sequence[int]) -> Iterator[Inputs]:
        yield from DataLoader(
            _Simulated(data, split),
            batch_size=None,
            sampler=indices,
            num_workers=processes,
            prefetch_factor=6 if processes else None,
            pin_memory=torch.cuda.is_available(),
        )

    return feed


def resident(feed: Feed, device: torch.device) -> Feed:
    """Keeps every batch on the device after its first use."""
    kept: dict[tuple[Split, int], Inputs] = {}

    def cached(split: Split, indices: Sequence[int]) -> Iterator[Inputs]:
        fresh = feed(split, [index for index in dict.fromkeys(indices) if (split, index) not in kept])
        for index in indices:
            if (split, index) not in kept:
                kept[split, index] = next(fresh).to(device)
            yield kept[split, index]

    return cached
