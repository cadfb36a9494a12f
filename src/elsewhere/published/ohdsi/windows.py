"""Temporal covariates: one id in several windows of days around the index."""

from dataclasses import replace

import polars as pl

from elsewhere.data.extract import ANALYSES
from elsewhere.errors import FileError, UsageError
from elsewhere.findings import Finding
from elsewhere.findings.published import SELECTED_WINDOW, STANDARD_WINDOWS
from elsewhere.published.ohdsi.aggregates import Aggregates
from elsewhere.published.ohdsi.export_selection import ExportSelection, listed

# The first day of the standard windows: any time before, and the long, medium and short term.
ANY_TIME = -9999
STARTS = (ANY_TIME, -365, -180, -30)
# Each temporal analysis, and the standard analysis that gives the same covariate in each of those windows.
# From FeatureExtraction's PrespecTemporalAnalyses.csv and PrespecAnalyses.csv.
STANDARD = {
    101: (101, 102, 103, 104),
    102: (105, 106, 107, 108),
    201: (None, 206, 207, 208),
    202: (201, 202, 203, 204),
    203: (None, 214, 215, 216),
    204: (209, 210, 211, 212),
    301: (301, 302, 303, 304),
    401: (None, 406, 407, 408),
    402: (401, 402, 403, 404),
    403: (None, 414, 415, 416),
    404: (409, 410, 411, 412),
    501: (501, 502, 503, 504),
    601: (601, 602, 603, 604),
    701: (701, 702, 703, 704),
    703: (709, 710, 711, 712),
    704: (713, 714, 715, 716),
    801: (801, 802, 803, 804),
    802: (805, 806, 807, 808),
}
TEMPORAL_VALUES = (702, 803)  # The temporal analyses of measurement and observation values.


class Windows:
    """Gives each covariate one window. Rows with no window, such as age and sex, are always kept.

    A selected window keeps the export's own ids. Otherwise each standard window is read, under the ids that
    FeatureExtraction gives the same covariates in patient rows.
    """

    def __init__(self, times: pl.DataFrame | None, selection: ExportSelection) -> None:
        if times is None:
            raise FileError(
                f"{selection.source} lacks its table of time windows (temporal_time_ref or timeRef), so what is from "
                "before the index cannot be told from what is after it. Give the whole export."
            )
        rows = times.select("timeid", "startday", "endday").drop_nulls().filter(pl.col("timeid") > 0).cast(pl.Int64)
        self.days = {time: (start, end) for time, start, end in rows.iter_rows()}
        self.about = {str(time): f"{start} to {end}" for time, (start, end) in self.days.items()}
        self.selected = None
        if "window" in selection.wanted:
            self.selected = int(selection.one("window", rows["timeid"], self.about))
            if self.days[self.selected][1] > 0:
                raise UsageError(
                    f"Window {self.selected} of {selection.source} (days {self.about[str(self.selected)]}) looks past "
                    f"the index date, which a prediction cannot. Choose from {self._earlier()}."
                )

    def _earlier(self) -> str:
        return listed([str(time) for time, (_, end) in sorted(self.days.items()) if end <= 0], self.about)

    def finding(self) -> Finding:
        if self.selected is not None:
            return SELECTED_WINDOW(days=self.about[str(self.selected)])
        return STANDARD_WINDOWS(windows=self._earlier())

    def _standard(self) -> pl.DataFrame:
        """For each `timeid` and temporal `analysis`, the `standard` one. A window ends on day 0, or else on day -1."""
        time_of = {
            max(start, ANY_TIME): time for last in (-1, 0) for time, (start, end) in self.days.items() if end == last
        }
        pairs = [
            (time_of[start], analysis, standard)
            for analysis, standards in STANDARD.items()
            for start, standard in zip(STARTS, standards, strict=True)
            if standard and start in time_of
        ]
        return pl.DataFrame(pairs, dict.fromkeys(("timeid", "analysis", "standard"), pl.Int64), orient="row")

    def _rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows to keep, with 0 as the `timeid` of those that have no window."""
        time, own = pl.col("timeid"), pl.col("covariateid")
        timeless = pl.lit(0) if "timeid" not in rows else time.cast(pl.Int64, strict=False).fill_null(0).clip(0)
        rows = rows.with_columns(timeid=timeless.cast(pl.Int64), covariateid=own.cast(pl.Int64))
        if self.selected is not None:
            return rows.filter(time.is_in([0, self.selected]))
        pairs = self._standard()
        shift = (time * ANALYSES + own % ANALYSES).replace_strict(
            pairs["timeid"] * ANALYSES + pairs["analysis"],
            pairs["standard"] - pairs["analysis"],
            default=None,
            return_dtype=pl.Int64,
        )
        return rows.with_columns(covariateid=pl.when(time == 0).then(own).otherwise(own + shift)).drop_nulls(
            "covariateid"
        )

    def _labelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Spells the window into each name, as in a standard covariate's."""
        if "covariatename" not in rows:
            return rows
        name, parts = pl.col("covariatename"), []
        for (time,), part in rows.partition_by("timeid", as_dict=True).items():
            during = " during day {} through {} days relative to index: ".format(*self.days[time]) if time else ": "
            parts.append(part.with_columns(name.str.replace(": ", during, literal=True)))
        return pl.concat(parts) if parts else rows

    def apply(self, rows: Aggregates) -> Aggregates:
        counts, scores = (self._labelled(self._rows(table)) for table in (rows.counts, rows.scores))
        return replace(rows, counts=counts, scores=scores, measured=(*rows.measured, *TEMPORAL_VALUES))
