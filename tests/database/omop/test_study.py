import pytest

import elsewhere as ew
from elsewhere.database.omop.study import load_study
from tests.database.omop.handmade import EXAMPLES

TEXT = (EXAMPLES / "gibleed.toml").read_text()


def test_a_file_saved_on_windows(tmp_path):
    (tmp_path / "study.toml").write_text(TEXT, encoding="utf-8-sig", newline="\r\n")
    assert load_study(tmp_path / "study.toml") == load_study(EXAMPLES / "gibleed.toml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "later release"),
        ("version = 1", "version", "not valid TOML"),
        ("index =", "indx =", r"population\.indx: unknown key"),
        ('index = "celecoxib"', 'index = "celecoxb"', "Did you mean 'celecoxib'"),
        ('"drug_era"', '"drug_eras"', "Did you mean 'drug_era'"),
        ("[192671]", '["192671; DROP"]', "is no concept"),
        ("[192671]", '["-192671"]', "includes nothing"),
        ("[192671]", "[192671]\nid = 3", "give table and concepts, or"),
        ("from_day = 1,", "from_day = 400,", "is after to_day"),
        ("901]", "926]", "analysis 926 is not one"),
        ('["gi_bleed"]', '["../gi_bleed"]', "at outcomes.0"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    (tmp_path / "study.toml").write_text(TEXT.replace(old, new))
    with pytest.raises(ew.ElsewhereError, match=message):
        load_study(tmp_path / "study.toml")
