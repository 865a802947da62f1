import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blockformer.report.tables import to_lines, to_tsv
from blockformer.report.units import bp


def test_names_come_out_unchanged():
    names = ["1", "01", "NA", "1e5", "-1", "gi|1|gb|X.1|", "a b", 'a"b', "chr$1$", "染色体"]
    assert to_tsv(pd.DataFrame({"chrom": names})).splitlines() == ["chrom", *names]


def test_numbers_keep_the_digits_that_matter():
    frame = pd.DataFrame(
        {
            "position": pd.array([3_000_000_001, None], "Int64"),
            "mean": [123_456_789.4, float("nan")],
            "rate": [3e-5, 0.987654],
            "note": ["", "why"],
        }
    )
    assert to_tsv(frame).splitlines()[1:] == ["3000000001\t123456789\t3e-05\tNA", "NA\tNA\t0.9877\twhy"]


@pytest.mark.parametrize("name", ["=cmd()", "+1+1", "-2+3", "@SUM(A1)", " =1", '"=1"'])
def test_a_formula_is_text_in_a_table_and_exact_in_a_track(name):
    assert to_tsv(pd.DataFrame({"chrom": [name], "x": [-1.5]})) == f"chrom\tx\n'{name}\t-1.5\n"
    assert to_lines([(name, 0, 1)]) == f"{name}\t0\t1\n"


@given(st.lists(st.text("a\t\r\n=", max_size=5), min_size=1))
def test_no_text_adds_a_row_or_a_column(notes):
    lines = io.StringIO(to_tsv(pd.DataFrame({"note": notes, "x": 1})), newline=None).readlines()
    assert [line.count("\t") for line in lines] == [1] * (len(notes) + 1)


@pytest.mark.parametrize(
    ("length", "text"), [(0, "0 bp"), (999, "999 bp"), (999_700, "1 Mb"), (12_071_326, "12.1 Mb")]
)
def test_lengths(length, text):
    assert bp(length) == text
