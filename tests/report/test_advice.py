"""The rule that turns figures into advice, on plain records."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from elsewhere.findings.catalogue import MEANINGS
from elsewhere.report.advice import ACTIONS, SLIPS, Advice, Grounds, IntervalEstimate, Usefulness, advise
from elsewhere.report.figure_wording import compared, ranking_said, ratio_in_words, risks_said

Between = IntervalEstimate
AMPLE = Between(0.2, 0.18, 0.22)
BETTER = Usefulness(0.2, 0.1, Between(0.02, 0.01, 0.03), AMPLE)
UNSURE = Usefulness(0.2, 0.1, Between(0.005, -0.005, 0.015), AMPLE)
WORSE = Usefulness(0.2, 0.1, Between(-0.02, -0.03, -0.01), AMPLE)
FLAGS_NOBODY = Usefulness(0.2, 0.1, Between(0, 0, 0), AMPLE)
TWOFOLD = Between(2.2, 1.9, 2.5)
SOUND = Grounds(400, Between(0.75, 0.72, 0.78), Between(1.02, 0.93, 1.12), Between(0.97, 0.85, 1.09), (BETTER,))
OVERPREDICTS = {"ratio": TWOFOLD, "gains": (WORSE,), "gains_recalibrated": (BETTER,)}

CASES = [
    ({}, Advice.USE),
    ({"ratio": Between(1.1, 1.08, 1.12)}, Advice.USE),
    ({"gains": ()}, Advice.NO_THRESHOLD),
    ({"gains": (UNSURE,)}, Advice.UNSURE_GAIN),
    ({"gains": (BETTER, UNSURE)}, Advice.UNSURE_GAIN),
    ({"gains": (BETTER, WORSE)}, Advice.DEPENDS_ON_THRESHOLD),
    ({"gains": (WORSE,)}, Advice.NO_GAIN),
    ({"gains": (FLAGS_NOBODY,)}, Advice.NO_GAIN),
    ({"has_caution": True}, Advice.CAUTION),
    ({"fewest": 99}, Advice.FEW_CASES),
    ({"harms_subgroup": True}, Advice.SUBGROUP_HARMED),
    ({"ratio": Between(1.4, 0.95, 2.1)}, Advice.UNSURE_CALIBRATION),
    ({"auroc": Between(0.52, 0.48, 0.56)}, Advice.NO_RANKING),
    ({"auroc": Between(0.58, 0.48, 0.68)}, Advice.UNSURE_RANKING),
    ({"auroc": Between(0.75), "ratio": Between(2.2)}, Advice.UNSURE_RANKING),  # No intervals were computed.
    ({"is_points": True, "ratio": None, "slope": None, "gains": ()}, Advice.POINTS),
    ({"is_refused": True}, Advice.REFUSED),
    (OVERPREDICTS, Advice.RECALIBRATE_AND_USE),
    (OVERPREDICTS | {"ratio": Between(0.5, 0.45, 0.55)}, Advice.RECALIBRATE_AND_USE),
    (OVERPREDICTS | {"ratio": SOUND.ratio, "slope": Between(0.6, 0.5, 0.7)}, Advice.RECALIBRATE_AND_USE),
    (OVERPREDICTS | {"ratio": Between(1.2, 1.15, 1.25)}, Advice.RECALIBRATE_AND_USE),  # Slight, but it does harm.
    (OVERPREDICTS | {"gains": ()}, Advice.RECALIBRATE_UNJUDGED),
    (OVERPREDICTS | {"gains_recalibrated": (UNSURE,)}, Advice.RECALIBRATE_AND_VALIDATE),
    (OVERPREDICTS | {"gains_recalibrated": ()}, Advice.RECALIBRATE_AND_VALIDATE),
    (OVERPREDICTS | {"gains_recalibrated": (FLAGS_NOBODY,)}, Advice.NOT_MENDED),
    (OVERPREDICTS | {"has_caution": True}, Advice.RECALIBRATE_AND_VALIDATE),
    ({"has_slip": True}, Advice.SLIP),
    (OVERPREDICTS | {"has_slip": True}, Advice.SLIP_OR_MISCALIBRATED),
    (OVERPREDICTS | {"has_slip": True, "auroc": Between(0.3, 0.27, 0.33)}, Advice.SLIP),
    (OVERPREDICTS | {"has_outcome_rate": False}, Advice.RATE_UNKNOWN),
    (OVERPREDICTS | {"is_split": False, "auroc": Between(0.7, 0.45, 0.85)}, Advice.RECALIBRATE_AND_VALIDATE),
    ({"is_split": False, "slope": Between(0.6, 0.5, 0.7), "gains": (WORSE,)}, Advice.NOT_SPLIT),
    ({"fewest": 29}, Advice.TOO_SMALL),
    ({"fewest": 20, "ratio": Between(1.7, 1.1, 2.6)}, Advice.TOO_SMALL),
    (OVERPREDICTS | {"fewest": 20}, Advice.RECALIBRATE_AND_VALIDATE),
    (OVERPREDICTS | {"fewest": 9}, Advice.TOO_SMALL),
]


@pytest.mark.parametrize(("changes", "advice"), CASES)
def test_the_rule(changes, advice):
    assert advise(replace(SOUND, **changes)) is advice


def test_every_ending_has_a_case_and_every_slip_is_a_finding():
    assert {advice for _, advice in CASES} == set(Advice)
    assert {advice.action for advice in Advice} == set(ACTIONS)
    assert SLIPS.issubset(MEANINGS)


def mostly(usual, *others):
    return st.sampled_from([usual] * 5 * len(others) + list(others))


GAINS = mostly((BETTER,), (), (UNSURE,), (WORSE,), (BETTER, WORSE), (FLAGS_NOBODY,))
GROUNDS = st.builds(
    Grounds,
    fewest=mostly(400, 5, 20, 60),
    auroc=mostly(SOUND.auroc, None, Between(0.52, 0.48, 0.56)),
    ratio=st.sampled_from([SOUND.ratio, TWOFOLD, Between(1.4, 0.95, 2.1), None]),
    slope=mostly(SOUND.slope, Between(0.6, 0.5, 0.7), None),
    gains=GAINS,
    gains_recalibrated=GAINS,
    **{name: mostly(True, False) for name in ("is_split", "has_outcome_rate")},
    **{name: mostly(False, True) for name in ("is_refused", "has_slip", "has_caution", "harms_subgroup")},
)


@settings(max_examples=400)
@given(GROUNDS)
def test_use_is_never_advised_without_evidence_nor_ruled_out_on_assumptions(grounds):
    advice = advise(grounds)
    if advice in (Advice.USE, Advice.RECALIBRATE_AND_USE):
        gains = grounds.gains if advice is Advice.USE else grounds.gains_recalibrated
        assert gains == (BETTER,)
        assert (grounds.fewest, grounds.auroc) == (400, SOUND.auroc)
        assert grounds.ratio is not None
        assert grounds.is_split & grounds.has_outcome_rate
        assert not (grounds.is_refused or grounds.has_slip or grounds.has_caution or grounds.harms_subgroup)
    if advice.action == "do not use":
        assert grounds.is_split
        assert not grounds.has_slip
    if advice.action == "recalibrate":
        assert grounds.has_outcome_rate
        assert not grounds.has_slip


def test_a_gain_is_negligible_beside_what_a_perfect_model_would_gain():
    tiny = Between(0.0003, 0.0002, 0.0004)
    assert [Usefulness(0.2, rate, tiny, AMPLE).outcome for rate in (0.002, 0.1)] == ["better", "no better"]


@pytest.mark.parametrize(
    ("ratio", "words"),
    [
        (TWOFOLD, "too high"),
        (Between(0.9, 0.85, 0.95), "a little too low"),
        (Between(1.4, 0.95, 2.1), "uncertain"),
        (Between(1.0, 0.9, 1.1), "about right"),
        (Between(1.0, 0.6, 1.7), "uncertain"),
    ],
)
def test_the_words_go_no_further_than_the_interval(ratio, words):
    assert ratio_in_words(ratio) == words


def test_the_sentences_name_the_policy_that_the_model_loses_to():
    assert compared(WORSE, with_figure=True).startswith("does worse than treating no one")
    assert "-2.0 per 100 patients (-3.0 to -1.0)" in compared(WORSE, with_figure=True)
    reverse = replace(WORSE, over_none=WORSE.over_all, over_all=WORSE.over_none)
    assert compared(reverse, with_figure=False) == "does worse than treating everyone"


@pytest.mark.parametrize(("internal", "words"), [(0.76, "about as well"), (0.779, "is uncertain"), (0.8, "less well")])
def test_the_ranking_is_compared_only_as_far_as_its_interval_allows(internal, words):
    assert words in ranking_said(SOUND, internal)


def test_a_slope_that_leaves_calibration_in_doubt_is_stated():
    """Or the advice would doubt risks that were just called about right."""
    grounds = replace(SOUND, slope=Between(1.6, 0.9, 2.3))
    assert advise(grounds) is Advice.UNSURE_CALIBRATION
    assert "uncertain: the calibration slope is 1.60 (0.90 to 2.30)" in list(risks_said(grounds))[-1]
    assert "slope" not in " ".join(risks_said(SOUND))
