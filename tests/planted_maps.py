"""Maps with known answers for the scoring jobs, made without the training simulators."""

import cooler
import numpy as np
import pandas as pd

BIN = 10_000
LENGTHS = {"01": 600_000, "NA": 900_000, "chr3": 750_000, "chr4": 1_100_000, "chr5": 500_000}
LOOP_BINS = (12, 37)
"""The anchors of the one loop on every chromosome."""


def write_map(path, seed):
    """A cooler file, and beside it a BED file of its centromeres. Returns their positions by name."""
    rng = np.random.default_rng(seed)
    centromeres = {name: int(length * rng.uniform(0.25, 0.75)) for name, length in LENGTHS.items()}
    bins = cooler.binnify(pd.Series(LENGTHS), BIN).astype({"chrom": str})
    chrom, middle = bins["chrom"].to_numpy(object), (bins["start"].to_numpy() + BIN / 2) / BIN
    offset = middle - bins["chrom"].map(centromeres).to_numpy() / BIN
    trans = 3 * (1 + 12 / (1 + np.hypot(offset[:, None], offset) / 4) ** 2)
    dot = np.exp(-((middle[:, None] - LOOP_BINS[0]) ** 2 + (middle - LOOP_BINS[1]) ** 2) / 2.4)
    cis = 2000 / (1 + np.abs(middle[:, None] - middle)) * (1 + 4 * dot)
    counts = np.triu(rng.poisson(np.where(chrom[:, None] == chrom, cis, trans)))
    first, second = np.nonzero(counts)
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = pd.DataFrame({"bin1_id": first, "bin2_id": second, "count": counts[first, second]})
    cooler.create_cooler(str(path), bins, pixels)
    path.with_suffix(".bed").write_text("".join(f"{k}\t{v - 60}\t{v + 60}\n" for k, v in centromeres.items()))
    return centromeres


def read_table(path):
    """Names stay text, and only `note` and numbers can be missing."""
    table = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
    text = {"map", "chrom", "chrom1", "chrom2", "status", "note", "covered", "confident_miss", "trial", "arm"}
    return table.assign(**{k: pd.to_numeric(table[k], errors="coerce") for k in set(table) - text})
