"""Everything that `blockformer centromeres --out` writes."""

from pathlib import Path

from blockformer.centromeres.result import Call, Centromeres
from blockformer.maps.contact_map import ContactMap
from blockformer.report.folder import start_results, write_record
from blockformer.report.tables import rows_to_tsv

FILES = ("centromeres.tsv", "centromeres.json")


def write_centromeres(out: Path, result: Centromeres, contact_map: ContactMap, source: str) -> None:
    """Write `FILES` into `out`, the table first. `source` names the input."""
    start_results(out, FILES, rows_to_tsv(Call._fields, result.calls))
    write_record(out / "centromeres.json", "centromeres", source, contact_map, result.settings)
