"""Files that earlier releases wrote still open, and mean what they meant."""

from pathlib import Path

import elsewhere as ew
from elsewhere.database import read_sql_result

SAMPLES = Path(__file__).parent / "samples"


def test_a_query_result_is_the_summary_that_it_was():
    summary = read_sql_result(SAMPLES / "query-result-1.csv", SAMPLES / "query-request.json", site="Leeds")
    assert (summary.size, summary.min_cell) == (900, 10)
    assert summary == ew.Summary.load(SAMPLES / "query-summary.json")
