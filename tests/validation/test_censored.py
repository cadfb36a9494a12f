"""Validation of a censored outcome, from the public calls."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ShuffleSplit

import elsewhere as ew
from elsewhere.metrics.registry import TIME_METRICS, select_metrics
from elsewhere.validation import bootstrap
from elsewhere.validation.designs import Bootstrap, CrossValidation, Fold, LaterPeriod, LeaveSiteOut
from elsewhere.validation.fitting import FixedSettings
from elsewhere.validation.rows import prepare
from tests.simulated import codes, figure

REFERENCE = Path(__file__).parent / "reference"
ROWS = pl.read_csv(REFERENCE / "censored_rows.csv")
R = pl.read_csv(REFERENCE / "censored_answers.csv").rows_by_key(["design", "figure"], unique=True)
ROLES = {"outcome": "status", "time": "time", "horizon": 24, "competing": [2]}
TIME, STATUS = pl.col("time"), pl.col("status")
IS_CASE, IS_CENSORED = (STATUS == 1) & (TIME <= 24), (STATUS == 0) & (TIME <= 24)
WITH_UNFOLLOWED = ROWS.remove((pl.col("site") == "B") & (TIME >= 24))


def evaluate(rows=ROWS, **options):
    return ew.evaluate(rows, **ROLES | {"predictions": "p"} | options)


def estimates(result):
    return dict(result.table()["metric", "estimate"].rows())


def test_ten_rows_that_can_be_checked_by_hand():
    rows = {
        "time": [1, 2, 2, 3, 4, 5, 5, 6, 7, 8],
        "status": [1, 1, 0, 0, 1, 1, 0, 0, 1, 0],
        "p": [0.9, 0.4, 0.5, 0.3, 0.7, 0.4, 0.6, 0.4, 0.5, 0.1],
    }
    result = evaluate(rows, horizon=5, competing=None)
    expected = {"auroc": 0.75, "brier": 0.171667, "harrell_c": 0.711538, "uno_c": 0.713805, "mean_prediction": 0.48}
    assert {name: estimates(result)[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert figure(result)["standard_error"] == pytest.approx(0.182065, abs=1e-6)
    assert result.sizes()["size", "cases", "censored"].row(0) == (10, 4, 3)
    backwards = evaluate(rows | {"p": 1 - np.array(rows["p"])}, horizon=5, competing=None, metrics="brier")
    assert codes(backwards) - codes(result) == {"worse_than_chance"}


def test_real_studies_have_the_answers_of_riskregression_and_survival(shared):
    for answers in pl.read_csv(shared / "survival" / "reference.csv").iter_rows(named=True):
        column, value = answers.pop("rows").split(" = ")
        rows = pl.read_parquet(shared / "survival" / f"{answers.pop('study')}.parquet").filter(**{column: value})
        result = evaluate(rows, outcome="event", predictions="p_cox", horizon=answers.pop("horizon"))
        for name, answer in answers.items():
            if name.endswith("_standard_error"):
                found = figure(result, name.removesuffix("_standard_error"))["standard_error"]
                assert found == pytest.approx(answer, rel=0.02)
            elif answer is not None:
                assert estimates(result)[name] == pytest.approx(answer, abs=1e-6)


@pytest.mark.parametrize(
    ("design", "options"), [("plain", {}), ("weighted", {"weights": "w"}), ("clustered", {"cluster": "patient"})]
)
@pytest.mark.parametrize("model", ["p", "q"])
def test_risk_and_concordance_are_those_of_the_survival_package(design, options, model):
    result = evaluate(predictions=model, **options)
    units = ROWS[options["cluster"]].n_unique() if "cluster" in options else ROWS.height
    for metric, name in (("observed_risk", "observed_risk"), ("harrell_c", f"harrell_c {model}")):
        found = figure(result, metric)
        without_bessel = found["standard_error"] * np.sqrt(1 - 1 / units)
        assert (found["estimate"], without_bessel) == pytest.approx(R[design, name], abs=1e-6)
    either = evaluate(ROWS.with_columns(status=STATUS > 0), predictions=model, metrics="uno_c", **options)
    assert estimates(either)["uno_c"] == pytest.approx(R[design, f"uno_c {model}"][0], abs=1e-6)


def test_a_paired_difference_is_that_of_the_survival_package():
    result = ew.compare(ROWS, **ROLES, predictions=["p", "q"], thresholds=0.3)
    found = figure(result, "harrell_c")
    without_bessel = found["standard_error"] * np.sqrt(1 - 1 / ROWS.height)
    assert (found["difference"], without_bessel) == pytest.approx(R["paired", "harrell_c"], abs=1e-6)
    assert {"scaled_brier_observed", *TIME_METRICS} <= set(result.table()["metric"])
    assert set(result.table()["test"]) == {"Wald", "score"}


def test_differences_bands_and_scores_have_the_jackknifes_errors():
    rows = ROWS.with_columns(score=(pl.col("p") > 0.15).cast(int), steps=(pl.col("p") > 0.15) * 0.3 + 0.1).head(150)

    cohort, metrics = ew.Cohort(rows, **ROLES, predictions=["p", "steps"]), ["brier", "calibration_in_the_large"]

    def values(part):
        p, steps, y, weights = *part.predictions.values(), part.outcome, part.weights
        brier = np.average((p - y) ** 2 - (steps - y) ** 2, weights=weights)
        return brier, np.mean(p - steps) / part.classes.rate, np.average(y, weights=weights * (steps > 0.1))

    left_out = np.array([values(cohort.take(np.arange(rows.height) != at)) for at in range(rows.height)])
    *paired, of_higher_risk = np.sqrt(rows.height - 1) * left_out.std(axis=0)
    assert ew.compare(cohort, metrics=metrics).table()["standard_error"].to_list() == pytest.approx(paired, rel=0.04)
    result = evaluate(rows, predictions="steps", points="score", metrics="auroc")
    # With two values, the calibration curve ends at the observed risk of the higher.
    for last in (result.risk_by_score()[-1], result.calibration_curve()[-1]):
        assert (last["upper"] - last["lower"]).item() == pytest.approx(2 * 1.96 * of_higher_risk, rel=0.04)


@pytest.mark.parametrize("options", [{}, {"weights": "w", "cluster": "patient"}])
def test_without_censoring_the_result_is_the_binary_one(options):
    rows = ROWS.remove(IS_CENSORED).with_columns(y=IS_CASE)
    options = options | {"predictions": ["p", "q"], "metrics": "all", "thresholds": 0.3}
    at_horizon = ~pl.col("metric").is_in(TIME_METRICS)
    timed, binary = evaluate(rows, by="site", **options), ew.evaluate(rows, outcome="y", by="site", **options)
    assert_frame_equal(timed.table().filter(at_horizon).drop("horizon"), binary.table())
    assert_frame_equal(timed.calibration_curve(), binary.calibration_curve())
    assert_frame_equal(timed.confusion_matrix(0.3), binary.confusion_matrix(0.3))
    assert timed.findings == binary.findings
    differences = ew.compare(rows, **ROLES, **options).table().filter(at_horizon)
    assert_frame_equal(differences, ew.compare(rows, outcome="y", **options).table())


def test_a_subgroup_has_the_figures_of_its_rows_alone_in_any_order():
    options = {"weights": "w", "cluster": "patient", "points": "q", "thresholds": 0.3}
    within, alone = evaluate(by="site", **options), evaluate(ROWS.filter(site="B").reverse(), **options)
    for table in ("table", "sizes", "calibration_curve", "decision_curve", "risk_by_score"):
        found, expected = getattr(within, table)().filter(subgroup="B"), getattr(alone, table)()
        assert_frame_equal(found.drop("by", "subgroup"), expected.drop("by", "subgroup"))


def test_counts_are_of_patients_whatever_their_censoring_weight():
    rows = WITH_UNFOLLOWED.with_columns(w=pl.col("w") * (pl.col("patient") > 10), score=(pl.col("q") * 20).round())
    rows = rows.with_columns(score=pl.when(IS_CENSORED & (TIME < 4)).then(-1).otherwise("score"))
    result, kept = evaluate(rows, weights="w", by="site", points="score"), rows.filter(pl.col("w") > 0)
    counts = pl.len(), IS_CASE.sum().alias("cases"), IS_CENSORED.sum().alias("censored")
    expected = [*kept.select(counts).rows(), *kept.group_by("site").agg(counts).sort("site").drop("site").rows()]
    assert result.sizes()["size", "cases", "censored"].rows() == expected
    by_score = result.risk_by_score().filter(pl.col("by").is_null())
    assert by_score["score", "size", "cases"].rows() == kept.group_by("score").agg(counts[:2]).sort("score").rows()
    assert by_score["observed"].is_null().to_list() == (by_score["score"] == -1).to_list()


def test_the_printed_form_says_what_the_figures_assume():
    censored = ROWS.filter(IS_CENSORED).height
    for result in (evaluate(), ew.compare(ROWS, **ROLES, predictions=["p", "q"])):
        for words in ("300 rows", "horizon, 24", f"{censored} rows were censored", "independent", "not of a Cox"):
            assert words in str(result)


def test_a_subgroup_that_nobody_is_followed_in_has_a_finding_and_is_not_pooled():
    result = evaluate(WITH_UNFOLLOWED, by="site", metrics=["harrell_c", "auroc"])
    assert result.table().filter(pl.col("estimate").is_null())["subgroup"].to_list() == ["B", "B"]
    assert [finding.subgroup for finding in result.findings if finding.code == "few_followed"] == ["site = B"]
    assert set(result.roc_curve()["subgroup"]) == {None, "A", "C"}
    pooled = ew.pool(result)
    assert pooled.table()["metric", "sites"].rows() == [("harrell_c", 2), ("auroc", 2)]
    assert "site_left_out" in codes(pooled) and "horizon, 24" in pooled.heading()


def test_the_longest_horizon_that_is_offered_gets_no_caution():
    (caution,) = (f for f in evaluate(horizon=ROWS["time"].max() - 1).findings if f.code == "few_followed")
    longest = float(caution.message.split()[-1].rstrip("."))
    assert longest > 24 and "few_followed" not in codes(evaluate(horizon=longest))


def test_points_get_the_concordance_of_their_order():
    found = estimates(evaluate(ROWS.with_columns(score=pl.col("q") * 20), predictions=None, points="score"))
    assert set(found) == {"auroc", "average_precision", "observed_risk", *TIME_METRICS}
    assert found == pytest.approx(estimates(evaluate(predictions="q", metrics=list(found))))


@pytest.mark.parametrize("metric", TIME_METRICS)
def test_concordance_is_refused_without_the_times(metric):
    binary = ew.Cohort(ROWS.with_columns(y=IS_CASE), outcome="y", predictions=["p", "q"])
    censored = ew.Cohort(ROWS, **ROLES, predictions="p")
    summary = ew.summarize(ROWS, ew.request(censored, features="q", design="table1"))
    for call, given in ((ew.evaluate, [binary]), (ew.compare, [binary]), (ew.estimate, [censored, summary])):
        with pytest.raises(ew.UsageError, match=f"'{metric}' needs each patient's follow-up time"):
            call(*given, metrics=metric)
    assert metric not in ew.evaluate(binary, metrics="all").table()["metric"]
    assert metric in evaluate(metrics="all").table()["metric"]


@pytest.mark.parametrize(("other", "listed"), [(12, "12, 24"), (None, "24, none")])
def test_figures_at_different_horizons_are_not_pooled(other, listed):
    first = evaluate(ROWS.filter(site="A"), metrics="auroc").table().with_columns(site=pl.lit("A"))
    second = first.with_columns(site=pl.lit("B"))
    assert ew.pool(pl.concat([first, second])).horizon == 24
    with pytest.raises(ew.DataError, match=rf"different horizons \({listed}\)"):
        ew.pool(pl.concat([first, second.with_columns(horizon=pl.lit(other, pl.Float64))]))


# Slips in the input

IN_FOURTH_ROW = pl.when(pl.int_range(pl.len()) == 3)
TWO_STATUSES = ROWS.with_columns(status=(STATUS == 1).cast(int))
NO_COMPETING = {"competing": None}


@pytest.mark.parametrize("call", [ew.evaluate, ew.compare])
@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS.with_columns(time=IN_FOURTH_ROW.then(-1).otherwise(TIME)), {}, "negative time in row 4"),
        (ROWS.with_columns(time=IN_FOURTH_ROW.then(None).otherwise(TIME)), {}, "no follow-up time .* row 4"),
        (ROWS.with_columns(status=IN_FOURTH_ROW.then(None).otherwise(STATUS)), {}, "no status .* row 4"),
        (ROWS.with_columns(time=pl.duration(days=TIME)), {}, "dates or durations"),
        (ROWS, NO_COMPETING, "leaves 0, 2, but only one value can mean censored.*competing="),
        (TWO_STATUSES.with_columns(STATUS + 1), NO_COMPETING, "If 1 is censored and 2 is the event.*event=2"),
        (ROWS.with_columns(STATUS + 1), {}, "not clear which is the event"),
        (ROWS, {"competing": [1, 2]}, "both the event and a competing event"),
        (ROWS, {"outcome": "time", "time": "status"}, "a status has few"),
        (ROWS, {"horizon": 730}, "Nobody .* horizon, 730.*unit.*longest horizon"),
        (ROWS.with_columns(TIME * 30), {}, "Give the horizon in the unit of the times"),
        (ROWS, {"horizon": None}, "needs the horizon"),
        (ROWS, {"horizon": [12, 24]}, "one positive number"),
        (ROWS, {"time": None}, "needs the follow-up time"),
        (
            ROWS.with_columns(status=pl.when(~IS_CENSORED).then(IS_CASE)),
            {"time": None, "horizon": None, **NO_COMPETING},
            "has no outcome .* time=",
        ),
    ],
)
def test_a_slip_is_an_error_that_names_it(call, rows, options, message):
    with pytest.raises(ew.ElsewhereError, match=message):
        call(rows, **ROLES | options, predictions=["p", "q"])


@pytest.mark.parametrize(
    ("status", "options"),
    [
        (STATUS + 1, {"event": 2, "competing": 3}),
        (STATUS.replace_strict({0: "Alive", 1: "Relapse", 2: "Dead"}), {"event": "relapse", "competing": "dead"}),
        (STATUS.cast(float) + (STATUS == 2) * (TIME % 2), {"competing": [2, "3"]}),
    ],
)
def test_a_status_in_other_codes_gives_the_same_figures(status, options):
    assert_frame_equal(evaluate(ROWS.with_columns(status=status), **options).table(), evaluate().table())


def test_a_horizon_in_weeks_for_times_in_days_gets_a_caution_if_it_is_not_refused():
    in_days = ROWS.with_columns(TIME.clip(0, 25) * 7 - 6)
    for call in (ew.evaluate, ew.compare):
        assert "horizon_unit" in codes(call(in_days, **ROLES, predictions=["p", "q"]))
        assert "horizon_unit" not in codes(call(in_days, **ROLES | {"horizon": 24 * 7 - 6}, predictions=["p", "q"]))


@pytest.mark.parametrize("factor", [0.3, 2.5])
def test_a_model_that_is_only_miscalibrated_is_not_taken_for_another_unit(factor):
    assert "horizon_unit" not in codes(evaluate(ROWS.with_columns((pl.col("p") * factor).clip(0, 1))))


def cut_at(rows, end):
    return rows.with_columns(status=STATUS * (end >= TIME), time=TIME.clip(0, end))


def test_follow_up_that_is_cut_at_the_horizon_gives_the_same_figures():
    whole = ROWS.remove((TIME == 24) & (STATUS == 0))  # Once cut, these cannot be told from those who went on.
    assert_frame_equal(evaluate(cut_at(whole, 24)).table(), evaluate(whole).table())


@pytest.mark.parametrize(("unit", "longest"), [(1, 23), (12, 1.91666)])
def test_follow_up_that_is_cut_just_short_of_the_horizon_is_offered_its_end(unit, longest):
    rows = cut_at(ROWS, 23).with_columns(TIME / unit)
    with pytest.raises(ew.DataError, match=rf"can serve is {longest}\.$"):
        evaluate(rows, horizon=24 / unit)
    assert "few_followed" not in codes(evaluate(rows, horizon=longest))


def test_the_standard_error_of_many_rows_falls_with_their_root():
    """Past 46,340 rows, the number of pairs does not fit in 32 bits."""
    few, many = (evaluate(rows, metrics=["auroc", *TIME_METRICS]).table() for rows in (ROWS, pl.concat([ROWS] * 225)))
    assert many["estimate"].to_list() == pytest.approx(few["estimate"].to_list())
    assert (15 * many["standard_error"]).to_list() == pytest.approx(few["standard_error"].to_list(), rel=0.002)


# Resampling

LOGISTIC = LogisticRegression(tol=1e-10)
COHORT = ew.Cohort(ROWS.select("time", "status", "q", "site", x="p"), **ROLES)
FITTING = {"features": ["x", "q"], "metrics": ["auroc", "brier", "calibration_in_the_large"]}


def test_held_out_predictions_are_measured_as_evaluate_would():
    assessed = ew.assess(LOGISTIC, COHORT, design=CrossValidation(3), **FITTING)
    columns = ["metric", "estimate", "lower", "upper"]
    assert assessed.held_out().size == ROWS.height
    assert_frame_equal(assessed.table()[columns], assessed.evaluation().table()[columns])
    reversed_rows = COHORT.take(np.arange(ROWS.height)[::-1])
    assert_frame_equal(
        ew.assess(LOGISTIC, reversed_rows, design=CrossValidation(3), **FITTING).table(), assessed.table()
    )


def test_the_bootstrap_estimates_the_weights_in_each_resample():
    rows = prepare(COHORT, None, FITTING["features"], None, None, ()).rows
    drawn = np.random.default_rng(0).integers(300, size=300)
    unseen = np.setdiff1d(np.arange(300), drawn)
    found = bootstrap.refit(FixedSettings(LOGISTIC), select_metrics(FITTING["metrics"]), rows, Fold(drawn, unseen), 0)

    resample = COHORT.take(rows.position[drawn])
    known = resample.weights > 0
    weights = resample.weights[known] / resample.weights[known].mean()
    model = LogisticRegression(tol=1e-10).fit(resample.matrix(["x", "q"])[known], resample.outcome[known], weights)
    scored = COHORT.with_roles(predictions=model.predict_proba(COHORT.matrix(["x", "q"]))[:, 1])
    on_drawn, on_all, on_unseen = (
        ew.evaluate(scored.take(rows.position[part]), metrics=FITTING["metrics"]).table()["estimate"].to_numpy()
        for part in (drawn, slice(None), unseen)
    )
    assert found.optimism == pytest.approx(on_drawn - on_all, abs=1e-6)
    assert found.out_of_bag == pytest.approx(on_unseen, abs=1e-6)


@pytest.mark.parametrize("design", [Bootstrap(20), ShuffleSplit(10, test_size=0.4), LeaveSiteOut("site")], ids=str)
def test_each_design_comes_near_the_cross_validated_figures(design):
    expected, found = (ew.assess(LOGISTIC, COHORT, design=d, **FITTING).table() for d in (CrossValidation(5), design))
    assert ((found["estimate"] - expected["estimate"]).abs() < expected["standard_error"]).all()
    assert found["standard_error"].to_list() == pytest.approx(expected["standard_error"].to_list(), rel=0.5)


def test_a_later_period_that_is_not_followed_to_the_horizon_is_refused():
    cohort = ew.Cohort(ROWS.with_columns(entered=100 - TIME, x="p"), **ROLES)
    with pytest.raises(ew.DataError, match="Nobody in the tested rows is followed"):
        ew.assess(LOGISTIC, cohort, design=LaterPeriod("entered"), **FITTING)


def test_selection_resamples_the_censored_rows_and_has_no_likelihood():
    options = {"features": FITTING["features"], "grid": {"C": [1e-4, 1]}}
    assert ew.select(LOGISTIC, COHORT, **options).best == {"C": 1}
    with pytest.raises(ew.UsageError, match="censoring"):
        ew.select(LOGISTIC, COHORT, design="aic", **options)
