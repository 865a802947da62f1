"""A training run's output folder: its config, checkpoints, metrics and best model."""

import json
import os
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from blockformer import __version__
from blockformer.errors import InputError
from blockformer.model.store import FILE_NAME, save_model
from blockformer.settings import Settings
from blockformer.training.config import TrainConfig
from blockformer.training.folder import Folder
from blockformer.training.loop import Checkpoint

FORMAT_VERSION = 1
RUN_FILE, METRICS_FILE = "run.json", "metrics.jsonl"
KEPT_CHECKPOINTS = 2
"""The older one is used if the newer one is damaged."""


@dataclass(frozen=True)
class Run:
    """`command` is recorded in the model."""

    folder: Folder
    config: TrainConfig
    command: str = ""

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for this run."""
        self.check()
        with self.folder.locked():
            for folder in (self.folder, self.folder / "checkpoints"):
                folder.delete_partials()
            self.folder.write_json(RUN_FILE, FORMAT_VERSION, {"config": self.config.model_dump()})
            if not self.folder.has(FILE_NAME) and (checkpoint := self.latest()):
                self.publish(checkpoint)
            yield

    def check(self) -> None:
        """Refuse a folder that holds another run or model."""
        if not self.folder.has(RUN_FILE):
            if taken := {FILE_NAME, METRICS_FILE, "checkpoints"}.intersection(self.folder.names()):
                raise InputError(f"{self.folder} already holds {min(taken)}. Choose another --out.")
            return
        saved = self.folder.read_json(RUN_FILE, FORMAT_VERSION)
        before, now = flatten(TrainConfig.parse(saved.get("config"))), flatten(self.config)
        changed = [k for k in before | now if before.get(k) != now.get(k)]
        if changed:
            listed = "; ".join(f"{k} was {before.get(k)} and is {now.get(k)}" for k in changed[:6])
            raise InputError(
                f"{self.folder} holds a run with other settings ({listed}). "
                "Give the same settings to resume it, or choose another --out."
            )

    def latest(self) -> Checkpoint | None:
        """The newest checkpoint that is whole."""
        for name in reversed(self._checkpoints()):
            try:
                tensors = load(self.folder.read(f"checkpoints/{name}"))
                state = json.loads(tensors.pop("state").numpy().tobytes())
            except SafetensorError:
                continue
            return Checkpoint(state["step"], state["steps"], state["metrics"], tensors)
        return None

    def history(self) -> list[dict[str, float]]:
        """The metrics of every checkpoint so far, each with its `step` and `steps`."""
        lines = self.folder.read(METRICS_FILE).splitlines() if self.folder.has(METRICS_FILE) else []
        return [json.loads(line) for line in lines]

    def saver(self, resume: Checkpoint | None, device: torch.device, workers: int = 1) -> "Saver":
        """The loop's `on_checkpoint`. Under DDP only rank 0 has one."""
        started = time.monotonic() - (resume.metrics["seconds"] if resume else 0)
        return Saver(self, hardware(device, workers), started)

    def publish(self, checkpoint: Checkpoint, trained_on: str | None = None) -> None:
        """Write the checkpoint's best weights as the run's model."""
        with torch.random.fork_rng([]):
            network = self.config.model.build()
        network.load_state_dict(checkpoint.section("best"))
        record = {
            "command": self.command,
            "config": self.config.model_dump(mode="json"),
            "hardware": trained_on,
            "versions": {"blockformer": __version__, "torch": str(torch.__version__)},
            "step": checkpoint.step,
            "steps": checkpoint.steps,
            "seconds": checkpoint.metrics["seconds"],
            "metrics": checkpoint.metrics,
        }
        with self.folder.writing(FILE_NAME) as path:
            save_model(network, path, record)

    def store(self, checkpoint: Checkpoint) -> None:
        state = {"format_version": FORMAT_VERSION, **vars(checkpoint)}
        tensors = state.pop("tensors")
        packed = torch.frombuffer(bytearray(json.dumps(state).encode()), dtype=torch.uint8)
        name = f"step-{checkpoint.step:09d}.safetensors"
        self.folder.write(f"checkpoints/{name}", save(tensors | {"state": packed}))
        for old in [other for other in self._checkpoints() if other <= name][:-KEPT_CHECKPOINTS]:
            self.folder.delete(f"checkpoints/{old}")

    def _checkpoints(self) -> list[str]:
        names = (self.folder / "checkpoints").names()
        return [name for name in names if name.startswith("step-") and name.endswith(".safetensors")]


@dataclass(frozen=True)
class Saver:
    run: Run
    hardware: str
    started: float

    def __call__(self, checkpoint: Checkpoint) -> dict[str, float]:
        """Save, and return the new row of the history.

        The checkpoint is written last: if it exists, then so do its metrics and its model.
        """
        metrics = checkpoint.metrics | {"seconds": time.monotonic() - self.started}
        checkpoint = Checkpoint(checkpoint.step, checkpoint.steps, metrics, checkpoint.tensors)
        row = {"step": checkpoint.step, "steps": checkpoint.steps, **metrics}
        rows = [*(old for old in self.run.history() if old["step"] < checkpoint.step), row]
        self.run.folder.write(METRICS_FILE, "".join(json.dumps(r) + "\n" for r in rows).encode())
        self.run.publish(checkpoint, self.hardware)
        self.run.store(checkpoint)
        return row


def describe(row: dict[str, float]) -> str:
    """One line for a row of the history."""
    return (
        f"step {row['step']:.0f}/{row['steps']:.0f}  {row['seconds']:.0f} s  loss {row['train_loss']:.4g}  "
        f"validation {row['validation_loss']:.4g}, error {row['validation_error']:.3f} bins "
        f"(median {row['validation_median_error']:.3f})  {row['samples_per_second']:,.0f} samples/s, "
        f"waiting {row['waiting_share']:.0%}"
    )


def flatten(settings: Settings | dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under the dotted names that `--set` takes."""
    values = settings.model_dump(mode="json") if isinstance(settings, Settings) else settings
    flat = {}
    for name, value in values.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def hardware(device: torch.device, workers: int) -> str:
    machine = f"{os.cpu_count()} {platform.machine()} cores"
    if device.type == "cuda":
        machine = f"{torch.cuda.get_device_name(device)}, {machine}"
    return machine if workers == 1 else f"{workers} DDP workers; the first on {machine}"
