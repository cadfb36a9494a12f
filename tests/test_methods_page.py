"""docs/methods.md must say what the code does: in its constants, and in its equations, which are worked out here."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logit, logsumexp, softmax

import elsewhere as ew
from benchmarks.accuracy.refitting import origins
from benchmarks.generators import frame
from elsewhere import constants
from elsewhere.summaries import disclosure, sums

PAGE = (Path(__file__).parents[1] / "docs" / "methods.md").read_text(encoding="utf-8")
VALUES = vars(sums) | vars(disclosure) | vars(constants)
QUOTED = re.compile(r"`([A-Z_]+)` = (\d+(?:\.\d+)?)")


def faults(page):
    """Each section ends with its constants after their origins. Its text must also use each value."""
    tags = origins()
    for section in re.split(r"(?m)^#+ ", page):
        text = re.sub(r"(?<=\d),(?=\d{3})", "", QUOTED.sub("", section))
        numbers = re.findall(r"(\d+(?:\.\d+)?)(%?)", text)
        used = {float(number) / (100 if percent else 1) for number, percent in numbers}
        for found in QUOTED.finditer(section):
            name, value = found[1], float(found[2])
            origin = re.findall(r"\*\*(\w+):\*\*", section[: found.start()])[-1:]
            if VALUES.get(name) != value or value not in used or (name in tags and origin != [tags[name]]):
                yield name


def test_the_quoted_constants_are_those_of_the_code():
    assert len(QUOTED.findall(PAGE)) > 90
    assert list(faults(PAGE)) == []


def test_every_fitted_constant_is_quoted():
    """But for those of planning a validation, which docs/decisions.md describes."""
    fitted = {name for name, tag in origins().items() if tag == "Fitted" and not name.startswith("PLANNED")}
    assert fitted - dict(QUOTED.findall(PAGE)).keys() == set()


def test_a_stale_value_equation_or_origin_is_found():
    sound = "## A\n$1.5 r$\n\n**Fitted:** `INTERNAL_INFLATION` = 1.5."
    assert list(faults(sound)) == []
    for stale in (sound.replace("1.5", "2"), sound.replace("1.5 r", "2 r"), sound.replace("Fitted", "Theory")):
        assert list(faults(stale)) == ["INTERNAL_INFLATION"]


def size(w):
    return w.sum() ** 2 / (w @ w)


def weighting_problem(z, b, m, h, ridge, kappa=300):
    """The weights and the targets, by a general optimiser on the dual as the page prints it."""

    def dual(multipliers):
        x = np.maximum(np.abs(kappa * h * multipliers), 1e-4)
        w = softmax(np.log(b) + z @ multipliers)
        t = m - h * np.sign(multipliers) * (1 / np.tanh(x) - 1 / x)
        price = np.log(np.sinh(x) / x).sum() / kappa + ridge * multipliers @ multipliers / 2
        return logsumexp(z @ multipliers, b=b) - multipliers @ m + price, w @ z - t + ridge * multipliers, w, t

    best = minimize(lambda at: dual(at)[:2], np.zeros(len(m)), jac=True, method="BFGS", options={"gtol": 1e-9})
    return dual(best.x)[2:]


def one_class(rows, summary, y):
    """For the Brier score, the class's part of the estimate and of each variance, as functions of what both share."""
    own, other = rows.filter(y=bool(y)), rows.filter(y=not y)["p"].sort().to_numpy()
    statistics = [each for each in summary.statistics if each.among == ("non_cases", "cases")[y]]
    terms = np.column_stack([own[each.term.column] for each in statistics]).astype(float)
    low, high = np.array([[each.low, each.high] for each in statistics]).T
    sd, b, p = terms.std(axis=0), np.full(len(own), 1 / len(own)), own["p"].to_numpy()
    z, m, h, width = terms / sd, (low + high) / 2 / sd, (high - low) / 2 / sd, len(statistics)
    share = summary.outcome_rate.middle if y else 1 - summary.outcome_rate.middle

    def beta(g, more=0.0):
        return np.linalg.solve(
            np.cov(z.T, bias=True) + np.diag(np.full(width, 0.003) + more), z.T @ (g - b @ g) / len(z)
        )

    soft, t = weighting_problem(z, b, m, h, 0.3 * width / size(b))
    rank = (np.searchsorted(other, p, "left") + np.searchsorted(other, p, "right")) / 2 / len(other)
    followed = np.column_stack([logit(p), p, (y - p) ** 2, rank])
    coefficients = beta(followed / followed.std(axis=0))
    rotated = coefficients @ np.linalg.eigh(np.cov((z @ coefficients).T))[1]
    w, _ = weighting_problem(z @ rotated, soft, t @ rotated, np.zeros(4), 0.0003)
    delta, noise = t - b @ z, 1 / (summary.size * share)
    along = np.sum((delta @ rotated) ** 2) / (z @ rotated).var(axis=0).sum()
    seen = max(0, max(np.minimum(delta**2, 4).mean(), along) - 1 / size(b) - noise)

    def variances(brier, seen):
        f = share * ((y - p) ** 2 - brier)
        slopes = beta(f, h**2 / 3 / (1 / size(w) + noise + seen))
        r = (f - z @ slopes - w @ (f - z @ slopes)) / (1 - width / size(b))
        e = logit(p) - z @ beta(logit(p))
        e -= w @ e
        return {
            "internal_sample": 1.5 * max(w**2 @ r**2, w @ r**2 / size(w)) + (0.03 * np.abs(w * (f - w @ f)).max()) ** 2,
            "site_sample": w @ f**2 / summary.size / share,
            "statistics": slopes**2 @ h**2 / 3 + (slopes @ (w @ z - t)) ** 2,
            "d": w @ (e * r) / np.sqrt(w @ e**2),
            "residual": w @ r**2,
        }

    return share * w @ (y - p) ** 2, seen, variances


def test_the_equations_give_the_estimate_and_each_part_of_its_variance():
    """A rounded Table 1 of some of a model's flags, with classes too large to shrink and too small to sample."""
    rows, site = (frame(count, 12, rate=0.4, shift=shift, seed=shift) for count, shift in ((7000, 0), (3000, 2)))
    roles = {"outcome": "y", "predictions": "p"}
    summary = ew.summarize(site, ew.request(rows, **roles, design="table1", features=[f"x{j}" for j in range(6, 12)]))
    result = ew.estimate(rows, summary, **roles, metrics="brier")

    briers, shifts, classes = zip(*(one_class(rows, summary, y) for y in (0, 1)), strict=True)
    parts = [variances(sum(briers), np.mean(shifts)) for variances in classes]
    total, apart = {name: sum(part[name] for part in parts) for name in parts[0]}, sum(part["d"] ** 2 for part in parts)
    spread = total["d"] ** 2 + 0.1 * apart + 0.03 * (total["residual"] - apart)
    total["unseen_shift"] = (0.008 + 0.15 * np.mean(shifts)) * spread

    assert np.mean(shifts) > 0.005
    assert result.table()["estimate"].item() == pytest.approx(sum(briers), rel=1e-5)
    for name in ("internal_sample", "site_sample", "unseen_shift", "statistics"):
        assert result.uncertainty()[name].item() ** 2 == pytest.approx(total[name], rel=2e-3), name
