"""Time each reader against its library's own read of the same file, on a small and a large map.

Run: python benchmarks/readers.py [FOLDER]. The files are written to FOLDER and kept, if one is given.
Our time covers the checks, the binning of pairs, and one pass over the pixels. Both sides use one thread.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cooler
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse
from measure import timed
from pyarrow import csv

from blockformer.maps.read import read_map
from blockformer.maps.readers.hictk import hictkpy

BIN_SIZE = 10_000
CHROMOSOMES = 8
MAPS = {"small": (800, 20), "large": (4000, 3)}
"""Bins, and the number of runs of which the quickest counts."""


def write_files(folder: Path, n_bins: int) -> None:
    folder.mkdir(parents=True)
    random = np.random.default_rng(0)
    sizes = {f"chr{number}": n_bins // CHROMOSOMES * BIN_SIZE for number in range(CHROMOSOMES)}
    bins = cooler.binnify(pd.Series(sizes), BIN_SIZE)
    upper = np.triu(random.poisson(0.7, (n_bins, n_bins))).astype(np.int32)
    bin1, bin2 = np.nonzero(upper)
    table = pd.DataFrame({"bin1_id": bin1, "bin2_id": bin2, "count": upper[bin1, bin2]})

    cooler.create_cooler(str(folder / "map.cool"), bins, table, ordered=True)
    writer = hictkpy.hic.FileWriter(folder / "map.hic", sizes, BIN_SIZE, compression_lvl=1)
    writer.add_pixels(table)
    writer.finalize()
    np.save(folder / "map.npy", upper + np.triu(upper, 1).T)
    pd.Series(sizes).to_csv(folder / "map.chrom.sizes", sep="\t", header=False)
    bins.assign(id=bins.index).to_csv(folder / "map_abs.bed", sep="\t", header=False, index=False)

    options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    csv.write_csv(pa.table(table), folder / "map.matrix", options)
    order = random.permutation(len(table))
    columns = [np.char.add("SRR1658581.", order.astype(str))]
    for end in (bin1[order], bin2[order]):
        positions = bins.start.to_numpy()[end] + random.integers(1, BIN_SIZE, len(end))
        columns += [pa.array(list(sizes)).take(end // (n_bins // CHROMOSOMES)), positions]
    pairs = pa.table([*columns, *[pa.repeat("+", len(table))] * 2], names=list("0123456"))
    csv.write_csv(pairs, folder / "map.pairs", options)
    (folder / "map.pairs.gz").write_bytes(pa.Codec("gzip", 1).compress((folder / "map.pairs").read_bytes()))


def arrow(path: Path) -> pa.Table:
    options = csv.ReadOptions(autogenerate_column_names=True, use_threads=False)
    return csv.read_csv(path, options, csv.ParseOptions(delimiter="\t"))


LIBRARIES: dict[str, tuple[str, Callable[[Path], object]]] = {
    "cool": ("cooler", lambda path: cooler.Cooler(str(path)).pixels()[:]),
    "hic": ("hictkpy", lambda path: hictkpy.File(path, BIN_SIZE).fetch().to_arrow()),
    "matrix": ("pyarrow", lambda path: (arrow(path), arrow(path.with_name("map_abs.bed")))),
    "pairs": ("pyarrow", arrow),
    "pairs.gz": ("pyarrow", arrow),
    "npy": ("numpy, scipy", lambda path: scipy.sparse.coo_array(np.triu(np.load(path)))),
}


def ours(path: Path) -> int:
    return sum(len(chunk.counts) for chunk in read_map(path, resolution=BIN_SIZE, progress=False).pixels())


def main(root: Path) -> None:
    print("format\tmap\tpixels\tlibrary\tlibrary_ms\tours_ms\tratio")
    for name, (n_bins, runs) in MAPS.items():
        if not (root / name).exists():
            write_files(root / name, n_bins)
        for kind, (library, theirs) in LIBRARIES.items():
            path = root / name / f"map.{kind}"
            times = [
                [timed(partial(read, path), time.process_time) for read in (theirs, ours)]
                for _ in range(runs)
            ]
            base, own = np.min(times, axis=0) * 1000
            print(
                f"{kind}\t{name}\t{ours(path)}\t{library}\t{base:.0f}\t{own:.0f}\t{own / base:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
