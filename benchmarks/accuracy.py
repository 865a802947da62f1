"""Accuracy of the centromere calls on a folder of annotated maps."""

import time
from pathlib import Path

import click
import numpy as np
import pandas as pd

import blockformer
from blockformer.centromeres.evaluate import TOLERANCE_BP, score, summarise
from blockformer.maps.annotation import read_annotation
from blockformer.maps.contact_map import ContactMap, Pixels


def thinned(contact_map: ContactMap, share: float, seed: int = 0) -> ContactMap:
    """A copy that keeps each contact with probability `share`, as a shallower library would."""
    bin1, bin2, counts = map(np.concatenate, zip(*contact_map.pixels(), strict=True))
    if np.any(counts % 1):
        raise click.UsageError("Only raw counts can be thinned, and this map holds fractions.")
    counts = np.random.default_rng(seed).binomial(counts.astype(np.int64), share)
    pixels = Pixels(*(column[counts > 0] for column in (bin1, bin2, counts)))
    return ContactMap.from_pixels(contact_map.names, contact_map.lengths, contact_map.bin_size, pixels)


@click.command(context_settings={"show_default": True})
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="default", help="A shipped model, or a training run's folder.")
@click.option("--refine/--no-refine", default=True, help="Without it, the network alone.")
@click.option("--thin", type=click.FloatRange(0, 1, min_open=True), help="Keep this share of the contacts.")
@click.option("--seed", default=0, help="Of the thinning.")
@click.option(
    "--baseline",
    type=click.Path(exists=True, dir_okay=False),
    help="A TSV with `map` and `mean_error_bp`. The gain is a map's smallest error there, over ours.",
)
@click.option("--tolerance", default=TOLERANCE_BP, help="Farther than this many bp is a miss.")
@click.option("--from-edge", is_flag=True, help="Measure the tolerance from the annotation's nearer edge.")
@click.option("--only", default="*", help="A pattern for the names of the subfolders.")
@click.option("--suffix", default="", help="Read mapSUFFIX.cool and centromeresSUFFIX.bed.")
@click.option("--details", is_flag=True, help="Also print every chromosome.")
def main(folder, model, refine, thin, seed, baseline, tolerance, from_edge, only, suffix, details):
    """Score every subfolder of FOLDER that holds map.cool and centromeres.bed. Lengths are in bp."""
    map_name, truth_name = f"map{suffix}.cool", f"centromeres{suffix}.bed"
    folders = [f for f in sorted(folder.glob(only)) if (f / map_name).exists() and (f / truth_name).exists()]
    if not folders:
        raise click.UsageError(f"No subfolder of {folder} holds both {map_name} and {truth_name}.")
    scores, seconds = {}, {}
    for each in folders:
        source = thinned(blockformer.read_map(each / map_name), thin, seed) if thin else each / map_name
        started = time.process_time()
        calls = blockformer.find_centromeres(source, model=model, refine=refine)
        seconds[each.name] = time.process_time() - started
        truth = read_annotation(each / truth_name)
        scores[each.name] = score(calls, truth, tolerance=tolerance, from_edge=from_edge)

    pooled = pd.concat(scores, names=["map", None])
    groups = scores | {"all": pooled}
    table = pd.DataFrame([summarise(rows) for rows in groups.values()], index=list(groups))
    table["cpu_seconds"] = pd.Series(seconds | {"all": sum(seconds.values())})
    if baseline:
        best = pd.read_csv(baseline, sep="\t", dtype={"map": str}).groupby("map")["mean_error_bp"].min()
        table["gain"] = best / table["mean_error"]
        table.loc["all", "gain"] = np.exp(np.log(table["gain"]).mean())
    if details:
        click.echo(pooled.droplevel(1).to_string(float_format="{:.0f}".format) + "\n")
    whole = dict.fromkeys(("mean_error", "median_error", "median_width"), "{:.0f}".format)
    click.echo(table.to_string(float_format="{:.2f}".format, formatters=whole))
    typical = np.exp(np.log(table["mean_error"].drop("all")).mean())
    click.echo(
        f"\nGeometric mean of the maps' errors: {typical:.0f} bp. The row `all` pools the chromosomes."
    )
    if baseline:
        click.echo(
            f"Its gain is the geometric mean over the {table['gain'].count() - 1} maps with a baseline."
        )


if __name__ == "__main__":
    main()
