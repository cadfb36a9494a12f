"""Every public call and class has a NumPy-style docstring, real types, and an example that runs on the demo's files."""

import doctest
import inspect
import re
import shutil

import pytest

import elsewhere as ew
from elsewhere import database
from elsewhere.summaries import terms
from elsewhere.validation import designs, likelihood

PUBLIC = {
    **{name: getattr(ew, name) for name in ew.__all__ if not name.endswith("Error")},
    **{f"database.{name}": getattr(database, name) for name in database.__all__},
    **{
        f"designs.{name}": getattr(designs, name)
        for name in ("Bootstrap", "CrossValidation", "LaterPeriod", "LeaveSiteOut", "Split")
    },
    **{
        f"terms.{name}": getattr(terms, name)
        for name in ("Band", "Flag", "Hinge", "Level", "Logit", "Missing", "Product", "Risk", "Square", "Value")
    },
    "likelihood.information_criteria": likelihood.information_criteria,
}
# Users call the methods of what they get back. Those of terms, designs and cohorts serve the package itself.
METHODS = {
    f"{name}.{method}": function
    for name, owner in PUBLIC.items()
    if inspect.isclass(owner) and "." not in name and name != "Cohort"
    for method, function in inspect.getmembers(owner, inspect.isroutine)
    if not method.startswith("_")
}


def documented(call, heading):
    """The names that head the entries of a section."""
    section = re.search(rf"^{heading}\n-+\n(.*?)(?=^\w+\n-+$|\Z)", inspect.getdoc(call) or "", re.M | re.S)
    entries = re.findall(r"^(\S.*?)(?: :.*)?$", section[1], re.M) if section else []
    return {name.strip("* ") for entry in entries for name in entry.split(",")}


@pytest.mark.parametrize("name", PUBLIC | METHODS)
def test_parameters_and_results_are_described_and_typed(name):
    call = (PUBLIC | METHODS)[name]
    if inspect.isclass(call) and not documented(call, "Parameters"):
        assert documented(call, "Attributes")  # A result, which users do not construct.
        return
    signature = inspect.signature(call)
    parameters = [p for p in signature.parameters.values() if p.name not in ("self", "kind")]
    named = {p.name for p in parameters if p.kind is not p.VAR_KEYWORD}
    assert named <= documented(call, "Parameters")
    if not inspect.isclass(call) and signature.return_annotation not in (None, "None"):
        assert documented(call, "Returns")
    vague = re.compile(r"(<class ')?(typing\.)?(Any|object)\b")
    assert not [
        each for each in (*(p.annotation for p in parameters), signature.return_annotation) if vague.match(str(each))
    ]


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo, tmp_path / "work"))
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]) or "", {}, name, None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(example)
    assert (outcome.failed, outcome.attempted > 0) == (0, True)
