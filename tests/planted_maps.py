"""Maps with known answers for the scoring jobs, made without the training simulators."""

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from planted import genome

BIN = 10_000
LENGTHS = {"01": 600_000, "NA": 900_000, "chr3": 750_000, "chr4": 1_100_000, "chr5": 500_000}
LOOP_BINS = (12, 37)
"""The anchors of the one loop on every chromosome."""


def write_map(path, seed):
    """A cooler file, and beside it a BED file of its centromeres. Returns their positions by name."""
    rng = np.random.default_rng(seed)
    centromeres = {name: int(length * rng.uniform(0.25, 0.75)) for name, length in LENGTHS.items()}
    made = genome([*LENGTHS.values()], [*centromeres.values()], bin_size=BIN, depth=6).named(LENGTHS)
    place = np.concatenate([np.arange(length // BIN) + 0.5 for length in LENGTHS.values()])
    dot = np.exp(-((place[:, None] - LOOP_BINS[0]) ** 2 + (place - LOOP_BINS[1]) ** 2) / 2.4)
    cis = block_diag(*(np.ones((length // BIN,) * 2) for length in LENGTHS.values()))
    path.parent.mkdir(parents=True, exist_ok=True)
    made.times(1 + 4 * dot * cis).write_cool(path, seed)
    made.write_bed(path.with_suffix(".bed"))
    return centromeres


def read_table(path):
    """Names stay text, and only `note` and numbers can be missing."""
    table = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
    text = {"map", "chrom", "chrom1", "chrom2", "status", "note", "covered", "confident_miss", "trial", "arm"}
    return table.assign(**{k: pd.to_numeric(table[k], errors="coerce") for k in set(table) - text})
