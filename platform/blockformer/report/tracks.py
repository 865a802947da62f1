"""The calls as files for genome browsers and tools: 0-based, half-open, in the map's order."""

from collections.abc import Iterator

import numpy as np

from blockformer.centromeres.result import Call, Centromeres, Evidence
from blockformer.report.tables import to_lines

NEGLIGIBLE = 1e-6
"""Cells less probable than this are left out of the bedGraph."""


def calls_bed(result: Centromeres) -> str:
    """BED8: each interval, named by its status and scored by its confidence, thick at the position."""
    rows = []
    for call in result.calls:
        if call.position is not None:
            low, high = interval(call)
            start, at, last = (min(value, call.length - 1) for value in (low, call.position, high))
            score = round(1000 * (call.confidence or 0))
            rows.append((call.chrom, start, last + 1, call.status, score, ".", at, at + 1))
    return to_lines(rows)


def arms_bed(result: Centromeres) -> str:
    """A cooltools view of the searched chromosomes. It cannot show doubt, so only `called` ones split."""
    rows = []
    for call in result.calls:
        if call.status == "called" and call.position and call.position < call.length:
            rows.append((call.chrom, 0, call.position, f"{call.chrom}_p"))
            rows.append((call.chrom, call.position, call.length, f"{call.chrom}_q"))
        elif call.status != "skipped":
            rows.append((call.chrom, 0, call.length, f"{call.chrom}_whole"))
    return to_lines(rows)


def evidence_bedgraph(result: Centromeres) -> str:
    """The network's probability for each cell."""

    def rows() -> Iterator[tuple[str, int, int, float]]:
        for call in result.calls:
            if evidence := result.evidence.get(call.chrom):
                edges = cell_edges(evidence, call.length).tolist()
                for cell in np.flatnonzero(evidence.probability >= NEGLIGIBLE):
                    if edges[cell] < edges[cell + 1]:
                        yield call.chrom, edges[cell], edges[cell + 1], float(evidence.probability[cell])

    return 'track type=bedGraph name="Centromere probability" autoScale=on\n' + to_lines(rows())


def cell_edges(evidence: Evidence, length: int) -> np.ndarray:
    """The cells' bounds in whole bp, cut off at the chromosome's end."""
    edges = np.rint(np.arange(len(evidence.probability) + 1) * evidence.cell_size)
    return np.minimum(edges, length).astype(np.int64)


def interval(call: Call) -> tuple[int, int]:
    """`low` and `high` of a call with a position, or that position where the model gives no interval."""
    assert call.position is not None
    return (call.position, call.position) if call.low is None or call.high is None else (call.low, call.high)
