"""The package's structure, beyond the order of its folders, which import-linter checks."""

import ast
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import elsewhere as ew
from elsewhere import constants

SOURCE = Path(ew.__file__).parent
PUBLIC_INDEXES = {"elsewhere", "elsewhere.database"}  # They only name what is public, and import it on first use.


def test_no_files_import_each_other_in_a_circle():
    """Imports inside functions, and for type checking, count too."""
    graph = grimp.build_graph("elsewhere", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules - PUBLIC_INDEXES}
    assert len(list(TopologicalSorter(imports).static_order())) > 200


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in SOURCE.rglob("*.py"))
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_constant_says_where_it_came_from_and_is_used():
    text = Path(constants.__file__).read_text(encoding="utf-8")
    others = "".join(path.read_text(encoding="utf-8") for path in SOURCE.rglob("*.py") if path.name != "constants.py")
    origin = r"# (Paper|Source|Theory|Fitted|Judgement)\b.*"
    for name in (name for name in vars(constants) if name.isupper()):
        assert re.search(rf"(?m)^({origin}\n{name} = |{name} = .*{origin})", text), name
        assert re.search(rf"\b{name}\b", others), name


def test_the_main_job_loads_no_heavy_library(demo):
    code = (
        "import sys, elsewhere as ew\n"
        "print(ew.estimate('internal.csv', 'site.json', outcome='y', predictions='p_lr'), file=sys.stderr)\n"
        "print(sorted({'matplotlib', 'pandas', 'sklearn', 'scipy.stats', 'jinja2'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=demo, capture_output=True, text=True).stdout == "[]\n"
