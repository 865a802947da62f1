"""The targets on public maps. They are skipped without BLOCKFORMER_DATA."""

import numpy as np
import pandas as pd

from blockformer import find_centromeres
from blockformer.centromeres.evaluate import score
from blockformer.maps.annotation import read_annotation


def scored(folder, refine=True, **options):
    calls = find_centromeres(folder / "map.cool", refine=refine)
    return score(calls, read_annotation(folder / "centromeres.bed"), **options).assign(map=folder.name)


def test_twice_the_accuracy_of_centurion_with_honest_intervals(real_data):
    rows = pd.concat(map(scored, sorted((real_data / "centromeres").iterdir())))
    centurion = pd.read_csv(real_data / "centurion.tsv", sep="\t").groupby("map").mean_error_bp.min()
    gains = (centurion / rows.groupby("map").error.mean()).dropna()
    assert np.exp(np.log(gains).mean()) >= 2
    assert gains.min() >= 0.8
    assert not rows.confident_miss.any()
    assert 0.85 <= rows.covered.mean() <= 0.97
    assert (rows.high - rows.low).median() < 10_000


def test_the_network_alone_is_within_10_kb_on_budding_yeasts(real_data):
    folders = [
        f for f in (real_data / "centromeres").iterdir() if f.name not in ("s_pombe", "p_falciparum_rings")
    ]
    assert max(scored(folder, refine=False).error.mean() for folder in folders) <= 10_000


def test_most_centromeres_of_flies_and_mammals_are_found(real_data):
    rows = pd.concat(
        scored(folder, from_edge=True, tolerance=2e6 if "fly" in folder.name else 5e6)
        for folder in (real_data / "large").iterdir()
    )
    assert (rows.found & (rows.status == "called")).mean() >= 0.7
    assert rows.confident_miss.sum() <= 1


def test_a_map_without_spots_has_no_calls(real_data):
    assert "called" not in set(find_centromeres(real_data / "unannotated/k_phaffii/map.cool").status)
