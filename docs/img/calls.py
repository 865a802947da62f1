"""Redraws calls.png from the yeast map that iced ships: `python docs/img/calls.py`."""

import tempfile
from pathlib import Path

from PIL import Image

from blockformer.centromeres.example import yeast_map
from blockformer.centromeres.pipeline import call_centromeres
from blockformer.report.centromeres import write_centromeres

contact_map = yeast_map()
with tempfile.TemporaryDirectory() as out:
    write_centromeres(Path(out), call_centromeres(contact_map), contact_map, "iced")
    image = Image.open(Path(out, "centromeres.png")).convert("RGB")
image.thumbnail((1000, 1000), Image.Resampling.LANCZOS)
image.quantize(64, Image.Quantize.MAXCOVERAGE, kmeans=3).save(
    Path(__file__).with_suffix(".png"), optimize=True
)
