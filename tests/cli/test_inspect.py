import json

import pytest

from elsewhere.cli.main import main

TABLE = (
    "\tAlive (n=525)\tDied (n=100)\nAge\t63 (12)\t70 (9)\nTreated diabetes\t63 (12)\t30 (30)\n=Dialysis\t5 (1)\t<11\n"
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "table.tsv").write_text(TABLE)
    (tmp_path / "rows.csv").write_text("age,diabetes,y\n50,0,0\n65,1,0\n90,1,1\n")


def inspect(capsys, *options):
    status = main(["inspect", "table.tsv", *options])
    return status, "".join(capsys.readouterr())


def test_without_rows_both_readings_are_shown_and_called_ambiguous(capsys):
    status, printed = inspect(capsys, "--cases", "Died", "--format", "json")
    result = json.loads(printed)
    readings = [row["measure"] for row in result["results"] if (row["row"], row["among"]) == ("Age", "non_cases")]
    assert (status, readings) == (0, ["share", "mean", "sd"])
    assert "ambiguous" in [finding["code"] for finding in result["findings"]]


def test_a_written_mapping_is_edited_and_passed_back(capsys, tmp_path):
    options = ["--cases", "Died", "--internal", "rows.csv", "--outcome", "y"]
    status, printed = inspect(capsys, *options, "--write-mapping", "mapping.csv")
    assert status == 0 and "Did you mean 'diabetes'?" in printed
    written = (tmp_path / "mapping.csv").read_text(encoding="utf-8")
    assert "\nAge,age," in written and "\n'=Dialysis," in written
    (tmp_path / "mapping.csv").write_text(
        written.replace('Treated diabetes,""', "Treated diabetes,diabetes"), encoding="utf-8"
    )

    status, printed = inspect(capsys, *options, "--write-mapping", "mapping.csv")
    assert status == 2 and "may hold your edits" in printed
    status, printed = inspect(capsys, *options, "--mapping", "mapping.csv", "-o", "mapping.csv", "--format", "json")
    assert {row["column"] for row in json.loads(printed)["results"]} == {"age", "diabetes", None}
    assert "Treated diabetes,diabetes" in (tmp_path / "mapping.csv").read_text(encoding="utf-8")


def test_an_unclear_outcome_column_is_bad_input(capsys):
    status, printed = inspect(capsys)
    assert status == 2 and "'Alive', 'Died'" in printed and "--cases" in printed
