"""`blockformer posterior`."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from blockformer.cli._jobs import parse_change
from blockformer.cli._maps import map_options, selection_options
from blockformer.errors import InputError
from blockformer.posterior.settings import METHODS

if TYPE_CHECKING:
    from blockformer.training.folder import Folder


@click.command()
@click.argument("path", metavar="MAP")
@click.option("--method", type=click.Choice(METHODS, case_sensitive=False), default="abc-transf")
@click.option(
    "--model", default="default", metavar="NAME_OR_DIR", help="`paper` also gives the paper's set-up."
)
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option(
    "--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change a setting, as in abc.rounds=4."
)
@map_options
@selection_options
@click.option(
    "--truth", type=click.Path(path_type=Path), metavar="BED", help="Known centromeres to compare with."
)
@click.option(
    "--calibrate",
    type=click.IntRange(0, 100_000),
    default=0,
    metavar="CASES",
    help="Check coverage on simulations.",
)
@click.option(
    "--out", metavar="DIR", help="Also write samples and a report here. A killed run resumes from it."
)
@click.option("--force", is_flag=True, help="Replace earlier results in --out.")
@click.option("--ray", is_flag=True, help="Run on Ray, and record the run in MLflow.")
@click.option("--workers", type=click.IntRange(1), help="With --ray: the most CPUs to use.  [default: all]")
def command(
    path: str,
    method: str,
    model: str,
    seed: int,
    changes: tuple[str, ...],
    chroms: tuple[str, ...] | None,
    exclude: tuple[str, ...] | None,
    truth: Path | None,
    calibrate: int,
    out: str | None,
    force: bool,
    ray: bool,
    workers: int | None,
    **reading: Any,
) -> None:
    """Estimate the posterior of each centromere's position in MAP, by simulation. This takes minutes."""
    if workers and not ray:
        raise InputError("--workers has no meaning without --ray. Leave it out.")
    folder = _checked_folder(f"runs/posterior-{method}" if ray and out is None else out, force)

    from blockformer.maps.read import read_map
    from blockformer.maps.selection import listing, select
    from blockformer.posterior.accuracy import accuracy, read_centromeres
    from blockformer.posterior.executor import Executor, in_process
    from blockformer.posterior.pipeline import configure, estimate_posterior, rounds_folder
    from blockformer.posterior.rounds import Runner
    from blockformer.report.posterior import diagnostics, track_posterior, write_posterior
    from blockformer.report.tables import to_tsv

    settings = configure(model, {"method": method, "seed": seed} | dict(map(parse_change, changes)))
    contact_map = read_map(path, chroms=chroms, **reading)
    selection = select(contact_map, chroms, exclude)
    annotation = None if truth is None else read_centromeres(truth, contact_map.names)
    if (
        annotation is not None
        and not annotation["chrom"].isin([contact_map.names[i] for i in selection.used]).any()
    ):
        raise InputError(f"{truth} has no centromere on the sequences in use. Give another, or leave it out.")
    for note in contact_map.notes:
        _say(note)
    if selection.skipped:
        _say(f"Skipped: {listing([contact_map.names[index] for index in selection.skipped])}.")

    with ExitStack() as stack:
        executor: Executor = in_process
        if folder:
            stack.enter_context(folder.locked())
        if ray and folder:
            from blockformer.distributed.populations import ray_executor
            from blockformer.distributed.tracking import tracked

            executor = stack.enter_context(ray_executor(workers))
            tracker = stack.enter_context(tracked(folder))
        runner = Runner(executor, folder, _say)
        posterior = estimate_posterior(
            contact_map, settings, model, chroms=chroms, exclude=exclude, cases=calibrate, runner=runner
        )
        click.echo(to_tsv(posterior.table()), nl=False)
        scores = None if annotation is None else accuracy(posterior, annotation)
        _say_diagnostics(diagnostics(posterior, scores))
        if folder:
            local = folder.local or Path(stack.enter_context(tempfile.TemporaryDirectory()))
            write_posterior(local, posterior, scores, contact_map, path)
            if not folder.local:
                _upload(local, folder)
            if ray:
                # A run of its own, because MLflow refuses other settings for a run that it has seen.
                child = tracker.child(f"{settings.method}-{posterior.key}")
                track_posterior(child, local, posterior, scores)
                child.end()
            (folder / rounds_folder(posterior.key)).clear()
            _say(f"The report is {folder / 'posterior.html'}.")


def _checked_folder(out: str | None, force: bool) -> "Folder | None":
    from blockformer.distributed.storage import output_folder
    from blockformer.report.folder import check_folder
    from blockformer.report.posterior import FILES

    if out is None:
        return None
    folder = output_folder(out)
    if folder.local:
        check_folder(folder.local, FILES, force)
    elif not force and set(FILES) & set(folder.names()):
        raise InputError(f"{folder} already holds a posterior. Give --out another folder, or add --force.")
    return folder


def _upload(local: Path, folder: "Folder") -> None:
    from blockformer.report.posterior import FILES

    for name in FILES:
        if (local / name).exists():
            folder.write(name, (local / name).read_bytes())
        else:
            folder.delete(name)


def _say(message: str) -> None:
    click.echo(message, err=True)


def _say_diagnostics(figures: dict[str, Any]) -> None:
    from blockformer.report.units import bp

    if own := figures.get("annotation"):
        _say(
            f"Against {own['chromosomes']} annotated centromeres: mean error {bp(own['error'])}, "
            f"Wasserstein-2 {bp(own['wasserstein'])}, MMD {own['mmd']:.2f}, coverage {own['covered']:.0%}."
        )
    if own := figures.get("calibration"):
        _say(f"The 90% interval held the truth in {own['covered']:.1%} of {own['cases']:,} simulated cases.")
