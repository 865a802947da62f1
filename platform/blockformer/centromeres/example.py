"""A small real map with known centromeres, for the demo."""

import warnings

from blockformer.maps.contact_map import ContactMap

BIN_SIZE = 10_000
KNOWN = {"chrI": 151_523, "chrII": 238_264, "chrIII": 114_442, "chrIV": 449_765, "chrV": 152_045}
"""The middles of CEN1 to CEN5 in the Saccharomyces Genome Database (sacCer3). They only score the demo."""


def yeast_map() -> ContactMap:
    """Chromosomes I to V of S. cerevisiae at 10 kb (Duan et al. 2010), as the iced package ships them."""
    with warnings.catch_warnings(action="ignore"):  # iced warns at import about its own future.
        from iced.datasets import load_sample_yeast

        counts, bins = load_sample_yeast()
    return ContactMap.from_dense(list(KNOWN), bins * BIN_SIZE, BIN_SIZE, counts)
