"""Turning peaks into calls, and saying when not to trust one."""

import numpy as np

from blockformer.centromeres.agreement import Choice
from blockformer.centromeres.locate import TRUSTED, Peak
from blockformer.centromeres.overview import Overview
from blockformer.centromeres.result import Call, Evidence, Status

CALLED, WORTH_SHOWING = 0.9, 0.25
"""The confidence that a call needs, and below which no position is given."""
INTERVAL_SIGMAS = 1.645
WIDEST_INTERVAL = 1.6
"""In the overview's bins, so about 1/40 of the longest chromosome."""
QUORUM = 0.45
"""Centromeres are on every chromosome. A cluster that less of the genome joins may be a nucleolus."""
AT_END = 0.3
"""A peak within this many peak widths of a sequence's end may have its summit beyond that end."""
TELOCENTRIC = 1 / 3
"""If this share of the peaks is at an end, that is the genome's way, and no cause for doubt."""
UNSEEN = 0.5
"""The most confidence in one of two peaks, or in a gap where none shows."""


def judge(
    overview: Overview, peaks: list[Peak], choices: list[Choice], evidence: list[Evidence], width: float
) -> list[Call]:
    """A call for each sequence. `peaks` are the `choices` as finally placed, `width` bp wide."""
    positions, _, probabilities = np.array(peaks).T
    lengths = overview.dense.lengths
    at_end = np.minimum(positions, lengths - positions) < AT_END * width
    telocentric = np.average(at_end, weights=probabilities + 1e-9) > TELOCENTRIC
    quorate = np.average(probabilities, weights=lengths) >= QUORUM
    calls = []
    for index, (peak, (_, rival, gap)) in enumerate(zip(peaks, choices, strict=True)):
        name, length = overview.dense.names[index], int(lengths[index])
        if (
            gap is not None
            and quorate
            and rival is None
            and peak.probability < WORTH_SHOWING <= gap.probability
        ):
            peak = gap
        # A peak is a meeting with other centromeres, so it is no surer than the surest of those.
        partner = probabilities[overview.usable[index]].max(initial=0)
        confidence = round(float(min(peak.probability, partner)), 3)
        if confidence < WORTH_SHOWING or partner < TRUSTED:
            note = _why_none(overview.usable[index].any(), partner, rival)
            calls.append(Call(name, length, None, None, None, confidence, "no_signal", note))
            continue
        low, position, high = (
            int(np.clip(round(peak.position + side * INTERVAL_SIGMAS * peak.sd), 0, length - 1))
            for side in (-1, 0, 1)
        )
        doubts = []
        if peak is gap:
            confidence = min(confidence, UNSEEN)
            doubts.append("no peak shows, but this stretch without contacts could hide one")
        elif rival is not None:
            confidence = min(confidence, UNSEEN)
            doubts.append(f"second peak at {min(round(rival), length - 1)}: two chromosomes may be joined")
        elif confidence < CALLED:
            doubts.append("the peak is weak, or another place fits too")
        if not quorate:
            doubts.append("most sequences show no such peak, so this may be another hub")
        if high - low > WIDEST_INTERVAL * overview.dense.bin_size:
            doubts.append("the peak is too broad or faint to place exactly")
        if at_end[index] and not telocentric and peak is not gap:
            doubts.append("the peak is at the sequence's end, and the centromere may lie beyond it")
        if confidence < CALLED:
            # The peak alone then holds under 90%, so the interval must take in the other places too.
            first, last = _central(evidence[index])
            low, high = min(low, first), max(high, min(last, length - 1))
        status: Status = "uncertain" if doubts else "called"
        calls.append(Call(name, length, position, low, high, confidence, status, "; ".join(doubts)))
    return calls


def _central(evidence: Evidence) -> tuple[int, int]:
    """The network's central 90%, in bp, given that there is a centromere."""
    below = evidence.probability.cumsum()
    first, last = np.searchsorted(below, np.array([0.05, 0.95]) * below[-1])
    return int(first * evidence.cell_size), int((last + 1) * evidence.cell_size)


def _why_none(has_partner: bool, surest_partner: float, rival: float | None) -> str:
    if not has_partner:
        return "no contacts with other chromosomes"
    if surest_partner < TRUSTED:
        return "no centromere cluster shows in this map"
    if rival is not None:
        return f"no clear peak; the other centromeres are met most near {round(rival)}"
    return "no peak that meets the other centromeres"
