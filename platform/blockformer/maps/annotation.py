"""Annotated intervals, such as known centromeres, from a BED file."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from blockformer.errors import InputError
from blockformer.maps.readers.text import rows
from blockformer.maps.selection import indices_of


def read_annotation(path: str | os.PathLike[str], names: Sequence[str] | None = None) -> pd.DataFrame:
    """The columns `chrom`, `start` and `end`, in 0-based bp. Each `chrom` must be in `names`, if given."""
    intervals = list(rows(Path(path), chrom=str, start=int, end=int))
    for chrom, start, end in intervals:
        if not 0 <= start <= end:
            raise InputError(
                f"{path} has an interval on {chrom!r} from {start} to {end}. "
                "The columns must be chrom, start and end, with 0 <= start <= end."
            )
    if names is not None:
        indices_of([chrom for chrom, _, _ in intervals], names, str(path))
    return pd.DataFrame(intervals, columns=["chrom", "start", "end"])
