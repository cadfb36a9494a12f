"""The statistical constants, each with where it came from.

Paper      El-Hay, Reps and Yanover (2025), or their R package.
Source     Another publication, which is named.
Theory     It follows from an argument, given beside it or in docs/methods.md.
Fitted     Chosen for accuracy or coverage on simulated sites and on the real studies of docs/accuracy.md.
Judgement  A line that had to be drawn somewhere. It was drawn with the same studies in view.

Limits of size and the solvers' tolerances stand beside the code that uses them. So do the numbers that are part of a
stored format or of the disclosure rule, in `summaries/`, and the settings of the benchmark, in `study/`. The settings
of the search for a model's copy, some of them fitted, stand in `requests/surrogates/` and `requests/models/`.
"""

from fractions import Fraction

import numpy as np

# Sizes of a study

FEWEST_INTERNAL = 5  # Judgement. Internal cases, and non-cases, below which nothing is estimated.
MIN_ROWS = 20  # Source: Schwarzer and others (2000) fault test sets smaller than this.
MIN_IN_CLASS = 10  # Judgement. With fewer, the standard errors themselves cannot be trusted.
ADVISED_IN_CLASS = 100  # Source: the usual minimum for a validation study (Vergouwe and others, 2005).
ASSUMED_IN_CLASS = 50  # Judgement. In the smaller class of a site whose size is unknown: half that minimum.

# Planning a validation. The widths are those of whole intervals.

AUROC_WIDTH = 0.1  # Source: the defaults of R's pmvalsampsize, which follows Riley and others (2021).
SLOPE_WIDTH = 0.2  # Source: the same.
RATIO_WIDTH = 0.2  # Source: the same, for observed over expected cases. Here it is a share of the ratio.
BENEFIT_WIDTH = 0.2  # Source: the same, for net benefit as a share of the outcome rate.
PLANNED_IN_CLASS = 25  # Fitted. With fewer cases or non-cases, an interval's width strays from the planned one.

# Follow-up

OTHER_UNIT_TIME = 5  # Theory. Days, weeks and years, and months and years, are at least 7 times apart.
OTHER_UNIT_HAZARD = 3  # Judgement. A hazard that falls with time moves less than the unit does.

# Predictions

LOG_ODDS_LIMIT = 12.0  # Judgement. Past this, predictions of 0 or 1 would take over a regression on the log odds.
# Source: Harrell, Regression Modeling Strategies, table 2.3. The second set, and then a line, serve if a fit fails.
KNOT_QUANTILES = ((0.05, 0.35, 0.65, 0.95), (0.1, 0.5, 0.9))

# Choosing what to ask for

MIN_COEFFICIENT = 0.1  # Paper. The line between important features and others.
MIN_IMPORTANCE = 0.02  # Judgement. The same without coefficients, as a share of the log odds' standard deviation.
MIN_FIDELITY = 0.9  # Judgement. A score that explains less of its model's log odds gets a caution.
TABLE_SHARE = Fraction(2, 3)  # Judgement. Of the budget that the scores leave, the most that goes to a Table 1.
DEFAULT_BUDGET = 150  # Judgement. Terms in a request,
BUDGET_PER_MODEL = 30  # Judgement. or so many for each model if that is more.
FEW_VALUES = 5  # Judgement. A number with no more values than this is asked for value by value.
IDENTIFIER_ROWS = 50  # Judgement. From so many rows, whole numbers are identifiers
IDENTIFIER_SHARE = 0.98  # Judgement. if this share of them is distinct.
CUT_TOLERANCE = 0.02  # Judgement. The share of the rows by which a cut may move to be a round number.
EXPECTED_TOGETHER = 12  # Theory. Independent flags that should meet in so many rows miss once in 160,000 tries.
STEPS = 9  # Judgement. Smooth thresholds on each score, at evenly spaced quantiles.
STEPS_PER_GAP = 1.5  # Judgement. A step's width is the gap to its neighbours over this,
STEPS_PER_DEVIATION = 10  # Judgement. and at least the score's standard deviation over this.
TAIL_STEPS = np.array([0.002, 0.998])  # Judgement. The quantiles of two more steps, each a standard deviation wide.
INTERACTION_SLOPE = 2.5  # Judgement. Of the step that features are multiplied by, per standard deviation of the score.
INTERACTION_MARGIN = 0.5  # Judgement. How many of that step's widths from its centre a row must be to be on one side.
FEWEST_ON_A_SIDE = 20  # Judgement. Rows with the feature, on each side.
INTERACTION_LEVELS = 3  # Judgement. How many of a text feature's commonest levels are multiplied by it.

# Scores that copy a model

FEWEST_RULE_ROWS = 100  # Judgement. A smaller sample gets a linear score.
SMOOTH_FEATURES = 8  # Judgement. The leading features, whose products are tried.
HINGE_QUANTILES = np.linspace(0.05, 0.95, 7)  # Judgement. Where hinges are tried.
SURROGATE_RIDGE = 1e-7  # Judgement. On standardised columns.
NEGLIGIBLE_COEFFICIENT = 2e-4  # Judgement. Standardised, as a share of the log odds' standard deviation.
RARE_FLAG = 0.01  # Judgement. A share of the rows.
# Judgement. The share of the standard deviation of a feature's parts that is its importance.
NONLINEAR_IMPORTANCE = 0.25
LEAST_IMPUTED = 0.02  # Judgement. Log odds. A smaller average effect is not imputed.
LIKE_LOG_ODDS = 0.98  # Judgement. A column is another model's prediction if it follows the log odds this closely,
LIKE_PROBABILITIES = 0.5  # Judgement. or this closely if it could hold probabilities,
EXPLAINED_BY_FEATURES = 0.6  # Judgement. and the other features explain this share of its variance.
UNEXPLAINED_SHARE = 2e-4  # Judgement. The share of the log odds' variance that may stay unexplained.

# Matching a published table

CONVERSION_TOLERANCE = 1.25  # Judgement. A ratio of two centres within this factor of a known conversion suggests it.
USUAL_CENTRE = (0.01, 0.99)  # Judgement. A site's centre is expected between these quantiles of the internal rows.
BEYOND_A_RANGE = 0.15  # Judgement. Half of the people lie beyond the quartiles, and under this share beyond a range.
EXTRA_SKEW = 0.05  # Judgement. How much further from a half the share below the mean may be at the site than here.
NARROW_SPREAD = 0.2  # Judgement. A spread under this share of the internal one is not a spread of people.
FEW_TIES = 0.01  # Judgement. Ties cannot matter to a quantile if at most this share of the rows is within its rounding.
FINE_VALUES = 50  # Judgement. A column with more distinct values than this is a measurement, not a score.
LEVELS_EXCESS = 0.005  # Judgement. How far the shares of one variable's levels may pass 1.
LEVELS_SHORTFALL = 0.05  # Judgement. Levels that fall no further short of everyone leave out missing values.

# Overlap. The shares are of the site's cases or non-cases, for a kind of person whom the internal class lacks.

MATERIAL_SHARE = 0.05  # Judgement. From here the site is refused. The paper's sources with children have 8% or more.
NOTABLE_SHARE = 0.01  # Judgement. From here it gets a caution.
MATERIAL_WITH_SHRINKAGE = 0.25  # Fitted. The line where events are scarce, and rows of the other class can serve,
OTHER_CLASS_ROWS = 10  # Judgement. if there are so many such rows.
MATERIAL_WITH_SCORES = 0.25  # Fitted. The line for a flag that no internal row has, where the site reports scores.
MATERIAL_MISSING = 0.5  # Judgement. Below this, the site's people with a gap are taken to be like those without.
CHANCE_LACK = 1e-3  # Judgement. A lack that is likelier than this in two samples of one population says nothing.
THINNEST_ROWS = 50.0  # Judgement. The effective rows that must remain after matching any one share,
THIN_RATIO = 4.0  # Judgement. if it is so many times the internal share.
RANGE_SLACK = 0.01  # Paper. How far a mean may lie outside the internal values, in standard deviations.
HEAVY_TAIL = 3.0  # Theory. A squared deviation's coefficient of variation: 1.4 if normal, and 2.8 if exponential.

# People whom the internal rows lack, where the site reports a score

FAITHFUL = 0.8  # Judgement. The fidelity from which a score can stand in for the features.
COLLAPSED_ROWS_ON_SCORES = 4.0  # Judgement. Effective rows, where a faithful score is matched alone.
LEAST_REACH = 2.0  # Judgement. Beyond its range, a copy may err by a feature's effect over so many deviations,
REACH_SHARE = 0.5  # Judgement. or over this share of those people's distance from the internal mean, if that is more,
MOST_ERROR_BEYOND = 2.0  # Judgement. up to so many standard deviations of the model's log odds.
UNSEEN_EFFECT = 1.0  # Judgement. In log odds, of a flag or level that no internal row has.
OUTERMOST_ROWS = 3  # Judgement. The weight that these gain, at an end of a class, stands for people beyond them.
TAIL_SHARE = 0.02  # Judgement. From this share of the class, stand-ins are added,
TAIL_RATIO = 8.0  # Judgement. if it is so many times what those rows began with,
MOST_BEYOND = 0.5  # Judgement. and from this one they cannot make up for the lack of rows.
TAIL_EXCESS = 0.5  # Theory. In standard deviations, about the mean excess of a normal tail.
TAIL_LENGTH = 4.0  # Judgement. In standard deviations, how far the stand-ins reach.
TAIL_ERROR = 0.25  # Fitted. In standard deviations, how far the people in such a tail may be misplaced.
LACK_SHIFT = 0.5  # Judgement. In standard deviations, how far what a score misses may be shifted in such people.

# Slips

SLIP_EFFECT = 0.03  # Judgement. In log odds. A slip that would do less to the predictions is passed over,
SLIP_ERRORS = 0.5  # Theory. as is one within so many of the site's standard errors, where coverage is still 92%.
SLIP_Z = 4.0  # Judgement. The standard errors by which the site must differ, since there are many columns to check.
NEARLY_NONE = 0.05  # Judgement. A share or variance under this much of the internal one suggests an unfilled column.
NARROW_END = 0.1  # Judgement. A share that may be 0 or 1 is taken to be so if its range is narrower than this.
UNIT_RATIO = 1.4  # Judgement. Means that differ by this factor suggest another unit, if the spreads do so too,
UNIT_DIFFERENCE = 0.3  # Judgement. and if they are so many standard deviations apart.
FAR_DIFFERENCE = 1.0  # Judgement. So many standard deviations apart, they suggest a slip of any kind.
SELECTED_SPREAD = 0.8  # Judgement. A larger mean with under this much of the spread is a selection of patients instead.
SHARE_SPREAD = 0.6  # Judgement. In log odds, how much a flag's share differs between sound sites,
CONTRAST_SPREAD = 0.4  # Judgement. and how much the contrast between cases and non-cases does, as a share of itself.
REVERSAL_EVIDENCE = 3.0  # Judgement. The log of the likelihood ratio from which a column seems reversed.
# Fitted. In the rows that it is fitted to, a copy leaves less than this share unexplained, unless a feature is absent.
NOISE_FLOOR = 0.01
CHANGED_MODEL = 3.0  # Judgement. A model has changed if its score leaves so many times more unexplained than it did,
LEAST_UNEXPLAINED = 0.005  # Judgement. and this share more.
CONFLICT = 0.5  # Judgement. In residual deviations, how far a site's predictions may lie from what its features imply.

# Statistics that are not split by outcome

UNSPLIT_NOISE = 0.05  # Fitted. On real sites, a smaller change in AUROC than this says nothing of the true change,
UNSPLIT_Z = 3.0  # Fitted. nor does one within so many of its own standard errors.

# Shrinkage of a scarce class towards the model

SHRINKAGE_ROWS = 150.0  # Fitted. A class of this many rows takes half of its base weights from the model,
SHRINKAGE_ROWS_PER_STATISTIC = 3.0  # Fitted. and so many more for each statistic.
LEAST_SHRINKAGE = 0.02  # Judgement. Less is not worth doubling the rows for.
AMPLE_ROWS = 5000  # Judgement. A class of this many is not shrunk, however many statistics there are.
SLOPE_PRIOR_CASES = 30.0  # Fitted. Recalibration starts from so many cases' worth of belief in the model's slope,
LINE_PRIOR_CASES = 300.0  # Fitted. and then from so many in a straight line.

# Very large cohorts

SAMPLED_ROWS = 30_000  # Judgement. `auto` solves on so many rows of a class that has over twice as many,
SAMPLED_ROWS_PER_TERM = 40  # Judgement. or on so many for each term if that is more.
# Theory. With fewer effective rows left, a sample adds over a tenth to the least unseen shift, so all rows are taken.
ENOUGH_SAMPLED = 2000.0

# Regressions on the statistics

SUBSAMPLE_ROWS = 6000  # Judgement. A regression uses at most so many rows of each class,
SUBSAMPLE_ROWS_PER_TERM = 12  # Judgement. or so many for each term if that is more.
REGRESSION_SHRINKAGE = 0.8  # Fitted. A function of the prediction has no noise, so its regression can shrink this far.
REGRESSION_RIDGE = 3e-3  # Fitted.
SCORE_RIDGE = 1e-4  # Fitted. Smaller, since a score's relation to the model holds at the site too.

# Statistics that are ranges, in the methods `auto` and `exact`

RANGE_SHARPNESS = 300.0  # Fitted. As if a standardised mean were expected to shift by about 0.06.

# The method `auto`

SOFTNESS = 0.3  # Fitted. The ridge of soft matching is this times the statistics per effective row.
SCORE_SOFTNESS = 0.1  # Fitted. A score's statistics get this share of it,
SCORE_MISSED = 0.02  # Fitted. and less if one is then missed by so many standard deviations.
ROWS_PER_STATISTIC = 1.0  # Judgement. The ridge grows until so many effective rows are left for each statistic,
KEPT_SHARE = 0.1  # Judgement. or this share of those at the start,
MOST_RIDGE = 10.0  # Judgement. or until it is this large.
TIGHT_RIDGE = 3e-4  # Fitted.
OUT_OF_REACH = 0.15  # Judgement. Standard deviations by which a handful of statistics may be missed.
CLOSEST_RIDGE = 3e-3  # Judgement. For finding the best balance where none is exact.

# The method `paper`

CONSTANT_LIMIT = 0.01  # Paper. How far a column that is constant internally may differ at the site.
VARIANCE_LIMIT = (1 / 40) ** 2  # Paper. On the variance of a mean after matching one binary column.
SMALL_COHORT = 2000  # Paper. Up to this many rows, the package allows twice the variance of equal weights instead.
MAX_DIFFERENCE = 0.05  # Paper. Standardised, after weighting.
PAPER_TOLERANCE = 1e-5  # Paper. On the L2 norm of the standardised residual.
PAPER_ITERATIONS = 2000  # Paper.
DEFAULT_RESAMPLES = 30  # Judgement.
WIDEST_RANGE = 0.5  # Judgement. In standard deviations. The middle of a narrower range serves as the statistic.
WIDEST_RATE = 0.2  # Judgement. The same for the outcome rate, as a share of the rate.

# Checks after weighting

COLLAPSED_ROWS = 20.0  # Judgement. Weights have collapsed with fewer effective rows than this,
COLLAPSED_SHARE = 0.25  # Judgement. and than this share of those at the start.
FEW_ROWS = 50.0  # Judgement. Effective rows under which a class gets a caution.
NOTABLE_DIFFERENCE = 0.25  # Source: a common line for a standardised difference (Stuart, 2010).
LEAST_EXPLAINED = 0.7  # Judgement. Of the variance of a model's log odds.
WIDE_AUROC = 0.05  # Judgement. A standard error.

# Intervals. docs/methods.md has the formulas.

INTERNAL_INFLATION = 1.5  # Fitted. First-order theory understates the error from few or unevenly weighted rows.
BEYOND_EXTREME = 0.03  # Fitted. The share of the most influential row's part that the site's tail may differ by.
MOST_FITTED = 0.7  # Judgement. The most of the degrees of freedom that a regression is taken to have used.
LARGEST_SHIFT = 2.0  # Judgement. In standard deviations. One rare statistic is not to speak for all.
SPLIT_FLOOR = 0.008  # Fitted. The variance of the unseen shift, where statistics are split by outcome, is this
SPLIT_SHARE = 0.15  # Fitted. plus this share of the squared shift that is seen.
SPLIT_APART = 0.1  # Fitted. The classes' separate moves count this much beside their common one,
SPLIT_SHAPE = 0.03  # Fitted. and changes of shape this much.
UNSPLIT_FLOOR = 0.007  # Fitted. Where they are not split, the variance is this
UNSPLIT_SHARE = 0.6  # Fitted. plus this share of the squared shift that is seen,
UNSPLIT_RATE = 0.3  # Fitted. and this share of the squared change in calibration,
UNSPLIT_MOST = 0.1  # Judgement. up to this.
UNSPLIT_SHAPE = 0.3  # Fitted. Changes of shape count this much.
SHARED_SHIFT = 0.5  # Judgement. How much unseen shift two sites share: all that is peculiar to the internal source.
HIDDEN_RATE_SPREAD = 0.8  # Theory. In log odds: a hidden count may be anywhere from 1 to 9.
UNKNOWN_RATE_SPREAD = 0.4  # Judgement. In log odds: how much the baseline risk differs at a site that gives no rate.
EXCESS_LEFT = 0.6  # Fitted. The share of a sample's excess average precision that weighted rows lack: from 0.5 to 1.
EXCESS_SPREAD = 0.25  # Fitted. Its standard deviation, as a share of the excess.
# Fitted. The share of A (1 - A) / (cases * non-cases) that a dozen steps leave of the AUROC's variance.
PAIRS_LEFT = 0.06

# Advice. docs/reports.md has the rule.

CASES_TO_JUDGE = 30  # Theory. With fewer, the 95% interval of the site's outcome rate spans over a factor of 2.
CALIBRATION_TOLERANCE = 1.25  # Judgement. Predicted over observed risk, and the slope, may be off by this factor.
POOR_AUROC = 0.6  # Judgement. An AUROC that may be 0.5, and is surely under this, is not worth a validation.
NEGLIGIBLE_GAIN = 0.01  # Judgement. In net benefit, as a share of what a perfect model would gain.

# Validation

OUT_OF_BAG = 0.368  # Source: the chance that a resample misses a row, as Efron and Tibshirani (1997) round it.
MEMORISING_GAP = 0.05  # Judgement. A gap in AUROC between the two corrections that could change a decision.
ADVISED_SITES = 5  # Judgement. With fewer, the spread between sites is hardly known.
