"""The parts of a training job that run on the cluster: Ray Train's workers, and the actor above them."""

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
from ray.train.backend import Backend
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchConfig, TorchTrainer, get_device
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

PULSE_SECONDS = 0.25
SHARD_PATIENCE_SECONDS = 120
"""Longer than it takes to replace a dead actor. After that a worker simulates the shard itself."""
GROUP_TIMEOUT = timedelta(minutes=10)
SCRATCH = ".ray-train"


@dataclass(frozen=True)
class Job:
    run: Run
    shards: Shards
    workers: int
    on_gpu: bool


class Supervisor:
    """An actor that runs Ray Train and knows how far it is. Killing it ends the workers too."""

    def __init__(self) -> None:
        self.step: int | None = None
        self.saved = 0

    def fit(self, job: Job, resume: Saved | None) -> Exception | None:
        """One attempt. Returns the failure if another attempt could help, and raises it otherwise."""
        self.step, me = None, ray.get_runtime_context().current_actor
        scratch = job.run.folder / SCRATCH
        trainer = TorchTrainer(
            lambda: _work(job, resume, me),
            torch_config=_OwnGroup(),
            scaling_config=ray.train.ScalingConfig(
                num_workers=job.workers,
                use_gpu=job.on_gpu,
                # A GPU worker asks for no CPU, so that simulation actors can never lock it out.
                resources_per_worker={"GPU": 1} if job.on_gpu else {"CPU": 1},
            ),
            run_config=ray.train.RunConfig(uuid.uuid4().hex, scratch.path, storage_filesystem=scratch.system),
        )
        try:
            trainer.fit()
        except ray.train.TrainingFailedError as failure:
            for error in getattr(failure, "worker_failures", {}).values():
                if isinstance(error, InputError | FloatingPointError):
                    raise InputError(str(error)) from None
            return RuntimeError(str(failure))
        return None

    def report(self, step: int, saved: int) -> None:
        self.step, self.saved = step, max(saved, self.saved)

    def progress(self) -> tuple[int | None, int]:
        """The step, which is None until the workers have started, and the step of the last checkpoint."""
        return self.step, self.saved


class _NoSetup(Backend):
    share_cuda_visible_devices = True


class _OwnGroup(TorchConfig):
    """Leaves the process group to `_join_group`. The usual one listens on every interface, unguarded."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _NoSetup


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


def _work(job: Job, resume: Saved | None, supervisor: Any) -> None:
    if job.on_gpu and not torch.cuda.is_available():
        raise InputError(
            "A worker's torch cannot use its GPU. Install a CUDA build there, or use --device cpu."
        )
    rank, run = ray.train.get_context().get_world_rank(), job.run
    require_visible(run.folder, RUN_FILE)
    torch.set_num_threads(1)  # A worker has one CPU, whatever OMP_NUM_THREADS says.
    device = get_device() if job.on_gpu else torch.device("cpu")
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
