"""A training run's output folder: its config, checkpoints, metrics and best model."""

import json
import os
import platform
import time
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
    """`workers` is part of a run's identity: each adds a batch to every step."""

    folder: Folder
    config: TrainConfig
    workers: int = 1
    command: str = ""

    def claim(self) -> None:
        """Make the folder this run's. One that holds another run, or another model, is refused."""
        if self.folder.has(RUN_FILE):
            saved = self.folder.read_json(RUN_FILE, FORMAT_VERSION)
            before = flatten(TrainConfig.parse(saved.get("config"))) | {"workers": saved.get("workers")}
            now = flatten(self.config) | {"workers": self.workers}
            if changed := [k for k in before | now if before.get(k) != now.get(k)]:
                listed = "; ".join(f"{k} was {before.get(k)} and is {now.get(k)}" for k in changed[:6])
                raise InputError(
                    f"{self.folder} holds a run with other settings ({listed}). "
                    "Give the same settings to resume it, or choose another --out."
                )
        elif taken := [name for name in (FILE_NAME, METRICS_FILE) if self.folder.has(name)]:
            raise InputError(f"{self.folder} already holds {taken[0]}. Choose another --out.")
        values = {"command": self.command, "workers": self.workers, "config": self.config.model_dump()}
        self.folder.write_json(RUN_FILE, FORMAT_VERSION, values)

    def latest(self) -> Checkpoint | None:
        """The newest checkpoint that is whole."""
        for name in reversed(self._checkpoints()):
            try:
                tensors = load(self.folder.read(f"checkpoints/{name}"))
                state = json.loads(tensors.pop("state").numpy().tobytes())
            except (SafetensorError, FileNotFoundError):
                continue
            return Checkpoint(state["step"], state["steps"], state["metrics"], tensors)
        return None

    def history(self) -> list[dict[str, float]]:
        """The metrics of every checkpoint so far, each with its `step` and `steps`."""
        lines = self.folder.read(METRICS_FILE).splitlines() if self.folder.has(METRICS_FILE) else []
        return [json.loads(line) for line in lines]

    def saver(self, resume: Checkpoint | None, device: torch.device) -> "Saver":
        """The loop's `on_checkpoint`. Under DDP only rank 0 has one."""
        for folder in (self.folder, self.folder / "checkpoints"):
            folder.delete_partials()
        return Saver(self, hardware(device), time.monotonic() - (resume.metrics["seconds"] if resume else 0))

    def publish(self, checkpoint: Checkpoint, trained_on: str) -> None:
        """Write the checkpoint's best weights as the run's model."""
        with torch.random.fork_rng([]):
            network = self.config.model.build()
        network.load_state_dict(checkpoint.section("best"))
        record = {
            "command": self.command,
            "config": self.config.model_dump(mode="json"),
            "workers": self.workers,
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


def hardware(device: torch.device) -> str:
    cores = f"{os.cpu_count()} {platform.machine()} cores"
    return f"{torch.cuda.get_device_name(device)}, {cores}" if device.type == "cuda" else cores
