"""One trial of a sweep: an ordinary training run that is also scored on the suite."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import torch

from blockformer.errors import InputError
from blockformer.model.base import Inputs
from blockformer.training.feed import Feed, simulated_feed
from blockformer.training.local import kept_if_reused
from blockformer.training.loop import Checkpoint, train
from blockformer.training.run import Run
from blockformer.training.shard_feed import ShardFeed
from blockformer.training.shards import Shards
from blockformer.training.sweep_config import Asha
from blockformer.training.sweep_search import Status
from blockformer.training.sweep_suite import SuiteData, score


class Progress(NamedTuple):
    """`scores` are those of the highest `rung` so far. A trial that goes on is `pending`."""

    status: Status
    rung: int = 0
    scores: dict[str, float] | None = None
    note: str = ""


@dataclass(frozen=True)
class Task:
    """All that a trial needs. It can be sent to another process.

    With no `shards`, it simulates its own batches, in `loaders` other processes if there are any.
    """

    run: Run
    suite: SuiteData
    asha: Asha | None = None
    shards: Shards | None = None
    device: str = "cpu"
    loaders: int = 0

    def __call__(
        self, on_checkpoint: Callable[[Progress, dict[str, float]], None] = lambda progress, metrics: None
    ) -> Progress:
        """Train or resume. An error ends this trial alone, so it is returned."""
        judge = _Judge(self)
        try:
            with self.run.claimed():
                self._train(judge, on_checkpoint)
        except FloatingPointError as error:
            return Progress("diverged", note=str(error))
        except Exception as error:
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            return Progress("failed", note=kind + str(error).strip().partition("\n")[0])
        return judge.progress

    def check(self) -> None:
        """Refuse a network that cannot read the suite, before any time is spent on it."""
        inputs = Inputs.of(self.suite[-1][1].batch("validation", 0))
        try:
            with torch.no_grad(), torch.random.fork_rng([]):
                network = self.run.config.model.build()
                network.head.errors(network(inputs), inputs)
        except (KeyError, RuntimeError, ValueError) as error:
            raise InputError(
                f"This network cannot read the suite's maps ({type(error).__name__}: {error}). "
                "Give it features and a shape that suit the simulator, or change the suite."
            ) from None

    def _train(self, judge: "_Judge", on_checkpoint: Callable[[Progress, dict[str, float]], None]) -> None:
        device, config = torch.device(self.device), self.run.config
        self.check()
        if resume := self.run.latest():
            on_checkpoint(judge(resume), resume.metrics)  # The last attempt may have died before it could.
        save = self.run.saver(resume, device)

        def saved(checkpoint: Checkpoint) -> None:
            row = save(checkpoint)
            on_checkpoint(judge(checkpoint, row), row)

        feed: Feed = ShardFeed(self.shards) if self.shards else simulated_feed(config.data, self.loaders)
        train(config, kept_if_reused(feed, config, device), device=device, resume=resume, on_checkpoint=saved)


@dataclass
class _Judge:
    """Scores the run's best weights, which are those in its model file, whenever it reaches a new rung."""

    task: Task
    progress: Progress = field(default_factory=lambda: Progress("pending"))

    def __call__(self, checkpoint: Checkpoint, metrics: dict[str, float] | None = None) -> Progress:
        asha, done = self.task.asha, checkpoint.step == checkpoint.steps
        rung = asha.reached(checkpoint.step, checkpoint.steps) if asha else int(done)
        if rung > self.progress.rung:
            network = self.task.run.config.model.build()
            network.load_state_dict(checkpoint.section("best"))
            scores = score(network.to(self.task.device).eval(), self.task.suite)
            scores["parameters"] = sum(weights.numel() for weights in network.parameters())
            scores |= {name: (metrics or checkpoint.metrics)[name] for name in ("samples", "seconds")}
            self.progress = Progress("finished" if done else "pending", rung, scores)
        return self.progress
