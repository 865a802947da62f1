"""A pool of actors that write shards. It grows with the backlog, shrinks when idle and replaces its dead."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import ray

from blockformer.distributed import metrics
from blockformer.distributed.runtime import capacity, may_grow
from blockformer.distributed.storage import require_visible
from blockformer.training.shards import MANIFEST, Shard, Shards

QUEUED_PER_ACTOR = 2
"""So that an actor never waits for the driver."""
IDLE_SECONDS = 30
"""An actor with no work for so long is released, for another job or the autoscaler to take its place."""
STARVED_SECONDS = 30
"""With no CPU to be had for so long, an actor is started that asks for none."""
MOST_PENDING = 256
FRUITLESS_ROUNDS = 10


@ray.remote
class Simulator:
    def __init__(self, shards: Shards, run: str) -> None:
        self.shards, self.simulated = shards, metrics.maps_simulated(run)

    def check(self) -> None:
        require_visible(self.shards.folder, MANIFEST)

    def write(self, shard: Shard) -> None:
        self.shards.write(shard)
        self.simulated.inc(len(shard.batches) * self.shards.data.batch_size)


@dataclass(eq=False)
class _Member:
    actor: Any
    cpus: int
    calls: dict[Any, Shard | None]
    """The shard that each unfinished call writes; None for the first, which shows that it started."""
    last_busy: float = field(default_factory=time.monotonic)

    @property
    def started(self) -> bool:
        return None not in self.calls.values()


@dataclass
class Pool:
    """`kept_cpus` are left free for others. If they are all there is, one actor shares them."""

    shards: Shards
    run: str
    most_actors: int | None = None
    kept_cpus: int = 0
    members: list[_Member] = field(default_factory=list)
    _deaths: int = 0

    def advance(self, wanted: Sequence[Shard], seconds: float) -> list[Shard]:
        """Work on `wanted`, first things first. Returns the shards that were finished within `seconds`."""
        busy = {shard for member in self.members for shard in member.calls.values()}
        backlog = [shard for shard in reversed(wanted) if shard not in busy]
        for depth in range(QUEUED_PER_ACTOR):
            for member in self.members:
                if backlog and member.started and len(member.calls) <= depth:
                    shard = backlog.pop()
                    member.calls[member.actor.write.remote(shard)] = shard
                    member.last_busy = time.monotonic()
        self._resize(len(backlog))
        return self._collect(seconds)

    def close(self) -> None:
        for member in list(self.members):
            self._release(member)

    def _resize(self, backlog: int) -> None:
        # A pending actor makes the autoscaler add a node, but could also take a CPU that is kept for others.
        room = capacity(autoscaled=False).cpus - self.kept_cpus
        if may_grow() and not self.kept_cpus:
            room = max(room + 1, capacity().cpus)
        for member in [member for member in self.members if member.cpus][max(room, 0) :]:
            self._release(member)  # The cluster has shrunk.
        idle = [m for m in self.members if time.monotonic() - m.last_busy > IDLE_SECONDS]
        for member in idle:
            if not backlog and not any(member.calls.values()):
                self._release(member)
        pending = [member for member in self.members if not member.started]
        places = min(room, self.most_actors or room) - len(self.members)
        for _ in range(min(places, min(backlog, MOST_PENDING) - len(pending))):
            self._start(cpus=1)
        starved = all(
            m.cpus and not m.started and time.monotonic() - m.last_busy > STARVED_SECONDS
            for m in self.members
        )
        if backlog and starved:
            self._start(cpus=0)

    def _start(self, cpus: int) -> None:
        actor = Simulator.options(num_cpus=cpus).remote(self.shards, self.run)  # type: ignore[attr-defined]
        self.members.append(_Member(actor, cpus, {actor.check.remote(): None}))

    def _release(self, member: _Member) -> None:
        ray.kill(member.actor)
        self.members.remove(member)

    def _collect(self, seconds: float) -> list[Shard]:
        owners = {call: member for member in self.members for call in member.calls}
        if not owners:
            time.sleep(seconds)
            return []
        ray.wait(list(owners), timeout=seconds)
        finished, death = [], None
        for call in ray.wait(list(owners), num_returns=len(owners), timeout=0)[0]:
            member = owners[call]
            try:
                ray.get(call)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except ray.exceptions.RayError as error:
                death = error
                if member in self.members:
                    self._release(member)
            else:
                if shard := member.calls.pop(call):
                    finished.append(shard)
        self._deaths = 0 if finished else self._deaths + (death is not None)
        if self._deaths > FRUITLESS_ROUNDS:
            raise RuntimeError("Simulation actors keep dying before they finish a shard.") from death
        return finished
