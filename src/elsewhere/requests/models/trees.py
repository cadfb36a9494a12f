"""Reads the trees of a model of scikit-learn or xgboost, whose sum is its log odds but for a scale and a shift."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from elsewhere import constants
from elsewhere.arrays import Bools, Floats
from elsewhere.weighting.logistic import logit


@dataclass(frozen=True)
class Test:
    """Which values of one column of the trees' matrix go left: those among `codes`, or else those up to `threshold`."""

    column: int
    threshold: float
    missing_left: bool
    codes: tuple[int, ...] | None = None

    def goes_left(self, values: Floats) -> Bools:
        left = values <= self.threshold if self.codes is None else np.isin(values, self.codes)
        return np.where(np.isnan(values), self.missing_left, left)


@dataclass(frozen=True)
class Node:
    """A leaf with its `value`, or a `test` with the positions of its children. `size` is its share of the training."""

    size: float
    value: float
    test: Test | None
    left: int
    right: int


@dataclass(frozen=True)
class Ensemble:
    """`encode` turns the model's input into the matrix that the trees test. A tree's root is its first node."""

    trees: list[list[Node]]
    encode: Callable[[Any], Floats]


def read_ensemble(fitted: Any) -> Ensemble | None:
    """None for any other model. A forest is one, since it averages risks and not log odds."""
    if hasattr(fitted, "best_estimator_"):
        return read_ensemble(fitted.best_estimator_)
    if hasattr(fitted, "steps"):
        if (last := read_ensemble(fitted[-1])) is None or len(fitted.steps) == 1:
            return last
        return Ensemble(last.trees, lambda table: last.encode(fitted[:-1].transform(table)))
    if hasattr(fitted, "get_booster") or hasattr(fitted, "save_raw"):
        return _xgboost(fitted)
    if hasattr(fitted, "_predictors"):
        trees = [_histogram_tree(tree) for (tree,) in fitted._predictors]
        return Ensemble(trees, lambda table: np.asarray(fitted._preprocess_X(table, reset=False), dtype=float))
    if hasattr(fitted, "tree_"):
        counts = fitted.tree_.value[:, 0]
        return Ensemble([_tree(fitted.tree_, logit(counts[:, -1] / counts.sum(1), constants.LOG_ODDS_LIMIT))], _single)
    if hasattr(fitted, "init_") and hasattr(fitted, "estimators_"):
        return Ensemble([_tree(each.tree_, each.tree_.value[:, 0, 0]) for (each,) in fitted.estimators_], _single)
    return None


def _single(table: Any) -> Floats:
    """These trees compare in single precision."""
    return np.asarray(table.toarray() if sparse.issparse(table) else table, dtype=np.float32).astype(float)


def _tree(tree: Any, values: Floats) -> list[Node]:
    splits = zip(tree.feature.tolist(), tree.threshold.tolist(), map(bool, tree.missing_go_to_left), strict=True)
    tests = [Test(*split) if split[0] >= 0 else None for split in splits]
    return list(map(Node, tree.n_node_samples, values, tests, tree.children_left, tree.children_right))


def _histogram_tree(tree: Any) -> list[Node]:
    def test(node: Any) -> Test:
        codes = None
        if node["is_categorical"]:
            bits = np.unpackbits(tree.raw_left_cat_bitsets[node["bitset_idx"]].view(np.uint8), bitorder="little")
            codes = tuple(np.flatnonzero(bits).tolist())
        return Test(int(node["feature_idx"]), float(node["num_threshold"]), bool(node["missing_go_to_left"]), codes)

    return [Node(n["count"], n["value"], None if n["is_leaf"] else test(n), n["left"], n["right"]) for n in tree.nodes]


def _xgboost(fitted: Any) -> Ensemble:
    """From its JSON model. Its scikit-learn wrapper stops at the best round, and a bare booster does not."""
    is_wrapped = hasattr(fitted, "get_booster")
    learner = json.loads((fitted.get_booster() if is_wrapped else fitted).save_raw("json"))["learner"]
    model = learner["gradient_booster"]["model"]
    trees = model["trees"]
    if is_wrapped and "best_iteration" in learner["attributes"]:
        trees = trees[: model["iteration_indptr"][int(learner["attributes"]["best_iteration"]) + 1]]
    trained_levels = dict(enumerate(map(_xgboost_levels, model.get("cats", {}).get("enc", []))))

    def encode(table: Any) -> Floats:
        if sparse.issparse(table):  # What a sparse matrix does not store is missing to xgboost.
            entries, table = sparse.coo_array(table), np.full(table.shape, np.nan)
            table[entries.row, entries.col] = entries.data
        elif hasattr(table, "columns"):
            columns = (_codes(table[name], trained_levels.get(at)) for at, name in enumerate(table.columns))
            table = np.column_stack(list(columns))
        matrix = _single(table)
        return np.where(matrix == getattr(fitted, "missing", np.nan), np.nan, matrix)

    return Ensemble([list(_xgboost_nodes(tree)) for tree in trees], encode)


def _xgboost_levels(stored: dict[str, Any]) -> list[Any]:
    if "offsets" not in stored:
        return list(stored["values"])
    text = bytes(byte % 256 for byte in stored["values"])
    return [text[start:end].decode() for start, end in pairwise(stored["offsets"])]


def _codes(column: Any, trained_levels: list[Any] | None) -> Floats:
    """A column of a data frame as xgboost sees it."""
    if trained_levels:
        codes = {level: at for at, level in enumerate(trained_levels)}
        return np.array([codes.get(level, np.nan) for level in column], dtype=float)
    if str(column.dtype) == "category":
        return np.where(column.isna(), np.nan, column.cat.codes)
    return np.asarray(column, dtype=float)


def _xgboost_nodes(tree: dict[str, Any]) -> Iterator[Node]:
    """Values below the threshold go left, and the listed categories go right."""
    segments = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    listed = {at: tuple(tree["categories"][start : start + size]) for at, start, size in segments}
    for at, (left, right) in enumerate(zip(tree["left_children"], tree["right_children"], strict=True)):
        number, column, missing_left = tree["split_conditions"][at], tree["split_indices"][at], tree["default_left"][at]
        if left < 0:
            yield Node(tree["sum_hessian"][at], number, None, left, right)
        elif at in listed:
            yield Node(tree["sum_hessian"][at], 0.0, Test(column, 0.0, not missing_left, listed[at]), right, left)
        else:
            below = float(np.nextafter(np.float32(number), np.float32(-np.inf)))
            yield Node(tree["sum_hessian"][at], 0.0, Test(column, below, bool(missing_left)), left, right)
