import json

import numpy as np

import elsewhere as ew
from benchmarks.accuracy.simulated import ROLES, patients
from elsewhere.cli.main import main

OPTIONS = ["--outcome", "status", "--time", "years", "--horizon", "5", "--competing", "2", "--prediction", "p"]


def test_the_three_steps_give_what_python_gives(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    internal, site = patients(2000, np.random.default_rng(0)), patients(1500, np.random.default_rng(1), loss=0.2)
    internal.write_parquet("internal.parquet")
    site.drop("p").write_parquet("north.parquet")
    assert main(["request", "internal.parquet", *OPTIONS, "-o", "request.json"]) == 0
    assert main(["summarize", "north.parquet", "--request", "request.json", "-o", "north.json"]) == 0
    capsys.readouterr()
    assert main(["estimate", "internal.parquet", "north.json", *OPTIONS, "--format", "json"]) == 0
    summary = ew.summarize(site, ew.request(internal, predictions="p", **ROLES), site="north")
    expected = ew.estimate(internal, summary, predictions="p", **ROLES)
    assert json.loads(capsys.readouterr().out)["results"] == expected.table().to_dicts()
