"""Redraws calls.png from the yeast map that iced ships: `python docs/img/calls.py`."""

import tempfile
from pathlib import Path

from iced.datasets import load_sample_yeast
from PIL import Image

from blockformer import ContactMap
from blockformer.centromeres.pipeline import call_centromeres
from blockformer.report.centromeres import write_centromeres

BIN_SIZE = 10_000

counts, bins = load_sample_yeast()
contact_map = ContactMap.from_dense(["I", "II", "III", "IV", "V"], bins * BIN_SIZE, BIN_SIZE, counts)
with tempfile.TemporaryDirectory() as out:
    write_centromeres(Path(out), call_centromeres(contact_map), contact_map, "iced")
    image = Image.open(Path(out, "centromeres.png")).convert("RGB")
image.thumbnail((1000, 1000), Image.Resampling.LANCZOS)
image.quantize(64, Image.Quantize.MAXCOVERAGE, kmeans=3).save(
    Path(__file__).with_suffix(".png"), optimize=True
)
