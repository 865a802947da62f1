"""`blockformer train`."""

from pathlib import Path

import click

from blockformer.cli._jobs import config_options, resolve


@click.command()
@config_options
@click.option("--out", metavar="DIR", help="A folder or s3:// address.  [default: runs/PRESET]")
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto")
@click.option("--no-ray", is_flag=True, help="Train in this process, with no shards and no MLflow.")
@click.option("--processes", type=click.IntRange(0), default=0, help="Processes that simulate.")
def command(
    preset: str,
    config_file: Path | None,
    changes: tuple[str, ...],
    out: str | None,
    device: str,
    no_ray: bool,
    processes: int,
) -> None:
    """Simulate maps and train a model on them. The same command resumes a run that was cut short."""
    from blockformer.training.folder import Folder
    from blockformer.training.local import train_here
    from blockformer.training.run import Run

    config, options = resolve(preset, config_file, changes)
    folder = Folder.at(out or f"runs/{preset}")
    train_here(Run(folder, config, 1, f"blockformer train {options} --no-ray"), device, processes)
    click.echo(folder / "model.safetensors")
