"""A whole training run in this process, for a machine without Ray."""

import sys
import tempfile
from unittest.mock import patch

import torch

from blockformer.errors import InputError
from blockformer.training.config import TrainConfig
from blockformer.training.feed import Feed, resident, simulated_feed
from blockformer.training.loop import train
from blockformer.training.run import Run, describe
from blockformer.training.scratch import socket_root
from blockformer.training.shards import batch_bytes

RESIDENT_SHARE_OF_GPU = 0.5
RESIDENT_BYTES_ON_CPU = 4e9


def train_here(run: Run, device: str = "auto", processes: int = 0) -> None:
    """Train or resume `run`, on batches that `processes` others (or this one) simulate as they are needed."""
    where = torch.device(local_device(device))
    # The simulating processes send their batches through a socket.
    with run.claimed(), patch.object(tempfile, "tempdir", socket_root()):
        resume = run.latest()
        if resume:
            print(f"Resuming from step {resume.step} of {resume.steps}.", file=sys.stderr)
        save = run.saver(resume, where)
        try:
            train(
                run.config,
                kept_if_reused(simulated_feed(run.config.data, processes), run.config, where),
                device=where,
                resume=resume,
                on_checkpoint=lambda checkpoint: print(describe(save(checkpoint)), file=sys.stderr),
            )
        except FloatingPointError as error:
            raise InputError(str(error)) from None


def local_device(choice: str) -> str:
    """`cuda` or `cpu`, for the `--device` that was chosen."""
    if choice == "cuda" and not torch.cuda.is_available():
        raise InputError("A GPU was asked for, but torch finds none. Use --device cpu.")
    return "cuda" if choice != "cpu" and torch.cuda.is_available() else "cpu"


def kept_if_reused(feed: Feed, config: TrainConfig, device: torch.device) -> Feed:
    """Keep the batches on the device if there are several epochs and they fit."""
    if config.epochs == 1:
        return feed
    room = RESIDENT_BYTES_ON_CPU
    if device.type == "cuda":
        room = RESIDENT_SHARE_OF_GPU * torch.cuda.mem_get_info(device)[0]
    return resident(feed, device) if batch_bytes(config.data) * config.data.train_batches < room else feed
