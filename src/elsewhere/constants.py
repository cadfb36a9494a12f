"""The statistical constants, each with where it came from.

Paper      El-Hay, Reps and Yanover (2025), or their R package.
Source     Another publication, which is named.
Theory     It follows from an argument, given beside it or in docs/methods.md.
Fitted     Chosen for accuracy or coverage on simulated sites and on the real studies of docs/accuracy.md.
Judgement  A line that had to be drawn somewhere.

Limits of size and the solvers' tolerances are not statistical, and stand beside the code that uses them.
"""

# Sizes of a study

FEWEST_INTERNAL = 5  # Judgement. Internal cases, and non-cases, below which nothing is estimated.
MIN_ROWS = 20  # Source: Schwarzer and others (2000) fault test sets smaller than this.
MIN_IN_CLASS = 10  # Judgement. With fewer, the standard errors themselves cannot be trusted.
ADVISED_IN_CLASS = 100  # Source: the usual minimum for a validation study (Vergouwe and others, 2005).
ASSUMED_IN_CLASS = 50  # Judgement. In the smaller class of a site whose size is unknown: half that minimum.

# Predictions

LOG_ODDS_LIMIT = 12.0  # Judgement. Past this, predictions of 0 or 1 would take over a regression on the log odds.
# Source: Harrell, Regression Modeling Strategies, table 2.3. The second set, and then a line, serve if a fit fails.
KNOT_QUANTILES = ((0.05, 0.35, 0.65, 0.95), (0.1, 0.5, 0.9))

# Overlap. The shares are of the site's cases or non-cases, for a kind of person whom the internal class lacks.

MATERIAL_SHARE = 0.05  # Judgement. From here the site is refused. The paper's sources with children have 8% or more.
NOTABLE_SHARE = 0.01  # Judgement. From here it gets a caution.
MATERIAL_WITH_SHRINKAGE = 0.25  # Fitted. The line where events are scarce, and rows of the other class can stand in,
STAND_INS = 10  # Judgement. if there are so many such rows.
MATERIAL_WITH_SCORES = 0.25  # Fitted. The line for a flag that no internal row has, where the site reports scores.
MATERIAL_MISSING = 0.5  # Judgement. Below this, the site's people with a gap are taken to be like those without.
CHANCE_LACK = 1e-3  # Judgement. A lack that is likelier than this, were the site's share true here, says nothing.
THINNEST_ROWS = 50.0  # Judgement. The effective rows that must remain after matching any one share,
THIN_RATIO = 4.0  # Judgement. if it is so many times the internal share.
RANGE_SLACK = 0.01  # Paper. How far a mean may lie outside the internal values, in standard deviations.
UNIT_RATIO = 4.0  # Judgement. Means that differ by this factor suggest another unit.

# Shrinkage of a scarce class towards the model

SHRINKAGE_ROWS = 150.0  # Fitted. A class of this many rows takes half of its base weights from the model,
SHRINKAGE_ROWS_PER_STATISTIC = 3.0  # Fitted. and so many more for each statistic.
LEAST_SHRINKAGE = 0.02  # Judgement. Less is not worth doubling the rows for.
AMPLE_ROWS = 5000  # Judgement. A class of this many is not shrunk, however many statistics there are.
SLOPE_PRIOR_CASES = 30.0  # Fitted. Recalibration starts from so many cases' worth of belief in the model's slope,
LINE_PRIOR_CASES = 300.0  # Fitted. and then from so many in a straight line.

# Regressions on the statistics

SUBSAMPLE_ROWS = 6000  # Judgement. A regression uses at most so many rows of each class,
SUBSAMPLE_ROWS_PER_TERM = 12  # Judgement. or so many for each term if that is more.
REGRESSION_SHRINKAGE = 0.8  # Fitted. A function of the prediction has no noise, so its regression can shrink this far.
REGRESSION_RIDGE = 3e-3  # Fitted.
SCORE_RIDGE = 1e-4  # Fitted. Smaller, since a score's relation to the model holds at the site too.

# The method `auto`

SOFTNESS = 0.3  # Fitted. The ridge of soft matching is this times the statistics per effective row.
SCORE_SOFTNESS = 0.1  # Fitted. A score's statistics get this share of it.
ROWS_PER_STATISTIC = 1.0  # Judgement. The ridge grows until so many effective rows are left for each statistic,
KEPT_SHARE = 0.1  # Judgement. or this share of those at the start,
MOST_RIDGE = 10.0  # Judgement. or until it is this large.
TIGHT_RIDGE = 3e-4  # Fitted.
RANGE_SHARPNESS = 300.0  # Fitted. As if a standardised mean were expected to shift by about 0.06.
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
PAIRS_LEFT = (
    0.06  # Fitted. The share of A (1 - A) / (cases * non-cases) that a dozen steps leave of the AUROC's variance.
)
