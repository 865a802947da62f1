"""What each of Ray Train's workers does."""

import os
import socket
import threading
import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import ray
import ray.train
import torch
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import get_device
from torch import distributed

from blockformer.distributed import metrics
from blockformer.distributed.runtime import EMBEDDED
from blockformer.distributed.storage import require_visible
from blockformer.errors import InputError
from blockformer.training.local import kept_if_reused
from blockformer.training.loop import Checkpoint, train
from blockformer.training.run import RUN_FILE, Run, Saved
from blockformer.training.shard_feed import ShardFeed
from blockformer.training.shards import Shards

PULSE_SECONDS = 0.5
SHARD_PATIENCE_SECONDS = 120
"""Longer than it takes to replace a dead actor. After that a worker simulates the shard itself."""
GROUP_TIMEOUT = timedelta(minutes=10)


@dataclass(frozen=True)
class Job:
    run: Run
    shards: Shards
    workers: int
    on_gpu: bool


def _join_group(rank: int, world: int, device: torch.device) -> None:
    backend, store = "nccl" if device.type == "cuda" else "gloo", _store(rank, world)
    distributed.init_process_group(backend, store=store, rank=rank, world_size=world, timeout=GROUP_TIMEOUT)


def _store(rank: int, world: int) -> distributed.Store:
    if private := os.environ.get(EMBEDDED):  # A TCP store would ask the DNS for the name of its address.
        return distributed.FileStore(f"{private}/{broadcast_from_rank_zero(uuid.uuid4().hex)}", world)
    host, port, listener = ray.util.get_node_ip_address(), 0, None
    if rank == 0:
        server = socket.create_server((host, 0), family=socket.getaddrinfo(host, 0)[0][0])
        port, listener = server.getsockname()[1], server.detach()
    host, port = broadcast_from_rank_zero((host, port))
    return distributed.TCPStore(host, port, world, rank == 0, GROUP_TIMEOUT, master_listen_fd=listener)


def work(job: Job, resume: Saved | None, supervisor: Any) -> None:
    if job.on_gpu and not torch.cuda.is_available():
        raise InputError(
            "A worker's torch cannot use its GPU. Install a CUDA build there, or use --device cpu."
        )
    rank, run = ray.train.get_context().get_world_rank(), job.run
    require_visible(run.folder, RUN_FILE)
    torch.set_num_threads(1)  # A worker has one CPU, whatever OMP_NUM_THREADS says.
    device = get_device() if job.on_gpu else torch.device("cpu")
    if job.on_gpu:
        torch.cuda.set_device(device)
    if job.workers > 1:
        _join_group(rank, job.workers, device)
    feed = ShardFeed(job.shards, SHARD_PATIENCE_SECONDS, rank, job.workers, pin_memory=job.on_gpu)
    pulse = _Pulse(job, feed, supervisor, resume.step if resume else 0)
    save, loss = run.saver(resume, device, job.workers), metrics.loss(run.folder.name)

    def on_checkpoint(checkpoint: Checkpoint) -> None:
        if rank == 0:
            save(checkpoint)
            pulse.saved = checkpoint.step
            for split in ("train", "validation"):
                loss.set(checkpoint.metrics[f"{split}_loss"], {"split": split})

    pulse.start()
    try:
        train(
            run.config,
            kept_if_reused(feed, run.config, device) if job.on_gpu else feed,
            device=device,
            resume=resume,
            on_checkpoint=on_checkpoint,
            on_step=lambda step, steps: setattr(pulse, "step", step),
        )
    finally:
        pulse.stopped.set()
    if job.workers > 1:
        distributed.destroy_process_group()


class _Pulse(threading.Thread):
    """Reports from beside the loop, so that the loop pays nothing and a stalled loop is still heard from."""

    def __init__(self, job: Job, feed: ShardFeed, supervisor: Any, step: int) -> None:
        super().__init__(daemon=True)
        self.job, self.feed, self.supervisor = job, feed, supervisor
        self.first = self.step = self.saved = step
        self.stopped = threading.Event()

    def run(self) -> None:
        name, batch_size = self.job.run.folder.name, self.job.run.config.data.batch_size
        trained, waiting = metrics.samples_trained(name), metrics.data_wait_seconds(name, self.feed.rank)
        step, waited = self.first, 0.0
        while not self.stopped.wait(PULSE_SECONDS):
            steps, seconds = self.step - step, self.feed.waited - waited
            step, waited = step + steps, waited + seconds
            if seconds > 0:
                waiting.inc(seconds)
            if self.feed.rank == 0:
                self.supervisor.report.remote(step, self.saved)
                if steps:
                    trained.inc(steps * batch_size)
