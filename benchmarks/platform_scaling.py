"""How simulation and training scale on Ray, as ratios measured in one run. It needs two idle cores.

python benchmarks/platform_scaling.py [cores] [actors] [training] [memory]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import torch

from blockformer.distributed.runtime import cluster
from blockformer.distributed.shards import simulate
from blockformer.distributed.simulators import Pool
from blockformer.distributed.train import train_on_ray
from blockformer.training.folder import Folder
from blockformer.training.loop import CPU, train
from blockformer.training.presets import preset
from blockformer.training.run import Run
from blockformer.training.shard_feed import ShardFeed
from blockformer.training.shards import Shards
from blockformer.training.step import Stepper

# isort: split
import psutil  # Ray brings it.


def show(name: str, value: str, target: str = "") -> None:
    print(f"{name:<58}{value:>22}  {target}", flush=True)


def cores(root: Folder) -> None:
    """What one core does for the default preset, in CPU time."""
    config = preset("default").updated({"data.train_batches": 96, "compile": False})
    shards, samples = Shards.under(root / "cores", config.data), 96 * config.data.batch_size

    def rate(name: str, samples: int, work: Callable[[], object]) -> None:
        started = time.process_time()
        work()
        show(f"{name}, per core", f"{samples / (time.process_time() - started):,.0f} samples/s")

    rate("simulating", samples, lambda: [shards.write(shard) for shard in shards.of("train")])
    rate("reading", samples, lambda: sum(map(len, ShardFeed(shards)("train", range(96)))))
    network, parts = config.model.build(), list(ShardFeed(shards, world=8)("train", range(32)))
    step = Stepper(network, network, config, CPU)
    rate("training", sum(map(len, parts)), lambda: [step(part, 1e-3) for part in parts])
    size = sum(path.stat().st_size for path in Path(shards.folder.path).iterdir())
    show("size in a shard", f"{size / samples / 1e3:.0f} kB/sample")
    shards.folder.clear()


def actors(root: Folder) -> None:
    """The default preset's shards, after the actors have started."""
    data, rates = preset("default").data.updated({"train_batches": 192, "validation_batches": 24}), []
    samples = data.train_batches * data.batch_size
    for count in (1, 2):
        shards = Shards.under(root / "actors", data)
        shards.write_manifest()
        pool, wanted = Pool(shards, "benchmark", count), shards.of("train")
        while sum(member.started for member in pool.members) < count:
            pool.advance(shards.of("validation"), 0.1)
        while any(member.calls for member in pool.members):
            pool.advance([], 0.1)
        started, own = time.perf_counter(), time.thread_time()
        while wanted:
            done = pool.advance(wanted, 0.1)
            wanted = [shard for shard in wanted if shard not in done]
        rates.append(samples / (time.perf_counter() - started))
        own = time.thread_time() - own
        pool.close()
        show(f"{count} simulation actor(s)", f"{rates[-1]:,.0f} samples/s")
        shards.folder.clear()
    show("2 actors against 1", f"{rates[1] / rates[0]:.2f}x", "at least 1.8")
    show("driver's time, idle polling included", f"{1e3 * own / len(shards.of('train')):.1f} ms/shard")


def steady(rows: list[dict[str, float]]) -> tuple[float, float]:
    """Samples a second and the share of time spent waiting, after the first checkpoint."""
    seconds = [1 / row["samples_per_second"] for row in rows[1:]]  # The intervals hold equally many samples.
    waited = sum(time * row["waiting_share"] for time, row in zip(seconds, rows[1:], strict=True))
    return len(seconds) / sum(seconds), waited / sum(seconds)


def training(root: Folder) -> None:
    """The demo preset, which is the one for CPUs, in batches of 96. Every run takes the same batches."""
    changes = {
        "data.batch_size": 96,
        "data.train_batches": 160,
        "data.validation_batches": 1,
        "checkpoints": 5,
    }
    config = preset("demo").updated(changes)
    stored = Shards.under(root / "shards", config.data)
    simulate(stored)
    kept = {
        split: list(ShardFeed(stored)(split, range(n))) for split, n in (("train", 160), ("validation", 1))
    }
    rows: list[dict[str, float]] = []
    train(config, lambda split, _: iter(kept[split]), on_checkpoint=lambda saved: rows.append(saved.metrics))
    bare, rates = steady(rows)[0], {}
    show("bare loop, one thread, batches in memory", f"{bare:,.0f} samples/s")
    for name, options in {
        "1 worker, stored shards": {"workers": 1, "shards_root": root / "shards"},
        "2 workers, stored shards": {"workers": 2, "shards_root": root / "shards"},
        "1 worker, streamed from 1 actor": {"workers": 1, "disk_gb": 1e-3},
    }.items():
        train_on_ray(run := Run(root / name, config), device="cpu", **options)
        rates[name], waiting = steady(run.history())
        show(name, f"{rates[name]:,.0f} samples/s")
    one, two, streamed = rates.values()
    show("2 DDP workers against 1", f"{two / one:.2f}x", "at least 1.6")
    show("streamed through Ray against the bare loop", f"{streamed / bare:.0%}", "at least 85%")
    show("time waiting for streamed data", f"{waiting:.1%}", "under 5%")


def memory(root: Folder) -> None:
    """Small maps, so that half a million take a minute or two. The shards may take 30 MB."""
    small = {
        "data.simulator.blocks": [1],
        "data.simulator.bins": [8, 20],
        "data.batch_size": 250,
        "model.depth": 1,
    }
    peaks = []
    for samples in (50_000, 500_000):
        config = preset("smoke").updated(small | {"data.train_batches": samples // 250})
        run, peak, disk = Run(root / str(samples), config), 0, 0
        with ThreadPoolExecutor(1) as thread:
            job = thread.submit(train_on_ray, run, workers=1, device="cpu", disk_gb=0.03)
            while not job.done():
                time.sleep(1)
                with suppress(psutil.Error, FileNotFoundError):
                    everyone = [psutil.Process(), *psutil.Process().children(recursive=True)]
                    peak = max(peak, sum(process.memory_full_info().pss for process in everyone))
                    disk = max(disk, sum(f.stat().st_size for f in Path(run.folder.path).rglob("*.arrow")))
        job.result()
        peaks.append(peak)
        show(
            f"{samples:,} samples: peak of all processes, and of shards",
            f"{peak / 1e6:,.0f} MB, {disk / 1e6:.0f} MB",
        )
    show("memory at 500,000 against 50,000 samples", f"{peaks[1] / peaks[0]:.2f}x", "flat")


if __name__ == "__main__":
    parts = {"cores": cores, "actors": actors, "training": training, "memory": memory}
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch, cluster(lambda room: room.require("this", cpus=2)):
        for part in sys.argv[1:] or parts:
            parts[part](Folder.at(scratch))
