"""Scoring calls against annotated centromeres."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from blockformer.centromeres.result import Status
from blockformer.errors import InputError
from blockformer.maps.readers.text import Parser, lines, number, splits
from blockformer.maps.selection import listing

TOLERANCE_BP = 50_000
MISSING_BP = 1_000_000
"""The error of a chromosome that has no position."""

_COORDINATES = ("position", "low", "high")


class Summary(NamedTuple):
    """One map's scores. Lengths are in bp, and `coverage` is a share of the annotated chromosomes."""

    chromosomes: int
    called: int
    found: int
    confident_misses: int
    mean_error: float
    median_error: float
    coverage: float
    median_width: float


def score(
    calls: pd.DataFrame, truth: pd.DataFrame, *, tolerance: float = TOLERANCE_BP, from_edge: bool = False
) -> pd.DataFrame:
    """One row for each annotated chromosome: its interval in `truth`, its call, and how the call did.

    - `error`: bp from the position to the middle of the annotated interval;
    - `found`: the position, whatever its status, is within `tolerance` bp of that middle. With
      `from_edge`, which suits centromeres that are megabases wide, of the interval's nearer edge;
    - `confident_miss`: `called`, and not found;
    - `covered`: `[low, high]` touches the annotated interval.
    """
    for table, what in ((calls, "calls have"), (truth, "annotation has")):
        if repeated := list(table["chrom"][table["chrom"].duplicated()].unique()):
            raise InputError(
                f"The {what} several rows for {listing(repeated)}. "
                "Give one centromere for each chromosome of one map."
            )
    if unknown := list(truth["chrom"][~truth["chrom"].isin(calls["chrom"])]):
        raise InputError(
            f"The annotation names {listing(unknown)}, for which the calls have no row. "
            f"The calls have {listing(list(calls['chrom']))}. Spell the names as the calls do."
        )
    scores = truth[["chrom", "start", "end"]].merge(calls[["chrom", *_COORDINATES, "status"]], on="chrom")
    start, end, position, low, high = (
        scores[name].to_numpy(float, na_value=np.nan) for name in ("start", "end", *_COORDINATES)
    )
    error = np.abs(position - (start + end) / 2)
    found = error - from_edge * (end - start) / 2 <= tolerance
    return scores.assign(
        error=np.nan_to_num(error, nan=MISSING_BP),
        width=high - low,
        covered=(low <= end) & (high >= start),
        found=found,
        confident_miss=(scores["status"] == "called") & ~found,
    )


def summarise(scores: pd.DataFrame) -> Summary:
    """The summary of any rows of `score`, of one map or of many."""
    widths = scores["width"].dropna()
    return Summary(
        chromosomes=len(scores),
        called=int((scores["status"] == "called").sum()),
        found=int(scores["found"].sum()),
        confident_misses=int(scores["confident_miss"].sum()),
        mean_error=float(scores["error"].mean()),
        median_error=float(scores["error"].median()),
        coverage=float(scores["covered"].mean()),
        median_width=float(widths.median()) if len(widths) else math.nan,
    )


def read_calls(path: str | os.PathLike[str]) -> pd.DataFrame:
    """A table that `blockformer centromeres` wrote, or any whose header names `chrom` and `position`.

    Without `low` and `high` nothing is covered; without `status`, every position counts as `called`.
    """
    path = Path(path)
    numbered = enumerate(lines(path), 1)
    headers = (
        [name.lower() for name in fields] for _, line in numbered for fields in splits(line.lstrip("# "))
    )
    header = next((names for names in headers if {"chrom", "position"} <= set(names)), None)
    if header is None:
        raise InputError(
            f"{path} has no header line that names the columns chrom and position. "
            "Give the table that `blockformer centromeres` printed, then the BED file."
        )
    names = [name for name in ("chrom", *_COORDINATES, "status") if name in header]
    parser = Parser(path, {name: (header.index(name), str) for name in names}, started=True)
    calls = [
        _call(dict(zip(names, row, strict=True)), f"{path}, line {line_number:,}")
        for line_number, line in numbered
        if (row := parser.row(line, line_number))
    ]
    if not calls:
        raise InputError(f"{path} has a header and no calls. Run `blockformer centromeres` again.")
    return pd.DataFrame(calls).astype(dict.fromkeys(_COORDINATES, float))


def _call(fields: dict[str, str], place: str) -> dict[str, Any]:
    # The apostrophe is the one that keeps a spreadsheet from running a name as a formula.
    call: dict[str, Any] = {"chrom": fields["chrom"].removeprefix("'")}
    for name in _COORDINATES:
        text = fields.get(name, "")
        value = math.nan if text.upper() in ("", "NA") else number(text, float)
        if value is None or value < 0 or math.isinf(value):
            raise InputError(
                f"{place}: the {name} is {text[:40]!r}. Write bp as 1234567, or NA for no value."
            )
        call[name] = value
    status = fields.get("status", "no_signal" if math.isnan(call["position"]) else "called").lower()
    if status not in get_args(Status):
        raise InputError(
            f"{place}: the status is {status[:40]!r}. Use one of: {', '.join(get_args(Status))}."
        )
    return call | {"status": status}
