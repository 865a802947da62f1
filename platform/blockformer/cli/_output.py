"""The `--out` and `--force` options of the commands that write a folder of results."""

from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from blockformer.report.folder import check_folder

Command = Callable[..., None]


def output_options(files: Callable[[], Iterable[str]]) -> Callable[[Command], Command]:
    """Add both options and check the folder before the command starts. The command receives only `out`.

    `files` returns the names that the command writes; as a function, it can import them when needed.
    """

    def decorate(command: Command) -> Command:
        @click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Also write files here.")
        @click.option("--force", is_flag=True, help="Replace earlier results in --out.")
        @wraps(command)
        def guarded(*args: Any, out: Path | None, force: bool, **options: Any) -> None:
            if out is not None:
                check_folder(out, files(), force)
            command(*args, out=out, **options)

        return guarded

    return decorate
