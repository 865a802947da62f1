"""Starting the workers again from the last checkpoint, for as long as that gets the run further."""

import sys
import time
from functools import partial
from typing import Any, Self

import ray
from ray import cloudpickle

from blockformer.distributed.runtime import capacity, on_node
from blockformer.distributed.supervisor import Supervisor
from blockformer.distributed.workers import Job, work
from blockformer.errors import InputError

FRUITLESS_ATTEMPTS = 4
"""The job gives up after so many attempts in a row that reach no new checkpoint."""
SHRUNK_SECONDS = 300
"""How long a cluster that has become too small is given to grow back."""
QUEUED_SECONDS = 90
POLL_SECONDS = 0.5


class Attempts:
    """The driver's view of the workers: `step` is where they are, and `saved` is their last checkpoint."""

    step: int
    saved: int
    supervisor: Any
    fit: "ray.ObjectRef[Exception | None]"

    def __init__(self, job: Job) -> None:
        self.job, self.fruitless = job, 0
        self._start()
        self.first = self.step

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        ray.kill(self.supervisor)

    def poll(self) -> bool:
        """Wait a moment, and say whether training has finished."""
        try:
            if not ray.wait([self.fit], timeout=POLL_SECONDS)[0]:
                step, self.saved = ray.get(self.supervisor.progress.remote())
                if step is None:
                    self._check_room()
                else:
                    self.step = step
                return False
            failure = ray.get(self.fit)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, InputError):
                raise error.cause from None
            failure = error
        except ray.exceptions.RayError as error:
            failure = error
        if failure is not None:
            self._retry(failure)
        return failure is None

    def _start(self) -> None:
        resume = self.job.run.latest()
        self.resumed = self.step = self.saved = resume.step if resume else 0
        if resume:
            print(f"Resuming from step {resume.step} of {resume.steps}.", file=sys.stderr)
        actor = Supervisor.options(max_concurrency=2, scheduling_strategy=on_node())  # type: ignore[attr-defined]
        self.supervisor = actor.remote()
        job, pickled = self.job, cloudpickle.dumps(partial(work, self.job, resume))
        self.fit = self.supervisor.fit.remote(pickled, job.run.folder, job.workers, job.on_gpu)
        self.last_fitted = self.last_note = time.monotonic()

    def _retry(self, failure: Exception) -> None:
        ray.kill(self.supervisor)
        last = self.job.run.latest()
        self.fruitless = 0 if last and last.step > self.resumed else self.fruitless + 1
        if self.fruitless >= FRUITLESS_ATTEMPTS:
            raise RuntimeError(f"Training failed {self.fruitless} times with no new checkpoint.") from failure
        reason = str(failure).strip().rpartition("\n")[2][:200]
        print(f"A worker failed, and all are started again. Ray says: {reason}", file=sys.stderr)
        self._start()

    def _check_room(self) -> None:
        job, now = self.job, time.monotonic()
        try:
            capacity().require("the training workers", **{"gpus" if job.on_gpu else "cpus": job.workers})
            self.last_fitted = now
        except InputError as error:
            if now - self.last_fitted > SHRUNK_SECONDS:
                raise InputError(f"The cluster has shrunk. {error} The run will resume.") from None
        if now - self.last_note > QUEUED_SECONDS:
            print("The workers have not started yet. The cluster may be busy, or growing.", file=sys.stderr)
            self.last_note = now
