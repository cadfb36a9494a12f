"""Findings from estimating. `who` is "cases", "non-cases" or "people"."""

from dataclasses import replace

from elsewhere.findings.finding import Entry

MEANINGS = {
    "no_overlap": "Many of the site's patients are of a kind that the internal rows lack",
    "out_of_range": "A mean lies outside the internal values, as with another unit",
    "unreachable": "No weights reproduce the statistics together",
    "collapsed": "The weights rest on too few rows",
    "out_of_iterations": "The statistics can be matched, but this method ran out of iterations",
    "positivity": "One of the published method's tests failed",
    "score_alone": "The features cannot be matched, so the estimate rests on the model's score alone",
    "scores_beyond": "Some of the site's predictions lie beyond the internal ones",
    "imbalance": "A statistic still differs after weighting",
    "thin_overlap": "A few of the site's patients have no like among the internal rows",
    "few_rows": "The estimate rests on few effective cases or non-cases",
    "wide_interval": "The AUROC's interval is too wide to decide on",
    "model_unexplained": "The statistics describe under 70% of what moves the model's predictions",
    "poor_copy": "The score that the site reported follows the model only loosely",
    "other_model": "The summary seems to answer another model of the same name",
    "other_unit": "A measurement that the model uses seems to be in another unit or scale",
    "reversed_column": "A column that the model uses seems to be coded the other way round",
    "unfilled_column": "A column that the model uses has nearly the same entry for everyone at the site",
    "stray_values": "A column that the model uses has values beyond the internal ones, such as a code for missing",
    "reversed_at_site": "The AUROC is clearly under 0.5, as when the site coded its outcome backwards",
    "not_split": "The statistics are not split by outcome",
    "not_at_horizon": "A table's outcome is not at the horizon, so only its figures for everyone are used",
    "no_outcome_rate": "The site gives no outcome rate, so one is assumed",
    "no_size": "The site's size is unknown",
    "unused": "The internal rows lack a statistic's column, or any value in it",
    "subgroup_empty": "A subgroup has too few internal cases or non-cases",
    "resamples_failed": "Some of the published method's resamples could not be matched",
    "rows_sampled": "The weights are on a sample of a very large cohort",
    "scores_unused": "This method does not match the models' scores",
    "range_unused": "The published method does not match wide ranges",
    "sub_population": "The published method weights only the internal rows of the site's kind",
    "undefined": "A metric has no value at the site",
}

# What the site's summary lacks

NOT_SPLIT = Entry(
    "not_split",
    "caution",
    "The statistics are not split by outcome, so the estimate assumes that features bear on the outcome there as they "
    "do here. That serves for calibration in the large, but the AUROC is no surer than the internal one.",
    "Ask for the same statistics among cases and non-cases.",
)
NOT_AT_HORIZON = Entry(
    "not_at_horizon",
    "caution",
    "The table does not say who had the event by the horizon, so only its figures for all patients together are used. "
    "The estimate assumes that the risk for given features is the same there as here. Calibration and Brier scores "
    "rest on that assumption, and the AUROC is no surer than the internal one.",
    "Ask the site to answer a request made with the same time and horizon.",
)
INTERNAL_RATE_ASSUMED = Entry(
    "no_outcome_rate.split",
    "caution",
    "The site gives no outcome rate, so the estimate assumes that the internal outcome rate holds there. Calibration "
    "and Brier scores rest on that assumption.",
    "Ask for the number of cases.",
)
INTERNAL_RISK_ASSUMED = Entry(
    "no_outcome_rate.unsplit",
    "caution",
    "The site gives no outcome rate, so the estimate assumes that the risk for given features is unchanged. "
    "Calibration and Brier scores rest on that assumption.",
    "Ask for the number of cases.",
)
NO_SIZE = Entry(
    "no_size",
    "caution",
    "The site's size is unknown. The intervals are those of a site with {assumed} in its smaller class, and are too "
    "narrow if it has fewer.",
    "Ask for the number of people.",
)

# What the internal rows lack

NO_SUCH_COLUMN = Entry(
    "unused.column",
    "caution",
    "Statistics of {columns} are not used, because {source} has no such column.",
    "Add the column to use them.",
    discreet="Statistics of {columns} are not used, because the internal rows have no such column.",
    private=("source",),
)
NO_INTERNAL_VALUE = Entry(
    "unused.empty",
    "caution",
    "'{statistic}' is not used, because no such internal row has a value.",
    "Fill in the column.",
)
SUBGROUP_EMPTY = Entry(
    "subgroup_empty", "caution", "The internal rows have too few cases or non-cases in this subgroup to estimate from."
)

# Overlap. At the site, `people` of the `who` have the trait `kind`, and `others` do not.

NONE_ALIKE = Entry(
    "no_overlap.none",
    "refusal",
    "At the site {external:.0%} of {who} have {kind}, but no internal {row} does.",
    "Use internal rows that include such people, or ask the site to leave them out of its summary.",
    discreet="At the site some {who} have {kind}, but no internal {row} does.",
    counts=("people", "others"),
)
TOO_FEW_ALIKE = replace(
    NONE_ALIKE,
    name="no_overlap.few",
    message="At the site {external:.0%} of {who} have {kind}, but too few internal rows do to stand for them.",
    discreet="At the site some {who} have {kind}, but too few internal rows do to stand for them.",
)
_FILL_IN = "Ask the site to fill in missing values as the model's own pipeline does, and to answer again."
NONE_MISSING = replace(NONE_ALIKE, name="no_overlap.none_missing", remedy=_FILL_IN)
TOO_FEW_MISSING = replace(TOO_FEW_ALIKE, name="no_overlap.few_missing", remedy=_FILL_IN)
THIN_OVERLAP = replace(
    NONE_ALIKE,
    name="thin_overlap",
    severity="caution",
    message="At the site {external:.0%} of {who} have {kind}, and no internal one does. The interval is wider for it.",
    discreet="At the site some {who} have {kind}, and no internal one does. The interval is wider for it.",
)
THIN_OVERLAP_SEVERAL = replace(
    THIN_OVERLAP,
    name="thin_overlap.several",
    message=THIN_OVERLAP.message + " The same holds for {rarer} rarer kinds.",
    discreet=f"{THIN_OVERLAP.discreet} The same holds for {{rarer}} rarer kinds.",
)
OUT_OF_RANGE = Entry(
    "out_of_range",
    "refusal",
    "{what} cannot be matched: the site's mean of '{term}' is {mean}, and the internal values run from about "
    "{least:.12g} to {greatest:.12g}.",
    "Check that both places use the same unit and definition. If they do, the site's people have no like here.",
    discreet="{what} cannot be matched: no weighting of the internal values reaches the site's mean of '{term}'.",
    counts=("people",),
    private=("least", "greatest"),
    without_private="{what} cannot be matched: the site's mean of '{term}' is {mean}, and no weighting of the internal "
    "values reaches it.",
)
SHARE_OUT_OF_RANGE = replace(
    OUT_OF_RANGE, name="out_of_range.share", remedy="Give shares as proportions, not as percentages."
)
SCORE_ALONE = Entry(
    "score_alone",
    "caution",
    "{reason} So the estimate rests on the model's score alone, and its interval is wider.",
    "Check that both places use the same unit and coding. The estimate is for the site's columns as they stand.",
    discreet="The internal rows cannot match the site in '{statistic}'. So the estimate rests on the model's score "
    "alone, and its interval is wider.",
    private=("reason",),
)
SCORES_BEYOND = Entry(
    "scores_beyond",
    "caution",
    "Some of the site's {who} seem to have {side} predictions than any internal one. The estimate "
    "extrapolates to them, and its interval is wider.",
    "Check the units of the model's features. If they are right, add internal rows of such people.",
)

# Slips

OTHER_UNIT = Entry(
    "other_unit",
    "caution",
    "'{statistic}' averages {external:.4g} at the site and {internal:.4g} here.",
    "Check that both places use the same unit, scale and code for missing: if they do not, the estimate is wrong.",
    discreet="'{statistic}' averages far more in one place than in the other.",
    private=("internal",),
)
REVERSED_COLUMN = Entry(
    "reversed_column",
    "caution",
    "The site's figures for '{column}' are more like ours if that column is turned the other way round.",
    "Check what its values mean at the site: if they are reversed, the estimate is wrong.",
)
UNFILLED_COLUMN = Entry(
    "unfilled_column",
    "caution",
    "At the site nearly everyone has the same entry, or none, in '{column}'. Here it varies, and the model uses it.",
    "Check that the site records it: if the column was never filled, the estimate is wrong.",
)
NO_SPREAD_SHOWN = replace(
    UNFILLED_COLUMN,
    name="unfilled_column.withheld",
    message="The summary shows no spread in '{column}', which the model uses. Either nearly everyone at the site has "
    "the same entry, or its mean was withheld for resting on a few extreme ones.",
)
STRAY_VALUES = Entry(
    "stray_values",
    "caution",
    "Some people at the site have '{term}', more than chance explains, and no internal row does.",
    "Check that the site does not write a number, such as -1 or 999, for a missing value.",
)
POOR_COPY = Entry(
    "poor_copy",
    "caution",
    "The score that the site reported explains only {internal:.1%} of the variance of the model's log odds.",
    "Check that the internal rows hold every feature of the model. If they do, make the request again with models=.",
)
CHANGED_MODEL = Entry(
    "other_model.changed",
    "caution",
    "The request's score explained {external:.1%} of the model of this name, and explains {internal:.1%} of these "
    "predictions. So the summary answers another model.",
    "Use the predictions that the request was made from, or make a new request.",
)
OTHER_MODEL_AT_SITE = Entry(
    "other_model.site",
    "caution",
    "The site's own predictions are not what this model would give for the features that the site reports.",
    "Check that the site ran the same version of the model.",
)

# The weights

UNREACHABLE = Entry(
    "unreachable",
    "refusal",
    "No weighting of the internal rows reproduces these statistics together: {misses}.",
    "Check their definitions and units. If they are right, the internal rows lack the site's mix of people.",
    discreet="No weighting of the internal rows reproduces these statistics together: {names}.",
    private=("misses",),
)
OUT_OF_ITERATIONS = Entry(
    "out_of_iterations",
    "refusal",
    "The statistics can be matched, but not in {iterations:,} iterations of this method.",
    "Use the method 'auto' or 'exact'.",
)
COLLAPSED = Entry(
    "collapsed",
    "refusal",
    "The weights of the {who} collapse onto about {rows:.0f} effective rows. The site differs most in '{statistic}', "
    "by {gap:.1f} standard deviations.",
    "Use more internal rows, or rows more like the site's.",
    discreet="The weights of the {who} collapse onto very few effective rows. The site differs most in '{statistic}'.",
    counts=("rows",),
    private=("gap",),
    without_private="The weights of the {who} collapse onto about {rows:.0f} effective rows. The site differs most in "
    "'{statistic}'.",
)
FEW_ROWS = Entry(
    "few_rows",
    "caution",
    "The estimate rests on about {rows:.0f} effective {who}.",
    "More internal rows would steady it.",
    discreet="The estimate rests on fewer than {min_cell} effective {who}.",
    counts=("rows",),
)
IMBALANCE = Entry(
    "imbalance",
    "caution",
    "'{statistic}' is still {gap:.2f} standard deviations from the site's figure.",
    "What it does to the predictions is matched; more internal rows would let it be matched in full.",
    discreet="'{statistic}' still differs from the site's figure.",
    private=("gap",),
)
SCORES_UNUSED = Entry(
    "scores_unused",
    "note",
    "The method {method!r} matches the features' means and spreads, and not the models' scores.",
    "The method 'auto' gains much from them.",
)
ROWS_SAMPLED = Entry(
    "rows_sampled",
    "note",
    "The internal rows are far more than are needed, so weights are on a sample that stands for them all. The "
    "intervals allow for that, and the internal figures are from all rows.",
)

# The figures

MODEL_UNEXPLAINED = Entry(
    "model_unexplained",
    "caution",
    "The statistics describe only {internal:.0%} of what moves the model's predictions.",
    "The site may differ in the rest: ask about all the features that the model uses.",
)
REVERSED_AT_SITE = Entry(
    "reversed_at_site",
    "caution",
    "The model ranks the site's non-cases above its cases.",
    "Check which value marks a case there.",
)
WIDE_INTERVAL = Entry(
    "wide_interval",
    "caution",
    "The AUROC's interval is too wide to decide on.",
    "More statistics or more internal rows would narrow it; next_statistics says which.",
)
WIDE_AT_SMALL_SITE = replace(
    WIDE_INTERVAL,
    name="wide_interval.site",
    remedy="The site has too few patients. A longer period would give more of them.",
)
UNDEFINED = Entry("undefined", "note", "No {metrics}: {reason}.")

# The published method

_DROP = "Leave the statistic out with drop, or use the method 'auto'."
RANGE_UNUSED = Entry(
    "range_unused",
    "note",
    "The published method takes no ranges, and leaves out the wide ones: {names}.",
    "The method 'auto' uses them.",
)
RATE_NOT_EXACT = Entry(
    "positivity.rate",
    "refusal",
    "The published method needs the outcome rate, and the site gives only {rate}.",
    "Use the method 'auto'.",
)
SUB_POPULATION = Entry(
    "sub_population",
    "note",
    "Everyone at the site is alike in {alike} statistics, such as '{statistic}'. Only such internal rows are weighted.",
)
NO_SUB_POPULATION = Entry(
    "no_overlap.sub_population",
    "refusal",
    "Everyone at the site is alike in {alike} statistics, such as '{statistic}'. No internal row is.",
    _DROP,
)
CONSTANT_HERE, SKEWED_FLAG, BEYOND_RANGE = (
    Entry(
        f"positivity.{name}",
        "refusal",
        f"'{{statistic}}' {fault}: its mean over all rows is {{internal:.4g}} here and {{external:.4g}} there.",
        _DROP,
        discreet=f"'{{statistic}}' {fault}.",
        private=("internal", "external"),
    )
    for name, fault in (
        ("constant", "is constant in the internal rows, and differs at the site"),
        ("skewed", "would put most of the weight on a few rows"),
        ("range", "is outside the internal range"),
    )
)
STILL_DIFFERS = Entry(
    "imbalance.published",
    "refusal",
    "After weighting, '{statistic}' is still {gap:.2f} standard deviations from the site's.",
    _DROP,
    discreet="After weighting, '{statistic}' still differs from the site's.",
    private=("gap",),
)
RESAMPLES_FAILED = Entry(
    "resamples_failed",
    "caution",
    "{failed} of {resamples} resamples could not be matched.",
    "The interval rests on the others.",
)
