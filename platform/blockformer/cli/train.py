"""`blockformer train`."""

from pathlib import Path

import click

from blockformer.cli._jobs import (
    actors_option,
    config_options,
    device_option,
    out_option,
    refuse_idle_options,
    resolve,
)

WITH_RAY = ("workers", "actors", "disk", "shards")


@click.command()
@config_options
@out_option
@device_option
@click.option(
    "--workers", type=click.IntRange(1), help="DDP workers.  [default: every GPU, or half of the CPUs]"
)
@actors_option
@click.option(
    "--disk",
    type=click.FloatRange(0, min_open=True),
    default=8.0,
    metavar="GB",
    help="Room for shards. A larger data set is simulated just ahead of training, and deleted behind it.",
)
@click.option("--shards", metavar="DIR", help="Shards to share with other runs.  [default: OUT/shards]")
@click.option("--no-ray", is_flag=True, help="Train in this process, with no shards and no MLflow.")
@click.option(
    "--processes", type=click.IntRange(0), default=0, help="With --no-ray: processes that simulate."
)
@click.pass_context
def command(
    context: click.Context,
    preset: str,
    config_file: Path | None,
    changes: tuple[str, ...],
    out: str | None,
    device: str,
    workers: int | None,
    actors: int | None,
    disk: float,
    shards: str | None,
    no_ray: bool,
    processes: int,
) -> None:
    """Simulate maps and train a model on them. The same command resumes a run that was cut short."""
    refuse_idle_options(context, no_ray, WITH_RAY)

    from blockformer.distributed.storage import output_folder
    from blockformer.model.store import FILE_NAME
    from blockformer.training.run import Run

    config, options = resolve(preset, config_file, changes)
    options += " --no-ray" if no_ray else f" --workers {workers}" if workers else ""
    run = Run(output_folder(f"runs/{preset}" if out is None else out), config, f"blockformer train {options}")
    if no_ray:
        from blockformer.training.local import train_here

        train_here(run, device, processes)
    else:
        from blockformer.distributed.train import train_on_ray

        root = None if shards is None else output_folder(shards)
        train_on_ray(run, workers=workers, device=device, actors=actors, disk_gb=disk, shards_root=root)
    click.echo(run.folder / FILE_NAME)
