"""A model's predictions, corrected to fit a population."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from elsewhere.arrays import Floats
from elsewhere.display import as_percent
from elsewhere.errors import DataError, check_choice
from elsewhere.metrics.calibration import fit_line, fit_shift
from elsewhere.metrics.measured import Undefined
from elsewhere.metrics.sample import END_GAP, Weighted
from elsewhere.precision import widen
from elsewhere.weighting.logistic import expit, logit

# Beyond these risks, float64 has too few values left to tell all predictions apart by rounding alone.
CROWDED = (float(np.finfo(np.float64).smallest_normal), 1 - 1e-8)

# For each language: the corrected risk, a prediction's log odds, and what the prediction is called by default.
FORMULAS = {
    "text": ("logit(risk) = {line}", "logit({prediction})", "prediction"),
    "spreadsheet": ("=1 / (1 + EXP(-({line})))", "LN({prediction} / (1 - {prediction}))", "A2"),
    "r": ("plogis({line})", "qlogis({prediction})", "prediction"),
}
# For each language: the log odds where a prediction that is `certain`, 0 or 1, had the value `end` in the fit.
AT_AN_END = {
    "text": "[{end:.2f} if {prediction} = {certain}, else {log_odds}]",
    "spreadsheet": "IF({prediction} = {certain}, {end:.2f}, {log_odds})",
    "r": "ifelse({prediction} == {certain}, {end:.2f}, {log_odds})",
}


@dataclass(frozen=True)
class Recalibration:
    """A correction of a model's predictions: logit(risk) = intercept + slope * logit(prediction).

    Attributes
    ----------
    intercept, slope : float
        The slope is 1 if only the intercept was fitted.
    ends : tuple of float
        The log odds that predictions of exactly 0 and 1 had in the fit, or infinite where it met none.
    intercept_interval, slope_interval : tuple of float or None
        The lower and upper limit of each that was fitted.
    confidence_level : float
        Of those intervals.
    advice : str or None
        Which correction is expected to serve future patients best, and why. It need not be this one.

    Examples
    --------
    >>> import elsewhere as ew
    >>> ew.Recalibration(intercept=-0.5, slope=1.0).apply([0.1, 0.5]).round(3)
    array([0.063, 0.378])
    """

    intercept: float
    slope: float
    ends: tuple[float, float] = field(default=(-math.inf, math.inf), repr=False)
    intercept_interval: tuple[float, float] | None = field(default=None, repr=False, compare=False)
    slope_interval: tuple[float, float] | None = field(default=None, repr=False, compare=False)
    confidence_level: float = field(default=0.95, repr=False, compare=False)
    advice: str | None = field(default=None, repr=False, compare=False)

    def apply(self, predictions: ArrayLike) -> Floats:
        """Correct a model's predictions.

        Parameters
        ----------
        predictions : array_like
            Risks from 0 to 1. A missing one stays missing.

        Returns
        -------
        numpy.ndarray
            The corrected risks. With a positive slope, they rank patients as the predictions do.
        """
        values = widen(predictions)
        if ((values < 0) | (values > 1)).any():
            raise DataError("Only probabilities from 0 to 1 can be recalibrated. Pass the model's predicted risks.")
        flat = values.ravel()
        log_odds = -_above(-_above(logit(flat, math.inf), self.ends[0]), -self.ends[1])
        if not self.slope:
            log_odds = np.sign(log_odds)  # 0 times infinity is undefined.
        risks = _risks(self.intercept + self.slope * log_odds)
        if self.slope and ((risks < CROWDED[0]) | (risks > CROWDED[1])).any():
            known = ~np.isnan(risks)
            risks[known] = _parted(risks[known], np.sign(self.slope) * flat[known])
        return risks.reshape(values.shape)

    def formula(self, language: Literal["text", "spreadsheet", "r"] = "text", prediction: str | None = None) -> str:
        """The correction, to be copied.

        Parameters
        ----------
        language : {"text", "spreadsheet", "r"}
            A spreadsheet's formula shows an error where the prediction is empty, or is exactly 0 or 1. But where
            the slope was fitted to such predictions, every formula gives them the log odds that they had in the fit.
        prediction : str, optional
            The cell or variable that holds the model's risk. The default is `A2` or `prediction`.

        Returns
        -------
        str
            One line, with the coefficients to four decimals.
        """
        check_choice("language", language, FORMULAS)
        risk, log_odds, usual_name = FORMULAS[language]
        sign = "-" if self.slope < 0 else "+"
        name = prediction or usual_name
        log_odds = log_odds.format(prediction=name)
        for certain, end in enumerate(self.ends):
            if math.isfinite(end) and self.slope != 1:
                log_odds = AT_AN_END[language].format(prediction=name, certain=certain, end=end, log_odds=log_odds)
        return risk.format(line=f"{self.intercept:.4f} {sign} {abs(self.slope):.4f} * {log_odds}")

    def __str__(self) -> str:
        lines = [self.formula()]
        level = as_percent(self.confidence_level)
        for name, limits in (("Intercept", self.intercept_interval), ("Slope", self.slope_interval)):
            if limits is not None:
                lines.append(f"{name}: {level} interval {limits[0]:.4f} to {limits[1]:.4f}")
        return "\n".join([*lines, self.advice] if self.advice else lines)


def recalibrate(weighted: Weighted, *, slope: bool = True) -> Recalibration:
    """The correction that fits best. Without `slope` only the intercept moves, which takes far fewer cases."""
    weighted.sample.need_risks("Recalibration")
    try:
        coefficients = weighted.shared(fit_line if slope else fit_shift).coefficients
    except Undefined as undefined:
        remedy = "Pass slope=False to correct the intercept alone" if slope and 0 < weighted.prevalence < 1 else ""
        raise DataError(
            f"The predictions cannot be recalibrated: {undefined}. {remedy or 'Use rows with both outcomes'}."
        ) from None
    levels, logits = weighted.sample.levels, weighted.sample.logits
    low = float(logits[-1]) if levels[-1] == 0 and weighted.both[-1] else -math.inf
    high = float(logits[0]) if levels[0] == 1 and weighted.both[0] else math.inf
    return Recalibration(float(coefficients[0]), float(coefficients[1]) if slope else 1.0, (low, high))


def _above(log_odds: Floats, end: float) -> Floats:
    """Minus infinity becomes `end`. Log odds lower than any in the fit are drawn, in order, into the gap above it."""
    below = log_odds < end + END_GAP
    log_odds[below] = end + END_GAP**2 / (end + 2 * END_GAP - log_odds[below])
    return log_odds


def _risks(log_odds: Floats) -> Floats:
    """`expit` to the last digit at both ends. By itself it skips every other value near 1, and is 0 below 1e-308."""
    size = np.abs(log_odds)
    rarer = np.where(size < 700, expit(-size), np.exp(-size))
    return np.where(log_odds > 0, 1 - rarer, rarer)


def _parted(risks: Floats, keys: Floats) -> Floats:
    """`risks` from 0 to 1, moved by the fewest rounding steps that make them rise strictly with `keys`.

    The bits of a positive float count its rounding steps from zero.
    """
    _, first, place = np.unique(keys, return_index=True, return_inverse=True)
    rank = np.arange(first.size)
    spare = np.maximum.accumulate(risks[first].view(np.int64) - rank)
    steps = np.minimum(spare, np.float64(1).view(np.int64) - rank[-1]) + rank
    return np.asarray(steps.view(np.float64)[place])
