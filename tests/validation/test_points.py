"""Points scores in `evaluate`, `compare` and `pool`, on simulated patients."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix, precision_score, recall_score, roc_auc_score

import elsewhere as ew
from elsewhere.cli.main import main
from elsewhere.metrics.by_score import risk_at_score


def patients(size=3000, seed=0):
    rng = np.random.default_rng(seed)
    curb = rng.binomial(5, 0.3, size)
    risk = 1 / (1 + np.exp(3 - 0.8 * curb - rng.normal(0, 0.5, size)))
    columns = {"y": rng.random(size) < risk, "p": risk, "curb": curb, "wide": 40.5 * curb - rng.integers(0, 90, size)}
    return pl.DataFrame(columns | {"w": rng.gamma(2, size=size), "ward": rng.integers(0, 5, size)})


ROWS = patients()


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(("score", "cut"), [("curb", 3), ("curb", 1), ("wide", -8.5), ("wide", 0)])
def test_subgroups_agree_with_scikit_learn(score, cut, weights):
    result = ew.evaluate(ROWS, outcome="y", points=score, thresholds=cut, weights=weights, by="ward")
    for (ward,), table in result.table().group_by("subgroup"):
        rows = ROWS if ward is None else ROWS.filter(pl.col("ward") == int(ward))
        found, options = dict(table["metric", "estimate"].rows()), {"sample_weight": weights and rows[weights]}
        assert found["auroc"] == pytest.approx(roc_auc_score(rows["y"], rows[score], **options))
        assert found["sensitivity"] == pytest.approx(recall_score(rows["y"], rows[score] >= cut, **options))
        assert found["ppv"] == pytest.approx(precision_score(rows["y"], rows[score] >= cut, **options))
        assert not {"brier", "mean_prediction", "net_benefit"} & set(found)


def test_a_mix_gives_each_model_what_it_gets_alone():
    both = ew.evaluate(ROWS, outcome="y", predictions="p", points="curb", thresholds=[0.2, 3])
    risks = ew.evaluate(ROWS, outcome="y", predictions="p", thresholds=0.2)
    points = ew.evaluate(ROWS, outcome="y", points="curb", thresholds=3)
    assert both.table().equals(pl.concat([risks.table(), points.table()]))
    assert both.calibration_curve().equals(risks.calibration_curve())
    assert both.decision_curve().equals(risks.decision_curve())
    assert both.risk_by_score().equals(points.risk_by_score())
    (negatives, positives) = confusion_matrix(ROWS["y"], ROWS["curb"] >= 3)
    assert both.confusion_matrix(3).rows() == [
        ("curb", None, None, positives[1], negatives[1], positives[0], negatives[0])
    ]
    assert both.confusion_matrix(0.2)["model"].to_list() == ["p"]
    for refused in (points.calibration_curve, points.decision_curve, points.recalibration, risks.risk_by_score):
        with pytest.raises(ew.UsageError, match="points"):
            refused()


def test_the_risk_at_each_score_has_wilsons_interval():
    result = ew.evaluate(ROWS, outcome="y", points="curb", by="ward", confidence_level=0.9)
    table = result.risk_by_score()
    assert table.filter(pl.col("by").is_null())["score"].to_list() == [0, 1, 2, 3, 4, 5]
    for line in table.iter_rows(named=True):
        rows = ROWS if line["by"] is None else ROWS.filter(pl.col("ward") == int(line["subgroup"]))
        outcomes = rows.filter(pl.col("curb") == line["score"])["y"]
        assert (line["size"], line["cases"]) == (len(outcomes), outcomes.sum())
        assert (line["observed"], line["share"]) == pytest.approx((outcomes.mean(), len(outcomes) / len(rows)))
        expected = binomtest(outcomes.sum(), len(outcomes)).proportion_ci(0.9, "wilson")
        assert (line["lower"], line["upper"]) == pytest.approx(tuple(expected), abs=1e-9)


def test_copies_in_a_cluster_and_rows_without_weight_add_nothing():
    rows = ROWS.with_row_index("patient").with_columns(w=7.0)
    more = pl.concat([rows, rows, rows.with_columns(w=0.0, curb=pl.col("curb") + 3)])
    plain = ew.evaluate(rows, outcome="y", points="curb").risk_by_score()
    found = ew.evaluate(more, outcome="y", points="curb", weights="w", cluster="patient").risk_by_score()
    figures = ["score", "share", "observed", "lower", "upper"]
    assert found[figures].to_numpy() == pytest.approx(plain[figures].to_numpy())


def test_weighted_intervals_cover_the_risk_at_each_score():
    rng, risks, held = np.random.default_rng(1), np.array([0.03, 0.1, 0.3, 0.6]), []
    for _ in range(250):
        score = rng.choice(4, 400, p=[0.4, 0.3, 0.2, 0.1])
        rows = {"y": rng.random(400) < risks[score], "s": score, "w": rng.gamma(1.5, size=400)}
        table = ew.evaluate(rows, outcome="y", points="s", weights="w", metrics="auroc").risk_by_score()
        held.append((table["lower"].to_numpy() <= risks) & (risks <= table["upper"].to_numpy()))
    assert 0.93 < np.mean(held) < 0.985


def test_the_risk_at_one_score_as_a_metric():
    weighted = ew.evaluate(ROWS, outcome="y", points="curb").groups[0].weighted
    measured, outcomes = risk_at_score(2).measure(weighted), ROWS.filter(pl.col("curb") == 2)["y"].to_numpy()
    assert measured.value == pytest.approx(outcomes.mean())
    assert np.linalg.norm(measured.influence()) / len(ROWS) == pytest.approx(outcomes.std() / len(outcomes) ** 0.5)
    assert risk_at_score(9).measure(weighted).reason == "no one has this score"


def test_scores_are_compared_as_any_risks_in_their_order_would_be():
    as_risks = ROWS.with_columns((pl.col("curb", "wide") + 100) / 1000)
    metrics = ["auroc", "sensitivity", "ppv"]
    found = ew.compare(ROWS, outcome="y", points=["curb", "wide"], metrics=metrics, thresholds=3).table()
    expected = ew.compare(as_risks, outcome="y", predictions=["curb", "wide"], metrics=metrics, thresholds=0.103)
    assert found.drop("threshold").equals(expected.table().drop("threshold"))


def test_risks_and_points_are_compared_by_rank_alone():
    usual = ew.compare(ROWS, outcome="y", predictions="p", points="curb")
    assert usual.table()["metric"].to_list() == ["auroc", "average_precision"]
    assert not usual.findings
    asked = ew.compare(ROWS, outcome="y", predictions="p", points="curb", metrics=["brier", "ppv@3"])
    assert asked.table().is_empty()
    assert "No value for brier, ppv@3: risks and points" in str(asked)


def test_thresholds_in_points_are_pooled():
    options = {"outcome": "y", "metrics": ["auroc", "sensitivity"], "by": "ward"}
    found = ew.pool(ew.evaluate(ROWS, points="curb", thresholds=3, **options)).table()
    as_risks = ROWS.with_columns(pl.col("curb") / 10)
    expected = ew.pool(ew.evaluate(as_risks, predictions="curb", thresholds=0.3, **options)).table()
    assert found["threshold"].to_list() == [None, 3]
    assert found.drop("threshold").equals(expected.drop("threshold"))


def test_the_command_line(tmp_path, capsys):
    ROWS.write_parquet(tmp_path / "rows.parquet")
    command = ["evaluate", str(tmp_path / "rows.parquet"), "--outcome", "y"]
    assert main([*command, "--prediction", "p", "--points", "curb", "--threshold", "-1"]) == 0
    assert {"Observed risk at each score", "DeLong"} <= {
        part.strip() for part in capsys.readouterr().out.replace("  ", "\n").splitlines()
    }
    assert main([*command, "--points", "curb", "--risk-by-score", "--format", "json"]) == 0
    assert [line["score"] for line in json.loads(capsys.readouterr().out)["results"]] == [0, 1, 2, 3, 4, 5]
    assert main([*command, "--prediction", "curb"]) == 2
    assert "--points" in capsys.readouterr().err
