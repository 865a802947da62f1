"""The `blockformer` command. Each public module here is one subcommand, and names it `command`."""

import atexit
import gc
import pkgutil
from importlib import import_module
from typing import Any

import click

from blockformer import __version__
from blockformer.errors import InputError


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Imports only the subcommand that is run, and turns bad input into one message and status 2."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return (
            import_module(f"{__name__}.{cmd_name}").command if cmd_name in self.list_commands(ctx) else None
        )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise _Refusal(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__)
def main() -> None:
    """Find centromeres and loops in Hi-C maps, and train the models that do it."""
    # Otherwise a quarter of a short command goes to searching the libraries' objects for garbage: again and
    # again while they load, and once more at the exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
