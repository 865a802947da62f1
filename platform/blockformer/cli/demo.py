"""`blockformer demo`."""

import click


@click.command()
@click.option("--out", default="runs/demo", metavar="DIR", help="The training run's folder.")
def command(out: str) -> None:
    """Simulate, train a small model on Ray, and try it and the shipped one on a real yeast map."""
    from blockformer.centromeres.example import KNOWN, yeast_map
    from blockformer.centromeres.pipeline import call_centromeres
    from blockformer.distributed.storage import output_folder
    from blockformer.distributed.train import train_on_ray
    from blockformer.errors import InputError
    from blockformer.report.tables import rows_to_tsv
    from blockformer.training.presets import preset
    from blockformer.training.run import Run

    folder = output_folder(out)
    if folder.local is None:
        raise InputError("The demo reads its model back from --out. Give a local folder.")
    run = Run(folder, preset("demo"), "blockformer train --preset demo --device cpu --workers 2")
    train_on_ray(run, workers=2, device="cpu")

    contact_map, rows = yeast_map(), []
    for label, model in [("trained", str(folder.local)), ("shipped", "default")]:
        for call in call_centromeres(contact_map, model=model).calls:
            known = KNOWN[call.chrom]
            error = None if call.position is None else abs(call.position - known)
            rows.append((label, call.chrom, known, call.position, error, call.low, call.high, call.status))
    click.echo(
        rows_to_tsv(("model", "chrom", "known", "position", "error", "low", "high", "status"), rows), nl=False
    )
