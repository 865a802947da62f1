"""Reading a table of calls, ours or another tool's."""

import math
import os
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from blockformer.centromeres.result import COORDINATES, Status
from blockformer.errors import InputError
from blockformer.maps.readers.text import Parser, lines, number, splits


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
    names = [name for name in ("chrom", *COORDINATES, "status") if name in header]
    parser = Parser(path, {name: (header.index(name), str) for name in names}, started=True)
    calls = [
        _call(dict(zip(names, row, strict=True)), f"{path}, line {line_number:,}")
        for line_number, line in numbered
        if (row := parser.row(line, line_number))
    ]
    if not calls:
        raise InputError(f"{path} has a header and no calls. Run `blockformer centromeres` again.")
    return pd.DataFrame(calls).astype(dict.fromkeys(COORDINATES, float))


def _call(fields: dict[str, str], place: str) -> dict[str, Any]:
    # The apostrophe is the one that keeps a spreadsheet from running a name as a formula.
    call: dict[str, Any] = {"chrom": fields["chrom"].removeprefix("'")}
    for name in COORDINATES:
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
