import elsewhere as ew
from elsewhere.cli.main import main
from tests.requests.wards import ward


def test_points_and_columns_for_later_models_reach_the_request(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ward(500)
    rows.with_columns(total=(rows["age"] >= 65).cast(int) + rows["diabetes"]).write_csv("rows.csv")
    assert (
        main(
            [
                "request",
                "rows.csv",
                "--outcome",
                "y",
                "--points",
                "total",
                "--later-feature",
                "unit",
                "-o",
                "request.json",
            ]
        )
        == 0
    )
    assert set(ew.Request.load("request.json").columns) == {"age", "diabetes", "unit"}
