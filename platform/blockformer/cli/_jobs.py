"""What the commands that simulate and train have in common."""

import json
import shlex
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from blockformer.errors import InputError

if TYPE_CHECKING:
    from blockformer.training.config import TrainConfig

out_option = click.option(
    "--out", metavar="DIR", help="A folder or an s3:// address.  [default: runs/PRESET]"
)
device_option = click.option(
    "--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", help="auto prefers GPUs."
)
actors_option = click.option(
    "--actors", type=click.IntRange(1), help="The most simulation actors.  [default: one for each free CPU]"
)


def config_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `preset`, `config_file` and `changes`, the arguments of `resolve`."""
    file = click.Path(exists=True, dir_okay=False, path_type=Path)
    for option in (
        click.option(
            "--set",
            "changes",
            multiple=True,
            metavar="KEY=VALUE",
            help="Change one setting, as in model.width=32 or data.simulator.blocks=[1,2].",
        ),
        click.option(
            "--config", "config_file", type=file, help="A TOML or JSON file of changes to the preset."
        ),
        click.option("--preset", default="default", help="Such as smoke, demo, default or paper."),
    ):
        command = option(command)
    return command


def resolve(preset: str, config_file: Path | None, changes: tuple[str, ...]) -> tuple["TrainConfig", str]:
    """The config, and options that give it again on any machine: the file's changes become `--set`s."""
    from blockformer.model.store import SHIPPED, load_model
    from blockformer.training import presets

    config = presets.preset(preset)
    dotted = _dotted(read_settings(config_file), config.model_dump()) if config_file else {}
    for key, value in map(parse_change, changes):
        dotted.pop(key, None)  # Changes apply in order.
        dotted[key] = value
    words = [
        w
        for k, v in dotted.items()
        for w in ("--set", f"{k}={json.dumps(v, separators=(',', ':'), default=str)}")
    ]
    config = config.updated(dotted)
    if (
        config.start_from is not None
        and (path := load_model(config.start_from).path).parent != SHIPPED.resolve()
    ):
        config = config.updated({"start_from": str(path)})  # Workers have another current folder.
    return config, shlex.join(["--preset", preset, *words])


def read_settings(path: Path) -> dict[str, Any]:
    """A JSON file if it is named so, and otherwise a TOML file."""
    kind, parse = ("JSON", json.loads) if path.suffix.lower() == ".json" else ("TOML", tomllib.loads)
    try:
        values = parse(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid {kind} in UTF-8 ({error}). Correct it.") from None
    if not isinstance(values, dict):
        raise InputError(f'{path} must hold named settings, as in {{"model": {{"width": 32}}}}.')
    return values


def _dotted(values: dict[str, Any], base: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """A section is merged into the preset's, unless it is of another `kind`: then it replaces it."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        old = base.get(name)
        if isinstance(value, dict) and isinstance(old, dict) and value.get("kind") in (None, old.get("kind")):
            flat |= _dotted(value, old, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat


def parse_change(text: str) -> tuple[str, Any]:
    key, found, value = text.partition("=")
    if not found:
        raise InputError(f"--set {text} has no value. Write KEY=VALUE, as in model.width=32.")
    try:
        return key.strip(), json.loads(value)
    except ValueError:
        return key.strip(), value.strip()  # A word needs no quotes.


def refuse_idle_options(context: click.Context, no_ray: bool, with_ray: tuple[str, ...]) -> None:
    """The options `with_ray` do nothing under --no-ray, and --processes does nothing without it."""
    for name in with_ray if no_ray else ("processes",):
        if context.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT:
            raise InputError(
                f"--{name} has no meaning {'with' if no_ray else 'without'} --no-ray. Leave it out."
            )
