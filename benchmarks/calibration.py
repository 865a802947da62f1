"""Whether intervals and confidences mean what they say, on whole simulated genomes.

    python benchmarks/calibration.py [--genomes N]

The simulated peaks are lopsided, displaced and unlike from one chromosome to the next, and the fit knows
none of their shapes. A call is right if it lies within the radius of a peak, 1/25 of the longest chromosome.
"""

import click
import numpy as np
import pandas as pd

from blockformer import find_centromeres
from blockformer.simulation.counts import CountSimulator

BIN_SIZE = 10_000


def one_genome(seed: int) -> pd.DataFrame:
    rng = np.random.default_rng([7, seed])
    lengths = (rng.uniform(0.3, 1, rng.integers(2, 11)) * rng.uniform(1e6, 2.5e6)).astype(int)
    contact_map, truth = CountSimulator(depth=(0.02, 100)).genome(rng, lengths, BIN_SIZE)
    calls = find_centromeres(contact_map).astype({"position": float, "low": float, "high": float})
    return calls.assign(
        right=(calls.position - truth).abs() < lengths.max() / 25,
        covered=(calls.low <= truth) & (truth <= calls.high),
        absent=np.isnan(truth),
    )


@click.command(help=__doc__)
@click.option("--genomes", default=300, show_default=True)
def main(genomes: int) -> None:
    calls = pd.concat(map(one_genome, range(genomes)), ignore_index=True)
    placed = calls[calls.position.notna()]
    columns = {
        "calls": ("right", "size"),
        "mean_confidence": ("confidence", "mean"),
        "right": ("right", "mean"),
    }
    print(
        placed.groupby(pd.cut(placed.confidence, [0, 0.5, 0.7, 0.9, 0.99, 1])).agg(**columns).round(3), "\n"
    )
    print(placed.groupby("status").agg(**columns, covered=("covered", "mean")).round(3), "\n")
    print(pd.crosstab(calls.absent.map({True: "no centromere", False: "has one"}), calls.status))


if __name__ == "__main__":
    main()
