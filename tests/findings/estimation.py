"""Findings from `estimate`. Unless a scenario says otherwise, both places have some hundreds of cases."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from pytest import approx

import elsewhere as ew
from tests.findings.scenario import Scenarios
from tests.simulated import FEATURES, rows

SCENARIOS = Scenarios()

INTERNAL, SITE = rows(4000), rows(3000, seed=1, shift=0.3)
ROW = pl.int_range(pl.len())
CASE = pl.col("y") == 1


def gives(code, severity, words, **options):
    """Every finding of an estimate names its site."""
    return SCENARIOS.gives(code, severity, words, site="leeds", **options)


def summary(site=SITE, internal=INTERNAL, features=FEATURES, min_cell=0, **options):
    request = ew.request(internal, outcome="y", features=features, design="table1", **options)
    return ew.summarize(site, request, site="leeds", min_cell=min_cell)


def estimate(summary, internal=INTERNAL, **options):
    defaults = {"metrics": "auroc"} | ({"resamples": 0} if options.get("method") == "paper" else {})
    return ew.estimate(internal, summary, outcome="y", predictions="p", **defaults | options)


def transport(site=SITE, internal=INTERNAL, features=FEATURES, **options):
    return estimate(summary(site, internal, features), internal, **options)


def with_cases(patients, count):
    return pl.concat([patients.filter(CASE).head(count), patients.filter(~CASE)])


def with_noise(patients, seed, spreads, shift=0.0):
    """The patients with a column of noise for each spread, whose means are `shift` standard deviations."""
    noise = np.random.default_rng(seed).normal(shift, 1, (len(patients), len(spreads))) * spreads
    return patients.hstack(pl.DataFrame(noise, [f"x{number}" for number in range(len(spreads))]))


# Before weighting


@gives(
    "no_overlap", "refusal", "but no internal row does", faulty=3, clean=1, statistic="device among cases", internal=0
)
@gives("thin_overlap", "caution", "have 'device', and no internal one does", faulty=40, clean=1, internal=0)
def a_flag_that_no_internal_row_has(folder, one_in):
    internal, site = INTERNAL.with_columns(device=False), SITE.with_columns(device=ROW % one_in == 1)
    return transport(site, internal, [*FEATURES, "device"])


@gives(
    "out_of_range",
    "refusal",
    "the internal values run from about 20 to 95",
    faulty=12,
    clean=1,
    statistic="age among cases",
    internal=approx(INTERNAL.filter(CASE)["age"].mean()),
    external=approx(12 * SITE.filter(CASE)["age"].mean(), rel=0.001),
)
def ages_in_months(folder, factor):
    return transport(SITE.with_columns(pl.col("age") * factor))


@gives("other_unit", "caution", "'crp among non-cases' averages", faulty=8, clean=1, statistic="crp among non-cases")
def a_skewed_measurement_in_another_unit(folder, divisor):
    crp = pl.col("lab").exp()
    return transport(SITE.with_columns(crp=crp / divisor), INTERNAL.with_columns(crp=crp), ["crp", "age"])


@gives("reversed_column", "caution", "'smoker' are more like ours", faulty=1, clean=0, statistic="smoker", model="p")
def a_flag_the_other_way_round(folder, flip):
    return transport(SITE.with_columns(pl.col("smoker") ^ flip))


@gives("unfilled_column", "caution", "or none, in 'smoker'", faulty=0, clean=1, statistic="smoker", model="p")
def a_flag_that_was_never_filled(folder, factor):
    return transport(SITE.with_columns(pl.col("smoker") * factor))


@gives("stray_values", "caution", "more than chance explains", faulty=60, clean=3000, model="p")
def a_code_for_missing(folder, one_in):
    return transport(SITE.with_columns(age=pl.when(ROW % one_in == 1).then(-1).otherwise("age")))


def tailored(site=SITE, internal=INTERNAL, **options):
    request = ew.request(internal.drop("q"), outcome="y", predictions="p", **options)
    return ew.summarize(site, request, site="leeds")


@gives("score_alone", "caution", "rests on the model's score alone", faulty=8, clean=3000, model="p")
def children_at_a_site_that_reports_the_score(folder, one_in):
    return estimate(tailored(SITE.with_columns(age=pl.when(ROW % one_in == 1).then(10).otherwise("age"))))


@gives("scores_beyond", "caution", "cases seem to have higher predictions", faulty=0.45, clean=1, model="p")
def internal_rows_without_high_risks(folder, highest):
    internal = INTERNAL.filter(pl.col("p") < highest)
    return estimate(tailored(internal=internal), internal)


@gives("poor_copy", "caution", "explains only", faulty=["age"], clean=[], model="p")
def a_feature_that_the_internal_rows_lack(folder, absent):
    return estimate(tailored(internal=INTERNAL.drop(absent)), INTERNAL.drop(absent))


@gives("other_model", "caution", "the summary answers another model", faulty="q", clean="p", model="p")
def predictions_that_changed_after_the_request(folder, column):
    return estimate(tailored(), INTERNAL.with_columns(p=column))


@gives("other_model", "caution", "The site's own predictions are not", faulty=2, clean=1, model="p")
def a_site_that_ran_another_model(folder, odds):
    p = pl.col("p")
    return estimate(tailored(SITE.with_columns(p=odds * p / (odds * p + 1 - p)), site_runs_model=True))


@gives("unused", "caution", "Statistics of 'smoker' are not used", faulty=["smoker"], clean=[], statistic="smoker")
def a_column_that_the_internal_rows_lack(folder, absent):
    return estimate(summary(), INTERNAL.drop(absent))


@gives("unused", "caution", "no such internal row has a value", faulty=CASE, statistic="lab among cases")
def a_column_that_is_empty_among_the_internal_cases(folder, empty):
    return estimate(summary(), INTERNAL.with_columns(lab=pl.when(empty).then(None).otherwise("lab")))


@gives("subgroup_empty", "caution", "too few cases or non-cases", faulty=CASE & pl.col("female"), subgroup="female")
def a_subgroup_without_internal_cases(folder, removed):
    return estimate(summary(features=["age", "lab"], subgroups=["female"]), INTERNAL.remove(removed))


# What the site does not say


@gives("not_split", "caution", "not split by outcome", faulty=False, clean=True)
def statistics_of_everyone_together(folder, by_outcome):
    return estimate(summary(by_outcome=by_outcome))


@gives("not_at_horizon", "caution", "does not say who had the event by the horizon", faulty=True, clean=False)
def a_table_split_by_event(folder, is_censored):
    internal = INTERNAL.with_columns(days=pl.when(CASE).then(100).otherwise(400))
    follow_up = {"time": "days", "horizon": 365} if is_censored else {}
    return estimate(replace(summary(), min_cell=None), internal, **follow_up)


@gives("no_outcome_rate", "caution", "the risk for given features is unchanged", faulty=["y"], clean=[])
def a_site_that_does_not_know_its_outcomes(folder, absent):
    return estimate(summary(SITE.drop(absent), by_outcome=False))


@gives("no_outcome_rate", "caution", "the internal outcome rate holds", faulty={"outcome_rate": None}, clean={})
@gives("no_size", "caution", "size is unknown", faulty={"size": None}, clean={})
def a_summary_with_a_gap(folder, changes):
    return estimate(replace(summary(), **changes))


@gives("no_effective_size", "caution", "gives no effective size", faulty=1, clean=2)
def a_stored_summary_with_survey_weights(folder, version):
    return estimate({"leeds": Path(__file__).parents[1] / "summaries" / "samples" / f"summary-weighted-{version}.json"})


# The weights


@gives(
    "unreachable", "refusal", "reproduces these statistics together", faulty=8, clean=2, statistic="b >= 1 among cases"
)
def two_traits_that_no_internal_row_has_together(folder, tenths):
    tenth = ROW % 10
    internal = INTERNAL.with_columns(a=ROW % 3 == 0, b=pl.when(ROW % 3 == 1).then(2.5).otherwise(ROW % 2 / 10))
    site = SITE.with_columns(a=tenth >= 10 - tenths, b=pl.when(tenth < tenths).then(2.5).otherwise(ROW % 2 / 10))
    return transport(site, internal, ["a", "b", "age"])


@gives("collapsed", "refusal", "The weights of the cases collapse", statistic="lab^2 among cases", model="p")
def a_site_in_a_corner_of_the_internal_rows(folder, in_corner):
    corner = SITE.with_columns(lab=pl.col("lab") / 5 + 2.4, age=pl.col("age") / 4 + 16)
    return transport(corner if in_corner else SITE)


@gives("few_rows", "caution", "effective cases", faulty=30, clean=400)
def few_internal_cases(folder, cases):
    return transport(internal=with_cases(INTERNAL, cases), features=["age", "lab"], method="exact")


@gives("imbalance", "caution", "standard deviations from the site's figure", faulty=0.7, clean=0, model="p")
def many_features_that_all_differ(folder, shift):
    internal, site = with_noise(INTERNAL, 0, np.ones(30)), with_noise(SITE, 1, np.ones(30), shift)
    return transport(site, internal, internal.drop("y", "p", "q").columns)


# The figures


@gives("wide_interval", "caution", "too wide to decide on", faulty=8, clean=400, model="p")
def an_auroc_that_rests_on_few_cases(folder, cases):
    return transport(with_cases(SITE, cases), with_cases(INTERNAL, cases), ["female"], method="exact")


@gives("model_unexplained", "caution", "of what moves the model's", faulty=["smoker"], clean=FEATURES, model="p")
def statistics_of_a_minor_feature_alone(folder, features):
    return transport(features=features)


@gives("reversed_at_site", "caution", "ranks the site's non-cases above its cases", faulty=~CASE, clean=CASE, model="p")
def an_outcome_coded_backwards(folder, outcome):
    return transport(SITE.with_columns(y=outcome))


@gives("undefined", "note", "No ppv@0.99", faulty=0.99, clean=0.2, model="p")
def a_threshold_that_nobody_reaches(folder, threshold):
    return transport(metrics="ppv", thresholds=threshold)


@gives("test_set_small", "note", "40 cases", faulty=40, clean=300)
@gives("test_set_too_small", "caution", "5 cases", faulty=5, clean=300)
def a_site_with_few_cases(folder, cases):
    return transport(with_cases(SITE, cases), features=["age", "lab"])


@SCENARIOS.gives("rows_sampled", "note", "a sample that stands for them all", faulty=100_000, clean=20_000)
def very_many_rows(folder, size):
    return transport(internal=rows(size))


# The methods 'exact' and 'paper'


@gives("scores_unused", "note", "The method 'exact' matches the features' means", faulty="exact", clean="auto")
def a_tailored_summary(folder, method):
    request = ew.request(INTERNAL.drop("q"), outcome="y", predictions="p")
    return estimate(ew.summarize(SITE, request, site="leeds"), method=method)


@gives("range_unused", "note", "leaves out the wide ones", faulty=10, clean=0.1, statistic="age among cases")
def a_mean_given_as_a_range(folder, margin):
    exact = summary()
    statistics = tuple(
        replace(one, low=one.low - margin, high=one.high + margin) if one.name == "age among cases" else one
        for one in exact.statistics
    )
    return estimate(replace(exact, statistics=statistics), method="paper")


@gives(
    "positivity",
    "refusal",
    "is constant in the internal rows",
    faulty=(1, 40),
    clean=(1, 400),
    statistic="flag among non-cases",
)
@gives(
    "positivity",
    "refusal",
    "would put most of the weight on a few rows",
    faulty=(100, 4),
    clean=(5, 4),
    statistic="flag among non-cases",
)
@gives(
    "sub_population",
    "note",
    "Only such internal rows are weighted",
    faulty=(3, 1),
    clean=(3, 4),
    statistic="flag among cases",
)
def a_flag_that_one_in_so_many_have(folder, one_in):
    here, there = one_in
    internal, site = INTERNAL.with_columns(flag=ROW % here == 1), SITE.with_columns(flag=ROW % there == 1)
    return transport(site, internal, ["age", "flag"], method="paper")


@gives("positivity", "refusal", "needs the outcome rate", faulty=2, clean=300, statistic="outcome rate")
def a_hidden_number_of_cases(folder, cases):
    return estimate(summary(with_cases(SITE, cases), min_cell=10), method="paper")


@gives("imbalance", "refusal", "After weighting, 'graft' is still", faulty=1, clean=4, statistic="graft")
def a_rare_flag_outside_the_sub_population(folder, one_in):
    """Where the site has no dialysis, only rows without it are weighted, and none of those has a graft."""
    internal = INTERNAL.with_columns(dialysis=ROW % 4 == 1, graft=ROW % 200 == 1)
    site = SITE.with_columns(dialysis=ROW % one_in == 1, graft=ROW % 150 == 2)
    return estimate(summary(site, internal, ["dialysis", "graft"], by_outcome=False), internal, method="paper")


@gives("out_of_iterations", "refusal", "can be matched, but not in 2,000 iterations", faulty="paper", clean="exact")
def measurements_that_nearly_repeat_each_other(folder, method):
    spreads = np.geomspace(1, 0.001, 20)
    internal, site = (
        with_noise(patients, seed, spreads, shift).with_columns(pl.col("^x.*$") + pl.col("lab"))
        for patients, seed, shift in ((INTERNAL[:2000], 0, 0), (SITE, 1, 0.1))
    )
    return transport(site, internal, internal.select("^x.*$").columns, method=method)


@gives("resamples_failed", "caution", "of 10 resamples could not be matched", faulty=1, clean=40, model="p")
def a_flag_that_a_resample_can_miss(folder, cases):
    internal = INTERNAL.with_columns(flag=CASE & (pl.col("y").cum_sum() <= cases))
    site = SITE.with_columns(flag=CASE & (pl.col("y").cum_sum() <= 7))
    return transport(site, internal, ["flag"], method="paper", resamples=10)
